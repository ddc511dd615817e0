"""Seeded vineyards: the lane between two trellised rows, with one more row on each side."""

import math
from typing import NamedTuple

from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import chance, either_sign, uniform
from taugym.jit.vectors import Vector, moved, oriented, upright
from taugym.sim.worlds import course
from taugym.sim.worlds.build import add_limb, add_shape, add_standing, direction
from taugym.sim.worlds.layout import Layout
from taugym.sim.worlds.materials import LEAF_SIZE
from taugym.sim.worlds.model import Kind, Surface, World

_PLANTS_A_POST = 5
_SHAPES_A_METRE = 31  # with plants as close as they come
# Metres that a row reaches into the lane: below the lowest cordon, and above it.
_TRUNKS, _CANES, _UNDER_CORDON = 0.08, 0.22, 0.5


class _Trellis(NamedTuple):
    spacing: float  # between plants
    cordon: float  # height of the wire that the vines are trained along
    top: float
    wind: float  # metres that leaves sway
    winter: bool


class _Spot(NamedTuple):
    """A plant's place, and the direction of its row."""

    x: float
    y: float
    heading: float


def usual_room(length: float) -> tuple[int, int]:
    planted = 1.3 * length + course.LEAD_IN + course.RUN_OUT + 5
    return int(_SHAPES_A_METRE * planted), 48


@inline
def _at(spot: _Spot, ahead: float, left: float, height: float) -> Vector:
    along, across, _ = upright(spot.heading)
    return moved(moved((spot.x, spot.y, height), along, ahead), across, left)


@subroutine
def _add_leaves(
    world: World, center: Vector, angles: Vector, across: int, up: int, surface: int, sway: float
) -> None:
    """A card that reaches that many leaves from its middle, so that its edges cut none."""
    half = across * LEAF_SIZE, up * LEAF_SIZE, 0.0
    card = add_shape(world, Kind.QUAD.value, center, oriented(*angles), half, surface)
    card.shift, card.sway = LEAF_SIZE * int(uniform(world.rng, 0.0, 500.0)), sway


@subroutine
def _add_canopy(world: World, spot: _Spot, trellis: _Trellis, lane_side: float) -> None:
    """Leaves on both faces of a row. Cards are turned every way, which hides their lattices."""
    rng, middle = world.rng, (trellis.cordon + trellis.top) / 2
    for card in range(1 if trellis.winter else 3):
        inner = card == 1
        left = -0.1 * lane_side if inner else lane_side * uniform(rng, 0.05, 0.2)
        height = (trellis.cordon + 0.35, middle, trellis.top - 0.45)[card]
        center = _at(spot, uniform(rng, -0.15, 0.15), left, height + uniform(rng, -0.08, 0.08))
        lean, spin = uniform(rng, -0.2, 0.2), uniform(rng, -0.3, 0.3)
        angles = math.pi / 2 + lean, spin, spot.heading + uniform(rng, -0.25, 0.25)
        surface = Surface.INNER_LEAVES.value if inner else Surface.LEAVES.value
        _add_leaves(world, center, angles, 5, 4 if inner else 3, surface, trellis.wind)
    if not trellis.winter:  # a tuft across the row gives it body when it is seen end on
        center = _at(spot, 0.5 * trellis.spacing, 0.0, middle)
        angles = math.pi / 2, uniform(rng, -0.1, 0.1), spot.heading + uniform(rng, 1.2, 1.9)
        _add_leaves(world, center, angles, 2, 4, Surface.LEAVES.value, trellis.wind)


@subroutine
def _add_shoot(world: World, spot: _Spot, trellis: _Trellis, lane_side: float) -> None:
    """A leafy shoot that hangs out over the lane. It hides things, but the robot brushes past."""
    rng = world.rng
    ahead, height = uniform(rng, -0.4, 0.4), uniform(rng, 0.7, trellis.top - 0.3)
    center = _at(spot, ahead, lane_side * 0.38, height)
    angles = math.pi / 2, uniform(rng, 0.4, 1.1), spot.heading + lane_side * uniform(rng, 1.1, 2.0)
    _add_leaves(world, center, angles, 3, 1, Surface.LEAVES.value, 2 * trellis.wind)


@subroutine
def _add_vine(world: World, spot: _Spot, trellis: _Trellis, lane_side: float, near: bool) -> None:
    setting, rng, bark, reach = world.setting, world.rng, Surface.BARK.value, trellis.spacing / 2
    head = _at(spot, uniform(rng, -0.1, 0.1), uniform(rng, -0.03, 0.03), trellis.cordon)
    add_limb(world, _at(spot, 0.0, 0.0, 0.0), head, uniform(rng, 0.025, 0.045), bark)
    back = _at(spot, -reach, 0.0, trellis.cordon + uniform(rng, -0.03, 0.03))
    front = _at(spot, reach, 0.0, trellis.cordon + uniform(rng, -0.03, 0.03))
    add_limb(world, back, front, 0.02, bark)
    if not near:
        if not trellis.winter:
            middle = _at(spot, 0.0, 0.0, (trellis.cordon + trellis.top) / 2)
            angles = math.pi / 2, uniform(rng, -0.2, 0.2), spot.heading + uniform(rng, -0.3, 0.3)
            _add_leaves(world, middle, angles, 5, 5, Surface.INNER_LEAVES.value, trellis.wind)
        return
    _add_canopy(world, spot, trellis, lane_side)
    if trellis.winter:
        for cane in range(5):
            ahead = reach * (cane - 2) / 2.5
            tip = uniform(rng, -0.25, 0.25), uniform(rng, -0.2, 0.2), uniform(rng, -0.6, 0.0)
            end = _at(spot, ahead + tip[0], tip[1], trellis.top + tip[2])
            add_limb(world, _at(spot, ahead, 0.0, trellis.cordon), end, 0.008, bark)
        return
    if chance(rng, 0.35):
        _add_shoot(world, spot, trellis, lane_side)
    # The canopy's dappled shadow falls away from the sun.
    fall = -(trellis.cordon + trellis.top) / 2 / setting.sun[2]
    center = spot.x + fall * setting.sun[0], spot.y + fall * setting.sun[1], 0.006
    across = abs(setting.sun[1] * math.cos(spot.heading) - setting.sun[0] * math.sin(spot.heading))
    leaves = 2 + int(3.5 * across / setting.sun[2])
    angles = 0.0, 0.0, spot.heading + uniform(rng, -0.5, 0.5)
    _add_leaves(world, center, angles, 6, leaves, Surface.SHADOW.value, 0.0)


@subroutine
def _add_span(world: World, start: _Spot, end: _Spot, trellis: _Trellis, near: bool) -> None:
    """A post, and the wires and bare soil that run back to the one before."""
    post, size = Surface.POST.value, (0.08, 0.08, trellis.top)
    add_standing(world, Kind.CYLINDER.value, end.x, end.y, end.heading, size, post)
    dx, dy = end.x - start.x, end.y - start.y
    if dx == 0.0 and dy == 0.0:
        return
    middle, half = (end.x - dx / 2, end.y - dy / 2, 0.003), (math.hypot(dx, dy) / 2, 0.3, 0.0)
    add_shape(world, Kind.QUAD.value, middle, upright(math.atan2(dy, dx)), half, Surface.SOIL.value)
    for wire in range(2 if near else 0):
        height = trellis.top - 0.15 if wire else trellis.cordon
        add_limb(world, (start.x, start.y, height), (end.x, end.y, height), 0.003, post)


@subroutine
def _spot(world: World, along: float, left: float) -> _Spot:
    route, segment = world.route, 0
    while segment < world.setting.waypoint_count - 2 and route[segment + 1].along < along:
        segment += 1
    (dx, dy), ahead = direction(route, segment), along - route[segment].along
    x, y = route[segment].x + dx * ahead - dy * left, route[segment].y + dy * ahead + dx * left
    return _Spot(x, y, math.atan2(dy, dx))


@subroutine
def plant_row(world: World, trellis: _Trellis, left: float, gap_chance: float) -> None:
    rng, near = world.rng, abs(left) < world.setting.width
    first, missing = uniform(rng, -0.5, 0.5) - course.LEAD_IN, 0
    post = _spot(world, first - trellis.spacing / 2, left)
    for plant in range(int((course.laid(world) - first) / trellis.spacing)):
        along = first + plant * trellis.spacing
        if plant % _PLANTS_A_POST == 0:
            before, post = post, _spot(world, along - trellis.spacing / 2, left)
            _add_span(world, before, post, trellis, near)
        if missing < -1 and chance(rng, gap_chance):
            missing = int(uniform(rng, 1.0, 2.0 + 20.0 * gap_chance))
        if missing <= 0:
            _add_vine(world, _spot(world, along, left), trellis, -math.copysign(1.0, left), near)
        missing -= 1


@inline
def begin(world: World) -> None:
    setting, rng = world.setting, world.rng
    course.begin(world, _CANES if setting.robot_height > _UNDER_CORDON else _TRUNKS, 2.4)
    setting.left_limit = setting.right_limit = setting.width / 2
    setting.bumps, setting.bump_phase = uniform(rng, 0.008, 0.02), uniform(rng, 0.0, 100.0)


@inline
def draw_trellis(world: World, winter: bool) -> _Trellis:
    rng = world.rng
    heights = uniform(rng, 0.55, 0.8), uniform(rng, 1.7, 2.1)
    return _Trellis(uniform(rng, 0.8, 1.2), *heights, uniform(rng, 0.0, 0.04), winter)


@subroutine
def _curve(world: World, side: float) -> float:
    rng, heading = world.rng, 0.0
    side *= either_sign(rng)
    course.go_straight(world, heading, course.LEAD_IN + uniform(rng, 1.0, 3.0))
    for _ in range(2):
        radius = uniform(rng, 10.0, 20.0)
        turn = side * uniform(rng, 6.0, 8.0) / radius
        heading = course.go_round(world, heading, radius, turn)
        side *= either_sign(rng)
    return heading


def _lane(gap_chance: float = 0.02, winter: bool = False) -> Layout:
    """`gap_chance` is that a run of missing plants starts at each one. Winter has few leaves."""
    return Layout(
        fill=inline(lambda world, length: (gap_chance, winter)),
        widths=(1.8, 3.0),
        allowed_widths=course.BENT_WIDTHS,
        gap=lambda width, robot: width - 2 * (_CANES if robot.height > _UNDER_CORDON else _TRUNKS),
        in_mixed=True,
    )


STRAIGHT, GAPS, SPARSE = _lane(), _lane(gap_chance=0.14), _lane(winter=True)
CURVED = STRAIGHT._replace(bend=_curve)
HEADLAND = STRAIGHT._replace(
    kernel="taugym.sim.worlds.headland:generate", in_mixed=False, only_when_named=True
)
