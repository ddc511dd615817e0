"""Tries out short moves with the robot's true outline, and picks the cheapest."""

import math
from typing import NamedTuple

import numpy as np

from taugym.controllers.gap.cost_to_go import cost_at, least_cost_within
from taugym.controllers.gap.moving_obstacles import PREDICTED_POINTS
from taugym.controllers.gap.scan import POINTS, Geometry, moved_back
from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import inline, stack_array, subroutine

_GAIN, _ALIGNED_ANGLE = 4.0, 0.12  # rad/s for each radian left to turn; radians that count as none
_LOOK_AHEAD, _SHORT_LOOK_AHEAD = 1.1, 0.6  # metres; a robot that can stop need not look as far
_CHECK_SPACING, _CORNER_RADIUS = 0.08, 0.3  # metres between checks, and from the centre to a corner
_HEADINGS = 14  # to either side
_SPEED_SHARES = 1.0, 0.45, 0.0, -0.3
_REVERSE_DISTANCE = 0.16  # metres
_SAFE_CLEARANCE, _MIN_CLEARANCE = 0.42, 0.06  # metres of room
# Costs, in metres of detour.
_PROXIMITY_COST, _CONTACT_COST, _AIM_CHANGE_COST, _REVERSE_COST = 6.0, 150.0, 0.25, 4.0
_BLINDING_COST = 2.0  # for a turn on the spot or a reverse, if the robot sees only by driving on
_CAPACITY = POINTS + PREDICTED_POINTS + simd.WIDTH


class _Move(NamedTuple):
    """Turn to `aim` at a share of the top speed, then drive on. A negative one backs up first."""

    aim: float
    speed_share: float


@inline
def _clearance(
    xs: FloatArray, ys: FloatArray, x: float, y: float, heading: float, geometry: Geometry
) -> float:
    cos, sin, least = math.cos(heading), math.sin(heading), simd.splat(_SAFE_CLEARANCE**2)
    for at in range(0, len(xs), simd.WIDTH):
        dx, dy = simd.load(xs, at) - x, simd.load(ys, at) - y
        ahead = max(abs(dx * cos + dy * sin) - geometry.length / 2, 0.0)
        aside = max(abs(dy * cos - dx * sin) - geometry.width / 2, 0.0)
        least = min(least, ahead * ahead + aside * aside)
    return math.sqrt(simd.lowest(least))


@inline
def _turn_rate(angle: float, geometry: Geometry) -> float:
    return min(max(_GAIN * angle, -geometry.turn_rate), geometry.turn_rate)


@subroutine
def _roll_out(
    xs: FloatArray,
    ys: FloatArray,
    costs: FloatArray,
    move: _Move,
    top: float,
    look: float,
    geometry: Geometry,
    budget: float,
) -> tuple[float, float]:
    """The cost of a move that drives `look` metres, and the least room on its first part.

    It gives up on a move that has cost more than `budget` before its end.
    """
    x = y = heading = driven = total = 0.0
    room = _SAFE_CLEARANCE
    while driven < look:
        if total > budget:
            return math.inf, room
        angle = move.aim - heading
        speed, rate = (
            top * (max(move.speed_share, 0.0) if abs(angle) > _ALIGNED_ANGLE else 1.0),
            _turn_rate(angle, geometry),
        )
        if move.speed_share < 0.0 and heading == driven == 0.0 and x > -_REVERSE_DISTANCE:
            speed, rate = top * move.speed_share, 0.0
        span = _CHECK_SPACING / (abs(speed) + _CORNER_RADIUS * abs(rate))  # seconds
        span = min(span, angle / rate) if abs(angle) > _ALIGNED_ANGLE / 2 and rate else span
        middle = heading + rate * span / 2
        x, y = x + speed * span * math.cos(middle), y + speed * span * math.sin(middle)
        heading, driven = heading + rate * span, driven + max(speed, 0.0) * span
        gap = _clearance(xs, ys, x, y, heading, geometry)
        risk = _PROXIMITY_COST * (1.0 - gap / _SAFE_CLEARANCE) ** 3 + _CONTACT_COST * max(
            1.0 - gap / _MIN_CLEARANCE, 0.0
        )
        total += top * span + _CHECK_SPACING * risk * (1.3 - 0.6 * driven / look)
        room = min(room, gap) if driven < 0.5 else room
    if geometry.yaw:  # the costs are in the camera's frame
        (x, y), heading = moved_back(x, y, (0.0, geometry.yaw)), heading - geometry.yaw
    onward = cost_at(costs, x + 0.15 * math.cos(heading), y + 0.15 * math.sin(heading))
    return total + (cost_at(costs, x, y) + onward) / 2 + 0.3 * (driven - look), room


@subroutine
def best_move(
    own: Record, costs: FloatArray, top: float, may_slow: bool, geometry: Geometry
) -> tuple[float, float]:
    """A turn rate, and a share of the top speed."""
    look = (_SHORT_LOOK_AHEAD if may_slow else _LOOK_AHEAD) * max(math.sqrt(top), 1.0)
    xs, ys, count = stack_array(np.float32, _CAPACITY), stack_array(np.float32, _CAPACITY), 0
    size = max(geometry.length, geometry.width)
    for index in range(int(own.total)):
        xs[count], ys[count] = moved_back(own.x[index], own.y[index], (0.0, -geometry.yaw))
        count += own.x[index] ** 2 + own.y[index] ** 2 < (look + _SAFE_CLEARANCE + size) ** 2
    simd.store(xs, count, 1e3)
    simd.store(ys, count, 1e3)
    count += -count % simd.WIDTH
    least_onward = least_cost_within(costs, look + _REVERSE_DISTANCE + 0.3)
    least, best, best_room = math.inf, _Move(0.0, 1.0), 0.0
    for index in range(len(_SPEED_SHARES) if may_slow else 1):
        for step in range(-_HEADINGS, _HEADINGS + 1):
            share, speed_share = step / _HEADINGS, _SPEED_SHARES[index]
            move = _Move(
                share * (0.4 + abs(share) * (1.1 if speed_share > 0.0 else 2.7)), speed_share
            )
            extra = _AIM_CHANGE_COST * abs(move.aim - own.aim) + _REVERSE_COST * (speed_share < 0.0)
            extra += _BLINDING_COST * own.creeping.needs_motion * (speed_share <= 0.0)
            # It does not back further into what it has not seen.
            extra += 1e3 * (speed_share < 0.0 and own.creeping.blind_distance < -_REVERSE_DISTANCE)
            budget = least - extra - least_onward
            cost, room = _roll_out(xs[:count], ys[:count], costs, move, top, look, geometry, budget)
            cost += extra
            if cost < least:
                least, best, best_room = cost, move, room
    own.aim = best.aim
    if best.speed_share < 0.0:
        return 0.0, best.speed_share
    speed_share = best.speed_share if abs(best.aim) > _ALIGNED_ANGLE else 1.0
    caution = min((0.25 + 4.0 * best_room) / top, 1.0) if may_slow and speed_share > 0.0 else 1.0
    return _turn_rate(best.aim, geometry) * caution, speed_share * caution
