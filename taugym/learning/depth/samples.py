"""A training example: two frames, and the depth grid of the later one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.grid import COLUMNS, ROWS

_LEAST_FILL = 0.05  # of a cell's measured pixels that are within range, for it to hold data


class Samples(NamedTuple):
    frames: ByteArray  # (n, 6, height, width)
    depth: FloatArray  # (n, ROWS, COLUMNS) metres; each cell's mean, capped at the range
    mask: BoolArray  # cells that hold data
    upright: BoolArray  # cells whose data are mostly of walls, plants or obstacles

    def take(self, rows: np.ndarray | slice) -> "Samples":
        return Samples._make(part[rows] for part in self)

    def mirrored(self) -> "Samples":
        return Samples._make(part[..., ::-1] for part in self)


def joined(parts: Iterable[Samples]) -> Samples:
    return Samples(
        *(np.ascontiguousarray(np.concatenate(each)) for each in zip(*parts, strict=True))
    )


def _cell_sums(values: np.ndarray) -> FloatArray:
    *_, height, width = values.shape
    rows = np.add.reduceat(values, np.arange(ROWS) * height // ROWS, axis=-2, dtype=np.float32)
    sums: FloatArray = np.add.reduceat(rows, np.arange(COLUMNS) * width // COLUMNS, axis=-1)
    return sums


def label(
    frames: ByteArray, depth: FloatArray, reach: float, level: BoolArray | None = None
) -> Samples:
    """Samples from depth images, in which 0 means no measurement and `level` marks the floor."""
    measured = depth > 0
    near = measured & (depth < reach)
    count, near_count = np.maximum(_cell_sums(measured), 1), _cell_sums(near)
    mean = _cell_sums(np.where(measured, np.minimum(depth, reach), 0)) / count
    mask = near_count >= _LEAST_FILL * count
    upright = mask if level is None else mask & (_cell_sums(near & level) < near_count / 2)
    return Samples(frames, np.where(mask, mean, np.float32(reach)), mask, upright)
