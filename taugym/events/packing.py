"""An event as one integer with its time in the top bits, and sorting those into events."""

import numpy as np

from taugym.core.arrays import Array, IntArray, Record
from taugym.events.types import EVENT, MAX_SIDE, Events
from taugym.jit.compiled import index, inline, kernel, stack_array

_SIDE_BITS = (MAX_SIDE - 1).bit_length()
_X, _Y, TIME_SHIFT = 1, 1 + _SIDE_BITS, 1 + 2 * _SIDE_BITS
_SLOTS, _QUARTER = 2**16, 2**14
_EACH_OF_FOUR = np.uint64(0x0001_0001_0001_0001)


@inline
def pack(offset_us: int, x: int, y: int, on: bool) -> int:
    return offset_us << TIME_SHIFT | y << _Y | x << _X | on


@inline
def folded(key: int, width: int) -> int:
    """An event of row 0, once that row has been cut into rows of this width."""
    down = (key >> _X & MAX_SIDE - 1) // width
    return key + (down << _Y) - (down * width << _X)


@inline
def _unpack(key: int, start_us: int, event: Record) -> None:
    event.t = start_us + (key >> TIME_SHIFT)
    event.x = key >> _X & MAX_SIDE - 1
    event.y = key >> _Y & MAX_SIDE - 1
    event.p = key & 1


@kernel
def _unpack_all(keys: IntArray, start_us: int, events: Events) -> None:
    for at in range(len(keys)):
        _unpack(keys[at], start_us, events[at])


@inline
def _tally(keys: IntArray, places: Array, span_us: int) -> None:
    for offset in range(span_us + 4):
        places[offset] = 0
    for key in keys:
        places[index(key >> TIME_SHIFT)] += 1


@inline
def _scatter(keys: IntArray, places: Array, start_us: int, events: Events) -> None:
    for key in keys:
        offset = index(key >> TIME_SHIFT)
        place = places[offset]
        places[offset] = place + 1
        _unpack(key, start_us, events[place])


@kernel
def _counting_sort(keys: IntArray, start_us: int, span_us: int, events: Events) -> None:
    places, earlier = stack_array(np.uint32, _SLOTS), 0
    _tally(keys, places, span_us)
    for offset in range(span_us + 1):
        places[offset], earlier = earlier, earlier + places[offset]
    _scatter(keys, places, start_us, events)


@kernel
def _short_counting_sort(keys: IntArray, start_us: int, span_us: int, events: Events) -> None:
    """For counts that fit 16 bits. They take half the cache, and one product sums four of them."""
    fours, earlier = stack_array(np.uint64, _QUARTER), index(0)
    _tally(keys, fours.view(np.uint16), span_us)
    for at in range(span_us // 4 + 1):
        sums = fours[at] * _EACH_OF_FOUR
        fours[at] = (sums << index(16)) + earlier * _EACH_OF_FOUR
        earlier += sums >> index(48)
    _scatter(keys, fours.view(np.uint16), start_us, events)


def sorted_events(keys: IntArray, start_us: int, span_us: int) -> Events:
    events = np.empty(len(keys), EVENT)
    if span_us < min(_SLOTS - 4, 6 * len(keys)):  # else most microseconds are empty
        sort = _short_counting_sort if len(keys) < 2**16 else _counting_sort
        sort(keys, start_us, span_us, events)
    else:
        keys.sort()
        _unpack_all(keys, start_us, events)
    return events
