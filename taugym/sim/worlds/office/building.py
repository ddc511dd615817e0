"""Lays corridors and rooms along a route with square corners.

Each leg of the route is built along x from the origin, and then moved into place.
"""

import math

from taugym.core.arrays import Array, IntArray
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.rng import chance, either_sign, uniform
from taugym.jit.vectors import Vector, upright
from taugym.sim.worlds import build, course
from taugym.sim.worlds.build import WALL_THICKNESS
from taugym.sim.worlds.corridor import NARROWEST_GAP, OFFICE_SHAPES_A_METRE
from taugym.sim.worlds.layout import draw_layout
from taugym.sim.worlds.model import Kind, Surface, World, Worlds, world_at
from taugym.sim.worlds.office import fittings
from taugym.sim.worlds.office.finishes import WALL, WALLS, decorate
from taugym.sim.worlds.office.fittings import Lane, Site, Style, add_wall, any_of, furnish
from taugym.sim.worlds.office.furniture import LAMPS

_QUARTER = math.pi / 2


@inline
def _facing_route(start: float, end: float, y: float) -> Vector:
    return (end, y, math.pi) if y > 0 else (start, y, 0.0)


@subroutine
def _add_any_wall(site: Site, pose: Vector, length: float, surface: int, windows: float) -> bool:
    """With windows at that chance, and else perhaps a shut door. Returns whether it has one."""
    glazed = chance(site.world.rng, windows)
    if not glazed and length > 1.5 and chance(site.world.rng, 0.35):
        fittings.add_door(site, pose, length, surface, 0.0)
        return True
    add_wall(site, pose, length, surface, glazed)
    return False


@subroutine
def _add_bay(site: Site, near: float, depth: float, surface: int) -> None:
    """Three walls that stand back from y = `near`: a recess, a room or one side of a room."""
    start, end, far, rng = site.start, site.end, near + math.copysign(depth, near), site.world.rng
    _add_any_wall(site, _facing_route(start, end, far), end - start, surface, 0.15 * depth)
    first = start + WALL_THICKNESS, max(near, far), -_QUARTER
    for pose in (first, (end - WALL_THICKNESS, min(near, far), _QUARTER)):
        add_wall(site, pose, depth, surface, chance(rng, 0.1))
    if depth > 1.5:
        fittings.add_lamps(site, end, (near + far) / 2)


@subroutine
def _add_side(site: Site, side: float, space: float, outside: bool) -> None:
    """One side of a corridor, with `space` metres to spare behind its wall."""
    rng, length, near = site.world.rng, site.end - site.start, side * site.world.setting.width / 2
    pose, kind = _facing_route(site.start, site.end, near), uniform(rng, 0.0, 1.0)
    surface = Surface.LEFT_WALL.value if side > 0 else Surface.RIGHT_WALL.value
    other, tries = WALL + any_of(rng, (0, WALLS)), site.style.clutter * length
    if kind < 0.3 and space > 2.2 and not outside:
        swing = uniform(rng, 0.2, 0.8) if chance(rng, 0.3) else uniform(rng, 1.3, 1.6)
        fittings.add_door(site, pose, length, surface, swing)
        depth, near = uniform(rng, 2.0, space - 0.1), near + side * WALL_THICKNESS
        _add_bay(site, near, depth, other)
        furnish(site, near + side, near + side * depth, length, 0.4)
    elif kind > 0.8 and space > 0.3:
        depth = uniform(rng, 0.3, min(space, 1.2 if chance(rng, 0.7) else 4.0))
        _add_bay(site, near, depth, other if chance(rng, 0.4) else surface)
        furnish(site, 0.0, near + side * depth, 1.0 + tries, 0.2)
    elif not _add_any_wall(site, pose, length, other if kind > 0.73 else surface, 0.9 * outside):
        furnish(site, 0.0, near, 1.5 * tries, 0.35)


@subroutine
def _add_room(site: Site, left: float, right: float) -> None:
    """One that the way leads through, and that reaches that far past the corridor's sides."""
    world, rng, lane, length = site.world, site.world.rng, site.lane, site.end - site.start
    edge, surface = world.setting.width / 2, WALL + any_of(rng, (0, WALLS))
    for x in (site.start + 0.01, site.end - WALL_THICKNESS - 0.01):
        half, middle = lane.half_width + uniform(rng, 0.0, 0.3), fittings.middle_of(lane, x)
        if lane.start < x < lane.end and abs(middle) + half < edge - 0.08 and chance(rng, 0.8):
            lengths = edge + middle - half, 2 * half, 2 * edge
            fittings.add_doorway(site, (x, -edge, _QUARTER), lengths, surface)
    for side, depth in ((1.0, left), (-1.0, right)):
        if depth:
            _add_bay(site, side * edge, depth, surface)
        else:
            pose = _facing_route(site.start, site.end, side * edge)
            _add_any_wall(site, pose, length, surface, 0.3)
        tries = length * (edge + depth) * (0.6 + site.style.clutter)
        furnish(site, 0.0, side * (edge + depth), tries, 0.65)
    if chance(rng, 0.6):
        center = site.start + length / 2, (left - right) / 2, 0.003
        size = length / 2, edge + (left + right) / 2, 0.0
        build.add_shape(world, Kind.QUAD.value, center, upright(0.0), size, Surface.SOIL.value)


@inline
def _space(ahead: float, behind: float) -> float:
    """Beside a leg, that far from inner corners. Each leg keeps to its side of their diagonals."""
    space = min(ahead, behind, 4.7) - 0.2
    return space * (space > 0.3)


@subroutine
def _add_leg(world: World, style: Style, leg: int, before: float, after: float) -> None:
    """`before` and `after` are its turns: 1 to the left, -1 to the right, or 0 at a dead end."""
    setting, rng, laid = world.setting, world.rng, world.route[leg].along
    edge = setting.width / 2
    first, last = edge * abs(before), world.route[leg + 1].along - laid - edge * abs(after)
    half, free_to = NARROWEST_GAP / 2 + uniform(rng, 0.05, 0.25), first + (1.5 if before else 4.5)
    span = max(last - 1.5 - free_to, 1e-3)
    wavelength = 2 * span / max(round(span / 6), 1)
    sweep = min(max(edge - half - 0.15, 0.0), 0.05 * wavelength) * uniform(rng, -1.0, 1.0)
    lane = Lane(free_to, free_to + span, half, sweep, wavelength)
    outside, start = either_sign(rng) * chance(rng, 0.3), first  # a side that has windows
    while start < last:
        is_room = chance(rng, style.rooms)
        end = start + (uniform(rng, 4.5, 9.0) if is_room else uniform(rng, 2.5, 4.5))
        end = end if end < last - 2.5 else last
        most = int(OFFICE_SHAPES_A_METRE * (laid + end + 3.0))
        site = Site(world, style, lane, start, end, setting.shape_count, most)
        left = _space(last - end + 9 * (after <= 0), start - first + 9 * (before <= 0))
        right = _space(last - end + 9 * (after >= 0), start - first + 9 * (before >= 0))
        if is_room:
            _add_room(site, min(left, uniform(rng, 0.3, 3.5)), min(right, uniform(rng, 0.3, 3.5)))
        else:
            _add_side(site, 1.0, left, outside > 0)
            _add_side(site, -1.0, right, outside < 0)
        beyond, wall = end + 2 * edge * abs(after) * (end == last), Surface.LEFT_WALL.value
        fittings.add_lamps(site, beyond, 0.0)
        if start == 0.0:
            _add_any_wall(site, (0.0, edge, -_QUARTER), 2 * edge, wall, 0.3)
        if end == last:
            _add_any_wall(site, (beyond, -edge, _QUARTER), 2 * edge, wall, 0.3)
        if beyond > end:
            _add_any_wall(site, _facing_route(end, beyond, -after * edge), 2 * edge, wall, 0.1)
        start = end


@subroutine  # all that an `inline` function calls is inlined too, and slow to compile
def _build(world: World, length: float) -> None:
    setting, rng, route = world.setting, world.rng, world.route
    course.begin(world, 0.06, 2.0)
    goal, side, heading = length * uniform(rng, 1.0, 1.3), either_sign(rng), 0.0
    run = uniform(rng, 8.0, 22.0)
    while course.laid(world) + run < goal - 5.0:  # turns alternate, so it never meets itself
        course.go_straight(world, heading, run)
        heading, run = side * _QUARTER - heading, uniform(rng, 8.0, 22.0)
    course.finish(world, heading, goal)
    skirting = uniform(rng, 0.8, 1.2) if chance(rng, 0.15) else uniform(rng, 0.06, 0.16)
    rail, clutter = uniform(rng, 0.7, 1.0) * chance(rng, 0.2), uniform(rng, 0.1, 1.0)
    height, rooms = uniform(rng, 2.35, 3.3), uniform(rng, -0.05, 0.6)
    style = Style(height, skirting, rail, clutter, rooms, any_of(rng, LAMPS))
    build.add_plane(world, 0.0, Surface.FLOOR.value)
    build.add_plane(world, height, Surface.CEILING.value)
    for leg in range(setting.waypoint_count - 1):
        first, (dx, dy) = setting.shape_count, build.direction(route, leg)
        _add_leg(world, style, leg, -side * (leg > 0), side * (leg < setting.waypoint_count - 2))
        pose, side = (route[leg].x, route[leg].y, math.atan2(dy, dx)), -side
        for shape in world.shapes[first : setting.shape_count]:
            build.move_shape(shape, pose, 0.0, (1.0, 1.0, 1.0))


@kernel
def generate(
    worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array, texture: int, length: float
) -> None:
    """Rebuild those of the worlds `ids` whose seeds draw an office."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        if draw_layout(world, seeds[row], layouts).is_own:
            _build(world, length)
            build.enclose_all(world)
            decorate(world, seeds[row], texture)
