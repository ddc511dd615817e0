"""The part of an image that something known hides, such as the robot's own arm.

It is (capsules, 2, 3): each capsule is the sweep from one circle (x, y, radius) to another.
"""

import math

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, kernel, stack_array, subroutine
from taugym.jit.vectors import Vector, read

NOTHING = np.zeros((0, 2, 3))
SECTORS = 16  # of a rim
_ANGLES = (np.arange(SECTORS) + 0.5) * math.tau / SECTORS
SECTOR_COS, SECTOR_SIN = np.cos(_ANGLES), np.sin(_ANGLES)


@inline
def _clearance(capsule: FloatArray, x: float, y: float) -> float:
    (start_x, start_y, first), (end_x, end_y, last) = read(capsule[0]), read(capsule[1])
    x, y, way_x, way_y = x - start_x, y - start_y, end_x - start_x, end_y - start_y
    share = min(max((x * way_x + y * way_y) / (way_x**2 + way_y**2 + 1e-9), 0.0), 1.0)
    apart = math.sqrt((x - share * way_x) ** 2 + (y - share * way_y) ** 2)
    return apart - first - share * (last - first)


@inline
def hides(spot: FloatArray, x: float, y: float) -> bool:
    nearest = 1.0
    for capsule in range(len(spot)):
        nearest = min(nearest, _clearance(spot[capsule], x, y))
    return nearest < 0.0


@subroutine
def mark_open(spot: FloatArray, circle: Vector, sectors: FloatArray) -> float:
    """Set each sector of a rim to 1 if it is in view, or else 0. Returns their mean."""
    (x, y, radius), total = circle, 0.0
    for sector in range(SECTORS):
        sectors[sector] = 1.0
    for index in range(len(spot)):
        if _clearance(spot[index], x, y) < radius:
            for sector in range(SECTORS):
                at_x, at_y = x + radius * SECTOR_COS[sector], y + radius * SECTOR_SIN[sector]
                sectors[sector] *= _clearance(spot[index], at_x, at_y) > 0.0
    for sector in range(SECTORS):
        total += sectors[sector]
    return total / SECTORS


@kernel
def hidden_shares(spots: FloatArray, circles: FloatArray, shares: FloatArray) -> None:
    """Fill `shares` with how much of each circle's rim its own blind spot hides."""
    sectors = stack_array(np.float64, SECTORS)
    for row in range(len(circles)):
        shares[row] = 1.0 - mark_open(spots[row], read(circles[row]), sectors)
