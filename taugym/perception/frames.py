"""Gets camera frames into the form that an estimator needs."""

import cv2
import numpy as np

from taugym.core.arrays import ByteArray


def as_planes(earlier: ByteArray, later: ByteArray) -> ByteArray:
    """Two RGB frames as (6, height, width)."""
    return np.stack([*cv2.split(earlier), *cv2.split(later)])
