"""Blends the surfaces that share a block of pixels, which is what smooths silhouettes."""

from typing import NamedTuple

import numpy as np

from taugym.core import lanes
from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.compiled import inline
from taugym.core.lanes import BLOCK, WIDTH, Lanes, saturate
from taugym.core.vectors import Vector
from taugym.sim.render.hits import hit
from taugym.sim.render.shading import shade, sky, soft_step
from taugym.sim.worlds.model import Kind, World

MAX_LAYERS = 24  # any surface behind that many is all but hidden
LAYER_VALUES = MAX_LAYERS * WIDTH
_BLOCK_COLUMNS = (np.arange(WIDTH) % BLOCK + 0.5).astype(np.float32)
_BLOCK_ROWS = (np.arange(WIDTH) // BLOCK + 0.5).astype(np.float32)


class Layers(NamedTuple):
    """The surfaces that show in the current block."""

    sighting: IntArray
    nearness: FloatArray
    cover: FloatArray


@inline
def pixel_centers(left: int, top: int) -> tuple[Lanes, Lanes]:
    return lanes.load(_BLOCK_COLUMNS, 0) + left, lanes.load(_BLOCK_ROWS, 0) + top


@inline
def stack(
    world: World,
    sightings: Array,
    listed: IntArray,
    blocks: IntArray,
    block: int,
    layers: Layers,
    column: Lanes,
    row: Lanes,
) -> tuple[int, Lanes, Lanes]:
    """Fill `layers`; return their number, and the nearness and label at each pixel's centre."""
    count, hidden_below = 0, lanes.splat(0.0)
    front, label = lanes.splat(0.0), lanes.splat(0.0)
    for place, index in enumerate(listed):
        if not blocks[place] >> block & 1:
            continue
        seen = sightings[index]
        if lanes.all_of(hidden_below > seen.nearest):
            break
        nearness, margin = hit(seen, world.materials[seen.surface], column, row, hidden_below)
        if not lanes.any_of((margin > -0.5) & (nearness > hidden_below)):
            continue
        cover = saturate(margin + 0.5)
        if seen.kind >= Kind.CYLINDER:  # a wire thinner than a pixel cannot cover all of it
            cover = min(cover, abs(nearness) * (2.0 * seen.half[0] * seen.focal))
        in_front = (margin > 0.0) & (nearness > front)
        front, label = (
            lanes.where(in_front, nearness, front),
            lanes.where(in_front, seen.label, label),
        )
        # What lies just behind a surface may still share a pixel with it where the two meet.
        hides = nearness - lanes.slope(nearness) - 2.0 / seen.focal
        hidden_below = lanes.where(cover > 0.999, max(hides, hidden_below), hidden_below)
        if count < MAX_LAYERS:
            layers.sighting[count] = index
            lanes.store(layers.nearness, count * WIDTH, nearness)
            lanes.store(layers.cover, count * WIDTH, cover)
            count += 1
    return count, front, label


@inline
def _share(layers: Layers, count: int, layer: int) -> Lanes:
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
def blend(
    world: World,
    sightings: Array,
    layers: Layers,
    count: int,
    rise: Vector,
    column: Lanes,
    row: Lanes,
) -> tuple[Lanes, Lanes, Lanes]:
    """The block's red, green and blue."""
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
    scale = 1.0 / total
    return red * scale, green * scale, blue * scale
