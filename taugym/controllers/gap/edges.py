"""Guesses at what the grid does not show: at the edges of surfaces, and of the view."""

from taugym.controllers.gap.scan import MAX_DEPTH, POINTS, sideways
from taugym.core.arrays import FloatArray, Record
from taugym.core.grid import COLUMNS
from taugym.jit.compiled import inline

GUESSED = -1.0  # as a point's `hidden`: the robot keeps off it, but it closes no way
_EDGE, _STEP = 1.15, 1.3  # ratios of two columns' depths
_PARALLEL, _OUT_OF_VIEW = 0.08, 0.9  # shares: of a wall's offset, and of its last column's depth
_THICKNESS, _NEARBY = 0.25, 1.3  # metres


@inline
def is_blend(nearest: FloatArray, column: int) -> bool:
    """Across an edge, a column reads a depth between two surfaces, where there is nothing."""
    left, right = nearest[max(column - 1, 0)], nearest[min(column + 1, COLUMNS - 1)]
    return bool(min(left, right) * _EDGE < nearest[column] < max(left, right) / _EDGE)


@inline
def mark_blends(own: Record) -> None:
    for column in range(COLUMNS):
        if is_blend(own.nearest, column):
            own.hidden_within[column] = GUESSED


@inline
def _add_point(own: Record, x: float, y: float, hidden: float) -> None:
    at = int(own.count)
    if at < POINTS:
        own.x[at], own.y[at], own.hidden[at], own.count = x, y, hidden, at + 1


@inline
def add_thickness(own: Record, spread: float) -> None:
    """Put a point behind each near edge, since the far corner of a door's jamb is never in view."""
    for column in range(1, COLUMNS - 1):
        depth, behind = own.nearest[column], max(own.nearest[column - 1], own.nearest[column + 1])
        if 0.0 < depth < _NEARBY and behind > _STEP * depth + _THICKNESS:
            aside = sideways(own.nearest, column, spread) * (1 + _THICKNESS / depth)
            _add_point(own, depth + _THICKNESS, aside, GUESSED)


@inline
def extend_side_walls(own: Record, spread: float) -> None:
    """A far wall's points are renewed as they slide out of view, so it would leave no trail."""
    for outer, inner in (0, 1), (COLUMNS - 1, COLUMNS - 2):
        depth, aside = own.nearest[outer], sideways(own.nearest, outer, spread)
        is_parallel = abs(sideways(own.nearest, inner, spread) - aside) < _PARALLEL * abs(aside)
        if _NEARBY < depth < MAX_DEPTH and is_parallel:
            _add_point(own, depth * _OUT_OF_VIEW, aside, 0.0)
