"""The default settings of each algorithm."""

import copy
from collections.abc import Collection
from typing import Any, NamedTuple

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

from taugym.agents.handover_network import HandoverFeatures, HandoverPolicy
from taugym.agents.network import GridFeatures, MirroredPolicy


class Recipe(NamedTuple):
    algorithm: type[PPO | SAC]
    steps: int
    n_envs: int
    settings: dict[str, Any]


_NETWORK = {
    "net_arch": [128, 128],
    "activation_fn": nn.ReLU,
}

RECIPES = {
    "ppo": Recipe(
        PPO,
        steps=5_000_000,
        n_envs=256,
        settings={
            "policy": MirroredPolicy,
            "n_steps": 64,
            "batch_size": 1024,
            "n_epochs": 3,
            "gamma": 0.98,
            "gae_lambda": 0.92,
            "ent_coef": 0.01,
            "learning_rate": LinearSchedule(1e-3, 2e-5, end_fraction=1.0),
            "policy_kwargs": _NETWORK | {"log_std_init": -1.0},
        },
    ),
    "sac": Recipe(
        SAC,
        steps=1_000_000,
        n_envs=32,
        settings={
            "policy": "MultiInputPolicy",
            "buffer_size": 200_000,
            "learning_starts": 5_000,
            "gamma": 0.98,
            "learning_rate": 1e-3,
            "ent_coef": "auto_0.05",
            "policy_kwargs": _NETWORK | {"features_extractor_class": GridFeatures},
        },
    ),
}


def settings_for(algorithm: str, keys: Collection[str], fine_tuning: bool) -> dict[str, Any]:
    """An algorithm's settings, for an environment with these observation keys."""
    settings = copy.deepcopy(RECIPES[algorithm].settings)
    if "hand" in keys and algorithm == "ppo":
        # With the usual discount, an early grasp would be worth the risk that it is a feint.
        settings |= {"policy": HandoverPolicy, "ent_coef": 0.0, "gamma": 0.997, "batch_size": 2048}
        settings["policy_kwargs"]["net_arch"] = {"pi": [192, 192], "vf": [128, 128]}
    elif "hand" in keys:
        settings["policy_kwargs"]["features_extractor_class"] = HandoverFeatures
    elif "goal" in keys and algorithm == "ppo":  # waiting pays off only after some seconds
        settings |= {"gamma": 0.99, "ent_coef": 0.003, "batch_size": 2048}
        settings["policy_kwargs"]["net_arch"] = {"pi": [192, 128], "vf": [128, 128]}
    if fine_tuning:
        settings["learning_rate"] = LinearSchedule(2e-4, 1e-5, end_fraction=1.0)
    return settings
