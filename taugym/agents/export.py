"""Exports an agent with everything that `predict` does round its network."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy

from taugym.agents.checkpoints import read_policy
from taugym.agents.trained import AgentPolicy
from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.learning.export import export_checked

TOLERANCE = 1e-4


class _Actor(torch.nn.Module):
    def __init__(self, policy: BasePolicy, turned: dict[str, bool]) -> None:
        super().__init__()
        self.policy, self.turned = policy, turned

    def forward(self, *values: torch.Tensor) -> torch.Tensor:
        observation = {
            key: value.permute(0, 3, 1, 2) if turned else value
            for (key, turned), value in zip(self.turned.items(), values, strict=True)
        }
        return self.policy._predict(observation, deterministic=True).clamp(-1, 1)


def _examples(space: gym.spaces.Box, shape: tuple[int, ...], count: int = 64) -> Array:
    """Values from all over a key's range, with small ones as common as large ones."""
    random = np.random.default_rng(0)
    bounds = space.low.clip(-1e3), space.high.clip(max=1e3)
    low, high = bounds if space.shape == shape else (bounds[0].min(), bounds[1].max())
    scale = np.geomspace(0.01, 1, count).reshape(-1, *[1] * len(shape))
    return (random.uniform(low, high, (count, *shape)) * scale).astype(space.dtype)


def export_agent(agent: BaseAlgorithm | Path | str, path: Path | str) -> float:
    """Write a model, or a saved .zip, as ONNX. Returns the largest difference from `predict`."""
    if isinstance(agent, BaseAlgorithm) and agent.get_vec_normalize_env() is not None:
        raise UsageError("The agent depends on VecNormalize, which the export cannot include.")
    policy = agent.policy if isinstance(agent, BaseAlgorithm) else read_policy(Path(agent))
    fitted, actions = AgentPolicy(policy), policy.action_space
    if not isinstance(actions, gym.spaces.Box) or actions != gym.spaces.Box(-1, 1, actions.shape):
        raise UsageError(f"The agent acts in {actions}, and taugym's actions are in [-1, 1].")
    keys = fitted.agent.observation_space
    inputs = {key: _examples(space, fitted.shapes[key]) for key, space in keys.items()}
    expected = {"action": fitted.predict(inputs)[0]}
    turned = {key: space.shape != fitted.shapes[key] for key, space in keys.items()}
    device, validating = policy.device, torch.distributions.Distribution._validate_args
    # A distribution's checks branch on values, which a trace cannot follow.
    torch.distributions.Distribution.set_default_validate_args(False)
    try:
        return export_checked(_Actor(policy.cpu(), turned), inputs, expected, Path(path), TOLERANCE)
    finally:
        torch.distributions.Distribution.set_default_validate_args(validating)
        policy.to(device)
