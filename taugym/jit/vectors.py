"""Three-vectors as tuples, for compiled code."""

import math
from typing import TypeAlias

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline

Vector: TypeAlias = tuple[float, float, float]
Axes: TypeAlias = tuple[Vector, Vector, Vector]  # a frame's x, y and z in its parent's frame


@inline
def read(array: FloatArray) -> Vector:
    return array[0] + 0.0, array[1] + 0.0, array[2] + 0.0  # the sums widen float32


@inline
def write(array: FloatArray, vector: Vector) -> None:
    array[0], array[1], array[2] = vector


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def scaled(vector: Vector, factor: float) -> Vector:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@inline
def norm(vector: Vector) -> float:
    return math.sqrt(dot(vector, vector))


@inline
def unit(vector: Vector) -> Vector:
    return scaled(vector, 1.0 / norm(vector))


@inline
def moved(point: Vector, direction: Vector, distance: float) -> Vector:
    return (
        point[0] + direction[0] * distance,
        point[1] + direction[1] * distance,
        point[2] + direction[2] * distance,
    )


@inline
def between(start: Vector, end: Vector) -> Vector:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@inline
def within(axes: Axes, vector: Vector) -> Vector:
    """A vector's components along the axes."""
    return dot(axes[0], vector), dot(axes[1], vector), dot(axes[2], vector)


@inline
def upright(yaw: float) -> Axes:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return (cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)


@inline
def oriented(roll: float, pitch: float, yaw: float) -> Axes:
    """Axes from ROS's fixed-axis angles; a positive pitch tips x downward."""
    ahead, left, up = upright(yaw)
    if roll == 0.0 and pitch == 0.0:
        return ahead, left, up
    cos, sin = math.cos(pitch), math.sin(pitch)
    ahead, up = moved(scaled(ahead, cos), up, -sin), moved(scaled(up, cos), ahead, sin)
    cos, sin = math.cos(roll), math.sin(roll)
    return ahead, moved(scaled(left, cos), up, sin), moved(scaled(up, cos), left, -sin)


@inline
def joint_between(start: Vector, end: Vector, first: float, second: float, way: Vector) -> Vector:
    """Where two bones of these lengths meet, bent toward `way`. They stretch if they must."""
    span = between(start, end)
    squared, out = dot(span, span) + 1e-12, cross(cross(span, way), span)
    share = 0.5 + (first**2 - second**2) / (2 * squared)
    if squared > (first + second) ** 2:
        share = first / (first + second)
    bend = math.sqrt(max(first**2 - share**2 * squared, 0.0) / (dot(out, out) + 1e-12))
    return moved(moved(start, span, share), out, bend)
