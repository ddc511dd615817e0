"""What every emulator shares: its settings, its clock, and the checks on frames."""

import abc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.events.model import PixelModel
from taugym.events.readout import Readout
from taugym.events.types import EVENT, Events, Size, sensor_size

MAX_SECONDS = 1e11  # far past Unix-epoch seconds, and short of Unix-epoch milliseconds
MAX_INTERVAL_US = 24 * 3600 * 10**6


class Emulator(abc.ABC):
    """Turns frames into the events that a sensor would have given while looking at them."""

    def __init__(
        self,
        size: Size | str,
        seed: int | None = 0,
        preset: Path | str | None = None,
        **parameters: Any,
    ) -> None:
        """Make a sensor that has seen no frame.

        Args:
            size: (width, height) in pixels, or "ATIS", "DAVIS346" or "DVS128".
            seed: One seed always gives one sensor, with the same noise.
            preset: "clean", "noisy", or the path of a preset file.
            **parameters: Fields of `PixelModel`, which win over the preset.
        """
        self.size = sensor_size(size)
        self.model = PixelModel.checked(preset, parameters, self.size)
        self._shape = self.size[::-1]
        self._generator = np.random.default_rng()
        self._last_us: int | None = None
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Become a new sensor that has seen no frame.

        Args:
            seed: Without one, the random generator runs on.
        """
        if seed is not None:
            if not isinstance(seed, int | np.integer) or seed < 0:
                raise UsageError(f"A seed is a whole number from 0 up, not {seed!r}.")
            self._generator = np.random.default_rng(seed)
        self._last_us = None
        self._make_pixels()
        sensor = self.model, self.size, self._generator
        self._readout = Readout(*sensor) if self.model.has_readout else None

    def step(self, frame: Array, t_seconds: float) -> Events:
        """The events after the previous frame and up to this one, sorted by time.

        Those that latency or a busy readout makes later than this frame come with a later one.

        Args:
            frame: Grey (H, W) or (H, W, 1), or RGB (H, W, 3), with levels from 0 to 255.
            t_seconds: When it was taken, in seconds.
        """
        grey = self.grey(np.asarray(frame))
        if self._last_us is None and grey.dtype.kind == "f" and 0 < grey.max() <= 1:
            raise UsageError("A frame's levels run from 0 to 255. Multiply these by 255.")
        return self._events_until(t_seconds, self._sense, grey)

    def _events_until(
        self, t_seconds: float, sense: Callable[[Array, int, int], Events], grey: Array
    ) -> Events:
        """Check the time, let `sense` turn the levels into events, and read those out."""
        if not abs(t_seconds) < MAX_SECONDS:
            raise UsageError(f"A frame's time is in seconds, below {MAX_SECONDS:g}: {t_seconds}.")
        last, now = self._last_us, round(float(t_seconds) * 1e6)
        if last is not None and not 0 < now - last <= MAX_INTERVAL_US:
            fault = "runs backwards" if now < last else "jumps" if now > last else "stands still"
            raise UsageError(
                f"Time {fault}: a frame at {t_seconds} s follows one at {last / 1e6} s. "
                "Frames must be a microsecond to a day apart; call reset() to start again."
            )
        if black := self.model.black_level:
            grey = grey * np.float32(1 - black / 255) + np.float32(black)
        if last is None:
            self._last_us = now
            self._adapt(grey)
            if self._readout:
                self._readout.clear()
            return np.empty(0, EVENT)
        if self._readout:
            self._readout.check_span(now - last)
        self._last_us = now
        events = sense(grey, last, now - last)
        return self._readout.step(events, last, now - last) if self._readout else events

    def fit(self, frame: Array) -> Array:
        """A frame scaled to the sensor, with each pixel the mean of what it covers.

        Args:
            frame: (H, W) or (H, W, channels), of any size.
        """
        if frame.shape[:2] == self._shape:
            return frame
        return cv2.resize(frame, self.size, interpolation=cv2.INTER_AREA)

    def grey(self, frame: Array) -> Array:
        """A frame as the pixels see it, once it has been checked.

        Args:
            frame: As `step` takes it.
        """
        if frame.shape == self._shape and frame.dtype == np.uint8:
            return np.ascontiguousarray(frame)
        if frame.shape[:2] != self._shape or frame.shape[2:] not in ((), (1,), (3,)):
            raise UsageError(
                "The sensor's size is {}×{}, so a frame's shape must be ".format(*self.size)
                + f"{self._shape}, with 1 or 3 channels or none. This one's is {frame.shape}."
            )
        frame = np.ascontiguousarray(frame if frame.dtype == np.uint8 else _levels(frame))
        if frame.shape[2:] == (3,):
            return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        return frame.reshape(self._shape)

    @abc.abstractmethod
    def _make_pixels(self) -> None:
        """Draw what is particular to each pixel."""

    @abc.abstractmethod
    def _adapt(self, grey: Array) -> None:
        """Settle on the first frame."""

    @abc.abstractmethod
    def _sense(self, grey: Array, start_us: int, span_us: int) -> Events:
        """The events in (start, start + span]."""


def _levels(frame: Array) -> Any:
    if frame.dtype.kind not in "iuf":
        raise UsageError(f"A frame holds numbers from 0 to 255, not {frame.dtype}.")
    low, high = frame.min(), frame.max()
    if np.isnan(low):
        raise UsageError(f"The frame has {np.isnan(frame).sum()} NaN pixels.")
    if low < 0 or high > 255:
        raise UsageError(f"A frame's levels run from 0 to 255, but these run from {low} to {high}.")
    return frame.astype(np.float32, copy=False)
