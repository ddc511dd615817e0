"""Reads depths, and how far they can be believed, from the costs."""

import math

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, subroutine
from taugym.jit.simd import BLOCK, LANES, WIDTH, Simd, load, lowest, splat, total, where
from taugym.jit.vectors import Vector
from taugym.perception.parallax.state import (
    CONFIDENCE,
    DEPTH,
    LOCAL_CONFIDENCE,
    LOCAL_DEPTH,
    MISMATCH,
    NEAREST,
    PARALLAX,
    PLANE_STEP,
    PLANES,
    SUPPORT,
    Lens,
    Workspace,
)
from taugym.perception.parallax.sweep import WORST

_SMOOTHED_SCALE, _LOCAL_SCALE = 0.1, 0.07  # the cost that makes a depth e times less likely
_AGREEING = math.log(1.25) / PLANE_STEP + 0.5  # planes on either side


@inline
def _likelihood(cost: Simd) -> Simd:
    """Nearly exp(-cost)."""
    root = max(1 - cost * 0.125, 0.0)
    root = root * root
    root = root * root
    return root * root


@inline
def _peak(costs: FloatArray, start: int, scale: float) -> tuple[float, float]:
    """The likeliest plane, with its fraction, and the chance of a depth within a quarter of it."""
    least, planes = splat(np.inf), splat(0.0)
    for first in range(0, PLANES, WIDTH):
        cost = load(costs, start + first)
        least, planes = min(cost, least), where(cost < least, load(LANES, 0) + first, planes)
    best = lowest(least)
    plane = lowest(where(least > best, PLANES, planes))
    mass = near = moment = whole = splat(0.0)
    for first in range(0, PLANES, WIDTH):
        chance = _likelihood((load(costs, start + first) - best) * (1 / scale))
        off = load(LANES, 0) + (first - plane)
        agreeing = where(abs(off) < _AGREEING, chance, 0.0)
        mass, near, moment = mass + chance, near + agreeing, moment + agreeing * off
        whole += chance * off
    sure = total(near) / total(mass)
    peak, mean = total(moment) / total(near), total(whole) / total(mass)
    # Where the costs are flat their least is an accident, and the mean is the better guess.
    return plane + mean + (peak - mean) * min(sure / 0.75, 1.0) ** 2, sure


@inline
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inline
def _sorted_column(values: FloatArray, row: int, column: int) -> tuple[float, float, float]:
    a, b = values[max(row - 1, 0), column], values[row, column]
    c = values[min(row + 1, len(values) - 1), column]
    return min(a, b, c), _middle(a, b, c), max(a, b, c)


@subroutine
def _take_medians(values: FloatArray, out: FloatArray) -> None:
    """Over 3×3."""
    rows, columns = values.shape
    for row in range(rows):
        a = b = _sorted_column(values, row, 0)
        for column in range(columns):
            c = _sorted_column(values, row, min(column + 1, columns - 1))
            low, high = max(a[0], b[0], c[0]), min(a[2], b[2], c[2])
            out[row, column], a, b = _middle(low, _middle(a[1], b[1], c[1]), high), b, c


@subroutine
def read_evidence(work: Workspace, lens: Lens, travel: Vector, evidence: FloatArray) -> None:
    """`travel` is from the furthest keyframe that was swept, in the camera's frame."""
    (rows, columns, _), (fx, fy, cx, cy) = work.volume.shape, lens
    for row in range(rows):
        for column in range(columns):
            start = (row * columns + column) * PLANES
            plane, chance = _peak(work.smoothed, start, _SMOOTHED_SCALE)
            local, local_chance = _peak(work.volume, start, _LOCAL_SCALE)
            depth = math.log(NEAREST) + plane * PLANE_STEP
            across = fx * travel[0] - ((column + 0.5) * BLOCK - 0.5 - cx) * travel[2]
            down = fy * travel[1] - ((row + 0.5) * BLOCK - 0.5 - cy) * travel[2]
            parallax = math.sqrt(across**2 + down**2) * math.exp(-depth)
            mismatch = work.costs[row, column, int(plane + 0.5)]
            support = local_chance * (abs(local - plane) < _AGREEING)
            work.views[row, column] = depth
            evidence[CONFIDENCE, row, column] = chance * min(parallax / 2, 1.0)
            evidence[LOCAL_DEPTH, row, column] = math.log(NEAREST) + local * PLANE_STEP
            evidence[LOCAL_CONFIDENCE, row, column] = local_chance
            evidence[MISMATCH, row, column] = min(mismatch, WORST)
            evidence[PARALLAX, row, column] = parallax / (parallax + 5)
            evidence[SUPPORT, row, column] = support
    _take_medians(work.views, evidence[DEPTH])
