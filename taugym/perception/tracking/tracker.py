"""One camera's circle tracker."""

import numpy as np

from taugym.core.arrays import Array, FloatArray
from taugym.core.errors import UsageError
from taugym.events import Events, as_events
from taugym.events.columns import check_inside, check_order
from taugym.events.types import Size, sensor_size
from taugym.perception.tracking.fix import FIX, PERIOD_US
from taugym.perception.tracking.tracks import State, track_events
from taugym.robots.blind_spot import NOTHING

MAX_SECONDS = 3600  # in one step


class CircleTracker:
    """Finds and follows one circle of 8 to 56 pixels in radius.

    Args:
        size: The sensor's (width, height) in pixels, or its name.
    """

    def __init__(self, size: Size | str) -> None:
        self._size = sensor_size(size)
        self.reset()

    def reset(self, start_us: int | None = None) -> None:
        """Forget the circle.

        Args:
            start_us: Microseconds; updates count from here, or else from the first event.
        """
        self._state = State.of(self._size)
        self._latest = start_us
        self._state.clocks["now"] = start_us or 0

    def step(self, events: Events, end_us: int, blind_spot: FloatArray | None = None) -> Array:
        """Take in events, and return a fix for every 5 ms.

        A fix has `t` in seconds, `x`, `y` and `radius` in pixels, and a `confidence` of 0 if lost.

        Args:
            events: Sorted by time, and later than the last step.
            end_us: This step's end, in microseconds.
            blind_spot: What a known thing, such as the robot's arm, hides at that time. It is
                (capsules, 2, 3): the circles (x, y, radius) at each capsule's ends, in pixels.
        """
        spot = NOTHING if blind_spot is None else np.array(blind_spot, float, order="C")
        if spot.shape[1:] != NOTHING.shape[1:] or not np.isfinite(spot).all():
            raise UsageError("A blind spot is finite numbers, in the shape (capsules, 2, 3).")
        events, end_us = as_events(events, self._size), int(end_us)
        if self._latest is None:
            self._state.clocks["now"] = self._latest = (
                int(events["t"][0]) if len(events) else end_us
            )
        check_inside(events["x"], events["y"], self._size)
        check_order(events["t"], self._latest)
        if end_us < (events["t"][-1] if len(events) else self._latest):
            raise UsageError(f"Time runs backwards: a step ends at {end_us} µs, before its events.")
        if (span := end_us - int(self._state.clocks["now"][0])) > MAX_SECONDS * 10**6:
            raise UsageError(f"One step spans {span / 1e6:,.0f} s; the limit is {MAX_SECONDS} s.")
        fixes, self._latest = np.zeros(span // PERIOD_US, FIX), end_us
        if len(spot) != len((sight := self._state.sight).blind_spot):
            self._state = self._state._replace(sight=sight._replace(blind_spot=spot))
        track_events(self._state, events, spot, fixes)
        return fixes
