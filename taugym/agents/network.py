"""The agents' networks. Checkpoints name this module, so it keeps its path."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    MlpExtractor,
)
from torch import nn

from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS

_GRID_KEYS = ("ttt", "confidence")


class GridFeatures(BaseFeaturesExtractor):
    """Sums up each column of the τ grid in a few numbers, with weights that all columns share.

    τ is first turned into nearness, which does not change with speed and is largest for what
    matters most. Other keys get Stable-Baselines3's usual treatment.
    """

    def __init__(self, observation_space: spaces.Dict, per_column: int = 6) -> None:
        others = CombinedExtractor(
            spaces.Dict({k: v for k, v in observation_space.items() if k not in _GRID_KEYS})
        )
        super().__init__(observation_space, COLUMNS * per_column + others.features_dim)
        self.others = others
        self.summary = nn.Linear(2 * ROWS, per_column)

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        tau = observations["ttt"]
        depth = tau * observations["velocity"][:, :1, None].clamp(min=MIN_SPEED)
        nearness = tau.sign() * 4 / (depth + 0.5) - 1.5
        columns = torch.cat([nearness, observations["confidence"] - 1], dim=1).transpose(1, 2)
        if "goal" in observations:
            distance, bearing = observations["goal"].unbind(1)
            goal = torch.stack([2 / (distance + 1), (2 * bearing).tanh() + bearing / 2], dim=1)
            observations = observations | {"goal": goal}
        return torch.cat([self.summary(columns).flatten(1), self.others(observations)], dim=1)


def _mirrored(key: str, value: torch.Tensor) -> torch.Tensor:
    """What the robot would observe if left and right changed places."""
    if key in ("velocity", "goal"):
        return torch.cat([value[:, :1], -value[:, 1:]], dim=1)
    return value if key == "dt" else value.flip(-1)


class MirroredFeatures(GridFeatures):
    """The features of the observation, then those of its mirror image."""

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        both = {k: torch.cat([value, _mirrored(k, value)]) for k, value in observations.items()}
        return torch.unflatten(super().forward(both), 0, (2, -1))


class _MirroredLayers(MlpExtractor):
    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward_critic(features).mean(dim=0)


class MirroredPolicy(MultiInputActorCriticPolicy):
    """Turns the other way in a mirrored scene, so that each lesson counts for both sides."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        settings["features_extractor_class"] = MirroredFeatures
        super().__init__(*arguments, **settings)

    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Distribution:
        own, mirrored = self.action_net(latent_pi)
        mean = own + torch.cat([-mirrored[:, :1], mirrored[:, 1:]], dim=1)  # the speed is the same
        return self.action_dist.proba_distribution(mean, self.log_std)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _MirroredLayers(
            self.features_dim, self.net_arch, self.activation_fn, self.device
        )
