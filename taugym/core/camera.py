"""The pinhole camera and where it sits on the robot."""

import math
from dataclasses import dataclass

import numpy as np

from taugym.core.arrays import FloatArray

FIELD_OF_VIEW = math.radians(87)
FOV_LIMITS = 0.3, 2.6
ASPECT = 4 / 3
MOUNT_HEIGHT = 0.4


@dataclass(frozen=True)
class Camera:
    """A pinhole with square pixels whose axis meets the middle of the image."""

    size: tuple[int, int] = (160, 120)
    fov: float = FIELD_OF_VIEW  # horizontal, in radians

    @property
    def focal(self) -> float:
        """Focal length in pixels."""
        return self.size[0] / 2 / math.tan(self.fov / 2)

    @property
    def center(self) -> FloatArray:
        """Column and row of the axis, where pixel centres are whole numbers."""
        return np.array([(side - 1) / 2 for side in self.size])

    def scaled(self, factor: float) -> "Camera":
        """The same view with more or fewer pixels."""
        width, height = (max(round(side * factor), 16) for side in self.size)
        return Camera((width, height), self.fov)
