"""Turns a τ grid into points on the ground, and remembers those that leave the view."""

import math
from typing import NamedTuple

import numpy as np

from taugym.controllers.unknown import fill_row
from taugym.core.arrays import FloatArray, Record
from taugym.core.grid import COLUMNS, MIN_SPEED, RANGE, ROWS, overlaps
from taugym.jit.compiled import inline, stack_array, subroutine

POINTS = 480
MAX_DEPTH = 3.8  # metres; further off, the floor blends into the row below the horizon
BLIND_DEPTH = 0.7  # metres; nearer than this, something low is under the view
LOW_CAMERA = 0.25  # metres; a lower one has near floor just below the horizon
HIGH_CAMERA = 0.5  # metres; a higher one looks over too much for its level rows to do
_HORIZON = ROWS // 2
_MEMORY_RADIUS = 5.0  # metres
_MATCH_DISTANCE = 0.05  # metres within which a sighting renews a point
HEADROOM = 0.2  # metres
_RAYS = 8  # down a cell of floor
_EVEN = 0.001  # the share by which two cells of floor may differ
_RUG = 0.02  # metres that the robot rolls over
_FREE_MARGIN = 0.1  # metres by which the view must pass a point to clear it


class Geometry(NamedTuple):
    """The robot and its camera. Points and costs are kept in the camera's frame."""

    length: float  # metres
    width: float
    turn_rate: float  # the most that an action gives, in rad/s
    spread: float  # the tangent of half the view
    yaw: float  # radians
    smoothing: float  # the share of a closing speed that each step renews
    height: float  # metres
    camera_height: float
    pitch: float  # radians; positive looks down
    spread_up: float  # the tangent of half the view from top to bottom
    first_floor_row: int  # from here down, the floor is near enough to pass for an obstacle


def on_default_grid(tau: FloatArray) -> FloatArray:
    """Means of the known cells. The halves are kept apart, so no floor rises above the horizon."""
    if tau.shape[1:] == (ROWS, COLUMNS):
        return tau
    across, halves = overlaps(COLUMNS, tau.shape[2]).T, []
    for half in np.split(tau, [tau.shape[1] // 2], axis=1):
        down = overlaps(_HORIZON, half.shape[1])
        halves.append(down @ half @ across / np.maximum(down @ (half > 0) @ across, 1e-6))
    return np.concatenate(halves, axis=1)


@subroutine
def nearest_in_columns(
    tau: FloatArray, speed: float, rows: tuple[int, int], nearest: FloatArray
) -> None:
    """The depth of each column's obstacle; a guess where it is unknown, or 0 if all are.

    A cell blends an obstacle's edge with what lies behind it. In the lower rows that is the floor,
    which is close, so they place the edge best.
    """
    speed, level = max(speed, MIN_SPEED), stack_array(np.float64, COLUMNS)
    seen = stack_array(np.float64, COLUMNS)
    for column in range(COLUMNS):
        least = math.inf
        for row in range(*rows):
            least = min(least, tau[row, column]) if tau[row, column] > 0.0 else least
        level[column] = least * speed
        seen[column] = min(level[column], RANGE) if least < math.inf else 0.0
    fill_row(seen, RANGE, nearest)
    for row in range(rows[1], ROWS):
        floor = 0.0
        for column in range(COLUMNS):
            floor = max(floor, tau[row, column] * speed)
        for column in range(COLUMNS):
            # Noise or tilt also shortens a floor cell, but only an edge has an obstacle beside it.
            depth = tau[row, column] * speed
            beside = min(level[max(column - 1, 0)], level[min(column + 1, COLUMNS - 1)])
            if 0.0 < depth < 0.96 * floor and beside < 1.25 * depth:
                nearest[column] = min(nearest[column], depth)


@inline
def has_even_floor(tau: FloatArray) -> bool:
    """Whether the grid is so free of noise that a small change in one cell means something."""
    even = 0
    for column in range(COLUMNS - 1):
        even += abs(tau[-1, column + 1] - tau[-1, column]) < _EVEN * tau[-1, column]
    return 4 * even >= COLUMNS


@inline
def ray_of(row: int, geometry: Geometry, tilt: float = 0.0) -> tuple[float, float]:
    """How far ahead and up a row looks for each metre of depth, with `tilt` added to the pitch."""
    up, pitch = (1 - (row + 0.5) / _HORIZON) * geometry.spread_up, geometry.pitch + tilt
    return math.cos(pitch) + up * math.sin(pitch), up * math.cos(pitch) - math.sin(pitch)


@inline
def add_overhangs(tau: FloatArray, speed: float, geometry: Geometry, nearest: FloatArray) -> None:
    """Count what the upper rows show only if the robot would not pass well under it."""
    for row in range(_HORIZON - 1):
        up = ray_of(row, geometry)[1]
        for column in range(COLUMNS):
            depth = tau[row, column] * max(speed, MIN_SPEED)
            if depth > 0.0 and geometry.camera_height + depth * up < geometry.height + HEADROOM:
                nearest[column] = min(nearest[column], depth)


@subroutine
def add_low_obstacles(
    tau: FloatArray, speed: float, camera_height: float, nearest: FloatArray
) -> None:
    """Find what is thin, or lower than the camera, by how far it shortens the floor's cells."""
    rays = stack_array(np.float64, _RAYS)
    for row in range(_HORIZON + 1, ROWS):
        floor, total = 0.0, 0.0
        for column in range(COLUMNS):
            floor = max(floor, tau[row, column])
        for ray in range(_RAYS):  # the floor's depths down the cell, in proportion
            rays[ray] = 1 / (row - _HORIZON + (ray + 0.5) / _RAYS)
            total += rays[ray]
        for column in range(COLUMNS):
            if 0.0 < tau[row, column] < (1 - _RUG / camera_height) * floor:
                # The depth of an upright face that would give this mean, in the same proportion.
                left, face = total * (tau[row, column] / floor - 1), 0.0
                for ray in range(_RAYS):
                    left += rays[ray]
                    face = max(face, left / (ray + 1))
                depth = face * _RAYS / total * floor * max(speed, MIN_SPEED)
                nearest[column] = min(nearest[column], depth)


@inline
def scan_plain(
    tau: FloatArray, speed: float, geometry: Geometry, is_sharp: bool, nearest: FloatArray
) -> None:
    """Fill `nearest` from an exact grid and a level camera. A sharp one has an even floor, too."""
    nearest_in_columns(tau, speed, (_HORIZON - 2 + is_sharp, geometry.first_floor_row), nearest)
    if is_sharp:
        add_low_obstacles(tau, speed, geometry.camera_height, nearest)
        add_overhangs(tau, speed, geometry, nearest)


@inline
def column_at(x: float, y: float, spread: float) -> int:
    """The column that looks at a point, or -1."""
    if abs(y) < x * spread:
        return min(int((1.0 - y / (x * spread)) * (COLUMNS / 2)), COLUMNS - 1)
    return -1


@inline
def sideways(nearest: FloatArray, column: int, spread: float) -> float:
    return float(nearest[column] * spread * (1.0 - (2 * column + 1) / COLUMNS))


@inline
def moved_back(
    x: float, y: float, step: tuple[float, float], yaw: float = 0.0
) -> tuple[float, float]:
    """Where a point is after a step, which is a distance and a turn, in a frame turned by `yaw`."""
    travel, turn = step
    x, y = x - travel * math.cos(turn / 2 - yaw), y - travel * math.sin(turn / 2 - yaw)
    return math.cos(turn) * x + math.sin(turn) * y, math.cos(turn) * y - math.sin(turn) * x


@inline
def _is_stale(x: float, y: float, nearest: FloatArray, spread: float, blind: float) -> bool:
    """Whether the view shows a remembered point again, or shows that it is gone."""
    column = column_at(x, y, spread)
    if column < 0:
        return x * x + y * y > _MEMORY_RADIUS**2
    depth, apart = nearest[column], abs(y - sideways(nearest, column, spread))
    beside = min(nearest[max(column - 1, 0)], nearest[min(column + 1, COLUMNS - 1)])
    renewed = abs(x - depth) < _MATCH_DISTANCE + 0.1 * depth and (
        depth > 1.2 or apart < _MATCH_DISTANCE
    )
    return bool(
        renewed or blind <= x < min(depth, beside + 0.25) - _FREE_MARGIN or x > _MEMORY_RADIUS
    )


@subroutine
def remember(
    own: Record, nearest: FloatArray, geometry: Geometry, step: tuple[float, float], blind: float
) -> None:
    """Move the points by the robot's last step, drop the stale ones and add what is seen."""
    kept, spread = 0, geometry.spread
    for index in range(max(int(own.count) + COLUMNS - POINTS, 0), int(own.count)):
        own.x[kept], own.y[kept] = moved_back(own.x[index], own.y[index], step, geometry.yaw)
        own.hidden[kept] = hidden = own.hidden[index]
        kept += not _is_stale(own.x[kept], own.y[kept], nearest, spread, max(blind, hidden))
    for column in range(COLUMNS):
        own.x[kept], own.y[kept] = nearest[column], sideways(nearest, column, spread)
        own.hidden[kept] = own.hidden_within[column]
        kept += 0.0 < nearest[column] < MAX_DEPTH
    own.count = kept
