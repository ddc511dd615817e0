"""The agents' networks. Checkpoints name this module, so it keeps its path."""

import math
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

from taugym.core.grid import MIN_SPEED

_GRID_KEYS = ("ttt", "confidence")
_SECTORS = 60  # at most, into which a scan is pooled
MIRRORABLE = {*_GRID_KEYS, "velocity", "dt", "goal", "lidar"}


class GridFeatures(BaseFeaturesExtractor):
    """Sums up each column of the τ grid in a few numbers, with weights that all columns share.

    τ is first turned into nearness, which does not change with speed and is largest for what
    matters most. A `lidar` scan becomes the nearness of what is nearest in each sector. Other keys
    get Stable-Baselines3's usual treatment.

    Args:
        observation_space: With a grid of any size or none. Frames may be stacked along a new axis.
        per_column: Features for each column of the grid.
    """

    def __init__(self, observation_space: spaces.Dict, per_column: int = 6) -> None:
        rest: dict[str, Any] = dict(observation_space)
        *stack, columns = 0, 0
        if {*_GRID_KEYS, "velocity"} <= rest.keys():
            *stack, columns = rest.pop("ttt").shape
            del rest["confidence"]
        *scans, beams = rest["lidar"].shape if "lidar" in rest else (0,)
        if per_sector := math.ceil(beams / _SECTORS):
            rest["lidar"] = spaces.Box(-1, 4, (*scans, math.ceil(beams / per_sector)))
        others = CombinedExtractor(spaces.Dict(rest))
        super().__init__(observation_space, columns * per_column + others.features_dim)
        self.others = others
        self._per_sector, self._padding = per_sector, -beams % (per_sector or 1)
        self.summary = nn.Linear(2 * math.prod(stack), per_column) if columns else None

    @torch.no_grad()
    def start_smooth(self) -> None:
        """Sum up a column by the slowest cosines of its nearness, and by its mean confidence.

        A short run has no time to unlearn random weights, so its agent would depend on its seed.
        """
        assert self.summary is not None
        weights = self.summary.weight.zero_()
        waves, rows = len(weights) - 1, weights.shape[1] // 2
        angles = torch.outer(torch.arange(waves), torch.arange(rows) + 0.5) * math.pi / rows
        weights[:-1, :rows], weights[-1, rows:] = angles.cos(), 1
        weights *= math.sqrt(2) / weights.norm(dim=1, keepdim=True)  # as other layers start

    def _other_features(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        if "goal" in observations and observations["goal"].shape[-1] == 2:
            distance, bearing = observations["goal"].unbind(-1)
            goal = torch.stack([2 / (distance + 1), (2 * bearing).tanh() + bearing / 2], dim=-1)
            observations = observations | {"goal": goal}
        if self._per_sector:
            ranges = observations["lidar"]
            near = nn.functional.pad(ranges.sign() * 2 / (ranges.abs() + 0.5), (0, self._padding))
            sectors = torch.unflatten(near, -1, (-1, self._per_sector))
            observations = observations | {"lidar": sectors.amax(dim=-1) - 1}
        return torch.as_tensor(self.others(observations))

    def _column_features(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        """Shaped (robots, columns, features)."""
        assert self.summary is not None
        tau = observations["ttt"]
        depth = tau * observations["velocity"][..., :1, None].clamp(min=MIN_SPEED)
        cells = [tau.sign() * 4 / (depth + 0.5) - 1.5, observations["confidence"] - 1]
        # With the rows outermost, the whole batch is one long product, which is twice as quick.
        rows = torch.cat([each.flatten(1, -2).transpose(0, 1) for each in cells])
        summed = torch.addmm(self.summary.bias[:, None], self.summary.weight, rows.flatten(1))
        return torch.unflatten(summed, 1, (-1, tau.shape[-1])).permute(1, 2, 0)

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        """A row of features for each robot.

        Args:
            observations: A batch, by key.
        """
        others = self._other_features(observations)
        if self.summary is None:
            return others
        return torch.cat([self._column_features(observations).flatten(1), others], dim=1)


def _mirrored(key: str, value: torch.Tensor) -> torch.Tensor:
    """What the robot would observe if left and right changed places."""
    if key in ("velocity", "goal"):
        return torch.cat([value[:, :1], -value[:, 1:]], dim=1)
    return value if key == "dt" else value.flip(-1)


class MirroredFeatures(GridFeatures):
    """The features of the observation, then those of its mirror image.

    Args:
        observation_space: Of one robot.
        sided: Whether it may learn to tell the two apart, to be fine-tuned where sides differ.
    """

    def __init__(self, observation_space: spaces.Dict, sided: bool = False) -> None:
        super().__init__(observation_space)
        self.sides = nn.Parameter(torch.zeros(2, 1, self.features_dim)) if sided else None

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        rest = {key: observations[key] for key in self.others.extractors}
        both = self._other_features({k: torch.cat([v, _mirrored(k, v)]) for k, v in rest.items()})
        if self.summary is not None:  # columns share their weights, so only their order changes
            columns = self._column_features(observations)
            both = torch.cat([torch.cat([columns, columns.flip(1)]).flatten(1), both], dim=1)
        features = torch.unflatten(both, 0, (2, -1))
        return features if self.sides is None else features + self.sides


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
