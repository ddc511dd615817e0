"""Tells obstacles from the floor on any mount, and in a grid that has an estimate's errors."""

import math
from typing import Any

import numpy as np

from taugym.controllers.gap.scan import HEADROOM, Geometry, ray_of
from taugym.controllers.unknown import fill_row
from taugym.core.arrays import Array, FloatArray, Record
from taugym.core.grid import COLUMNS, MIN_SPEED, RANGE, ROWS
from taugym.jit.compiled import inline, kernel, stack_array, subroutine

# An obstacle rises above the floor by that many of the floor's errors, and a share of its distance.
_LEAST_RISE, _LEAST_SLOPE = 3.0, 0.035
_SAME = 1.25  # the ratio of distances within which two cells show one obstacle
_STEEP = 0.15  # the slope from which a ray tells where the floor is
_OUTLIER, _USUAL_ERROR = 0.08, 0.045  # of log depth: a floor cell that half counts; a sound grid's
_HEIGHT_INERTIA, _TILT_INERTIA, _ERROR_INERTIA = 4.0, 200.0, 1000.0  # in cells
_KEPT = 0.98  # the share of the fitted height and tilt that a step keeps
_HALF_CONFIRMED = 0.011  # the doubt at which a new obstacle is believed up to half way
_DIP = 0.88  # of the depth to either side, below which a cell stands out
_SHARPENING, _SHARPEST = 2.0, 0.8  # a post is nearer by that many dips, down to that share
_FURNITURE, _NEARBY = 1.25, 1.5  # metres: what is lower and nearer may stand on unseen legs
_HIDDEN_MARGIN = 0.1  # metres

# What `find_obstacles` keeps in a robot's record.
FLOOR_FIELDS: dict[str, Any] = {
    "nearest": (np.float64, COLUMNS),  # metres to each column's obstacle; all 0 if it is blind
    "hidden_within": (np.float32, COLUMNS),
    "is_guess": (np.int8, COLUMNS),  # the column itself shows nothing
    "unconfirmed": (np.float64, COLUMNS),  # `nearest`, as the last grid alone had it
    "tilt": np.float64,  # radians by which the floor shows the camera to be pitched further down
    "log_height": np.float64,  # of the camera over the floor in the grid, against its nominal one
    "floor_error": np.float64,  # the mean error of the floor's log depth
    "doubt": np.float64,  # by how much that is more than a sound grid's
}


@inline
def _least_round(values: FloatArray, column: int) -> float:
    left, right = values[max(column - 1, 0)], values[min(column + 1, COLUMNS - 1)]
    return float(min(left, values[column], right))


@inline
def _beside(tau: FloatArray, row: int, column: int) -> float:
    """The nearer of the cells to each side, or 0 if neither is known."""
    left = tau[row, column - 1] if column else 0.0
    right = tau[row, column + 1] if column + 1 < COLUMNS else 0.0
    return float(min(left, right) or max(left, right))


@inline
def _is_post(tau: FloatArray, row: int, column: int) -> bool:
    """Whether the cell above or below is well nearer than those to each side."""
    for other in (row - 1, row + 1):
        if 0 <= other < ROWS and 0 < tau[other, column] < _DIP * _beside(tau, other, column):
            return True
    return False


@inline
def _cleaned(tau: FloatArray, row: int, column: int, sharpening: float) -> float:
    """A lone near cell is a speck. A post is nearer than it seems, as its cells blend it away."""
    own, beside = tau[row, column], _beside(tau, row, column)
    if not 0.0 < own < beside:
        return float(own)
    if not _is_post(tau, row, column):
        return beside
    inner = 1 < column < COLUMNS - 2
    return float(max(own - sharpening * inner * (beside - own), own * _SHARPEST))


@subroutine
def _fit_floor(own: Record, tau: FloatArray, speed: float, geometry: Geometry) -> None:
    """Update the camera's tilt and its height as the grid has it, by reweighted least squares."""
    own.tilt, own.log_height = tilt, log_height = own.tilt * _KEPT, own.log_height * _KEPT
    errors, cells = 0.0, 0
    for _ in range(2):
        hh, ht, tt = _HEIGHT_INERTIA, 0.0, _TILT_INERTIA  # the normal equations
        h, t = hh * (log_height - own.log_height), tt * (tilt - own.tilt)
        for row in range(1, ROWS):
            ahead, up = ray_of(row, geometry, own.tilt)
            above = ray_of(row - 1, geometry, own.tilt)[1]
            if up > -_STEEP:
                continue
            floor = geometry.camera_height * math.exp(own.log_height) / -up / speed
            receding = math.sqrt(up / min(above, up / 2))
            for column in range(COLUMNS):
                # On an upright face, the cell above is no further off.
                if 0.0 < tau[row, column] * receding < tau[row - 1, column]:
                    error, lever = math.log(tau[row, column] / floor), ahead / up
                    weight = 1 / (1 + (error / _OUTLIER) ** 2) / (1 + (error < 0.0))
                    errors, cells = errors + min(abs(error), 0.3), cells + 1
                    hh, ht, tt = hh + weight, ht + weight * lever, tt + weight * lever**2
                    h, t = h + weight * error, t + weight * lever * error
        own.log_height += (tt * h - ht * t) / (hh * tt - ht * ht)
        own.tilt += (hh * t - ht * h) / (hh * tt - ht * ht)
    before = (own.floor_error or _USUAL_ERROR) * _ERROR_INERTIA
    own.floor_error = (before + errors) / (_ERROR_INERTIA + cells)
    own.doubt = max(own.floor_error - _USUAL_ERROR, 0.0)


@subroutine
def _scan_column(
    own: Record, tau: FloatArray, column: int, speed: float, geometry: Geometry, level: float
) -> tuple[float, float, float]:
    """In a level camera's column: the obstacle's distance or 0, its top, and the floor's reach."""
    mast = geometry.camera_height * math.exp(own.log_height)
    rise, seen, top, clear = min(_LEAST_RISE * own.floor_error, 0.6) * mast, math.inf, mast, 0.0
    highest = max(geometry.height, geometry.camera_height) + HEADROOM
    for row in range(ROWS):
        ahead, up = ray_of(row, geometry, own.tilt)
        source = (column + 0.5 - COLUMNS / 2) * ahead + COLUMNS / 2
        if ahead <= 0.0 or not 0.0 <= source < COLUMNS:
            continue
        depth = _cleaned(tau, row, int(source), _SHARPENING * (own.doubt == 0)) * speed
        distance, height = min(depth * ahead, RANGE), mast + depth * up
        in_the_way = height < max(highest, _FURNITURE * (distance < _NEARBY)) or up < level * ahead
        if height < rise + _LEAST_SLOPE * distance:
            clear, seen = max(clear, distance), min(seen, RANGE) if up > -_STEEP else seen
        elif depth > 0.0 and in_the_way:
            top, seen = height if distance * _SAME < seen else top, min(seen, distance)
    return seen if seen < math.inf else 0.0, top, clear


@subroutine
def _confirm(own: Record, fresh: FloatArray) -> None:
    """A false cell seldom lasts, so in a doubtful grid the last must have shown one as near."""
    share = own.doubt / (own.doubt + _HALF_CONFIRMED)
    for column in range(COLUMNS):
        before = _least_round(own.unconfirmed, column)
        own.nearest[column] = max(fresh[column], before * share) * (before * fresh[column] > 0)
    for column in range(COLUMNS):
        own.unconfirmed[column] = fresh[column]


@kernel
def find_obstacles(
    tau: FloatArray, velocity: FloatArray, memory: Array, geometry: Geometry, level: float
) -> None:
    """Fill each robot's `nearest` and `hidden_within`, in the columns of a level camera.

    What a ray meets counts at any height, if that rises by a slope of less than `level`.
    """
    seen, clear = stack_array(np.float64, COLUMNS), stack_array(np.float64, COLUMNS)
    tops, fresh = stack_array(np.float64, COLUMNS), stack_array(np.float64, COLUMNS)
    for index in range(len(tau)):
        own, speed = memory[index], max(velocity[index, 0], MIN_SPEED)
        _fit_floor(own, tau[index], speed, geometry)
        for column in range(COLUMNS):
            found = _scan_column(own, tau[index], column, speed, geometry, level)
            seen[column], tops[column], clear[column] = found
        fill_row(seen, RANGE, fresh)
        for column in range(COLUMNS):
            own.is_guess[column] = not seen[column]
            clear[column] = seen[column] or max(fresh[column], clear[column] * _SAME)
        fill_row(clear, RANGE, fresh)
        _confirm(own, fresh)
        mast, nearest = geometry.camera_height * math.exp(own.log_height), own.nearest
        ahead, up = ray_of(ROWS - 1, geometry, own.tilt)
        for column in range(COLUMNS):
            # An edge's cells blend with the floor behind, and so look like something low.
            is_face = seen[column] == nearest[column] < _SAME * _least_round(nearest, column)
            sinks = (mast - tops[column]) * ahead / max(-up, _STEEP) + _HIDDEN_MARGIN
            own.hidden_within[column] = sinks * (is_face and tops[column] < mast)
