"""A maze on a square lattice: one way to the goal, and blind branches off it.

A cell is x + iy, in steps of the lattice. The plan is made in Python, which needs no compiling.
"""

import itertools
import math
import random
from collections.abc import Iterator

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.jit.compiled import kernel
from taugym.jit.rng import chance, uniform
from taugym.sim.worlds import build, course
from taugym.sim.worlds.build import WALL_THICKNESS
from taugym.sim.worlds.layout import draw_layout
from taugym.sim.worlds.materials import furnish_indoors
from taugym.sim.worlds.model import Kind, Surface, Worlds, world_at

DEPTHS = 3.0, 4.0  # metres along a branch, from its mouth to its end
_STEPS = 1 + 0j, 1j, -1j, -1 + 0j
_SHALLOWEST_NOOK = 0.5  # metres; a branch ends with its last whole cell if less is left
_Wall = tuple[complex, complex]  # from end to end


def _draw_way(rng: random.Random, cells: float) -> list[complex]:
    """It turns every few cells, as the branches do, and runs on one cell past the goal."""
    way = [-1 + 0j, 0j, 1 + 0j]
    while len(way) - 2 < cells:
        side = 1j if rng.random() < 0.5 - 0.15 * way[-1].imag else -1j  # back toward the middle
        for step, most in (side, 3), (1, 2):
            way += [way[-1] + step * (n + 1) for n in range(1 + int(most * rng.random()))]
    return [*way, way[-1] + 1]


def _branches(mouth: complex, cells: int, taken: set[complex]) -> Iterator[list[complex]]:
    """Each free run of cells from there with one bend to hide its end, if it has room for one."""
    for step, turn, straight in itertools.product(_STEPS, (1j, -1j), range(1, max(cells, 2))):
        steps = [step] * straight + [step * turn] * (cells - straight)
        branch = list(itertools.accumulate(steps, initial=mouth))
        if taken.isdisjoint(branch[1:]):
            yield branch


def _plan(rng: random.Random, length: float, pitch: float) -> tuple[list[complex], list[_Wall]]:
    way = _draw_way(rng, length * (1 + 0.15 * rng.random()) / pitch)
    taken, runs, walls = set(way), [way], []
    for before, cell, after in zip(way[1:], way[2:-3], way[3:], strict=False):
        depth = DEPTHS[0] + (DEPTHS[1] - DEPTHS[0]) * rng.random()
        cells = max(math.ceil((depth - _SHALLOWEST_NOOK) / pitch), 1)
        found = list(_branches(cell, cells, taken))
        if found and rng.random() < (0.25 if cell - before == after - cell else 0.7):
            # The noise is small beside a cell, so most branches set off toward the goal.
            branch = min(found, key=lambda each: abs(each[1] - way[-2]) + 1.5 * rng.random())
            taken.update(branch)
            runs.append(branch)
            if (spare := cells - depth / pitch) > 0:
                step = branch[-1] - branch[-2]
                end = branch[-1] + step * (0.5 - spare)
                walls.append((end - 0.5j * step, end + 0.5j * step))
    passages = {(a + b) / 2 for run in runs for a, b in itertools.pairwise(run)}
    for along in 1, 1j:
        shut = {cell + side * 1j * along for cell in taken for side in (-0.5, 0.5)} - passages
        for first in sorted(shut, key=lambda middle: (middle.real, middle.imag)):
            if first - along not in shut:  # neighbours in line make one wall
                count = next(n for n in itertools.count(1) if first + n * along not in shut)
                walls.append((first - along / 2, first + along * (count - 0.5)))
    bends = [b for a, b, c in zip(way, way[1:], way[2:], strict=False) if b - a != c - b]
    return [*bends, way[-1]], walls


@kernel
def _begin(worlds: Worlds, index: int, seed: int, layouts: Array) -> bool:
    world = world_at(worlds, index)
    if not draw_layout(world, seed, layouts).is_own:
        return False
    course.begin(world, 0.0, 2.0)
    return True


@kernel
def _build(
    worlds: Worlds, index: int, seed: int, route: FloatArray, walls: FloatArray, texture: int
) -> None:
    world = world_at(worlds, index)
    setting, height = world.setting, uniform(world.rng, 2.2, 3.0)
    for point in route:
        build.add_waypoint(world, point[0], point[1])
    setting.length = course.laid(world) - setting.width - WALL_THICKNESS
    setting.goal_radius, setting.search_time = setting.width / 2, 1.0
    build.add_plane(world, 0.0, Surface.FLOOR.value)
    if chance(world.rng, 0.5):
        build.add_plane(world, height, Surface.CEILING.value)
    for ends in walls:
        dx, dy = ends[2] - ends[0], ends[3] - ends[1]
        # An end stops just inside the wall that it meets, since faces in one plane would flicker.
        size = math.hypot(dx, dy) + 0.98 * WALL_THICKNESS, WALL_THICKNESS, height
        surface = Surface.LEFT_WALL.value if dx else Surface.RIGHT_WALL.value
        x, y = ends[0] + dx / 2, ends[1] + dy / 2
        build.add_standing(world, Kind.BOX.value, x, y, math.atan2(dy, dx), size, surface)
    build.enclose_all(world)
    furnish_indoors(world, seed, texture)


def generate(
    worlds: Worlds, ids: IntArray, seeds: IntArray, layouts: Array, texture: int, length: float
) -> None:
    """Rebuild those of the worlds `ids` whose seeds draw this layout."""
    for index, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
        if _begin(worlds, index, seed, layouts):
            pitch = float(worlds.settings["width"][index]) + WALL_THICKNESS
            plan = _plan(random.Random(seed), length, pitch)  # Python never changes these draws
            route, walls = ((pitch * np.array(each)).reshape(len(each), -1) for each in plan)
            _build(worlds, index, seed, route.view(float), walls.view(float), texture)
