"""Finds the runs in a folder from `train --seeds`, and checks that they may be pooled."""

import contextlib
import json
import os
import shlex
import zipfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from taugym.api.parameters import split_parameters, written
from taugym.api.policies import POLICY_NAMES
from taugym.core.errors import UsageError
from taugym.io.files import read_json
from taugym.learning.outputs import CONFIG_FILE

_EXPORT = "policy.onnx"
_MAY_DIFFER = "seed", "format", "threads"


class _Run(BaseModel):
    model_config = ConfigDict(extra="allow")

    algorithm: str
    seed: int
    steps: int
    count: int = 0  # of seeds, in the config of the whole folder
    options: dict[str, Any] = {}
    inputs: dict[str, str] = {}

    def recipe(self) -> dict[str, Any]:
        """All but the seed. A file counts by what it held, wherever it lay."""
        fields = self.model_dump(exclude={"options", "inputs"}) | self.options | self.inputs
        return {k: v for k, v in fields.items() if k not in _MAY_DIFFER}


def _has_finished(folder: Path, steps: int) -> bool:
    """A run that was extended and then stopped still has its earlier export."""
    with (
        contextlib.suppress(OSError, KeyError, ValueError, zipfile.BadZipFile),
        zipfile.ZipFile(folder / "checkpoint.zip") as checkpoint,
    ):
        if json.loads(checkpoint.read("data"))["num_timesteps"] < steps:
            return False
    return (folder / _EXPORT).is_file()


def _check_alike(folder: Path, runs: dict[Path, _Run]) -> None:
    (first, config), seen = next(iter(runs.items())), dict[int, Path]()
    for path, run in runs.items():
        ours, theirs = config.recipe(), run.recipe()
        found = [
            f"{name} ({ours.get(name, 'not set')} and {theirs.get(name, 'not set')})"
            for name in ours | theirs
            if (ours.get(name) or None, name in config.options)
            != (theirs.get(name) or None, name in run.options)
        ]
        if found:
            raise UsageError(
                f"The runs in {folder} differ in more than their seed, so they cannot be pooled. "
                f"{first.name} and {path.name} differ in {'; '.join(found)}. "
                "Give each as a policy of its own."
            )
        if seen.setdefault(run.seed, path) != path:
            raise UsageError(
                f"{seen[run.seed]} and {path} were both trained from seed {run.seed}, "
                "so they cannot count as two runs."
            )


def training_runs(policy: Any) -> dict[int, str]:
    """Each run's name as a policy, by its training seed. Empty unless it names a folder of runs."""
    name, parameters = split_parameters(policy)
    if not isinstance(name, str):
        return {}
    folder = Path(name).expanduser()
    if name in ("", *POLICY_NAMES) or not os.path.isdir(folder):  # noqa: PTH112 (a long name raises)
        return {}
    if (folder / _EXPORT).exists() or any(folder.glob("*.zip")):
        return {}
    plan = read_json(folder / CONFIG_FILE, _Run) if (folder / CONFIG_FILE).is_file() else None
    if plan and plan.algorithm != "seeds":
        return {}
    planned = range(plan.seed, plan.seed + plan.count) if plan else ()
    paths = {folder / f"seed-{seed}" for seed in planned}
    paths |= {p.parent for f in (f"*/{CONFIG_FILE}", f"seed-*/{_EXPORT}") for p in folder.glob(f)}
    for path in sorted(paths):
        if (path / _EXPORT).exists() and not (path / CONFIG_FILE).exists():
            raise UsageError(f"{path} has no {CONFIG_FILE} to show that it is like the other runs.")
    begun = sorted(path for path in paths if (path / CONFIG_FILE).is_file())
    runs = {path: read_json(path / CONFIG_FILE, _Run) for path in begun}
    done = {path for path, run in runs.items() if _has_finished(path, run.steps)}
    if left := sorted(paths - done):
        raise UsageError(
            f"In {folder}, {', '.join(path.name for path in left)} did not finish. Go on with: "
            f"taugym train resume {shlex.quote(str(folder if plan else left[0]))}"
        )
    if runs:
        _check_alike(folder, runs)
    suffix = written(parameters)
    return dict(sorted((run.seed, f"{path.absolute()}{suffix}") for path, run in runs.items()))


def with_each_run(named: dict[str, Any]) -> tuple[dict[str, Any], dict[str, tuple[str, int]]]:
    """The policies with its runs in place of each folder; and each run's folder and seed."""
    policies, runs = {}, {}
    for name, policy in named.items():
        if not (own := training_runs(policy)):
            policies[name] = policy
        for seed, run in own.items():
            title = f"{name} (seed {seed})"
            policies[title], runs[title] = run, (name, seed)
    return policies, runs
