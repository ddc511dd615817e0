"""Sees the truth in training. It gives labels to imitate, the reward, and the critic's inputs."""

import cmath
import math

import numpy as np

from taugym.agents.generalist.cost_to_go import (
    PASSABLE,
    ROOMY,
    UNREACHED,
    cost_of_a_metre,
    has_lane,
    value_at,
)
from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.sim.worlds.build import direction
from taugym.sim.worlds.model import World, Worlds, world_at

_AIMS = np.pi * np.linspace(-1, 1, 25) * (0.25 + 0.7 * np.linspace(-1, 1, 25) ** 2)
_TURNS = np.exp(1j * _AIMS)
_STRIDES, _GAIN = 4, 2.2  # places tried along an aim; action for each radian of it
_PERSONAL_SPACE, _FORESIGHT = 0.95, 2.5  # metres between middles, and seconds
_COMFORT, _ARRIVAL = 0.3, 7.0  # metres of clearance, and a reward
_WAIT, _PATIENCE = 4.0, 20.0  # seconds of getting no nearer: that cost, and that end an episode

# It mirrors as `SURROUNDINGS` does. The first of `odd` and of `even` are the labels.
PRIVILEGED = record_type(even=(np.float32, 11), odd=(np.float32, 6))
TEACHER_STATE = record_type(
    to_go=np.float64,
    least_to_go=np.float64,
    stalled=np.float64,  # seconds since that was reached
    turn_rate=np.float64,
    speed=np.float64,
    reward=np.float64,
    given_up=np.bool_,
)


@subroutine
def _aim_in_lane(world: World, body: Record, speed: float) -> float:
    route, segment, along = world.route, body.segment, body.along + 0.8 + 0.6 * speed
    while segment < world.setting.waypoint_count - 2 and route[segment + 1].along < along:
        segment += 1
    (dx, dy), start = direction(route, segment), route[segment]
    ahead = complex(start.x - body.x, start.y - body.y) + complex(dx, dy) * (along - start.along)
    return cmath.phase(ahead * cmath.rect(1.0, -body.heading))


@subroutine
def _crowding(people: Array, place: complex, velocity: complex) -> float:
    """How far into people's space the robot would get, if all went straight on."""
    total = 0.0
    for person in people:
        apart = complex(person.x, person.y) - place
        if apart.real**2 + apart.imag**2 < 16.0:
            closing = velocity - cmath.rect(person.speed, person.heading)
            when = (apart * closing.conjugate()).real / (closing.real**2 + closing.imag**2 + 1e-6)
            when = min(max(when, 0.1), _FORESIGHT)
            total += max(1 - abs(apart - closing * when) / _PERSONAL_SPACE, 0.0) / (when + 0.5)
    return total


@subroutine
def _aim_on_map(grid: Record, body: Record, people: Array, speed: float) -> tuple[float, float]:
    """The best of some straight moves, and what it costs on top of the way from here."""
    place, facing = complex(body.x, body.y), cmath.rect(1.0, body.heading)
    stride, least, best = (0.3 + 0.5 * speed) / _STRIDES, 2 * UNREACHED, 0.0
    for index, aim in enumerate(_AIMS):
        way, total, at = facing * _TURNS[index], 0.1 * abs(aim), place
        for _ in range(_STRIDES):
            at += stride * way
            room = value_at(grid, grid.room, at.real, at.imag)
            total += stride * (0.6 * cost_of_a_metre(room) + 200 * max(PASSABLE - room, 0.0))
        total += value_at(grid, grid.cost, at.real, at.imag)
        if total < least:
            total += 5 * _crowding(people, place, speed * way)
        if total < least:
            least, best = total, aim
    return best, least - value_at(grid, grid.cost, body.x, body.y)


@inline
def _nearest_person(people: Array, body: Record) -> tuple[complex, complex]:
    """A vector toward them that grows as they near, and their velocity, weighted likewise."""
    back, toward, velocity, most = cmath.rect(1.0, -body.heading), 0j, 0j, 0.0
    for person in people:
        apart = complex(person.x - body.x, person.y - body.y) * back
        nearness = 2 - 0.6 * abs(apart - 0.6)
        if nearness > most:
            toward, most = apart / abs(apart) * nearness, nearness
            velocity = cmath.rect(person.speed * nearness, person.heading) * back
    return toward, velocity


@inline
def _score(own: Record, body: Record, outcome: Record, gained: float, period: float) -> None:
    """`gained` is the step's progress, as a share of what the top speed allows."""
    squeeze = max(1 - body.clearance / _COMFORT, 0.0)
    jerk = (body.turn_rate - own.turn_rate) ** 2 + (body.speed - own.speed) ** 2
    # Standing still is safe, so without a cost it would become the answer to every dead end.
    idle = min(own.stalled / _WAIT, 1.0) * max(1 - abs(body.speed) / 0.3, 0.0)
    costs = 1.2 * squeeze**2 + max(-body.speed, 0.0) + 0.5 * idle
    own.reward = period * (gained - costs) - 0.03 * jerk
    own.reward += _ARRIVAL * outcome.is_success
    own.turn_rate, own.speed = body.turn_rate, body.speed


@kernel
def teach(
    worlds: Worlds,
    bodies: Array,
    crowds: Array,
    maps: Array,
    ids: IntArray,
    top_speeds: FloatArray,
    delays: FloatArray,
    outcomes: Array,
    states: Array,
    hints: Array,
) -> None:
    """Score the step of each robot in `ids`, and fill a row of `PRIVILEGED` for it."""
    for row, index in enumerate(ids):
        world, body, grid, own = world_at(worlds, index), bodies[index], maps[index], states[index]
        setting, top, people = world.setting, top_speeds[index], crowds[index]
        people, lane = people[: setting.people], has_lane(setting)
        if lane:
            to_go = setting.length - body.along + 1.5 * math.hypot(body.offset, 0.5)
            aim, detour, room = _aim_in_lane(world, body, top), 0.0, ROOMY
        else:
            to_go = value_at(grid, grid.cost, body.x, body.y)
            to_go = to_go if to_go < UNREACHED else own.to_go
            aim, detour = _aim_on_map(grid, body, people, min(top, 0.6 + 0.4 * top))
            room = value_at(grid, grid.room, body.x, body.y)
        gained = (own.to_go - to_go) / (cost_of_a_metre(room) * top * setting.period)
        _score(own, body, outcomes[row], min(max(gained, -1.5), 1.5), setting.period)
        own.to_go, own.stalled = to_go, own.stalled + setting.period
        if body.steps == 0 or to_go < own.least_to_go - 0.2:
            own.least_to_go, own.stalled = to_go, 0.0
        own.given_up = own.stalled > _PATIENCE
        speed = min(top, 0.45 + 4 * body.clearance) * max(1 - (aim / 0.9) ** 2, 0.0)
        toward, velocity = _nearest_person(people, body)
        even = (
            speed / min(top, 1.0),
            math.cos(aim),
            0.3 / (body.clearance + 0.1),
            3 / (to_go / top + 1.5),
            min(max(detour, -1.0), 3.0),
            10 * delays[index],
            toward.real,
            velocity.real,
            min(own.stalled / _WAIT, 2.0),
            1.0 * lane,
            1.0 * (setting.people > 0),
        )
        turn = min(max(_GAIN * aim, -1.0), 1.0)
        odd = turn, aim, toward.imag, velocity.imag, body.offset * lane, body.turn_rate
        for at, value in enumerate(even):
            hints[row].even[at] = value
        for at, value in enumerate(odd):
            hints[row].odd[at] = value
