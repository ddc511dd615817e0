"""The eye that watches a handover, and how a circle in its image gives a place."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.camera import Camera
from taugym.jit.compiled import kernel
from taugym.jit.vectors import Axes, Vector, between, oriented, read, within, write
from taugym.robots.arm_shape import OUTLINE_RADII, outlines

CONFIDENT = 0.5  # below this confidence the paddle is in doubt, and no arm may move
_LEAST_RADIUS, _LEAST_DEPTH = 1.0, 0.02


@kernel
def _oriented(roll: float, pitch: float, yaw: float) -> Axes:
    return oriented(roll, pitch, yaw)


@kernel
def _project(
    places: FloatArray, eye: Vector, axes: FloatArray, lens: FloatArray, circles: FloatArray
) -> None:
    """For discs of radius 1."""
    for row in range(len(places)):
        x, y, depth = within(
            (read(axes[0]), read(axes[1]), read(axes[2])), between(eye, read(places[row]))
        )
        scale = lens[0] / max(depth, _LEAST_DEPTH)
        write(circles[row], (x * scale + lens[1], y * scale + lens[2], scale))


@dataclass(frozen=True)
class Eye:
    """By default, an ATIS in the iCub's right eye, looking down at the space before its arm."""

    camera: Camera = Camera((304, 240))  # noqa: RUF009
    position: Vector = 0.0564, -0.034, 0.3468  # in the arm's frame
    angles: Vector = 0.0, math.radians(43), math.radians(-10)  # roll, pitch down, yaw left
    paddle_radius: float = 0.05

    @cached_property
    def axes(self) -> FloatArray:
        """Rows that point along the image's x and y, and into it."""
        ahead, left, up = np.array(_oriented(*map(float, self.angles)))
        return np.array([-left, -up, ahead])

    def circles(self, places: FloatArray, radius: FloatArray | None = None) -> FloatArray:
        """(..., 3) places of a paddle that faces the camera, as (x, y, radius) in pixels.

        Args:
            places: In metres.
            radius: Metres, for discs other than the paddle.
        """
        places = np.ascontiguousarray(places, float)
        circles, lens = np.empty_like(places), np.array([self.camera.focal, *self.camera.center])
        _project(places.reshape(-1, 3), self.position, self.axes, lens, circles.reshape(-1, 3))
        circles[..., 2:] *= self.paddle_radius if radius is None else radius
        return circles

    def blind_spots(self, hands: FloatArray) -> FloatArray:
        """What the arm hides with its hand at each of n places, as (n, capsules, 2, 3) circles."""
        return self.circles(outlines(hands), OUTLINE_RADII)

    def places(self, circles: FloatArray) -> FloatArray:
        """The inverse of `circles`. Further numbers after (x, y, radius) are ignored."""
        circles = np.asarray(circles)
        rays = np.full((*circles.shape[:-1], 3), self.camera.focal)
        rays[..., :2] = circles[..., :2] - self.camera.center
        scale = self.paddle_radius / np.maximum(circles[..., 2:3], _LEAST_RADIUS)
        places: FloatArray = rays * scale @ self.axes + self.position
        return places


EYE = Eye()  # observations are always in this eye's pixels, so that policies need no calibration
