"""What the agents see first. Checkpoints name this module, so it keeps its path."""

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor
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
        return torch.cat([self.summary(columns).flatten(1), self.others(observations)], dim=1)
