"""A folder of recordings for each class, as in N-MNIST and N-Caltech101; or a tonic dataset."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from taugym import events
from taugym.core.arrays import Array
from taugym.core.errors import UsageError, import_extra, unknown
from taugym.core.progress import progress_bar
from taugym.events import Events, Size
from taugym.events.columns import from_columns
from taugym.events.files import SUFFIXES, nmnist
from taugym.learning.tasks.recordings import (
    Dataset,
    Recording,
    Source,
    between,
    listing,
    split_named,
    subfolders,
)

_CALTECH_SIZE = 240, 180


class _Specimen(Recording):
    period_us = None

    def __init__(self, load: Callable[[], Events], size: Size, kind: int) -> None:
        self._load, self.size, self._kind = load, size, np.array(kind)
        self._duration_us: int | None = None

    def _whole(self) -> Events:
        whole = self._load()
        if len(whole):
            whole["t"] -= whole["t"][0] - 1
        self._duration_us = int(whole["t"][-1]) if len(whole) else 0
        return whole

    @property
    def duration_us(self) -> int:
        if self._duration_us is None:
            self._whole()
        return self._duration_us or 0

    def events(self, start_us: int, end_us: int) -> Events:
        return between(self._whole(), start_us, end_us)

    def label(self, t_us: int) -> Array:
        return self._kind


def _from_file(path: Path, size: Size) -> Events:
    return events.read(path, size).events if path.stat().st_size else events.join([])


def _files_by_class(folder: Path) -> dict[str, list[Path]]:
    found = {
        each.name: [path for path in listing(each) if path.suffix.lower() in SUFFIXES]
        for each in subfolders(folder)
    }
    return {name: paths for name, paths in found.items() if paths}


def _from_folders(folder: Path, size: Size | None) -> Dataset:
    parts = {name: each for each in subfolders(folder) if (name := split_named(each.name))}
    files = {split: _files_by_class(each) for split, each in (parts or {"train": folder}).items()}
    classes = sorted({name for found in files.values() for name in found})
    if len(classes) < 2:
        raise UsageError(
            f"{folder} does not hold two classes. Expected a folder of recordings for each, such "
            "as Train/7/00016.bin and Test/7/00001.bin, or airplanes/image_0001.bin."
        )
    first = next(paths[0] for found in files.values() for paths in found.values())
    if size is None and first.suffix.lower() == ".bin":
        size = nmnist.SIZE if "".join(classes).isdigit() else _CALTECH_SIZE
    size = size or events.iter_read(first).size
    splits = {
        split: [
            _Specimen(functools.partial(_from_file, path, size), size, kind)
            for kind, name in enumerate(classes)
            for path in found.get(name, ())
        ]
        for split, found in files.items()
    }
    return Dataset(splits, classes)


def _from_sample(dataset: Any, index: int, size: Size) -> Events:
    sample = dataset[index][0]
    if not getattr(getattr(sample, "dtype", None), "names", None):
        raise UsageError(f"{type(dataset).__name__} does not give events with one class each.")
    sample = sample[np.argsort(sample["t"], kind="stable")]
    # A cochlea's channels make one row.
    y, p = (sample[k] if k in sample.dtype.names else np.zeros(len(sample), int) for k in "yp")
    return from_columns([sample["t"], sample["x"], y, p], size)


def _targets(dataset: Any) -> list[Any]:
    if len(known := list(getattr(dataset, "targets", ()))) == len(dataset):
        return known
    with progress_bar("Reading labels", len(dataset)) as advance:
        return [(dataset[index][1], advance())[0] for index in range(len(dataset))]


def _from_tonic(name: str, folder: Path, size: Size | None) -> Dataset:
    offered = import_extra("tonic.datasets", "tonic")
    if name not in offered.__all__:
        raise unknown("tonic dataset", name, offered.__all__)
    make = getattr(offered, name)
    accepted = inspect.signature(make).parameters
    choices: dict[str, dict[str, Any]] = {"train": {}}
    if "train" in accepted:
        choices = {"train": {"train": True}, "test": {"train": False}}
    elif "split" in accepted:
        choices = {split: {"split": split} for split in ("train", "test")}
    parts = {split: make(str(folder), **choice) for split, choice in choices.items()}
    targets = {split: _targets(dataset) for split, dataset in parts.items()}
    if any(np.ndim(found[0]) for found in targets.values()):
        raise UsageError(f"{name} does not give one class for each recording.")
    kinds = {each: at for at, each in enumerate(sorted({t for ts in targets.values() for t in ts}))}
    size = size or tuple(parts["train"].sensor_size or _CALTECH_SIZE)[:2]  # type: ignore[assignment]
    assert size is not None
    splits = {
        split: [
            _Specimen(functools.partial(_from_sample, dataset, index, size), size, kinds[target])
            for index, target in enumerate(targets[split])
        ]
        for split, dataset in parts.items()
    }
    return Dataset(splits, [*map(str, kinds)])


def read(source: Source) -> Dataset:
    if source.tonic:
        return _from_tonic(source.tonic, source.folder, source.size)
    return _from_folders(source.folder, source.size)
