"""Runs every policy on the same seeds, under every setting of a sweep."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.core.errors import UsageError
from taugym.core.policy import Policy
from taugym.core.progress import progress_bar
from taugym.core.seeds import MAX_SEED
from taugym.envs.adapters import simulated_type
from taugym.envs.batch import Batch
from taugym.evaluation.results import Results, Trial, describe
from taugym.evaluation.rollouts import decision_time, measure

MAX_EPISODES = 1_000_000  # in one comparison, over all policies and settings
_SEEDS_WITH_PATHS, _MAPS = 256, 4

# Policies are made for each setting, since options such as the field of view can change them.
PolicyMaker = Callable[[Batch], Policy]


class Comparison:
    """Checks everything on creation, so that a mistake shows before the long work starts."""

    def __init__(
        self,
        env_id: str,
        policies: Mapping[str, PolicyMaker],
        episodes: int,
        seed: int,
        sweep: Mapping[str, Iterable[Any]],
        options: dict[str, Any],
    ) -> None:
        self._batch_type, self._policies, self._options = simulated_type(env_id), policies, options
        if not policies:
            raise UsageError("There is no policy to compare; name at least one.")
        if not isinstance(episodes, int | np.integer) or episodes < 1:
            raise UsageError(f"episodes must be a whole number of at least 1, not {episodes!r}.")
        if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED - episodes:
            raise UsageError(f"The first seed must be a whole number from 0 up, not {seed!r}.")
        values = {name: _sweep_values(name, given, options) for name, given in sweep.items()}
        total = (
            int(episodes) * len(policies) * int(np.prod([*map(len, values.values())], dtype=float))
        )
        if total > MAX_EPISODES:
            raise UsageError(f"That is {total:,} episodes in all; the limit is {MAX_EPISODES:,}.")
        self._seeds = np.arange(episodes, dtype=np.int64) + seed
        self._settings: dict[str, dict[str, Any]] = {}
        for combination in itertools.product(*values.values()):
            setting = dict(zip(values, combination, strict=True))
            with contextlib.closing(self._batch_type(1, **options, **setting)) as batch:
                for make in policies.values():
                    make(batch)
                given = batch.options.given()
            setting = {name: given[name] for name in values}
            self._settings[describe(setting)] = setting
        self.results = Results(env_id, {name: given[name] for name in options})

    def run(self) -> None:
        """Fill `results`. If this is interrupted, they hold the trials that finished."""
        total = len(self._settings) * len(self._policies) * len(self._seeds)
        with progress_bar("Comparing", total) as advance:
            for title, setting in self._settings.items():
                options = self._options | setting
                room = self._batch_type.options_type.checked(options).useful_batch_size
                batch = self._batch_type(min(room, len(self._seeds)), **options)
                with contextlib.closing(batch):
                    trials = []
                    for name, make in self._policies.items():
                        advance(0, f"{name} {title}")
                        trials.append(self._run_trial(name, setting, batch, make(batch), advance))
                        self.results.trials.append(trials[-1])
                    self.results.maps[title] = {
                        seed: _map_of(batch, seed) for seed in _telling_seeds(trials)
                    }
        self.results.complete = True

    def _run_trial(
        self,
        name: str,
        setting: dict[str, Any],
        batch: Batch,
        policy: Policy,
        advance: Callable[[int], None],
    ) -> Trial:
        size = batch.count if getattr(policy, "batched", False) else 1
        parts = []
        paths: dict[int, FloatArray] = {}
        try:
            for start in range(0, len(self._seeds), size):
                seeds: IntArray = self._seeds[start : start + size]
                episodes, driven = measure(batch, policy, seeds, advance)
                parts.append(episodes)
                if start < _SEEDS_WITH_PATHS:
                    paths.update(zip(seeds.tolist(), driven, strict=True))
        except Exception as error:
            error.add_note(f"This happened while running {name} {describe(setting)}".strip() + ".")
            raise
        batch.reset(batch.everyone[:1], self._seeds[:1])
        for _ in range(5):  # some perceptions show nothing at first
            batch.observe(batch.everyone[:1])
            batch.act(batch.everyone[:1], np.zeros((1, *batch.action_space.shape)))
        seen = batch.observe(batch.everyone[:1])[0]
        waited = decision_time(policy, {key: value[0] for key, value in seen.items()})
        return Trial(name, setting, np.concatenate(parts), waited, paths)


def _sweep_values(name: str, given: Iterable[Any], options: dict[str, Any]) -> list[Any]:
    if name in options:
        raise UsageError(f"{name} is both set and swept; give it once.")
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise UsageError(f"The sweep over {name} has no values.")
    return values


def _telling_seeds(trials: list[Trial]) -> list[int]:
    """The first seed, and those on which the policies that usually succeed failed."""
    seeds = [seed for seed in trials[0].paths if all(seed in trial.paths for trial in trials)]
    surprise = sum(~t.episodes["success"][: len(seeds)] * t.success.value for t in trials)
    others = [seeds[index] for index in np.argsort(-np.asarray(surprise), kind="stable") if index]
    return sorted([seeds[0], *others[: _MAPS - 1]])


def _map_of(batch: Batch, seed: int) -> Any:
    batch.reset(batch.everyone[:1], np.array([seed]))
    return batch.plan_view(0)
