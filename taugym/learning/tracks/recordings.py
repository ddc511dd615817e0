"""Reads a target's positions over time: from tables, or by tracking a recording of events."""

import itertools
import re
from pathlib import Path

import numpy as np

from taugym import events
from taugym.core.arrays import Array
from taugym.core.delimited import MAX_PREAMBLE, Layout
from taugym.core.errors import UsageError
from taugym.core.footage import pictures_in
from taugym.core.progress import progress_bar
from taugym.events.columns import MICROSECONDS, field_of, unit_of
from taugym.events.files import SUFFIXES
from taugym.events.files.source import BATCH
from taugym.events.types import MAX_SIDE, Size
from taugym.perception.tracking.particles import FIX
from taugym.perception.tracking.tracker import CircleTracker

MAX_TABLE_BYTES = 2**30
_TABLES = ".csv", ".tsv", ".txt"
_OTHER_FIELDS = {"r": "radius", "radius": "radius", "confidence": "confidence"}


def _field(heading: str) -> str | None:
    return field_of(heading) or _OTHER_FIELDS.get(re.split(r"[\W_]", heading.casefold())[0])


def _seconds(times: Array, heading: str) -> Array:
    if (backwards := np.diff(times) < 0).any():
        at = backwards.argmax()
        raise UsageError(f"Time runs backwards, from {times[at]} to {times[at + 1]}.")
    if unit_of(heading) is None and len(times) > 1 and np.median(np.diff(np.unique(times))) >= 1:
        raise UsageError(
            "Its times are too far apart for seconds. Name their unit in the header, as in t_ms."
        )
    seconds: Array = (times - times[0]) * (MICROSECONDS[unit_of(heading) or "s"] / 1e6)
    return seconds


def _from_table(path: Path) -> Array | None:
    """None if it is a table of events."""
    with path.open(encoding="utf-8-sig") as file:
        lines = enumerate(file, 1)
        for _, line in itertools.islice(lines, MAX_PREAMBLE):
            headings = (layout := Layout.of(line)).cells(line.lstrip("#% "))
            if {"t", "x", "y"} <= set(fields := [_field(each) for each in headings]):
                break
        else:
            raise UsageError("It has no header that names t, x and y.")
        if "p" in fields:
            return None
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"It is past the limit of {MAX_TABLE_BYTES >> 20} MB; split it.")
        names = [name for name in FIX.names or () if name in fields]
        if twice := [name for name in names if fields.count(name) > 1]:
            raise UsageError(f"Two of its columns are named {twice[0]}.")
        parts = list(layout.batches(lines, [*map(fields.index, names)], BATCH, "a row of numbers"))
    if not parts:
        raise UsageError("It has a header and no rows.")
    columns = dict(zip(names, np.concatenate(parts).T, strict=True))
    for name, values in columns.items():
        if not (good := np.abs(values) < (np.inf if name == "t" else 2 * MAX_SIDE)).all():
            raise UsageError(f"Its {name} is {values[good.argmin()]} in row {good.argmin() + 1}.")
    fixes = np.zeros(len(columns["t"]), FIX)
    for name, values in ({"confidence": 1} | columns).items():
        fixes[name] = values
    fixes["t"] = _seconds(columns["t"], headings[fields.index("t")])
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


def read_fixes(path: Path, size: Size | str | None = None) -> list[Array]:
    """One array of fixes for a file, or for each in a folder. Without a radius, that is 0."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    if not (files := pictures_in(path, SUFFIXES) if path.is_dir() else [path]):
        raise UsageError(f"{path} holds no table of t, x and y, and no recording of events.")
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
