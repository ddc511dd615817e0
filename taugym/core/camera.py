"""The pinhole camera and where it sits on the robot."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.grid import COLUMNS, ROWS

FIELD_OF_VIEW = math.radians(87)
FOV_LIMITS = 0.3, 2.6
MOUNT_HEIGHT = 0.4


@dataclass(frozen=True)
class Camera:
    """A pinhole with square pixels whose axis meets the middle of the image.

    Args:
        size: (width, height), in pixels.
        fov: The view from left to right, in radians.
        grid_size: The (columns, rows) of the τ grid, which spans the whole image.
        yaw: Radians that it looks to the left of the way of travel.
        calibration: (fx, fy, cx, cy) in pixels, for a camera that is only near to such a pinhole.
    """

    size: tuple[int, int] = (160, 120)
    fov: float = FIELD_OF_VIEW
    grid_size: tuple[int, int] = field(default=(COLUMNS, ROWS), compare=False)
    yaw: float = field(default=0.0, compare=False)
    calibration: tuple[float, float, float, float] | None = None

    @property
    def focal(self) -> float:
        """Focal length in pixels."""
        return self.size[0] / 2 / math.tan(self.fov / 2)

    @property
    def center(self) -> FloatArray:
        """Column and row of the axis, where pixel centres are whole numbers."""
        return np.array([(side - 1) / 2 for side in self.size])

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """(fx, fy, cx, cy), in pixels."""
        cx, cy = self.center.tolist()
        return self.calibration or (self.focal, self.focal, cx, cy)

    def scaled(self, factor: float) -> "Camera":
        """The same view with more or fewer pixels."""
        width, height = (max(round(side * factor), 16) for side in self.size)
        camera = self.resized((width, height))
        return camera if self.calibration else replace(camera, calibration=None)

    def cropped(self, columns: slice, rows: slice) -> "Camera":
        """A part of the view, between those pixels."""
        (fx, fy, cx, cy), (left, top) = self.intrinsics, (int(columns.start), int(rows.start))
        size = int(columns.stop) - left, int(rows.stop) - top
        fov = 2 * math.atan(size[0] / 2 / fx)
        return replace(self, size=size, fov=fov, calibration=(fx, fy, cx - left, cy - top))

    def resized(self, size: tuple[int, int]) -> "Camera":
        """The same view, stretched to (width, height)."""
        (fx, fy, cx, cy), (x, y) = self.intrinsics, np.divide(size, self.size).tolist()
        calibration = fx * x, fy * y, (cx + 0.5) * x - 0.5, (cy + 0.5) * y - 0.5
        return replace(self, size=size, calibration=calibration)
