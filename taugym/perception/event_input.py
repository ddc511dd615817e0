"""What `TauEstimator` gives a perception on events: a user's own, or those of their frames."""

from pathlib import Path
from typing import Any

from taugym.core.arrays import ByteArray
from taugym.core.errors import UsageError
from taugym.events import Emulation, EventCamera, Events, Size, as_events
from taugym.events.columns import check_inside, check_order
from taugym.events.types import sensor_size

_SLACK_US, _LATEST_US = 1000, 1_000_000  # after the step's time; before the last step's


def are_events(given: Any) -> bool:
    return hasattr(given, "events") or bool(getattr(getattr(given, "dtype", None), "names", None))


class EventInput:
    def __init__(self, size: Size | str | None, preset: str | Path | None) -> None:
        self._size, self._preset = sensor_size(size) if size else None, preset
        self.restart((16, 16))  # a bad preset shows now

    def checked(self, given: Any, last: float, t: float) -> tuple[Events, Size]:
        """A step's events, and their sensor's size. The last step was at `last` seconds."""
        if self._size is None:
            raise UsageError("To be given events, TauEstimator needs sensor_size=(width, height).")
        events, size = as_events(given, self._size), self._size
        if len(events):
            check_inside(events["x"], events["y"], size)
            check_order(times := events["t"])
            if times[-1] > t * 1e6 + _SLACK_US or times[0] < last * 1e6 - _LATEST_US:
                raise UsageError(
                    f"A step takes the events since the last one, and t = {t} s on their clock. "
                    f"These run from {times[0] / 1e6} to {times[-1] / 1e6} s."
                )
        return events, size

    def restart(self, size: Size) -> None:
        self._emulation = Emulation(EventCamera(size, preset=self._preset), iter(()), None, True)

    def emulated(self, frame: ByteArray, t: float) -> Events:
        return self._emulation.step(frame, t)
