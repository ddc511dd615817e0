"""Camera frames: RGB, grey, depth and labels in one pass."""

import functools
import math
import threading
from collections.abc import Collection
from typing import Any

import numpy as np

from taugym.core.arrays import Array, IntArray, aligned
from taugym.jit import simd
from taugym.jit.compiled import inline, kernel, stack_array
from taugym.jit.simd import BLOCK, WIDTH
from taugym.jit.threads import spread
from taugym.jit.vectors import within
from taugym.sim.meshes.library import Library
from taugym.sim.meshes.packing import Packed
from taugym.sim.render.culling import (
    BLOCK_COLUMNS,
    BLOCK_ROWS,
    TILE,
    collect,
    narrow,
    sort_near_first,
)
from taugym.sim.render.fragments import COLOR_VALUES, Extras
from taugym.sim.render.lamps import LIGHTING, gather_lamps
from taugym.sim.render.layers import LAYER_VALUES, MAX_LAYERS, Layers
from taugym.sim.render.meshes import draw_meshes
from taugym.sim.render.raster import SURFACE
from taugym.sim.render.shading import FAR
from taugym.sim.render.strips import MOST_ROWS, SAMPLES, STRIP, TILES, Shading, open_strip
from taugym.sim.render.tiles import Canvas, draw_tile
from taugym.sim.render.view import PROJECTED_SHAPE, View, as_line, view_from
from taugym.sim.worlds.model import LAMP, World, Worlds, world_at

CHANNELS = {
    "image": (np.uint8, (3,)),
    "grey": (np.uint8, (1,)),
    "depth": (np.float32, ()),
    "labels": (np.uint8, ()),
}
_UNWANTED = {name: np.empty((2**20, 0), dtype) for name, (dtype, _) in CHANNELS.items()}
_NO_LIBRARY, _NO_LAMPS = Library(), np.zeros((1, 0), LAMP)
_STRIP = WIDTH * BLOCK, MOST_ROWS * BLOCK  # in pixels
_MOST_SURFACES = 2**18  # six for each sample of a strip
_as_int: Any = np.int64  # Numba would compile a function anew for each literal argument


@inline
def _blocks_within(width: int, height: int) -> int:
    """The bits of a tile's blocks that lie within that many pixels of its corner."""
    across, down = min(width // BLOCK, BLOCK), min(height // BLOCK, BLOCK)
    return ((1 << across) - 1) * 0x1111 & ((1 << down * BLOCK) - 1)


@inline
def _draw_strip(world: World, view: View, extras: Extras, left: int, top: int) -> None:
    """Draw the meshes in a part of the frame that is small enough to stay in the cache."""
    strip = extras.strip[0]
    strip.top, strip.tile_height, strip.stride, strip.detail = top, BLOCK, WIDTH, view.focal_x
    simd.store(strip.row_offsets, 0, simd.load(BLOCK_ROWS, 0))
    for tile in range(WIDTH):
        simd.store(strip.columns, tile * WIDTH, simd.load(BLOCK_COLUMNS, 0) + (left + tile * BLOCK))
    tiles = min(math.ceil((2 * view.half_width - left) / BLOCK), WIDTH)
    rows = min(math.ceil((2 * view.half_height - top) / BLOCK), MOST_ROWS)
    open_strip(strip, tiles, rows, FAR, extras.shading)
    draw_meshes(world, view, extras.packed, strip, extras.samples, extras.shading)


@inline
def _draw_frames(scene: Any, extras: Extras | None) -> None:
    start, stop, arrays, viewpoints, ids, size, padded, depth_limit, frames = scene[:-2]
    projected, lists = scene[-2:]
    order, band, tile, blocks = lists[0], lists[1], lists[2], lists[3]
    (width, height), (image, grey, depth, labels) = padded, frames
    layers = Layers(
        stack_array(np.int64, MAX_LAYERS),
        stack_array(np.float32, LAYER_VALUES),
        stack_array(np.float32, LAYER_VALUES),
    )
    across, down = padded if extras is None else _STRIP
    for row in range(start, stop):
        world = world_at(Worlds(*arrays), ids[row])
        view = view_from(viewpoints[ids[row]], size[0], size[1], size[0] / size[1], FAR)
        rise = as_line(view, within(view.axes, (0.0, 0.0, 1.0)))
        canvas = Canvas(image[row], grey[row], depth[row], labels[row], width, depth_limit)
        shown = order[: collect(world, view, projected)]
        sort_near_first(projected, order, len(shown))
        if extras is not None:
            lamps = extras.lamps[min(ids[row], len(extras.lamps) - 1)]
            gather_lamps(extras.lighting[0], view, lamps)
        for first in range(0, width, across):
            for top in range(0, height, TILE):
                if extras is not None and top % down == 0:
                    _draw_strip(world, view, extras, first, top)
                in_band = band[: narrow(projected, shown, band, first, top, across)]
                for left in range(first, min(first + across, width), TILE):
                    listed = tile[: narrow(projected, in_band, tile, left, top, _as_int(TILE))]
                    wanted, at = _blocks_within(width - left, height - top), (left, top)
                    draw_tile(
                        world, projected, listed, blocks, layers, canvas, rise, at, wanted, extras
                    )


@kernel
def _render(scene: Any) -> None:
    _draw_frames(scene, None)


@kernel
def _render_dressed(scene: Any, packed: Any, scratch: Any, lamps: Array) -> None:
    """Numba takes plain tuples from Python many times sooner than nested named ones."""
    samples, owners, surfaces, colors, strip, lighting = scratch
    shading = Shading(owners, surfaces)
    _draw_frames(scene, Extras(Packed(*packed), samples, shading, colors, strip, lighting, lamps))


class _Scratch(threading.local):
    """Each thread's room for meshes. Pages that are never drawn in take no memory."""

    @functools.cached_property
    def arrays(self) -> tuple[Array, ...]:
        count = TILES * SAMPLES * WIDTH
        nearness, owners = aligned(count, np.float32), aligned(count, np.int32)
        surfaces, strip = aligned(_MOST_SURFACES * SURFACE, np.float32), aligned(1, STRIP)
        surfaces[:SURFACE] = 0  # what samples that hit nothing are shaded with
        colors, lighting = aligned(COLOR_VALUES, np.float32), np.empty(1, LIGHTING)
        return nearness, owners, surfaces, colors, strip, lighting


_SCRATCH = _Scratch()


def _draw_rows(start: int, stop: int, room: int, scene: Any, dressing: Any) -> None:
    scene = start, stop, *scene, np.empty(room, PROJECTED_SHAPE), np.empty((4, room), np.int64)
    if dressing is None:
        _render(scene)
    else:
        _render_dressed(scene, dressing[0], _SCRATCH.arrays, dressing[1])


def render_frames(
    worlds: Worlds,
    viewpoints: Array,
    ids: IntArray,
    size: tuple[int, int],
    channels: Collection[str],
    depth_limit: float = FAR,
    threads: int = 1,
    library: Library | None = None,
    lamps: Array | None = None,
) -> dict[str, Array]:
    """The named `CHANNELS` for each of the worlds `ids`, as (len(ids), height, width, ...).

    `lamps` has a row of `LAMP` for each world.
    """
    count, (width, height) = len(ids), size
    padded = width + -width % BLOCK, height + -height % BLOCK
    frames, flat = {}, []
    for name, (dtype, tail) in CHANNELS.items():
        if name in channels:
            frames[name] = np.empty((count, padded[1], padded[0], *tail), dtype)
        flat.append(frames[name].reshape(count, -1) if name in frames else _UNWANTED[name])
    scene = worlds[:], viewpoints, ids, size, padded, depth_limit, tuple(flat)
    dressing = None
    if lamps is not None or (library and not library.is_empty):
        dressing = (library or _NO_LIBRARY).arrays[:], _NO_LAMPS if lamps is None else lamps
    spread(_draw_rows, count, threads, worlds.shapes.shape[1] + 1, scene, dressing)
    if padded == tuple(size):
        return frames
    return {name: frame[:, :height, :width].copy() for name, frame in frames.items()}
