"""Tries out short moves with the robot's true outline, and picks the cheapest."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from taugym.controllers.gap.cost_to_go import cheapest_within, cost_at, window_frame
from taugym.controllers.gap.scan import POINTS, Geometry
from taugym.controllers.gap.state import PREDICTED_POINTS, WINDOW_SIDE, Weights
from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import inline, stack_array, subroutine

_GAIN, _ALIGNED_ANGLE = 4.0, 0.12  # rad/s for each radian left to turn; radians that count as none
_STEERING_LOOK_AHEAD = 1.1  # metres; a robot that cannot stop has to look further
_CHECK_SPACING, _CORNER_RADIUS = 0.08, 0.3  # metres between checks, and from the centre to a corner
_INCHING = 0.15  # m/s, in a move that all but touches
_BRAKING = 3.5  # m/s²
_HEADINGS = 14  # to either side
_FAST, _SLOW, _ON_THE_SPOT, _BACK_UP, _RETREAT = range(5)  # a retreat steers as it reverses
_SLOW_SHARE, _BACK_UP_SPEED, _RETREAT_SPEED = 0.45, 0.3, 0.4  # at a top speed of 1 m/s
_BACK_UP_DISTANCE, _SHORTEST_MOVE, _NOSE = 0.16, 0.2, 0.15  # metres
_FAR, _MIN_CLEARANCE, _CONTACT = 0.6, 0.06, 0.015  # metres of room
# Costs, in metres of detour.
_GRAZING_COST, _CONTACT_COST, _BACK_UP_COST, _RETREAT_COST = 150.0, 600.0, 4.0, 3.0
_SHORTFALL_COST = 6.0  # for each metre by which a move ends early
_FLEEING_COST = 30.0  # for reversing from someone, who walks faster than that
_BLINDING_COST = 2.0  # for a turn on the spot or a reverse, if the robot sees only by driving on
_CAPACITY = POINTS + PREDICTED_POINTS + 2 * simd.WIDTH
_Points = tuple[FloatArray, FloatArray]


class _Move(NamedTuple):
    """Turn to `aim` at a share of the top speed, then drive on."""

    kind: int
    aim: float
    speed_share: float


class _Scene(NamedTuple):
    seen: _Points
    foreseen: _Points
    costs: FloatArray
    frame: tuple[complex, complex]
    top: float  # m/s
    look: float  # metres that a move drives
    velocity: tuple[float, float]  # the present speed and turn rate
    facing: complex  # once it has kept that for its lag


@inline
def _clearance(points: _Points, place: complex, facing: complex, geometry: Geometry) -> float:
    xs, ys = points
    cos, sin, least = facing.real, facing.imag, simd.splat(_FAR**2)
    for at in range(0, len(xs), simd.WIDTH):
        dx, dy = simd.load(xs, at) - place.real, simd.load(ys, at) - place.imag
        ahead = max(abs(dx * cos + dy * sin) - geometry.length / 2, 0.0)
        aside = max(abs(dy * cos - dx * sin) - geometry.width / 2, 0.0)
        least = min(least, ahead * ahead + aside * aside)
    return math.sqrt(simd.lowest(least))


@inline
def _turned(angle: float) -> complex:
    """A unit vector, by series. It is good to nine digits up to 0.14 rad, which is half a check."""
    square = angle * angle
    cos = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    return complex(cos, angle * (1 - square * (1 / 6 - square * (1 / 120))))


@inline
def _turn_rate(angle: float, geometry: Geometry) -> float:
    return min(max(_GAIN * angle, -geometry.turn_rate), geometry.turn_rate)


@inline
def _cost_from(scene: _Scene, place: complex, way: complex, radius: float, least: float) -> float:
    """The cost to go, with the way lost in turning at that `radius`, unless it is over `least`."""
    cell = scene.frame[0] + place * scene.frame[1]
    ahead = _NOSE * way * scene.frame[1]
    here, onward = cost_at(scene.costs, cell), cost_at(scene.costs, cell + ahead)
    if (here + onward) / 2 > least:
        return math.inf
    aside = cost_at(scene.costs, cell + 0.5j * ahead) - cost_at(scene.costs, cell - 0.5j * ahead)
    fall, aside = here - onward, abs(aside)
    turn = math.atan2(aside, fall)
    sine = aside / math.sqrt(aside**2 + fall**2) if fall > 0.0 else min(turn, 1.0)
    return (here + onward) / 2 + radius * (turn - sine)


@subroutine
def _roll_out(
    scene: _Scene, move: _Move, geometry: Geometry, weights: Weights, budget: float
) -> tuple[float, float]:
    """The cost of a move, ended where that is least, and the least room on its first part.

    It gives up on a move that has cost more than `budget` before its end.
    """
    driven = total = 0.0
    coasting, start = scene.velocity[0], scene.velocity[1] * weights.lag
    place, heading, facing = complex(max(coasting, 0.0) * weights.lag), start, scene.facing
    room, least, top, look = _FAR, math.inf, scene.top, scene.look
    radius, retreats = weights.turn_cost * top / geometry.turn_rate, move.kind == _RETREAT
    while driven < look and total <= budget:
        angle = move.aim - heading
        speed = top * (max(move.speed_share, 0.0) if abs(angle) > _ALIGNED_ANGLE else 1.0)
        rate = _turn_rate(angle, geometry)
        if retreats:
            speed = top * move.speed_share
        elif move.kind == _BACK_UP and heading == start and place.real > -_BACK_UP_DISTANCE:
            speed, rate = top * move.speed_share, 0.0
        speed = max(speed, coasting) if coasting > 0.0 else speed
        span = _CHECK_SPACING / (abs(speed) + _CORNER_RADIUS * abs(rate))  # seconds
        span = min(span, angle / rate) if abs(angle) > _ALIGNED_ANGLE / 2 and rate else span
        coasting -= _BRAKING * span
        half = _turned(rate * span / 2)
        place += speed * span * facing * half
        heading, facing = heading + rate * span, facing * half * half
        driven += max(-speed if retreats else speed, 0.0) * span
        gap = _clearance(scene.seen, place, facing, geometry)
        risk = weights.proximity_cost * max(1.0 - gap / weights.clearance, 0.0) ** 3
        risk += _GRAZING_COST * max(1.0 - gap / _MIN_CLEARANCE, 0.0)
        risk += _CONTACT_COST * max(1.0 - gap / _CONTACT, 0.0)
        total += _CHECK_SPACING * risk * (1.3 - 0.6 * driven / look)
        total += (abs(speed) if retreats else top) * span
        if len(scene.foreseen[0]):  # it is the time spent in someone's way that counts
            berth = _clearance(scene.foreseen, place, facing, geometry) / weights.mover_clearance
            total += weights.mover_cost * span * max(1.0 - berth, 0.0)
        room = min(room, gap) if driven < 0.5 else room
        spent = total + max(_SHORTFALL_COST * (look - driven), 0.3 * (driven - look))
        if driven > _SHORTEST_MOVE and spent <= budget:
            way = -facing if retreats else facing
            least = min(least, spent + _cost_from(scene, place, way, radius, least - spent))
    return least, room


@inline
def _nearby(
    own: Record, span: tuple[int, int], reach: float, yaw: float, xs: FloatArray, ys: FloatArray
) -> _Points:
    """Those of a span of points that are in reach, in the robot's frame and in whole vectors."""
    count, facing = 0, cmath.rect(1.0, yaw)
    for index in range(*span):
        point = complex(own.x[index], own.y[index]) * facing
        xs[count], ys[count] = point.real, point.imag
        count += point.real**2 + point.imag**2 < reach**2
    simd.store(xs, count, 1e3)
    simd.store(ys, count, 1e3)
    return xs[: count + -count % simd.WIDTH], ys[: count + -count % simd.WIDTH]


@inline
def _surcharge(own: Record, kind: int, is_threatened: bool) -> float:
    cost = _BLINDING_COST * own.creeping.needs_motion * (kind >= _ON_THE_SPOT)
    if kind >= _BACK_UP:
        if own.creeping.blind_distance < -_BACK_UP_DISTANCE:
            return math.inf  # it does not back further into what it has not seen
        cost += _RETREAT_COST if kind == _RETREAT else _BACK_UP_COST
        cost += _FLEEING_COST * is_threatened
    return float(cost)


@subroutine
def best_move(
    own: Record,
    velocity: tuple[float, float],
    top: float,
    may_slow: bool,
    geometry: Geometry,
    weights: Weights,
) -> tuple[float, float]:
    """A turn rate, and a share of the top speed."""
    haste = max(top, 1.0)
    look = (weights.look_ahead if may_slow else _STEERING_LOOK_AHEAD) * math.sqrt(haste)
    reach = look + weights.clearance + max(geometry.length, geometry.width)
    xs, ys = stack_array(np.float32, _CAPACITY), stack_array(np.float32, _CAPACITY)
    seen = _nearby(own, (0, int(own.count)), reach, geometry.yaw, xs, ys)
    rest = xs[len(seen[0]) :], ys[len(seen[0]) :]
    foreseen = _nearby(own, (int(own.count), int(own.total)), reach, geometry.yaw, *rest)
    frame, facing = window_frame(own, 0.0), cmath.rect(1.0, velocity[1] * weights.lag)
    scene = _Scene(seen, foreseen, own.costs, frame, top, look, velocity, facing)
    row, column = cheapest_within(scene.costs, scene.frame[0], look + 0.7)
    least_onward = scene.costs[row * WINDOW_SIDE + column]
    least, best, best_room = math.inf, _Move(int(_FAST), 0.0, 1.0), 0.0
    slow = _SLOW_SHARE / math.sqrt(haste)
    shares = 1.0, slow, 0.0, -_BACK_UP_SPEED / haste, -_RETREAT_SPEED / haste
    for kind in range(_RETREAT + (own.retreat_time > 0.0) if may_slow else _SLOW):
        widening = 2.7 if kind in (_ON_THE_SPOT, _BACK_UP) else 1.1
        surcharge = _surcharge(own, kind, len(foreseen[0]) > 0)
        for step in range(1, 2 * _HEADINGS + 2):  # the straightest first, to set a tight budget
            share = step // 2 * (1 if step % 2 else -1) / _HEADINGS
            move = _Move(kind, share * (0.4 + abs(share) * widening), shares[kind])
            extra = surcharge + weights.aim_change_cost * abs(move.aim - own.aim)
            budget = least - extra - least_onward
            if budget < 0.0:
                continue
            cost, room = _roll_out(scene, move, geometry, weights, budget)
            if cost + extra < least:
                least, best, best_room = cost + extra, move, room
    own.aim, rate = best.aim, _turn_rate(best.aim, geometry)
    if best.kind >= _BACK_UP:
        # A real robot may not back up, and must not then turn where it stands.
        return rate * (best.kind == _RETREAT and velocity[0] < -_INCHING / 3), best.speed_share
    speed_share = best.speed_share if abs(best.aim) > _ALIGNED_ANGLE else 1.0
    crawl = min(weights.crawl_speed, _INCHING + weights.crawl_speed * best_room / _MIN_CLEARANCE)
    caution = min((crawl + weights.speed_gain * best_room) / top, 1.0)
    caution = caution if may_slow and speed_share > 0.0 else 1.0
    return rate * caution, speed_share * caution
