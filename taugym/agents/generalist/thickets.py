"""Short, dense fields that only training uses. No lane is kept free, so some are impassable."""

import math

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.rng import chance, reseed, uniform
from taugym.jit.vectors import write
from taugym.sim.worlds import course
from taugym.sim.worlds.build import add_plane, add_standing, enclose_all
from taugym.sim.worlds.materials import GEOMETRY_STREAM
from taugym.sim.worlds.model import SURFACES, Kind, Surface, World, Worlds, world_at
from taugym.sim.worlds.sources import Generated

_SHAPES, _FIRST, _START_ROOM = 400, 1.2, 0.75  # and metres before the posts, and round the start


@inline
def _add_box(world: World, x: float, y: float, yaw: float, length: float, height: float) -> None:
    add_standing(world, Kind.BOX.value, x, y, yaw, (length, 0.15, height), Surface.OBSTACLE.value)


@subroutine
def _add_posts(world: World, end: float, height: float) -> None:
    """Lone posts, and chains and heaps of posts that touch."""
    setting, rng, post = world.setting, world.rng, Kind.CYLINDER.value
    across, longest = uniform(rng, 0.1, 0.22), uniform(rng, 1.2, 4.5) ** 2
    cover = uniform(rng, 0.04, 0.1) + uniform(rng, 0.0, 0.008) * longest
    wanted = min(cover * (end - _FIRST) * setting.width / across**2, _SHAPES - 40.0)
    while setting.shape_count < wanted:
        x, y = uniform(rng, _FIRST, end), uniform(rng, -0.5, 0.5) * setting.width
        heading, winding = uniform(rng, 0.0, math.tau), uniform(rng, 0.5, 2.0)
        for _ in range(int(1 + longest * uniform(rng, 0.0, 1.0) ** 2)):
            if abs(y) < setting.width / 2 and x < end and math.hypot(x, y) > _FIRST:
                add_standing(world, post, x, y, 0.0, (across, across, height), Surface.POST.value)
            heading += uniform(rng, -winding, winding)
            x, y = x + across * math.cos(heading), y + across * math.sin(heading)


@subroutine
def _add_partitions(world: World, end: float) -> None:
    """Walls that must be driven round."""
    setting, rng = world.setting, world.rng
    for _ in range(int(uniform(rng, 0.12, 0.3) * end * setting.width)):
        x, y = uniform(rng, _FIRST, end), uniform(rng, -0.5, 0.5) * setting.width
        length, yaw = uniform(rng, 0.6, 3.5), math.pi / 2 * chance(rng, 0.6)
        if math.hypot(x, y) > length / 2 + _START_ROOM:
            _add_box(world, x, y, yaw + uniform(rng, -0.2, 0.2), length, uniform(rng, 0.5, 2.5))


@kernel
def _generate(worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array) -> None:
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        setting, rng = world.setting, world.rng
        reseed(rng, seeds[row], GEOMETRY_STREAM)
        has_posts = chance(rng, 0.8)
        setting.width = uniform(rng, 3.6, 5.4 if has_posts else 9.0)
        course.begin(world, 0.0, 2.0)
        end, height = uniform(rng, 5.0, 8.0), 0.5 + 1.5 * uniform(rng, 0.0, 1.0) ** 3
        course.finish(world, 0.0, end + uniform(rng, 1.2, 3.5))
        heading = uniform(rng, -1.0, 1.0) * (math.pi if chance(rng, 0.2) else 0.2)
        write(setting.start, (0.0, uniform(rng, -0.3, 0.3), heading))
        setting.goal_radius = uniform(rng, 0.4, 1.0)
        add_plane(world, 0.0, Surface.FLOOR.value)
        _add_box(world, -course.LEAD_IN, 0.0, math.pi / 2, setting.width, height)
        for side in (-0.5, 0.5):
            middle = (end - course.LEAD_IN) / 2
            _add_box(world, middle, side * setting.width, 0.0, end + course.LEAD_IN, height)
        if has_posts:
            _add_posts(world, end, height)
        else:
            _add_partitions(world, end)
        enclose_all(world)


THICKETS = Generated([(_generate, np.empty(0))], (), (_SHAPES, 4, SURFACES))
