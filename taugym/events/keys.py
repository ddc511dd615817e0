"""An event as one integer with its time in the top bits, which NumPy sorts with vector code."""

from taugym.core.arrays import IntArray, Record
from taugym.core.compiled import inline, kernel
from taugym.events.types import MAX_SIDE, Events

_SIDE_BITS = (MAX_SIDE - 1).bit_length()
_X, _Y, _TIME = 1, 1 + _SIDE_BITS, 1 + 2 * _SIDE_BITS


@inline
def pack(offset_us: int, x: int, y: int, on: bool) -> int:
    return offset_us << _TIME | y << _Y | x << _X | on


@kernel
def unpack(keys: IntArray, start_us: int, events: Events) -> None:
    for index in range(len(keys)):
        key = keys[index]
        event: Record = events[index]
        event.t = start_us + (key >> _TIME)
        event.x = key >> _X & MAX_SIDE - 1
        event.y = key >> _Y & MAX_SIDE - 1
        event.p = key & 1
