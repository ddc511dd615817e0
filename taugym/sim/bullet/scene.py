"""Gives PyBullet the shapes that the renderer draws."""

import math
from typing import Any

import numpy as np

from taugym.core.arrays import Record
from taugym.sim.bullet.client import Client
from taugym.sim.worlds.model import Kind

_PLANE_HALF, _SHEET_HALF = 100.0, 0.0005


def orientation(shape: Record) -> tuple[float, float, float]:
    """Roll, pitch and yaw."""
    x, y, z = shape["x_axis"], shape["y_axis"], shape["z_axis"]
    level = math.hypot(x[0], x[1])
    if level < 1e-6:
        return 0.0, math.copysign(math.pi / 2, -x[2]), math.atan2(-y[0], y[1])
    return math.atan2(y[2], z[2]), math.atan2(-x[2], level), math.atan2(x[1], x[0])


def _geometry(client: Client, shape: Record, length_name: str) -> dict[str, Any]:
    half = np.maximum(shape["half"], _SHEET_HALF).tolist()
    if shape["kind"] == Kind.PLANE:
        half[:2] = _PLANE_HALF, _PLANE_HALF
    if shape["kind"] < Kind.CYLINDER:
        return {"shapeType": client.GEOM_BOX, "halfExtents": half}
    kind = client.GEOM_CYLINDER if shape["kind"] == Kind.CYLINDER else client.GEOM_CAPSULE
    return {"shapeType": kind, "radius": half[0], length_name: 2 * half[2]}


def add_body(client: Client, shape: Record, color: Any = None) -> int:
    """A fixed body. With a `color` it also shows in PyBullet's own pictures."""
    solid = client.createCollisionShape(**_geometry(client, shape, "height"))
    visual = -1
    if color is not None:
        visual = client.createVisualShape(
            **_geometry(client, shape, "length"), rgbaColor=[*color, 1]
        )
    pose = shape["center"].tolist(), client.getQuaternionFromEuler(orientation(shape))
    return int(client.createMultiBody(0, solid, visual, *pose, useMaximalCoordinates=True))
