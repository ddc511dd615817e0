"""A comparison's figures as the text of its tables."""

import math
from collections.abc import Iterator
from typing import Any

from taugym.evaluation.aggregates import ALL
from taugym.evaluation.tables import Table
from taugym.evaluation.trial import TIME_TO_GOAL, Trial
from taugym.tasks.metrics import Metric

_TO_GOAL = Metric("seconds", "last", "to goal\ns", "Mean time of the episodes that succeeded.")
_SHORT = {"hit_wall": "wall", "hit_obstacle": "obstacle", "hit_person": "person"}


def shown(trials: list[Trial]) -> dict[str, Metric]:
    """The metrics that have a heading. Swept tasks may each have their own."""
    found = {}
    for trial in trials:
        for name, measure in trial.metrics.shown.items():
            found[name] = measure
            if name == "collision" and TIME_TO_GOAL in trial.means:
                found.setdefault(TIME_TO_GOAL, _TO_GOAL)
    return found


def headings(measures: dict[str, Metric], repeats: bool) -> list[str]:
    own, distinct = (each.heading for each in measures.values()), ["distinct\nepisodes"] * repeats
    return ["success %\n[95% CI]", *distinct, "vs first\n[95% CI]", *own, "decide\nµs", "failures"]


def cells(
    trial: Trial, baseline: Trial, measures: dict[str, Metric], repeats: bool
) -> Iterator[str]:
    yield "{:.1f} [{:.0f}, {:.0f}]".format(*(100 * each for each in trial.success))
    if repeats:
        yield f"{trial.distinct} of {len(trial.episodes)}"
    if trial is baseline:
        yield ""
    else:
        yield "{:+d} [{:d}, {:d}]".format(*(round(100 * x) for x in trial.difference(baseline)))
    for name, measure in measures.items():
        mean = trial.mean(name) if name in trial.means else math.nan
        text = f"{100 * mean:.0f}" if measure.kind == "flag" else f"{mean:.2f}"
        yield "" if math.isnan(mean) else f"{mean:.3f}" if name == "spl" else text
    yield f"{1e6 * trial.decision_time:.0f}"
    counts = (f"{_SHORT.get(k, k)} {len(seeds)}" for k, seeds in trial.failures.items())
    yield ", ".join(counts).replace("_", " ")


def across_seeds(rows: list[dict[str, Any]]) -> Table:
    """Of `aggregate`'s rows for success."""

    def cell(row: dict[str, Any], name: str) -> str:
        value, low, high = (100 * row[f"{name}{end}"] for end in ("", "_low", "_high"))
        text = f"{value:+.1f}" if "difference" in name else f"{value:.1f}"
        return text if math.isnan(low) else f"{text} [{low:.1f}, {high:.1f}]"

    names = {"mean": "mean %", "iqm": "IQM %", "difference": "mean vs first"}
    names["iqm_difference"] = "IQM vs first"
    sections: dict[str, list[list[str]]] = {}
    for row in rows:
        own = sections.setdefault(row["setting"], [])
        texts = (cell(row, name) if own or "difference" not in name else "" for name in names)
        whole = cell(row, "whole_runs") if row["setting"] == ALL else ""
        own.append([row["policy"], str(row["runs"]), *texts, whole])
    titles = (f"{title}\n[95% CI]" for title in (*names.values(), "by whole runs"))
    table = Table(["policy", "runs", *titles], sections)
    return table if ALL in sections else table.without("by whole runs")
