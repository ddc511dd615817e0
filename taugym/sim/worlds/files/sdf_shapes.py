"""SDF's geometries as solids."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.sim.worlds.files.plan import Solid
from taugym.sim.worlds.files.sdf_elements import Node
from taugym.sim.worlds.model import Kind

UP = 0.0, 0.0, 1.0
_FLOOR_HEIGHT, _FLOOR_SLOPE = 0.02, 1e-3  # how far from level ground a plane may be


def check_is_floor(plane: Node, pose: FloatArray, normal: Sequence[float] = UP) -> None:
    """Every world gets a floor at z = 0, which is the only plane that can be built."""
    x, y, z = pose[:3, :3] @ np.array(normal)
    if abs(pose[2, 3]) > _FLOOR_HEIGHT or math.hypot(x, y) >= _FLOOR_SLOPE * z:
        raise plane.error("is a plane other than level ground at z = 0; use a thin <box>")


def _length(shape: Node, tag: str) -> float:
    return shape.required(tag).numbers(1, positive=True)[0]


def solids_of(geometry: Node, pose: FloatArray, scale: Sequence[float]) -> Iterator[Solid]:
    """Round shapes stay round under an uneven scale and take its larger factor, as in Gazebo."""
    shapes = list(geometry.children())
    if len(shapes) != 1:
        raise geometry.error(f"needs one shape, and has {len(shapes)}")
    shape = shapes[0]
    match shape.tag:
        case "box":
            x, y, z = shape.required("size").numbers(3, positive=True)
            yield Solid(Kind.BOX, pose, (x * scale[0] / 2, y * scale[1] / 2, z * scale[2] / 2))
        case "cylinder" | "capsule":
            radius = _length(shape, "radius") * max(scale[:2])
            half = radius, radius, _length(shape, "length") * scale[2] / 2
            yield Solid(Kind[shape.tag.upper()], pose, half)
        case "sphere":
            radius = _length(shape, "radius") * max(scale)
            yield Solid(Kind.CAPSULE, pose, (radius, radius, 0.0))
        case "plane":
            normal = shape.optional("normal")
            check_is_floor(shape, pose, normal.numbers(3) if normal else UP)
        case "empty":
            pass
        case _:
            raise shape.error("cannot be built; use boxes, cylinders, spheres and capsules")
