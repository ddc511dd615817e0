"""The time-to-transit grid that every perception fills."""

from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.compiled import kernel

ROWS, COLUMNS = 10, 20
RANGE = 10.0  # metres; anything further is open space
MIN_SPEED = 0.1  # m/s; τ divides by no less, so a robot at rest still sees
MAX_TAU = RANGE / MIN_SPEED


class TauGrid(NamedTuple):
    """A batch of grids, each (ROWS, COLUMNS).

    Confidence 0 with τ = RANGE / speed is open space; confidence 0 with τ = 0 is unknown.
    """

    ttt: FloatArray
    confidence: FloatArray


@kernel
def _divide(depth: FloatArray, velocity: FloatArray, tau: FloatArray) -> None:
    for index in range(len(depth)):
        pace = np.float32(1.0 / max(velocity[index, 0], MIN_SPEED))
        for row in range(ROWS):
            for column in range(COLUMNS):
                tau[index, row, column] = min(depth[index, row, column] * pace, MAX_TAU)


def tau_from_depth(depth: FloatArray, velocity: FloatArray) -> FloatArray:
    """τ of each cell, from a batch of depth grids and of (speed, turn rate) pairs."""
    tau = np.empty(depth.shape, np.float32)
    _divide(depth, velocity, tau)
    return tau
