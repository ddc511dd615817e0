"""What a comparison found."""

import functools
import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from taugym.core.arrays import Array, BoolArray, FloatArray, IntArray
from taugym.core.components import Component
from taugym.core.errors import UsageError, unknown
from taugym.evaluation.statistics import Estimate, first_alike, paired_difference, wilson
from taugym.io.digests import digest
from taugym.robots.wheeled import Robot
from taugym.sim.plan_view import PlanView
from taugym.tasks.metrics import Metrics


def _brief(name: str, value: Any) -> str:
    """A robot or a world as a title: short, and still unlike any other's."""
    if not isinstance(value, dict):
        return str(value)
    if name == "robot":
        value = {key: each for key, each in value.items() if each != getattr(Robot, key, None)}
    text = str(value)
    return text if len(text) <= 100 else f"{text[:60]}... #{digest(text)[:6]}"


def describe(setting: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_brief(name, value)}" for name, value in setting.items())


def _is(stored: Any, given: Any) -> bool:
    if isinstance(stored, list) and isinstance(given, list | tuple):
        return len(stored) == len(given) and all(map(_is, stored, given))
    if isinstance(given, list | tuple) and len(given) == 1:
        return _is(stored, given[0])
    if isinstance(given, str | Path):
        return stored in (str(given), str(Path(given).absolute()))
    if callable(given) or hasattr(given, "__dict__"):
        own = Component.of(given, "option") if isinstance(stored, str) else vars(given)
        return stored.value is given if isinstance(stored, Component) else stored == own
    return bool(stored == given)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _has(options: dict[str, Any], asked: dict[str, Any]) -> bool:
    return all(name in options and _is(options[name], value) for name, value in asked.items())


def same_figures(episodes: Array) -> IntArray:
    """For each episode, the index of the first with exactly its figures."""
    return first_alike(*(episodes[name] for name in episodes.dtype.names or () if name != "seed"))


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
        return {"policy": self.policy} | options | own

    @property
    def parameters(self) -> dict[str, Any]:
        """Those in the policy's name, as a sweep puts them there."""
        return {k: _json_or_text(v) for k, v in re.findall(r"@(\w+)=([^@ ]*)", self.policy)}

    @property
    def _identities(self) -> IntArray:
        return np.arange(len(self.episodes)) if self.same_as is None else self.same_as

    @property
    def distinct(self) -> int:
        """How many different episodes there were. Intervals count only these."""
        return len(np.unique(self._identities))

    @property
    def success(self) -> Estimate:
        return wilson(int(self.episodes["success"].sum()), len(self.episodes), self.distinct)

    @property
    def failing_seeds(self) -> list[int]:
        return [int(seed) for seed in self.episodes["seed"][~self.episodes["success"]]]

    def mean(self, name: str) -> float:
        """A column's mean. One such as `time_to_grasp` is over the successes, and NaN without any.

        Args:
            name: A field of `episodes`.
        """
        if name not in self.columns:
            raise unknown("metric", name, self.columns)
        values, metric = self.episodes[name], self.metrics.measures.get(name)
        values = values[self.episodes["success"]] if metric and metric.of_successes else values
        return float(values.mean()) if len(values) else math.nan

    def paired_with(self, other: "Trial") -> tuple[BoolArray, BoolArray, int]:
        """Each trial's successes on the seeds that both ran, and how many pairs are distinct."""
        _, mine, theirs = np.intersect1d(
            self.episodes["seed"], other.episodes["seed"], return_indices=True
        )
        if not len(mine):
            raise UsageError(f"{self.policy} and {other.policy} ran no seed in common.")
        distinct = len(np.unique(first_alike(self._identities[mine], other._identities[theirs])))
        return self.episodes["success"][mine], other.episodes["success"][theirs], distinct

    def difference(self, other: "Trial") -> Estimate:
        """This success rate less the other's, on the seeds that both ran."""
        return paired_difference(*self.paired_with(other))


@dataclass
class Results:
    """Print it for a table, or take one trial with `results.trial("ppo", layout="L")`.

    Args:
        env_id: The environment's id, or its factory's name.
        options: The environment's, that all trials share.
        trials: One for each policy and setting of the swept options.
        complete: Whether every trial that was asked for finished.
        maps: The worlds that the report draws, by the setting's title and then the seed.
        wrappers: Their names, innermost first.
    """

    env_id: str
    options: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)
    complete: bool = False
    maps: dict[str, dict[int, PlanView]] = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)

    def trial(self, policy: str, **setting: Any) -> Trial:
        """The one trial of a policy that has these options.

        Args:
            policy: Its name.
            setting: Enough of the swept options and parameters to tell one, each as it was given.
        """
        own = [trial for trial in self.trials if f"{trial.policy}@".startswith(f"{policy}@")]
        if not own:
            raise unknown("policy", policy, (trial.policy for trial in self.trials))
        found = [t for t in own if _has(t.parameters | self.options | t.setting, setting)]
        found = [trial for trial in found if trial.policy == policy] or found
        if len(found) != 1:
            settings = "; ".join(describe(t.parameters | t.setting) for t in own) or "none"
            raise UsageError(f"{len(found)} trials of {policy} match. Its settings: {settings}.")
        return found[0]

    def groups(self) -> dict[str, list[Trial]]:
        """The trials of each setting. The first is the baseline for paired differences."""
        groups: dict[str, list[Trial]] = {}
        for trial in self.trials:
            groups.setdefault(describe(trial.setting), []).append(trial)
        return groups

    def summary(self) -> list[dict[str, Any]]:
        """One row for each trial, ready for `pandas.DataFrame`."""
        return [_summary(trial, group[0]) for group in self.groups().values() for trial in group]

    @property
    def metrics(self) -> Metrics:
        """Of all the trials together, since swept tasks may each have their own."""
        measures = {k: v for trial in self.trials for k, v in trial.metrics.measures.items()}
        success = "; or ".join(dict.fromkeys(trial.metrics.success for trial in self.trials))
        return Metrics(measures, {}, "", success)

    @functools.cached_property
    def has_repeats(self) -> bool:
        """Whether some seeds gave identical episodes. Ask only once all trials are in."""
        return any(trial.distinct < len(trial.episodes) for trial in self.trials)

    def headings(self) -> list[str]:
        own = (measure.heading for measure in self.metrics.shown.values())
        distinct = ["distinct\nepisodes"] * self.has_repeats
        return ["success %\n[95% CI]", *distinct, "vs first\n[95% CI]", *own, "time\nµs"]

    def cells(self, trial: Trial, baseline: Trial) -> Iterator[str]:
        """A trial's figures as text, under the `headings`.

        Args:
            trial: The row's.
            baseline: The trial whose success rate it is set against, on the seeds that both ran.
        """
        yield "{:.1f} [{:.0f}, {:.0f}]".format(*(100 * each for each in trial.success))
        if self.has_repeats:
            yield f"{trial.distinct} of {len(trial.episodes)}"
        lead = (round(100 * each) for each in trial.difference(baseline))
        yield "" if trial is baseline else "{:+d} [{:d}, {:d}]".format(*lead)
        for name, measure in self.metrics.shown.items():
            mean = trial.mean(name) if name in trial.metrics.measures else math.nan
            text = f"{100 * mean:.0f}" if measure.kind == "flag" else f"{mean:.2f}"
            yield "" if math.isnan(mean) else text
        yield f"{1e6 * trial.decision_time:.0f}"

    def table(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
        table.add_column("policy", overflow="fold")
        for heading in self.headings():
            table.add_column(Text(heading), justify="right", no_wrap=True)
        for title, group in self.groups().items():
            if title:
                table.add_row(Text(title, "bold"))
            for trial in group:
                table.add_row(Text(trial.policy), *map(Text, self.cells(trial, group[0])))
            table.add_section()
        return table

    def __str__(self) -> str:
        console = Console(file=(text := io.StringIO()), width=120, force_jupyter=False)
        console.print(self.table())
        return text.getvalue()

    __repr__ = __str__


def _summary(trial: Trial, baseline: Trial) -> dict[str, Any]:
    row = trial.labels | {"episodes": len(trial.episodes)}
    lead = Estimate(0.0, 0.0, 0.0) if trial is baseline else trial.difference(baseline)
    for name, estimate in (("success", trial.success), ("difference", lead)):
        row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    row |= {name: trial.mean(name) for name in trial.columns if name not in ("seed", "success")}
    return row | {"decision_time": trial.decision_time, "distinct_episodes": trial.distinct}
