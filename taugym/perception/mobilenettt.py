"""τ from MobileNeTTT's depth (Boretti, thesis 6.1), run as an exported network."""

from collections import deque
from pathlib import Path

from taugym.assets import MODELS
from taugym.core.arrays import ByteArray, FloatArray
from taugym.core.camera import MOUNT_HEIGHT, Camera
from taugym.core.grid import TauGrid
from taugym.core.timing import CONTROL_PERIOD
from taugym.perception.exported import ExportedNetwork
from taugym.perception.exposure import is_blank, without_unseen
from taugym.perception.frames import as_planes
from taugym.perception.reframing import Reframing
from taugym.perception.tau import unknown_grid

SHIPPED = MODELS / "mobilenettt.onnx"
ABOUT_KEY = "mobilenettt"


class DepthNetwork(ExportedNetwork):
    """An exported model, or the one in a training run's folder."""

    def __init__(self, path: Path | None = None) -> None:
        path = path or SHIPPED
        super().__init__(path / SHIPPED.name if path.is_dir() else path)
        about = self._about(ABOUT_KEY, "mobilenettt")
        self.view = Camera(tuple(about["size"]), about["fov"])
        self.depth_range: float = about["depth_range"]

    def __call__(self, earlier: ByteArray, later: ByteArray) -> tuple[FloatArray, FloatArray]:
        """Depth and confidence, from two frames that fill the `view`."""
        depth, confidence = self._session.run(None, {"frames": as_planes(earlier, later)[None]})
        return depth[0], confidence[0]


class FramePairs:
    """Call it with each frame and the seconds since the last, for an earlier frame and that one.

    The two are 0.05 s apart as in training, at any rate. Where no frame is near enough to that, the
    latest is repeated, as it was in some training examples.
    """

    def __init__(self) -> None:
        self.kept, self._time = deque[tuple[float, ByteArray]](maxlen=8), 0.0

    def __call__(self, later: ByteArray, elapsed: float) -> tuple[ByteArray, ByteArray]:
        if not elapsed:
            self.kept.clear()
        self._time += elapsed
        earlier, error = later, CONTROL_PERIOD / 2
        for time, each in self.kept:
            off = abs(self._time - time - CONTROL_PERIOD)
            if off < error and each.shape == later.shape:
                earlier, error = each, off
        self.kept.append((self._time, later))
        return earlier, later


class NetworkTau:
    """Gives a network each frame with an earlier one, resampled to the view that it knows."""

    thread_safe = needs_floor = True

    def __init__(self, camera: Camera, model: Path | None = None) -> None:
        self._network = DepthNetwork.shared(model)
        self._camera, self._reframing = camera, Reframing(camera, self._network.view)
        self._pairs = FramePairs()
        self.trained_height = None if model else MOUNT_HEIGHT

    def estimate(self, frame: ByteArray, elapsed: float, speed: float, turn_rate: float) -> TauGrid:
        if is_blank(frame):
            self._pairs.kept.clear()
            return unknown_grid(self._camera)
        pair = self._pairs(self._reframing.frame(frame).copy(), elapsed)
        grid = self._reframing.tau_grid(*self._network(*pair), speed)
        return without_unseen(grid, frame, keep_black=True)
