"""What the tracker makes of simulated handovers. The robot's hand plays no part in that."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray
from taugym.core.errors import UsageError
from taugym.core.files import new_folder, replacing
from taugym.core.progress import progress_bar
from taugym.core.robot import CONTROL_PERIOD
from taugym.core.seeds import MAX_RUN_SEED, training_seed
from taugym.core.workers import Workers
from taugym.envs.handover import Handover

MAX_RECORDINGS = 100_000


class Tracked(NamedTuple):
    fixes: Array  # one for every 5 ms, from the episode's start to its last possible step
    truth: FloatArray  # (x, y, radius) at each


def watch(seeds: Sequence[int], **options: Any) -> Iterator[Tracked]:
    options = {name: value for name, value in options.items() if name != "model"}
    with (
        contextlib.closing(Handover(1, False, **options | {"forecaster": "none"})) as batch,
        progress_bar("Tracking", len(seeds)) as advance,
    ):
        rig, ids, tracker = batch.rig, batch.everyone, batch.perception.tracker
        for seed in seeds:
            batch.reset(ids, batch.seed(seed))
            fixes, truth = [], []
            for _ in range(int(rig.scripts["end"][0] / CONTROL_PERIOD) + 2):
                reading = rig.read(ids)
                fixes += [found[0] for _, found in tracker.fixes(ids, reading)]
                truth.append(reading.channels["circles"][0])
                rig.command(ids, np.zeros((1, 4)))
            yield Tracked(np.concatenate(fixes[1:]), np.concatenate(truth[1:]))
            advance()


def training_seeds(count: int, seed: int) -> range:
    if not (1 <= count <= MAX_RECORDINGS and 0 <= seed <= MAX_RUN_SEED):
        raise UsageError(
            f"Collect 1 to {MAX_RECORDINGS:,} tracks, with a seed to {MAX_RUN_SEED:,}."
        )
    return range(training_seed(seed), training_seed(seed) + count)


def _fixes(options: dict[str, Any], seeds: Sequence[int]) -> list[Array]:
    return [tracked.fixes for tracked in watch(seeds, **options)]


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
    seeds, folder = training_seeds(count, seed), new_folder(out, overwrite or resume)
    files = {each: folder / f"{seed}-{each - seeds[0]}.csv" for each in seeds}
    left = [each for each in seeds if not (resume and files[each].exists())]
    parts = [left[first : first + 4] for first in range(0, len(left), 4)]
    with progress_bar("Collecting", count, count - len(left)) as advance:
        for index, tracks in workers.run(functools.partial(_fixes, options), parts):
            for each, fixes in zip(parts[index], tracks, strict=True):
                with replacing(files[each]) as scratch:
                    heading = "t_s,x,y,radius,confidence"
                    np.savetxt(scratch, fixes, "%.3f", ",", header=heading, comments="")
            advance(len(tracks))
    return folder
