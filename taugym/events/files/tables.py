"""Events from rows of numbers, whose order and time unit a file may leave open."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.events.columns import check_order, field_of, from_columns, positions, unit_of
from taugym.events.files.source import BATCH, Hints, Source
from taugym.events.types import Events, Size

_ORDERS = ["".join(parts) for parts in itertools.permutations(["t", "xy", "p"])]
_EPOCH_NANOSECONDS = 10**17


def _only_order(columns: Sequence[Array], size: Size) -> str:
    """The one order, with y after x, in which the rows are valid events."""
    if len(columns) < 4:
        raise UsageError(f"It has {len(columns)} columns, and events need t, x, y and p.")
    faults = {}
    if len(columns) == 4:
        for order in _ORDERS:
            try:
                check_order(from_columns([columns[at] for at in positions(order)], size)["t"])
            except UsageError as error:
                faults[order] = error
        if len(fitting := [order for order in _ORDERS if order not in faults]) == 1:
            return fitting[0]
    fault = f" Read as t, x, y, p: {faults['txyp']}" if "txyp" in faults else ""
    raise UsageError(
        f"The order of its {len(columns)} columns is unclear. "
        f'Give it as in columns="t,x,y,p", or --columns.{fault}'
    )


def _plain_unit(times: Array) -> str:
    """Whole numbers are microseconds in every event format that names no unit."""
    if times.dtype.kind == "f" or np.abs(times).max() > _EPOCH_NANOSECONDS:
        raise UsageError(
            f"It does not state the unit of times such as {times[-1]}. "
            'Give time_unit="s", "ms", "us" or "ns", or --time-unit.'
        )
    return "us"


def decode(
    batches: Iterable[Sequence[Array]], headings: Sequence[str] | None, size: Size, hints: Hints
) -> Iterator[Events]:
    """Events from batches of columns."""
    headings = headings or hints.columns
    for columns in batches:
        headings = headings or _only_order(columns, size)
        if max(places := positions(headings)) >= len(columns):
            raise UsageError(f"It has {len(columns)} columns, too few for {', '.join(headings)}.")
        unit = hints.unit_given(unit_of(headings[places[0]])) or _plain_unit(columns[places[0]])
        yield from_columns([columns[at] for at in places], size, unit)


def _slices(length: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, length, BATCH))


def from_array(array: Any, size: Size, hints: Hints, headings: str | None = None) -> Source:
    """From anything stored with a dtype, a shape and slices: structured, or with rows of four."""
    names, shape = array.dtype.names, array.shape
    if len(shape) != (1 if names else 2) or (not names and shape[1] > 16):
        raise UsageError(f"Expected one row for each event, but its array has shape {shape}.")
    parts = (array[rows] for rows in _slices(shape[0]))
    batches = ([part[name] for name in names] if names else part.T for part in parts)
    return Source(size, decode(batches, names or headings, size, hints), shape[0])


def from_named_arrays(arrays: Mapping[str, Any], size: Size, hints: Hints) -> Source:
    """From an array named `events`, or from one array for each field."""
    if "events" in arrays:
        events = arrays["events"]
        read = from_named_arrays if isinstance(events, Mapping) else from_array
        return read(events, size, hints)
    names = [name for name in arrays if field_of(name)]
    shapes: set[Any] = {getattr(arrays[name], "shape", ()) for name in names}
    if len(names) != 4 or len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise UsageError(
            "Expected an array named events, or equally long ones named t, x, y and p, "
            f"but it holds {', '.join(arrays) or 'nothing'}."
        )
    batches = ([arrays[name][rows] for name in names] for rows in _slices(shape[0]))
    return Source(size, decode(batches, names, size, hints), shape[0])
