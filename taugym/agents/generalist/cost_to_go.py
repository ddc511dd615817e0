"""The true cost of the way to the goal from each place in a world, by fast marching."""

import math

import numpy as np

from taugym.core.arrays import Array, BoolArray, FloatArray, IntArray, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.sim.body import goal_of
from taugym.sim.footprints import footprints_of
from taugym.sim.worlds.build import ENDLESS
from taugym.sim.worlds.model import Worlds, shapes_of, world_at

CELLS, UNREACHED = 2**15, 1e6
PASSABLE, ROOMY = 0.26, 0.8  # metres from the robot's middle to the nearest solid
_MARGIN, _PAST_LINE = 1.5, 3.0  # metres round the map, and from a finishing line to the target
_TICKS = 1000  # a metre, in the heap's keys

COST_MAP = record_type(
    x=np.float64,  # of the first cell
    y=np.float64,
    cell=np.float64,  # metres
    columns=np.int64,
    rows=np.int64,
    room=(np.float32, CELLS),  # metres to the nearest solid, up to ROOMY
    cost=(np.float32, CELLS),  # metres to go, of which a narrow one counts for more
)


@inline
def cost_of_a_metre(room: float) -> float:
    return 1.0 + 2.0 * ((ROOMY - room) / (ROOMY - PASSABLE)) ** 2


@subroutine
def value_at(grid: Record, values: FloatArray, x: float, y: float) -> float:
    """Interpolated among the cells round a place that have been reached."""
    across = min(max((x - grid.x) / grid.cell, 0.0), grid.columns - 1.001)
    down = min(max((y - grid.y) / grid.cell, 0.0), grid.rows - 1.001)
    total = weights = 0.0
    for row in range(int(down), int(down) + 2):
        for column in range(int(across), int(across) + 2):
            value = values[row * grid.columns + column]
            weight = (1 - abs(row - down)) * (1 - abs(column - across)) * (value < UNREACHED)
            total, weights = total + weight * value, weights + weight
    return total / weights if weights > 0.0 else UNREACHED


@subroutine
def _fill_room(grid: Record, footprints: FloatArray) -> None:
    grid.room[: grid.rows * grid.columns] = ROOMY
    for index in range(len(footprints)):
        x, y, cos, sin, length, width, radius = footprints[index]
        x, y = x - grid.x, y - grid.y
        wide = abs(cos) * length + abs(sin) * width + radius + ROOMY
        deep = abs(sin) * length + abs(cos) * width + radius + ROOMY
        left, right = int((x - wide) / grid.cell) + 1, int((x + wide) / grid.cell) + 1
        top, bottom = int((y - deep) / grid.cell) + 1, int((y + deep) / grid.cell) + 1
        for row in range(max(top, 0), min(bottom, grid.rows)):
            line, dy = grid.room[row * grid.columns :], row * grid.cell - y
            for column in range(max(left, 0), min(right, grid.columns)):
                dx = column * grid.cell - x
                along = max(abs(dx * cos + dy * sin) - length, 0.0)
                aside = max(abs(dy * cos - dx * sin) - width, 0.0)
                line[column] = min(line[column], math.sqrt(along**2 + aside**2) - radius)


@inline
def _push(heap: IntArray, count: int, key: int) -> None:
    while count and heap[(count - 1) // 2] > key:
        heap[count], count = heap[(count - 1) // 2], (count - 1) // 2
    heap[count] = key


@inline
def _pop(heap: IntArray, count: int) -> int:
    """`count` is how many will be left."""
    least, at = heap[0], 0
    while 2 * at + 1 < count:
        child = 2 * at + 1 + (heap[2 * at + 2] < heap[2 * at + 1])
        heap[at], at = heap[child], child
    _push(heap, at, heap[count])
    return int(least)


@subroutine
def _march(grid: Record, target: int, heap: IntArray) -> None:
    """A cell that is too narrow gets a cost, but passes none on."""
    cost, room, columns = grid.cost, grid.room, grid.columns
    cost[: grid.rows * columns] = UNREACHED
    cost[target], heap[0], count = 0.0, target, 1
    while count:
        count -= 1
        ticks, at = divmod(_pop(heap, count), CELLS)
        if ticks > cost[at] * _TICKS:  # it has since been reached more cheaply
            continue
        for near in (at - 1, at + 1, at - columns, at + columns):
            inside = columns < near < (grid.rows - 1) * columns and (near + 1) % columns > 1
            if inside and cost[near] > cost[at]:
                a = min(cost[near - 1], cost[near + 1])
                b = min(cost[near - columns], cost[near + columns])
                step = grid.cell * cost_of_a_metre(room[near])
                found = min(a, b) + step
                if abs(a - b) < step:
                    found = (a + b + math.sqrt(2 * step**2 - (a - b) ** 2)) / 2
                if found < cost[near] - 1 / _TICKS:
                    cost[near] = found
                    if room[near] > PASSABLE and count < len(heap):
                        _push(heap, count, int(cost[near] * _TICKS) * CELLS + near)
                        count += 1


@kernel
def _survey(
    worlds: Worlds, index: int, footprints: FloatArray, maps: Array, heap: IntArray
) -> bool:
    world, grid = world_at(worlds, index), maps[index]
    setting, (x, y, dx, dy) = world.setting, goal_of(world)
    if setting.goal_radius >= ENDLESS:
        x, y = x + _PAST_LINE * dx, y + _PAST_LINE * dy
    west, east, south, north = x, x, y, y
    for point in world.route[: setting.waypoint_count - 1]:
        west, east = min(west, point.x), max(east, point.x)
        south, north = min(south, point.y), max(north, point.y)
    for each in footprints:
        west, east = min(west, each[0]), max(east, each[0])
        south, north = min(south, each[1]), max(north, each[1])
    wide, deep = east - west + 2 * _MARGIN, north - south + 2 * _MARGIN
    grid.x, grid.y = west - _MARGIN, south - _MARGIN
    grid.cell = max(math.sqrt(wide * deep / CELLS), min(max(wide, deep) / 180, 0.11))
    grid.columns, grid.rows = int(wide / grid.cell), int(deep / grid.cell)
    _fill_room(grid, footprints)
    row, column = round((y - grid.y) / grid.cell), round((x - grid.x) / grid.cell)
    _march(grid, row * grid.columns + column, heap)
    return bool(value_at(grid, grid.cost, setting.start[0], setting.start[1]) < UNREACHED)


@inline
def has_lane(setting: Record) -> bool:
    """Whether straying from the route fails. Then the route is the way, and there is no map."""
    return bool(min(setting.left_limit, setting.right_limit) < ENDLESS)


def survey(worlds: Worlds, ids: IntArray, maps: Array) -> BoolArray:
    """Fill the `COST_MAP` of some worlds, without their people. Returns which are passable."""
    heap, passable = np.empty(CELLS, np.int64), np.ones(len(ids), bool)
    for row, index in enumerate(ids.tolist()):
        setting, shapes = worlds.settings[index], shapes_of(worlds, index)
        if min(setting["left_limit"], setting["right_limit"]) >= ENDLESS:
            fixed = shapes[shapes["label"] == 0] if setting["people"] else shapes
            footprints = footprints_of(fixed, setting["robot_height"])
            passable[row] = _survey(worlds, index, footprints, maps, heap)
    return passable
