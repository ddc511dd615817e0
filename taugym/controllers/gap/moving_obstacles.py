"""Notices what comes toward the robot, and blocks the ground that it is about to cover."""

import cmath
import math

import numpy as np

from taugym.controllers.gap.scan import MAX_DEPTH, Geometry, column_at, moved_back, ray_of, sideways
from taugym.controllers.gap.state import MARKS, MOVERS
from taugym.core.arrays import FloatArray, Record
from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS
from taugym.jit.compiled import inline, stack_array, subroutine

_LEAST_SPEED, _WALKING_SPEED, _MAX_CLOSING_SPEED = 0.35, 0.6, 2.0  # m/s
_LIFETIME, _HORIZON = 0.8, 2.0  # seconds
_STANDOFF, _FORESIGHT = 0.3, 1.5  # metres from the robot; times the wait until they would meet
_HIPS, _SHOULDERS = 1.0, 1.6  # metres high
_MATCH_DISTANCE, _BODY_DEPTH, _BODY_WIDTH, _HALF_WIDTH = 0.35, 0.35, 0.9, 0.1  # metres
_ALPHA, _BETA = 0.4, 0.09  # the filter's gains, on place and on velocity
_FADING = 0.95  # the share of a velocity that a step keeps, when it cannot be measured
_OVER_LEGS, _BEFORE_LEGS = 1.2, 0.8  # a torso's depth over its legs': at most; if they hardly show
_WARY_DEPTH = 2.5  # metres
_JUMP, _JUMP_SHARE = 0.15, 0.1  # metres, and a share of depth, beyond which it is something else
_ALIKE = 0.04  # the share by which two columns differ, if one thing fills both


@inline
def _torso(own: Record, tau: FloatArray, column: int, speed: float, geometry: Geometry) -> float:
    """How far off the nearest thing at that height is. It shows long before legs fill a cell."""
    least = math.inf
    for row in range(ROWS // 2):
        ahead, up = ray_of(row, geometry, own.tilt)
        depth = tau[row, column] * max(speed, MIN_SPEED)
        if depth > 0.0 and _HIPS < geometry.camera_height + depth * up < _SHOULDERS:
            least = min(least, depth * ahead)
    return least


@subroutine
def track(
    own: Record,
    tau: FloatArray,
    speed: float,
    geometry: Geometry,
    step: tuple[float, float],
    seconds: float,
) -> None:
    """Update how fast each column's obstacle closes in, beyond the robot's own `step`.

    It is set against the nearest of the last points round its ray, so no slanting wall closes in.
    """
    before, closing = stack_array(np.float64, COLUMNS), stack_array(np.float64, COLUMNS)
    for column in range(COLUMNS):
        before[column], closing[column] = math.inf, 0.0
    for other in range(COLUMNS):
        x, y = moved_back(
            own.fronts[other], sideways(own.fronts, other, geometry.spread), step, geometry.yaw
        )
        now = column_at(x, y, geometry.spread)
        if now >= 0:
            for column in range(max(now - 1, 0), min(now + 2, COLUMNS)):
                if x < before[column]:
                    before[column], closing[column] = x, own.closing[other]
    for column in range(COLUMNS):
        torso, low = _torso(own, tau, column, speed, geometry), own.nearest[column]
        own.fronts[column], own.closing[column] = min(torso, low), 0.0
        own.is_tall[column] = torso < _OVER_LEGS * low
        if not (0 < column < COLUMNS - 1 and seconds > 0.0 < low):
            continue
        # What is thinner than a cell fills more of it as it nears, and so seems to close in.
        step_aside = min(abs(own.nearest[column - 1] - low), abs(own.nearest[column + 1] - low))
        is_wide, x = own.is_tall[column] or step_aside < _ALIKE * low, own.fronts[column]
        if abs(before[column] - x) < _JUMP + _JUMP_SHARE * x:
            rate = min(max((before[column] - x) / seconds, -_MAX_CLOSING_SPEED), _MAX_CLOSING_SPEED)
            own.closing[column] = closing[column] + geometry.smoothing * (
                rate * is_wide - closing[column]
            )


@inline
def _outline(own: Record, column: int, spread: float) -> tuple[float, float, bool]:
    """Of what is nearest in a column: its middle's y, its closing speed, and if it stands alone."""
    fronts, x = own.fronts, own.fronts[column]
    columns, weight, closing, is_alone = float(column), 1.0, own.closing[column], True
    for side in -1, 1:
        at = column + side
        while 0 < at < COLUMNS - 1 and fronts[at] < x + _BODY_DEPTH:
            columns, weight, closing = columns + at, weight + 1.0, max(closing, own.closing[at])
            at += side
        if not 0 < at < COLUMNS - 1:
            is_alone = False
        elif fronts[at + side] > fronts[at]:  # it fills part of that column
            share = (fronts[at + side] - fronts[at]) / (fronts[at + side] - x)
            columns, weight = columns + share * at, weight + share
    is_alone &= weight * x * spread * 2 / COLUMNS < _BODY_WIDTH
    middle = columns / weight if is_alone else column
    return x * spread * (1.0 - (2 * middle + 1) / COLUMNS), closing, is_alone


@inline
def _match(own: Record, place: complex) -> tuple[int, bool]:
    """The mover that is there, or else the one to forget for it."""
    nearest, oldest, least = -1, 0, _MATCH_DISTANCE
    for at in range(MOVERS):
        apart = own.movers[at] - place
        distance = math.hypot(apart.real / 2, apart.imag)  # depth is the less certain
        if own.mover_lives[at] > 0.0 and distance < least:
            nearest, least = at, distance
        oldest = at if own.mover_lives[at] < own.mover_lives[oldest] else oldest
    return (nearest, True) if nearest >= 0 else (oldest, False)


@subroutine
def follow_movers(
    own: Record, geometry: Geometry, step: tuple[float, float], seconds: float, is_plain: bool
) -> None:
    """Each is taken to walk on for a while, since a robot that steps aside loses sight of it."""
    coming, turned = -cmath.rect(1.0, own.course - geometry.yaw), cmath.rect(1.0, -step[1])
    for at in range(MOVERS):
        place = complex(*moved_back(own.movers[at].real, own.movers[at].imag, step, geometry.yaw))
        own.mover_velocities[at] *= turned
        own.movers[at] = place + own.mover_velocities[at] * seconds
        own.mover_lives[at] -= seconds
    for column in range(1, COLUMNS - 1):
        x = own.fronts[column]
        if not (0.0 < x < min(own.fronts[column - 1], MAX_DEPTH) and x <= own.fronts[column + 1]):
            continue
        y, closing, is_alone = _outline(own, column, geometry.spread)
        # An estimate is too noisy to show speed in time, so a lone torso is taken to be coming.
        if not is_plain and x < min(_BEFORE_LEGS * own.nearest[column], _WARY_DEPTH):
            closing = max(closing, _WALKING_SPEED)
        place = complex(x, y)
        at, is_known = _match(own, place)
        if not (closing > _LEAST_SPEED or (is_alone and (is_known or own.is_tall[column]))):
            continue
        velocity = own.mover_velocities[at] / coming * is_known  # toward the robot, and across
        if is_known and is_alone and is_plain:  # an alpha-beta filter, which trusts depth less
            surprise = (place - own.movers[at]) / coming
            velocity += _BETA * complex(surprise.real / 2, surprise.imag) / max(seconds, 0.01)
            place -= (1 - _ALPHA) * surprise * coming
        else:
            velocity *= _FADING
        closing = min(max(closing, velocity.real), _MAX_CLOSING_SPEED)
        own.movers[at], own.mover_lives[at] = place, _LIFETIME
        own.mover_velocities[at] = complex(closing, velocity.imag) * coming


@subroutine
def add_predicted_points(own: Record, top_speed: float, yaw: float) -> None:
    """Add points, for this step only, up to where each mover would meet the robot."""
    at, coming = int(own.count), -cmath.rect(1.0, own.course - yaw)
    for mover in range(MOVERS):
        place, velocity = own.movers[mover], own.mover_velocities[mover]
        if own.mover_lives[mover] > 0.0 and abs(velocity) > _LEAST_SPEED:
            closing, distance = max((velocity / coming).real, 0.0), -(place / coming).real
            seconds = _FORESIGHT * max(distance, 0.0) / (closing + top_speed)
            seconds = min(seconds, max(distance - _STANDOFF, 0.0) / (closing + 1e-6), _HORIZON)
            side = _HALF_WIDTH * 1j * velocity / abs(velocity)
            for mark in range(MARKS):
                point = place + velocity * seconds * mark / (MARKS - 1) + side * (-1) ** mark
                own.x[at], own.y[at] = point.real, point.imag
                at += 1
    own.total = at
