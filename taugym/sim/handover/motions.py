"""Gives each episode its giver's script: a generated one, or a track from motion capture."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.jit.compiled import kernel
from taugym.sim.handover.captured import read_tracks
from taugym.sim.handover.gestures import KNOT_SPACING, KNOTS, play_knots, write_scripts
from taugym.sim.handover.passing import write_passes


class Motion(Protocol):
    def write(self, scripts: Array, ids: IntArray, seeds: IntArray, luck: FloatArray) -> None:
        """`luck` is a number in [0, 1) for each episode, apart from what its seed gives."""


class Generated:
    """Each episode has one of the named motions."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def write(self, scripts: Array, ids: IntArray, seeds: IntArray, luck: FloatArray) -> None:
        picks = (luck * len(self._names)).astype(int)
        for pick in set(picks.tolist()):
            own = picks == pick
            if (name := self._names[pick]) == "passing":
                write_passes(scripts, ids[own], seeds[own])
            else:
                write_scripts(scripts, ids[own], seeds[own], name == "periodic")


@kernel
def _play(scripts: Array, index: int, count: int, spacing: float) -> None:
    play_knots(scripts[index], count, spacing)


def _knots(track: FloatArray) -> tuple[FloatArray, float]:
    """Places at even times, and the seconds between them."""
    count = min(math.ceil(np.ptp(track[:, 0]) / KNOT_SPACING) + 1, KNOTS)
    times, spacing = np.linspace(track[0, 0], track[-1, 0], count, retstep=True)
    return np.transpose([np.interp(times, track[:, 0], each) for each in track.T[1:]]), spacing


class Captured:
    """The seeds take the tracks in turn."""

    def __init__(self, path: Path) -> None:
        self._tracks = [*map(_knots, read_tracks(path))]

    def write(self, scripts: Array, ids: IntArray, seeds: IntArray, luck: FloatArray) -> None:
        for index, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
            knots, spacing = self._tracks[seed % len(self._tracks)]
            scripts["knots"][index, : len(knots)], scripts["rng"][index] = knots, seed
            _play(scripts, index, len(knots), spacing)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def motion_of(motion: Sequence[str] | Path) -> Motion:
    return Captured(motion) if isinstance(motion, Path) else Generated(motion)
