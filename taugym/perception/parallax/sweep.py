"""The plane sweep: how badly each block of the frame matches earlier frames, at each depth.

Once a keyframe is turned to face as the camera does, a plane only scales and shifts it. So eight
pixels in a row come from one short run of it, and need no gather.
"""

import numpy as np

from taugym.core.arrays import Array, FloatArray
from taugym.jit.compiled import index, inline, stack_array, subroutine
from taugym.jit.simd import (
    BLOCK,
    LANES,
    WIDTH,
    Simd,
    count,
    floor,
    gather,
    load,
    load_halves,
    lowest,
    mix,
    permute_halves,
    splat,
    store,
    to_bits,
    total,
    where,
)
from taugym.jit.vectors import Axes, Vector, within
from taugym.perception.parallax.images import sample
from taugym.perception.parallax.rigid import Pose, placed
from taugym.perception.parallax.state import DEPTHS, MARGIN, PLANES, Lens, Workspace

WORST = 1.0  # the most that one pixel can cost, so that a highlight or an edge does not decide
_BLUR = 0.35  # a near plane magnifies the keyframe, and fainter detail must not pass for a match
_GOOD = 0.3  # a keyframe whose best cost is this has a quarter of the weight of a perfect one
_MOST_ZOOM = 1.9  # or the run would not fit a vector
_STRIP, _HALF = PLANES * WIDTH, WIDTH // 2
# A depth that the keyframe does not show may be the true one. So it costs a little more than the
# best that shows, by a share of the way to their mean, and at most what a poor match does.
_UNSEEN_SHARE, _UNSEEN_COST = 0.5, 0.5


@inline
def _zoom_and_shift(lens: Lens, travel: Vector, depth: Simd) -> tuple[Simd, Simd, Simd]:
    """Pixel x of a plane lies at zoom × x + shift in the turned keyframe, margin included."""
    nearness = 1 / max(depth + travel[2], depth / _MOST_ZOOM)
    zoom = depth * nearness
    right = lens[2] * (1 - zoom) + lens[0] * travel[0] * nearness + MARGIN
    return zoom, right, lens[3] * (1 - zoom) + lens[1] * travel[1] * nearness + MARGIN


@subroutine
def _turn(work: Workspace, keyframe: FloatArray, lens: Lens, axes: Axes, travel: Vector) -> None:
    """Only the part that some plane looks at."""
    (height, width), (fx, fy, cx, cy), pitch = keyframe.shape, lens, work.turned.shape[1]
    zoom, right, down = _zoom_and_shift(lens, travel, float(DEPTHS[0]))
    left, last = int(max(min(right, MARGIN), 0)), max(zoom * width + right, width + MARGIN)
    top, bottom = int(max(min(down, MARGIN), 0)), max(zoom * height + down, height + MARGIN)
    for row in range(top, int(min(bottom + 1, height + 2 * MARGIN))):
        for column in range(left, int(min(last + 1, width + 2 * MARGIN)), WIDTH):
            across = (load(LANES, 0) + (column - MARGIN - cx)) * (1 / fx)
            x, y, z = placed((axes, travel), across, (row - MARGIN - cy) / fy, 0.0)
            z = 1 / max(z, 0.05)
            found = sample(keyframe, x * z * fx + cx, y * z * fy + cy, width, height)
            store(work.turned, row * pitch + column, found)


@inline
def _taps(
    turned: FloatArray, first: int, second: int, down: float, places: Simd, far: bool
) -> Simd:
    """Between two rows, the pixels `places` on from each half's start. `far` if any is past 7."""
    pitch, lanes = turned.shape[1], to_bits(places)
    above, below = (
        load_halves(turned, first, second),
        load_halves(turned, first + pitch, second + pitch),
    )
    found = permute_halves(mix(above, below, down), lanes)
    if far:
        above = load_halves(turned, first + _HALF, second + _HALF)
        below = load_halves(turned, first + pitch + _HALF, second + pitch + _HALF)
        found = where(places < _HALF, found, permute_halves(mix(above, below, down), lanes))
    return found


@inline
def _place_rows(
    work: Workspace, warps: FloatArray, top: int, starts: Array, shares: FloatArray
) -> None:
    """For each of a block's rows and each plane: the keyframe's row above, and the way past it."""
    height, pitch = work.turned.shape
    for row in range(BLOCK):
        for first in range(0, PLANES, WIDTH):
            y = load(warps, first) * (top + row) + load(warps, 2 * PLANES + first)
            y = min(max(y, 0.0), height - 1.01)
            store(starts, row * PLANES + first, to_bits(floor(y) * pitch))
            store(shares, row * PLANES + first, y - floor(y))


@inline
def _match_strip(
    work: Workspace,
    strip: FloatArray,
    corner: tuple[int, int],
    warps: FloatArray,
    rows: tuple[Array, FloatArray],
    far: bool,
) -> None:
    """For four blocks in a row: each plane's cost in each of their sixteen columns."""
    (left, top), (starts, shares), width = corner, rows, work.pyramid.shape[2]
    last, lanes = np.float32(width + 2 * MARGIN - 1), load(LANES, 0)
    for plane in range(PLANES):
        zoom, right = warps[plane], warps[PLANES + plane]
        x = min(max((lanes + left) * zoom + right, 0.0), last)
        store(strip, plane * WIDTH, x)
        first, second = int(strip[plane * WIDTH]), int(strip[plane * WIDTH + _HALF])
        places = floor(x) - where(lanes < _HALF, splat(first), second)
        across, cost = x - floor(x), splat(0.0)
        for row in range(BLOCK):
            at, down = starts[index(row * PLANES + plane)], shares[index(row * PLANES + plane)]
            before = _taps(work.turned, at + first, at + second, down, places, far)
            after = _taps(work.turned, at + first + 1, at + second + 1, down, places, far)
            then, now = mix(before, after, across), load(work.pyramid, (top + row) * width + left)
            cost += min(abs(then - now), WORST) + (abs(now) - abs(then)) * _BLUR
        store(strip, plane * WIDTH, cost)


@inline
def _is_in_view(
    work: Workspace, lens: Lens, pose: Pose, warps: FloatArray, x: float, y: float, first: int
) -> Simd:
    """For sixteen planes, whether the keyframe shows the block whose middle is at (x, y)."""
    (_, height, width), (fx, fy, cx, cy) = work.pyramid.shape, lens
    zoom, middle_x, middle_y = load(warps, first), (width - 1) / 2, (height - 1) / 2
    u = zoom * x + load(warps, PLANES + first) - MARGIN
    v = zoom * y + load(warps, 2 * PLANES + first) - MARGIN
    kept = (abs(u - middle_x) < middle_x + MARGIN - 4) & (abs(v - middle_y) < middle_y + MARGIN - 4)
    a, b, c = placed(pose, (u - cx) * (1 / fx), (v - cy) * (1 / fy), 0.0)
    across = abs(a * fx + c * (cx - middle_x)) < c * (middle_x - 1.2)
    down = abs(b * fy + c * (cy - middle_y)) < c * (middle_y - 1.2)
    return kept & across & down & (zoom < _MOST_ZOOM - 0.01)


@inline
def _add_block(work: Workspace, costs: FloatArray, row: int, column: int) -> None:
    """`costs` are infinite for the planes that the keyframe does not show."""
    least, sums, seen = splat(np.inf), splat(0.0), 0
    for first in range(0, PLANES, WIDTH):
        cost = load(costs, first)
        least, sums = min(least, cost), sums + where(cost < np.inf, cost, 0.0)
        seen += count(cost < np.inf)
    if seen:
        best, start = lowest(least), (row * work.costs.shape[1] + column) * PLANES
        unseen = min(best + _UNSEEN_SHARE * (total(sums) / seen - best), _UNSEEN_COST)
        weight = 1 / (max(best, 0.0) + _GOOD) ** 2
        work.views[row, column] += weight
        for first in range(0, PLANES, WIDTH):
            cost = where(load(costs, first) < np.inf, load(costs, first), unseen)
            store(work.costs, start + first, load(work.costs, start + first) + cost * weight)


@subroutine
def add_keyframe(work: Workspace, keyframe: FloatArray, lens: Lens, pose: Pose) -> None:
    """Add to the costs and the views. `pose` is the camera's, seen from the keyframe."""
    strip, warps = stack_array(np.float32, _STRIP), stack_array(np.float32, _STRIP)
    costs = stack_array(np.float32, PLANES)
    travel, (rows, columns, _) = within(pose[0], pose[1]), work.costs.shape
    _turn(work, keyframe, lens, pose[0], travel)
    for first in range(0, PLANES, WIDTH):
        for part, values in enumerate(_zoom_and_shift(lens, travel, load(DEPTHS, first))):
            store(warps, part * PLANES + first, values)
    placed_rows = stack_array(np.int32, _STRIP), stack_array(np.float32, _STRIP)
    for row in range(rows):
        _place_rows(work, warps, row * BLOCK, *placed_rows)
        for column in range(columns):
            if column % (WIDTH // BLOCK) == 0:
                corner = column * BLOCK, row * BLOCK
                if travel[2] < 0:  # a constant lets the usual case compile without the extra taps
                    _match_strip(work, strip, corner, warps, placed_rows, True)
                else:
                    _match_strip(work, strip, corner, warps, placed_rows, False)
            x, y = (column + 0.5) * BLOCK - 0.5, (row + 0.5) * BLOCK - 0.5
            for first in range(0, PLANES, WIDTH):
                starts = (load(LANES, 0) + first) * WIDTH + column * BLOCK % WIDTH
                a, b, c, d = gather(strip, to_bits(starts), BLOCK)
                seen = _is_in_view(work, lens, pose, warps, x, y, first)
                store(costs, first, where(seen, (a + b + c + d) * BLOCK**-2.0, np.inf))
            _add_block(work, costs, row, column)
