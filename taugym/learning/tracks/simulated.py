"""What the tracker makes of simulated handovers, while the hand goes for the paddle."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from taugym.controllers.reaching import Reactive
from taugym.core.arrays import Array, BoolArray, FloatArray, IntArray
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.core.rig import Reading
from taugym.core.seeds import MAX_RUN_SEED, training_seed
from taugym.core.timing import CONTROL_PERIOD
from taugym.core.workers import Workers
from taugym.envs.handover import Handover
from taugym.io.files import read_json, replacing, write_text
from taugym.learning.outputs import (
    TRACK_HEADING,
    TRACKS,
    collected_tracks,
    new_dataset,
    track_names,
)
from taugym.learning.runs import check_reachable
from taugym.perception.tracking.handover import Tracker

MAX_RECORDINGS = 100_000


class Tracked(NamedTuple):
    fixes: Array  # one for every 5 ms, from the episode's start to its last possible step
    truth: FloatArray  # (x, y, radius) at each
    is_early: BoolArray  # whether the hand's law has yet to ask for a grasp


class _Logged:
    """One robot's tracker, with all that it found and should have found."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self.steps, self.is_early = tracker, list[Tracked](), True

    def fixes(self, ids: IntArray, reading: Reading) -> tuple[Array, IntArray]:
        (found, counts), truth = self._tracker.fixes(ids, reading), reading.channels["circles"][0]
        self.steps.append(Tracked(found[0], truth, np.full(len(truth), self.is_early)))
        return found, counts


def watch(seeds: Sequence[int], **options: Any) -> Iterator[Tracked]:
    """The hand follows the paddle, and so hides some of it, but never ends the motion early."""
    options = {name: value for name, value in options.items() if name != "model"}
    with (
        contextlib.closing(Handover(1, False, **options | {"forecaster": "none"})) as batch,
        progress_bar("Tracking", len(seeds)) as advance,
    ):
        rig, ids, law = batch.rig, batch.everyone, Reactive()
        batch.perception.tracker = log = _Logged(batch.perception.tracker)
        for seed in seeds:
            batch.reset(ids, batch.seed(seed))
            log.steps, log.is_early, memory = [], True, np.zeros((1, law.memory_size))
            for _ in range(int(rig.scripts["end"][0] / CONTROL_PERIOD) + 2):
                if rig.event_sensor:
                    action = law.act(batch.observe(ids)[0], memory)
                    log.is_early &= not action[0, 3]
                    batch.act(ids, action * (1, 1, 1, 0))
                else:  # the ideal tracker sees through the hand
                    log.fixes(ids, rig.read(ids))
                    rig.command(ids, np.zeros((1, 4)))
            yield Tracked(*map(np.concatenate, zip(*log.steps[1:], strict=True)))
            advance()


def training_seeds(count: int, seed: int) -> range:
    if not (1 <= count <= MAX_RECORDINGS and 0 <= seed <= MAX_RUN_SEED):
        raise UsageError(
            f"Collect 1 to {MAX_RECORDINGS:,} tracks, with a seed to {MAX_RUN_SEED:,}."
        )
    return range(training_seed(seed), training_seed(seed) + count)


def _fixes(options: dict[str, Any], seeds: Sequence[int]) -> list[Array]:
    return [tracked.fixes for tracked in watch(seeds, **options)]


class _Manifest(BaseModel):
    format: Literal[1] = 1
    seed: int
    count: int
    options: dict[str, Any]

    def settings(self) -> tuple[int, dict[str, Any]]:
        """All that has a bearing on the tracks."""
        options = Handover.options_type.checked(self.options)
        return self.seed, options.model_dump(exclude={"forecaster", "model", "threads"})


def _count_so_far(folder: Path, wanted: _Manifest, tracks: list[Path]) -> int:
    """How many tracks the folder was meant to hold, if they are of the kind that is `wanted`."""
    if (folder / TRACKS).is_file():
        earlier = read_json(folder / TRACKS, _Manifest)
        if earlier.settings() != wanted.settings():
            raise UsageError(f"{folder} was collected with other settings, which {TRACKS} gives.")
        return earlier.count
    # The settings were not always stored, so one track is made again to see whether they agree.
    seeds, numbers = zip(*(map(int, path.stem.split("-")) for path in tracks), strict=True)
    [again] = _fixes(wanted.options, [training_seed(wanted.seed) + numbers[0]])
    stored, made = np.loadtxt(tracks[0], delimiter=",", skiprows=1), np.array(again.tolist())
    if (
        set(seeds) != {wanted.seed}
        or stored.shape != made.shape
        or abs(stored - made).mean() > 1e-3
    ):
        raise UsageError(f"{folder} was collected with other settings.")
    return int(max(numbers)) + 1


def collect(
    count: int,
    out: Path | str,
    *,
    seed: int = 0,
    jobs: int = 1,
    ray: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Any,
) -> Path:
    """Write a table of fixes for each of `count` episodes, from training seeds."""
    options, workers = Handover.options_type.checked(options).given(), Workers(jobs, ray)
    seeds, folder, names = training_seeds(count, seed), Path(out), track_names(seed, count)
    manifest = _Manifest(seed=seed, count=count, options=options)
    if resume and ((tracks := collected_tracks(folder)) or (folder / TRACKS).is_file()):
        manifest.count = max(count, _count_so_far(folder, manifest, tracks))
    else:
        _fixes(options, [])  # options that cannot work show before anything is removed
        check_reachable(workers, overwrite)
        new_dataset(folder, overwrite, names)
    write_text(folder / TRACKS, manifest.model_dump_json(indent=2))
    files = {each: folder / name for each, name in zip(seeds, names, strict=True)}
    left = [each for each in seeds if not files[each].exists()]
    parts = [left[first : first + 4] for first in range(0, len(left), 4)]
    with progress_bar("Collecting", count, count - len(left)) as advance:
        for index, found in workers.run(functools.partial(_fixes, options), parts):
            for each, fixes in zip(parts[index], found, strict=True):
                with replacing(files[each]) as scratch:
                    np.savetxt(scratch, fixes, "%.3f", ",", header=TRACK_HEADING, comments="")
            advance(len(found))
    return folder
