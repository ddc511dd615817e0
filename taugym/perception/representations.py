"""A window of events as a float32 tensor.

Each function reads only the events that it is given, in any order. `size` is the sensor's
(width, height). `shrink_to` pools its pixels into a smaller (width, height), as if each group of
them were one pixel.
"""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray, Record
from taugym.core.compiled import inline, kernel
from taugym.core.errors import UsageError
from taugym.events.columns import as_events
from taugym.events.types import Events, Size, outside_sensor, sensor_size

MAX_BINS = 1024
_EARLIEST = -(2**62)


class _Pooling(NamedTuple):
    width: np.uint64  # of the sensor
    height: np.uint64
    across: np.uint64  # output pixels to a sensor pixel, times 2**32
    down: np.uint64


@inline
def _pooling(width: int, height: int, out: FloatArray) -> _Pooling:
    # Rounded up, so that a multiplication and a shift give the exact quotient.
    across, down = (out.shape[2] << 32) // width + 1, (out.shape[1] << 32) // height + 1
    return _Pooling(np.uint64(width), np.uint64(height), np.uint64(across), np.uint64(down))


@inline
def _outside(event: Record, pooling: _Pooling) -> bool:
    return bool(event.x >= pooling.width or event.y >= pooling.height)


@inline
def _cell(event: Record, pooling: _Pooling) -> tuple[np.uint64, np.uint64]:
    return event.y * pooling.down >> np.uint64(32), event.x * pooling.across >> np.uint64(32)


# Each kernel returns the index of an event outside the sensor, or -1.


@kernel
def _count(events: Events, width: int, height: int, out: FloatArray) -> int:
    pooling = _pooling(width, height, out)
    for index in range(len(events)):
        event: Record = events[index]
        if _outside(event, pooling):
            return index
        row, column = _cell(event, pooling)
        out[np.uint64(event.p), row, column] += np.float32(1)
    return -1


@kernel
def _keep_latest(
    events: Events, width: int, height: int, out: FloatArray, zero: int, end: int, unit: float
) -> int:
    pooling, scale = _pooling(width, height, out), 1 / unit
    for index in range(len(events)):
        event: Record = events[index]
        if _outside(event, pooling):
            return index
        if event.t <= end:
            row, column = _cell(event, pooling)
            at = np.uint64(event.p), row, column
            out[at] = max(out[at], np.float32((event.t - zero) * scale))
    return -1


@kernel
def _spread(events: Events, width: int, height: int, out: FloatArray, start: int, end: int) -> int:
    pooling, last = _pooling(width, height, out), np.uint64(len(out) - 1)
    scale = last / (end - start)
    for index in range(len(events)):
        event: Record = events[index]
        if _outside(event, pooling):
            return index
        if start <= event.t <= end:
            row, column = _cell(event, pooling)
            place, sign = (event.t - start) * scale, np.float32(2 * event.p - 1)
            lower = int(place)
            share = sign * np.float32(place - lower)
            out[np.uint64(lower), row, column] += sign - share
            out[min(np.uint64(lower + 1), last), row, column] += share
    return -1


def _draw(
    painter: Record,
    events: Events,
    size: Size | str,
    shrink_to: Size | None,
    channels: int,
    blank: float,
    *settings: float,
) -> FloatArray:
    sensor = width, height = sensor_size(size)
    columns, rows = sensor if shrink_to is None else sensor_size(shrink_to)
    if columns > width or rows > height:
        raise UsageError(f"shrink_to is {columns}×{rows}, past the sensor's {width}×{height}.")
    events, shape = as_events(events, sensor), (channels, rows, columns)
    out = np.full(shape, blank, np.float32) if blank else np.zeros(shape, np.float32)
    if (stray := painter(events, width, height, out, *settings)) >= 0:
        raise outside_sensor(events["x"][stray], events["y"][stray], sensor)
    return out


def _window(start_us: float, end_us: float) -> tuple[int, int]:
    if not _EARLIEST <= start_us <= end_us - 1 < -_EARLIEST:
        raise UsageError(f"A window must end after it starts, not span {start_us} to {end_us} µs.")
    return round(start_us), round(end_us)


def counts(ev: Events, size: Size | str, *, shrink_to: Size | None = None) -> FloatArray:
    """(2, H, W): how many OFF and ON events each pixel has."""
    return _draw(_count, ev, size, shrink_to, 2, 0)


def sae(
    ev: Events, size: Size | str, start_us: int, end_us: int, *, shrink_to: Size | None = None
) -> FloatArray:
    """(2, H, W), OFF then ON: the surface of active events.

    A pixel holds the time of its latest event in the window, from 0 at the start to 1 at the end.
    """
    start, end = _window(start_us, end_us)
    return _draw(_keep_latest, ev, size, shrink_to, 2, 0, start, end, float(end - start))


def time_surface(
    ev: Events, size: Size | str, end_us: int, tau_us: float, *, shrink_to: Size | None = None
) -> FloatArray:
    """(2, H, W), OFF then ON: exp(-age / τ) of each pixel's latest event up to `end_us`, or 0."""
    if not 0 < tau_us < math.inf:
        raise UsageError(f"tau_us must be a positive number, not {tau_us}.")
    _, end = _window(_EARLIEST, end_us)
    exponents = _draw(_keep_latest, ev, size, shrink_to, 2, -math.inf, end, end, float(tau_us))
    return np.exp(exponents, out=exponents)


def voxel_grid(
    ev: Events,
    size: Size | str,
    start_us: int,
    end_us: int,
    bins: int,
    *,
    shrink_to: Size | None = None,
) -> FloatArray:
    """(bins, H, W): each event in the window shares its polarity, ±1, between the nearest two bins.

    The first bin is centred on `start_us` and the last on `end_us`; both ends count.
    """
    if not (isinstance(bins, int | np.integer) and 1 <= bins <= MAX_BINS):
        raise UsageError(f"bins must be a whole number from 1 to {MAX_BINS}, not {bins!r}.")
    return _draw(_spread, ev, size, shrink_to, bins, 0, *_window(start_us, end_us))
