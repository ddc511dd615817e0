"""A comparison's folder: JSON for taugym, CSV for spreadsheets, and HTML for people."""

import csv
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from taugym.core.errors import UsageError
from taugym.envs.sources import env_source
from taugym.evaluation.provenance import Provenance
from taugym.evaluation.report import render_report
from taugym.evaluation.results import Results
from taugym.evaluation.trajectories import StoredTrajectories, TrajectoryFile
from taugym.evaluation.trial import Trial, pooled, same_figures
from taugym.io.files import read_json, replacing, write_text
from taugym.tasks.metrics import NEW_IN_FORMAT_3, Metrics

RESULT_FILES: tuple[str, ...] = "results.json", "results.csv", "summary.csv", "report.html"
RESULT_FILES += "table.md", "table.tex", "runs.csv", "aggregate.csv"


class _StoredTrial(BaseModel):
    policy: str
    setting: dict[str, Any]
    decision_time: float
    episodes: dict[str, list[bool | int | float]]  # by column
    same_as: list[int] | None = None
    digests: dict[str, str] | None = None
    conditions: dict[str, Any] | None = None  # these two are new in format 2
    metrics: Metrics | None = None
    training_seed: int | None = None  # these three are new in format 3
    trained_on: list[str] | None = None
    trajectories: list[TrajectoryFile] = []


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")  # a user's metric may be infinite

    format: Literal[1, 2, 3]
    provenance: Provenance | None = None
    env_id: str
    wrappers: list[str] = []
    options: dict[str, Any]
    complete: bool
    trials: list[_StoredTrial]


def _cell(value: Any) -> Any:
    if isinstance(value, bool | float):
        return "" if math.isnan(value) else f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_csv(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow(map(_cell, row))
            writer.writerow(map(_cell, row.values()))


def _filled(rows: Iterable[dict[str, Any]], names: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Swept tasks may have different columns."""
    blank = dict.fromkeys(names, "")
    return (blank | row for row in rows)


def _stored(trial: Trial) -> _StoredTrial:
    episodes = {name: trial.episodes[name].tolist() for name in trial.columns}
    same_as = None if trial.same_as is None else trial.same_as.tolist()
    files = trial.trajectories.files if isinstance(trial.trajectories, StoredTrajectories) else []
    plain = {"episodes": episodes, "same_as": same_as, "trajectories": files}
    return _StoredTrial.model_validate(vars(trial) | plain)


def save_results(results: Results, folder: Path) -> None:
    runs = [run for trial in results.trials for run in trial.each_run]
    trials = [_stored(run) for run in runs]
    stored = _Stored.model_validate(vars(results) | {"format": 3, "trials": trials})
    columns = [name for run in runs for name in run.labels]
    columns += [*(name for run in runs for name in run.columns), "cause"]
    write_csv(folder / "results.csv", _filled(results.episode_rows(), columns))
    tables = {"summary.csv": results.summary()}
    if results.has_runs:
        scores = [name for name in ("success", "spl") if all(name in t.columns for t in runs)]
        tables["runs.csv"] = results.summary(runs=True)
        tables["aggregate.csv"] = [row for name in scores for row in results.aggregate(name)]
    for name, rows in tables.items():
        write_csv(folder / name, _filled(rows, (column for row in rows for column in row)))
    write_text(folder / "table.md", results.to_markdown())
    write_text(folder / "table.tex", results.to_latex())
    write_text(folder / "report.html", render_report(results))
    write_text(folder / "results.json", stored.model_dump_json())  # last, as it marks the end


def load_results(folder: Path | str) -> Results:
    """The figures of a saved comparison. Its maps are only in the report.

    Args:
        folder: What was `out`. None of the code that the comparison ran is needed.
    """
    path = Path(folder, "results.json")
    if not path.is_file():
        raise UsageError(f"{folder} holds no results.json, so it is not a saved comparison.")
    stored, trials = read_json(path, _Stored), []
    for trial in stored.trials:
        if not (metrics := trial.metrics):
            metrics = env_source(stored.env_id).batch_type.metrics
            known = {k: v for k, v in metrics.measures.items() if k not in NEW_IN_FORMAT_3}
            metrics = metrics._replace(measures=known)
        fields = (episode := metrics.episode).names or ()
        if missing := [name for name in fields if name not in trial.episodes]:
            raise UsageError(f"{path}: the episodes of {trial.policy} lack {', '.join(missing)}.")
        episodes = np.array(list(zip(*map(trial.episodes.get, fields), strict=True)), episode)
        same_as = None if trial.same_as is None else np.array(trial.same_as)
        if same_as is not None and len(same_as) != len(episodes):
            raise UsageError(f"{path}: same_as of {trial.policy} must have one entry an episode.")
        # Results without digests did not mark repeats, which only a user's world could give.
        if trial.digests is None and (stored.options | trial.setting).get("world"):
            same_as = same_figures(episodes)
        read: dict[str, Any] = {"episodes": episodes, "metrics": metrics, "same_as": same_as}
        read["trajectories"] = StoredTrajectories(Path(folder), trial.trajectories)
        trials.append(Trial(**dict(trial) | read))
    found = stored.env_id, stored.options, pooled(trials), stored.complete
    return Results(*found, wrappers=stored.wrappers, provenance=stored.provenance)
