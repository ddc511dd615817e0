"""Gives PyBullet the shapes that the renderer draws."""

import math

import numpy as np

from taugym.core.arrays import FloatArray, Record
from taugym.sim.bullet.client import Client, require_pybullet
from taugym.sim.worlds.model import Kind

_PLANE_HALF, _SHEET_HALF = 100.0, 0.0005


def _orientation(shape: Record) -> tuple[float, float, float]:
    """Roll, pitch and yaw."""
    x, y, z = shape["x_axis"], shape["y_axis"], shape["z_axis"]
    level = math.hypot(x[0], x[1])
    if level < 1e-6:
        return 0.0, math.copysign(math.pi / 2, -x[2]), math.atan2(-y[0], y[1])
    return math.atan2(y[2], z[2]), math.atan2(-x[2], level), math.atan2(x[1], x[0])


def quaternion_of(shape: Record) -> tuple[float, ...]:
    return tuple(require_pybullet().getQuaternionFromEuler(_orientation(shape)))


def half_sizes(shape: Record) -> FloatArray:
    """In PyBullet a sheet needs a thickness, and a plane an end."""
    half: FloatArray = np.maximum(shape["half"], _SHEET_HALF).astype(float)
    if shape["kind"] == Kind.PLANE:
        half[:2] = _PLANE_HALF
    return half


def add_body(client: Client, shape: Record) -> int:
    half = half_sizes(shape)
    if shape["kind"] < Kind.CYLINDER:
        solid = client.add_shape("Box", half)
    else:
        solid = client.add_shape(Kind(shape["kind"]).name.title(), half[0], 2 * half[2])
    return client.add_body(solid, shape["center"], quaternion_of(shape), rigid=True)
