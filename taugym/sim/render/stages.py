"""`shade` for many blocks of one flat shape, a stage at a time.

Short loops let the processor work on several blocks at once, where one long chain keeps it waiting.
"""

from typing import TypeAlias

from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import inline
from taugym.jit.simd import WIDTH, Simd
from taugym.sim.render.intersect import point_at
from taugym.sim.render.shading import colored, flat_facing, hazed, locate
from taugym.sim.render.textures import Spot, grain, patches

Levels: TypeAlias = tuple[Simd, Simd, Simd, Simd]  # red, green, blue and grey

# What is kept of a block between the stages. Its first four places are used three times over.
_U, _V, _PIXEL_U, _PIXEL_V, _LIGHT, _DEPTH, _TINT, _GRAIN, _KEPT = range(0, 9 * WIDTH, WIDTH)
KEPT_VALUES = _KEPT * WIDTH


@inline
def _level(value: Simd) -> Simd:
    """From 0.5 to 255.5, so that truncation rounds it."""
    return simd.saturate(value) * 255.0 + 0.5


@inline
def as_levels(color: tuple[Simd, Simd, Simd]) -> Levels:
    red, green, blue = _level(color[0]), _level(color[1]), _level(color[2])
    return red, green, blue, 0.299 * red + 0.587 * green + 0.114 * blue


@inline
def _put_four(kept: FloatArray, at: int, values: Levels) -> None:
    simd.store(kept, at + _U, values[0])
    simd.store(kept, at + _V, values[1])
    simd.store(kept, at + _PIXEL_U, values[2])
    simd.store(kept, at + _PIXEL_V, values[3])


@inline
def levels_in(kept: FloatArray, block: int) -> Levels:
    at = block * _KEPT
    first, second = simd.load(kept, at + _U), simd.load(kept, at + _V)
    return first, second, simd.load(kept, at + _PIXEL_U), simd.load(kept, at + _PIXEL_V)


@inline
def keep(kept: FloatArray, block: int, column: Simd, row: Simd, depth: Simd) -> None:
    simd.store(kept, block * _KEPT + _U, column)
    simd.store(kept, block * _KEPT + _V, row)
    simd.store(kept, block * _KEPT + _DEPTH, depth)


@inline
def shade_all(
    seen: Record, material: Record, setting: Record, kept: FloatArray, count: int
) -> None:
    """Turn the first `count` blocks that were kept into levels."""
    faced = flat_facing(seen, simd.load(kept, _U), simd.load(kept, _V))
    several_faces = seen.face_count > 1
    for at in range(0, count * _KEPT, _KEPT):
        column, row = simd.load(kept, at + _U), simd.load(kept, at + _V)
        if several_faces:
            faced = flat_facing(seen, column, row)
        point = point_at(seen, column, row, simd.load(kept, at + _DEPTH))
        spot, light = locate(seen, setting, point, faced)
        _put_four(kept, at, spot)
        simd.store(kept, at + _LIGHT, light)
    for block in range(count):
        at = block * _KEPT
        tone, tint = patches(material, Spot(*levels_in(kept, block)))
        simd.store(kept, at + _LIGHT, simd.load(kept, at + _LIGHT) * tone)
        simd.store(kept, at + _TINT, tint)
    for block in range(count):
        spot, at = Spot(*levels_in(kept, block)), block * _KEPT
        simd.store(kept, at + _GRAIN, 1.0 + grain(material, spot, 0))
    for block in range(count):
        spot, at = Spot(*levels_in(kept, block)), block * _KEPT
        blotches = simd.load(kept, at + _GRAIN) + grain(material, spot, 1)
        simd.store(kept, at + _LIGHT, simd.load(kept, at + _LIGHT) * blotches)
    for at in range(0, count * _KEPT, _KEPT):
        light, tint = simd.load(kept, at + _LIGHT), simd.load(kept, at + _TINT)
        depth = simd.load(kept, at + _DEPTH)
        _put_four(kept, at, as_levels(hazed(setting, colored(material, light, tint), depth)))
