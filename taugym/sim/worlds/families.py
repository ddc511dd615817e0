"""The built-in layouts by name, and the one kernel that generates each family of them."""

from taugym.core.arrays import Array, IntArray
from taugym.core.components import Registry
from taugym.jit.compiled import kernel
from taugym.jit.rng import either_sign, uniform
from taugym.jit.switch import switch
from taugym.sim.worlds import corridor, course, vineyard
from taugym.sim.worlds.build import add_plane, enclose_all
from taugym.sim.worlds.layout import draw_layout
from taugym.sim.worlds.materials import dress_people, furnish_indoors, furnish_outdoors
from taugym.sim.worlds.model import Surface, Worlds, world_at
from taugym.sim.worlds.sources import WorldGenerator, built_in

_CORRIDORS = Registry(
    "layout",
    {
        "mixed": None,
        "straight": corridor.STRAIGHT,
        "curve": corridor.CURVE,
        "L": corridor.L,
        "U": corridor.U,
        "zigzag": corridor.ZIGZAG,
        "clutter": corridor.CLUTTER,
        "single_wall": corridor.SINGLE_WALL,
        "crowd": corridor.CROWD,
        "field": "taugym.sim.worlds.field:FIELD",
        "office": corridor.OFFICE,
        "doorways": "taugym.sim.worlds.doorways:DOORWAYS",
        "dead_ends": corridor.DEAD_ENDS,
        "rush": corridor.RUSH,
    },
)
_VINEYARDS = Registry(
    "layout",
    {
        "mixed": None,
        "straight": vineyard.STRAIGHT,
        "curved": vineyard.CURVED,
        "gaps": vineyard.GAPS,
        "sparse": vineyard.SPARSE,
        "headland": vineyard.HEADLAND,
    },
)
_bend_corridor = switch([each.bend for each in built_in(_CORRIDORS).values()])
_fill_corridor = switch([each.fill for each in built_in(_CORRIDORS).values()])
_bend_vineyard = switch([each.bend for each in built_in(_VINEYARDS).values()])
_fill_vineyard = switch([each.fill for each in built_in(_VINEYARDS).values()])


@kernel
def _generate_corridors(
    worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array, texture: int, length: float
) -> None:
    """Rebuild the worlds `ids`. Each is `length` metres long, or up to 30% more."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        layout = draw_layout(world, seeds[row], layouts)
        if not layout.is_own:
            continue
        course.begin(world, 0.0, 2.0)
        goal, side = length * uniform(world.rng, 1.0, 1.3), either_sign(world.rng)
        course.finish(world, _bend_corridor(layout.number, world, side), goal)
        if layout.walls:
            corridor.add_walls(world, layout.walls)
        _fill_corridor(layout.number, world, length)
        enclose_all(world)
        furnish_indoors(world, seeds[row], texture)
        if world.setting.people:
            dress_people(world, texture)


@kernel
def _generate_vineyards(
    worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array, texture: int, length: float
) -> None:
    """As `_generate_corridors`, with one more row on each side of the lane."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        layout = draw_layout(world, seeds[row], layouts)
        if not layout.is_own:
            continue
        vineyard.begin(world)
        goal = length * uniform(world.rng, 1.0, 1.3)
        course.finish(world, _bend_vineyard(layout.number, world, 1.0), goal)
        gap_chance, winter = _fill_vineyard(layout.number, world, length)
        trellis, stream = vineyard.draw_trellis(world, winter), world.setting.rng
        furnish_outdoors(world, seeds[row], texture, winter)  # first, since shadows need the sun
        world.setting.rng = stream
        for lanes_out in (0.5, -0.5, 1.5, -1.5):
            vineyard.plant_row(world, trellis, lanes_out * world.setting.width, gap_chance)
        add_plane(world, 0.0, Surface.FLOOR.value)
        enclose_all(world)


CORRIDORS = WorldGenerator(_CORRIDORS, corridor.usual_room, _generate_corridors)
VINEYARDS = WorldGenerator(_VINEYARDS, vineyard.usual_room, _generate_vineyards)
RUSH = list(CORRIDORS.layouts).index("rush")  # its number in a world's setting
