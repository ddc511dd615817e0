"""What a policy is: Stable-Baselines3's `predict`, so that its agents and ours interchange."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, TypeAlias

import numpy as np

from taugym.core.arrays import Array, BoolArray, FloatArray, Observation

State: TypeAlias = tuple[Array, ...] | None


def _own_motion(observation: Observation) -> Array:
    return observation["velocity" if "velocity" in observation else "hand"]


def is_single(observation: Observation) -> bool:
    """Whether it is one robot's, and not a batch."""
    return np.ndim(_own_motion(observation)) == 1


class Policy(Protocol):
    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        """The action for one observation or a batch, and the state to pass in next time."""


class BatchPolicy(ABC):
    """A base for policies that are written for a batch and also accept a single observation."""

    batched = True  # `compare` gives policies that lack this one observation at a time
    action_size = 1
    memory_size = 0  # numbers that the policy keeps for each robot between steps

    @abstractmethod
    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        """Actions (n, size). `memory` (n, memory_size) starts at zero; update it in place."""

    def predict(
        self,
        observation: Observation,
        state: State = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = True,
    ) -> tuple[FloatArray, State]:
        if single := is_single(observation):
            observation = {key: np.asarray(value)[None] for key, value in observation.items()}
        count = len(_own_motion(observation))
        memory = np.zeros((count, self.memory_size)) if state is None else state[0].copy()
        if episode_start is not None:
            memory[np.asarray(episode_start, bool).reshape(count)] = 0
        action = self.act(observation, memory).clip(-1, 1).astype(np.float32)
        return action[0] if single else action, (memory,) if self.memory_size else None
