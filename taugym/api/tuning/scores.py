"""Runs sets of parameter values on the same seeds, and ranks them."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from taugym.api.parameters import written
from taugym.api.tuning.log import Score, TuningLog
from taugym.core.arrays import BoolArray, FloatArray, IntArray
from taugym.core.policy import Policy
from taugym.core.workers import Workers
from taugym.envs.batch import BatchedEnv
from taugym.envs.sources import EnvSource
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.rollouts import drive
from taugym.evaluation.shards import Shard
from taugym.evaluation.statistics import Estimate, first_alike, wilson

TIE_BREAKS = "time", "reward"


class Candidate(NamedTuple):
    """A set of values, with its scores in each setting."""

    values: dict[str, Any]  # none for the start
    scores: list[Score]

    @property
    def successes(self) -> BoolArray:
        return np.array([each == "1" for score in self.scores for each in score.successes])

    @property
    def distinct(self) -> int:
        return sum(each.distinct for each in self.scores)

    @property
    def success(self) -> Estimate:
        return wilson(int(self.successes.sum()), len(self.successes), self.distinct)

    @property
    def seconds(self) -> float:
        """The mean of the successes."""
        return sum(each.seconds for each in self.scores) / (int(self.successes.sum()) or math.nan)

    @property
    def reward(self) -> float:
        """The mean, or NaN if the policy refused the values."""
        return float(np.array([s.reward for s in self.scores], float).sum()) / len(self.successes)

    def rank(self, tie_break: str) -> tuple[float, ...]:
        """Less is better. Where nothing succeeds, the reward still shows the way."""
        time = round(self.seconds, 9) if tie_break == "time" else 0
        return tuple(np.nan_to_num([-self.success.value, time, -self.reward], nan=math.inf))


def _totals(batch: BatchedEnv, policy: Policy, seeds: IntArray) -> FloatArray:
    """Each episode's success, seconds and reward."""
    found = np.zeros((3, len(seeds)))
    next(steps := drive(batch, policy, seeds))
    for running, outcomes in steps:
        found[0, running] = outcomes["is_success"]
        found[1, running] += batch.metrics.seconds(outcomes, batch.period)
        found[2, running] += outcomes["reward"]
    return found


def _run(shard: Shard, kept: dict[Any, BatchedEnv] | None = None) -> FloatArray:
    """`kept` holds this process's batches from one trial to the next."""
    count = len(shard.seeds) if shard.source.is_native else 1
    try:
        with contextlib.ExitStack() as stack:
            if not (batch := (kept or {}).get(key := (id(shard.options), count))):
                batch = shard.source(count, **shard.options)
                stack.callback(batch.close) if kept is None else kept.update({key: batch})
            try:
                policy = shard.make(batch)
            except ValueError:  # the start has loaded, so the policy refuses these values
                return np.full((3, len(shard.seeds)), [[0], [0], [math.nan]])
            turns = shard.seeds.reshape(-1, count if getattr(policy, "batched", False) else 1)
            return np.hstack([_totals(batch, policy, some) for some in turns])
    except Exception as error:
        error.add_note(f"This happened while running {shard.title}.")
        raise


def _score(parts: list[FloatArray]) -> Score:
    success, seconds, reward = totals = np.hstack(parts)
    return Score(
        successes="".join(map(str, success.astype(int))),
        seconds=seconds[success > 0].sum(),
        reward=reward.sum() if np.isfinite(reward).all() else None,
        distinct=len(np.unique(first_alike(*totals))),
    )


class Scorer:
    """Runs only what the log lacks, so that a search resumes by starting again.

    Args:
        source: Of the environments.
        comparison: Of the one policy, which has checked the settings.
        workers: Who does the work.
        log: It gets each candidate's scores as soon as they are whole.
        advance: The progress bar's.
    """

    def __init__(
        self,
        source: EnvSource,
        comparison: Comparison,
        workers: Workers,
        log: TuningLog,
        advance: Callable[..., None],
    ) -> None:
        self._source, self._workers, self._log, self._advance = source, workers, log, advance
        [(self._name, self._make)], self._settings = (
            comparison.policies.items(),
            comparison.settings,
        )
        alone = not workers.serial and "threads" in source.options_type.model_fields
        threads = {"threads": 1} if alone else {}
        self._options = {
            title: threads | each.own_options[self._name] for title, each in self._settings.items()
        }
        self._batches: dict[Any, BatchedEnv] = {}

    def _shards(self, values: dict[str, Any], seeds: IntArray) -> list[list[Shard]]:
        found, make = [], functools.partial(self._make, **values)
        for title, setting in self._settings.items():
            about = f"{self._name}{written(values)} {title}".strip(), self._source
            parts = np.array_split(seeds, math.ceil(len(seeds) / setting.shard_size))
            found.append(
                [Shard(*about, self._options[title], make, p, False, False) for p in parts]
            )
        return found

    def __call__(
        self, tried: Sequence[dict[str, Any]], seeds: IntArray, note: str
    ) -> list[Candidate]:
        keys, scores = [f"{seeds[0]}{written(values)}" for values in tried], self._log.scores
        left = {
            k: self._shards(v, seeds) for k, v in zip(keys, tried, strict=True) if k not in scores
        }
        self._advance((len(tried) - len(left)) * len(seeds) * len(self._settings), note)
        work = [(key, shard) for key in left for own in left[key] for shard in own]
        run = functools.partial(_run, kept=self._batches if self._workers.serial else None)
        done: dict[int, FloatArray] = {}
        for index, totals in self._workers.run(run, [shard for _, shard in work]):
            key, shard = work[index]
            done[id(shard)] = totals
            if all(id(each) in done for own in left[key] for each in own):
                scores[key] = [_score([done[id(each)] for each in own]) for own in left[key]]
                self._log.save()
            self._advance(len(shard.seeds))
        return [Candidate(values, scores[key]) for key, values in zip(keys, tried, strict=True)]

    def close(self) -> None:
        while self._batches:
            self._batches.popitem()[1].close()
