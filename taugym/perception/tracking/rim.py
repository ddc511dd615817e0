"""A moving rim, and the iterated Kalman filter that fits it to edge points."""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.jit.compiled import inline, subroutine

LEAST_RADIUS, MOST_RADIUS, SECTORS = 8.0, 56.0, 16
# A tilted disc is an ellipse, whose radius swings by these shares with twice the angle.
X, Y, RADIUS, SPEED_X, SPEED_Y, GROWTH, OVAL_COS, OVAL_SIN = range(8)
_SIZE, _RATES = 8, 3
_ALIGNED = 0.85  # the least cosine between an edge's normal and the rim's
_POINT_ERROR = 0.8  # pixels; neighbours err alike, so this is more than their scatter
_OVAL, _OVAL_SECONDS = 0.025, 1.0
_ACCELERATION, _SWERVE = 60.0, 12.0  # in radii a second², and in speeds a second
_DEPTH = 260.0  # pixels; a step in depth changes the radius by radius / this of a step sideways

RIM = record_type(
    t=np.float64,
    state=(np.float64, _SIZE),
    covariance=(np.float64, (_SIZE, _SIZE)),
    prior=(np.float64, _SIZE),  # this and the rest are room for a correction's sums
    prior_information=(np.float64, (_SIZE, _SIZE)),
    pull=(np.float64, _SIZE),
)


@inline
def sector_of(x: float, y: float) -> int:
    """Which sixteenth of a turn a unit vector points into, counted from x toward y."""
    quarter = (abs(y) > 0.3827) + (abs(y) > 0.7071) + (abs(y) > 0.9239)
    half = quarter if x >= 0.0 else 7 - quarter
    return half if y >= 0.0 else 15 - half


@inline
def speed_of(rim: Record) -> float:
    """Pixels a second, of the rim's fastest part."""
    return math.hypot(rim.state[SPEED_X], rim.state[SPEED_Y]) + abs(float(rim.state[GROWTH]))


@inline
def outward_speed(rim: Record, out_x: float, out_y: float) -> float:
    return float(rim.state[SPEED_X] * out_x + rim.state[SPEED_Y] * out_y + rim.state[GROWTH])


@inline
def tolerance_of(rim: Record) -> float:
    """Pixels by which a point of the rim may miss it. Pixels differ in latency, so speed adds."""
    return float(1.1 + 0.02 * rim.state[RADIUS] + 0.0015 * speed_of(rim))


@inline
def locate(rim: Record, point: Record) -> tuple[float, float, float]:
    """How far outside the rim a point was in its own time, and the unit vector toward it."""
    state, since = rim.state, point.t - rim.t
    x = point.x - state[X] - state[SPEED_X] * since
    y = point.y - state[Y] - state[SPEED_Y] * since
    distance = math.sqrt(x * x + y * y) + 1e-9
    x, y = x / distance, y / distance
    oval = 1.0 + state[OVAL_COS] * (x * x - y * y) + state[OVAL_SIN] * 2.0 * x * y
    return distance - (state[RADIUS] + state[GROWTH] * since) * oval, x, y


@inline
def lies_along(point: Record, out_x: float, out_y: float) -> bool:
    return bool(abs(point.normal_x * out_x + point.normal_y * out_y) > _ALIGNED)


@subroutine
def start(rim: Record, circle: tuple[float, float, float], speed: float, time: float) -> None:
    """A rough guess. `speed` says how fast the rim may be, in any direction."""
    rim.t = time
    rim.state[:], rim.covariance[:] = 0.0, 0.0
    for axis in range(_RATES):
        rim.state[axis], rim.covariance[axis, axis] = circle[axis], (0.3 * circle[2]) ** 2
        rim.covariance[axis + _RATES, axis + _RATES] = (speed * (0.2 if axis == RADIUS else 1)) ** 2
    rim.covariance[OVAL_COS, OVAL_COS] = rim.covariance[OVAL_SIN, OVAL_SIN] = _OVAL**2


@inline
def _blend(rim: Record, target: int, keep: float, source: int, add: float) -> None:
    """Replace one part of the state with a sum of itself and another."""
    spread = rim.covariance
    rim.state[target] = keep * rim.state[target] + add * rim.state[source]
    for other in range(_SIZE):
        spread[target, other] = keep * spread[target, other] + add * spread[source, other]
    for other in range(_SIZE):
        spread[other, target] = keep * spread[other, target] + add * spread[other, source]


@subroutine
def predict(rim: Record, time: float, kept_speed: float) -> None:
    seconds, radius = time - rim.t, rim.state[RADIUS]
    rim.t, sideways = time, _ACCELERATION * radius + _SWERVE * speed_of(rim)
    for axis in range(_RATES):
        rate, change = axis + _RATES, sideways * seconds
        _blend(rim, rate, kept_speed, rate, 0.0)
        rim.covariance[rate, rate] += (change * (radius / _DEPTH if axis == RADIUS else 1.0)) ** 2
        _blend(rim, axis, 1.0, rate, seconds)
    for part in (OVAL_COS, OVAL_SIN):
        _blend(rim, part, 1.0 - seconds / _OVAL_SECONDS, part, 0.0)
        rim.covariance[part, part] += 2.0 * seconds / _OVAL_SECONDS * _OVAL**2


@subroutine
def _invert(matrix: FloatArray) -> None:
    """Gauss-Jordan elimination in place, which a positive definite matrix allows unpivoted."""
    for pivot in range(_SIZE):
        scale, matrix[pivot, pivot] = 1.0 / matrix[pivot, pivot], 1.0
        for column in range(_SIZE):
            matrix[pivot, column] *= scale
        for row in range(_SIZE):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(_SIZE):
                    matrix[row, column] -= factor * matrix[pivot, column]


@subroutine
def _refit(rim: Record, points: Array, trust: FloatArray, gate: float) -> None:
    """One Gauss-Newton step, in which Tukey's weights leave out points beyond the `gate`."""
    information, radius = rim.covariance, rim.state[RADIUS]
    for row in range(_SIZE):
        rim.pull[row] = 0.0
        for column in range(_SIZE):
            information[row, column] = rim.prior_information[row, column]
            rim.pull[row] += information[row, column] * (rim.prior[column] - rim.state[column])
    for point in points:
        miss, x, y = locate(rim, point)
        if abs(miss) < gate and lies_along(point, x, y):
            weight = trust[sector_of(x, y)] * ((1.0 - (miss / gate) ** 2) / _POINT_ERROR) ** 2
            since = point.t - rim.t
            oval = radius * (x * x - y * y), radius * 2.0 * x * y
            slope = x, y, 1.0, x * since, y * since, since, oval[0], oval[1]
            for row in range(_SIZE):
                rim.pull[row] += weight * slope[row] * miss
                for column in range(_SIZE):
                    information[row, column] += weight * slope[row] * slope[column]
    _invert(information)
    for row in range(_SIZE):
        for column in range(_SIZE):
            rim.state[row] += rim.covariance[row, column] * rim.pull[column]


@inline
def gate_of(rim: Record) -> float:
    """Pixels from the rim within which its points are sought."""
    doubt = math.sqrt(rim.covariance[X, X] + rim.covariance[Y, Y])
    return tolerance_of(rim) + min(doubt, 0.3 * float(rim.state[RADIUS]))


@subroutine
def correct(rim: Record, points: Array, trust: FloatArray, steps: int) -> None:
    """Fit the rim to points, with a gate that narrows at each step."""
    gate = gate_of(rim)
    for row in range(_SIZE):
        rim.prior[row] = rim.state[row]
        for column in range(_SIZE):
            both = rim.covariance[row, column] + rim.covariance[column, row]
            rim.prior_information[row, column] = both / 2  # rounding must not build up a skew
    _invert(rim.prior_information)
    for _ in range(steps):
        _refit(rim, points, trust, 1.3 * gate)
        gate = (gate + tolerance_of(rim)) / 2
