"""CSV and other text with one event on each line."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.events.columns import field_of, positions
from taugym.events.files import tables
from taugym.events.files.source import BATCH, Hints, Source
from taugym.events.types import Events, Size

Line: TypeAlias = tuple[int, str]  # numbered from 1

MAX_PREAMBLE = 1000  # lines before the header or the first event
_V2E_FORMAT = "# Format is time (float s), x, y, polarity"
_BLANK = ' \t\n,;|"'
_NO_CONTENT = re.compile(rf"[{_BLANK}]*$|\s*[#%](?![A-Z/0]+[!?,;\t])")  # #N/A is no comment


@dataclass(frozen=True)
class _Layout:
    separator: str | None  # None for any white space
    headings: list[str] | None

    @classmethod
    def of(cls, line: str) -> "_Layout":
        return cls(next((mark for mark in ";\t|," if mark in line), None), None)

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return re.split(r"\s+(?![(\[])", line.strip())  # "t (s)" is one heading
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]

    def numbers(self, lines: Iterable[str], used: list[int]) -> Array:
        text = "".join(lines).lower().replace("true", "1").replace("false", "0")
        if self.separator == ";":  # where commas are decimal
            text = text.replace(",", ".")
        style: dict[str, Any] = {"delimiter": self.separator, "quotechar": '"', "comments": None}
        load = partial(np.loadtxt, text.splitlines(), usecols=used, ndmin=2, **style)
        try:
            return load(np.int64)
        except ValueError:  # floats would round times in nanoseconds, so they come second
            return load(np.float64)


def _find_layout(lines: Iterator[Line], hints: Hints) -> tuple[_Layout, list[Line]]:
    """Reads up to the header or the first event, which is then handed back."""
    above = ""
    for number, line in itertools.islice(lines, MAX_PREAMBLE):
        if line.startswith(_V2E_FORMAT):
            return _Layout(None, ["t_s", "x", "y", "p"]), []
        layout = _Layout.of(line)
        cells = layout.cells(line.lstrip("#% "))
        if set(map(field_of, cells)) >= set("txyp"):
            return _Layout(layout.separator, cells), []
        if _has_content(line):
            if sum(map(_is_number, cells)) < 3:
                above = line
            elif len(layout.cells(above)) == len(cells) and not hints.columns:
                raise UsageError(
                    f"Its header, {above.strip()[:80]!r}, does not name each of t, x, y and p. "
                    'Give their order as in columns="t,x,y,p", or --columns.'
                )
            else:
                return layout, [(number, line.rstrip(_BLANK) + "\n")]
    raise UsageError("It has neither a header that names t, x, y and p, nor rows of numbers.")


def _has_content(line: str) -> bool:
    return not _NO_CONTENT.match(line)


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?", cell) is not None


def _bad_line(layout: _Layout, lines: list[Line], used: list[int]) -> UsageError:
    while len(lines) > 1:
        earlier, later = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        try:
            layout.numbers((line for _, line in earlier), used)
            lines = later
        except ValueError:
            lines = earlier
    number, line = lines[0]
    cause = "is not an event" if line.endswith("\n") else "is not an event, or is truncated"
    return UsageError(f"Line {number} {cause}: {line.strip()[:80]!r}.")


def _batches(layout: _Layout, lines: Iterator[Line], used: list[int]) -> Iterator[list[Array]]:
    rows = (each for each in lines if _has_content(each[1]))
    while batch := list(itertools.islice(rows, BATCH)):
        try:
            table = layout.numbers((line for _, line in batch), used)
        except ValueError:
            raise _bad_line(layout, batch, used) from None
        yield list(table.T)


@contextlib.contextmanager
def open_text(path: Path, hints: Hints) -> Iterator[Source]:
    with path.open(encoding="utf-8-sig") as file:
        lines = enumerate(file, 1)
        layout, first = _find_layout(lines, hints)
        sides: list[Any] = [None]
        if headings := layout.headings or hints.columns:
            used = positions(headings)
            headings = [headings[at] for at in used]
            sides = [re.search(r"@(\d+)", heading) for heading in headings[1:3]]
        else:
            used = list(range(len(layout.cells(first[0][1]))))
        size = hints.size_given([int(side[1]) for side in sides] if all(sides) else None)
        batches = _batches(layout, itertools.chain(first, lines), used)
        yield Source(size, tables.decode(batches, headings, size, hints))


def write_csv(path: Path, batches: Iterable[Events], size: Size) -> None:
    """In faery's dialect, whose header carries the size."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("t,x@{},y@{},on\n".format(*size))
        for batch in batches:
            numbers = np.stack([batch[field] for field in "txyp"], axis=1).ravel().tolist()
            file.write("%d,%d,%d,%d\n" * len(batch) % tuple(numbers))
