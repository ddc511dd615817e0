"""Shapes as the robot meets them, seen from above, and its distance to them."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core import robot
from taugym.core.arrays import FloatArray, Record
from taugym.core.compiled import inline, kernel, subroutine
from taugym.core.vectors import Axes, Vector, dot, moved, read, scaled
from taugym.sim.worlds.model import Kind, World, Worlds, group_count, members, world_at

MAX_CLEARANCE = 2.0
_STEP_OVER = 0.02  # the robot rolls over anything lower
ROBOT_REACH = math.hypot(robot.LENGTH, robot.WIDTH) / 2


class Footprint(NamedTuple):
    """A rectangle grown by a radius, which also covers circles and stadiums."""

    x: float
    y: float
    cos: float
    sin: float
    half_length: float
    half_width: float
    radius: float


@inline
def _extent(arms: Axes, direction: Vector) -> float:
    return (
        abs(dot(arms[0], direction)) + abs(dot(arms[1], direction)) + abs(dot(arms[2], direction))
    )


@inline
def _heading(arm: Vector) -> tuple[float, float, float]:
    """Cosine, sine and length of an arm's shadow."""
    length = math.sqrt(arm[0] * arm[0] + arm[1] * arm[1])
    return (arm[0] / length, arm[1] / length, length) if length > 1e-9 else (1.0, 0.0, 0.0)


@inline
def _capsule_footprint(center: Vector, arm: Vector, radius: float) -> tuple[bool, Footprint]:
    arm = scaled(arm, math.copysign(1.0, arm[2]))
    low, high = moved(center, arm, -1.0), moved(center, arm, 1.0)
    outside = max(low[2] - robot.HEIGHT, _STEP_OVER - high[2], 0.0)
    share = min(max((robot.HEIGHT + radius - low[2]) / (2 * arm[2] + 1e-9), 0.0), 1.0)
    x, y, _ = moved(low, arm, share)
    cos, sin, length = _heading(scaled(arm, share))
    slice_radius = math.sqrt(max(radius * radius - outside * outside, 0.0))
    return outside < radius, Footprint(x, y, cos, sin, length, 0.0, slice_radius)


@inline
def _footprint(shape: Record) -> tuple[bool, Footprint]:
    """Whether a shape reaches the robot's height, and the ground that it blocks there.

    It is exact for spheres and for upright or level shapes, and a little large for tilted ones.
    """
    center, half = read(shape.center), read(shape.half)
    arms = (
        scaled(read(shape.x_axis), half[0]),
        scaled(read(shape.y_axis), half[1]),
        scaled(read(shape.z_axis), half[2]),
    )
    if shape.kind == Kind.CAPSULE:
        return _capsule_footprint(center, arms[2], half[0])
    rise = _extent(arms, (0.0, 0.0, 1.0))
    blocks = center[2] - rise < robot.HEIGHT and center[2] + rise > _STEP_OVER
    if shape.kind == Kind.CYLINDER and abs(shape.z_axis[2]) > 0.95:
        cos, sin, length = _heading(arms[2])
        return blocks, Footprint(center[0], center[1], cos, sin, length, 0.0, half[0])
    longest = arms[0]
    for arm in (arms[1], arms[2]):
        if arm[0] ** 2 + arm[1] ** 2 > longest[0] ** 2 + longest[1] ** 2:
            longest = arm
    cos, sin, _ = _heading(arms[2] if shape.kind == Kind.CYLINDER else longest)
    length, width = _extent(arms, (cos, sin, 0.0)), _extent(arms, (-sin, cos, 0.0))
    return blocks, Footprint(center[0], center[1], cos, sin, length, width, 0.0)


@inline
def _corner_gap(fixed: Footprint, other: Footprint) -> tuple[bool, float]:
    """Whether a side of `fixed` separates the rectangles, and its squared gap to a corner."""
    dx, dy = other.x - fixed.x, other.y - fixed.y
    x, y = dx * fixed.cos + dy * fixed.sin, dy * fixed.cos - dx * fixed.sin
    cos = other.cos * fixed.cos + other.sin * fixed.sin
    sin = other.sin * fixed.cos - other.cos * fixed.sin
    apart = (
        abs(x) > fixed.half_length + abs(cos) * other.half_length + abs(sin) * other.half_width
        or abs(y) > fixed.half_width + abs(sin) * other.half_length + abs(cos) * other.half_width
    )
    gap = math.inf
    for ahead in (-other.half_length, other.half_length):
        for left in (-other.half_width, other.half_width):
            over_x = max(abs(x + cos * ahead - sin * left) - fixed.half_length, 0.0)
            over_y = max(abs(y + sin * ahead + cos * left) - fixed.half_width, 0.0)
            gap = min(gap, over_x * over_x + over_y * over_y)
    return apart, gap


@inline
def _distance(first: Footprint, second: Footprint) -> float:
    (apart_a, gap_a), (apart_b, gap_b) = _corner_gap(first, second), _corner_gap(second, first)
    if not (apart_a or apart_b):
        return 0.0
    return max(math.sqrt(min(gap_a, gap_b)) - first.radius - second.radius, 0.0)


@inline
def _within(center: FloatArray, distance: float, x: float, y: float) -> bool:
    reach = distance + ROBOT_REACH
    return bool((center[0] - x) ** 2 + (center[1] - y) ** 2 < reach * reach)


@subroutine
def clearance(world: World, x: float, y: float, heading: float) -> float:
    """The gap between the robot's outline and the nearest solid, up to MAX_CLEARANCE."""
    cos, sin = math.cos(heading), math.sin(heading)
    body = Footprint(x, y, cos, sin, robot.LENGTH / 2, robot.WIDTH / 2, 0.0)
    least = MAX_CLEARANCE
    for group in range(group_count(world)):
        if _within(world.groups[group].center, world.groups[group].reach + least, x, y):
            first, stop = members(world, group)
            for index in range(first, stop):
                shape = world.shapes[index]
                if shape.solid and _within(shape.center, shape.reach + least, x, y):
                    blocks, ground = _footprint(shape)
                    if blocks:
                        least = min(least, _distance(body, ground))
    return least


@kernel
def _list_footprints(worlds: Worlds, index: int, found: FloatArray) -> int:
    world, count = world_at(worlds, index), 0
    for shape in world.shapes[: world.setting.shape_count]:
        blocks, ground = _footprint(shape)
        if shape.solid and blocks:
            for field in range(len(ground)):
                found[count, field] = ground[field]
            count += 1
    return count


def outlines(worlds: Worlds, index: int) -> FloatArray:
    """A polygon of 16 points for each solid that the robot can hit, for drawing maps."""
    found = np.empty((worlds.shapes.shape[1], len(Footprint._fields)))
    x, y, cos, sin, length, width, radius = found[: _list_footprints(worlds, index, found)].T[
        ..., None
    ]
    rim = np.exp(1j * (np.arange(16) + 0.5) * math.tau / 16)
    local = np.sign(rim.real) * length + 1j * np.sign(rim.imag) * width + rim * radius
    points = x + 1j * y + local * (cos + 1j * sin)
    return np.stack([points.real, points.imag], axis=-1)
