"""The corner of a hedged vineyard: out of its first lane, round, and down the second."""

from taugym.core.arrays import Array, IntArray
from taugym.jit.compiled import kernel, subroutine
from taugym.jit.rng import either_sign, uniform
from taugym.sim.worlds import course, vineyard
from taugym.sim.worlds.build import ENDLESS, add_plane, add_standing, add_waypoint, enclose_all
from taugym.sim.worlds.layout import draw_layout
from taugym.sim.worlds.materials import furnish_outdoors, paint, vary
from taugym.sim.worlds.model import Kind, Surface, World, Worlds, world_at

_LANES = 4
_HEDGE, _NET = Surface.LEFT_WALL.value, Surface.RIGHT_WALL.value
_HEDGE_THICKNESS, _NET_HEIGHT = 0.5, 0.5


@subroutine
def _add_hedges(world: World, side: float, end: float, height: float) -> None:
    """All round. The one beside the first lane shows which way the headland leads."""
    width, box, out = world.setting.width, Kind.BOX.value, _HEDGE_THICKNESS / 2
    start, near, far = -course.LEAD_IN, -0.5 * width - 0.3, (_LANES - 0.5) * width + 0.3
    for y in near - out, far + out:
        size = end - start, _HEDGE_THICKNESS, height
        add_standing(world, box, (start + end) / 2, side * y, 0.0, size, _HEDGE)
    for x in start - out, end + out:
        size = _HEDGE_THICKNESS, far - near + 2 * _HEDGE_THICKNESS, height
        add_standing(world, box, x, side * (near + far) / 2, 0.0, size, _HEDGE)


@subroutine
def _build(world: World, seed: int, texture: int, length: float) -> None:
    setting, rng, width = world.setting, world.rng, world.setting.width
    vineyard.begin(world)
    side, end, depth = either_sign(rng), length * uniform(rng, 0.5, 0.6), uniform(rng, 3.0, 4.5)
    goal, height = uniform(rng, 0.5, 2.5), uniform(rng, 1.5, 2.5)
    trellis, stream = vineyard.draw_trellis(world, False), setting.rng
    furnish_outdoors(world, seed, texture, False)  # first, since shadows need the sun
    grain = 0.7 * (1.0 - texture / 2)
    paint(rng, world.materials[_HEDGE], vary(rng, (0.2, 0.33, 0.13), 0.15), grain, 0.15)
    paint(rng, world.materials[_NET], vary(rng, (0.45, 0.45, 0.36), 0.15), grain, 0.1)
    setting.rng = stream
    # Rows are planted beside the route, so for now it is a straight line that moves over.
    add_waypoint(world, end, 0.0)
    for row in range(_LANES + 1):
        y, lanes_out = side * (row - 0.5) * width, (-0.5, 0.5, 0.5, 1.5, 1.5)[row]
        world.route[0].y = world.route[1].y = y - side * lanes_out * width
        vineyard.plant_row(world, trellis, side * lanes_out * width, 0.0)
        net, post = (end + course.LEAD_IN, 0.02, _NET_HEIGHT), (0.14, 0.14, trellis.top)
        add_standing(world, Kind.BOX.value, (end - course.LEAD_IN) / 2, y, 0.0, net, _NET)
        add_standing(world, Kind.CYLINDER.value, end, y, 0.0, post, Surface.POST.value)
    _add_hedges(world, side, end + depth, height)
    add_plane(world, 0.0, Surface.FLOOR.value)
    enclose_all(world)
    setting.waypoint_count, world.route[0].y = 1, 0.0
    for x, y in (end + 1.5, 0.0), (end + 1.5, side * width), (0.0, side * width):
        add_waypoint(world, x, y)
    setting.length, setting.goal_radius = course.laid(world) - goal, width / 2
    # Nets and hedges leave no shortcut, so no place is off the course.
    setting.left_limit = setting.right_limit = ENDLESS
    setting.search_time = 0.5


@kernel
def generate(
    worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array, texture: int, length: float
) -> None:
    """Rebuild those of the worlds `ids` whose seeds draw this layout."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        if draw_layout(world, seeds[row], layouts).is_own:
            _build(world, seeds[row], texture, length)
