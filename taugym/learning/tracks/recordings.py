"""Reads a target's positions over time: from tables, or by tracking a recording of events."""

import re
from pathlib import Path

import numpy as np

from taugym import events
from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.events.columns import field_of, seconds_from_start, unit_of
from taugym.events.files import SUFFIXES
from taugym.events.files.source import BATCH
from taugym.events.types import MAX_SIDE, Size
from taugym.io.delimited import find_header
from taugym.io.pictures import pictures_in
from taugym.perception.tracking.fix import FIX
from taugym.perception.tracking.tracker import CircleTracker

MAX_TABLE_BYTES = 2**30
_TABLES = ".csv", ".tsv", ".txt"
_OTHER_FIELDS = {"r": "radius", "radius": "radius", "confidence": "confidence"}
_PIXELS = re.compile(r"[\W_]+(px|pixels?|\d+)\W*$")  # as in "x [px]", or faery's "x@640"


def _fields(headings: list[str]) -> list[str | None]:
    """Further words make another column, as in `x_velocity`, unless they give the right unit."""
    names = [_PIXELS.sub("", each.casefold()) for each in headings]
    fields = [field_of(name) if name.isalpha() or unit_of(name) else None for name in names]
    fields = [None if unit_of(n) and f != "t" else f for n, f in zip(names, fields, strict=True)]
    others = {k: v for k, v in _OTHER_FIELDS.items() if k != "r" or "g" not in names}  # or red
    return [field or others.get(name) for name, field in zip(names, fields, strict=True)]


def _from_table(path: Path) -> Array | None:
    """None if it is a table of events."""
    with path.open(encoding="utf-8-sig") as file:
        lines = enumerate(file, 1)
        wanted = "t, x and y, in seconds and pixels"
        layout = find_header(lines, lambda names: set("txy") <= set(_fields(names)), wanted)
        fields = _fields(headings := layout.headings or [])
        if "p" in fields and "confidence" not in fields and "radius" not in fields:
            return None
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"It is past the limit of {MAX_TABLE_BYTES >> 20} MB; split it.")
        names = [name for name in FIX.names or () if name in fields]
        if twice := [name for name in names if fields.count(name) > 1]:
            raise UsageError(f"Two of its columns are named {twice[0]}.")
        used, what = [*map(fields.index, names)], "a row of numbers (leave out rows with gaps)"
        parts = list(layout.batches(lines, used, BATCH, what))
    if not parts:
        raise UsageError("It has a header and no rows.")
    columns = dict(zip(names, np.concatenate(parts).T, strict=True))
    for name, values in columns.items():
        least = 0 if name in ("radius", "confidence") else -np.inf
        most = np.inf if name == "t" else 2 * MAX_SIDE
        if not (good := (values >= least) & (np.abs(values) < most)).all():
            raise UsageError(f"Its {name} is {values[good.argmin()]} in row {good.argmin() + 1}.")
    fixes = np.zeros(len(columns["t"]), FIX)
    for name, values in ({"confidence": 1} | columns).items():
        fixes[name] = values
    fixes["t"] = seconds_from_start(columns["t"], headings[fields.index("t")])
    return fixes


def track_recording(path: Path, size: Size | str | None = None) -> Array:
    """The tracker's fixes through a file of events."""
    stream, fixes = events.iter_read(path, size), [np.zeros(0, FIX)]
    tracker = CircleTracker(stream.size)
    with progress_bar("Tracking", stream.total) as advance:
        for batch in stream:
            fixes.append(tracker.step(batch, batch["t"][-1]))
            advance(len(batch))
    return np.concatenate(fixes)


def read_fixes(path: Path | str, size: Size | str | None = None) -> list[Array]:
    """One array of fixes for a file, or for each in a folder. Without a radius, that is 0."""
    if not (path := Path(path)).exists():
        raise UsageError(f"{path} does not exist.")
    if not (files := pictures_in(path, SUFFIXES) if path.is_dir() else [path]):
        raise UsageError(f"{path} holds no table of t, x and y, and no recording of events.")
    if files[0].suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path} is not a table or a recording of events. Save a table as .csv.")
    found = []
    for file in files:
        try:
            fixes = _from_table(file) if file.suffix.lower() in _TABLES else None
        except UnicodeDecodeError:
            raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
        found.append(track_recording(file, size) if fixes is None else fixes)
    return found
