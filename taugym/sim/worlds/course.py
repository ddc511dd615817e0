"""The centre line of a generated course, and a start on it."""

import math

from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import either_sign, uniform
from taugym.jit.vectors import write
from taugym.sim.worlds.build import ENDLESS, add_waypoint
from taugym.sim.worlds.model import World

LEAD_IN = 1.5  # metres of course behind the start, which is at the origin
RUN_OUT = 10.0  # metres beyond the goal, so that the end is never within range
BENT_WIDTHS = 0.0, 6.0  # in a wider bend, cutting the corner would skip too much of the route


@subroutine
def begin(world: World, inset: float, off_centre_at: float) -> None:
    """Empty the world and start a course along x, whose sides reach `inset` metres into it.

    The start is up to 0.5 m off centre, and less in a course narrower than `off_centre_at`.
    """
    setting, rng, width = world.setting, world.rng, world.setting.width
    setting.shape_count = setting.waypoint_count = setting.people = 0
    setting.search_time = 0.0
    setting.goal_radius = setting.left_limit = setting.right_limit = ENDLESS
    heading = either_sign(rng) * uniform(rng, 0.1, 0.3)
    spread = min(width / off_centre_at, 1.0)
    left = uniform(rng, -0.5, 0.5) * spread
    # The robot's corners take at most three quarters of the room beside it.
    room = (width - setting.robot_width) / 2 - inset
    share = min(0.75 * room / (0.5 * spread + 0.15 * setting.robot_length), 1.0)
    write(setting.start, (0.0, share * left, share * heading))
    add_waypoint(world, -LEAD_IN, 0.0)
    world.route[0].along = -LEAD_IN


@inline
def laid(world: World) -> float:
    """How far past the start the course has got."""
    return float(world.route[world.setting.waypoint_count - 1].along)


@subroutine
def go_straight(world: World, heading: float, distance: float) -> None:
    last = world.route[world.setting.waypoint_count - 1]
    x, y = last.x + distance * math.cos(heading), last.y + distance * math.sin(heading)
    add_waypoint(world, x, y)


@subroutine
def go_round(world: World, heading: float, radius: float, turn: float) -> float:
    """Follow an arc in short chords, and return the new heading."""
    chords = math.ceil(abs(turn) * math.sqrt(radius / 0.2))  # strays 2.5 cm from the arc at most
    for chord in range(chords):
        go_straight(world, heading + turn * (chord + 0.5) / chords, radius * abs(turn) / chords)
    return heading + turn


@subroutine
def finish(world: World, heading: float, length: float) -> None:
    """Put the goal at `length`, or 5 m past the last bend if that is further."""
    world.setting.length = max(length, laid(world) + 5.0)
    go_straight(world, heading, world.setting.length + RUN_OUT - laid(world))
