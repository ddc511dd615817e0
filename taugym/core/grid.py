"""The time-to-transit grid that every perception fills."""

import functools
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray

ROWS, COLUMNS = 10, 20  # by default, and as the shipped networks know it
RANGE = 10.0  # metres; anything further is open space
MIN_SPEED = 0.1  # m/s; τ divides by no less, so a robot at rest still sees
MAX_TAU = RANGE / MIN_SPEED


class TauGrid(NamedTuple):
    """A grid of (rows, columns), or a batch of them.

    Confidence 0 with τ = RANGE / speed is open space; confidence 0 with τ = 0 is unknown.
    """

    ttt: FloatArray
    confidence: FloatArray


@functools.cache
def overlaps(new: int, old: int) -> FloatArray:
    """(new, old): how much of each new cell lies in each old one."""
    parts = np.eye(old, dtype=np.float32).repeat(new, 0).reshape(new, old, old)
    return np.asarray(parts.mean(axis=1))
