"""For a camera that stands still: redraws only the tiles in which shapes move.

The shapes that can move are a world's first. One plan serves all the frames of an interval.
"""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, ByteArray, IntArray, Record, record_type
from taugym.jit import simd
from taugym.jit.compiled import inline, stack_array, subroutine, trailing_zeros
from taugym.jit.vectors import Vector, between, moved, norm, read, within
from taugym.sim.render.culling import (
    TILE,
    block_centers,
    block_corner,
    narrow,
    pixel_centers,
    project,
    sort_near_first,
    survey,
)
from taugym.sim.render.intersect import flat_margin, hit_round
from taugym.sim.render.layers import LAYER_VALUES, MAX_LAYERS, Layers, blend, stack
from taugym.sim.render.stages import as_levels
from taugym.sim.render.view import NEAR, PROJECTED_SHAPE, View, as_line
from taugym.sim.worlds.model import Kind, World

# How a shape moves in the interval, and the frames that this calls for.
MOVE = record_type(pixels=np.float64, metres=np.float64, nearest=np.float64, frames=np.int64)
_TO_BLOCK_EDGE = 3.0  # pixels from a block's centre at which a smoothed outline can still show
_NEAREST_SEEN = 0.1  # metres; nearer points of a shape are taken to be out of view


class Plan(NamedTuple):
    """Which shapes can show in each tile during an interval. Tiles are numbered row by row."""

    moves: Array  # of `MOVE`
    projected: Array  # by shape
    listed: IntArray  # shapes, near ones first, for one tile after another
    starts: IntArray  # of each tile's list, and then the end of the last
    frames: IntArray  # that each tile needs; 0 where nothing moves
    scratch: IntArray


def new_plan(shapes: int, moving: int, tiles: int) -> Plan:
    lists = (np.empty(size, np.int64) for size in (tiles * shapes, tiles + 1, tiles, (2, shapes)))
    return Plan(np.empty(moving, MOVE), np.empty(shapes, PROJECTED_SHAPE), *lists)


@inline
def _pixel(view: View, point: Vector) -> Vector:
    ahead, left, up = within(view.axes, between(view.eye, point))
    scale = view.focal_x / max(ahead, _NEAREST_SEEN)
    return left * scale, up * scale, 0.0


@inline
def _outer_point(shape: Record, number: int) -> Vector:
    """One of four: both ends, and both sides of the middle."""
    sign, center = 1.0 - 2.0 * (number & 1), read(shape.center)
    if number < 2:
        return moved(center, read(shape.z_axis), sign * (shape.half[2] + shape.half[0]))
    return moved(center, read(shape.x_axis), sign * shape.half[0])


@inline
def _project(seen: Record, world: World, view: View, shape: Record) -> bool:
    """One that does not show gets bounds with nothing in them."""
    if project(seen, world, view, shape):
        return True
    seen.left = seen.top = math.inf
    seen.right = seen.bottom = -math.inf
    seen.nearest, seen.kind, seen.edge_count = 0.0, Kind.CAPSULE.value, 0
    return False


@subroutine
def measure_moves(world: World, view: View, earlier: Array, plan: Plan) -> None:
    """How far each shape that shows has moved since it was as in `earlier`."""
    for index in range(len(earlier)):
        old, new = earlier[index], world.shapes[index]
        move, seen = plan.moves[index], plan.projected[index]
        move.pixels = move.metres = 0.0
        if _project(seen, world, view, new) or _project(seen, world, view, old):
            for number in range(4):
                start, end = _outer_point(old, number), _outer_point(new, number)
                move.metres = max(move.metres, norm(between(start, end)))
                move.pixels = max(
                    move.pixels, norm(between(_pixel(view, start), _pixel(view, end)))
                )


@inline
def _widen(seen: Record, move: Record) -> None:
    """Make a shape's bounds hold for the whole interval."""
    spare = move.pixels + 1.0
    seen.left, seen.right = seen.left - spare, seen.right + spare
    seen.top, seen.bottom = seen.top - spare, seen.bottom + spare
    for edge in range(seen.edge_count):
        seen.edges[edge, 0] += spare
    seen.nearest = move.nearest = 1.0 / max(1.0 / seen.nearest - move.metres, NEAR)


@inline
def _blocks_near(seen: Record, corner: tuple[int, int], pixels: float) -> int:
    """The bits of a tile's blocks that come within so many pixels of a shape."""
    column, row = block_centers(corner)
    if seen.kind < Kind.CYLINDER:
        margin = flat_margin(seen, column, row)
    else:  # a cylinder's own margin is a distance only at its outline; its capsule's is everywhere
        _, margin = hit_round(seen, column, row, True)
    return int(simd.as_bits(margin > -_TO_BLOCK_EDGE - pixels))


@inline
def corner_of(view: View, tile: int) -> tuple[int, int]:
    row, column = divmod(tile, int(2 * view.half_width) // TILE)
    return column * TILE, row * TILE


@subroutine
def list_shapes(world: World, view: View, plan: Plan) -> None:
    """Finish a plan whose moves have their `frames`. A tile needs as many as its busiest shape."""
    moves, projected, count = plan.moves, plan.projected, world.setting.shape_count
    for index in range(count):
        if index < len(moves):
            _widen(projected[index], moves[index])
        else:
            _project(projected[index], world, view, world.shapes[index])
    order, band, used = plan.scratch[0, :count], plan.scratch[1], 0
    sort_near_first(projected, order, count)
    for tile in range(len(plan.frames)):
        left, top = corner = corner_of(view, tile)
        if left == 0:
            band = plan.scratch[1]
            band = band[: narrow(projected, order, band, left, top, int(2 * view.half_width))]
        own, kept, frames = plan.listed[used:], 0, 0
        for index in own[: narrow(projected, band, own, left, top, TILE)]:
            if index < len(moves):
                if not _blocks_near(projected[index], corner, moves[index].pixels + 1.0):
                    continue
                frames = max(frames, moves[index].frames)
            own[kept], kept = index, kept + 1
        plan.starts[tile], plan.frames[tile] = used, frames
        used += kept
    plan.starts[len(plan.frames)] = used


@subroutine
def follow_moves(world: World, view: View, plan: Plan) -> None:
    """Call it for each frame, once the shapes are posed."""
    for index in range(len(plan.moves)):
        _project(plan.projected[index], world, view, world.shapes[index])
        plan.projected[index].nearest = plan.moves[index].nearest  # which keeps lists in order


@subroutine
def draw(world: World, view: View, plan: Plan, tile: int, stale: int, grey: ByteArray) -> int:
    """Draw the `stale` blocks of a tile's `grey`, and those with a shape that can move.

    Returns the bits of the latter, which are stale at the next frame.
    """
    listed, blocks, corner = plan.scratch[0], plan.scratch[1], corner_of(view, tile)
    own, projected, covered = (
        plan.listed[plan.starts[tile] : plan.starts[tile + 1]],
        plan.projected,
        0,
    )
    for place, index in enumerate(own):
        listed[place] = index
    count, _ = survey(world, projected, listed[: len(own)], blocks, corner, simd.splat(0.0))
    listed = listed[:count]
    for place, index in enumerate(listed):
        if index < len(plan.moves):
            blocks[place] &= _blocks_near(projected[index], corner, 0.0)
            covered |= blocks[place]
    nearness, cover = stack_array(np.float32, LAYER_VALUES), stack_array(np.float32, LAYER_VALUES)
    layers, wanted = Layers(stack_array(np.int64, MAX_LAYERS), nearness, cover), covered | stale
    rise = as_line(view, within(view.axes, (0.0, 0.0, 1.0)))
    while wanted:
        block = trailing_zeros(wanted)
        wanted &= wanted - 1
        column, row = pixel_centers(*block_corner(corner, block))
        count, _, _ = stack(world, projected, listed, blocks, block, layers, column, row, None, 0)
        color = blend(world, projected, layers, count, rise, column, row, None, 0)[:3]
        left, top = block_corner((0, 0), block)
        simd.store_block(grey, top * TILE + left, TILE, (as_levels(color)[3],))
    return covered
