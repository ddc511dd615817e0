"""Seeded corridors."""

import math

from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import chance, either_sign, uniform
from taugym.sim.worlds import course
from taugym.sim.worlds.build import WALL_THICKNESS, add_limb, add_plane, add_standing, add_wall
from taugym.sim.worlds.layout import Layout
from taugym.sim.worlds.materials import any_obstacle_material
from taugym.sim.worlds.model import GROUP_SIZE, SURFACES, Kind, Surface, World, group_count

NARROWEST_GAP = 0.9  # in clutter, unless that is over _GAP_SHARE of the width
_GAP_SHARE = 0.6
OFFICE_SHAPES_A_METRE = 36  # at most
MAX_PEOPLE = 254  # a label image has no more values
RUSH_PEOPLE = 20
WALL_LEASH = 3.0  # on `single_wall`, going further than this from the wall fails


def usual_room(length: float) -> tuple[int, int]:
    return 80 + int(1.5 * length), max(40, int(length / 6) + 3)


@subroutine
def _keep_places(world: World, people: int) -> None:
    """Whole groups of shapes, which `gather` in `crowd` or `rush` makes into pedestrians."""
    setting, nowhere = world.setting, (0.0, 0.0, -100.0)
    setting.people, setting.first_pedestrian = people, group_count(world)
    while setting.shape_count < (setting.first_pedestrian + setting.people) * GROUP_SIZE:
        add_limb(world, nowhere, nowhere, 0.0, Surface.HAIR.value)


@inline
def _keep_places_for_crowd(world: World, length: float) -> None:
    _keep_places(world, min(int(uniform(world.rng, 0.3, 0.5) * length), MAX_PEOPLE))


@inline
def _keep_places_for_rush(world: World, length: float) -> None:
    _keep_places(world, RUSH_PEOPLE + 0)


@subroutine
def _add_baffles(world: World, length: float) -> None:
    """Blocks that reach in from alternate walls."""
    setting, rng = world.setting, world.rng
    x, side = uniform(rng, 4.0, 5.5), either_sign(rng)
    while x < setting.length - 1.0:
        reach = setting.width * uniform(rng, 0.3, 0.45)
        size = uniform(rng, 0.3, 0.6), reach, uniform(rng, 1.0, 2.0)
        y = side * (setting.width - reach) / 2
        add_standing(world, Kind.BOX.value, x, y, 0.0, size, any_obstacle_material(rng))
        x, side = x + uniform(rng, 3.5, 5.0), -side


@subroutine
def _add_obstacle(world: World, x: float, y: float, across: float) -> None:
    """A drum or a turned crate, `across` wide as seen along the corridor."""
    rng = world.rng
    kind, yaw, side = Kind.CYLINDER.value, 0.0, across
    if chance(rng, 0.5):
        kind, yaw = Kind.BOX.value, uniform(rng, -0.7, 0.7) * (across > 0.43)
        side = across / (math.cos(yaw) + abs(math.sin(yaw)))
    size = side, side, uniform(rng, 0.7, 1.8)
    add_standing(world, kind, x, y, yaw, size, any_obstacle_material(rng))


@subroutine
def _add_clutter(world: World, length: float) -> None:
    """Free-standing obstacles, alone or as the two sides of a gate, always with a way past."""
    setting, rng = world.setting, world.rng
    x, edge = uniform(rng, 3.5, 4.5), setting.width / 2
    gap = min(NARROWEST_GAP, _GAP_SHARE * setting.width)
    scale = min((setting.width - gap) / 0.75, 1.0)  # so that the widest obstacle leaves that gap
    while x < setting.length - 1.0:
        across, side = scale * uniform(rng, 0.3, 0.6), either_sign(rng)
        # Measured from one wall: a slit, the obstacle, then room to pass.
        slit = uniform(rng, 0.15 * scale, min(setting.width - across - gap, edge - across / 2))
        _add_obstacle(world, x, side * (edge - slit - across / 2), across)
        gate, other = uniform(rng, NARROWEST_GAP, 1.3), uniform(rng, 0.3, 0.6)
        if slit + across + gate + other + 0.15 < setting.width and chance(rng, 0.6):
            _add_obstacle(world, x, side * (edge - slit - across - gate - other / 2), other)
        x += uniform(rng, 2.2, 3.4)


@inline
def add_walls(world: World, count: int) -> None:
    """The floor, and one wall or two along the route."""
    setting, rng = world.setting, world.rng
    height, offset = uniform(rng, 2.2, 3.0), (setting.width + WALL_THICKNESS) / 2
    add_plane(world, 0.0, Surface.FLOOR.value)
    only_side = either_sign(rng) if count == 1 else 0.0
    for side, surface in ((1.0, Surface.LEFT_WALL.value), (-1.0, Surface.RIGHT_WALL.value)):
        if side != -only_side:
            add_wall(world, world.route, setting.waypoint_count, side * offset, height, surface)
    leash = max(WALL_LEASH - setting.width / 2, 1.4)  # from the route
    if only_side > 0:
        setting.right_limit = leash
    elif only_side < 0:
        setting.left_limit = leash
    else:
        back = WALL_THICKNESS, setting.width, height
        add_standing(
            world, Kind.BOX.value, -course.LEAD_IN, 0.0, 0.0, back, any_obstacle_material(rng)
        )
        if chance(rng, 0.5):
            add_plane(world, height, Surface.CEILING.value)


@subroutine
def _curve(world: World, side: float) -> float:
    rng, heading = world.rng, 0.0
    course.go_straight(world, heading, course.LEAD_IN + uniform(rng, 2.0, 5.0))
    for _ in range(2 if chance(rng, 0.5) else 1):
        turn = side * uniform(rng, 0.8, 1.6)
        heading = course.go_round(world, heading, uniform(rng, 4.0, 8.0), turn)
        side = -side
    return heading


@subroutine
def _one_corner(world: World, side: float) -> float:
    course.go_straight(world, 0.0, course.LEAD_IN + uniform(world.rng, 6.0, 12.0))
    return side * math.pi / 2


@subroutine
def _two_corners(world: World, side: float) -> float:
    heading = _one_corner(world, side)
    course.go_straight(world, heading, world.setting.width + uniform(world.rng, 1.0, 4.0))
    return 2 * heading


STRAIGHT = Layout(in_mixed=True)
CURVE, L, U = (
    Layout(bend, allowed_widths=course.BENT_WIDTHS, in_mixed=True)
    for bend in (_curve, _one_corner, _two_corners)
)
ZIGZAG = Layout(fill=_add_baffles, gap=lambda width, robot: 0.55 * width, in_mixed=True)
CLUTTER = Layout(
    fill=_add_clutter,
    widths=(2.0, 4.0),
    gap=lambda width, robot: min(NARROWEST_GAP, _GAP_SHARE * width),
    in_mixed=True,
)
SINGLE_WALL = Layout(walls=1)
CROWD = Layout(
    fill=_keep_places_for_crowd,
    unused_draws=1,
    widths=(3.0, 5.0),
    allowed_widths=(1.0, 20.0),
    gap=lambda width, robot: width / 2 - 0.3,  # beside someone who stands in the middle
    shapes=lambda length, width: GROUP_SIZE * (min(int(0.5 * length), MAX_PEOPLE) + 1),
)
OFFICE = Layout(
    kernel="taugym.sim.worlds.office.building:generate",
    widths=(1.8, 3.2),
    allowed_widths=(1.1, course.BENT_WIDTHS[1]),
    gap=lambda width, robot: min(NARROWEST_GAP, width) * (robot.height <= 2.0),  # under lintels
    shapes=lambda length, width: int(OFFICE_SHAPES_A_METRE * (1.3 * length + 20)),
    surfaces=SURFACES + 16,
    only_when_named=True,
)
DEAD_ENDS = Layout(
    kernel="taugym.sim.worlds.dead_ends:generate",
    widths=(1.2, 1.6),
    allowed_widths=(0.8, 3.9),  # a wider branch would be over 4 m deep
    gap=lambda width, robot: width - (2 * robot.reach - robot.width),  # it must turn round
    shapes=lambda length, width: int(10 * length),
    waypoints=lambda length: int(1.3 * length),
    only_when_named=True,
    needs_speed_control=True,
    brings_speed_control=True,
)
RUSH = CROWD._replace(
    fill=_keep_places_for_rush,
    widths=(4.0, 4.0),
    allowed_widths=(3.0, 20.0),
    shapes=lambda length, width: GROUP_SIZE * (RUSH_PEOPLE + 1),
    only_when_named=True,
)
