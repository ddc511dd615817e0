"""Runs a perception on frames that come from no environment."""

import functools
import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taugym.core.arrays import ByteArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import TauGrid
from taugym.core.rig import Reading
from taugym.perception.calibration import Calibration, checked_pose
from taugym.perception.frames import as_grey, checked_frame
from taugym.perception.registry import as_observation, channels_of, factory_of


def _observe(perception: Any, frame: ByteArray, elapsed: float, *velocity: float) -> Any:
    """A batched perception's estimate, as a batch of one."""
    channels = {channels_of(perception)[0]: frame[None]}
    reading = Reading(np.array([[elapsed]], "f4"), np.array([velocity], "f4"), channels)
    found = as_observation(perception.observe(np.zeros(1, int), reading), type(perception).__name__)
    return {key: values[0] for key, values in found.items()}


def _estimate_of(perception: Any) -> Any:
    return getattr(perception, "estimate", None) or functools.partial(_observe, perception)


def _takes_pose(perception: Any) -> bool:
    parameters = inspect.signature(_estimate_of(perception)).parameters.values()
    return any(each.name == "pose" or each.kind is each.VAR_KEYWORD for each in parameters)


class TauEstimator:
    """The τ grid of your own frames. It spans the whole frame.

    Args:
        method: `fused`, `parallax`, `mobilenettt`, `flow`, `flow-derotated`, or a perception of
            your own on frames.
        fov: The camera's view from left to right, in radians. By default, 87°.
        model: An `.onnx` file or a run's folder, in place of the shipped network.
        grid_size: (columns, rows).
        intrinsics: (fx, fy, cx, cy) in the frames' pixels, in place of `fov`.
    """

    def __init__(
        self,
        method: Any,
        fov: float | None = None,
        model: Path | str | None = None,
        grid_size: tuple[int, int] = Camera.grid_size,
        intrinsics: Sequence[float] | None = None,
    ) -> None:
        self._calibration, self._grid_size = Calibration(fov, intrinsics), grid_size
        self._make, self._name = factory_of(method, Path(model) if model else None), method
        first = self._make(Camera(grid_size=grid_size))
        if channels_of(first) not in (("image",), ("grey",)):
            raise UsageError(f"The perception {method} does not work on single frames.")
        self._takes_pose = _takes_pose(first)
        self._unknown_turn = math.nan if getattr(first, "finds_rotation", False) else 0.0
        self.reset()

    def reset(self) -> None:
        """Forget the earlier frames."""
        self._size, self._time = (0, 0), -math.inf

    def step(
        self, frame: Any, t: float, speed: float, turn_rate: float | None = 0.0, pose: Any = None
    ) -> TauGrid:
        """The grid of the next frame. A step that is refused changes nothing.

        Args:
            frame: uint8, grey or RGB. One of a new size starts afresh.
            t: When it was taken, in seconds.
            speed: m/s.
            turn_rate: rad/s, positive to the left. With `None`, `parallax` and `fused` find the
                rotation from the frames, and the others take it to be 0.
            pose: A 4×4 camera-to-world matrix in metres, with x right, y down and z forward. A
                perception that takes poses gets its motion from them, and `speed` only divides.
        """
        frame, elapsed = checked_frame(frame), t - self._time
        if not all(map(math.isfinite, (t, speed, turn_rate or 0))):
            raise UsageError(f"t, speed and turn_rate must be finite, not {t, speed, turn_rate}.")
        if elapsed <= 0:
            raise UsageError(f"Time must go forward, but t = {t} follows t = {self._time}.")
        posed = {} if pose is None else {"pose": checked_pose(pose)}
        if (size := (frame.shape[1], frame.shape[0])) != self._size:
            self._estimator = self._make(self._calibration.camera(size, self._grid_size))
            self._size, elapsed = size, 0.0
        self._time = t
        if frame.shape[2] == 1 and channels_of(self._estimator) == ("image",):
            frame = frame.repeat(3, axis=2)
        elif channels_of(self._estimator) == ("grey",):
            frame = as_grey(frame)[..., None]
        motion = elapsed, speed, self._unknown_turn if turn_rate is None else turn_rate
        estimate, posed = _estimate_of(self._estimator), posed if self._takes_pose else {}
        found = as_observation(estimate(frame, *motion, **posed), self._name)
        return TauGrid(found["ttt"], found["confidence"])
