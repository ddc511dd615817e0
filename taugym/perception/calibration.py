"""Checks what a user says about their camera: its view, and where it is."""

import math
from typing import Any

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.camera import FIELD_OF_VIEW, FOV_LIMITS, Camera
from taugym.core.errors import UsageError

_ROUNDING = 5e-3  # by which a pose from a text file may be off a rigid one
_LEAST_HEIGHT = 0.1  # radians from top to bottom
# Shares of the frame by which the principal point may be off its middle. A crop moves it along
# one side, and a wrong resolution along both.
_OFF_ALONG_ONE, _OFF_ALONG_BOTH = 0.2, 0.1


def _numbers(given: Any, shape: tuple[int, ...], rule: str) -> FloatArray:
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise UsageError(f"{rule}, not {given!r:.60}.") from None
    if array.shape != shape:
        raise UsageError(f"{rule}, but the shape is {array.shape}.")
    if not np.isfinite(array).all():
        raise UsageError(f"{rule}, and finite, not {array.tolist()}.")
    return array


def checked_pose(given: Any) -> FloatArray:
    """A rigid copy of a 4×4 pose that is rigid but for rounding."""
    pose = _numbers(given, (4, 4), "A pose must be a 4×4 camera-to-world matrix")
    left, scales, right = np.linalg.svd(pose[:3, :3])
    if math.dist(last := pose[3].tolist(), (0, 0, 0, 1)) > _ROUNDING:
        fault = f"its last row is {last}, and must be [0, 0, 0, 1]. Is it transposed?"
    elif max(scales[0] - 1, 1 - scales[2]) > _ROUNDING:
        fault = f"its rotation has a scale or shear, and stretches by {scales.round(3).tolist()}."
    elif np.linalg.det(rotation := left @ right) < 0:
        fault = "its rotation is a reflection. The axes are x right, y down and z forward."
    else:
        pose[:3, :3], pose[3] = rotation, (0, 0, 0, 1)
        return pose
    raise UsageError(f"The pose is not rigid: {fault}")


class Calibration:
    """A camera whose frames' size is not known yet.

    Args:
        fov: The view from left to right, in radians.
        intrinsics: (fx, fy, cx, cy) in pixels, in place of `fov`.
    """

    def __init__(self, fov: float | None = None, intrinsics: Any = None) -> None:
        self._fov, self._intrinsics = FIELD_OF_VIEW if fov is None else fov, None
        low, high = FOV_LIMITS
        if fov is not None and intrinsics is not None:
            raise UsageError("Give fov or intrinsics, not both.")
        if not low <= self._fov <= high:
            raise UsageError(f"fov must be {low} to {high} radians, not {fov}.")
        if intrinsics is not None:
            rule = "The intrinsics must be the four numbers fx, fy, cx, cy"
            self._intrinsics = tuple(_numbers(intrinsics, (4,), rule).tolist())
            if min(focals := self._intrinsics[:2]) <= 0:
                raise UsageError(f"The intrinsics' focal lengths must be positive, not {focals}.")

    def camera(
        self, size: tuple[int, int], grid_size: tuple[int, int] = Camera.grid_size
    ) -> Camera:
        """The camera whose frames have this (width, height)."""
        if self._intrinsics is None:
            return Camera(size, self._fov, grid_size)
        (fx, fy, cx, cy), (width, height), (low, high) = self._intrinsics, size, FOV_LIMITS
        across, down = 2 * math.atan(width / 2 / fx), 2 * math.atan(height / 2 / fy)
        off = abs((cx + 0.5) / width - 0.5), abs((cy + 0.5) / height - 0.5)
        if max(off) > _OFF_ALONG_ONE or min(off) > _OFF_ALONG_BOTH:
            fault = "the principal point cx, cy is far from its middle"
        elif not (low <= across <= high and _LEAST_HEIGHT <= down <= high):
            fault = (
                f"the focal lengths give a view of {across:.2f} × {down:.2f} radians, and it "
                f"must be {low} × {_LEAST_HEIGHT} to {high} × {high}"
            )
        else:
            return Camera(size, across, grid_size, calibration=(fx, fy, cx, cy))
        raise UsageError(
            f"The intrinsics {self._intrinsics} do not fit a frame of {width}×{height}: {fault}. "
            "They are fx, fy, cx, cy, in pixels of this resolution."
        )
