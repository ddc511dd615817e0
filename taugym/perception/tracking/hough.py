"""Where a circle may be: a Hough transform that counts the directions from which votes come."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, IntArray, Record
from taugym.jit.compiled import index as unsigned
from taugym.jit.compiled import inline, subroutine
from taugym.jit.vectors import Vector
from taugym.perception.tracking.rim import LEAST_RADIUS, MOST_RADIUS, sector_of
from taugym.robots.blind_spot import SECTORS

_RADII = np.geomspace(1.1 * LEAST_RADIUS, MOST_RADIUS / 1.1, 9)
_CELLS = 0.35 * _RADII  # pixels; a normal's error moves a vote further on a larger circle
_PER_PIXEL = 1 / _CELLS
_LEAST_DIRECTIONS = 7
_BITS = np.array([number.bit_count() for number in range(256)], np.uint8)


class Votes(NamedTuple):
    cells: Array  # by radius, row and column: a bit for each direction and polarity
    best: IntArray  # the count of directions, and then the cell, that leads in this update

    @classmethod
    def of(cls, width: int, height: int) -> "Votes":
        shape = len(_RADII), int(height / _CELLS[0]) + 1, int(width / _CELLS[0]) + 1
        return cls(np.zeros(shape, np.uint32), np.zeros(4, np.int64))


@subroutine
def vote(votes: Votes, point: Record, size: tuple[int, int]) -> None:
    if not (point.normal_x or point.normal_y):
        return
    for side in (-1.0, 1.0):
        out_x, out_y = side * point.normal_x, side * point.normal_y
        bit = 1 << (sector_of(out_x, out_y) + SECTORS * (point.polarity > 0))
        for band in range(len(_RADII)):
            x, y = point.x - _RADII[band] * out_x, point.y - _RADII[band] * out_y
            if not (0.0 <= x < size[0] and 0.0 <= y < size[1]):
                break
            row, column = unsigned(y * _PER_PIXEL[band]), unsigned(x * _PER_PIXEL[band])
            bits = votes.cells[band, row, column] | bit
            votes.cells[band, row, column] = bits
            # Texture and thin lines give both polarities from one direction, and a rim gives one.
            single = bits ^ (bits >> SECTORS)
            count = np.int64(_BITS[single & 255] + _BITS[single >> 8 & 255])
            if count >= max(votes.best[0], _LEAST_DIRECTIONS):
                votes.best[0], votes.best[1], votes.best[2], votes.best[3] = (
                    count,
                    band,
                    row,
                    column,
                )


@inline
def take_best(votes: Votes) -> Vector:
    """The leading circle, which must then earn its votes anew. With none, the radius is 0."""
    count, band, row, column = votes.best[0], votes.best[1], votes.best[2], votes.best[3]
    if count == 0:
        return 0.0, 0.0, 0.0
    votes.best[0] = votes.cells[band, row, column] = 0
    return (column + 0.5) * _CELLS[band], (row + 0.5) * _CELLS[band], _RADII[band]


@subroutine
def clear(votes: Votes) -> None:
    for band in range(len(_RADII)):
        shrink = _CELLS[0] / _CELLS[band]
        rows, columns = votes.cells.shape[1] * shrink, votes.cells.shape[2] * shrink
        votes.cells[band, : math.ceil(rows), : math.ceil(columns)] = 0
