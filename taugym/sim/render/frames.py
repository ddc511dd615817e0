"""Camera frames: RGB, grey, depth and labels in one pass, a 4×4 block of pixels at a time."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from taugym.core import lanes
from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, Record
from taugym.core.compiled import inline, kernel, stack_array, subroutine
from taugym.core.lanes import BLOCK, Lanes
from taugym.core.threads import spread
from taugym.core.vectors import Vector, within
from taugym.sim.render.culling import TILE, collect, narrow, sort_near_first, survey
from taugym.sim.render.hits import flat_nearness
from taugym.sim.render.layers import LAYER_VALUES, MAX_LAYERS, Layers, blend, pixel_centers, stack
from taugym.sim.render.shading import FAR, depth_of, is_even, shade
from taugym.sim.render.view import SIGHTING, as_line, view_from
from taugym.sim.worlds.model import World, Worlds, world_at

CHANNELS = {
    "image": (np.uint8, (3,)),
    "grey": (np.uint8, (1,)),
    "depth": (np.float32, ()),
    "labels": (np.uint8, ()),
}
_as_int: Any = np.int64  # Numba would compile a function anew for each literal argument


class _Canvas(NamedTuple):
    """Flat, padded to whole blocks; a channel that nobody asked for is empty."""

    image: ByteArray
    grey: ByteArray
    depth: FloatArray
    labels: ByteArray
    width: int
    depth_limit: float


@inline
def _put_geometry(canvas: _Canvas, left: int, top: int, nearness: Lanes, label: Lanes) -> None:
    pixel = top * canvas.width + left
    if canvas.depth.size:
        depth = min(depth_of(nearness), canvas.depth_limit)
        lanes.store_block(canvas.depth, pixel, canvas.width, (depth,))
    if canvas.labels.size:
        lanes.store_block(canvas.labels, pixel, canvas.width, (label,))


@inline
def _level(value: Lanes) -> Lanes:
    """From 0.5 to 255.5, so that truncation rounds it."""
    return lanes.saturate(value) * 255.0 + 0.5


@inline
def _levels(color: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    red, green, blue = _level(color[0]), _level(color[1]), _level(color[2])
    return red, green, blue, 0.299 * red + 0.587 * green + 0.114 * blue


@inline
def _put_color(
    canvas: _Canvas, left: int, top: int, levels: tuple[Lanes, Lanes, Lanes, Lanes]
) -> None:
    pixel, (red, green, blue, grey) = top * canvas.width + left, levels
    if canvas.image.size:
        lanes.store_block(canvas.image, pixel, canvas.width, (red, green, blue))
    if canvas.grey.size:
        lanes.store_block(canvas.grey, pixel, canvas.width, (grey,))


@inline
def _block_corner(corner: tuple[int, int], block: int) -> tuple[int, int]:
    return corner[0] + block % BLOCK * BLOCK, corner[1] + block // BLOCK * BLOCK


@inline
def _draw_plain(
    world: World, seen: Record, blocks: int, canvas: _Canvas, corner: tuple[int, int]
) -> None:
    """Most of a frame is blocks that one flat shape fills, and these need no blending."""
    material, nothing, known = world.materials[seen.surface], lanes.splat(0.0), False
    levels = nothing, nothing, nothing, nothing
    while blocks:
        left, top = _block_corner(corner, trailing_zeros(blocks))
        blocks &= blocks - 1
        column, row = pixel_centers(left, top)
        nearness = flat_nearness(seen, column, row)
        _put_geometry(canvas, left, top, nearness, lanes.splat(seen.label))
        if canvas.image.size or canvas.grey.size:
            even = is_even(seen, material, nearness)
            if not (even and known):
                levels = _levels(shade(seen, material, world.setting, column, row, nearness))
            known = even
            _put_color(canvas, left, top, levels)


@subroutine
def _draw_tile(
    world: World,
    sightings: Array,
    listed: IntArray,
    blocks: IntArray,
    layers: Layers,
    canvas: _Canvas,
    rise: Vector,
    corner: tuple[int, int],
    wanted: int,
) -> None:
    count, plain = survey(world, sightings, listed, blocks, corner[0], corner[1])
    listed, mixed = listed[:count], wanted & ~plain
    for place, index in enumerate(listed):
        _draw_plain(world, sightings[index], blocks[place] & plain & wanted, canvas, corner)
    while mixed:
        block = trailing_zeros(mixed)
        mixed &= mixed - 1
        left, top = _block_corner(corner, block)
        column, row = pixel_centers(left, top)
        count, front, label = stack(world, sightings, listed, blocks, block, layers, column, row)
        _put_geometry(canvas, left, top, front, label)
        if canvas.image.size or canvas.grey.size:
            color = blend(world, sightings, layers, count, rise, column, row)
            _put_color(canvas, left, top, _levels(color))


@inline
def _blocks_within(width: int, height: int) -> int:
    """The bits of a tile's blocks that lie within that many pixels of its corner."""
    across, down = min(width // BLOCK, BLOCK), min(height // BLOCK, BLOCK)
    return ((1 << across) - 1) * 0x1111 & ((1 << down * BLOCK) - 1)


@kernel
def _render(
    start: int,
    stop: int,
    worlds: Worlds,
    viewpoints: Array,
    ids: IntArray,
    size: tuple[int, int],
    padded: tuple[int, int],
    depth_limit: float,
    frames: tuple[ByteArray, ByteArray, FloatArray, ByteArray],
    sightings: Array,
    lists: IntArray,
) -> None:
    order, band, tile, blocks = lists[0], lists[1], lists[2], lists[3]
    (width, height), (image, grey, depth, labels) = padded, frames
    layers = Layers(
        stack_array(np.int64, MAX_LAYERS),
        stack_array(np.float32, LAYER_VALUES),
        stack_array(np.float32, LAYER_VALUES),
    )
    for row in range(start, stop):
        world = world_at(worlds, ids[row])
        view = view_from(viewpoints[ids[row]], size[0], size[1], size[0] / size[1], FAR)
        rise = as_line(view, within(view.axes, (0.0, 0.0, 1.0)))
        canvas = _Canvas(image[row], grey[row], depth[row], labels[row], width, depth_limit)
        count = collect(world, view, sightings)
        sort_near_first(sightings, order, count)
        for top in range(0, height, TILE):
            in_band = band[: narrow(sightings, order[:count], band, _as_int(0), top, width)]
            for left in range(0, width, TILE):
                listed = tile[: narrow(sightings, in_band, tile, left, top, _as_int(TILE))]
                wanted, corner = _blocks_within(width - left, height - top), (left, top)
                _draw_tile(world, sightings, listed, blocks, layers, canvas, rise, corner, wanted)


def render_frames(
    worlds: Worlds,
    viewpoints: Array,
    ids: IntArray,
    size: tuple[int, int],
    channels: Collection[str],
    depth_limit: float = FAR,
    threads: int = 1,
) -> dict[str, Array]:
    """The named `CHANNELS` for each of the worlds `ids`, as (len(ids), height, width, ...)."""
    count, (width, height) = len(ids), size
    padded = width + -width % BLOCK, height + -height % BLOCK
    frames = {
        name: np.empty((count, padded[1] * (name in channels), padded[0], *tail), dtype)
        for name, (dtype, tail) in CHANNELS.items()
    }
    flat: Any = tuple(frame.reshape(count, -1) for frame in frames.values())
    room = worlds.shapes.shape[1] + 1

    def draw(start: int, stop: int) -> None:
        scratch = np.empty(room, SIGHTING), np.empty((4, room), np.int64)
        _render(start, stop, worlds, viewpoints, ids, size, padded, depth_limit, flat, *scratch)

    spread(draw, count, min(threads, count))
    return {name: np.ascontiguousarray(frames[name][:, :height, :width]) for name in channels}
