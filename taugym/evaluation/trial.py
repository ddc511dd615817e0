"""One policy's episodes under one setting, and their statistics."""

import dataclasses
import functools
import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.errors import UsageError, unknown
from taugym.evaluation.bootstrap import bootstrap
from taugym.evaluation.statistics import (
    Estimate,
    clustered_wilson,
    first_alike,
    paired_difference,
    wilson,
)
from taugym.tasks.metrics import Metrics

TIME_TO_GOAL = "time_to_goal"  # the mean of `seconds` over the successes


def same_figures(episodes: Array) -> IntArray:
    """For each episode, the index of the first with exactly its figures."""
    return first_alike(*(episodes[name] for name in episodes.dtype.names or () if name != "seed"))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


@dataclass
class Trial:
    """One policy under one setting of the swept options."""

    policy: str
    setting: dict[str, Any]
    episodes: Array  # one record for each seed, with the fields of the task's metrics
    decision_time: float  # seconds
    metrics: Metrics = field(repr=False)
    paths: dict[int, FloatArray] = field(default_factory=dict, repr=False)  # by seed
    # For each episode, the index of the first that is identical to it. None if all differ.
    same_as: IntArray | None = field(default=None, repr=False)
    digests: dict[str, str] | None = field(default=None, repr=False)  # of the options' files
    conditions: dict[str, Any] | None = field(default=None, repr=False)  # None in format 1
    replay: list[str] = field(default_factory=list, repr=False)  # a command, less its seed
    trajectories: Mapping[int, Array] = field(default_factory=dict, repr=False)  # by seed
    # An agent's layouts, by its own record: empty if it has none, and None if it is no agent.
    trained_on: list[str] | None = field(default=None, repr=False)
    training_seed: int | None = None  # if this is one of the `runs` of another trial
    # By training seed, for a folder of runs. `episodes` then holds each run's in turn.
    runs: dict[int, "Trial"] = field(default_factory=dict, repr=False)

    @property
    def each_run(self) -> list["Trial"]:
        """Its `runs`, or else itself."""
        return [*self.runs.values()] or [self]

    @property
    def seeds(self) -> IntArray:
        return self.each_run[0].episodes["seed"]

    @property
    def columns(self) -> tuple[str, ...]:
        """The fields of `episodes`."""
        return self.episodes.dtype.names or ()

    @property
    def labels(self) -> dict[str, Any]:
        """What a table's row starts with. An option gives way to a metric of the same name."""
        options = {f"{k} (option)" if k in self.columns else k: v for k, v in self.setting.items()}
        taken = {"policy", "episodes", *self.columns, *options}
        own = {f"{k} (parameter)" if k in taken else k: v for k, v in self.parameters.items()}
        run = {} if self.training_seed is None else {"training_seed": self.training_seed}
        return {"policy": self.policy} | options | own | run

    @property
    def parameters(self) -> dict[str, Any]:
        """Those in the policy's name, as a sweep puts them there."""
        return {k: _json_or_text(v) for k, v in re.findall(r"@(\w+)=([^@ ]*)", self.policy)}

    @property
    def _identities(self) -> IntArray:
        """For each seed, the index of the first on which every run did just the same."""
        if self.runs:
            return first_alike(*(run._identities for run in self.each_run))
        return np.arange(len(self.episodes)) if self.same_as is None else self.same_as

    @property
    def distinct(self) -> int:
        """How many different episodes there were. Intervals count only these."""
        return sum(len(np.unique(run._identities)) for run in self.each_run)

    @property
    def _successes(self) -> Array:
        """For each (run, seed)."""
        return self.episodes["success"].reshape(len(self.each_run), -1)

    @functools.cached_property
    def success(self) -> Estimate:
        """Across runs, the bootstrap's interval, widened to what the episodes alone leave open."""
        if not self.runs:
            return wilson(int(self.episodes["success"].sum()), len(self.episodes), self.distinct)
        own = clustered_wilson(self._successes, len(np.unique(self._identities)))
        return own.covering(bootstrap(self._successes.mean(axis=1, keepdims=True)))

    @property
    def failing_seeds(self) -> list[int]:
        """Those on which it failed, or any of its runs did."""
        return [int(seed) for seed in self.seeds[~self._successes.all(axis=0)]]

    @functools.cached_property
    def causes(self) -> Array:
        """Why each episode failed, as text. It is empty for a success."""
        names = self.metrics.causes
        rest = "other" if "timeout" in self.columns else "timeout"
        flags = [self.episodes[name].astype(bool) for name in ("success", *names)]
        return np.select(flags, ["", *names], rest).astype(object)

    @functools.cached_property
    def failures(self) -> dict[str, list[int]]:
        """The seed of each failed episode by its cause, with the commonest cause first."""
        seeds = self.episodes["seed"]
        found = {c: seeds[self.causes == c].tolist() for c in sorted(set(self.causes) - {""})}
        return dict(sorted(found.items(), key=lambda each: -len(each[1])))

    @property
    def means(self) -> list[str]:
        """What `mean` takes, apart from the seed and success."""
        own = [name for name in self.columns if name not in ("seed", "success")]
        return own + [TIME_TO_GOAL] * ("progress" in own and TIME_TO_GOAL not in own)

    def mean(self, name: str) -> float:
        """A column's mean. One such as `time_to_goal` is over the successes, and NaN without any.

        Args:
            name: A field of `episodes`, or `time_to_goal`.
        """
        if name not in (known := ("seed", "success", *self.means)):
            raise unknown("metric", name, known)
        derived, metric = name not in self.columns, self.metrics.measures.get(name)
        values = self.episodes["seconds" if derived else name]
        if derived or (metric and metric.of_successes):
            values = values[self.episodes["success"]]
        return float(values.mean()) if len(values) else math.nan

    def paired_with(self, other: "Trial") -> tuple[Array, Array, int]:
        """Each one's successes by (run, seed) on the seeds that both ran; and distinct pairs."""
        _, mine, theirs = np.intersect1d(self.seeds, other.seeds, return_indices=True)
        if not len(mine):
            raise UsageError(f"{self.policy} and {other.policy} ran no seed in common.")
        distinct = len(np.unique(first_alike(self._identities[mine], other._identities[theirs])))
        return self._successes[:, mine], other._successes[:, theirs], distinct

    def difference(self, other: "Trial") -> Estimate:
        """This success rate less the other's, on the seeds that both ran."""
        mine, theirs, distinct = self.paired_with(other)
        paired = paired_difference(mine.mean(axis=0), theirs.mean(axis=0), distinct)
        if not (self.runs or other.runs):
            return paired
        scores, baseline = (each.mean(axis=1, keepdims=True) for each in (mine, theirs))
        return paired.covering(bootstrap(scores, baseline=baseline))


def pooled(trials: Iterable[Trial]) -> list[Trial]:
    """With one trial in place of the consecutive runs of each folder."""
    found = []
    for _, group in itertools.groupby(trials, lambda t: (t.policy, repr(t.setting))):
        if (first := (own := [*group])[0]).training_seed is None:
            found += own
            continue
        whole: dict[str, Any] = {"same_as": None, "training_seed": None, "trajectories": {}}
        whole["episodes"] = np.concatenate([run.episodes for run in own])
        whole["decision_time"] = float(np.median([run.decision_time for run in own]))
        whole["runs"] = {run.training_seed: run for run in own}
        found.append(dataclasses.replace(first, **whole))
    return found
