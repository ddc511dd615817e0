"""The shortest path of a disc among footprints. Places on the ground are written x + iy.

It is A* on a visibility graph, which at first ignores every obstacle. Those that the path then
meets are taken in and the search is repeated, so its cost follows the few obstacles that matter.
"""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, BoolArray, FloatArray, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine

_SIDES = 3  # of the polygon round each quarter circle, which adds 4% of the radius to a right angle
_STEP = math.pi / 2 / _SIDES
_SPACING, _MOST_ENDS = 0.08, 2048  # of the points along a target, in metres and in number
_MOST_OBSTACLES, _MOST_WORK = 4000, 3e8  # that matter, and tests: about a second's worth
_NODE = record_type(
    place=complex,
    outward=complex,  # from its obstacle; 0 for the start and the target's points
    cost=float,
    left=float,  # to the target, at least
    parent=np.int64,
    done=bool,
)


class Target(NamedTuple):
    """A line to either side of a place, or a circle round it."""

    center: complex
    arm: complex = 0j  # from the centre to one end of the line
    radius: float = 0.0
    in_sight: bool = True  # whether only the part counts from which the centre can be seen


@inline
def _dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@inline
def _size(a: complex) -> float:
    return math.sqrt(_dot(a, a))


@inline
def _outside(shape: FloatArray, own: complex) -> complex:
    """From the nearest point of a footprint's rectangle to a place in its frame."""
    length, width = shape[4], shape[5]
    return own - complex(min(max(own.real, -length), length), min(max(own.imag, -width), width))


@inline
def _blocks(shape: FloatArray, radius: float, a: complex, b: complex) -> bool:
    """Whether a disc touches a footprint on its way. The gap is least at an end, or abeam."""
    center, back = complex(shape[0], shape[1]), complex(shape[2], -shape[3])
    a, way, reach = (a - center) * back, (b - a) * back, shape[6] + radius - 1e-6
    aside = abs((a * way.conjugate()).imag) - shape[4] * abs(way.imag) - shape[5] * abs(way.real)
    if aside > 0.0 and aside * aside > reach * reach * _dot(way, way):
        return False
    first, last = _outside(shape, a), _outside(shape, a + way)
    leaves = _dot(first, first) > reach * reach and _dot(first, way) >= 0.0
    return not (leaves or (_dot(last, last) > reach * reach and _dot(last, way) <= 0.0))


@subroutine
def _is_free(shapes: FloatArray, radius: float, a: complex, b: complex) -> bool:
    for index in range(len(shapes)):  # noqa: SIM110 (Numba has no generator expressions)
        if _blocks(shapes[index], radius, a, b):
            return False
    return True


@inline
def _is_close(shape: FloatArray, place: complex, distance: float) -> bool:
    own = (place - complex(shape[0], shape[1])) * complex(shape[2], -shape[3])
    return bool(_size(_outside(shape, own)) < shape[6] + distance)


@inline
def _gap_to(target: Target, place: complex) -> float:
    own, arm = place - target.center, target.arm
    along = min(max(_dot(own, arm) / (_dot(arm, arm) + 1e-12), -1.0), 1.0)
    return abs(_size(own - arm * along) - target.radius)


@inline
def _add_node(nodes: Array, count: int, place: complex, outward: complex, target: Target) -> int:
    nodes[count].place, nodes[count].outward = place, outward
    nodes[count].left = _gap_to(target, place)
    return count + 1


@subroutine
def _add_ends(nodes: Array, shapes: FloatArray, near: FloatArray, target: Target) -> int:
    """The target's points, after the start. A solid that stands on its centre hides none."""
    center, extent, close = target.center, _size(target.arm) + target.radius, 0
    for shape in shapes[: len(shapes) * target.in_sight]:
        if _is_close(shape, center, extent) and not _is_close(shape, center, 1e-9):
            for field in range(len(shape)):
                near[close, field] = shape[field]
            close += 1
    half = int(min((_size(target.arm) + math.pi * target.radius) / _SPACING, _MOST_ENDS / 2 - 1))
    count = 1
    for index in range(-half, half + 1):
        share = index / max(half, 1)
        round_ = complex(math.cos(math.pi * share), math.sin(math.pi * share))
        place = center + target.arm * share + target.radius * round_
        if _is_free(near[:close], 0.0, center, place):
            count = _add_node(nodes, count, place, 0j, target)
    return count


@subroutine
def _add_corners(
    nodes: Array, count: int, shapes: FloatArray, radius: float, target: Target
) -> int:
    """Of a polygon round the last of the shapes, where no other is in the way."""
    shape = shapes[-1]
    center, turn = complex(shape[0], shape[1]), complex(shape[2], shape[3])
    reach = (shape[6] + radius) / math.cos(_STEP / 2)
    for index in range(4 * _SIDES):
        out = complex(math.cos((index + 0.5) * _STEP), math.sin((index + 0.5) * _STEP))
        corner = complex(math.copysign(shape[4], out.real), math.copysign(shape[5], out.imag))
        place = center + turn * (corner + reach * out)
        if _is_free(shapes, radius, place, place):
            count = _add_node(nodes, count, place, turn * out, target)
    return count


@inline
def _grazes(node: Record, way: complex) -> bool:
    """A shortest path only ever passes a corner, and never heads into or out of its polygon."""
    return _dot(node.outward, way) ** 2 <= (math.sin(_STEP / 2) ** 2 + 1e-6) * _dot(way, way)


@subroutine
def _search(nodes: Array, ends: int, shapes: FloatArray, radius: float) -> tuple[int, int]:
    """The nearest of the nodes 1 to `ends`, or 0 if none can be reached; and the work done."""
    for node in nodes:
        node.cost, node.done = math.inf, False
    nodes[0].cost, at, work, bound = 0.0, 0, 0, math.inf
    while not 0 < at < ends and work < _MOST_WORK:
        here, least, best = nodes[at], math.inf, 0
        here.done = True
        for index in range(1, len(nodes)):
            node = nodes[index]
            if node.done:
                continue
            way = node.place - here.place
            if _grazes(here, way) and _grazes(node, way):
                cost = here.cost + _size(way)
                if cost < node.cost and cost + node.left < bound:
                    work += len(shapes) // 2
                    if _is_free(shapes, radius, here.place, node.place):
                        node.cost, node.parent = cost, at
                        bound = cost if index < ends else bound
            if node.cost + node.left < least:
                least, best = node.cost + node.left, index
        at, work = best, work + len(nodes)
        if at == 0:
            break
    return at * (at < ends), work


@subroutine
def _take_in(
    shapes: FloatArray, known: int, radius: float, a: complex, b: complex, met: BoolArray
) -> None:
    """Mark the obstacles from `known` on that block a leg, and the pieces of wall beside them."""
    for index in range(known, len(shapes)):
        shape = shapes[index]
        if _blocks(shape, radius, a, b):
            met[index], center = True, complex(shape[0], shape[1])
            for other in range(known, len(shapes)):
                met[other] |= _is_close(shapes[other], center, radius + shape[6])


@kernel
def _shortest(
    shapes: FloatArray,
    radius: float,
    start: complex,
    target: Target,
    nodes: Array,
    spare: FloatArray,
    met: BoolArray,
) -> tuple[float, complex]:
    _add_node(nodes, 0, start, 0j, target)
    ends = count = _add_ends(nodes, shapes, spare, target)
    known = work = 0  # the obstacles that matter are moved to the front
    while work < _MOST_WORK:
        end, spent = _search(nodes[:count], ends, shapes[:known], radius)
        at, before, work = end, known, work + spent
        while at:
            _take_in(shapes, known, radius, nodes[at].place, nodes[nodes[at].parent].place, met)
            at, work = nodes[at].parent, work + len(shapes)
        for index in range(before, len(shapes)):
            if met[index]:
                if known == _MOST_OBSTACLES:
                    return math.nan, start
                for field in range(shapes.shape[1]):
                    kept = shapes[known, field]
                    shapes[known, field], shapes[index, field] = shapes[index, field], kept
                met[index], known = False, known + 1
                count = _add_corners(nodes, count, shapes[:known], radius, target)
        if known == before:
            return (nodes[end].cost, nodes[end].place) if end else (math.nan, start)
    return math.nan, start


def shortest_path(
    footprints: FloatArray, radius: float, start: complex, target: Target
) -> tuple[float, complex]:
    """Its length and its end. The length is NaN if there is none, or if the search is too long."""
    shapes, count = footprints.copy(), len(footprints)
    nodes = np.empty(1 + _MOST_ENDS + 4 * _SIDES * min(count, _MOST_OBSTACLES), _NODE)
    scratch = nodes, np.empty_like(shapes), np.zeros(count, bool)
    return _shortest(shapes, float(radius), start, target, *scratch)
