"""Follows patches of the anchor into the latest frame, by Lucas and Kanade's method."""

import math

import numpy as np

from taugym.core.arrays import FloatArray, Record
from taugym.jit.compiled import inline, stack_array, subroutine
from taugym.jit.simd import BLOCK, LANES, WIDTH, load, load_all, load_block, splat, store_all, total
from taugym.perception.parallax.images import sample
from taugym.perception.parallax.rigid import Pose, placed
from taugym.perception.parallax.state import CONFIDENCE, DEPTH, PATCH, Lens, Workspace

_ACROSS, _DOWN = LANES % BLOCK, LANES // BLOCK
_QUARTERS, _PARTS = 4, 5  # of a patch; vectors that are kept for each
_ROOM = _QUARTERS * _PARTS * WIDTH
_DEPTH_DOUBT = 0.3
_STEPS, _SETTLED = 6, 0.03  # at most; pixels
_FAINTEST, _WORST = 2.0, 0.35  # sum of squared gradients; mean squared residual
_CORRELATED, _FINEST = 8.0, 0.1  # pixels that share their noise; no track is better than this


@inline
def _at_level(lens: Lens, level: int) -> Lens:
    zoom = 0.5**level
    return (
        lens[0] * zoom,
        lens[1] * zoom,
        (lens[2] + 0.5) * zoom - 0.5,
        (lens[3] + 0.5) * zoom - 0.5,
    )


@subroutine
def _follow(
    track: Record,
    anchor: FloatArray,
    image: FloatArray,
    level: int,
    corner: tuple[int, int],
    lens: Lens,
    back: Pose,
) -> bool:
    """Start where the pose and the expected depth put the patch, and slide it until it fits."""
    kept, pitch, (fx, fy, cx, cy) = stack_array(np.float32, _ROOM), anchor.shape[1], lens
    width, height = pitch >> level, len(anchor) >> level
    xxs = xys = yys = splat(0.0)
    for quarter in range(_QUARTERS):
        left, top = corner[0] + quarter % 2 * BLOCK, corner[1] + quarter // 2 * BLOCK
        at = top * pitch + left
        dx = (load_block(anchor, at + 1, pitch) - load_block(anchor, at - 1, pitch)) * 0.5
        dy = (load_block(anchor, at + pitch, pitch) - load_block(anchor, at - pitch, pitch)) * 0.5
        xxs, xys, yys = xxs + dx * dx, xys + dx * dy, yys + dy * dy
        ray = (load(_ACROSS, 0) + (left - cx)) * (1 / fx), (load(_DOWN, 0) + (top - cy)) * (1 / fy)
        x, y, z = placed(back, ray[0], ray[1], splat(track.expected))
        parts = load_block(anchor, at, pitch), dx, dy, x / z * fx + cx, y / z * fy + cy
        store_all(kept, quarter * _PARTS * WIDTH, parts)
    xx, xy, yy = total(xxs), total(xys), total(yys)
    x, y, z = placed(back, track.ray[0], track.ray[1], track.expected)
    if xx + yy < _FAINTEST or z < 0.3:
        return False
    damping, right, down, error = 0.02 * (xx + yy), 0.0, 0.0, 0.0
    scale = 1 / ((xx + damping) * (yy + damping) - xy * xy)
    for _ in range(_STEPS):
        alongs = downs = squares = splat(0.0)
        for quarter in range(_QUARTERS):
            levels, dx, dy, us, vs = load_all(kept, quarter * _PARTS * WIDTH, _PARTS)
            off = levels - sample(image, us + right, vs + down, width, height)
            alongs, downs, squares = alongs + off * dx, downs + off * dy, squares + off * off
        a, b, error = total(alongs), total(downs), total(squares) / PATCH**2
        step = ((yy + damping) * a - xy * b) * scale, ((xx + damping) * b - xy * a) * scale
        right, down = right + step[0], down + step[1]
        if abs(step[0]) + abs(step[1]) < _SETTLED:
            break
    track.x, track.y = x / z + right / fx, y / z + down / fy
    noise = _CORRELATED * (error + 0.003)
    xx, xy, yy = xx / noise, xy / noise, yy / noise
    floor = _FINEST**2 * (xx * yy - xy * xy)
    scale = 1 / (1 + _FINEST**2 * (xx + yy + floor))
    track.information[0] = (xx + floor) * scale * fx * fx
    track.information[1] = xy * scale * fx * fy
    track.information[2] = (yy + floor) * scale * fy * fy
    u, v, rim = track.x * fx + cx, track.y * fy + cy, PATCH / 2 - 1
    inside = rim < u < width - 1 - rim and rim < v < height - 1 - rim
    return bool(inside and error < _WORST and error * PATCH**2 < 2 * (total(xxs) + total(yys)))


@subroutine
def track_patches(
    work: Workspace,
    anchor: FloatArray,
    evidence: FloatArray,
    nearness: float,
    level: int,
    lens: Lens,
    back: Pose,
) -> int:
    """Fill the workspace's tracks, and return their count. `back` is the anchor, seen from now."""
    lens, count = _at_level(lens, level), 0
    height, width = anchor.shape[1] >> level, anchor.shape[2] >> level
    stride = (11, 8, 5)[level]
    for top in range(1 + (height - PATCH - 2) % stride // 2, height - PATCH, stride):
        for left in range(1 + (width - PATCH - 2) % stride // 2, width - PATCH, stride):
            track, x, y = work.tracks[count], left + (PATCH - 1) / 2, top + (PATCH - 1) / 2
            track.ray[0], track.ray[1] = (x - lens[2]) / lens[0], (y - lens[3]) / lens[1]
            row, column = (int(y + 1) << level) // BLOCK, (int(x + 1) << level) // BLOCK
            sure = evidence[CONFIDENCE, row, column]
            share = min(4 * sure, 1.0)
            own = math.exp(-evidence[DEPTH, row, column])
            track.nearness = track.expected = own * share + nearness * (1 - share)
            track.variance = (_DEPTH_DOUBT * own * share + (1 - sure) * nearness + 0.02) ** 2
            images = anchor[level], work.pyramid[level]
            count += _follow(track, *images, level, (left, top), lens, back)
    return count
