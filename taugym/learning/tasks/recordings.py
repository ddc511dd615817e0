"""What every task's data come down to: recordings of events, with labels at regular times."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.events import Events, Size

SPLITS = "train", "val", "test"
_SPLIT_NAMES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_HELD_OUT = {"test": 0.15, "val": 0.1}


class Recording(ABC):
    """It stays on disk until a stretch is asked for. Its clock starts at zero."""

    size: Size
    period_us: int | None  # between labels; None where one label holds throughout

    @property
    @abstractmethod
    def duration_us(self) -> int: ...

    @abstractmethod
    def events(self, start_us: int, end_us: int) -> Events:
        """Those in (start, end]."""

    @abstractmethod
    def label(self, t_us: int) -> Array:
        """Places in it are shares of the sensor's width and height."""

    def labelled_windows(self, window_us: int) -> range:
        """The numbers of the windows that end on a label."""
        if self.period_us is None:
            return range(max(-(-self.duration_us // window_us), 1))
        apart = int(np.lcm(self.period_us, window_us)) // window_us
        return range(apart - 1, self.duration_us // window_us, apart)


def between(events: Events, start_us: int, end_us: int) -> Events:
    return events[slice(*events["t"].searchsorted([start_us, end_us], "right"))]


class Source(NamedTuple):
    """Where a dataset is, and what the user says of it."""

    folder: Path
    size: Size | None = None
    tonic: str | None = None  # the name of a class in `tonic.datasets`
    labels: str | None = None  # "voc" or "yolo"


class Dataset(NamedTuple):
    splits: Mapping[str, Sequence[Recording]]
    classes: Sequence[str] = ()

    def completed(self) -> "Dataset":
        """With the splits that it lacks taken out of the training one, the same way each time."""
        splits = {name: list(self.splits.get(name, ())) for name in SPLITS}
        for name, share in _HELD_OUT.items():
            if not splits[name] and len(rest := splits["train"]) > 1:
                order = np.random.default_rng(0).permutation(len(rest)).tolist()
                count = max(round(share * len(rest)), 1)
                splits[name] = [rest[index] for index in sorted(order[:count])]
                splits["train"] = [rest[index] for index in sorted(order[count:])]
        return self._replace(splits=splits)


def split_named(name: str) -> str | None:
    """Which split a folder such as `Train` or `validation` holds."""
    name = _SPLIT_NAMES.get(name.lower(), name.lower())
    return name if name in SPLITS else None


def listing(folder: Path) -> list[Path]:
    """A folder's entries in order, without those that operating systems leave."""
    if not folder.is_dir():
        raise UsageError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def subfolders(folder: Path) -> list[Path]:
    return [path for path in listing(folder) if path.is_dir()]
