"""Trains the same agent from several seeds, side by side."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import Field

from taugym.agents import training
from taugym.agents.configs import EnvRunConfig
from taugym.agents.recipes import recipe_for
from taugym.core.workers import Workers
from taugym.envs.sources import Env, simulated_source
from taugym.io.files import check_shared, fresh_name
from taugym.learning.curves import watching
from taugym.learning.inputs import identify
from taugym.learning.outputs import CONFIG_FILE
from taugym.learning.runs import RunConfig, check_reachable, resumable
from taugym.learning.trainer import one_thread


class SeedsConfig(EnvRunConfig):
    OPTIONS = "settings"

    count: int = Field(ge=1, le=1000)
    settings: dict[str, Any]  # for `train`


def _start_of(config: SeedsConfig) -> dict[str, Path]:
    """Only a seed that has not begun reads this."""
    start = config.settings["start"]
    return {"checkpoint": training.checkpoint_of(start)} if start else {}


def _train_one(config: SeedsConfig, folder: Path, seed: int) -> Path:
    check_shared(folder / CONFIG_FILE)
    with one_thread():
        if ((own := folder / f"seed-{seed}") / training.CHECKPOINT).is_file():
            return training.resume(own, max(config.steps, RunConfig.read(own).steps))
        identify(_start_of(config), config.inputs)
        return training.train(
            config.source, steps=config.steps, seed=seed, out=own, overwrite=True, **config.settings
        )


def _run(config: SeedsConfig, folder: Path, workers: Workers) -> list[Path]:
    seeds = range(config.seed, config.seed + config.count)
    folders = [folder / f"seed-{seed}" for seed in seeds]
    total = config.steps * config.count
    with resumable(folder, lambda: config.write(folder)), watching(folders, total):
        found = dict(workers.run(functools.partial(_train_one, config, folder.absolute()), seeds))
    return [found[index] for index in range(config.count)]


def train_seeds(
    env_id: Env,
    algorithm: str = "ppo",
    seeds: int = 3,
    *,
    wrappers: Iterable[Any] = (),
    steps: int | None = None,
    n_envs: int | None = None,
    start: Path | str | None = None,
    seed: int = 0,
    jobs: int = 1,
    ray: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[Path]:
    """As `train`, for several seeds. Returns the paths of their exports.

    Args:
        env_id: A registered id, or a factory.
        algorithm: "ppo", "recurrent-ppo" or "sac".
        seeds: How many agents to train.
        wrappers: Gymnasium wrappers, innermost first.
        steps: Environment steps for each agent. By default, a number that suits the task.
        n_envs: Environments that step together, for each agent.
        start: An earlier run's folder or checkpoint, which each agent fine-tunes.
        seed: The first agent's. The others count up from it.
        jobs: Local processes that share the agents.
        ray: The address of a Ray cluster that does so instead.
        out: Where each agent gets a folder. By default, a new one under runs/.
        overwrite: Whether to replace an earlier run there.
        **options: The environment's.
    """
    workers, source = Workers(jobs, ray), simulated_source(env_id, wrappers)
    alone = {"threads": 1} if "threads" in source.options_type.model_fields else {}
    options = alone | (checked := source.options(options)).given()
    start = start and str(Path(start).absolute())
    options |= {"algorithm": algorithm, "n_envs": n_envs, "start": start}
    recipe = recipe_for(algorithm, source, checked, steps, bool(start))
    fields = {"steps": recipe.steps if steps is None else steps, "seed": seed, "count": seeds}
    config = SeedsConfig.of(source, options, algorithm="seeds", **fields)
    model, _ = training.prepare(source, steps=config.steps, seed=seed + seeds - 1, **options)
    assert model.env is not None
    model.env.close()
    check_reachable(workers, overwrite)
    first = _start_of(config)
    folder = config.begin(out or fresh_name(algorithm), overwrite, first.get("checkpoint"))
    config.inputs |= identify(first, {})
    return _run(config, folder, workers)


def resume(folder: Path, steps: int | None, jobs: int | None, ray: str | None) -> list[Path]:
    return _run(SeedsConfig.resumed(folder, steps), folder, Workers(jobs or 1, ray))
