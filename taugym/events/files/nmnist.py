"""N-MNIST's .bin: five bytes an event, for x, y, a bit of polarity and 23 bits of time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from taugym.core.errors import UsageError
from taugym.events.columns import from_columns
from taugym.events.files.source import BATCH, Hints, Source
from taugym.events.types import Events, Size

SIZE = (34, 34)
_BYTES = 5
_OVERFLOW_ROW, _OVERFLOW_US = 240, 2**13  # such an entry is no event, but moves the clock on


def _batches(file: IO[bytes], size: Size) -> Iterator[Events]:
    overflows = np.zeros(1, np.int64)
    while raw := file.read(BATCH * _BYTES):
        x, y, high, middle, low = np.frombuffer(raw, np.uint8).reshape(-1, _BYTES).T.astype(int)
        overflows = overflows[-1] + np.cumsum(y == _OVERFLOW_ROW)
        t = ((high & 127) << 16 | middle << 8 | low) + overflows * _OVERFLOW_US
        yield from_columns([each[y != _OVERFLOW_ROW] for each in (t, x, y, high >> 7)], size)


def encode(events: Events) -> bytes:
    """For times below 8.3 s, on a sensor of up to 240 rows."""
    t, on = events["t"], events["p"].astype(int)
    columns = events["x"], events["y"], on << 7 | t >> 16, t >> 8, t
    return np.stack(columns, axis=1).astype(np.uint8).tobytes()


@contextlib.contextmanager
def open_nmnist(path: Path, hints: Hints) -> Iterator[Source]:
    count, extra = divmod(path.stat().st_size, _BYTES)
    if extra:
        raise UsageError(f"It is truncated: its last event has {extra} of {_BYTES} bytes.")
    size = hints.size or SIZE
    with path.open("rb") as file:
        yield Source(size, _batches(file, size), count)
