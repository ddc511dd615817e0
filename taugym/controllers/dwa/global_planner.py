"""A* across the costmap. What the lidar has not seen, and what is off the map, is taken as free."""

import cmath
import math

import numpy as np

from taugym.controllers.dwa.costmap import CELL, CELLS, MIDDLE, SIDE, cell_at, corner_of, offset_of
from taugym.controllers.dwa.state import PATH_POINTS, PATH_STEP
from taugym.core.arrays import Array, FloatArray, IntArray, Record
from taugym.jit.compiled import index, inline, subroutine

MAP_RADIUS = (SIDE // 2 - 4) * CELL
QUEUE_SIZE = 4 * CELLS
# With knight's moves, a path bends toward the grid's axes far less.
_MOVES = np.array(
    [(x, y) for x in range(-2, 3) for y in range(-2, 3) if math.gcd(x, y) == 1], np.int64
)
_SHIFTS, _LENGTHS = _MOVES @ [1, SIDE], CELL * np.hypot(*_MOVES.T)
_GREED = 1.2  # the heuristic's weight, which saves most of the search
_KEPT_SHARE = 0.8  # of the cost along the last path, so that two equal ways do not alternate
_TURNING_COST = 4.0  # more for a metre where the robot is too fast to go
_SMOOTHING_PASSES = 4


@inline
def _push(queue: IntArray, size: int, key: int) -> None:
    while size > 0 and queue[index((size - 1) >> 1)] > key:
        queue[index(size)], size = queue[index((size - 1) >> 1)], (size - 1) >> 1
    queue[index(size)] = key


@inline
def _pop(queue: IntArray, size: int) -> int:
    """The least of a binary heap, which is left with `size` keys."""
    least, key, at = queue[0], queue[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += queue[index(child + 1)] < queue[index(child)]
        if queue[index(child)] >= key:
            break
        queue[index(at)], at = queue[index(child)], child
    queue[at] = key
    return int(least)


@inline
def _cells_apart(cell: int, x: float, y: float) -> float:
    return math.sqrt((cell % SIDE - x) ** 2 + (cell // SIDE - y) ** 2)


@subroutine
def search(
    costs: FloatArray,
    goal: complex,
    radius: float,
    spent: FloatArray,
    parents: Array,
    queue: IntArray,
) -> int:
    """From the middle, until the goal or `radius` metres. Returns the last cell.

    `goal` is measured from the map's corner. `parents` then leads back from that cell.
    """
    for cell in range(CELLS):
        spent[cell] = math.inf
    x, y, size, cell = goal.real / CELL, goal.imag / CELL, 1, MIDDLE
    spent[MIDDLE], queue[0] = 0.0, MIDDLE
    while 0 < size < QUEUE_SIZE - len(_SHIFTS):
        size -= 1
        cell = _pop(queue, size) % CELLS
        so_far = spent[cell]
        if so_far < 0:
            continue
        if _cells_apart(cell, x, y) < 1 or _cells_apart(cell, SIDE / 2, SIDE / 2) > radius / CELL:
            break
        spent[cell] = -1.0  # closed
        for move in range(len(_SHIFTS)):
            near = cell + _SHIFTS[move]
            total = np.float32(so_far + _LENGTHS[move] * (costs[cell] + costs[index(near)]) / 2)
            if total < spent[index(near)]:
                spent[near], parents[near] = total, cell
                estimate = total + _GREED * CELL * _cells_apart(near, x, y)
                _push(queue, size, int(1000 * estimate) * CELLS + near)
                size += 1
    return cell


@subroutine
def favor_present_motion(own: Record, turning_radius: float, costs: FloatArray) -> None:
    """Make the last path cheaper, and what lies behind or inside the tightest turns dearer."""
    corner, last = corner_of(own), -1
    for point in range(PATH_POINTS):
        cell = cell_at(own.path[point] - corner)
        if cell >= 0 and cell != last:
            costs[cell], last = costs[cell] * _KEPT_SHARE, cell
    back, cells = cmath.rect(1.0, -own.heading), min(int(2 * turning_radius / CELL), SIDE // 4)
    for row in range(-cells, cells + 1):
        for column in range(-cells, cells + 1):
            seen = complex(column, row) * CELL * back
            if seen.real < 0 or seen.real**2 + seen.imag**2 < 2 * turning_radius * abs(seen.imag):
                costs[MIDDLE + row * SIDE + column] += _TURNING_COST


@subroutine
def trace_path(own: Record, end: int, goal: complex, parents: Array, cells: IntArray) -> None:
    """Store the first metres of the way to `end` in even steps. It runs on through the goal."""
    count, corner, path = 0, corner_of(own), own.path
    while end != MIDDLE:
        cells[count], end = end, parents[end]
        count += 1
    here, step = complex(own.place), cmath.rect(PATH_STEP, own.heading)
    for point in range(PATH_POINTS):
        path[point] = here
        while count >= 0:
            ahead = (corner + offset_of(cells[count - 1]) if count else goal) - here
            if abs(ahead) >= PATH_STEP:
                step = ahead * (PATH_STEP / abs(ahead))
                break
            count -= 1
        here += step
    for _ in range(_SMOOTHING_PASSES):
        for point in range(1, PATH_POINTS - 1):
            path[point] = 0.25 * (path[point - 1] + path[point + 1]) + 0.5 * path[point]
