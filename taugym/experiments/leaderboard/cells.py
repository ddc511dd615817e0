"""Chooses the leaderboard's cells, and measures one."""

import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taugym.agents.layouts import layouts_of
from taugym.api.comparing import Request
from taugym.core.errors import UsageError, unknown
from taugym.envs.sources import env_source
from taugym.evaluation.statistics import wilson
from taugym.evaluation.trial import TIME_TO_GOAL, Trial
from taugym.experiments import barn
from taugym.experiments.leaderboard.board import FILE, Entry, Key
from taugym.experiments.leaderboard.suites import BARN, SUITES, Column, Suite
from taugym.io.digests import digest
from taugym.io.files import check_shared

_KINDS = "section", "column", "policy"


class Cell(NamedTuple):
    suite: Suite
    column: Column
    policy: str
    episodes: int
    worlds: Path | None = None  # the warehouse's file, or BARN's folder

    @property
    def key(self) -> Key:
        return self.suite.name, self.column.name, self.policy

    @property
    def options(self) -> dict[str, Any]:
        """For BARN, less its protocol."""
        has_world = self.worlds and self.column.name != BARN
        return self.column.options | ({"world": self.worlds} if has_world else {})


def folder_of(key: Key) -> Path:
    """Of a cell's own comparison, within the leaderboard's."""
    section, column, policy = key
    safe = re.sub(r"[^\w-]+", "_", policy)[-60:]
    return Path("cells", section, column, safe if safe == policy else f"{safe}-{digest(policy)}")


def chosen(only: Sequence[str], own: Sequence[str], episodes: int | None) -> list[Cell]:
    """Those that have one of the named sections, one of the columns and one of the policies."""
    cells = [
        Cell(suite, column, policy, episodes or suite.seeds)
        for suite in SUITES
        for column in suite.columns
        for policy in dict.fromkeys([*suite.policies, *own])
    ]
    known = {kind: [cell.key[at] for cell in cells] for at, kind in enumerate(_KINDS)}
    asked: dict[int, set[str]] = {}
    for word in only:
        kind, _, rest = word.partition("=")
        kinds, name = ([kind], rest) if kind in known else (_KINDS, word)
        if not (found := [each for each in kinds if name in known[each]]):
            raise unknown(" or ".join(kinds), name, (n for each in kinds for n in known[each]))
        if len(found) > 1:
            raise UsageError(f"Write {' or '.join(f'{k}={name}' for k in found)} to say which.")
        asked.setdefault(_KINDS.index(found[0]), set()).add(name)
    cells = [cell for cell in cells if all(cell.key[at] in names for at, names in asked.items())]
    if not cells:
        raise UsageError(
            f"No cell has all of {', '.join(only)}. To enter a policy in a section that lacks it, "
            "also give it as --policy."
        )
    return cells


def _mean(trials: list[Trial], name: str) -> float | None:
    """Over all their episodes, or their successes for the time to the goal."""
    if name not in trials[0].means:
        return None
    counted = [t.episodes["success"].sum() if name == TIME_TO_GOAL else 1 for t in trials]
    total = sum(t.mean(name) * count for t, count in zip(trials, counted, strict=True) if count)
    return float(total / sum(counted)) if any(counted) and math.isfinite(total) else None


def measure(cell: Cell, out: Path, **job: Any) -> Entry:
    """It goes on from whatever its folder holds. `job` is for `taugym.compare`."""
    check_shared(out / FILE)
    began, env_id, score = time.process_time(), cell.column.env_id, None
    given: dict[str, Any] = {"out": out / folder_of(cell.key), "resume": True}
    given |= job | cell.options
    if cell.worlds and cell.column.name == BARN:
        each = math.ceil(cell.episodes / len(barn.optimal_times(cell.worlds)))
        results, runs = barn.measure(cell.worlds, [cell.policy], episodes=each, **given)
        score = float(np.mean([run["score"] for run in runs]))
    else:
        results = Request(env_id, [cell.policy], cell.episodes, **given).run()
    trials, first = results.trials, results.trials[0]
    won, success = np.concatenate([t.episodes["success"] for t in trials]), first.success
    if len(trials) > 1:
        success = wilson(int(won.sum()), len(won), sum(trial.distinct for trial in trials))
    layouts = set() if cell.worlds else layouts_of(env_source(env_id).options(cell.options))
    return Entry(
        key=cell.key,
        episodes=cell.episodes,
        runs=len(trials) * len(first.seeds),
        success=success,
        spl=_mean(trials, "spl"),
        seconds=_mean(trials, TIME_TO_GOAL),
        score=score,
        trained_on=first.trained_on if layouts or cell.worlds else None,
        familiar=bool(layouts.intersection(first.trained_on or ())),
        provenance=results.provenance,
        cpu_seconds=round(time.process_time() - began, 1),
    )
