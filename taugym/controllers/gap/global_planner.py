"""A coarse map of what the robot has seen, by odometry, and the way across it to the goal."""

import cmath

import numpy as np

from taugym.controllers.gap.cost_to_go import settle
from taugym.controllers.gap.scan import BLIND_DEPTH, MAX_DEPTH, Geometry, ray_of, sideways
from taugym.core.arrays import FloatArray, Record
from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS
from taugym.jit.compiled import inline, stack_array, subroutine

_SIDE, _CELL = 112, 0.2  # cells, and metres
MAP_CELLS = _SIDE * _SIDE
_MIDDLE, _DRIFT = _SIDE / 2 * (1 + 1j), 15  # cells that the robot may stray from the middle
_HIT, _SUREST = 4, 17  # evidence for an obstacle, where a clear view takes 1 away
_SURE_DEPTH, _EDGE = 3.2, 1.15  # metres up to which it is mapped; a ratio of depths
_DOUBTED_DEPTH, _DOUBTED_HITS = 14.0, 140.0  # how fast doubt lowers that, and asks more evidence
_DOOR_HEIGHT = 1.9  # metres; what hangs lower is furniture
REPLAN_STEPS = 8
_LEAD = 9  # cells along the way, to the place that the robot makes for
# What a metre costs: unseen, under furniture, through an obstacle, and for each one beside it.
_UNSEEN_COST, _COVERED_COST, _BLOCKED_COST, _BESIDE_COST = 1.5, 5.0, 150.0, 2.0


@inline
def _index(place: complex) -> int:
    at = place / _CELL + _MIDDLE
    return min(max(int(at.imag), 0), _SIDE - 1) * _SIDE + min(max(int(at.real), 0), _SIDE - 1)


@inline
def _place(index: int) -> complex:
    return (complex(index % _SIDE + 0.5, index // _SIDE + 0.5) - _MIDDLE) * _CELL


@inline
def _recenter(own: Record) -> None:
    across, up = int(own.place.real / _CELL), int(own.place.imag / _CELL)
    if max(abs(across), abs(up)) > _DRIFT:
        shift = up * _SIDE + across
        for at in range(MAP_CELLS) if shift > 0 else range(MAP_CELLS - 1, -1, -1):
            kept = 0 <= at % _SIDE + across < _SIDE and 0 <= at + shift < MAP_CELLS
            own.evidence[at] = own.evidence[at + shift] if kept else 0
            own.covered[at] = own.covered[at + shift] if kept else 0
        own.place -= complex(across, up) * _CELL
        own.lead -= complex(across, up) * _CELL


@subroutine
def add_view(
    own: Record, nearest: FloatArray, geometry: Geometry, step: tuple[float, float]
) -> None:
    """Move by a step, which is a distance and a turn, and put what is in view on the map."""
    own.place += cmath.rect(step[0], own.heading + step[1] / 2)
    own.heading += step[1]
    _recenter(own)
    evidence, facing = own.evidence, cmath.rect(1.0, own.heading + geometry.yaw)
    for column in range(COLUMNS):
        depth = nearest[column]
        left, right = nearest[max(column - 1, 0)], nearest[min(column + 1, COLUMNS - 1)]
        ray = complex(1, sideways(nearest, column, geometry.spread) / depth) * facing
        for cells in range(int(min(depth, left, right, MAX_DEPTH) / _CELL - 0.5)):
            at = _index(own.place + ray * cells * _CELL)
            if evidence[at] <= 1 or not _CELL < cells * _CELL < BLIND_DEPTH:
                evidence[at] = max(evidence[at] - 1, 1)
        # Across an edge, a column reads a depth between two surfaces, where there is nothing.
        is_blend = min(left, right) * _EDGE < depth < max(left, right) / _EDGE
        is_near = 0.0 < depth < _SURE_DEPTH / (1 + _DOUBTED_DEPTH * own.doubt)
        if is_near and not (is_blend or own.is_guess[column]):
            at = _index(own.place + ray * depth)
            evidence[at] = min(evidence[at] + _HIT, _SUREST)


@subroutine
def add_cover(own: Record, tau: FloatArray, speed: float, geometry: Geometry) -> None:
    """Note the ground under furniture, where thin legs and struts are easily missed."""
    facing = cmath.rect(1.0, own.heading + geometry.yaw)
    speed = max(speed, MIN_SPEED)
    for row in range(ROWS):
        ahead, up = ray_of(row, geometry, own.tilt)
        for column in range(COLUMNS if up > geometry.spread_up / 5 else 0):
            depth = tau[row, column] * speed
            ray = complex(depth * ahead, sideways(tau[row], column, geometry.spread) * speed)
            if 0.0 < depth < MAX_DEPTH and geometry.camera_height + depth * up < _DOOR_HEIGHT:
                own.covered[_index(own.place + ray * facing)] = 1


@subroutine
def plan_lead(own: Record, goal: complex) -> None:
    """Choose the place to make for. Beyond the map, the way is taken to be free."""
    cell_costs, costs = stack_array(np.float32, MAP_CELLS), stack_array(np.float32, MAP_CELLS)
    for at in range(MAP_CELLS):
        cost = _COVERED_COST if own.covered[at] else _UNSEEN_COST if own.evidence[at] == 0 else 1.0
        cell_costs[at], costs[at] = _CELL * cost, 1e6
    around = -_SIDE - 1, -_SIDE, -_SIDE + 1, -1, 1, _SIDE - 1, _SIDE, _SIDE + 1
    for at in range(_SIDE + 1, MAP_CELLS - _SIDE - 1):
        if own.evidence[at] > 1 + _DOUBTED_HITS * own.doubt:
            cell_costs[at] += _BLOCKED_COST * _CELL
            for beside in around:
                cell_costs[at + beside] += _BESIDE_COST * _CELL
    for along in range(_SIDE):
        for at in (along, MAP_CELLS - 1 - along, along * _SIDE, along * _SIDE + _SIDE - 1):
            costs[at] = _UNSEEN_COST * abs(_place(at) - goal)
    end = _index(goal)
    costs[end] = min(costs[end], _UNSEEN_COST * abs(_place(end) - goal))
    settle(costs, cell_costs, _SIDE)
    at = _index(own.place)
    for _ in range(_LEAD):
        here = at
        for beside in around:
            at = here + beside if costs[here + beside] < costs[at] else at
    own.lead = goal if at == end else _place(at)
