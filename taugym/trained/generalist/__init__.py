"""The generalist agents, as they run: a memory of the surroundings, and a network that reads it."""

import numpy as np

from taugym.core.arrays import FloatArray

_REVERSE = 0.3  # the most, as a share of its usual speed


def speed_share(output: FloatArray, top_speed: FloatArray | float) -> FloatArray:
    """The network's unit of speed is 1 m/s, or the top speed if that is less."""
    return np.minimum(np.maximum(output, -_REVERSE) / np.maximum(top_speed, 1), 1)
