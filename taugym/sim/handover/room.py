"""The office round a handover: its furniture, and the people and the ball that cross it.

Outward from the robot come a low table, the giver between two rows of furniture, the ball's lane,
a lane for each walker, and more furniture along the far wall.
"""

import math

import numpy as np

from taugym.core.arrays import Array, Record, record_type
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import chance, either_sign, uniform
from taugym.jit.vectors import Vector, moved, oriented, scaled, upright, write
from taugym.sim.handover.layout import BALL, FIRST_CARRIED, FIRST_WALKER, WALKERS, Label
from taugym.sim.pedestrians import STRIDE, draw_appearance, pose_pedestrian, right_hand
from taugym.sim.worlds.build import add_plane, add_standing, place
from taugym.sim.worlds.materials import any_obstacle_material, lay_floor, vary
from taugym.sim.worlds.model import Kind, Surface, World
from taugym.sim.worlds.office import furniture
from taugym.sim.worlds.office.finishes import BLACK, WHITE, WOOD, decorate
from taugym.sim.worlds.office.fittings import add_piece, any_of
from taugym.sim.worlds.office.furniture import EXTENTS

# Something round that crosses the room, again and again: the ball, or a walker's load.
CROSSING = record_type(
    x=np.float64,
    start=np.float64,  # y at time 0
    velocity=np.float64,
    lap=np.float64,  # metres, which begin and end out of sight
    radius=np.float64,
    kind=np.int64,
)
_FACING_ROBOT, _MIDDLE = math.pi / 2, -0.45  # the eye looks a little to the right
_MOST_PARTS = 48  # of a piece, with what lies on it


@subroutine
def paint_room(world: World, seed: int, texture: int) -> None:
    """As any office, but the floor and the tables, which lie behind the paddle, are middling.

    On a white table in full light, a white paddle would leave no edge at all in a frame.
    """
    decorate(world, seed, texture)
    lay_floor(world, texture)
    wood = vary(world.rng, scaled((0.76, 0.56, 0.36), uniform(world.rng, 0.3, 1.0)), 0.1)
    write(world.materials[WOOD].color, wood)


@subroutine
def _add_table(world: World, x: float, y: float, wide: float) -> None:
    """With a row of things on it, most of which are round."""
    rng, table = world.rng, furniture.LOW_TABLES[0]
    add_piece(world, table, (x, y, _FACING_ROBOT), 0.0, (wide, 1.0, 1.0))
    half, top = wide * EXTENTS[table, 0], EXTENTS[table, 2]
    at = uniform(rng, 0.02, 0.15) - half
    while True:
        piece, size = any_of(rng, furniture.TABLEWARE), uniform(rng, 0.8, 1.25)
        radius = size * max(EXTENTS[piece, 0], EXTENTS[piece, 1])
        if at + 2 * radius > half:
            return
        spare, turn = EXTENTS[table, 1] - radius, uniform(rng, 0.0, math.tau)
        pose = x + uniform(rng, -spare, spare), y + at + radius, turn
        add_piece(world, piece, pose, top, (size, size, size))
        at += 2 * radius + uniform(rng, 0.02, 0.2)


@subroutine
def _add_row(world: World, back: float, first: float, last: float, tallest: float) -> None:
    """Furniture that faces the robot, with its back at x = `back`, from one y toward another."""
    rng, way, at = world.rng, math.copysign(1.0, last - first), 0.0
    while at < abs(last - first) and world.setting.shape_count + _MOST_PARTS < len(world.shapes):
        pick, size = uniform(rng, 0.0, 1.0), uniform(rng, 0.8, 1.2)
        kinds = furniture.ROUND if pick < 0.45 else furniture.AGAINST_WALLS
        piece = furniture.LOW_TABLES[0] if pick > 0.85 else any_of(rng, kinds)
        wide, deep = size * EXTENTS[piece, 0], size * EXTENTS[piece, 1]
        if size * EXTENTS[piece, 2] > tallest or deep > 0.42:
            continue
        x, y = back - deep - uniform(rng, 0.0, 0.84 - 2 * deep), first + way * (at + wide)
        if pick > 0.85:
            _add_table(world, x, y, size)
        else:
            add_piece(world, piece, (x, y, _FACING_ROBOT), 0.0, (size, size, size))
        at += 2 * wide + uniform(rng, 0.03, 0.3)


@subroutine
def furnish_room(world: World) -> None:
    """Add all that never moves."""
    rng = world.rng
    add_plane(world, 0.0, Surface.FLOOR.value)
    wall = uniform(rng, 3.8, 4.2)
    add_standing(world, Kind.BOX.value, wall, 0.0, 0.0, (0.1, 20.0, 2.6), Surface.LEFT_WALL.value)
    if chance(rng, 0.75):
        x, y = uniform(rng, 0.25, 0.35), uniform(rng, -0.3, -0.05)
        _add_table(world, x, y, uniform(rng, 0.8, 1.1))
    _add_row(world, 1.45, 0.5, 1.3, 1.1)
    _add_row(world, 1.45, -0.95, -1.9, 1.1)
    _add_row(world, wall - 0.05, 2.7, -4.6, 2.6)


@subroutine
def _draw_crossing(world: World, crossing: Record, shape: Record, x: float, speed: float) -> None:
    rng = world.rng
    crossing.x, crossing.velocity = x, speed * either_sign(rng)
    crossing.lap = 2.4 * x + uniform(rng, 1.5, 3.0)
    crossing.start = uniform(rng, 0.0, crossing.lap)
    plain = WHITE if chance(rng, 0.5) else BLACK
    shape.surface = plain if chance(rng, 0.4) else any_obstacle_material(rng)
    shape.label = Label.DISTRACTOR.value


@subroutine
def draw_crossings(world: World, walkers: Array, crossings: Array) -> None:
    """The last of `crossings` is the ball's."""
    rng, ball = world.rng, crossings[WALKERS]
    for index in range(WALKERS):
        person, crossing, load = (
            walkers[index],
            crossings[index],
            world.shapes[FIRST_CARRIED + index],
        )
        person.rng, person.group = rng.rng, FIRST_WALKER + index
        draw_appearance(person)
        person.label, person.speed = Label.WALKER.value + index, uniform(person, 0.6, 1.4)
        rng.rng = person.rng
        _draw_crossing(world, crossing, load, 2.15 + 0.55 * index, person.speed)
        crossing.kind = Kind.CAPSULE.value if chance(rng, 0.5) else Kind.CYLINDER.value
        crossing.radius = uniform(rng, 0.1, 0.15 if crossing.kind == Kind.CAPSULE else 0.25)
        if chance(rng, 0.4):
            load.surface = Surface.HIDDEN.value
    _draw_crossing(world, ball, world.shapes[BALL], 1.68, uniform(rng, 0.3, 1.0))
    ball.radius = uniform(rng, 0.1, 0.22)
    if chance(rng, 0.4):
        world.shapes[BALL].surface = Surface.HIDDEN.value


@inline
def _crossed(crossing: Record, time: float) -> Vector:
    along = (crossing.start + crossing.velocity * time) % crossing.lap
    return crossing.x, _MIDDLE + along - crossing.lap / 2, 0.0


@subroutine
def pose_crossings(world: World, walkers: Array, crossings: Array, time: float) -> None:
    for index in range(WALKERS):
        person, crossing = walkers[index], crossings[index]
        person.x, person.y, _ = _crossed(crossing, time)
        person.heading = math.copysign(math.pi / 2, crossing.velocity)
        person.stride = math.tau * (crossing.start + person.speed * time) / (STRIDE * person.height)
        pose_pedestrian(world, person)
        # The load hangs from the hand. A disc is carried along the way, and so faces the robot.
        radius, thick = crossing.radius, 0.01 * (crossing.kind == Kind.CYLINDER)
        center = moved(right_hand(world, person), upright(0.0)[2], -radius)
        load, axes = world.shapes[FIRST_CARRIED + index], oriented(0.0, math.pi / 2, 0.0)
        place(load, crossing.kind, center, axes, (radius, radius, thick))
    ball = crossings[WALKERS]
    x, y, _ = _crossed(ball, time)
    rolled, half = oriented(-y / ball.radius, 0.0, 0.0), (ball.radius, ball.radius, 0.0)
    place(world.shapes[BALL], Kind.CAPSULE.value, (x, y, ball.radius), rolled, half)
