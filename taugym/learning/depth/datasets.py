"""Opens a folder of examples, whichever layout it has. Examples are read only when taken."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taugym.core.errors import UsageError
from taugym.io import tum
from taugym.learning.depth.collected import Collected
from taugym.learning.depth.parallax_labels import ParallaxLabels
from taugym.learning.depth.recordings import Recordings, find_recordings
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.sequences import Drive, is_drive, posed_sequences
from taugym.learning.outputs import MANIFEST

# Each has `take`, its frames' `camera`, and a `reach` in metres, past which depths are no data.
Dataset = Collected | Recordings | ParallaxLabels


def open_dataset(
    folder: Path, fov: float | None = None, reach: float | None = None, intrinsics: Any = None
) -> Dataset:
    """`fov` or `intrinsics`, and `reach`, replace what is usual for a recording's format."""
    if not folder.is_dir():
        raise UsageError(f"There is no dataset folder {folder}.")
    if not (folder / MANIFEST).exists():
        return find_recordings(folder, fov, reach, intrinsics)
    if fov or intrinsics:
        raise UsageError(f"{folder} states its own field of view.")
    return Collected(folder)


def open_for_training(
    path: Path, fov: float | None, intrinsics: Any, ignore_depth: bool, topics: dict[str, str]
) -> Dataset:
    """As `open_dataset`, but parallax labels what has motion and no depth."""
    posed = any(path.rglob(tum.FRAMES))
    has_depth = any(path.rglob(tum.DEPTHS if posed else "depth/")) and not ignore_depth
    if path.exists() and not posed and not has_depth and is_drive(path):
        if fov or intrinsics:
            raise UsageError(f"{path} states its own field of view.")
        return ParallaxLabels(path, [Drive(path, topics)])
    if topics:
        raise UsageError(f"Topics are for a ROS bag, and {path} is none.")
    if ignore_depth or (posed and not has_depth):
        return ParallaxLabels(path, posed_sequences(path, fov, intrinsics, with_depth=False))
    return open_dataset(path, fov, intrinsics=intrinsics)


def in_order(dataset: Dataset, rows: Sequence[int], size: int = 32) -> Iterator[Samples]:
    return (dataset.take(rows[start : start + size]) for start in range(0, len(rows), size))


def shuffled(dataset: Dataset, rows: Sequence[int], size: int, seed: int) -> Iterator[Samples]:
    """Endless batches, which use every row before any comes again."""
    rng, waiting = np.random.default_rng(seed), np.empty(0, int)
    while True:
        while len(waiting) < size:
            waiting = np.append(waiting, rng.permutation(rows))
        yield dataset.take(waiting[:size].tolist())
        waiting = waiting[size:]
