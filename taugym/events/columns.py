"""Turns events as other programs hold them into the one event type."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from taugym.core.arrays import Array, BoolArray, IntArray
from taugym.core.errors import UsageError, unknown
from taugym.events.types import EVENT, MAX_SIDE, Events, Size, outside_sensor
from taugym.jit.compiled import kernel

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}

_UNSIGNED_MINUS_ONE = [2.0**bits - 1 for bits in (8, 16, 32, 64)]
_FIELDS = {
    **dict.fromkeys(["t", "ts", "time", "times", "timestamp", "timestamps"], "t"),
    **dict.fromkeys(["x", "xs"], "x"),
    **dict.fromkeys(["y", "ys"], "y"),
    **dict.fromkeys(["p", "ps", "on", "pol", "polarity", "polarities"], "p"),
}
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "usec", "usecs", "μs", "micros", "microsecond", "microseconds"], "us"),
    **dict.fromkeys(["ns", "nsec", "nsecs", "nanos", "nanosec", "nanosecond", "nanoseconds"], "ns"),
}


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold()) or [""]


def field_of(heading: str) -> str | None:
    """Which of t, x, y and p a heading such as `Time (s)` or `x@640` names."""
    return _FIELDS.get(_words(heading)[0])


def unit_of(heading: str) -> str | None:
    """The time unit in a heading such as `t_us` or `Time (s)`."""
    return next((_UNITS[word] for word in _words(heading) if word in _UNITS), None)


def seconds_from_start(times: Array, heading: str) -> Array:
    """The times of one target's track, whose column has that heading."""
    if (backwards := np.diff(times) < 0).any():
        at = backwards.argmax()
        raise UsageError(f"Time runs backwards, from {times[at]} to {times[at + 1]}.")
    if np.count_nonzero(np.diff(times) == 0) > 0.4 * len(times):
        raise UsageError("Most of its times repeat. A file holds one target, with exact times.")
    if unit_of(heading) is None and len(times) > 1 and np.median(np.diff(np.unique(times))) >= 1:
        raise UsageError(
            "Its times are too far apart for seconds. Name their unit in the header, as in t_ms."
        )
    seconds: Array = (times - times[0]) * (MICROSECONDS[unit_of(heading) or "s"] / 1e6)
    return seconds


def positions(headings: Sequence[str]) -> list[int]:
    """Where t, x, y and p stand among the headings."""
    fields = [field_of(heading) for heading in headings]
    if any(fields.count(field) != 1 for field in "txyp"):
        raise UsageError(f"Expected each of t, x, y and p once, but got {', '.join(headings)}.")
    return [fields.index(field) for field in "txyp"]


def _polarity(values: Array) -> BoolArray:
    on: BoolArray = values == 1
    wrong = (values != on) & (values != -1)
    if values.all():  # beside zeros, 255 would more likely mean ON
        wrong &= ~np.isin(values, _UNSIGNED_MINUS_ONE)
    if wrong.any():
        raise UsageError(f"Polarity is 0 and 1, or -1 and 1, but one is {values[wrong][0]}.")
    return on


def check_inside(x: Array, y: Array, size: Size) -> None:
    width, height = size
    if len(x) and not (min(x.min(), y.min()) >= 0 and x.max() < width and y.max() < height):
        first = np.argmin((x >= 0) & (x < width) & (y >= 0) & (y < height))
        raise outside_sensor(x[first], y[first], size)


def check_order(times: IntArray, latest: int | None = None) -> None:
    times = times if latest is None else np.concatenate([[latest], times])
    if (backwards := times[1:] < times[:-1]).any():
        at = backwards.argmax()
        raise UsageError(f"Time runs backwards, from {times[at]} to {times[at + 1]} µs.")


@kernel
def _fill(
    t: Array, x: Array, y: Array, p: Array, size: Size, scale: float, offset: float, events: Events
) -> bool:
    """Stops at the first row that is no ordinary event, and returns whether there was none."""
    factor, limit = int(scale), 2.0**62 / scale
    for at in range(len(events)):
        event, time, column, row, sign = events[at], t[at], x[at], y[at], p[at]
        if not (0 <= column < size[0] and 0 <= row < size[1]):
            return False
        if np.int64(column) != column or np.int64(row) != row:
            return False
        # Polarity is tested without a choice, since no processor could predict one.
        if not abs(np.float64(time)) < limit or sign * sign - abs(sign + 0) != 0:
            return False
        if isinstance(time, (np.float32, np.float64)):
            event.t = np.int64(np.rint((np.float64(time) + offset) * scale))
        elif factor:
            event.t = (np.int64(time) + offset) * factor
        else:
            event.t = (np.int64(time) + offset) // 1000
        event.x, event.y, event.p = np.int64(column), np.int64(row), sign == 1
    return True


def _plain(column: Array) -> Array:
    """In a type that compiled code takes."""
    if column.dtype.kind == "f" and column.itemsize not in (4, 8):
        return column.astype(np.float64)
    return column if column.dtype.isnative else column.astype(column.dtype.newbyteorder())


def from_columns(
    columns: Sequence[Array],
    size: Size,
    unit: str = "us",
    offset: float = 0,
    events: Events | None = None,
) -> Events:
    """Checked events from the columns t, x, y and p, in `events` if that is given.

    `offset` is added to t, and is in its unit.
    """
    if unit not in MICROSECONDS:
        raise unknown("time unit", unit, MICROSECONDS)
    if any(each.dtype.kind not in "biuf" or each.shape != (columns[0].size,) for each in columns):
        raise UsageError("The fields t, x, y and p must be rows of numbers, equally long.")
    t, x, y, p = map(_plain, columns)
    events = np.empty(len(t), EVENT) if events is None else events
    rest = (size[0], size[1]), MICROSECONDS[unit], offset, events
    if not _fill(t, x, y, p, *rest):
        if any(each.dtype.kind == "f" and (each != np.floor(each)).any() for each in (x, y)):
            raise UsageError("x and y must be whole numbers. Check the order of the columns.")
        check_inside(x, y, size)
        if not _fill(t, x, y, _polarity(p), *rest):
            raise UsageError(f"A time is NaN, or too large to be in the unit {unit!r}.")
    return events


def as_events(array: Any, size: Size = (MAX_SIDE, MAX_SIDE)) -> Events:
    """Events as the type `EVENT`.

    Args:
        array: Any structured array with t in microseconds, x, y and p, such as tonic's or faery's.
        size: The (width, height) in pixels that events of another type must lie within.
    """
    if hasattr(array, "events"):
        raise UsageError("That is a recording; pass its `.events`.")
    array = np.asarray(array)
    if array.dtype == EVENT and array.ndim == 1:
        return np.ascontiguousarray(array)
    if not (names := array.dtype.names):
        raise UsageError(
            "Events are a structured array with the fields t, x, y and p, "
            f"not {array.dtype} of shape {array.shape}."
        )
    return from_columns([array[names[at]] for at in positions(names)], size)
