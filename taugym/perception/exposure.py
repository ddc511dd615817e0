"""Finds what a frame cannot show, since it is too dark, too bright or blank."""

import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.grid import TauGrid
from taugym.jit.compiled import inline, kernel, stack_array

_BLACK, _DIM, _BLOWN = 16, 50, 250  # levels
_SAMPLES = 4  # along each side of a cell
_QUARTER = _SAMPLES**2 // 4
_ACROSS, _DOWN = 20, 15  # blocks of a frame, which are large enough to average noise away
_BLOCKS = _ACROSS * _DOWN
_EDGE, _LEAST_EDGES = 3.0, 4  # levels by which a block stands out of the noise; blocks that must


@inline
def _levels(frame: ByteArray, row: int, column: int) -> tuple[int, int]:
    """A pixel's darkest and brightest channel."""
    low, high = 255, 0
    for level in frame[row, column]:
        low, high = min(low, level), max(high, level)
    return low, high


@kernel
def _forget(frame: ByteArray, ttt: FloatArray, confidence: FloatArray, keep_black: bool) -> None:
    (rows, columns), (height, width, _) = ttt.shape, frame.shape
    down, across = height / (rows * _SAMPLES), width / (columns * _SAMPLES)
    for row in range(rows):
        for column in range(columns):
            lit, doubtful, is_open = 0, 0, confidence[row, column] == 0
            if keep_black and not is_open:
                continue
            for sample in range(_SAMPLES**2 if ttt[row, column] or not is_open else 0):
                y, x = row * _SAMPLES + sample // _SAMPLES, column * _SAMPLES + sample % _SAMPLES
                low, high = _levels(frame, int((y + 0.5) * down), int((x + 0.5) * across))
                lit += high >= _BLACK
                doubtful += is_open and (high < _DIM or low >= _BLOWN)
                if lit > _QUARTER and not is_open:
                    break
            if lit <= _QUARTER or doubtful >= _QUARTER:
                ttt[row, column] = confidence[row, column] = 0


def without_unseen(grid: TauGrid, frame: ByteArray, keep_black: bool = False) -> TauGrid:
    """Make black cells unknown, and open ones too if they are dim or blown out. Works in place.

    Args:
        grid: What was estimated.
        frame: (height, width) or (height, width, channels).
        keep_black: Keep a surface in a black cell, for a method that infers it from what is around.
    """
    _forget(np.ascontiguousarray(np.atleast_3d(frame)), *grid, keep_black)
    return grid


@inline
def _block(lines: ByteArray, depth: int, index: int) -> tuple[int, int, int, int]:
    """Its top, left, bottom and right in the lines of bytes."""
    height, width = lines.shape[0], lines.shape[1] // depth
    row, column = divmod(index, _ACROSS)
    top, left = row * height // _DOWN, column * width // _ACROSS * depth
    return top, left, -(-(row + 1) * height // _DOWN), -(-(column + 1) * width // _ACROSS) * depth


@kernel
def _has_edges(lines: ByteArray, depth: int) -> bool:
    """Whether enough blocks stand out from their neighbours' mean, as smooth shading does not."""
    means, edges, grain = stack_array(np.float64, _BLOCKS), 0, 0
    for index in range(_BLOCKS):
        top, left, _, right = _block(lines, depth, index)
        pixel, beside = lines[top, left], lines[top, min(left + depth, right - 1)]
        grain += max(pixel, beside) - min(pixel, beside)
    for index in range(_BLOCKS):
        (top, left, bottom, right), total = _block(lines, depth, index), 0
        for y in range(top, bottom):
            for x in range(left, right):
                total += lines[y, x]
        means[index] = total / ((bottom - top) * (right - left))
        at = index - _ACROSS  # whose neighbours are now all known
        if at >= _ACROSS and 0 < at % _ACROSS < _ACROSS - 1:
            across = abs(means[at - 1] + means[at + 1] - 2 * means[at])
            down = abs(means[at - _ACROSS] + means[index] - 2 * means[at])
            edges += max(across, down) > _EDGE + grain / _BLOCKS
            if edges >= _LEAST_EDGES:
                return True
    return False


def is_blank(frame: ByteArray, seen: BoolArray | None = None) -> bool:
    """Whether a picture has no detail, as with a covered lens or a bare wall right ahead.

    Args:
        frame: (height, width, channels).
        seen: the cells of the τ grid that the camera fills, if it leaves a black surround.
    """
    if seen is not None and not seen.all():
        # The middle that is filled for sure, since a lens's outline is neither square nor sharp.
        row, column = np.array(seen.shape) // 2
        (top, bottom), (left, right) = (
            (np.flatnonzero(line)[[0, -1]] + (1.5, -0.5)) / len(line) * side
            for line, side in zip((seen[:, column], seen[row]), frame.shape, strict=False)
        )
        frame = frame[int(top) : int(bottom), int(left) : int(right)]
    lines = np.ascontiguousarray(frame).reshape(len(frame), -1)
    return not _has_edges(lines, lines.shape[1] // frame.shape[1])
