"""A moving rim, and the iterated Kalman filter that fits it to edge points."""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.jit.compiled import inline, stack_array, subroutine
from taugym.jit.vectors import Vector, moved, read

LEAST_RADIUS, MOST_RADIUS = 8.0, 56.0
# The state. An oval's parts are shares of the radius, and three accelerations come after them.
X, Y, RADIUS, SPEED_X, SPEED_Y, GROWTH, OVAL_COS, OVAL_SIN = range(8)
_AXES, _MEASURED, _SIZE = 3, 8, 11
_SUMS = _MEASURED**2

_ALIGNED = 0.9  # the least cosine between an edge's normal and the rim's
_POINT_ERROR = 0.8  # pixels
_TOLERANCE = 0.9  # pixels
_TOLERANCE_BY_RADIUS = 0.014
_LATENCY_SPREAD = 0.0015  # seconds, among pixels
_LATENCY = 0.003  # seconds
_GATE = 1.05  # tolerances
_GATE_BY_DOUBT = 0.7  # standard deviations of the centre
_SURE_SPEED = 28.0  # pixels a second, from which an edge's polarity is known

_OVAL = 0.012  # usual in the image's middle
_OVAL_AT_SIDE = 0.04  # added at its side, where perspective stretches a tilted disc
_OVAL_SECONDS = 1.0
_MIDDLE = 0.2  # half widths from the middle, within which a stretch has no direction

# The motion's noise grows with the radius, since near things move far, and with the speed.
_JERK_BY_RADIUS = 65.0
_JERK_BY_SPEED = 22.0
_JERK_SECONDS = 0.1
_SWERVE_BY_RADIUS = 1.1
_SWERVE_BY_SPEED = 0.3
_FAST = 600.0  # pixels a second, past which it grows with the speed's square
_FOCAL = 180.0  # pixels; a radius changes less than the centre moves, by its ratio to this

RIM = record_type(
    t=np.float64,
    state=(np.float64, _SIZE),
    covariance=(np.float64, (_SIZE, _SIZE)),
    off_axis=np.float64,  # half widths from the image's middle
    shade=np.float64,  # 1 if it is brighter than what is behind it, and -1 if darker
    prior=(np.float64, _SIZE),  # this and the rest are room for a correction's sums
    prior_information=(np.float64, (_SIZE, _SIZE)),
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
    return math.sqrt(rim.state[SPEED_X] ** 2 + rim.state[SPEED_Y] ** 2) + abs(
        float(rim.state[GROWTH])
    )


@inline
def outward_speed(rim: Record, out_x: float, out_y: float) -> float:
    return float(rim.state[SPEED_X] * out_x + rim.state[SPEED_Y] * out_y + rim.state[GROWTH])


@inline
def tolerance_of(rim: Record) -> float:
    """Pixels by which a point of the rim may miss it. Pixels differ in latency, so speed adds."""
    return float(
        _TOLERANCE + _TOLERANCE_BY_RADIUS * rim.state[RADIUS] + _LATENCY_SPREAD * speed_of(rim)
    )


@inline
def _off_axis(rim: Record, size: tuple[int, int]) -> tuple[float, float]:
    half = max(size[0], size[1]) / 2
    return (rim.state[X] - size[0] / 2) / half, (rim.state[Y] - size[1] / 2) / half


@inline
def circle_of(rim: Record, size: tuple[int, int]) -> Vector:
    """The circle that the disc would make just now if it faced the camera.

    A tilt stretches it along the line from the image's middle, and leaves it as wide across that.
    """
    x, y, radius = moved(read(rim.state), read(rim.state[SPEED_X:]), _LATENCY)
    right, down = _off_axis(rim, size)
    stretch = rim.state[OVAL_COS] * (right**2 - down**2) + rim.state[OVAL_SIN] * 2.0 * right * down
    return x, y, radius * (1.0 - stretch / (right**2 + down**2 + _MIDDLE**2))


@inline
def usual_oval(rim: Record) -> float:
    return float(_OVAL + _OVAL_AT_SIDE * rim.off_axis)


@inline
def locate(rim: Record, point: Record) -> tuple[float, float, float]:
    """How far outside the rim a point was in its own time, and the unit vector toward it."""
    state, since = rim.state, point.t - rim.t
    x = point.x - state[X] - state[SPEED_X] * since
    y = point.y - state[Y] - state[SPEED_Y] * since
    distance = math.sqrt(x * x + y * y) + 1e-9
    x, y = x * (1.0 / distance), y * (1.0 / distance)
    oval = 1.0 + state[OVAL_COS] * (x * x - y * y) + state[OVAL_SIN] * 2.0 * x * y
    return distance - (state[RADIUS] + state[GROWTH] * since) * oval, x, y


@inline
def lies_along(point: Record, out_x: float, out_y: float) -> bool:
    return bool(abs(point.normal_x * out_x + point.normal_y * out_y) > _ALIGNED)


@inline
def agreement(rim: Record, point: Record, out_x: float, out_y: float) -> float:
    """1, or down to 0 for a point of the wrong polarity for this disc's advance or retreat."""
    expected = min(max(outward_speed(rim, out_x, out_y) / _SURE_SPEED, -1.0), 1.0) * rim.shade
    return float(1.0 + min(expected * point.polarity, 0.0))


@subroutine
def start(rim: Record, circle: Vector, speed: float, time: float, size: tuple[int, int]) -> None:
    """A rough guess. `speed` says how fast the rim may be, in any direction."""
    rim.t, rim.shade = time, 0.0
    rim.state[:], rim.covariance[:] = 0.0, 0.0
    for axis in range(_AXES):
        share = 0.2 if axis == RADIUS else 1.0
        rim.state[axis], rim.covariance[axis, axis] = circle[axis], (0.3 * circle[2]) ** 2
        rim.covariance[axis + _AXES, axis + _AXES] = (speed * share) ** 2
        rim.covariance[axis + _MEASURED, axis + _MEASURED] = (5.0 * speed * share) ** 2
    rim.off_axis = math.hypot(*_off_axis(rim, size))
    rim.covariance[OVAL_COS, OVAL_COS] = rim.covariance[OVAL_SIN, OVAL_SIN] = usual_oval(rim) ** 2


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
def predict(rim: Record, time: float, braking: float, depth: float, size: tuple[int, int]) -> None:
    """Move on to `time`. `braking` is a rate, and `depth` scales the radius's freedom."""
    seconds, radius, speed = time - rim.t, rim.state[RADIUS], speed_of(rim)
    speed *= 1.0 + speed / _FAST
    rim.t, rim.off_axis = time, math.hypot(*_off_axis(rim, size))
    for axis in range(_AXES):
        rate, change = axis + _AXES, axis + _MEASURED
        noise = seconds * (depth * radius / _FOCAL if axis == RADIUS else 1.0) ** 2
        _blend(rim, change, math.exp(-seconds * (1.0 / _JERK_SECONDS + braking)), change, 0.0)
        rim.covariance[change, change] += (
            noise * (_JERK_BY_RADIUS * radius + _JERK_BY_SPEED * speed) ** 2
        )
        _blend(rim, rate, math.exp(-seconds * braking), change, seconds)
        rim.covariance[rate, rate] += (
            noise * (_SWERVE_BY_RADIUS * radius + _SWERVE_BY_SPEED * speed) ** 2
        )
        _blend(rim, axis, 1.0, rate, seconds)
    for part in (OVAL_COS, OVAL_SIN):
        _blend(rim, part, 1.0 - seconds / _OVAL_SECONDS, part, 0.0)
        rim.covariance[part, part] += 2.0 * seconds / _OVAL_SECONDS * usual_oval(rim) ** 2


@subroutine
def _invert(matrix: FloatArray) -> None:
    """Gauss-Jordan elimination in place, which a positive definite matrix allows unpivoted."""
    lead = stack_array(np.float64, _SIZE)
    for pivot in range(_SIZE):
        scale = 1.0 / matrix[pivot, pivot]
        for column in range(_SIZE):
            lead[column] = scale * matrix[pivot, column]
        for row in range(_SIZE):
            factor = matrix[row, pivot]
            for column in range(_SIZE):
                matrix[row, column] -= factor * lead[column]
            matrix[row, pivot] = -factor * scale
        for column in range(_SIZE):
            matrix[pivot, column] = scale if column == pivot else lead[column]


@subroutine
def _refit(rim: Record, points: Array, trust: FloatArray, gate: float) -> None:
    """One Gauss-Newton step, in which Tukey's weights leave out points beyond the `gate`."""
    radius, sums, pull = (
        rim.state[RADIUS],
        stack_array(np.float64, _SUMS),
        stack_array(np.float64, _SIZE),
    )
    for at in range(_SUMS):
        sums[at] = 0.0
    for row in range(_SIZE):
        pull[row] = 0.0
    for point in points:
        miss, x, y = locate(rim, point)
        if abs(miss) < gate and lies_along(point, x, y):
            weight = trust[sector_of(x, y)] * agreement(rim, point, x, y)
            weight *= (1.0 - (miss * (1.0 / gate)) ** 2) ** 2 * (1.0 / _POINT_ERROR**2)
            since, oval = point.t - rim.t, (radius * (x * x - y * y), radius * 2.0 * x * y)
            slope = x, y, 1.0, x * since, y * since, since, oval[0], oval[1]
            for row in range(_MEASURED):
                pull[row] += weight * slope[row] * miss
                for column in range(_MEASURED):
                    sums[row * _MEASURED + column] += weight * slope[row] * slope[column]
    for row in range(_SIZE):
        for column in range(_SIZE):
            known = rim.covariance[row, column] = rim.prior_information[row, column]
            pull[row] += known * (rim.prior[column] - rim.state[column])
    for row in range(_MEASURED):
        for column in range(_MEASURED):
            rim.covariance[row, column] += sums[row * _MEASURED + column]
    _invert(rim.covariance)
    for row in range(_SIZE):
        for column in range(_SIZE):
            rim.state[row] += rim.covariance[row, column] * pull[column]


@inline
def doubt_of(rim: Record) -> float:
    return math.sqrt(rim.covariance[X, X] + rim.covariance[Y, Y])


@inline
def gate_of(rim: Record) -> float:
    """Pixels from the rim within which its points are sought."""
    return _GATE * (
        tolerance_of(rim) + min(_GATE_BY_DOUBT * doubt_of(rim), 0.3 * float(rim.state[RADIUS]))
    )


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
        _refit(rim, points, trust, gate)
        gate = (gate + _GATE * tolerance_of(rim)) / 2
