"""Puts shapes and waypoints into a world."""

import math

from taugym.core.arrays import Array, FloatArray, IntArray, Record
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.vectors import (
    Axes,
    Vector,
    between,
    cross,
    dot,
    moved,
    norm,
    read,
    scaled,
    unit,
    upright,
    within,
    write,
)
from taugym.sim.worlds.model import (
    MESHES,
    PRIMITIVES,
    Kind,
    Surface,
    World,
    Worlds,
    group_count,
    members,
    world_at,
)

WALL_THICKNESS = 0.1
ENDLESS = 1e9


@inline
def place(shape: Record, kind: int, center: Vector, axes: Axes, half: Vector) -> None:
    """Give a shape its form and pose. Call `enclose` on its group before the next frame."""
    shape.kind = kind
    write(shape.center, center)
    write(shape.x_axis, axes[0])
    write(shape.y_axis, axes[1])
    write(shape.z_axis, axes[2])
    write(shape.half, half)
    if kind == Kind.PLANE:
        shape.reach = ENDLESS
    else:
        shape.reach = half[0] + half[2] if kind == Kind.CAPSULE else norm(half)


@subroutine
def add_shape(
    world: World, kind: int, center: Vector, axes: Axes, half: Vector, surface: int
) -> Record:
    if world.setting.shape_count == len(world.shapes):
        raise IndexError("The world has no room for another shape.")
    shape = world.shapes[world.setting.shape_count]
    world.setting.shape_count += 1
    place(shape, kind, center, axes, half)
    shape.surface, shape.label, shape.sway, shape.mesh = surface, 0, 0.0, 0
    shape.shift = world.setting.shape_count % 64 * 1.37
    shape.solid = kind != Kind.PLANE and kind != Kind.QUAD and kind != Kind.MESH
    return shape


@subroutine
def place_limb(shape: Record, start: Vector, end: Vector, radius: float, beside: Vector) -> None:
    """Make a shape the capsule between two points. Its texture keeps facing level `beside`."""
    span = between(start, end)
    length = norm(span)
    axis = scaled(span, 1.0 / length) if length > 1e-6 else (0.0, 0.0, 1.0)
    if abs(dot(axis, beside)) > 0.95:
        beside = 0.0, 0.0, 1.0
    first = unit(cross(beside, axis))
    axes = first, cross(axis, first), axis
    place(shape, Kind.CAPSULE.value, moved(start, span, 0.5), axes, (radius, radius, length / 2))


@inline
def limb_end(shape: Record, side: float) -> Vector:
    """A capsule's start for a `side` of -1, and its end for 1."""
    return moved(read(shape.center), read(shape.z_axis), side * shape.half[2])


@subroutine
def add_limb(world: World, start: Vector, end: Vector, radius: float, surface: int) -> None:
    limb = add_shape(world, Kind.CAPSULE.value, start, upright(0.0), (0.0, 0.0, 0.0), surface)
    place_limb(limb, start, end, radius, (0.0, 1.0, 0.0))


@inline
def add_plane(world: World, height: float, surface: int) -> None:
    add_shape(world, Kind.PLANE.value, (0.0, 0.0, height), upright(0.0), (0.0, 0.0, 0.0), surface)


@inline
def add_standing(
    world: World, kind: int, x: float, y: float, yaw: float, size: Vector, surface: int
) -> None:
    """A box or a cylinder that stands on the floor."""
    half = size[0] / 2, size[1] / 2, size[2] / 2
    add_shape(world, kind, (x, y, half[2]), upright(yaw), half, surface)


@inline
def offset_pose(pose: Vector, ahead: float, left: float, turn: float) -> Vector:
    """The pose (x, y, yaw) that lies that far from another."""
    along, across, _ = upright(pose[2])
    return moved(moved((pose[0], pose[1], pose[2] + turn), along, ahead), across, left)


@inline
def _stretched(vector: Array, scale: Vector) -> Vector:
    return vector[0] * scale[0], vector[1] * scale[1], vector[2] * scale[2]


@subroutine
def move_shape(shape: Record, pose: Vector, z: float, scale: Vector) -> None:
    """Stretch it about the origin, and carry that to a pose (x, y, yaw) at the height z."""
    turn, (a, b, c) = upright(-pose[2]), read(shape.half)
    x_axis, y_axis, z_axis = shape.x_axis, shape.y_axis, shape.z_axis
    half = (
        a * norm(_stretched(x_axis, scale)),
        b * norm(_stretched(y_axis, scale)),
        c * norm(_stretched(z_axis, scale)),
    )
    center = moved((pose[0], pose[1], z), within(turn, _stretched(shape.center, scale)), 1.0)
    axes = within(turn, read(x_axis)), within(turn, read(y_axis)), within(turn, read(z_axis))
    place(shape, shape.kind, center, axes, half)


@subroutine
def add_copies(world: World, shapes: Array, pose: Vector, z: float, scale: Vector) -> None:
    """Of shapes that make one thing, moved as by `move_shape`."""
    first = world.setting.shape_count
    if first + len(shapes) > len(world.shapes):
        raise IndexError("The world has no room for another shape.")
    world.setting.shape_count += len(shapes)
    for index in range(len(shapes)):
        world.shapes[first + index] = shapes[index]
        move_shape(world.shapes[first + index], pose, z, scale)


@inline
def direction(line: Array, segment: int) -> tuple[float, float]:
    """The unit vector from a waypoint to the next."""
    start, end = line[segment], line[segment + 1]
    length = end.along - start.along
    return (end.x - start.x) / length, (end.y - start.y) / length


@inline
def _mitre(line: Array, count: int, point: int) -> float:
    """How far past a waypoint a parallel line runs, for each metre that it lies to the right."""
    if point == 0 or point == count - 1:
        return 0.0
    (ax, ay), (bx, by) = direction(line, point - 1), direction(line, point)
    return (ax * by - ay * bx) / max(1.0 + ax * bx + ay * by, 1e-9)


@subroutine
def add_wall(
    world: World, line: Array, count: int, offset: float, height: float, surface: int
) -> None:
    """A wall whose middle runs `offset` to the left of the first `count` waypoints of a line."""
    run = 0.0
    for segment in range(count - 1):
        start, (dx, dy) = line[segment], direction(line, segment)
        before, after = _mitre(line, count, segment), _mitre(line, count, segment + 1)
        # Each piece runs on into the next far enough to close the joint's outer side.
        begin = offset * before - min(abs(before), 1.0) * WALL_THICKNESS / 2
        end = line[segment + 1].along - start.along - offset * after
        end += min(abs(after), 1.0) * WALL_THICKNESS / 2
        axes = (dx, dy, 0.0), (-dy, dx, 0.0), (0.0, 0.0, 1.0)
        center = moved((start.x, start.y, height / 2), axes[0], (begin + end) / 2)
        center = moved(center, axes[1], offset)
        half = (end - begin) / 2, WALL_THICKNESS / 2, height / 2
        piece = add_shape(world, Kind.BOX.value, center, axes, half, surface)
        piece.shift = run + half[0]
        run += end - begin


@subroutine
def add_waypoint(world: World, x: float, y: float) -> None:
    count = world.setting.waypoint_count
    if count == len(world.route):
        raise IndexError("The route has no room for another waypoint.")
    point, last = world.route[count], world.route[max(count - 1, 0)]
    point.along = last.along + math.hypot(x - last.x, y - last.y) if count else 0.0
    point.x, point.y = x, y
    world.setting.waypoint_count += 1


@subroutine
def enclose(world: World, index: int) -> None:
    """Fit a group's bounding sphere round its shapes."""
    first, stop = members(world, index)
    center = (0.0, 0.0, 0.0)
    for member in range(first, stop):
        center = moved(center, read(world.shapes[member].center), 1.0 / (stop - first))
    reach, shows = 0.0, 0
    for member in range(first, stop):
        shape = world.shapes[member]
        reach = max(reach, norm(between(center, read(shape.center))) + shape.reach + shape.sway)
        if shape.surface != Surface.HIDDEN:
            shows |= MESHES if shape.kind == Kind.MESH else PRIMITIVES
    write(world.groups[index].center, center)
    world.groups[index].reach, world.groups[index].shows = reach, shows


@inline
def enclose_all(world: World) -> None:
    for group in range(group_count(world)):
        enclose(world, group)


@kernel
def add_props(worlds: Worlds, shapes: Array, firsts: IntArray, poses: FloatArray) -> None:
    """To the only world. Each has the shapes from its entry in `firsts` to the next one."""
    world = world_at(worlds, 0)
    for n in range(len(poses)):
        add_copies(world, shapes[firsts[n] : firsts[n + 1]], read(poses[n]), 0.0, (1.0, 1.0, 1.0))
    enclose_all(world)
