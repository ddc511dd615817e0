"""The pieces that a comparison is cut into, and how finished ones are kept for a later start."""

import contextlib
import json
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.errors import UsageError
from taugym.core.files import new_folder, replacing, write_text
from taugym.core.policy import Policy
from taugym.envs.adapters import simulated_type
from taugym.envs.batch import Batch
from taugym.evaluation.rollouts import decision_time, measure

PLAN, _UNFINISHED = "plan.json", "unfinished"

# Policies are made for each setting, since options such as the field of view can change them.
PolicyMaker = Callable[[Batch], Policy]


class Part(NamedTuple):
    """Some seeds of one trial. They are the same however the work is shared, and so are results."""

    title: str
    env_id: str
    options: dict[str, Any]
    make: PolicyMaker
    seeds: IntArray
    timed: bool
    traced: bool


class Measured(NamedTuple):
    episodes: Array
    decision_time: float
    paths: list[FloatArray]


def _first_sight(batch: Batch, seed: IntArray) -> dict[str, Array]:
    only = batch.everyone[:1]
    batch.reset(only, seed)
    for _ in range(5):  # some perceptions show nothing at first
        batch.observe(only)
        batch.act(only, np.zeros((1, *batch.action_space.shape)))
    return {key: value[0] for key, value in batch.observe(only)[0].items()}


def run_part(part: Part, on_finished: Callable[[int], None] = lambda _: None) -> Measured:
    seeds, kind = part.seeds, simulated_type(part.env_id)
    try:
        with contextlib.closing(kind(len(seeds), **part.options)) as batch:
            policy = part.make(batch)
            size = len(seeds) if getattr(policy, "batched", False) else 1
            found = [measure(batch, policy, some, on_finished) for some in seeds.reshape(-1, size)]
            waited = decision_time(policy, _first_sight(batch, seeds[:1])) if part.timed else 0.0
    except Exception as error:
        error.add_note(f"This happened while running {part.title}.")
        raise
    paths = [path for _, driven in found for path in driven] if part.traced else []
    return Measured(np.concatenate([episodes for episodes, _ in found]), waited, paths)


def how_to_resume(folder: Path) -> str:
    return f"Go on with the same command and: --resume --out {shlex.quote(str(folder))}"


class Journal:
    """Keeps each finished part in a comparison's folder, until the whole is written."""

    def __init__(
        self, out: Path | str, plan: dict[str, Any], overwrite: bool, resume: bool
    ) -> None:
        text, stored = json.dumps({"format": 1} | plan, indent=2), Path(out, PLAN)
        self.resumed, self._parts = resume and stored.is_file(), Path(out, _UNFINISHED)
        if self.resumed and stored.read_text(encoding="utf-8") != text:
            raise UsageError(
                f"{out} holds a comparison of other policies, seeds or options, or a policy has "
                f"changed or acts at random. {stored} says what was asked for."
            )
        if self._parts.is_dir() and not (overwrite or resume):
            raise UsageError(f"{out} holds an unfinished comparison. Pass --resume or --overwrite.")
        self.folder = new_folder(out, overwrite or self.resumed)
        self.finished = self.resumed and not self._parts.is_dir()
        if not self.resumed:
            self.clear()
            self._parts.mkdir()
            write_text(stored, text)

    def add(self, index: int, found: Measured) -> None:
        with replacing(self._parts / f"{index}.npz") as scratch, scratch.open("wb") as file:
            np.savez(file, found.episodes, found.decision_time, *found.paths)

    def get(self, index: int) -> Measured | None:
        if not (path := self._parts / f"{index}.npz").is_file():
            return None
        with np.load(path) as file:
            episodes, waited, *paths = file.values()
        return Measured(episodes, float(waited), paths)

    def clear(self) -> None:
        if self._parts.is_dir():
            shutil.rmtree(self._parts)
