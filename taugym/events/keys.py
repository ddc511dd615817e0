"""An event as one integer with its time in the top bits, and sorting those into events."""

import numpy as np
from numba import uint64 as index

from taugym.core.arrays import IntArray, Record
from taugym.core.compiled import inline, kernel, stack_array
from taugym.events.types import EVENT, MAX_SIDE, Events

_SIDE_BITS = (MAX_SIDE - 1).bit_length()
_X, _Y, _TIME = 1, 1 + _SIDE_BITS, 1 + 2 * _SIDE_BITS
_SLOTS = 2**16


@inline
def pack(offset_us: int, x: int, y: int, on: bool) -> int:
    return offset_us << _TIME | y << _Y | x << _X | on


@inline
def _unpack(key: int, start_us: int, event: Record) -> None:
    event.t = start_us + (key >> _TIME)
    event.x = key >> _X & MAX_SIDE - 1
    event.y = key >> _Y & MAX_SIDE - 1
    event.p = key & 1


@kernel
def _unpack_all(keys: IntArray, start_us: int, events: Events) -> None:
    for at in range(len(keys)):
        _unpack(keys[at], start_us, events[at])


@kernel
def _counting_sort(keys: IntArray, start_us: int, span_us: int, events: Events) -> None:
    places = stack_array(np.uint32, _SLOTS)
    for offset in range(span_us + 1):
        places[offset] = 0
    for key in keys:
        places[index(key >> _TIME)] += 1
    earlier = 0
    for offset in range(span_us + 1):
        places[offset], earlier = earlier, earlier + places[offset]
    for key in keys:
        offset = index(key >> _TIME)
        _unpack(key, start_us, events[places[offset]])
        places[offset] += 1


def sorted_events(keys: IntArray, start_us: int, span_us: int) -> Events:
    events = np.empty(len(keys), EVENT)
    if span_us < min(_SLOTS, 6 * len(keys)):  # else most microseconds are empty
        _counting_sort(keys, start_us, span_us, events)
    else:
        keys.sort()
        _unpack_all(keys, start_us, events)
    return events
