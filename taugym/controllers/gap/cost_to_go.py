"""How far it is to the goal from each place in a window round the robot, by ways that are wide.

The window's rows run along its heading, and its columns to the left.
"""

import cmath
import math

import numpy as np

from taugym.controllers.gap.edges import GUESSED
from taugym.controllers.gap.occupancy import (
    blocked_cost,
    cell_of,
    ground_cost,
    index_of,
    is_occupied,
    sureness,
)
from taugym.controllers.gap.scan import MAX_DEPTH, Geometry, column_at
from taugym.controllers.gap.state import JAMS, MAP_SIDE, WINDOW_CELL, WINDOW_SIDE, Weights
from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import index, inline, stack_array, subroutine
from taugym.jit.simd import Simd
from taugym.robots.wheeled import JACKAL

NO_WAY = 1e6
_TUNED_WIDTH = JACKAL.width
_SIDE, _CELL, _CELLS = WINDOW_SIDE, WINDOW_CELL, WINDOW_SIDE**2
_MAPPED = 3 * _SIDE  # for a row: the costs of its ground, of a tight gap, and of mapped obstacles
_MIDDLE = (_SIDE - 1) / 2 * (1 + 1j)
_AHEAD = 0.75  # metres from the camera to the middle of a window that turns with it
_GOAL_RADIUS, _JAM_RADIUS = 0.3, 0.3  # metres
_UNCONFIRMED = 0.35  # metres from any point, beyond which the map's obstacles count
_LEAST_ROOM = 0.06  # metres to each side of the robot, in a gap that counts as open
# Cells widen a far obstacle by that share of its distance, up to that many metres.
_BLUR, _MOST_BLUR, _UNSURE = 0.072, 0.18, 0.2
_STEPS = np.arange(simd.WIDTH, dtype=np.float32)
# What is added to a metre's cost.
_BLOCKED_COST, _OCCLUDED_COST, _ASIDE_COST = 60.0, 0.8, 0.3


@inline
def window_place(own: Record, row: float, column: float) -> complex:
    """Where a cell is, in a window that is level with the map."""
    return complex(own.window + (complex(row, column) - _MIDDLE) * _CELL)


@inline
def window_frame(own: Record, yaw: float) -> tuple[complex, complex]:
    """The robot's cell, and the cells in a metre toward `yaw` from its heading."""
    back = cmath.rect(1 / _CELL, -own.window_heading)
    return (own.place - own.window) * back + _MIDDLE, back * cmath.rect(1.0, own.heading + yaw)


@inline
def rim_cell(at: int) -> tuple[int, int]:
    """The row and column of one of `exits`: the first row and the last, then such columns."""
    side, along = divmod(at, _SIDE)
    return (side * (_SIDE - 1), along) if side < 2 else (along, (side - 2) * (_SIDE - 1))


@inline
def _roomy(geometry: Geometry) -> float:
    """Metres from the nearest point, beyond which a place is free."""
    return min(0.6 + (geometry.width - _TUNED_WIDTH) / 2, 1.4)


@inline
def _fill_gaps(own: Record, geometry: Geometry, has_map: bool, gaps: FloatArray) -> None:
    """The square of each cell's distance from the nearest point, in cells."""
    (origin, facing), reach = window_frame(own, geometry.yaw), _roomy(geometry) / _CELL
    for at in range(0, _CELLS, simd.WIDTH):
        simd.store(gaps, at, reach**2)
    for point in range(int(own.total)):
        cell, slack = origin + complex(own.x[point], own.y[point]) * facing, 0.0
        if has_map and point < own.count:
            if own.hidden[point] == GUESSED:
                continue
            if sureness(own, index_of(window_place(own, cell.real, cell.imag))) <= _UNSURE:
                slack = min(_BLUR * abs(cell - origin), _MOST_BLUR / _CELL) ** 2
        rows = range(max(int(cell.real - reach), 0), min(int(cell.real + reach) + 1, _SIDE))
        for left in range(int(cell.imag - reach) + 1, int(cell.imag + reach) + 1, simd.WIDTH):
            first = min(max(left, 0), _SIDE - simd.WIDTH)
            across = simd.load(_STEPS, 0) + (first - cell.imag)
            for row in rows:
                squared = across * across + ((row - cell.real) ** 2 + slack)
                at = row * _SIDE + first
                simd.store(gaps, at, min(simd.load(gaps, at), squared))


@inline
def _narrow_cost(gap: Simd, geometry: Geometry, weights: Weights, blocked: Simd) -> Simd:
    """For numbers or for vectors."""
    tight, roomy = geometry.width / 2 + _LEAST_ROOM, _roomy(geometry)
    overlap, squeeze = min(max(tight - gap, 0.0) * 10, 1.0), (roomy - gap) * (1 / (roomy - tight))
    return blocked * overlap + weights.narrow_cost * squeeze * squeeze


@inline
def _sweep_along(costs: FloatArray, cell_costs: FloatArray, start: int, end: int) -> None:
    """Carry costs both ways between the ends of a row, unless no cell would gain from that."""
    gain = simd.splat(0.0)
    for first in range(start + 1, end, simd.WIDTH):
        at = min(first, end - simd.WIDTH)
        beside = min(simd.load(costs, at - 1), simd.load(costs, at + 1))
        gain = max(gain, simd.load(costs, at) - (beside + simd.load(cell_costs, at)))
    onward, back = costs[start], costs[end]
    # Both ways at once, since each step must wait for the one before.
    for along in range(1, end - start if simd.any_of(gain > 0.0) else 0):
        left, right = index(start + along), index(end - along)
        costs[left] = onward = min(costs[left], onward + cell_costs[left])
        costs[right] = back = min(costs[right], back + cell_costs[right])


@inline
def _sweep(costs: FloatArray, cell_costs: FloatArray, width: int, step: int) -> float:
    """Carry costs across the rows in one direction. Returns the largest saving."""
    height = len(costs) // width
    saving, first = simd.splat(0.0), 1 if step > 0 else height - 2
    for row in range(first, first + step * (height - 2), step):
        for column in range(1, width - 1, simd.WIDTH):
            at = row * width + min(column, width - 1 - simd.WIDTH)  # the last overlaps another
            before, cost, old = at - step * width, simd.load(cell_costs, at), simd.load(costs, at)
            slant = min(simd.load(costs, before - 1), simd.load(costs, before + 1)) + cost * 1.414
            least = min(min(simd.load(costs, before) + cost, slant), old)
            simd.store(costs, at, least)
            saving = max(saving, old - least)
        _sweep_along(costs, cell_costs, row * width, row * width + width - 1)
    return float(simd.highest(saving))


@subroutine
def settle(costs: FloatArray, cell_costs: FloatArray, width: int) -> None:
    """Spread the costs that are known over rows of 18 or more cells. The rim stays as it is."""
    for _ in range(6):
        if _sweep(costs, cell_costs, width, -1) + _sweep(costs, cell_costs, width, 1) < 0.05:
            break


@subroutine
def fill_by_view(own: Record, geometry: Geometry, goal: complex, weights: Weights) -> None:
    """Fill `costs` with no map, for a goal in the camera's frame. Beyond them the way is free."""
    own.window_heading = own.heading + geometry.yaw
    own.window = own.place + cmath.rect(_AHEAD, own.window_heading)
    cell_costs, costs = stack_array(np.float32, _CELLS), own.costs
    _fill_gaps(own, geometry, False, cell_costs)
    free = np.float32((_roomy(geometry) / _CELL) ** 2)
    for row in range(_SIDE):
        for column in range(_SIDE):
            at, place = row * _SIDE + column, (complex(row, column) - _MIDDLE) * _CELL + _AHEAD
            cost = 1.0
            if cell_costs[at] < free:
                gap = math.sqrt(cell_costs[at]) * _CELL
                cost += _narrow_cost(gap, geometry, weights, _BLOCKED_COST)
            looking = column_at(place.real, place.imag, geometry.spread)
            if looking < 0:
                cost += _ASIDE_COST
            elif 0.0 < own.nearest[looking] < min(place.real, MAX_DEPTH):
                cost += _OCCLUDED_COST
            squared = (place - goal).real ** 2 + (place - goal).imag ** 2
            known = row in (0, _SIDE - 1) or column in (0, _SIDE - 1) or squared < _GOAL_RADIUS**2
            cell_costs[at] = cost * _CELL
            costs[at] = (1.0 + _OCCLUDED_COST) * math.sqrt(squared) if known else NO_WAY
    settle(costs, cell_costs, _SIDE)


@inline
def _cells_within(own: Record, place: complex, radius: float) -> tuple[int, int, int, int]:
    """The first row, the row past the last, and such columns, of a square round a place."""
    cell, reach = (place - own.window) / _CELL + _MIDDLE + 1 + 1j, radius / _CELL
    top, left = max(int(cell.real - reach), 0), max(int(cell.imag - reach), 0)
    return top, min(int(cell.real + reach), _SIDE), left, min(int(cell.imag + reach), _SIDE)


@inline
def _price_cells(own: Record, geometry: Geometry, weights: Weights, cells: FloatArray) -> None:
    """Turn what `_fill_gaps` gave into the cost of crossing each cell."""
    map_rows, mapped = stack_array(np.int64, _SIDE), stack_array(np.float32, _MAPPED)
    for column in range(_SIDE):
        map_rows[column] = cell_of(window_place(own, 0, column))[0] * MAP_SIDE
    earlier = -1
    for row in range(_SIDE):
        map_column = cell_of(window_place(own, row, 0))[1]
        for column in range(_SIDE if map_column != earlier else 0):
            at = index(map_rows[column] + map_column)
            mapped[column], solid = ground_cost(own, at, weights), blocked_cost(own, at)
            mapped[_SIDE + column], mapped[2 * _SIDE + column] = solid, solid * is_occupied(own, at)
        earlier = map_column
        for column in range(0, _SIDE, simd.WIDTH):
            gap = simd.sqrt(simd.load(cells, row * _SIDE + column)) * _CELL
            cost = _narrow_cost(gap, geometry, weights, simd.load(mapped, _SIDE + column))
            # Points place an obstacle better than the map does, but they are soon forgotten.
            cost += simd.where(gap > _UNCONFIRMED, simd.load(mapped, 2 * _SIDE + column), 0.0)
            simd.store(cells, row * _SIDE + column, (cost + simd.load(mapped, column)) * _CELL)


@subroutine
def fill_by_map(own: Record, geometry: Geometry, goal: complex, weights: Weights) -> None:
    """Fill `costs` for a goal on the map, in the window that `exits` were planned for."""
    cell_costs, costs = stack_array(np.float32, _CELLS), own.costs
    _fill_gaps(own, geometry, True, cell_costs)
    _price_cells(own, geometry, weights, cell_costs)
    for at in range(0, _CELLS, simd.WIDTH):
        simd.store(costs, at, NO_WAY)
    facing = cmath.rect(1.0, own.heading + geometry.yaw)
    for point in range(int(own.count), int(own.total)):
        place = own.place + complex(own.x[point], own.y[point]) * facing
        top, bottom, left, right = _cells_within(own, place, weights.mover_clearance)
        for row in range(top, bottom):
            for at in range(row * _SIDE + left, row * _SIDE + right):
                cell_costs[at] = max(cell_costs[at], weights.mover_cost * _CELL)
    for jam in range(JAMS):
        top, bottom, left, right = _cells_within(own, own.jams[jam], _JAM_RADIUS)
        for row in range(top, bottom):
            for column in range(left, right):
                cell_costs[row * _SIDE + column] += own.jam_costs[jam] * _CELL
    for at in range(4 * _SIDE):
        row, column = rim_cell(at)
        costs[row * _SIDE + column] = min(costs[row * _SIDE + column], own.exits[at])
    top, bottom, left, right = _cells_within(own, goal, _GOAL_RADIUS)
    for row in range(top, bottom):
        for column in range(left, right):
            costs[row * _SIDE + column] = abs(window_place(own, row, column) - goal)
    settle(costs, cell_costs, _SIDE)


@inline
def cost_at(costs: FloatArray, cell: complex) -> float:
    down, across = min(max(cell.real, 1.0), _SIDE - 2.001), min(max(cell.imag, 1.0), _SIDE - 2.001)
    at, low, right = int(down) * _SIDE + int(across), down - int(down), across - int(across)
    upper = costs[at] + (costs[at + 1] - costs[at]) * right
    lower = costs[at + _SIDE] + (costs[at + _SIDE + 1] - costs[at + _SIDE]) * right
    return float(upper + (lower - upper) * low)


@inline
def cheapest_within(costs: FloatArray, cell: complex, reach: float) -> tuple[int, int]:
    """The row and column, in a square round a cell with that many metres to each side."""
    cells, least, best = int(reach / _CELL), math.inf, (0, 0)
    down, across = round(cell.real), round(cell.imag)
    for row in range(max(down - cells, 0), min(down + cells + 1, _SIDE)):
        for column in range(max(across - cells, 0), min(across + cells + 1, _SIDE)):
            if costs[row * _SIDE + column] < least:
                least, best = costs[row * _SIDE + column], (row, column)
    return best
