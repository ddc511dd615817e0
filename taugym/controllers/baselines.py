"""Policies that ignore the scene, to show what a task gives away."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from taugym.core.arrays import FloatArray, Observation
from taugym.core.policy import BatchPolicy, Policy


@dataclass(frozen=True)
class Straight(BatchPolicy):
    """Never turn."""

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        return np.zeros((len(memory), 1))


@dataclass(frozen=True)
class Still(BatchPolicy):
    """Never move the hand, and never grasp."""

    action_size = 4
    needs = ("hand",)

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        return np.zeros((len(memory), self.action_size))


@dataclass(frozen=True)
class Random(BatchPolicy):
    """Act uniformly at random.

    Args:
        action_size: Numbers in an action; by default the environment's.
    """

    memory_size = 1
    action_size: int = 1

    def fitted_to(self, known: Mapping[str, Any]) -> Policy:
        return Random(known.get("action_size", self.action_size))

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        # A running checksum of its own observations is each robot's generator, so an episode
        # repeats exactly in any batch.
        actions = np.empty((len(memory), self.action_size))
        keys = sorted(observation.keys() & {"ttt", "target"} or observation)
        parts = [observation[key].reshape(len(memory), -1) for key in keys]
        for row, seen in enumerate(np.hstack(parts) if len(parts) > 1 else parts[0]):
            for part in range(self.action_size):
                actions[row, part] = memory[row] = zlib.crc32(seen.tobytes(), int(memory[row, 0]))
        return actions / 2**31 - 1


class AtFullSpeed(BatchPolicy):
    """A law that only steers, under `control="turn+speed"`."""

    action_size = 2

    def __init__(self, law: BatchPolicy) -> None:
        self.law = law
        vars(self).update(needs=law.needs, blank_memory=law.blank_memory)
        self.shrinks = getattr(law, "shrinks", False)

    def fitted_to(self, known: Mapping[str, Any]) -> Policy:
        return AtFullSpeed(cast(BatchPolicy, self.law.fitted_to({**known, "action_size": 1})))

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        return np.column_stack([self.law.act(observation, memory), np.ones(len(memory))])
