"""Trains an agent into a folder, from which it can be resumed."""

import dataclasses
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from taugym.agents.checkpoints import read_agent
from taugym.agents.configs import EnvRunConfig
from taugym.agents.export import check_exportable, export_agent
from taugym.agents.layouts import layouts_of
from taugym.agents.recipes import QUICK_PPO, RECIPES, device_for, recipe_for, settings_for
from taugym.agents.vec_env import BatchVecEnv
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.core.seeds import training_seed
from taugym.envs.driving_options import DrivingOptions
from taugym.envs.sources import Env, EnvSource, simulated_source
from taugym.envs.vineyard import VineyardOptions
from taugym.envs.wrapped import WrappedBatch
from taugym.io.files import replacing
from taugym.learning.curves import Curve
from taugym.learning.runs import CHECKPOINT_SECONDS, RunConfig, resumable
from taugym.trained.fit import NORMALIZING, learns_statistics, refuse

CHECKPOINT, EXPORT, _REPLAY = "checkpoint.zip", "policy.onnx", "replay.pkl"
_CURVE_POINTS = 200
_INHERITED = {"met_unknown", "layouts"}  # what fine-tuning adds to in a record


class AgentConfig(EnvRunConfig):
    OPTIONS = "options"

    options: dict[str, Any]
    n_envs: int
    keys: list[str] | None = None  # of the observation, where the agent sees only some

    def make_env(self) -> BatchVecEnv:
        return BatchVecEnv(self.source(self.n_envs, False, **self.options), self.keys)


def _conditions(venv: BatchVecEnv) -> dict[str, Any]:
    """The fields of `TrainedOn` that an environment settles."""
    options, names = venv.batch.options, {"robot", "rate", "grid_size", "camera_yaw", "lidar_fov"}
    if not isinstance(options, DrivingOptions):
        return {}
    return {name: getattr(options, name) for name in names} | {
        "robot": dataclasses.asdict(options.robot),
        "raw": not venv.is_wrapped,
        "under_sky": isinstance(options, VineyardOptions),
    }


class Recorder(BaseCallback):
    """Moves the bar, extends the learning curve and keeps a recent checkpoint."""

    def __init__(self, folder: Path, done: int, total: int, advance: Callable[..., None]) -> None:
        super().__init__()
        self._folder, self._advance, self._total = folder, advance, total
        self._curve, self._saved_at = Curve(folder, until=done), time.monotonic()
        self._last_point = done

    def _init_callback(self) -> None:
        venv: Any = self.training_env.unwrapped
        # A checkpoint without a record may have met anything.
        earlier = getattr(self.model, "trained_on", (0, {"met_unknown": self._last_point > 0}))[1]
        self._record: dict[str, Any] = earlier | _conditions(venv)
        self._record["met_unknown"] |= "ttt" not in venv.keys
        layouts = layouts_of(venv.batch.options).union(self._record.get("layouts") or ())
        self._record["layouts"] = sorted(layouts)

    def _on_step(self) -> bool:
        if not self._record["met_unknown"]:
            self._record["met_unknown"] = not self.locals["new_obs"]["ttt"].all()
        self._advance(self.model.n_envs)
        return True

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps - self._last_point >= self._total / _CURVE_POINTS:
            self._add_point()
        if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self.save()

    def _on_training_end(self) -> None:
        self._add_point()

    def _add_point(self) -> None:
        model = self.model
        if model.ep_info_buffer and model.ep_success_buffer:
            success = 100 * float(np.mean(model.ep_success_buffer))
            earned = float(np.mean([episode["r"] for episode in model.ep_info_buffer]))
            self._last_point = model.num_timesteps
            self._curve.rows.append(
                {"steps": self._last_point, "success %": success, "return": earned}
            )
            self._advance(0, f"success {success:.0f}%")

    def save(self) -> None:
        vars(self.model)["trained_on"] = self.model._n_updates, self._record
        with replacing(self._folder / CHECKPOINT) as scratch:
            self.model.save(scratch)
        self._curve.save()
        self._saved_at = time.monotonic()


def learn(
    model: BaseAlgorithm, config: RunConfig, folder: Path, recording: type[Recorder] = Recorder
) -> Path:
    """Train up to the config's steps, and return the path of the export."""
    done = model.num_timesteps
    assert model.env is not None
    # Stable-Baselines3 has seeded the environments with the run's seed, an evaluation seed.
    model.env.seed(training_seed(config.seed, done))
    model.set_logger(configure(str(folder / "tensorboard"), ["tensorboard"]))
    config.write(folder)
    with progress_bar(f"Training {config.algorithm}", config.steps, done) as advance:
        recorder = recording(folder, done, config.steps, advance)
        recorder.init_callback(model)
        try:
            with resumable(folder, recorder.save):
                if done < config.steps:
                    model.learn(config.steps - done, recorder, reset_num_timesteps=done == 0)
        finally:
            if isinstance(model, OffPolicyAlgorithm):
                with replacing(folder / _REPLAY) as scratch:
                    model.save_replay_buffer(scratch)
            model.logger.close()
            model.env.close()
    export_agent(model, folder / EXPORT)
    return folder / EXPORT


def checkpoint_of(start: Path | str) -> Path:
    return Path(start, CHECKPOINT) if Path(start).is_dir() else Path(start)


def prepare(
    source: EnvSource,
    algorithm: str,
    steps: int | None,
    n_envs: int | None,
    start: Path | str | None,
    seed: int,
    **options: Any,
) -> tuple[BaseAlgorithm, AgentConfig]:
    """The model before its first step. A bad request fails here, and nothing is written."""
    checked = source.options(options)
    recipe = recipe_for(algorithm, source, checked, steps, bool(start))
    room = checked.useful_batch_size
    earlier = read_agent(checkpoint_of(start)) if start else None
    if earlier and earlier.scales:
        raise UsageError(f"{start} was trained behind VecNormalize, and `taugym train` has none.")
    config = AgentConfig.of(
        source,
        checked.given() | dict(recipe.options),
        algorithm=algorithm,
        steps=recipe.steps if steps is None else steps,
        n_envs=min(recipe.n_envs, -(-room // 16) * 16) if n_envs is None else n_envs,
        seed=seed,
        keys=earlier.keys if earlier else None,
    )
    venv = config.make_env()
    check_exportable(venv.batch.observation_space)
    if isinstance(batch := venv.batch, WrappedBatch) and learns_statistics(batch.env()):
        raise UsageError(
            "Each environment would normalise by statistics of its own, which no export could "
            f"keep. {NORMALIZING}, or train behind VecNormalize in your own code."
        )
    if earlier:
        space = batch.observation_space
        refuse(str(start), earlier.misfits(space, batch.action_space, adapting=False), space)
        kind = "MlpLstmPolicy" if algorithm == "recurrent-ppo" else "MlpPolicy"
        alike = isinstance(earlier.agent, recipe.algorithm.policy_aliases[kind])
        alike &= earlier.recurrent == ("Lstm" in kind)
        if not alike or getattr(earlier.agent, "use_sde", False):
            raise UsageError(f"{start} is not from `taugym train {algorithm}`.")
    settings = settings_for(algorithm, recipe, venv, earlier)
    model = recipe.algorithm(env=venv, seed=seed, stats_window_size=300, **settings)
    if recipe is QUICK_PPO:
        features: Any = model.policy.features_extractor
        features.start_smooth()
    if earlier:
        model.policy.load_state_dict(model.policy.state_dict() | earlier.agent.state_dict())
        vars(model)["trained_on"] = 0, earlier.trained_on.model_dump(include=_INHERITED)
    return model, config


def train(
    env_id: Env,
    algorithm: str = "ppo",
    *,
    wrappers: Iterable[Any] = (),
    steps: int | None = None,
    n_envs: int | None = None,
    start: Path | str | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Train an agent, and return the path of its export.

    Args:
        env_id: A registered id, or a factory.
        algorithm: "ppo", "recurrent-ppo" or "sac".
        wrappers: Gymnasium wrappers, innermost first.
        steps: Environment steps in all. By default, a number that suits the task.
        n_envs: Environments that step together.
        start: An earlier run's folder or checkpoint to fine-tune. That agent keeps its own inputs.
        seed: Of the weights and of the training episodes.
        out: The run's folder. By default, a new one under runs/.
        overwrite: Whether to replace an earlier run there.
        **options: The environment's.
    """
    source = simulated_source(env_id, wrappers)
    model, config = prepare(source, algorithm, steps, n_envs, start, seed, **options)
    folder = config.begin(out, overwrite, checkpoint_of(start) if start else None)
    return learn(model, config, folder)


def resume(folder: Path | str, steps: int | None = None) -> Path:
    """Go on from a run's last checkpoint, and return the path of its export.

    Args:
        folder: The run's. It holds pickles, so resume only a run that you trust.
        steps: A new total of environment steps. By default, the planned one.
    """
    folder = Path(folder)
    config = AgentConfig.resumed(folder, steps)
    # The environment may have gained keys since the run began.
    venv = config.model_copy(update={"keys": read_agent(folder / CHECKPOINT).keys}).make_env()
    device = device_for(venv.observation_space)
    model = RECIPES[config.algorithm].algorithm.load(folder / CHECKPOINT, venv, device)
    if isinstance(model, OffPolicyAlgorithm) and (folder / _REPLAY).exists():
        model.load_replay_buffer(folder / _REPLAY)
    return learn(model, config, folder)
