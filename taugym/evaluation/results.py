"""What a comparison found."""

import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console, Group

from taugym.core.components import Component
from taugym.core.errors import UsageError, import_extra, unknown
from taugym.evaluation import columns
from taugym.evaluation.aggregates import aggregate
from taugym.evaluation.provenance import Provenance
from taugym.evaluation.statistics import Estimate
from taugym.evaluation.tables import Table
from taugym.evaluation.trial import Trial
from taugym.io.digests import digest
from taugym.robots.wheeled import Robot
from taugym.sim.plan_view import PlanView
from taugym.tasks.metrics import Metrics

# The columns that a narrow terminal loses in turn.
_SPARE = "steer", "centre", "hits", "clear", "decide", "IQM vs first", "by whole runs", "IQM %"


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


def _has(options: dict[str, Any], asked: dict[str, Any]) -> bool:
    return all(name in options and _is(options[name], value) for name, value in asked.items())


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
        provenance: The `version` and `commit` of the taugym that ran it. Old results have none.
    """

    env_id: str
    options: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)
    complete: bool = False
    maps: dict[str, dict[int, PlanView]] = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)
    provenance: Provenance | None = None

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

    def summary(self, runs: bool = False) -> list[dict[str, Any]]:
        """One row for each trial.

        Args:
            runs: One for each run of a folder of training seeds, in place of one for the folder.
        """
        return [
            _summary(each, group[0])
            for group in self.groups().values()
            for trial in group
            for each in (trial.each_run if runs else [trial])
        ]

    def episode_rows(self) -> Iterator[dict[str, Any]]:
        """One row for each episode, as in `results.csv`."""
        for run in (run for trial in self.trials for run in trial.each_run):
            for values, cause in zip(run.episodes.tolist(), run.causes, strict=True):
                yield run.labels | {"cause": cause} | dict(zip(run.columns, values, strict=True))

    def aggregate(self, metric: str = "success") -> list[dict[str, Any]]:
        """The mean and the IQM across training seeds, by a stratified bootstrap.

        There is a row for each policy in each setting, and for each over `all settings`.

        Args:
            metric: Anything that `Trial.mean` takes, such as `spl`.
        """
        return aggregate(self.groups(), metric)

    @property
    def has_runs(self) -> bool:
        """Whether a policy was a folder of training seeds."""
        return any(trial.runs for trial in self.trials)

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

    def text_tables(self) -> list[Table]:
        """The main table, and the one across training seeds if there are any."""
        form = columns.shown(self.trials), self.has_repeats
        sections = {
            title: [[trial.policy, *columns.cells(trial, group[0], *form)] for trial in group]
            for title, group in self.groups().items()
        }
        main = Table(["policy", *columns.headings(*form)], sections)
        return [main, columns.across_seeds(self.aggregate())] if self.has_runs else [main]

    def table(self, width: int = 200) -> Group:
        """The tables, for rich to print.

        Args:
            width: In characters. Columns that matter less are left out until the rest fit.
        """
        main, *others = (each.narrowed(width, _SPARE).rich() for each in self.text_tables())
        return Group(main, *["\nAcross training seeds"] * len(others), *others)

    def to_markdown(self) -> str:
        """The tables in GitHub's Markdown."""
        return "\n".join(table.markdown() for table in self.text_tables())

    def to_latex(self) -> str:
        """Each table as a `tabular`, which needs the package booktabs."""
        about = f"% {self.provenance}\n" if self.provenance else ""
        return about + "\n".join(table.latex() for table in self.text_tables())

    def to_dataframe(self, rows: str = "episodes") -> Any:
        """A pandas DataFrame.

        Args:
            rows: What each row is, as in the files: `episodes`, `summary`, `runs` or `aggregate`.
        """
        kinds: dict[str, Any] = {"episodes": self.episode_rows, "summary": self.summary}
        kinds |= {"runs": lambda: self.summary(runs=True), "aggregate": self.aggregate}
        if rows not in kinds:
            raise unknown("kind of rows", rows, kinds)
        return import_extra("pandas", "tables").DataFrame(kinds[rows]())

    def __str__(self) -> str:
        console = Console(file=(text := io.StringIO()), width=160, force_jupyter=False)
        console.print(self.table(console.width))
        return text.getvalue()

    __repr__ = __str__


def _summary(trial: Trial, baseline: Trial) -> dict[str, Any]:
    lead = Estimate(0.0, 0.0, 0.0) if trial is baseline else trial.difference(baseline)
    row = trial.labels | {"episodes": len(trial.episodes)}
    row |= trial.success.columns("success") | lead.columns("difference")
    row |= {name: trial.mean(name) for name in trial.means}
    row |= {"decision_time": trial.decision_time, "distinct_episodes": trial.distinct}
    return row | ({"runs": len(trial.runs)} if trial.runs else {})
