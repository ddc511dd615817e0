"""Edge points: where and when an edge reached a pixel, and which way it lay.

An edge fires a pixel several times, and a slow pixel goes on long after the edge has passed. Only
the first of those events tells where the edge is, so each pixel that it crosses gives one point.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.jit import simd
from taugym.jit.compiled import index as unsigned
from taugym.jit.compiled import inline, subroutine
from taugym.robots.blind_spot import hides

KEPT = 8192  # the latest points
_SUPPORT_UPDATES, _LEAST_SUPPORT = 4, 2  # how lately, and how many of 3 × 3 pixels, fired alike
_BURST_UPDATES = 22.0  # for which an edge's further events are no news
_REACH = 4  # pixels, of the window that gives an edge's direction
_LEAST_PIXELS, _LEAST_ELONGATION = 2.0, 0.3  # in that window
_BLOB_PIXELS = 12.0  # that make a point even with no direction
_ACROSS = np.arange(simd.WIDTH, dtype=np.float32) - _REACH
_WINDOW = (np.hypot(_ACROSS, _ACROSS[: 2 * _REACH + 1, None]) < _REACH + 0.5).astype(np.float32)
_signed: Any = np.int64

POINT = record_type(
    t=np.float64,  # seconds
    x=np.float32,
    y=np.float32,
    normal_x=np.float32,  # a unit vector of either sign, or zero where the edge has no direction
    normal_y=np.float32,
    polarity=np.int64,  # 1 or -1
)


class Edges(NamedTuple):
    """Each map counts down the updates since a pixel's last event, and has that event's sign."""

    fired: Array
    crossed: FloatArray  # leaves out lone events, which are noise
    points: Array  # a ring buffer
    added: IntArray  # the count of all points so far

    @classmethod
    def of(cls, width: int, height: int) -> "Edges":
        return cls(
            np.zeros((height + 2, width + 2), np.int8),
            np.zeros((height + 2 * _REACH, width + simd.WIDTH), np.float32),
            np.zeros(KEPT, POINT),
            np.zeros(1, np.int64),
        )


@inline
def point_at(edges: Edges, number: int) -> Record:
    return edges.points[unsigned(number & (KEPT - 1))]


@subroutine
def _orient(point: Record, crossed: FloatArray, x: int, y: int, sign: int) -> bool:
    """The pixels that an edge has just crossed lie along it, however fast it is."""
    mass = first = second = simd.splat(0.0)
    for row in range(len(_WINDOW)):
        recent = max(simd.load(crossed[y + row], x) * sign, 0.0) * simd.load(_WINDOW[row], 0)
        down = row - _REACH
        mass, first, second = mass + recent, first + recent * down, second + recent * down**2
    total, across = simd.total(mass), simd.load(_ACROSS, 0)
    if total < _LEAST_PIXELS * _BURST_UPDATES:
        return False
    sum_x, sum_y = simd.total(mass * across), simd.total(first)
    xx = simd.total(mass * across * across) - sum_x * sum_x / total
    yy = simd.total(second) - sum_y * sum_y / total
    xy = simd.total(first * across) - sum_x * sum_y / total
    elongation = math.sqrt((xx - yy) ** 2 + 4.0 * xy * xy)
    if elongation <= _LEAST_ELONGATION * (xx + yy):
        point.normal_x = point.normal_y = 0.0
        return bool(total > _BLOB_PIXELS * _BURST_UPDATES)
    cos = min(max((yy - xx) / elongation, -1.0), 1.0)  # of twice the normal's angle
    point.normal_x = math.sqrt(0.5 + 0.5 * cos)
    point.normal_y = math.copysign(math.sqrt(0.5 - 0.5 * cos), -xy)
    return True


@inline
def add_event(edges: Edges, event: Record, blind_spot: FloatArray) -> None:
    x, y, sign, support = _signed(event.x), _signed(event.y), 2 * _signed(event.p) - 1, 0
    for row in range(3):
        for column in range(3):
            support += edges.fired[unsigned(y + row), unsigned(x + column)] * sign > 0
    edges.fired[y + 1, x + 1] = sign * _SUPPORT_UPDATES
    if support < _LEAST_SUPPORT:
        return
    is_first = edges.crossed[y + _REACH, x + _REACH] * sign <= 0.0
    edges.crossed[y + _REACH, x + _REACH] = sign * _BURST_UPDATES
    if is_first and not hides(blind_spot, x, y):
        point = point_at(edges, edges.added[0])
        point.t, point.x, point.y, point.polarity = event.t / 1e6, x, y, sign
        edges.added[0] += _orient(point, edges.crossed, x, y, sign)


@subroutine
def count_down(edges: Edges) -> None:
    for y in range(len(edges.fired)):
        fired = edges.fired[y]
        for x in range(len(fired)):
            fired[x] -= np.int8(fired[x] > 0) - np.int8(fired[x] < 0)
    for y in range(len(edges.crossed)):
        crossed = edges.crossed[y]
        for x in range(len(crossed)):
            crossed[x] -= min(max(crossed[x], np.float32(-1.0)), np.float32(1.0))
