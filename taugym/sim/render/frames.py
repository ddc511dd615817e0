"""Camera frames: RGB, grey, depth and labels in one pass, a 4×4 block of pixels at a time."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from taugym.core import lanes
from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray
from taugym.core.compiled import inline, kernel, stack_array, subroutine
from taugym.core.lanes import BLOCK, WIDTH, Lanes, saturate
from taugym.core.threads import spread
from taugym.core.vectors import Vector, read, within, write
from taugym.sim.render.hits import hit
from taugym.sim.render.shading import FAR, shade, sky, soft_step
from taugym.sim.render.view import SIGHTING, View, as_line, may_see, sight, view_from
from taugym.sim.worlds.model import Kind, World, Worlds, group_count, members, world_at

CHANNELS = {
    "image": (np.uint8, (3,)),
    "grey": (np.uint8, (1,)),
    "depth": (np.float32, ()),
    "labels": (np.uint8, ()),
}
_TILE = 16  # pixels on a side that share a list of shapes
_MAX_LAYERS = 24  # surfaces blended in one block; any behind that many are all but hidden
_LAYER_VALUES = _MAX_LAYERS * WIDTH
_BLOCK_COLUMNS = (np.arange(WIDTH) % BLOCK + 0.5).astype(np.float32)
_BLOCK_ROWS = (np.arange(WIDTH) // BLOCK + 0.5).astype(np.float32)


class _Canvas(NamedTuple):
    """Flat, padded to whole blocks; a channel that nobody asked for is empty."""

    image: ByteArray
    grey: ByteArray
    depth: FloatArray
    labels: ByteArray


class _Layers(NamedTuple):
    """The surfaces that show in the current block."""

    sighting: IntArray
    nearness: FloatArray
    cover: FloatArray


@subroutine
def _collect(world: World, view: View, sightings: Array) -> int:
    count = 0
    for group in range(group_count(world)):
        if may_see(view, read(world.groups[group].center), world.groups[group].reach + 0.0):
            first, stop = members(world, group)
            for index in range(first, stop):
                shape = world.shapes[index]
                if sight(sightings[count], view, shape):
                    axes = read(shape.x_axis), read(shape.y_axis), read(shape.z_axis)
                    write(sightings[count].sun, within(axes, read(world.setting.sun)))
                    count += 1
    return count


@subroutine
def _sort_near_first(sightings: Array, order: IntArray, count: int) -> None:
    """Shell sort, which compiles in a small fraction of the time that `argsort` takes."""
    for index in range(count):
        order[index] = index
    gap = count
    while gap > 1:
        gap = max(gap * 3 // 7, 1)
        for index in range(gap, count):
            moving, at = order[index], index
            while at >= gap and sightings[order[at - gap]].nearest < sightings[moving].nearest:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moving


@inline
def _overlaps(seen: Array, left: int, top: int, width: int, height: int) -> bool:
    return bool(
        (seen.right > left - 1)
        & (seen.left < left + width + 1)
        & (seen.bottom > top - 1)
        & (seen.top < top + height + 1)
    )


@subroutine
def _narrow(
    sightings: Array, source: IntArray, kept: IntArray, left: int, top: int, width: int
) -> int:
    """Copy to `kept` those of `source` that can show in a strip one tile high; count them."""
    count = 0
    for index in source:
        seen = sightings[index]
        inside = _overlaps(seen, left, top, width, _TILE)
        for edge in range(seen.edge_count if inside else 0):
            base, across, down = read(seen.edges[edge])
            column, row = left + width * (across > 0), top + _TILE * (down > 0)
            inside &= base + across * column + down * row > -0.5
        kept[count] = index
        count += inside
    return count


@inline
def _stack(
    world: World, sightings: Array, listed: IntArray, layers: _Layers, left: int, top: int
) -> tuple[int, Lanes, Lanes]:
    """Fill `layers`; return their number, and the nearness and label at each pixel's centre."""
    column, row = lanes.load(_BLOCK_COLUMNS, 0) + left, lanes.load(_BLOCK_ROWS, 0) + top
    count, hidden_below = 0, lanes.splat(0.0)
    front, label = lanes.splat(0.0), lanes.splat(0.0)
    for index in listed:
        seen = sightings[index]
        if not _overlaps(seen, left, top, BLOCK, BLOCK):
            continue
        if lanes.all_of(hidden_below > seen.nearest):
            break
        nearness, margin = hit(seen, world.materials[seen.surface], column, row, hidden_below)
        if not lanes.any_of((margin > -0.5) & (nearness > hidden_below)):
            continue
        cover = saturate(margin + 0.5)
        if seen.kind >= Kind.CYLINDER:  # a wire thinner than a pixel cannot cover all of it
            cover = min(cover, abs(nearness) * (2.0 * seen.half[0] * seen.focal))
        in_front = (margin > 0.0) & (nearness > front)
        front, label = lanes.where(in_front, nearness, front), lanes.where(in_front, seen.label, label)
        # What lies just behind a surface may still share a pixel with it where the two meet.
        hides = nearness - lanes.slope(nearness) - 2.0 / seen.focal
        hidden_below = lanes.where(cover > 0.999, max(hides, hidden_below), hidden_below)
        if count < _MAX_LAYERS:
            layers.sighting[count] = index
            lanes.store(layers.nearness, count * WIDTH, nearness)
            lanes.store(layers.cover, count * WIDTH, cover)
            count += 1
    return count, front, label


@inline
def _share(layers: _Layers, count: int, layer: int) -> Lanes:
    """How much of each pixel shows this layer."""
    nearness = lanes.load(layers.nearness, layer * WIDTH)
    share = lanes.load(layers.cover, layer * WIDTH)
    for other in range(count):
        if other != layer:
            lead = lanes.load(layers.nearness, other * WIDTH) - nearness
            ahead = soft_step(lead, abs(nearness) * 1e-4)
            share *= 1.0 - lanes.load(layers.cover, other * WIDTH) * ahead
    return share


@inline
def _blend(
    world: World, sightings: Array, layers: _Layers, count: int, rise: Vector, left: int, top: int
) -> tuple[Lanes, Lanes, Lanes]:
    """The block's colours, from 0.5 to 255.5 so that truncation rounds them."""
    column, row = lanes.load(_BLOCK_COLUMNS, 0) + left, lanes.load(_BLOCK_ROWS, 0) + top
    total = lanes.splat(1.0)
    for layer in range(count):
        total *= 1.0 - lanes.load(layers.cover, layer * WIDTH)
    red = green = blue = lanes.splat(0.0)
    if lanes.any_of(total > 0.0):
        r, g, b = sky(world.setting, rise, column, row)
        red, green, blue = r * total, g * total, b * total
    for layer in range(count):
        share = _share(layers, count, layer)
        if lanes.any_of(share > 0.002):
            seen = sightings[layers.sighting[layer]]
            nearness = lanes.load(layers.nearness, layer * WIDTH)
            material = world.materials[seen.surface]
            r, g, b = shade(seen, material, world.setting, column, row, nearness)
            red, green, blue = red + r * share, green + g * share, blue + b * share
            total += share
    scale = 255.0 / total
    return _level(red * scale), _level(green * scale), _level(blue * scale)


@inline
def _level(value: Lanes) -> Lanes:
    return min(max(value, 0.0), 255.0) + 0.5


@subroutine
def _draw_tile(
    world: World,
    sightings: Array,
    listed: IntArray,
    layers: _Layers,
    canvas: _Canvas,
    rise: Vector,
    corner: tuple[int, int],
    size: tuple[int, int],
    depth_limit: float,
) -> None:
    width, height = size
    for top in range(corner[1], min(corner[1] + _TILE, height), BLOCK):
        for left in range(corner[0], min(corner[0] + _TILE, width), BLOCK):
            count, front, label = _stack(world, sightings, listed, layers, left, top)
            pixel = top * width + left
            if canvas.depth.size:
                lanes.store_block(canvas.depth, pixel, width, (min(1.0 / front, depth_limit),))
            if canvas.labels.size:
                lanes.store_block(canvas.labels, pixel, width, (label,))
            if canvas.image.size or canvas.grey.size:
                red, green, blue = _blend(world, sightings, layers, count, rise, left, top)
                if canvas.image.size:
                    lanes.store_block(canvas.image, pixel, width, (red, green, blue))
                if canvas.grey.size:
                    grey = 0.299 * red + 0.587 * green + 0.114 * blue
                    lanes.store_block(canvas.grey, pixel, width, (grey,))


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
    frames: _Canvas,
    sightings: Array,
    lists: IntArray,
) -> None:
    order, band, tile = lists[0], lists[1], lists[2]
    layers = _Layers(
        stack_array(np.int64, _MAX_LAYERS),
        stack_array(np.float32, _LAYER_VALUES),
        stack_array(np.float32, _LAYER_VALUES),
    )
    for row in range(start, stop):
        world = world_at(worlds, ids[row])
        view = view_from(viewpoints[ids[row]], size[0], size[1], size[0] / size[1], FAR)
        rise = as_line(view, within(view.axes, (0.0, 0.0, 1.0)))
        canvas = _Canvas(frames.image[row], frames.grey[row], frames.depth[row], frames.labels[row])
        count = _collect(world, view, sightings)
        _sort_near_first(sightings, order, count)
        for top in range(0, padded[1], _TILE):
            in_band = band[: _narrow(sightings, order[:count], band, np.int64(0), top, padded[0])]
            for left in range(0, padded[0], _TILE):
                listed = tile[: _narrow(sightings, in_band, tile, left, top, np.int64(_TILE))]
                corner = left, top
                _draw_tile(world, sightings, listed, layers, canvas, rise, corner, padded, depth_limit)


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
    canvas = _Canvas(*(frame.reshape(count, -1) for frame in frames.values()))
    room = worlds.shapes.shape[1] + 1

    def draw(start: int, stop: int) -> None:
        scratch = np.empty(room, SIGHTING), np.empty((3, room), np.int64)
        _render(start, stop, worlds, viewpoints, ids, size, padded, depth_limit, canvas, *scratch)

    spread(draw, count, min(threads, count))
    return {name: np.ascontiguousarray(frames[name][:, :height, :width]) for name in channels}
