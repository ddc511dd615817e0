"""`shade` for many blocks of one flat shape, a stage at a time.

Short loops let the processor work on several blocks at once, where one long chain keeps it waiting.
"""

from typing import TypeAlias

from taugym.core import lanes
from taugym.core.arrays import FloatArray, Record
from taugym.core.compiled import inline
from taugym.core.lanes import WIDTH, Lanes
from taugym.sim.render.hits import point_at
from taugym.sim.render.shading import colored, flat_facing, locate
from taugym.sim.render.textures import Spot, grain, patches

Levels: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]  # red, green, blue and grey

# What is kept of a block between the stages. Its first four places are used three times over.
_U, _V, _PIXEL_U, _PIXEL_V, _LIGHT, _DEPTH, _TINT, _KEPT = range(0, 8 * WIDTH, WIDTH)
KEPT_VALUES = _KEPT * WIDTH


@inline
def _level(value: Lanes) -> Lanes:
    """From 0.5 to 255.5, so that truncation rounds it."""
    return lanes.saturate(value) * 255.0 + 0.5


@inline
def as_levels(color: tuple[Lanes, Lanes, Lanes]) -> Levels:
    red, green, blue = _level(color[0]), _level(color[1]), _level(color[2])
    return red, green, blue, 0.299 * red + 0.587 * green + 0.114 * blue


@inline
def _put_four(kept: FloatArray, at: int, values: Levels) -> None:
    lanes.store(kept, at + _U, values[0])
    lanes.store(kept, at + _V, values[1])
    lanes.store(kept, at + _PIXEL_U, values[2])
    lanes.store(kept, at + _PIXEL_V, values[3])


@inline
def levels_in(kept: FloatArray, block: int) -> Levels:
    at = block * _KEPT
    first, second = lanes.load(kept, at + _U), lanes.load(kept, at + _V)
    return first, second, lanes.load(kept, at + _PIXEL_U), lanes.load(kept, at + _PIXEL_V)


@inline
def keep(kept: FloatArray, block: int, column: Lanes, row: Lanes, depth: Lanes) -> None:
    lanes.store(kept, block * _KEPT + _U, column)
    lanes.store(kept, block * _KEPT + _V, row)
    lanes.store(kept, block * _KEPT + _DEPTH, depth)


@inline
def shade_all(
    seen: Record, material: Record, setting: Record, kept: FloatArray, count: int
) -> None:
    """Turn the first `count` blocks that were kept into levels."""
    faced = flat_facing(seen, lanes.load(kept, _U), lanes.load(kept, _V))
    several_faces = seen.face_count > 1
    for at in range(0, count * _KEPT, _KEPT):
        column, row = lanes.load(kept, at + _U), lanes.load(kept, at + _V)
        if several_faces:
            faced = flat_facing(seen, column, row)
        point = point_at(seen, column, row, lanes.load(kept, at + _DEPTH))
        spot, light = locate(seen, setting, point, faced)
        _put_four(kept, at, spot)
        lanes.store(kept, at + _LIGHT, light)
    for block in range(count):
        at = block * _KEPT
        tone, tint = patches(material, Spot(*levels_in(kept, block)))
        lanes.store(kept, at + _LIGHT, lanes.load(kept, at + _LIGHT) * tone)
        lanes.store(kept, at + _TINT, tint)
    for block in range(count):
        spot, at = Spot(*levels_in(kept, block)), block * _KEPT
        blotches = 1.0 + grain(material, spot, 0) + grain(material, spot, 1)
        lanes.store(kept, at + _LIGHT, lanes.load(kept, at + _LIGHT) * blotches)
    for at in range(0, count * _KEPT, _KEPT):
        light, tint = lanes.load(kept, at + _LIGHT), lanes.load(kept, at + _TINT)
        depth = lanes.load(kept, at + _DEPTH)
        _put_four(kept, at, as_levels(colored(material, setting, light, tint, depth)))
