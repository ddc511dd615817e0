"""Plans across the map, to say what each way out of the window round the robot leads to."""

import numpy as np

from taugym.controllers.gap.cost_to_go import NO_WAY, rim_cell, settle, window_place
from taugym.controllers.gap.occupancy import (
    MARGIN,
    blocked_cost,
    cell_of,
    ground_cost,
    is_occupied,
    place_of,
)
from taugym.controllers.gap.state import JAMS, MAP_CELL, MAP_SIDE, WINDOW_CELL, WINDOW_SIDE, Weights
from taugym.core.arrays import FloatArray, Record
from taugym.jit.compiled import inline, stack_array, subroutine

_CELLS = MAP_SIDE**2
_THICKENING = 2.5  # a wall is one cell thick here, and the robot's width more in the window
_BESIDE_COST = 4.0  # added to a metre for each obstacle beside it


@inline
def _fill_cell_costs(
    own: Record, corner: tuple[int, int], width: int, weights: Weights, cell_costs: FloatArray
) -> None:
    top, left = corner
    for row in range(len(cell_costs) // width):
        for column in range(width):
            at = (top + row) * MAP_SIDE + left + column
            cell_costs[row * width + column] = MAP_CELL * ground_cost(own, at, weights)
    for row in range(1, len(cell_costs) // width - 1):
        for column in range(1, width - 1):
            mapped = (top + row) * MAP_SIDE + left + column
            if is_occupied(own, mapped):
                at = row * width + column
                cell_costs[at] += _THICKENING * blocked_cost(own, mapped) * MAP_CELL
                for beside in (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1):
                    cell_costs[at + beside] += _BESIDE_COST * MAP_CELL
    for jam in range(JAMS):
        row, column = cell_of(own.jams[jam])
        for down in range(max(row - top - 1, 0), min(row - top + 2, len(cell_costs) // width)):
            for across in range(max(column - left - 1, 0), min(column - left + 2, width)):
                cell_costs[down * width + across] += own.jam_costs[jam] * MAP_CELL


@inline
def _between_cells(costs: FloatArray, width: int, at: complex) -> float:
    first, right, low = int(at.imag) * width + int(at.real), at.real % 1.0, at.imag % 1.0
    upper = costs[first] + (costs[first + 1] - costs[first]) * right
    lower = costs[first + width] + (costs[first + width + 1] - costs[first + width]) * right
    return float(upper + (lower - upper) * low)


@subroutine
def plan_exits(own: Record, goal: complex, weights: Weights) -> None:
    """Put the window round the robot, and fill `exits`. What the map lacks is taken to be free."""
    top, left = cell_of(complex(own.visited[0] - MARGIN, own.visited[1] - MARGIN))
    bottom, right = cell_of(complex(own.visited[2] + MARGIN, own.visited[3] + MARGIN))
    width, height = right - left + 1, bottom - top + 1
    cell_costs = stack_array(np.float32, _CELLS)[: width * height]
    costs = stack_array(np.float32, _CELLS)[: width * height]
    _fill_cell_costs(own, (top, left), width, weights, cell_costs)
    origin = place_of(top, left)
    end = (goal - origin) / MAP_CELL
    nearest = min(max(round(end.imag), 0), height - 1), min(max(round(end.real), 0), width - 1)
    for row in range(height):
        for column in range(width):
            # From a side that faces away from the goal, the straight line would cross the map.
            faces = (row == nearest[0] and row in (0, height - 1)) or (
                column == nearest[1] and column in (0, width - 1)
            )
            costs[row * width + column] = NO_WAY
            if faces or (row, column) == nearest:
                away = abs(complex(column, row) - end) * MAP_CELL
                costs[row * width + column] = (1.0 + weights.unseen_cost) * away
    settle(costs, cell_costs, width)
    snapped = own.place / WINDOW_CELL  # so that cells keep their places, and ways their costs
    own.window = complex(round(snapped.real), round(snapped.imag)) * WINDOW_CELL
    for index in range(4 * WINDOW_SIDE):
        row, column = rim_cell(index)
        at, outward = (window_place(own, row, column) - origin) / MAP_CELL, _outward(index)
        # A way that leads back through the window would be priced by this coarser map.
        leaves = _between_cells(costs, width, at + outward) < _between_cells(costs, width, at)
        own.exits[index] = _between_cells(costs, width, at) if leaves else NO_WAY


@inline
def _outward(index: int) -> complex:
    return (-1 + 0j, 1 + 0j, -1j, 1j)[index // WINDOW_SIDE]
