"""Camera poses as tuples, for compiled code. A camera's x is right, y down and z forward."""

import math
from typing import TypeAlias

from taugym.core.arrays import Record
from taugym.jit.compiled import inline, subroutine
from taugym.jit.simd import Simd
from taugym.jit.vectors import (
    Axes,
    Vector,
    between,
    cross,
    moved,
    norm,
    read,
    scaled,
    within,
    write,
)

Pose: TypeAlias = tuple[Axes, Vector]
UNTURNED: Axes = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
ORIGIN: Pose = UNTURNED, (0.0, 0.0, 0.0)


@subroutine
def read_pose(record: Record) -> Pose:
    axes = record.axes
    return (read(axes[0]), read(axes[1]), read(axes[2])), read(record.position)


@subroutine
def write_pose(record: Record, pose: Pose) -> None:
    for axis in range(3):
        write(record.axes[axis], pose[0][axis])
    write(record.position, pose[1])


@inline
def outside(axes: Axes, vector: Vector) -> Vector:
    """The reverse of `within`."""
    return moved(moved(scaled(axes[0], vector[0]), axes[1], vector[1]), axes[2], vector[2])


@subroutine
def composed(first: Pose, then: Pose) -> Pose:
    axes, (x, y, z) = first[0], then[0]
    position = moved(first[1], outside(axes, then[1]), 1.0)
    return (outside(axes, x), outside(axes, y), outside(axes, z)), position


@subroutine
def relative(base: Pose, pose: Pose) -> Pose:
    """A pose as seen from another."""
    axes, (x, y, z) = base[0], pose[0]
    position = within(axes, between(base[1], pose[1]))
    return (within(axes, x), within(axes, y), within(axes, z)), position


@inline
def _turned(vector: Vector, axis: Vector, angle: float) -> Vector:
    aside = cross(axis, vector)
    return moved(moved(vector, aside, math.sin(angle)), cross(axis, aside), 1 - math.cos(angle))


@subroutine
def rotation(turn: Vector) -> Axes:
    """From a rotation vector."""
    angle = norm(turn)
    axis, (x, y, z) = scaled(turn, 1 / max(angle, 1e-12)), UNTURNED
    return _turned(x, axis, angle), _turned(y, axis, angle), _turned(z, axis, angle)


@subroutine
def turn_of(axes: Axes) -> Vector:
    """The rotation vector."""
    x, y, z = axes
    twice_sine = y[2] - z[1], z[0] - x[2], x[1] - y[0]
    angle = math.atan2(norm(twice_sine), x[0] + y[1] + z[2] - 1)
    return scaled(twice_sine, angle / max(norm(twice_sine), 1e-12))


@inline
def placed(pose: Pose, x: Simd, y: Simd, nearness: Simd) -> tuple[Simd, Simd, Simd]:
    """The direction from the pose's parent to that inverse depth on the ray (x, y, 1)."""
    (right, down, ahead), position = pose
    return (
        x * right[0] + y * down[0] + ahead[0] + nearness * position[0],
        x * right[1] + y * down[1] + ahead[1] + nearness * position[1],
        x * right[2] + y * down[2] + ahead[2] + nearness * position[2],
    )
