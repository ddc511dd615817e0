"""A plain plane sweep in OpenCV: the peer of `perception="parallax"`."""

from collections import deque

import cv2
import numpy as np

from taugym.core.camera import Camera
from taugym.core.grid import MIN_SPEED

DEPTHS = 1 / np.linspace(1 / 0.4, 1 / 10, 32, dtype=np.float32)


class OpenCvSweep:
    """Warps three earlier frames through 32 depths, and takes a soft minimum of the differences."""

    def __init__(self, camera: Camera):
        wide = camera.size[0] > 2 * camera.size[1]
        self.camera = camera.scaled((320 if wide else 160) / camera.size[0])
        fx, fy, cx, cy = self.camera.intrinsics
        self.lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        self.earlier = deque(maxlen=3)

    def estimate(self, frame, elapsed, speed, turn_rate, pose=None):
        size, grid_size = self.camera.size, self.camera.grid_size
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        grey = np.float32(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
        grey -= cv2.GaussianBlur(grey, (0, 0), 3)
        grey /= np.sqrt(cv2.GaussianBlur(grey * grey, (0, 0), 3) + 9)
        costs, inverse = np.zeros((len(DEPTHS), *grey.shape), np.float32), np.linalg.inv(self.lens)
        for image, before in self.earlier:
            step = np.linalg.inv(before) @ pose
            turn = self.lens @ step[:3, :3] @ inverse
            shift = np.outer(self.lens @ step[:3, 3], inverse[2])
            for cost, depth in zip(costs, DEPTHS, strict=True):
                flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
                seen = cv2.warpPerspective(image, turn + shift / depth, size, flags=flags)
                cost += cv2.min(cv2.absdiff(seen, grey), 1.0)
        costs = np.array([cv2.blur(cost, (7, 7)) for cost in costs]) / max(len(self.earlier), 1)
        self.earlier.append((grey, pose))
        chances = np.exp((costs.min(axis=0) - costs) / 0.02)
        chances /= chances.sum(axis=0)
        mean, square = (np.tensordot(np.log(DEPTHS) ** n, chances, 1) for n in (1, 2))
        weight = 1 / (square - mean**2 + 0.01)
        depth, weight = (
            cv2.resize(each, grid_size, interpolation=cv2.INTER_AREA)
            for each in (np.exp(mean) * weight, weight)
        )
        return depth / weight / max(speed, MIN_SPEED), weight / 100
