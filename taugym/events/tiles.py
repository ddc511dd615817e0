"""Frames that come a square of pixels at a time, each square at a rate of its own."""

from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.events import packing, pixels
from taugym.jit import simd
from taugym.jit.compiled import kernel
from taugym.jit.simd import WIDTH

SIDE, AREA = WIDTH, WIDTH * WIDTH


class TileFrames(NamedTuple):
    """Tiles are numbered row by row. Each one's frames are in order, and end with the interval."""

    levels: Array  # (frames, 1, AREA), since the pixels take a tile as one row
    firsts: IntArray  # of each tile's frames, and then the number of all
    offsets_us: IntArray  # of each frame, from the interval's start


def blank_frames(counts: IntArray) -> TileFrames:
    """Room for so many frames of each tile."""
    firsts = np.zeros(len(counts) + 1, np.int64)
    total = counts.cumsum(out=firsts[1:])[-1]
    return TileFrames(np.empty((total, 1, AREA), np.uint8), firsts, np.empty(total, np.int64))


def as_tiles(grey: Array) -> Array:
    """A frame whose sides are multiples of `SIDE`, as (tiles, AREA)."""
    return grey.reshape(-1, SIDE, grey.shape[1] // SIDE, SIDE).swapaxes(1, 2).reshape(-1, AREA)


@kernel
def sense(
    circuits: Array,
    blocks: Array,
    rest_left: IntArray,
    levels: Array,
    firsts: IntArray,
    offsets_us: IntArray,
    found: IntArray,
    first_frame: int,
    count: int,
) -> tuple[int, int]:
    """As `pixels.sense`, but it returns the next frame. `rest_left` has a row for each tile."""
    for tile in range(len(firsts) - 1):
        row, column = divmod(tile, blocks.shape[1])
        own, rest = blocks[row * SIDE : (row + 1) * SIDE, column : column + 1].T, rest_left[tile:]
        if len(rest_left):
            for pixel in range(0, AREA, 8):  # a cache line at a time, while the light is taken in
                simd.prefetch(rest[0], pixel)
        for frame in range(max(firsts[tile], first_frame), firsts[tile + 1]):
            start = offsets_us[frame - 1] if frame > firsts[tile] else 0
            span, grey, before = offsets_us[frame] - start, levels[frame], count
            done, count = pixels.sense(circuits, own, rest, grey, span, found, 0, count)
            if not done:
                return frame, count
            corner = packing.pack(start, column * SIDE, row * SIDE, False)
            for at in range(before, count):
                found[at] = packing.folded(found[at], SIDE) + corner
    return len(levels), count
