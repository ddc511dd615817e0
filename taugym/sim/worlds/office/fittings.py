"""Puts an office's walls, doors, lamps and furniture along a leg that runs in x.

A wall runs ahead from a pose (x, y, yaw), and faces left.
"""

import math
from typing import NamedTuple

from taugym.core.arrays import Record
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import chance, uniform
from taugym.jit.vectors import Vector, upright
from taugym.sim.worlds.build import WALL_THICKNESS, add_copies, add_shape, offset_pose
from taugym.sim.worlds.materials import any_obstacle_material
from taugym.sim.worlds.model import Kind, Surface, World
from taugym.sim.worlds.office import furniture
from taugym.sim.worlds.office.finishes import SKIRTING, TRIM
from taugym.sim.worlds.office.furniture import EXTENTS, FIRST_PART, PARTS


class Style(NamedTuple):
    height: float
    skirting: float  # its height
    rail: float  # the height of a rail along the walls, or 0
    clutter: float  # from 0 to 1
    rooms: float  # the chance that the way leads through a room next
    lamp: int


class Lane(NamedTuple):
    """The way that is kept free. Before its start and past its end, the whole corridor is."""

    start: float
    end: float
    half_width: float
    sweep: float  # metres that it winds to either side
    wavelength: float


class Site(NamedTuple):
    """The few metres of a leg that are being built."""

    world: World
    style: Style
    lane: Lane
    start: float
    end: float
    first_shape: int
    most_shapes: int  # past this count, nothing more is hung or furnished


@inline
def any_of(rng: Record, numbers: tuple[int, int]) -> int:
    return int(uniform(rng, float(numbers[0]), float(numbers[1])))


@inline
def middle_of(lane: Lane, x: float) -> float:
    along = min(max(x, lane.start), lane.end) - lane.start
    return lane.sweep * math.sin(math.tau * along / lane.wavelength)


@subroutine
def add_piece(world: World, piece: int, pose: Vector, z: float, scale: Vector) -> None:
    first, surface = world.setting.shape_count, any_obstacle_material(world.rng)
    add_copies(world, PARTS[FIRST_PART[piece] : FIRST_PART[piece + 1]], pose, z, scale)
    for shape in world.shapes[first : world.setting.shape_count]:
        shape.surface = surface if shape.surface == furniture.ANY else shape.surface
        shape.shift = 0.1 * any_of(world.rng, (0, 500))  # whole leaves


@subroutine
def _add_slab(world: World, pose: Vector, size: Vector, proud: float, surface: int) -> None:
    """`size` is its length, and the heights of its bottom and top."""
    (length, low, high), inward = size, WALL_THICKNESS / 2
    x, y, yaw = offset_pose(pose, length / 2, -inward, 0.0)
    half = length / 2 + proud, inward + proud, (high - low) / 2
    slab = add_shape(world, Kind.BOX.value, (x, y, low + half[2]), upright(yaw), half, surface)
    slab.shift = x * math.cos(yaw) + y * math.sin(yaw)


@subroutine
def add_wall(site: Site, pose: Vector, length: float, surface: int, glazed: bool) -> None:
    """With windows if it is glazed, and else with some boards and pictures."""
    world, style, rng = site.world, site.style, site.world.rng
    _add_slab(world, pose, (length, 0.0, style.height), 0.0, surface)
    _add_slab(world, pose, (length, 0.0, style.skirting), 0.012, SKIRTING)
    if style.rail:
        _add_slab(world, pose, (length, style.rail, style.rail + 0.08), 0.018, TRIM)
    at, piece, wide = uniform(rng, 0.15, 0.5), any_of(rng, furniture.WINDOWS), 0.8
    while world.setting.shape_count < site.most_shapes:
        if not glazed:
            piece, wide = any_of(rng, furniture.HUNG), uniform(rng, 0.7, 1.2)
        half = wide * EXTENTS[piece, 0]
        if at + 2 * half > length - 0.1:
            break
        if glazed or chance(rng, style.clutter):
            add_piece(world, piece, offset_pose(pose, at + half, 0.0, 0.0), 0.0, (wide, 1.0, 1.0))
        at += 2 * half + uniform(rng, 0.1, 0.6)


@subroutine
def add_doorway(site: Site, pose: Vector, lengths: Vector, surface: int) -> None:
    """`lengths` are those of the wall before a framed opening, of the opening, and of the whole."""
    at, width, length = lengths
    beyond, lintel = at + width + 0.03, (length, 2.05, site.style.height)
    add_wall(site, pose, at - 0.03, surface, False)
    add_wall(site, offset_pose(pose, beyond, 0.0, 0.0), length - beyond, surface, False)
    _add_slab(site.world, pose, lintel, -0.003, surface)  # inside the wall, so no seam shows
    middle = offset_pose(pose, at + width / 2, -WALL_THICKNESS / 2, 0.0)
    add_piece(site.world, furniture.FRAMES[0], middle, 0.0, (width, 1.0, 1.0))


@subroutine
def add_door(site: Site, pose: Vector, length: float, surface: int, swing: float) -> None:
    """A wall with a door somewhere in it, which has swung that many radians away."""
    rng, width = site.world.rng, uniform(site.world.rng, 0.8, 1.0)
    at, flipped = uniform(rng, 0.25, length - width - 0.25), chance(rng, 0.5)
    add_doorway(site, pose, (at, width, length), surface)
    hinge = offset_pose(pose, at + width * flipped, -0.07, math.pi + swing if flipped else -swing)
    add_piece(site.world, any_of(rng, furniture.DOORS), hinge, 0.0, (width, 1.0, 1.0))


@subroutine
def add_lamps(site: Site, end: float, y: float) -> None:
    count = max(round((end - site.start) / 2.8), 1)
    for lamp in range(count):
        pose = site.start + (end - site.start) * (lamp + 0.5) / count, y, 0.0
        add_piece(site.world, site.style.lamp, pose, site.style.height, (1.0, 1.0, 1.0))


@inline
def _is_free(site: Site, x: float, y: float, half_x: float, half_y: float) -> bool:
    """Whether a rectangle is clear of the lane and of other furniture."""
    setting, lane = site.world.setting, site.lane
    free = abs(y) - half_y > setting.width / 2 or lane.start + half_x < x < lane.end - half_x
    for step in range(-4, 5):
        free &= abs(y - middle_of(lane, x + (half_x + 0.3) * step / 4)) > half_y + lane.half_width
    for other in site.world.shapes[site.first_shape : setting.shape_count]:
        if other.surface == Surface.HIDDEN:
            cos, sin, (a, b, _) = abs(other.x_axis[0]), abs(other.x_axis[1]), other.half
            apart = abs(x - other.center[0]) > half_x + cos * a + sin * b
            free &= apart or abs(y - other.center[1]) > half_y + sin * a + cos * b
    return bool(free and setting.shape_count < site.most_shapes)


@subroutine
def furnish(site: Site, near: float, far: float, tries: float, loose: float) -> None:
    """Between y = `near` and a wall at y = `far`. The share `loose` stands away from that wall."""
    world, rng, side = site.world, site.world.rng, math.copysign(1.0, far)
    for _ in range(int(tries + uniform(rng, 0.0, 1.0))):
        piece, yaw, out = any_of(rng, furniture.AGAINST_WALLS), math.pi * (side > 0), 0.0
        if chance(rng, loose):
            piece, out = any_of(rng, furniture.FREE), uniform(rng, 0.0, 1.0)
            askew = uniform(rng, -0.1, 0.1) * (8 if EXTENTS[piece, 0] < 0.5 else 1)
            yaw = any_of(rng, (0, 4)) * math.pi / 2 + askew
        wide, cos, sin = uniform(rng, 0.85, 1.2), abs(math.cos(yaw)), abs(math.sin(yaw))
        half = wide * EXTENTS[piece, 0], wide * EXTENTS[piece, 1], EXTENTS[piece, 2] / 2
        half_x, half_y = cos * half[0] + sin * half[1], sin * half[0] + cos * half[1]
        spare_x = (site.end - site.start) / 2 - half_x - 0.13
        spare_y = abs(far - near) - 2 * half_y - 0.03
        x = (site.start + site.end) / 2 + uniform(rng, -spare_x, spare_x)
        y = far - side * (half_y + 0.03 + out * spare_y)
        if min(spare_x, spare_y) > 0 and _is_free(site, x, y, half_x, half_y):
            # A hidden box keeps the place, and says how many shapes a prop there would replace.
            center, hidden = (x, y, half[2]), Surface.HIDDEN.value
            place = add_shape(world, Kind.BOX.value, center, upright(yaw), half, hidden)
            place.solid, place.mesh = False, FIRST_PART[piece + 1] - FIRST_PART[piece]
            add_piece(world, piece, (x, y, yaw), 0.0, (wide, wide, uniform(rng, 0.9, 1.1)))
