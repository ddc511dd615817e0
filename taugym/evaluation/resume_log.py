"""Keeps a comparison's request and finished shards in its folder, so that it can be resumed."""

import contextlib
import shlex
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from taugym.core.errors import UsageError
from taugym.evaluation.conditions import Conditions, Digests, differences, format_1_conditions
from taugym.evaluation.provenance import Provenance
from taugym.evaluation.results import Results
from taugym.evaluation.shards import Measured
from taugym.evaluation.storage import RESULT_FILES, load_results
from taugym.evaluation.trajectories import EACH_FILE, TrajectoryFile
from taugym.io.files import (
    find_outputs,
    new_folder,
    read_json,
    remove_outputs,
    replacing,
    write_text,
)

CONFIG_FILE, _SHARDS = "plan.json", "taugym-parts"
_EACH_SHARD = f"{_SHARDS}/#.npz"
_OLD_SHARDS = "unfinished"  # where a config without digests kept them


class ComparisonConfig(BaseModel):
    """What was asked for."""

    format: Literal[1, 2]
    env_id: str
    wrappers: list[str] = []
    options: dict[str, Any]
    first_seed: int
    episodes: int
    settings: list[dict[str, Any]]
    policies: list[str]
    versions: list[str]  # of each policy
    digests: list[Digests] | None = None  # of each setting's files
    conditions: list[Conditions] | None = None  # of each setting, from format 2
    provenance: Provenance | None = None
    trajectories: bool = False


def how_to_resume(folder: Path) -> str:
    return f"Go on with the same command and: --resume --out {shlex.quote(str(folder))}"


def _read_shard(path: Path) -> Measured | None:
    """None if it is missing, was cut short by a crash, or is some other file."""
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        with np.load(path) as file:
            episodes, waited, *paths = file.values()
        if "seed" in (episodes.dtype.names or ()):
            return Measured(episodes, float(waited), paths)
    return None


def _old_shards(folder: Path) -> list[str]:
    """A user may have a folder of that name too, so each file is looked into."""
    found = find_outputs(folder, f"{_OLD_SHARDS}/#.npz")
    return [f"{_OLD_SHARDS}/{path.name}" for path in found if _read_shard(path)]


def outputs_in(folder: Path) -> list[str]:
    """What a comparison has written there, as `remove_outputs` takes it."""
    return [*RESULT_FILES, EACH_FILE, _EACH_SHARD, *_old_shards(folder), CONFIG_FILE]


def _changes(config: ComparisonConfig, stored: ComparisonConfig) -> list[str]:
    """What makes a request another than the stored one, apart from its policies' versions."""

    def outline(each: ComparisonConfig) -> dict[str, Any]:
        return {
            "the seeds": (each.first_seed, each.episodes),
            "the policies": [Path(name).name for name in each.policies],
            "the sweep": len(each.settings),
            "whether trajectories are stored": each.trajectories,
        }

    if found := [name for name, value in outline(config).items() if value != outline(stored)[name]]:
        return found
    for index, now in enumerate(config.conditions or ()):
        given, old = (each.options | each.settings[index] for each in (config, stored))
        if stored.conditions:
            before = stored.conditions[index]
        else:
            digests = stored.digests[index] if stored.digests else None
            before = format_1_conditions(stored.env_id, old, digests, given, now)
        for name in differences(now, before):
            value = given.get(name.removesuffix(" code"))
            found.append(f"{name} ({value})" if isinstance(value, str) else name)
    return list(dict.fromkeys(found))


class ResumeLog:
    """Creating one only checks the folder. `start` is what changes it.

    Attributes:
        finished: The results, if the comparison to resume has nothing left to do.
    """

    def __init__(
        self, out: Path | str, config: ComparisonConfig, overwrite: bool, resume: bool
    ) -> None:
        self.folder, self._config, self._overwrite = Path(out), config, overwrite
        self.finished: Results | None = None
        self._resumed = self._keeps_shards = resume and (self.folder / CONFIG_FILE).is_file()
        if self._resumed:
            self._check(read_json(self.folder / CONFIG_FILE, ComparisonConfig))
        elif not overwrite and (find_outputs(self.folder, _EACH_SHARD) or _old_shards(self.folder)):
            raise UsageError(f"{out} holds an unfinished comparison. Pass --resume or --overwrite.")

    def _check(self, stored: ComparisonConfig) -> None:
        changes, old = _changes(self._config, stored), stored.digests is None
        # A config without digests could lie beside the results of the run that it overwrote.
        pending = old and (self.folder / _OLD_SHARDS).is_dir()
        if not pending and (self.folder / RESULT_FILES[0]).is_file():
            results = load_results(self.folder)
            self.finished = results if results.complete else None
        same_policies = stored.versions == self._config.versions
        # Results name one commit, so they must not mix the episodes of two.
        self._keeps_shards = stored.provenance in (None, self._config.provenance)
        if old and (any(self._config.digests or ()) or not same_policies):
            self._keeps_shards = False
            if self.finished and not changes:
                raise UsageError(
                    f"{self.folder} holds a finished comparison from an older taugym, which cannot "
                    "show that its files and policies are unchanged. Pass --overwrite to run again."
                )
        elif not changes and not same_policies:
            changes = ["a policy has changed or acts at random"]
        if changes:
            raise UsageError(
                f"{self.folder} holds a comparison of other policies, seeds or options. What "
                f"differs: {'; '.join(changes[:5])}. "
                f"{self.folder / CONFIG_FILE} says what was asked for."
            )

    def start(self, derived: Iterable[str] = ()) -> None:
        """Remove earlier results, and the files `derived` from them, and store the request."""
        if self._resumed and not self._keeps_shards:
            print(
                f"{self.folder} was begun by another version of taugym, whose episodes may "
                "differ, so every one is run again.",
                file=sys.stderr,
            )
        old_shards, kept = _old_shards(self.folder), self._keeps_shards
        for name in old_shards * kept:
            (self.folder / _SHARDS).mkdir(exist_ok=True)
            (self.folder / _SHARDS / Path(name).name).write_bytes((self.folder / name).read_bytes())
        outputs = [*RESULT_FILES, *old_shards] if kept else outputs_in(self.folder)
        new_folder(self.folder, self._overwrite or self._resumed, [*derived, *outputs])
        write_text(self.folder / CONFIG_FILE, self._config.model_dump_json(indent=2))

    def add(self, index: int, found: Measured) -> None:
        if found.trajectories:  # first, since the shard's own file marks it as done
            TrajectoryFile.of(index, found.episodes).write(self.folder, found.trajectories)
        with replacing(self.folder / _SHARDS / f"{index}.npz") as path, path.open("wb") as file:
            np.savez(file, found.episodes, found.decision_time, *found.paths)

    def get(self, index: int, episode: np.dtype[np.void]) -> Measured | None:
        """None unless it is whole: an older taugym's may lack some fields of an `episode`."""
        found = _read_shard(self.folder / _SHARDS / f"{index}.npz")
        if not found or found.episodes.dtype.names != episode.names:
            return None
        if self._config.trajectories:
            file = TrajectoryFile.of(index, found.episodes)
            return None if file.read(self.folder, file.first_seed) is None else found
        return found

    def clear(self) -> None:
        remove_outputs(self.folder, [_EACH_SHARD])
