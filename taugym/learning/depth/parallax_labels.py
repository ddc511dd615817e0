"""Training examples from frames with no depth, which parallax labels."""

import dataclasses
import operator
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.progress import progress_bar
from taugym.learning.depth.recordings import network_view, shrunk
from taugym.learning.depth.samples import Samples, depth_of, joined
from taugym.learning.depth.sequences import Drive, PosedSequence
from taugym.perception.estimators import TauEstimator
from taugym.perception.frames import as_planes
from taugym.perception.mobilenettt import FramePairs
from taugym.perception.registry import factory_of

_CONFIDENT = 0.5
_LEAST_CELLS = 10  # confident ones, for a frame to be worth learning from
_SPACING = 0.09  # seconds between examples, at least, since nearer frames add little


def _examples(sequence: PosedSequence | Drive, view: Camera) -> Iterator[Samples | None]:
    """One for each frame, or None where it is passed over."""
    camera, parallax = sequence.camera, factory_of("parallax")
    estimator = TauEstimator(
        lambda own: parallax(dataclasses.replace(own, yaw=camera.yaw)),
        intrinsics=camera.intrinsics,
    )
    pairs, before, kept = FramePairs(), 0.0, -np.inf
    for frame, t, speed, turn_rate, first, pose, _, seen in sequence:
        if first:
            estimator.reset()
        grid = estimator.step(frame, t, speed, turn_rate, pose)
        frames, before = pairs(shrunk(frame, view), 0 if first else t - before), t
        depth, surface = depth_of(grid.ttt, speed), grid.confidence >= _CONFIDENT
        known = surface | (grid.confidence == 0)  # the latter are open space, or have no depth
        if seen is not None:
            known &= cv2.resize(seen * 1.0, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) > 0.99
        if (mask := surface & known).sum() < _LEAST_CELLS or t - kept < _SPACING:
            yield None
        else:
            kept = t
            yield Samples(as_planes(*frames)[None], (depth * known)[None], mask[None], mask[None])


class ParallaxLabels:
    """The examples wait in a temporary file, so a long drive need not fit in memory."""

    reach = RANGE

    def __init__(self, path: Path, sequences: Sequence[PosedSequence | Drive]) -> None:
        self.camera, self._places = network_view(sequences[0].camera), list[int]()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        frames = sum(map(operator.length_hint, sequences)) or None
        with progress_bar("Labelling by parallax", frames) as advance:
            for sequence in sequences:
                for example in _examples(sequence, self.camera):
                    advance()
                    self._places += [self._file.tell()] * bool(example)
                    for part in example or ():
                        np.save(self._file, part)
        if len(self) < 2:
            raise UsageError(
                f"Parallax finds too little depth in {path}. The camera must move past texture "
                f"within {RANGE:g} m, and its calibration and its motion, in metres, must be right."
            )

    def __len__(self) -> int:
        return len(self._places)

    def _example(self, row: int) -> Samples:
        self._file.seek(self._places[row])
        return Samples._make(np.load(self._file) for _ in Samples._fields)

    def take(self, rows: Sequence[int]) -> Samples:
        return joined(map(self._example, rows))
