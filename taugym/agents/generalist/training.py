"""`taugym train generalist`."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from stable_baselines3.common.utils import LinearSchedule

from taugym.agents.checkpoints import read_agent
from taugym.agents.generalist.network import DaggerPPO, GeneralistNetwork
from taugym.agents.generalist.training_env import TrainingEnv
from taugym.agents.training import CHECKPOINT, Recorder, checkpoint_of, learn
from taugym.core.errors import UsageError
from taugym.learning.runs import RunConfig
from taugym.robots.wheeled import JACKAL
from taugym.trained.generalist.surroundings import INPUT

Control = Literal["turn", "turn+speed"]

# Each layout's share of the robots, under "turn" and under "turn+speed".
_SHARES = {
    "thickets": (0, 0.4),
    "corridor/field": (0, 0.06),
    "corridor/crowd": (0.1, 0.1),
    "corridor/rush": (0.06, 0.08),
    "corridor/dead_ends": (0, 0.14),
    "corridor/doorways": (0.06, 0.04),
    "corridor/office": (0.08, 0.04),
    "corridor/clutter": (0.13, 0),
    "corridor/mixed": (0.2, 0.05),
    "corridor/U": (0.1, 0),  # a narrow one begins as a zigzag does
    "corridor/single_wall": (0.05, 0.02),
    "vineyard/mixed": (0.16, 0.03),
    "vineyard/headland": (0.06, 0.04),
}
_STEPS = {"turn": 13_000_000, "turn+speed": 27_000_000}
_IMITATING = {"turn": 0.09, "turn+speed": 0.035}  # the share of a run that comes before PPO
# While failure is cheap it explores, but it also gambles on tight gaps.
_CAREFUL_FROM, _CAREFUL_COST = 2 / 3, 30.0  # a share of the run, and the cost from there on
_SETTINGS: dict[str, Any] = {
    "n_steps": 32,
    "n_epochs": 2,
    "gamma": 0.985,
    "gae_lambda": 0.9,
    "learning_rate": LinearSchedule(8e-4, 1e-5, end_fraction=1.0),
    "stats_window_size": 1000,
}


class GeneralistConfig(RunConfig):
    control: Control
    n_envs: int = Field(ge=1, le=4096)

    def make_env(self) -> TrainingEnv:
        sets_speed = self.control == "turn+speed"
        shares = ((layout, each[sets_speed]) for layout, each in _SHARES.items())
        batches = {layout: max(round(share * self.n_envs), 1) for layout, share in shares if share}
        return TrainingEnv(batches, sets_speed)


class _Recorder(Recorder):
    def _init_callback(self) -> None:
        venv: Any = self.training_env
        earlier = vars(self.model).get("trained_on", (0, {}))[1].get("layouts") or []
        self._record = {"robot": dataclasses.asdict(JACKAL), "raw": True, "met_unknown": True}
        self._record |= {"inputs": INPUT, "layouts": sorted({*earlier, *venv.layouts})}

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps > _CAREFUL_FROM * self._total:
            vars(self.training_env)["failure_cost"] = _CAREFUL_COST
        super()._on_rollout_start()


def train(
    control: Control = "turn",
    *,
    steps: int | None = None,
    n_envs: int = 512,
    start: Path | str | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train a generalist, and return the path of its export.

    Args:
        control: "turn" or "turn+speed".
        steps: Environment steps in all, of 0.1 s each. By default, as many as the shipped one had.
        n_envs: About how many robots step together.
        start: An earlier generalist's folder or checkpoint. One of the other control lends only its
            hidden layers, so the run still begins by imitating.
        seed: Of the weights and of the training episodes.
        out: The run's folder. By default, a new one under runs/.
        overwrite: Whether to replace an earlier run there.
    """
    steps = _STEPS.get(control, 1) if steps is None else steps
    config = GeneralistConfig.checked(
        algorithm="generalist", control=control, steps=steps, n_envs=n_envs, seed=seed
    )
    earlier = read_agent(checkpoint_of(start)) if start else None
    if earlier and earlier.trained_on.inputs != INPUT:
        raise UsageError(f"{start} is not from `taugym train generalist`.")
    venv = config.make_env()
    settings: dict[str, Any] = _SETTINGS | {"batch_size": max(4 * venv.num_envs, 2)}
    model = DaggerPPO(GeneralistNetwork, venv, seed=seed, device="cpu", **settings)
    model.imitation_steps = round(_IMITATING[control] * steps)
    if earlier:
        if earlier.agent.action_space == venv.action_space:
            model.policy.load_state_dict(earlier.agent.state_dict())
            model.imitation_steps = 0
        else:
            model.policy.mlp_extractor.load_state_dict(earlier.agent.mlp_extractor.state_dict())
        vars(model)["trained_on"] = 0, {"layouts": earlier.trained_on.layouts}
    folder = config.begin(out, overwrite, checkpoint_of(start) if start else None)
    return learn(model, config, folder, _Recorder)


def resume(folder: Path | str, steps: int | None = None) -> Path:
    """Go on from a run's last checkpoint, to a new total of `steps` if that is given."""
    config = GeneralistConfig.resumed(folder := Path(folder), steps)
    model = DaggerPPO.load(folder / CHECKPOINT, config.make_env(), "cpu")
    return learn(model, config, folder, _Recorder)
