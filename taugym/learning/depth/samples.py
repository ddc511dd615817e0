"""A training example: two frames, and the depth grid of the later one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.grid import COLUMNS, MIN_SPEED, RANGE, ROWS

_LEAST_FILL = 0.05  # of a cell's measured pixels that are within range, for it to hold data
_LEAST_MEASURED = 0.3  # of a cell, for it to have a true depth


class Samples(NamedTuple):
    frames: ByteArray  # (n, 6, height, width)
    depth: FloatArray  # (n, ROWS, COLUMNS) metres: a cell's mean up to the range; 0 if unknown
    mask: BoolArray  # cells that hold data
    upright: BoolArray  # cells whose data are mostly of walls, plants or obstacles

    def take(self, rows: np.ndarray | slice | int) -> "Samples":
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


def true_depth(depth: FloatArray) -> FloatArray:
    """A depth image as the grid to score against, with 0 where too little was measured."""
    cells = label(np.empty(0, np.uint8), depth, RANGE)
    measured = _cell_sums(depth > 0) >= _LEAST_MEASURED * _cell_sums(np.ones_like(depth))
    return np.where(cells.mask & measured, cells.depth, 0)


def depth_of(ttt: FloatArray, speed: float) -> FloatArray:
    """A τ grid in metres up to the range, with 0 where it is unknown."""
    return np.asarray(ttt * max(speed, MIN_SPEED), np.float32).clip(0, RANGE)
