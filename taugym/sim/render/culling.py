"""Narrows a world's shapes down to those that show in each tile, and in each block of a tile."""

from taugym.core.arrays import Array, IntArray, Record
from taugym.jit import simd
from taugym.jit.compiled import inline, subroutine
from taugym.jit.simd import BLOCK, Simd
from taugym.jit.vectors import dot, read, within, write
from taugym.sim.render.intersect import along_line, flat_margin
from taugym.sim.render.view import View, members_in_view, sight
from taugym.sim.worlds.model import PRIMITIVES, Kind, Surface, World, group_count

TILE = BLOCK * BLOCK  # pixels on a side, so that a tile has one block for each lane
BLOCK_COLUMNS, BLOCK_ROWS = simd.LANES % BLOCK + 0.5, simd.LANES // BLOCK + 0.5
_HALF = BLOCK / 2


@inline
def block_corner(corner: tuple[int, int], block: int) -> tuple[int, int]:
    return corner[0] + block % BLOCK * BLOCK, corner[1] + block // BLOCK * BLOCK


@inline
def pixel_centers(left: int, top: int) -> tuple[Simd, Simd]:
    return simd.load(BLOCK_COLUMNS, 0) + left, simd.load(BLOCK_ROWS, 0) + top


@inline
def block_centers(corner: tuple[int, int]) -> tuple[Simd, Simd]:
    left, top = corner
    return simd.load(BLOCK_COLUMNS, 0) * BLOCK + left, simd.load(BLOCK_ROWS, 0) * BLOCK + top


@inline
def _is_above(shape: Record, height: float) -> bool:
    if shape.center[2] > height:
        return True
    rise = abs(shape.x_axis[2]), abs(shape.y_axis[2]), abs(shape.z_axis[2])
    return bool(shape.center[2] + dot(rise, read(shape.half)) > height)


@inline
def project(seen: Record, world: World, view: View, shape: Record) -> bool:
    """Fill `seen` from a shape, with its light; false if it does not show."""
    if shape.surface == Surface.HIDDEN or shape.kind == Kind.MESH:
        return False
    if not (_is_above(shape, view.floor) and sight(seen, view, shape)):
        return False
    axes = read(shape.x_axis), read(shape.y_axis), read(shape.z_axis)
    write(seen.sun, within(axes, read(world.setting.sun)))
    return True


@subroutine
def collect(world: World, view: View, projected: Array) -> int:
    count = 0
    for group in range(group_count(world)):
        for index in members_in_view(world, view, group, PRIMITIVES):
            count += project(projected[count], world, view, world.shapes[index])
    return count


@subroutine
def sort_near_first(projected: Array, order: IntArray, count: int) -> None:
    """Shell sort, which compiles in a small fraction of the time that `argsort` takes."""
    for index in range(count):
        order[index] = index
    gap = count
    while gap > 1:
        gap = max(gap * 3 // 7, 1)
        for index in range(gap, count):
            moving, at = order[index], index
            while at >= gap and projected[order[at - gap]].nearest < projected[moving].nearest:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moving


@inline
def _overlaps(seen: Record, left: int, top: int, width: int, height: int) -> bool:
    return bool(
        (seen.right > left - 1)
        & (seen.left < left + width + 1)
        & (seen.bottom > top - 1)
        & (seen.top < top + height + 1)
    )


@subroutine
def narrow(
    projected: Array, source: IntArray, kept: IntArray, left: int, top: int, width: int
) -> int:
    """Copy to `kept` those of `source` that can show in a strip one tile high; count them."""
    count = 0
    for index in source:
        seen = projected[index]
        inside = _overlaps(seen, left, top, width, TILE)
        for edge in range(seen.edge_count if inside else 0):
            base, across, down = read(seen.edges[edge])
            column, row = left + width * (across > 0), top + TILE * (down > 0)
            inside &= base + across * column + down * row > -0.5
        kept[count] = index
        count += inside
    return count


@inline
def _nearness_range(seen: Record, column: Simd, row: Simd) -> tuple[Simd, Simd]:
    """Bounds on a flat shape's nearness in each block, and half a pixel round it."""
    low = high = simd.splat(1e9)
    for index in range(seen.face_count):
        face = seen.faces[index]
        middle, change = along_line(face, column, row), abs(face[1]) + abs(face[2])
        change = simd.splat(change) * (_HALF + 0.5) + abs(middle) * 1e-4
        low, high = min(low, middle - change), min(high, middle + change)
    return low, high


@inline
def _inside(seen: Record, column: Simd, row: Simd) -> Simd:
    """At most how many pixels inside a shape's silhouette each point is."""
    across = min(column - seen.left, seen.right - column)
    down = min(row - seen.top, seen.bottom - row)
    inside = min(across, down) + 1.0
    return min(inside, flat_margin(seen, column, row)) if seen.kind < Kind.CYLINDER else inside


@inline
def survey(
    world: World,
    projected: Array,
    listed: IntArray,
    blocks: IntArray,
    corner: tuple[int, int],
    solid: Simd,
) -> tuple[int, int]:
    """Find the blocks of a tile in which each listed shape can show, as bits in `blocks`.

    Whatever is less near than `solid` is hidden. Shapes that show in no block are dropped from both
    arrays. Returns how many are left, and the plain blocks, which one flat shape fills alone.
    """
    column, row = block_centers(corner)
    for index in listed:
        seen = projected[index]
        if seen.kind < Kind.CYLINDER and not world.materials[seen.surface].leafy:
            low, _ = _nearness_range(seen, column, row)
            solid = simd.where(_inside(seen, column, row) > _HALF, max(low, solid), solid)
    count = once = twice = 0
    for index in listed:
        seen = projected[index]
        high = simd.splat(seen.nearest)
        if seen.kind < Kind.CYLINDER:
            _, high = _nearness_range(seen, column, row)
        shown = simd.as_bits((_inside(seen, column, row) > -_HALF) & (high > solid))
        listed[count], blocks[count] = index, shown
        count += shown != 0
        once, twice = once | shown, twice | once & shown
    return count, simd.as_bits(solid > 0.0) & ~twice
