"""HDF5, as taugym and v2e write it."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from taugym.core.errors import import_extra
from taugym.events.files import tables
from taugym.events.files.source import BATCH, FORMAT, Hints, Source, check_format
from taugym.events.types import EVENT, Events, Size


@contextlib.contextmanager
def open_hdf5(path: Path, hints: Hints) -> Iterator[Source]:
    with import_extra("h5py", "data").File(path) as file:
        if "taugym_format" in file.attrs:
            check_format(file.attrs["taugym_format"])
            yield tables.from_named_arrays(file, hints.size_given(file.attrs["size"]), hints)
        elif getattr(file.get("events"), "dtype", None) == np.uint32:  # v2e's
            size = hints.size_given(file["frame"].shape[:0:-1] if "frame" in file else None)
            yield tables.from_array(file["events"], size, hints, None if hints.columns else "txyp")
        else:
            yield tables.from_named_arrays(file, hints.size_given(), hints)


def write_hdf5(path: Path, batches: Iterable[Events], size: Size) -> None:
    with import_extra("h5py", "data").File(path, "w") as file:
        file.attrs.update(taugym_format=FORMAT, size=size, time_unit="us")
        packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
        events = file.create_dataset(
            "events", (0,), EVENT, maxshape=(None,), chunks=(BATCH // 4,), **packing
        )
        for batch in batches:
            events.resize((len(events) + len(batch),))
            events[-len(batch) :] = batch
