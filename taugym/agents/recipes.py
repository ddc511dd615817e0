"""The default settings of each algorithm."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

from taugym.agents.handover_network import HandoverFeatures, HandoverPolicy
from taugym.agents.network import MIRRORABLE, GridFeatures, MirroredPolicy
from taugym.agents.vec_env import BatchVecEnv
from taugym.core.components import Component
from taugym.core.errors import unknown
from taugym.envs.corridor import CorridorOptions
from taugym.envs.handover import HandoverOptions
from taugym.envs.navigation_options import NavigationOptions
from taugym.envs.options import Options
from taugym.envs.sources import EnvSource
from taugym.trained.agents import AgentPolicy
from taugym.trained.fit import keyed


class Recipe(NamedTuple):
    algorithm: type[PPO | SAC | RecurrentPPO]
    steps: int
    n_envs: int
    settings: dict[str, Any]
    options: Mapping[str, Any] = {}  # of the environment, in place of those that were given


_NETWORK = {"net_arch": [128, 128], "activation_fn": nn.ReLU}
_ADAM = {"eps": 1e-5, "fused": True}  # Stable-Baselines3's own, in one call for all the weights
_ON_POLICY = {
    "n_steps": 64,
    "batch_size": 1024,
    "n_epochs": 3,
    "gamma": 0.98,
    "gae_lambda": 0.92,
    "ent_coef": 0.01,
    "learning_rate": LinearSchedule(1e-3, 2e-5, end_fraction=1.0),
    "policy_kwargs": _NETWORK | {"log_std_init": -1.0, "optimizer_kwargs": _ADAM},
}
_LSTM = {"net_arch": [64], "lstm_hidden_size": 64, "log_std_init": -1.0}

RECIPES = {
    "ppo": Recipe(PPO, steps=5_000_000, n_envs=256, settings=_ON_POLICY),
    "recurrent-ppo": Recipe(
        RecurrentPPO,
        steps=2_000_000,
        n_envs=128,
        settings=_ON_POLICY | {"n_steps": 32, "policy_kwargs": _NETWORK | _LSTM},
    ),
    "sac": Recipe(
        SAC,
        steps=1_000_000,
        n_envs=32,
        settings={
            "buffer_size": 200_000,
            "learning_starts": 5_000,
            "gamma": 0.98,
            "learning_rate": 1e-3,
            "ent_coef": "auto_0.05",
            "policy_kwargs": _NETWORK,
        },
    ),
}

# A small network soon learns to steer through the default corridors. Nearly all of its failures
# are in clutter, of which `mixed` alone would show a short run too little.
QUICK_PPO = Recipe(
    PPO,
    steps=2**19,
    n_envs=256,
    settings=_ON_POLICY
    | {
        "n_steps": 32,
        "n_epochs": 2,
        "ent_coef": 0.0,
        "learning_rate": LinearSchedule(2e-3, 2e-5, end_fraction=1.0),
        "policy_kwargs": _NETWORK
        | {"net_arch": [64, 64], "log_std_init": -0.5, "optimizer_kwargs": _ADAM},
    },
    options={"layout": ["mixed", "mixed", "clutter"]},
)
_LONGEST_QUICK_RUN = 2**20  # steps; a longer run has time to fill the usual network


def recipe_for(
    algorithm: str, source: EnvSource, options: Options, steps: int | None, fine_tunes: bool
) -> Recipe:
    if algorithm not in RECIPES:
        raise unknown("algorithm", algorithm, RECIPES)
    given = {"layout": "mixed"} | options.given() | {"threads": None}
    is_default = type(options) is CorridorOptions and given == {"layout": "mixed", "threads": None}
    is_short = algorithm == "ppo" and not (isinstance(steps, int) and steps > _LONGEST_QUICK_RUN)
    is_plain = source.is_native and not fine_tunes
    return QUICK_PPO if is_short and is_plain and is_default else RECIPES[algorithm]


def device_for(space: spaces.Space[Any]) -> str:
    """Only convolutions are worth the transfers to a GPU, as Stable-Baselines3 advises."""
    return "auto" if any(map(is_image_space, keyed(space).values())) else "cpu"


def _is_symmetric(venv: BatchVecEnv) -> bool:
    """Whether mirroring the observation is known to mirror the best action."""
    options, keys = venv.batch.options, venv.keys
    if venv.is_wrapped or not isinstance(options, NavigationOptions) or not set(keys) <= MIRRORABLE:
        return False
    own = any(isinstance(each, Component) for each in (options.task, *options.observe))
    angles = options.lidar.angles
    even = "lidar" not in keys or np.allclose(angles, -angles[::-1])
    return even and not own and not options.camera_yaw


def settings_for(
    algorithm: str, recipe: Recipe, venv: BatchVecEnv, earlier: AgentPolicy | None
) -> dict[str, Any]:
    """An algorithm's settings for an environment. An `earlier` agent keeps its network."""
    settings, options = copy.deepcopy(recipe.settings), venv.batch.options
    network, space = settings["policy_kwargs"], venv.observation_space
    settings["device"] = device_for(space)
    kind = "Cnn" if is_image_space(space) else "Mlp"
    if isinstance(space, spaces.Dict):
        kind, network["features_extractor_class"] = "MultiInput", GridFeatures
    settings["policy"] = f"{kind}{'Lstm' * (algorithm == 'recurrent-ppo')}Policy"
    if isinstance(options, HandoverOptions):
        if algorithm != "sac":
            # With the usual discount, an early grasp would be worth the risk that it is a feint.
            settings |= {"ent_coef": 0.0, "gamma": 0.997, "batch_size": 2048}
        if not venv.is_wrapped:
            network["features_extractor_class"] = HandoverFeatures
            if algorithm == "ppo":
                settings["policy"] = HandoverPolicy
                network["net_arch"] = {"pi": [192, 192], "vf": [128, 128]}
    elif getattr(options, "sets_speed", False) and algorithm != "sac":
        # Waiting pays off only after some seconds.
        settings |= {"gamma": 0.99, "ent_coef": 0.003, "batch_size": 2048}
        network["net_arch"] = {"pi": [192, 128], "vf": [128, 128]}
    if algorithm == "ppo" and _is_symmetric(venv):
        settings["policy"] = MirroredPolicy
    if "n_steps" in settings:  # slow environments come in small batches
        settings["batch_size"] = min(settings["batch_size"], settings["n_steps"] * venv.num_envs)
    if earlier:
        settings["learning_rate"] = LinearSchedule(2e-4, 1e-5, end_fraction=1.0)
        settings |= {"policy": type(earlier.agent), "policy_kwargs": dict(earlier.settings)}
        if isinstance(earlier.agent, MirroredPolicy) and not _is_symmetric(venv):
            settings["policy_kwargs"]["features_extractor_kwargs"] = {"sided": True}
    return settings
