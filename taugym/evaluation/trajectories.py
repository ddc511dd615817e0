"""Every step of every episode, in one file for each shard."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.io.digests import digest
from taugym.io.files import replacing

FORMAT, EACH_FILE = 1, "trajectories/shard-#.npz"


class TrajectoryFile(NamedTuple):
    shard: int
    first_seed: int
    episodes: int
    check: str  # of their figures, since the folder may be overwritten while results are open

    @classmethod
    def of(cls, shard: int, episodes: Array) -> "TrajectoryFile":
        return cls(shard, int(episodes["seed"][0]), len(episodes), digest(episodes))

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.episodes)

    def path(self, folder: Path) -> Path:
        return folder / EACH_FILE.replace("#", str(self.shard))

    def write(self, folder: Path, steps: list[Array]) -> None:
        named = {f"seed-{seed}": each for seed, each in zip(self.seeds, steps, strict=True)}
        with replacing(self.path(folder)) as scratch, scratch.open("wb") as file:
            np.savez(file, format=FORMAT, check=self.check, **named)  # type: ignore[arg-type]

    def read(self, folder: Path, seed: int) -> Array | None:
        """None if the file is missing, damaged, of a later format or of other episodes."""
        faults = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile
        with contextlib.suppress(*faults), np.load(self.path(folder)) as file:
            if file["format"] == FORMAT and file["check"] == self.check:
                return np.asarray(file[f"seed-{seed}"])
        return None


class StoredTrajectories(Mapping[int, Array]):
    """By seed. Each is read when it is asked for."""

    def __init__(self, folder: Path, files: list[TrajectoryFile]) -> None:
        self._folder, self.files = folder.absolute(), files

    def __getitem__(self, seed: int) -> Array:
        for file in self.files:
            if seed in file.seeds:
                if (steps := file.read(self._folder, seed)) is None:
                    raise UsageError(
                        f"{file.path(self._folder)} is missing, damaged or from another run."
                    )
                return steps
        raise KeyError(seed)

    def __iter__(self) -> Iterator[int]:
        return (seed for file in self.files for seed in file.seeds)

    def __len__(self) -> int:
        return sum(file.episodes for file in self.files)
