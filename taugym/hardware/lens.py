"""A real camera's calibration, and the way from its pixels to an ideal pinhole's."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError, unknown
from taugym.hardware.interlock import RigError

_MODELS = "plumb_bob", "rational_polynomial", "equidistant"
_UNTIL_EXACT = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01  # steps; pixels
_RIM = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


def _matrix(fx: float, fy: float, cx: float, cy: float) -> FloatArray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def _pinhole(camera: Camera) -> FloatArray:
    return _matrix(camera.focal, camera.focal, *camera.center)


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx and cy, in pixels
    distortion: tuple[float, ...] = ()  # in OpenCV's order
    model: str = "plumb_bob"

    def __post_init__(self) -> None:
        finite = np.isfinite([*self.intrinsics, *self.distortion]).all()
        if not finite or min(self.intrinsics[:2]) <= 0 or not any(self.intrinsics[2:]):
            raise UsageError(f"The camera is not calibrated: fx, fy, cx, cy = {self.intrinsics}.")
        if self.model not in _MODELS and any(self.distortion):
            raise unknown("distortion model", self.model, _MODELS)

    @classmethod
    def of(cls, camera: Camera) -> Self:
        cx, cy = camera.center.tolist()
        return cls(camera.size, (camera.focal, camera.focal, cx, cy))

    def resized(self, size: tuple[int, int]) -> "Lens":
        (fx, fy, cx, cy), (across, down) = self.intrinsics, np.divide(size, self.size).tolist()
        intrinsics = fx * across, fy * down, (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5
        return Lens(size, intrinsics, self.distortion, self.model)

    def fitted(self, size: tuple[int, int]) -> "Lens":
        """For a picture of this size, which must have the calibration's shape."""
        if abs(size[0] / size[1] * self.size[1] / self.size[0] - 1) > 0.02:
            raise RigError(f"The image's size is {size}, and its calibration is for {self.size}.")
        return self if size == self.size else self.resized(size)

    def cropped(self, corner: tuple[int, int], size: tuple[int, int]) -> "Lens":
        fx, fy, cx, cy = self.intrinsics
        return Lens(size, (fx, fy, cx - corner[0], cy - corner[1]), self.distortion, self.model)

    @property
    def coefficients(self) -> FloatArray:
        count = 4 if self.model == "equidistant" else 14
        return np.array([*self.distortion, *[0.0] * count][:count])

    def ideal_points(self, points: FloatArray, camera: Camera) -> FloatArray:
        """(n, 2) pixels, as a pinhole in the same place would see them."""
        matrix, points = _matrix(*self.intrinsics), np.ascontiguousarray(points)[:, None]
        if self.model == "equidistant":
            ideal = cv2.fisheye.undistortPoints(
                points, matrix, self.coefficients, P=_pinhole(camera)
            )
            return np.asarray(ideal, float).reshape(-1, 2)
        ideal = cv2.undistortImagePoints(points, matrix, self.coefficients, None, _UNTIL_EXACT)
        rays = (ideal.reshape(-1, 2) - self.intrinsics[2:]) / self.intrinsics[:2]
        return np.asarray(rays * camera.focal + camera.center)

    def ideal_circles(self, circles: FloatArray, camera: Camera) -> FloatArray:
        """(n, 3) circles, as a pinhole in the same place would see them."""
        rims = (circles[:, None, :2] + circles[:, None, 2:] * _RIM).reshape(-1, 1, 2)
        ideal = cv2.undistortPoints(
            rims, _matrix(*self.intrinsics), self.coefficients, P=_pinhole(camera)
        ).reshape(-1, len(_RIM), 2)
        centers = ideal.mean(axis=1, keepdims=True)
        return np.column_stack(
            [centers[:, 0], np.linalg.norm(ideal - centers, axis=-1).mean(axis=1)]
        )

    def real_circles(self, circles: FloatArray, camera: Camera) -> FloatArray:
        """A pinhole's (..., 3) circles through this lens, with their radii only roughly right."""
        (fx, fy, cx, cy), flat = self.intrinsics, circles.reshape(-1, 3)
        rays = np.c_[(flat[:, :2] - camera.center) / camera.focal, np.ones(len(flat))]
        # Past the image a distortion's polynomial folds back, so it is held at its value there.
        past = np.maximum(np.abs(rays[:, :2] * (fx / cx, fy / cy)).max(axis=1, keepdims=True), 1)
        rays[:, :2] /= past
        still, matrix = np.zeros(3), _matrix(*self.intrinsics)
        points = cv2.projectPoints(rays, still, still, matrix, self.coefficients)[0][:, 0]
        points = (points - (cx, cy)) * past + (cx, cy)
        return np.column_stack([points, flat[:, 2] * fx / camera.focal]).reshape(circles.shape)


class Rectifier:
    """Turns a lens's frames into those of a pinhole `view`, black where the lens does not look."""

    def __init__(self, lens: Lens, view: Camera) -> None:
        # Whole blocks of pixels are averaged first, since a warp alone would alias.
        shrink = max(round(min(lens.intrinsics[:2]) / view.focal), 1)
        self.lens, small = lens, lens.resized((lens.size[0] // shrink, lens.size[1] // shrink))
        module = cv2.fisheye if lens.model == "equidistant" else cv2
        calibration = _matrix(*small.intrinsics), small.coefficients, np.eye(3), _pinhole(view)
        x, y = module.initUndistortRectifyMap(*calibration, view.size, cv2.CV_32FC1)
        # Past its field, a polynomial model folds back into the image.
        inside = (np.gradient(x, axis=1) > 0) & (np.gradient(y, axis=0) > 0)
        for values, side in zip((x, y), small.size, strict=True):
            inside &= np.abs(values - (side - 1) / 2) <= side / 2
            values.clip(0, side - 1, out=values)
        self.maps, self._size = (np.where(inside, x, np.float32(-9)), y), small.size
        cover = cv2.resize(inside.astype(np.float32), view.grid_size, interpolation=cv2.INTER_AREA)
        self.seen: BoolArray = cover > 0.75  # the cells of the τ grid that it fills

    def __call__(self, frame: ByteArray) -> ByteArray:
        if frame.shape[1::-1] != self._size:
            frame = np.asarray(cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA))
        return np.asarray(cv2.remap(frame, *self.maps, cv2.INTER_LINEAR))
