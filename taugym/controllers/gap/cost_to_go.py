"""How far it is to the goal from each place in a window round the robot, by ways that are wide.

The window's rows run along its heading, and its columns to the left.
"""

import cmath
import math

import numpy as np

from taugym.controllers.gap.edges import GUESSED
from taugym.controllers.gap.occupancy import (
    blocked_cost,
    ground_cost,
    index_of,
    is_occupied,
    sureness,
)
from taugym.controllers.gap.scan import MAX_DEPTH, Geometry, column_at
from taugym.controllers.gap.state import JAMS, WINDOW_CELL, WINDOW_SIDE, Weights
from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import index, inline, stack_array, subroutine
from taugym.robots.wheeled import JACKAL

NO_WAY = 1e6
_TUNED_WIDTH = JACKAL.width
_SIDE, _CELL, _CELLS = WINDOW_SIDE, WINDOW_CELL, WINDOW_SIDE**2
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
def _narrow_cost(gap: float, geometry: Geometry, weights: Weights, blocked: float) -> float:
    tight, roomy = geometry.width / 2 + _LEAST_ROOM, _roomy(geometry)
    overlap = min(max(tight - gap, 0.0) / 0.1, 1.0)
    return blocked * overlap + weights.narrow_cost * ((roomy - gap) / (roomy - tight)) ** 2


@inline
def _sweep(costs: FloatArray, cell_costs: FloatArray, width: int, step: int) -> float:
    """Carry costs across the rows in one direction. Returns the largest saving."""
    height = len(costs) // width
    saving, first = 0.0, 1 if step > 0 else height - 2
    for row in range(first, first + step * (height - 2), step):
        for at in range(row * width + 1, row * width + width - 1):
            before, cost = at - step * width, cell_costs[at]
            slant = min(costs[before - 1], costs[before + 1]) + cost * np.float32(1.414)
            least = min(costs[before] + cost, slant, costs[at])
            saving, costs[at] = max(saving, costs[at] - least), least
        # Both ways along the row at once, since each step must wait for the one before.
        start, end = row * width, row * width + width - 1
        onward, back = costs[start], costs[end]
        for along in range(1, width - 1):
            left, right = index(start + along), index(end - along)
            costs[left] = onward = min(costs[left], onward + cell_costs[left])
            costs[right] = back = min(costs[right], back + cell_costs[right])
    return saving


@subroutine
def settle(costs: FloatArray, cell_costs: FloatArray, width: int) -> None:
    """Spread the costs that are known over rows of that many cells. The rim stays as it is."""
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


@subroutine
def fill_by_map(own: Record, geometry: Geometry, goal: complex, weights: Weights) -> None:
    """Fill `costs` for a goal on the map, in the window that `exits` were planned for."""
    cell_costs, costs = stack_array(np.float32, _CELLS), own.costs
    _fill_gaps(own, geometry, True, cell_costs)
    for row in range(_SIDE):
        for column in range(_SIDE):
            at, mapped = row * _SIDE + column, index_of(window_place(own, row, column))
            gap = math.sqrt(cell_costs[at]) * _CELL
            solid = blocked_cost(own, mapped)
            cost = ground_cost(own, mapped, weights) + _narrow_cost(gap, geometry, weights, solid)
            # Points place an obstacle better than the map does, but they are soon forgotten.
            cost += solid * (gap > _UNCONFIRMED and is_occupied(own, mapped))
            cell_costs[at], costs[at] = cost * _CELL, NO_WAY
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
