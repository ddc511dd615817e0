"""A rolling costmap round the robot: the lidar marks and clears it, and obstacles are inflated."""

import cmath
import math

import numpy as np

from taugym.controllers.dwa.state import MAX_MARKS, Config
from taugym.core.arrays import Array, FloatArray, Record
from taugym.jit.compiled import index, inline, stack_array, subroutine

SIDE, CELL = 256, 0.1  # cells, and metres
CELLS = SIDE * SIDE
MIDDLE = SIDE // 2 * (SIDE + 1)  # the robot's cell
_LETHAL_COST = 150.0  # for a metre, where the robot cannot fit however it turns


@inline
def corner_of(own: Record) -> complex:
    """The centre of the first cell. It moves by whole cells, so that marks keep theirs."""
    near = complex(math.floor(own.place.real / CELL + 0.5), math.floor(own.place.imag / CELL + 0.5))
    return (near - SIDE // 2 * (1 + 1j)) * CELL


@inline
def cell_at(offset: complex) -> int:
    """Of a place that far from the corner; -1 if it is off the map."""
    column, row = math.floor(offset.real / CELL + 0.5), math.floor(offset.imag / CELL + 0.5)
    return row * SIDE + column if 0 <= row < SIDE and 0 <= column < SIDE else -1


@inline
def offset_of(cell: int) -> complex:
    return complex(cell % SIDE, cell // SIDE) * CELL


@inline
def _is_seen_through(point: complex, scan: FloatArray, angles: FloatArray) -> bool:
    """Whether the beams on both sides of a point in the robot's frame reach past it."""
    beam = math.floor((cmath.phase(point) - angles[0]) / (angles[1] - angles[0]))
    beyond = abs(point) + CELL / 2
    return bool(0 <= beam < len(scan) - 1 and min(scan[beam], scan[beam + 1]) > beyond)


@subroutine
def update_marks(
    own: Record, scan: FloatArray, angles: FloatArray, config: Config, taken: Array
) -> None:
    """Mark the scan's returns, and keep the older marks that it does not disprove."""
    older, old_count = stack_array(np.complex64, MAX_MARKS), own.mark_count
    for mark in range(old_count):
        older[mark] = own.marks[mark]
    for cell in range(CELLS):
        taken[cell] = 0
    corner, back, count = corner_of(own), cmath.rect(1.0, -own.heading), 0
    for each in range(len(scan) + old_count):
        if each < len(scan):
            place = own.place + cmath.rect(scan[each], own.heading + angles[each])
            kept = 0.0 < scan[each] < min(0.999 * config.lidar_range, config.obstacle_range)
        else:
            place = complex(older[each - len(scan)])
            point = (place - own.place) * back
            under = abs(point.real) < config.half_length and abs(point.imag) < config.half_width
            near = abs(point) < config.obstacle_range
            kept = not (under or (near and _is_seen_through(point, scan, angles)))
        cell = cell_at(place - corner)
        if kept and cell >= 0 and not taken[cell] and count < MAX_MARKS:
            own.marks[count], taken[cell] = place, 1
            count += 1
    own.mark_count = count


@inline
def clear_beyond(own: Record, radius: float) -> None:
    count = 0
    for mark in range(own.mark_count):
        if abs(own.marks[mark] - own.place) < radius:
            own.marks[count] = own.marks[mark]
            count += 1
    own.mark_count = count


@subroutine
def inflate(own: Record, config: Config, costs: FloatArray) -> None:
    """Fill `costs` with what a metre costs in each cell: 1 in the open, and more near a mark."""
    inscribed = min(config.half_width, config.half_length) + config.padding
    radius, corner = inscribed + config.inflation_radius, corner_of(own)
    open_space, cells = np.float32((radius / CELL) ** 2), int(radius / CELL) + 1
    for cell in range(CELLS):
        costs[cell] = open_space
    for mark in range(own.mark_count):  # first, the squared distance in cells to the nearest mark
        at = (own.marks[mark] - corner) / CELL
        x, y = np.float32(at.real), np.float32(at.imag)
        for row in range(max(int(y) - cells + 1, 0), min(int(y) + cells + 1, SIDE)):
            for column in range(max(int(x) - cells + 1, 0), min(int(x) + cells + 1, SIDE)):
                dx, dy, here = (
                    np.float32(column) - x,
                    np.float32(row) - y,
                    index(row * SIDE + column),
                )
                costs[here] = min(costs[here], dx * dx + dy * dy)
    for cell in range(CELLS):
        if costs[cell] >= open_space:
            costs[cell] = 1.0
            continue
        gap = math.sqrt(costs[cell]) * CELL - inscribed
        # A cell's centre may miss the middle of a tight passage, so the lethal cost ramps up.
        lethal = _LETHAL_COST * min(max(0.2 - gap / CELL, 0.0), 1.0) ** 2
        costs[cell] = (
            1.0 + config.inflation_cost * (1 - gap / config.inflation_radius) ** 3 + lethal
        )
