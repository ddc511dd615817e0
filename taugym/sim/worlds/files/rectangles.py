"""Covers the marked cells of a grid with few rectangles."""

import itertools

import numpy as np

from taugym.core.arrays import BoolArray, IntArray

# No rectangle crosses a tile's edge. Long slivers would be in view from everywhere, and each
# tile can choose whether its walls merge better by rows or by columns.
TILE = 128


def _stacked_runs(cells: BoolArray) -> IntArray:
    """Each row's runs of marked cells, joined with the same run in the rows that follow."""
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = np.stack([rows[::2], edges[::2], edges[1::2]])
    row, start, stop = runs = runs[:, np.lexsort(runs)]
    opens = np.ones(len(row), bool)
    opens[1:] = (np.diff(runs).T != (1, 0, 0)).any(axis=1)
    closes = np.roll(opens, -1)
    return np.stack([start[opens], row[opens], stop[opens], row[closes] + 1], axis=1)


def cover(cells: BoolArray, limit: int) -> IntArray | None:
    """Rows of (first column, first row, stop column, stop row), or None if over `limit` of them."""
    found, count = [], 0
    for row, column in itertools.product(*(range(0, side, TILE) for side in cells.shape)):
        tile = cells[row : row + TILE, column : column + TILE]
        fewest = min(_stacked_runs(tile), _stacked_runs(tile.T)[:, [1, 0, 3, 2]], key=len)
        found.append(fewest + np.array([column, row, column, row]))
        if (count := count + len(fewest)) > limit:
            return None
    return np.concatenate(found)


def coarsened(cells: BoolArray) -> BoolArray:
    """Cells twice as wide, each marked if any of its four was."""
    even = np.pad(cells, [(0, side % 2) for side in cells.shape])
    return even[::2, ::2] | even[::2, 1::2] | even[1::2, ::2] | even[1::2, 1::2]
