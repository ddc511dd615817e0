"""Carries the costs from frame to frame, and smooths them by semi-global matching."""

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, subroutine
from taugym.jit.simd import (
    BLOCK,
    WIDTH,
    Simd,
    floor,
    gather_squares,
    load,
    lowest,
    mix,
    raw,
    splat,
    store,
    to_bits,
    to_floats,
    total,
    where,
)
from taugym.perception.parallax.rigid import Pose, placed
from taugym.perception.parallax.state import (
    DEPTHS,
    NEAREST,
    PLANE_STEP,
    PLANES,
    Lens,
    Workspace,
)
from taugym.perception.parallax.sweep import WORST

_NEARNESS = 1 / DEPTHS
# On a bare surface, noise alone sets the best cost below the mean by this share, and this much.
_NOISE_SHARE, _NOISE, _CLEAR = 0.2, 0.03, 0.12
_SLANT, _JUMP = 0.04, 1.0  # for each plane between neighbours, and at most
_FADE = 0.9
_NEVER = 1e6


@inline
def _log2(value: Simd) -> Simd:
    """To 0.005, from the exponent's bits and a parabola."""
    rough = to_floats(raw(value)) * 2.0**-23 - 127.0
    part = rough - floor(rough)
    return rough + 0.3466 * part * (1 - part)


@inline
def _carried(before: FloatArray, lens: Lens, pose: Pose, row: int, column: int, first: int) -> Simd:
    """What the anchor's volume holds at sixteen depths of a block, or -1 outside its view."""
    (rows, columns, _), (fx, fy, cx, cy), near = before.shape, lens, load(_NEARNESS, first)
    ray = ((column + 0.5) * BLOCK - 0.5 - cx) / fx, ((row + 0.5) * BLOCK - 0.5 - cy) / fy
    x, y, z = placed(pose, ray[0], ray[1], near)
    scale = 1 / max(z, 0.01)
    u = x * scale * (fx / BLOCK) + ((cx + 0.5) / BLOCK - 0.5)
    v = y * scale * (fy / BLOCK) + ((cy + 0.5) / BLOCK - 0.5)
    inside = (u > -0.6) & (u < columns - 0.4) & (v > -0.6) & (v < rows - 0.4) & (z > 0.01)
    plane = _log2(near * scale * NEAREST) * (-np.log(2) / PLANE_STEP)
    u, v = min(max(u, 0.0), columns - 1.001), min(max(v, 0.0), rows - 1.001)
    plane = min(max(plane, 0.0), PLANES - 1.001)
    at = (floor(v) * columns + floor(u)) * PLANES + floor(plane)
    right, deeper = u - floor(u), plane - floor(plane)
    a, b, c, d = gather_squares(before, to_bits(at), PLANES)
    above = mix(mix(a, b, deeper), mix(c, d, deeper), right)
    a, b, c, d = gather_squares(before, to_bits(at + columns * PLANES), PLANES)
    below = mix(mix(a, b, deeper), mix(c, d, deeper), right)
    return where(inside, mix(above, below, v - floor(v)), -1.0)


@subroutine
def update_volume(
    work: Workspace, before: FloatArray, lens: Lens, pose: Pose, share: float
) -> None:
    """Blend the sweep, by its `share`, into the anchor's volume as seen from `pose`."""
    costs, volume, (rows, columns, _) = work.costs, work.volume, before.shape
    for row in range(rows):
        for column in range(columns):
            start, views = (row * columns + column) * PLANES, work.views[row, column]
            least, sums = splat(WORST), splat(0.0)
            for at in range(start, start + PLANES, WIDTH):
                cost = load(costs, at) * (1 / views) if views else splat(WORST)
                store(costs, at, cost)
                least, sums = min(least, cost), sums + cost
            best, least = max(lowest(least), 0.0), splat(_NEVER)
            contrast = total(sums) / PLANES - best - _NOISE_SHARE * best - _NOISE
            scale = min(max(contrast / _CLEAR, 0.0), 1.0) / (best + 0.15)
            for first in range(0, PLANES, WIDTH):
                old = _carried(before, lens, pose, row, column, first)
                new = (load(costs, start + first) - best) * scale
                blended = where(old < 0.0, new, mix(old, new, share if views else 0.0))
                store(volume, start + first, blended)
                least = min(least, blended)
            best = lowest(least)
            for at in range(start, start + PLANES, WIDTH):
                store(volume, at, load(volume, at) - best)


@inline
def _extend(path: FloatArray, volume: FloatArray, smoothed: FloatArray, start: int) -> None:
    """Take a path one block further. Its costs lie between two vectors of padding."""
    least, waiting = splat(_NEVER), splat(_NEVER)
    for at in range(WIDTH, WIDTH + PLANES, WIDTH):
        cheapest = min(load(path, at), _JUMP)
        for reach in (1, 2, 4):
            beside = min(load(path, at - reach), load(path, at + reach))
            cheapest = min(cheapest, beside + _SLANT * reach)
        cheapest *= _FADE
        here = start + at - WIDTH
        cost = cheapest + load(volume, here)
        store(smoothed, here, load(smoothed, here) + cheapest)
        store(
            path, at - WIDTH, waiting
        )  # only now has the vector before been read for the last time
        least, waiting = min(least, cost), cost
    store(path, PLANES, waiting)
    best = lowest(least)
    for at in range(WIDTH, WIDTH + PLANES, WIDTH):
        store(path, at, load(path, at) - best)


@subroutine
def smooth(work: Workspace) -> None:
    """Add to each block's costs what its row and its column say, from both ends."""
    volume, smoothed, paths, (rows, columns, _) = (
        work.volume,
        work.smoothed,
        work.paths,
        work.volume.shape,
    )
    for at in range(0, volume.size, WIDTH):
        store(smoothed, at, load(volume, at))
    for count, apart, length, stride in (rows, columns, columns, 1), (columns, 1, rows, columns):
        for first, step in (0, 1), (length - 1, -1):
            for line in range(count):
                for at in range(0, PLANES + 2 * WIDTH, WIDTH):
                    store(paths[line], at, splat(0.0 if 0 < at <= PLANES else _NEVER))
            for along in range(length):
                for line in range(count):
                    block = line * apart + (first + step * along) * stride
                    _extend(paths[line], volume, smoothed, block * PLANES)
