"""τ grids from the evidence of motion: `perception="parallax"`, and what `fused` shares with it."""

from typing import Any

import cv2
import numpy as np

from taugym.core.arrays import Array, BoolArray, ByteArray, FloatArray, IntArray, Observation
from taugym.core.camera import Camera
from taugym.core.grid import MIN_SPEED, RANGE, TauGrid, overlaps
from taugym.core.rig import Reading, batch_of
from taugym.jit.simd import BLOCK
from taugym.jit.threads import spread
from taugym.perception.exposure import is_blank
from taugym.perception.parallax.evidence import Evidence, as_motions
from taugym.perception.parallax.state import CONFIDENCE, DEPTH, PARALLAX, SUPPORT, working_camera

_ONE = np.zeros(1, np.int64)
_STALE = 0.2  # of trust: a camera that has been stuck for so long shows nothing
_OPEN = 0.3  # the least confidence with which a cell is called open space
_WELL_SEEN, _LEAST_CHANCES = (
    0.7,
    (0.2, 0.45),
)  # a frame's mean chance; a known cell's, above and below


def _pixels(seen: IntArray, side: int, cells: int) -> slice:
    """Those of a run of seen cells. A quarter of a cell that borders the surround may be black."""
    first, last = seen[0] + (seen[0] > 0) / 4, seen[-1] + 1 - (seen[-1] + 1 < cells) / 4
    return slice(round(first * side / cells), round(last * side / cells))


def _resized(frame: Array, size: tuple[int, int]) -> Array:
    """Halving is many times quicker than any other shrinking, so it goes first."""
    while frame.shape[1] >= 2 * size[0] and not (frame.shape[0] % 2 or frame.shape[1] % 2):
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    how = cv2.INTER_AREA if frame.shape[1] > size[0] else cv2.INTER_LINEAR
    return cv2.resize(frame, size, interpolation=how)


class ParallaxTau:
    """Needs texture, and to have moved. It has both forms of a perception, batched and single."""

    channels: tuple[str] = ("grey",)
    finds_rotation, has_outliers, threads = True, True, 1
    # The log odds of being within 25%, by logistic regression on simulated films from tuning seeds.
    _cue_weights, _bias = np.array([1.3, 1.1, 2.5, 1.2], np.float32), -3.1

    def __init__(self, camera: Camera) -> None:
        self._whole, self._seen = camera, np.ones(camera.grid_size[::-1], bool)
        self._use_cells(self._seen)

    def _use_cells(self, seen: BoolArray) -> None:
        """Work on the part of each frame that the lens fills, as a black surround never moves."""
        whole, (row, column) = self._whole, np.array(seen.shape) // 2
        lines = np.flatnonzero(seen[row]), np.flatnonzero(seen[:, column])
        across, down = (
            _pixels(*each) for each in zip(lines, whole.size, whole.grid_size, strict=True)
        )
        self._seen, self._crop = seen, np.s_[:, down, across]
        self.camera = working_camera(whole.cropped(across, down))
        self._evidence = self._new_evidence()
        self._columns, self._rows = (
            np.eye(cells, dtype=np.float32)[:, line[0] : line[-1] + 1]
            @ overlaps(line[-1] + 1 - line[0], side // BLOCK)
            for line, side, cells in zip(lines, self.camera.size, whole.grid_size, strict=True)
        )

    def _new_evidence(self) -> Evidence:
        return Evidence(self.camera)

    def cues(self, frame: ByteArray, maps: FloatArray) -> list[Any]:
        """What tells how far each block can be believed."""
        support = maps[SUPPORT]
        return [maps[CONFIDENCE], maps[PARALLAX], cv2.blur(support, (11, 11)), support.mean()]

    def blocks(self, frames: ByteArray, evidence: FloatArray) -> FloatArray:
        """(cameras, 2, rows, columns): depths up to the range, and chances of being within 25%."""
        found = np.empty((len(frames), 2, *evidence.shape[2:]), np.float32)
        for frame, maps, out in zip(frames, evidence, found, strict=True):
            odds = sum(map(np.multiply, self._cue_weights, self.cues(frame, maps)), self._bias)
            out[:] = np.exp(cv2.blur(maps[DEPTH], (3, 3))).clip(0, RANGE), 1 / (1 + np.exp(-odds))
        return found

    def is_known(self, chance: FloatArray) -> BoolArray:
        """Holes in a well-seen frame are bridged well. In a bare one, shading passes for far."""
        well_seen = chance.mean(axis=(1, 2), where=self._seen, keepdims=True) > _WELL_SEEN
        return np.asarray(chance > np.where(well_seen, *_LEAST_CHANCES))

    def _working(self, frames: ByteArray) -> ByteArray:
        if frames.shape[2:0:-1] == self.camera.size:
            return frames
        resized = [_resized(frame, self.camera.size) for frame in frames]
        return np.array(resized).reshape(len(frames), *self.camera.size[::-1], -1)

    def _look(self, ids: IntArray, sensed: Array, motions: Array) -> tuple[ByteArray, FloatArray]:
        """The pictures that are swept, and their evidence."""
        frames = self._working(sensed[self._crop])
        return frames, self._evidence.update(ids, frames, motions)

    def _is_blank(self, frame: ByteArray) -> bool:
        return is_blank(frame)

    def _fill(
        self, start: int, stop: int, ids: IntArray, sensed: Array, motions: Array, out: Array
    ) -> None:
        ids, motions = ids[start:stop], motions[start:stop]
        frames, evidence = self._look(ids, sensed[start:stop], motions)
        blocks = self.blocks(frames, evidence)
        depth, chance = (self._rows @ blocks @ self._columns.T).swapaxes(0, 1)
        trust = self._evidence.trust(ids)[:, None, None]
        surface = depth < 0.99 * RANGE
        known = self.is_known(chance) & (trust > _STALE) & (surface | (chance * trust > _OPEN))
        known &= ~np.array([*map(self._is_blank, frames)])[:, None, None]
        pace = np.maximum(motions["speed"], MIN_SPEED)[:, None, None]
        out[0, start:stop] = np.where(surface, depth, RANGE) * known / pace
        out[1, start:stop] = np.maximum(chance * trust, 0.01) * (known & surface)

    def _grids(self, ids: IntArray, sensed: Array, motions: Array) -> FloatArray:
        self._evidence.make_room(ids)
        out = np.empty((2, len(ids), *self._seen.shape), np.float32)
        piece = -(-len(ids) // (4 * self.threads)) if self.threads > 1 else None
        spread(self._fill, len(ids), self.threads, ids, sensed, motions, out, piece=piece)
        return out

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        seen = reading.channels.get("seen")  # from a real rig, which is a batch of one
        if seen is not None and not np.array_equal(seen[0], self._seen):
            self._use_cells(seen[0])
        motions = as_motions(reading.elapsed, reading.velocity)
        ttt, confidence = self._grids(ids, reading.channels[self.channels[0]], motions)
        return {"ttt": ttt, "confidence": confidence}

    def estimate(
        self, frame: Array, elapsed: float, speed: float, turn_rate: float, pose: Any = None
    ) -> TauGrid:
        motions = as_motions(np.array([[elapsed]]), np.array([[speed, turn_rate]]))
        if pose is not None:
            motions["has_pose"], motions["pose"] = True, (pose[:3, :3].T, pose[:3, 3])
        return TauGrid(*self._grids(_ONE, batch_of(frame), motions)[:, 0])
