"""Rows of numbers in text, as programs and spreadsheets save them."""

import csv
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError

Line: TypeAlias = tuple[int, str]  # numbered from 1

MAX_PREAMBLE = 1000  # lines before the header or the first row
BLANK = ' \t\n,;|"'
_NO_CONTENT = re.compile(rf"[{BLANK}]*$|\s*[#%](?![A-Z/0#]+[!?,;\t])")  # #N/A and ### are cells


def has_content(line: str) -> bool:
    return not _NO_CONTENT.match(line)


@dataclass(frozen=True)
class Layout:
    separator: str | None  # None for any white space
    headings: list[str] | None

    @classmethod
    def of(cls, line: str) -> "Layout":
        return cls(next((mark for mark in ";\t|," if mark in line), None), None)

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return re.split(r"\s+(?![(\[])", line.strip())  # "t (s)" is one heading
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]

    def _numbers(self, lines: Iterable[Line], used: list[int]) -> Array:
        text = "".join(line for _, line in lines).lower().replace("true", "1").replace("false", "0")
        if self.separator != ",":  # then any commas are decimal
            text = text.replace(",", ".")
        style: dict[str, Any] = {"delimiter": self.separator, "quotechar": '"', "comments": None}
        load = partial(np.loadtxt, text.splitlines(), usecols=used, ndmin=2, **style)
        try:
            # Before 2.3, NumPy reads 0.5 as the integer 0 and only warns.
            with warnings.catch_warnings(action="error", category=DeprecationWarning):
                return load(np.int64)
        except ValueError:  # floats would round times in nanoseconds, so they come second
            return load(np.float64)

    def _bad_line(self, lines: list[Line], used: list[int], what: str) -> UsageError:
        while len(lines) > 1:
            earlier, later = lines[: len(lines) // 2], lines[len(lines) // 2 :]
            try:
                self._numbers(earlier, used)
                lines = later
            except ValueError:
                lines = earlier
        number, line = lines[0]
        cause = f"is not {what}" if line.endswith("\n") else f"is not {what}, or is truncated"
        return UsageError(f"Line {number} {cause}: {line.strip()[:80]!r}.")

    def _check_widths(self, lines: list[Line]) -> None:
        if self.headings and self.separator:
            width = len(self.headings)
            for number, line in lines:
                if line.count(self.separator) >= width and any(self.cells(line)[width:]):
                    raise UsageError(
                        f"Line {number} has more cells than the header: {line.strip()[:80]!r}."
                    )

    def batches(
        self, lines: Iterator[Line], used: list[int], size: int, what: str
    ) -> Iterator[Array]:
        """The `used` columns of up to `size` rows at a time. `what` names a row, for errors."""
        rows = (each for each in lines if has_content(each[1]))
        while batch := list(itertools.islice(rows, size)):
            self._check_widths(batch)
            try:
                table = self._numbers(batch, used)
            except ValueError:
                raise self._bad_line(batch, used, what) from None
            yield table


def find_header(lines: Iterator[Line], fits: Callable[[list[str]], bool], wanted: str) -> Layout:
    """Reads up to the first line whose headings fit. `wanted` describes those, for the error."""
    for _, line in itertools.islice(lines, MAX_PREAMBLE):
        if fits(headings := (layout := Layout.of(line)).cells(line.lstrip("#% "))):
            return Layout(layout.separator, headings)
    raise UsageError(f"It has no header that names {wanted}.")
