"""Spatial sampling: a point each time that the circle has moved 3 pixels, with its time."""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.core.errors import UsageError
from taugym.jit.compiled import inline, kernel
from taugym.jit.vectors import dot
from taugym.perception.tracking.fix import FIX

SPACING, HISTORY = 3.0, 100
RADIUS_WEIGHT = 3.0  # where the radius counts, one pixel of it is as much as three of movement
_LEAP = 40.0  # pixels from one fix to the next that mean another circle
X, Y, RADIUS, DT = range(4)  # the columns of a track

TRAIL = record_type(
    points=(np.float32, (HISTORY, 4)),  # the newest last; before the first, it again with a dt of 0
    count=np.int64,
    sampled_at=np.float64,
    fix=(np.float64, 4),  # the latest x, y, radius and time
)


@inline
def _start(trail: Record, fix: Record) -> None:
    for index in range(HISTORY):
        point = trail.points[index]
        point[X], point[Y], point[RADIUS], point[DT] = fix.x, fix.y, fix.radius, 0.0
    trail.count, trail.sampled_at = 1, fix.t


@inline
def _crossing(trail: Record, fix: Record, radius_weight: float) -> float:
    """How far from the last fix to this one the circle is `SPACING` from the last sample."""
    last, then = trail.points[HISTORY - 1], trail.fix
    out = then[X] - last[X], then[Y] - last[Y], (then[RADIUS] - last[RADIUS]) * radius_weight
    way = fix.x - then[X], fix.y - then[Y], (fix.radius - then[RADIUS]) * radius_weight
    a, b, c = dot(way, way), dot(out, way), dot(out, out) - SPACING**2
    return (math.sqrt(max(b * b - a * c, 0.0)) - b) / a if a > 1e-12 else 2.0


@inline
def _advance(trail: Record, fix: Record, share: float) -> None:
    then = trail.fix
    then[X], then[Y] = then[X] + share * (fix.x - then[X]), then[Y] + share * (fix.y - then[Y])
    then[RADIUS] += share * (fix.radius - then[RADIUS])
    then[DT] += share * (fix.t - then[DT])


@inline
def take_in(trail: Record, fix: Record, radius_weight: float, log: FloatArray, logged: int) -> int:
    if fix.confidence <= 0.0:
        trail.count = 0
        return logged
    if trail.count == 0 or math.hypot(fix.x - trail.fix[X], fix.y - trail.fix[Y]) > _LEAP:
        _start(trail, fix)
        _advance(trail, fix, 1.0)
        return _note(trail, log, logged)
    share = _crossing(trail, fix, radius_weight)
    while share <= 1.0:
        _advance(trail, fix, share)
        for index in range(HISTORY - 1):
            for column in range(4):
                trail.points[index, column] = trail.points[index + 1, column]
        point, now = trail.points[HISTORY - 1], trail.fix
        point[X], point[Y], point[RADIUS] = now[X], now[Y], now[RADIUS]
        point[DT] = max(now[DT] - trail.sampled_at, 1e-6)
        trail.count, trail.sampled_at = trail.count + 1, now[DT]
        logged = _note(trail, log, logged)
        share = _crossing(trail, fix, radius_weight)
    _advance(trail, fix, 1.0)
    return logged


@inline
def _note(trail: Record, log: FloatArray, logged: int) -> int:
    if logged < len(log):
        for column in range(4):
            log[logged, column] = trail.points[HISTORY - 1, column]
    return logged + 1


@kernel
def _sample(trail: Record, fixes: Array, radius_weight: float, log: FloatArray) -> int:
    """Counts the new points, of which `log` gets as many as it has room for."""
    added = 0
    for fix in fixes:
        added = take_in(trail, fix, radius_weight, log, added)
    return added


@kernel
def foresee(trails: Array, futures: Array, forecasts: FloatArray) -> None:
    """Fill `forecasts` with the samples that the `futures` would add to `trails`, using those up.

    What is left of a forecast at its future's end stays put, a second to each point.
    """
    for row in range(len(trails)):
        trail, forecast, logged = trails[row], forecasts[row], 0
        for fix in futures[row]:
            if logged < len(forecast):
                logged = take_in(trail, fix, RADIUS_WEIGHT, forecast, logged)
        trail.points[HISTORY - 1, DT] = 1.0
        while logged < len(forecast):
            logged = _note(trail, forecast, logged)


def as_tracks(history: FloatArray) -> FloatArray:
    history = np.asarray(history)
    if history.ndim != 3 or history.shape[2] != 4 or not history.shape[1]:
        raise UsageError(
            f"Tracks have the shape (n, samples, 4), not {history.shape}. For one: track[None]."
        )
    return history


def sampled(fixes: Array, with_radius: bool = False) -> list[FloatArray]:
    """The tracks (x, y, radius, dt) in a long run of fixes, in pixels and seconds.

    Each starts with a dt of 0.

    Args:
        fixes: From `CircleTracker.step`, in one array.
        with_radius: Whether a change of radius also brings a sample.
    """
    if not isinstance(fixes, np.ndarray) or fixes.dtype != FIX or fixes.ndim != 1:
        raise UsageError(
            "Expected one array of a tracker's fixes; join several with np.concatenate."
        )
    added = 0
    for _ in range(2):  # to count, and then to fill
        log = np.empty((added, 4))
        added = _sample(np.zeros(1, TRAIL)[0], fixes, RADIUS_WEIGHT * with_radius, log)
    return [*np.split(log, np.flatnonzero(log[:, DT] == 0))[1:]]
