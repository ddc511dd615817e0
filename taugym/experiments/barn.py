"""The BARN Challenge's protocol, on a folder of its worlds."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from taugym.api.comparing import Request
from taugym.core.errors import UsageError
from taugym.envs.corridor import CorridorOptions
from taugym.evaluation.results import Results
from taugym.evaluation.statistics import wilson
from taugym.evaluation.storage import write_csv
from taugym.evaluation.trial import Trial
from taugym.experiments import Rows
from taugym.io.digests import digest
from taugym.tasks.barn import GOAL, GOAL_RADIUS, START, TIME_LIMIT

PROTOCOL = {
    "route": [START, GOAL],
    "start_noise": False,
    "goal_radius": GOAL_RADIUS,
    "control": "turn+speed",
    "task": "taugym.tasks.barn:Barn",
}
RUNS_FILE = "barn.csv"
_CELL, _CORNER, _TOP_SPEED = 0.15, (-4.575, 5.075), 2.0


def optimal_time(path_file: Path) -> float:
    """Seconds along a world's reference path at the Jackal's top speed."""
    try:
        points = np.vstack([START, np.load(path_file) * _CELL + _CORNER, GOAL])
    except (ValueError, TypeError, EOFError) as error:
        raise UsageError(f"{path_file} is not an array of cells (i, j): {error}") from None
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / _TOP_SPEED)


def score(success: bool, seconds: float, optimal: float) -> float:
    return success * optimal / min(max(seconds, 2 * optimal), 8 * optimal)


def _numbered(folder: Path, kind: str, suffix: str) -> dict[int, Path]:
    """The files such as `world_3.world`, by their numbers."""
    found: dict[int, Path] = {}
    for path in sorted(folder.rglob(f"{kind}_*{suffix}")):
        # The challenge keeps DynaBARN's worlds beside BARN's, under the same names.
        dynamic = any(name.lower() == "dynabarn" for name in path.relative_to(folder).parts)
        if not dynamic and (match := re.fullmatch(rf"{kind}_(\d+)", path.stem)):
            first = found.setdefault(int(match[1]), path)
            if first != path and digest(first) != digest(path):
                raise UsageError(f"{first} and {path} differ. Give a folder with only one of them.")
    return found


def optimal_times(folder: Path) -> dict[str, float]:
    """For each world's file, in the order of their numbers."""
    worlds, paths = _numbered(folder, "world", ".world"), _numbered(folder, "path", ".npy")
    if not worlds or folder.resolve().name.lower() == "dynabarn":
        raise UsageError(
            f"{folder} holds no BARN worlds. Expected world_0.world and path_0.npy; "
            "DynaBARN's moving obstacles are not simulated."
        )
    for number in sorted(worlds.keys() - paths.keys()):
        raise UsageError(f"{worlds[number]} has no path_{number}.npy, which its score needs.")
    return {str(worlds[n].absolute()): optimal_time(paths[n]) for n in sorted(worlds)}


def _row(policy: str, runs: list[dict[str, Any]], trials: list[Trial]) -> dict[str, object]:
    own = [each for each in runs if each["policy"] == policy]
    distinct = sum(trial.distinct for trial in trials if trial.policy == policy)
    success = wilson(sum(each["success"] for each in own), len(own), distinct)
    return {
        "policy": policy,
        "runs": len(own),
        "success %": "{:.0f} [{:.0f}, {:.0f}]".format(*np.multiply(success, 100)),
        "distinct": distinct,
        "hits": sum(each["collision"] for each in own),
        "timeouts": sum(each["timeout"] for each in own),
        "score": f"{np.mean([each['score'] for each in own]):.4f}",
    }


def measure(
    folder: Path, policies: Iterable[Any], out: Path, episodes: int = 1, **given: Any
) -> tuple[Results, list[dict[str, Any]]]:
    """The comparison, and a row for each run. `given` goes to `taugym.compare`."""
    for name in given.keys() & {*PROTOCOL, "world", "max_episode_steps"}:
        raise UsageError(f"The protocol fixes {name}.")
    optimal = optimal_times(folder)
    rate = CorridorOptions.checked({name: given[name] for name in given.keys() & {"rate"}}).rate
    given["max_episode_steps"] = math.ceil(2 * TIME_LIMIT * rate) + 1  # the task ends it sooner
    given |= PROTOCOL | {"sweep": {"world": list(optimal)}, "out": out}
    results = Request("TTTCorridor-v0", policies, episodes, **given).run([RUNS_FILE])
    runs: list[dict[str, Any]] = [
        {"policy": trial.policy, "world": Path(trial.setting["world"]).stem}
        | {name: episode[name].item() for name in ("success", "collision", "timeout")}
        | {"seconds": episode["clock"].item()}
        | {"score": score(episode["success"], episode["clock"], optimal[trial.setting["world"]])}
        for trial in results.trials
        for episode in trial.episodes
    ]
    write_csv(out / RUNS_FILE, runs)
    return results, runs


def run(folder: Path, policies: Iterable[Any], out: Path, episodes: int = 1, **given: Any) -> Rows:
    """A row for each policy, of what `measure` finds."""
    results, runs = measure(folder, policies, out, episodes, **given)
    policies = dict.fromkeys(trial.policy for trial in results.trials)
    return [_row(policy, runs, results.trials) for policy in policies]
