"""A coarse map of what the robot has seen, by odometry."""

import cmath

from taugym.controllers.gap.edges import is_blend
from taugym.controllers.gap.scan import BLIND_DEPTH, MAX_DEPTH, Geometry, ray_of
from taugym.controllers.gap.state import JAMS, MAP_CELL, MAP_SIDE, Weights
from taugym.core.arrays import FloatArray, Record
from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS
from taugym.jit.compiled import inline, subroutine

_CELLS, _MIDDLE = MAP_SIDE**2, MAP_SIDE / 2 * (1 + 1j)
MARGIN = 5.0  # metres of map that there always are round the robot
_SHIFT = 10  # cells by which the map then moves on
_HIT, _SUREST = 4, 17  # evidence for an obstacle, where a clear view takes 1 away
_MAPPED_DEPTH, _CLOSE_DEPTH = 3.2, 1.8  # metres up to which it is mapped, and is a sighting
_ENOUGH_SIGHTINGS = 40
_DOUBTED_DEPTH, _DOUBTED_HITS = 14.0, 140.0  # how fast doubt lowers that, and asks more evidence
_DOOR_HEIGHT = 1.9  # metres; what hangs lower is furniture
_LEAST_COVER_DEPTH = 1.0  # metres; nearer than this, the view passes under a table
# What is added to a metre under furniture, through an obstacle, and through a well-seen one.
_COVERED_COST, _GLIMPSED_COST, _SOLID_COST = 4.0, 5.0, 50.0


@inline
def cell_of(place: complex) -> tuple[int, int]:
    """The row and the column."""
    at = complex(place.real / MAP_CELL, place.imag / MAP_CELL) + _MIDDLE  # quicker by parts
    return min(max(int(at.imag), 0), MAP_SIDE - 1), min(max(int(at.real), 0), MAP_SIDE - 1)


@inline
def index_of(place: complex) -> int:
    row, column = cell_of(place)
    return row * MAP_SIDE + column


@inline
def place_of(row: int, column: int) -> complex:
    return (complex(column + 0.5, row + 0.5) - _MIDDLE) * MAP_CELL


@inline
def is_occupied(own: Record, at: int) -> bool:
    return bool(own.evidence[at] > 1 + _DOUBTED_HITS * own.doubt)


@inline
def ground_cost(own: Record, at: int, weights: Weights) -> float:
    """Of a metre in that cell, if nothing stands there."""
    is_covered, is_unseen = own.covered[at] >= _HIT, own.evidence[at] == 0
    return float(1.0 + _COVERED_COST * is_covered + weights.unseen_cost * is_unseen)


@inline
def sureness(own: Record, at: int) -> float:
    """From 0 to 1. A gap may look shut from afar, or in a glimpse, and is worth a closer look."""
    return float(own.sightings[at] / _ENOUGH_SIGHTINGS)


@inline
def blocked_cost(own: Record, at: int) -> float:
    return _GLIMPSED_COST + (_SOLID_COST - _GLIMPSED_COST) * sureness(own, at)


@inline
def _overrun(metres: float) -> int:
    spare = MAP_SIDE / 2 * MAP_CELL - MARGIN
    return _SHIFT * ((metres > spare) - (metres < -spare))


@subroutine
def move(own: Record, step: tuple[float, float]) -> None:
    """Follow a step, which is a distance and a turn. The map slides along when it has to."""
    own.place += cmath.rect(step[0], own.heading + step[1] / 2)
    own.heading += step[1]
    across, up = _overrun(own.place.real), _overrun(own.place.imag)
    if across or up:
        shift, offset = up * MAP_SIDE + across, complex(across, up) * MAP_CELL
        for at in range(_CELLS) if shift > 0 else range(_CELLS - 1, -1, -1):
            kept = 0 <= at % MAP_SIDE + across < MAP_SIDE and 0 <= at + shift < _CELLS
            own.evidence[at] = own.evidence[at + shift] if kept else 0
            own.covered[at] = own.covered[at + shift] if kept else 0
            own.sightings[at] = own.sightings[at + shift] if kept else 0
        own.place, own.window = own.place - offset, own.window - offset
        own.anchor -= offset
        for jam in range(JAMS):
            own.jams[jam] -= offset
        for side in range(4):
            own.visited[side] -= offset.imag if side % 2 else offset.real
    for axis, value in enumerate((own.place.real, own.place.imag)):
        own.visited[axis] = min(own.visited[axis], value)
        own.visited[axis + 2] = max(own.visited[axis + 2], value)


@inline
def _direction(column: int, geometry: Geometry) -> complex:
    """Where a column looks, at a depth of 1."""
    return complex(1.0, geometry.spread * (1.0 - (2 * column + 1) / COLUMNS))


@inline
def _add_sighting(own: Record, at: int) -> None:
    for row in range(at - MAP_SIDE, at + MAP_SIDE + 1, MAP_SIDE):
        for beside in range(row - 1, row + 2):
            own.sightings[beside] = min(own.sightings[beside] + 1, _ENOUGH_SIGHTINGS)


@subroutine
def add_view(own: Record, geometry: Geometry, is_trusted: bool) -> None:
    evidence, nearest = own.evidence, own.nearest
    facing = cmath.rect(1.0, own.heading + geometry.yaw)
    for column in range(COLUMNS):
        depth = nearest[column]
        left, right = nearest[max(column - 1, 0)], nearest[min(column + 1, COLUMNS - 1)]
        ray = _direction(column, geometry) * facing
        for cells in range(int(min(depth, left, right, MAX_DEPTH) / MAP_CELL - 0.5)):
            at = index_of(own.place + ray * cells * MAP_CELL)
            if evidence[at] <= 1 or not MAP_CELL < cells * MAP_CELL < BLIND_DEPTH:
                evidence[at] = max(evidence[at] - 1, 1)
        is_near = 0.0 < depth < _MAPPED_DEPTH / (1 + _DOUBTED_DEPTH * own.doubt)
        if is_near and not (is_blend(nearest, column) or own.is_guess[column]):
            at = index_of(own.place + ray * depth)
            evidence[at] = min(evidence[at] + _HIT, _SUREST)
            if is_trusted and depth * abs(ray) < MARGIN - 1.0 and depth < _CLOSE_DEPTH:
                _add_sighting(own, at)


@subroutine
def add_cover(own: Record, tau: FloatArray, speed: float, geometry: Geometry) -> None:
    """Note the ground under furniture, where thin legs and struts are easily missed."""
    facing, speed = cmath.rect(1.0, own.heading + geometry.yaw), max(speed, MIN_SPEED)
    for column in range(COLUMNS):
        clear, ray = MAX_DEPTH, _direction(column, geometry)
        for row in range(ROWS):
            (ahead, up), depth = ray_of(row, geometry, own.tilt), tau[row, column] * speed
            is_low = geometry.camera_height + depth * up < _DOOR_HEIGHT
            if up > geometry.spread_up / 5 and depth < MAX_DEPTH and is_low:
                at = index_of(own.place + depth * complex(ahead, ray.imag) * facing)
                own.covered[at] = min(own.covered[at] + _HIT * (depth > 0.0), _SUREST)
                clear = min(clear, depth * ahead)
        for cells in range(int(_LEAST_COVER_DEPTH / MAP_CELL), int(clear / MAP_CELL) - 1):
            at = index_of(own.place + cells * MAP_CELL * ray * facing)
            own.covered[at] = max(own.covered[at] - 1, 0)
