"""The figures of the cells that have been measured, from which the page is made."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from taugym.evaluation.provenance import Provenance
from taugym.evaluation.statistics import Estimate
from taugym.io.files import read_json, write_text

FILE = "leaderboard.json"
Key = tuple[str, str, str]  # the section, the column and the policy


class Entry(BaseModel):
    key: Key
    episodes: int  # as asked for
    runs: int  # which for BARN is the next whole number of rounds
    success: Estimate
    spl: float | None
    seconds: float | None  # to the goal
    score: float | None  # BARN's
    trained_on: list[str] | None  # as in `Trial`
    familiar: bool  # whether that includes a layout of this column
    provenance: Provenance | None
    cpu_seconds: float  # of the process that finished it
    worlds: str | None = None  # a digest of those that the user brought


class _Stored(BaseModel):
    format: Literal[1]
    cells: list[Entry]


Board = dict[Key, Entry]


def read_board(folder: Path) -> Board:
    stored = read_json(folder / FILE, _Stored).cells if (folder / FILE).is_file() else []
    return {entry.key: entry for entry in stored}


def write_board(folder: Path, entries: Iterable[Entry]) -> None:
    """A line for each cell, so that a diff shows which changed."""
    lines = ",\n".join(each.model_dump_json() for each in sorted(entries, key=lambda e: e.key))
    write_text(folder / FILE, f'{{"format": 1, "cells": [\n{lines}\n]}}\n')
