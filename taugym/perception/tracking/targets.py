"""What each robot knows of the paddle, and the observation that is made of that."""

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.jit.compiled import inline, kernel
from taugym.perception.tracking.fix import FIX
from taugym.perception.tracking.sampling import HISTORY, TRAIL, take_in

SHOWN = 5  # samples in `track`
_PIXELS, _RADIUS, _SECONDS, _RATE = 2000.0, 200.0, 10.0, 1000.0  # past these, values are clipped
POINT_BOUNDS = np.array([[-_PIXELS, -_PIXELS, 0, 0], [_PIXELS, _PIXELS, _RADIUS, _SECONDS]], "f4")
SPREAD_BOUNDS = np.array([[0, 0, 0, 0], [_PIXELS, _PIXELS, _RADIUS, 10]], "f4")
TARGET_BOUNDS = np.array(
    [[-_PIXELS, -_PIXELS, 0, -_RATE, 0, 0], [_PIXELS, _PIXELS, _RADIUS, _RATE, 1, _SECONDS]], "f4"
)
_SMOOTHING = 0.06  # seconds over which the radius's rate is taken

TARGET = record_type(trail=TRAIL, latest=FIX, growth=np.float64)


@kernel
def follow(
    targets: Array,
    ids: IntArray,
    elapsed: FloatArray,
    found: tuple[Array, IntArray],
    radius_weight: float,
    log: FloatArray,
    grown: IntArray,
) -> int:
    """Take in the fixes that a tracker `found`. Lists those whose tracks grew, and counts them."""
    (fixes, counts), count = found, 0
    for row in range(len(ids)):
        own, added = targets[ids[row]], 0
        latest = own.latest
        if elapsed[row, 0] == 0:
            own.trail.count, latest.confidence = 0, 0.0
        time, radius, was_seen = latest.t, latest.radius, latest.confidence > 0
        for fix in fixes[row, : counts[row]]:
            added = take_in(own.trail, fix, radius_weight, log, added)
            latest.t, latest.confidence = fix.t, fix.confidence
            latest.x, latest.y, latest.radius = fix.x, fix.y, fix.radius
        pace = (latest.radius - radius) - own.growth * (latest.t - time)
        own.growth = was_seen * (own.growth + pace / max(latest.t - time, _SMOOTHING))
        grown[count] = ids[row]
        count += added > 0
    return count


@inline
def _show(rows: FloatArray, bounds: FloatArray, latest: Record, out: FloatArray) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            value = min(max(rows[row, column], bounds[0, column]), bounds[1, column])
            out[row, column] = value if latest.confidence > 0 else 0.0


@kernel
def describe(
    targets: Array,
    ids: IntArray,
    forecasts: FloatArray,
    spreads: FloatArray,
    out: tuple[FloatArray, ...],
    target: FloatArray,
) -> None:
    """Fill the `track`, the `forecast` and the `spread`, which are `out`, and the `target`."""
    for row in range(len(ids)):
        own, now = targets[ids[row]], target[row : row + 1]
        latest, age = own.latest, own.latest.t - own.trail.sampled_at
        for column, value in enumerate(
            (latest.x, latest.y, latest.radius, own.growth, latest.confidence, age)
        ):
            now[0, column] = value
        _show(now, TARGET_BOUNDS, latest, now)
        _show(own.trail.points[HISTORY - SHOWN :], POINT_BOUNDS, latest, out[0][row])
        _show(forecasts[ids[row]], POINT_BOUNDS, latest, out[1][row])
        _show(spreads[ids[row]], SPREAD_BOUNDS, latest, out[2][row])
