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
    """A grid of (ROWS, COLUMNS), or a batch of them.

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


def unknown_grid() -> TauGrid:
    return TauGrid(np.zeros((ROWS, COLUMNS), np.float32), np.zeros((ROWS, COLUMNS), np.float32))


def grid_from_estimate(depth: FloatArray, confidence: FloatArray, speed: float) -> TauGrid:
    """A network's output as a grid. Where it expects no surface in range, there is open space."""
    surface = (confidence >= 0.5) & (depth < RANGE)
    tau = tau_from_depth(np.where(surface, depth, RANGE)[None], np.array([[speed]], np.float32))
    return TauGrid(tau[0], np.minimum(confidence, 1) * surface)
