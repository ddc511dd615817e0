"""Carries frames from a camera into a network's view, and grids from that view back."""

import math

import cv2
import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, ROWS, TauGrid
from taugym.perception.tau import grid_from_estimate

LEAST_WIDTH, LEAST_HEIGHT = 0.5, 0.35  # of a network's view, which a camera must fill


def _middles(count: int) -> FloatArray:
    """Where each of a row of cells lies, from -1 to 1."""
    return (2 * np.arange(count) + 1) / count - 1


def cells_within(share: float, count: int) -> BoolArray:
    """The cells whose middles lie in the central `share` of a view."""
    return np.abs(_middles(count)) <= share


def _interpolation(share: float, count: int, own_count: int) -> FloatArray:
    """Weights from a view's cells to the `own_count` of a camera that spans `share` of it."""
    middles, filled = _middles(count), cells_within(share, count)
    parts = math.ceil(count / own_count)  # of a larger cell, which are averaged
    places, weights = _middles(own_count * parts) * share, np.zeros((own_count, count), np.float32)
    for cell in np.flatnonzero(filled):
        found = np.interp(places, middles[filled], np.eye(count)[cell, filled])
        weights[:, cell] = found.reshape(own_count, parts).mean(axis=1)
    return weights


class Reframing:
    """A wider camera is cropped, and a narrower one gets a black surround."""

    def __init__(self, camera: Camera, view: Camera) -> None:
        zoom = view.focal / camera.focal
        across, down = (zoom * a / b for a, b in zip(camera.size, view.size, strict=True))
        if across < LEAST_WIDTH or down < LEAST_HEIGHT:
            width, height, least_width, least_height = (
                math.degrees(2 * math.atan(share * side / 2 / view.focal))
                for shares in ((across, down), (LEAST_WIDTH, LEAST_HEIGHT))
                for share, side in zip(shares, view.size, strict=True)
            )
            raise UsageError(
                f"The camera sees {width:.0f}° × {height:.0f}°, and the model needs at least "
                f"{least_width:.0f}° × {least_height:.0f}°. "
                "Train a model on this camera, or use perception=fused."
            )
        columns, rows = camera.grid_size
        same_view = np.allclose((across, down), 1, atol=1e-3)
        self._same_cells = same_view and (columns, rows) == (COLUMNS, ROWS)
        self._kept = tuple(
            slice(cut := round(side * max(1 - 1 / share, 0) / 2), side - cut)
            for side, share in zip(camera.size[::-1], (down, across), strict=True)
        )
        self._borders = [
            round(side * max(1 - share, 0) / 2)
            for side, share in zip(view.size, (across, down), strict=True)
        ]
        self._size = [side - 2 * cut for side, cut in zip(view.size, self._borders, strict=True)]
        self._rows = _interpolation(down, ROWS, rows)
        self._columns = _interpolation(across, COLUMNS, columns).T
        # The camera's cells that the network sees.
        self.seen = np.outer(cells_within(1 / down, rows), cells_within(1 / across, columns))

    def frame(self, frame: ByteArray) -> ByteArray:
        kept, (left, top) = frame[self._kept], self._borders
        if list(kept.shape[1::-1]) != self._size:
            kept = np.asarray(cv2.resize(kept, self._size, interpolation=cv2.INTER_AREA))
        if left or top:
            kept = np.asarray(cv2.copyMakeBorder(kept, top, top, left, left, cv2.BORDER_CONSTANT))
        return kept

    def grids(self, depth: FloatArray, confidence: FloatArray) -> tuple[FloatArray, FloatArray]:
        """In the camera's cells. Across a plane, it is the inverse depth that changes evenly."""
        if self._same_cells:
            return depth, confidence
        return 1 / (
            self._rows @ (1 / depth) @ self._columns
        ), self._rows @ confidence @ self._columns

    def tau_grid(self, depth: FloatArray, confidence: FloatArray, speed: float) -> TauGrid:
        """A network's estimate as the camera's grid, unknown where the network does not look."""
        grid = grid_from_estimate(*self.grids(depth, confidence), speed)
        return TauGrid(grid.ttt * self.seen, grid.confidence * self.seen)
