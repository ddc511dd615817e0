"""Policies that ignore the scene, to show what a course gives away."""

import zlib
from dataclasses import dataclass

import numpy as np

from taugym.core.arrays import FloatArray, Observation
from taugym.core.policy import BatchPolicy


@dataclass(frozen=True)
class Straight(BatchPolicy):
    """Never turn."""

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        return np.zeros((len(memory), 1))


@dataclass(frozen=True)
class Random(BatchPolicy):
    """Turn at a uniformly random rate."""

    memory_size = 1

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        # A running checksum of its own observations is each robot's generator, so an episode
        # repeats exactly in any batch.
        for kept, grid in zip(memory, observation["ttt"], strict=True):
            kept[0] = zlib.crc32(grid.tobytes(), int(kept[0]))
        return memory / 2**31 - 1
