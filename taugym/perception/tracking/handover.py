"""The handover observation: tracker, sampling and forecast, put together."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from gymnasium import spaces

from taugym.core.arrays import Array, FloatArray, IntArray, Observation
from taugym.core.rig import Reading
from taugym.events import ATIS, Size
from taugym.jit.threads import spread_rows
from taugym.perception.event_tau import MEMORY_SIZE, as_levels
from taugym.perception.memory import EventMemory
from taugym.perception.tracking.commands import COMMANDS, hands_ahead, remember
from taugym.perception.tracking.fix import FIX
from taugym.perception.tracking.forecasters import Forecaster, Lstm, Oracle
from taugym.perception.tracking.sampling import RADIUS_WEIGHT, TRAIL, foresee, sample
from taugym.perception.tracking.tracker import CircleTracker
from taugym.robots import arm
from taugym.robots.eye import EYE

SHOWN = 5  # samples in `track`
_PIXELS, _RADIUS, _SECONDS, _RATE = 2000.0, 200.0, 10.0, 1000.0  # past these, values are clipped
_LOW = np.array([-_PIXELS, -_PIXELS, 0, 0], "f4")
_HIGH = np.array([_PIXELS, _PIXELS, _RADIUS, _SECONDS], "f4")
_TARGET_LOW = np.array([-_PIXELS, -_PIXELS, 0, -_RATE, 0, 0], "f4")
_TARGET_HIGH = np.array([_PIXELS, _PIXELS, _RADIUS, _RATE, 1, _SECONDS], "f4")
_HAND = np.array([1, 1, 1, *[4 * arm.MAX_SPEED] * 3], "f4")
_SPREAD, _LIMITS = np.array([_PIXELS, _PIXELS, _RADIUS, 10], "f4"), np.ones(2, "f4")
_NO_LOG, _SMOOTHING = np.empty((0, 4)), 0.06  # seconds over which the radius's rate is taken
_CIRCLE = "x", "y", "radius"


class Tracker(Protocol):
    def fixes(self, ids: IntArray, reading: Reading) -> Iterator[tuple[slice, Array]]:
        """Rows of the batch, each time with a row of fixes for each of them."""


def _as_fixes(circles: FloatArray, times: FloatArray) -> Array:
    fixes = np.empty(times.shape, FIX)
    fixes["x"], fixes["y"], fixes["radius"] = np.moveaxis(circles, -1, 0)
    fixes["t"], fixes["confidence"] = times, times > -1e-9
    return fixes


class TrueCircles:
    """Ground truth in place of a tracker."""

    def fixes(self, ids: IntArray, reading: Reading) -> Iterator[tuple[slice, Array]]:
        yield slice(None), _as_fixes(reading.channels["circles"], reading.channels["circle_times"])


class EventCircles:
    """A tracker for each camera.

    `restate` takes (n, 3) circles into the default eye's pixels, and `blind_spots` is as the eye's.
    """

    def __init__(
        self,
        count: int,
        threads: int = 1,
        size: Size = ATIS,
        restate: Callable[[FloatArray], FloatArray] | None = None,
        blind_spots: Callable[[FloatArray], FloatArray] = EYE.blind_spots,
    ) -> None:
        self._trackers = [CircleTracker(size) for _ in range(count)]
        self._threads, self._restate, self._blind_spots = threads, restate, blind_spots

    def fixes(self, ids: IntArray, reading: Reading) -> Iterator[tuple[slice, Array]]:
        events, clocks = reading.channels["events"], reading.channels["event_clock"].tolist()
        found, spots = [np.zeros(0, FIX)] * len(ids), self._blind_spots(reading.channels["hand"])

        def fill(row: int) -> None:
            if reading.elapsed[row, 0] == 0:
                self._trackers[ids[row]].reset(clocks[row])
            else:
                found[row] = self._trackers[ids[row]].step(events[row], clocks[row], spots[row])

        spread_rows(fill, len(ids), self._threads)
        for row, fixes in enumerate(found):
            if self._restate and len(fixes):
                circles = np.stack([fixes[name] for name in _CIRCLE], axis=-1)
                fixes["x"], fixes["y"], fixes["radius"] = self._restate(circles).T
            yield slice(row, row + 1), fixes[None]


class HandoverPerception:
    """The `Perception` protocol. With no target in view, all that describes it is zero."""

    channels = "hand", "limits"

    def __init__(
        self,
        tracker: Tracker,
        forecaster: Forecaster | Oracle,
        count: int,
        memory: str | None = None,
        size: Size = ATIS,
    ) -> None:
        self.tracker, self._forecaster = tracker, forecaster
        self._trails, self._latest = np.zeros(count, TRAIL), np.zeros(count, FIX)
        self._rates, self._commands = np.zeros(count), np.zeros(count, COMMANDS)
        self._forecasts, self._spreads = (
            np.zeros((count, forecaster.w_out, 4), np.float32) for _ in range(2)
        )
        kinds = [memory] * count if memory else []
        self._memories = [EventMemory(k, size, shrink_to=MEMORY_SIZE) for k in kinds]

    def space(self) -> spaces.Dict:
        keys: dict[str, spaces.Space[Array]] = {
            name: spaces.Box(np.tile(_LOW, (rows, 1)), np.tile(_HIGH, (rows, 1)))
            for name, rows in (("track", SHOWN), ("forecast", self._forecaster.w_out))
        }
        keys |= {name: spaces.Box(-_HAND, _HAND) for name in ("hand", "hand_ahead")}
        keys["spread"] = spaces.Box(0, np.tile(_SPREAD, (self._forecaster.w_out, 1)))
        keys |= {"target": spaces.Box(_TARGET_LOW, _TARGET_HIGH), "limits": spaces.Box(0, _LIMITS)}
        if self._memories:
            shape = *MEMORY_SIZE[::-1], self._memories[0].shape[0]
            keys["memory"] = spaces.Box(0, 255, shape, np.uint8)
        return spaces.Dict(keys)

    def commanded(self, ids: IntArray, commands: FloatArray) -> None:
        """Note the velocities, in m/s, that the hands have just been given."""
        remember(self._commands, ids, commands)

    def _follow(self, ids: IntArray, reading: Reading) -> IntArray:
        """Take in the reading's fixes. Returns those whose tracks grew."""
        starting, added = ids[reading.elapsed[:, 0] == 0], np.zeros(len(ids), np.int64)
        self._trails["count"][starting], self._latest["confidence"][starting] = 0, 0
        self._commands["count"][starting] = 0
        earlier, weight = self._latest[ids], RADIUS_WEIGHT * self._forecaster.with_radius
        for rows, fixes in self.tracker.fixes(ids, reading):
            if fixes.size:
                sample(self._trails, ids[rows], fixes, weight, _NO_LOG, added[rows])
                self._latest[ids[rows]] = fixes[:, -1]
        latest = self._latest[ids]
        seconds, kept = latest["t"] - earlier["t"], earlier["confidence"] > 0
        pace = (latest["radius"] - earlier["radius"]) - self._rates[ids] * seconds
        self._rates[ids] = kept * (self._rates[ids] + pace / np.maximum(seconds, _SMOOTHING))
        grown: IntArray = ids[added > 0]
        return grown

    def _remember(self, ids: IntArray, reading: Reading) -> Array:
        states = []
        for row, clock in enumerate(reading.channels["event_clock"].tolist()):
            memory, events = self._memories[ids[row]], reading.channels["events"][row]
            if reading.elapsed[row, 0] == 0:
                memory.reset(clock)
                events = events[:0]
            states.append(memory.step(events, clock))
        return np.ascontiguousarray(as_levels(np.array(states)))

    def _forecast(self, grown: IntArray, forecaster: Forecaster) -> None:
        if isinstance(forecaster, Lstm):
            # Rows past whole eights round otherwise, so an episode would depend on its batch.
            grown = np.resize(grown, len(grown) + -len(grown) % 8)
        history = self._trails["points"][grown, -max(forecaster.w_in, SHOWN) :]
        forecast, spreads = forecaster.forecast_with_spread(history)
        self._forecasts[grown] = forecast.clip(_LOW, _HIGH)
        self._spreads[grown] = spreads.clip(0, _SPREAD)

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        grown = self._follow(ids, reading)
        if isinstance(self._forecaster, Oracle):
            future = _as_fixes(reading.channels["future"], reading.channels["future_times"])
            foresee(self._trails[ids], future, found := np.empty((len(ids), Oracle.w_out, 4)))
            self._forecasts[ids] = found.clip(_LOW, _HIGH)
        elif len(grown):
            self._forecast(grown, self._forecaster)
        latest = self._latest[ids]
        seen, age = latest["confidence"] > 0, latest["t"] - self._trails["sampled_at"][ids]
        parts = *(latest[name] for name in _CIRCLE), self._rates[ids], latest["confidence"], age
        target = np.stack(parts, axis=1, dtype=np.float32).clip(_TARGET_LOW, _TARGET_HIGH)
        hand, limits = reading.channels["hand"], reading.channels["limits"]
        hands_ahead(self._commands, ids, limits, ahead := hand.astype(np.float32))
        observation = {
            "track": self._trails["points"][ids, -SHOWN:].clip(_LOW, _HIGH) * seen[:, None, None]
            + 0.0,
            "forecast": self._forecasts[ids] * seen[:, None, None] + 0.0,
            "spread": self._spreads[ids] * seen[:, None, None],
            "target": target * seen[:, None] + 0.0,
            "hand": hand.clip(-_HAND, _HAND),
            "hand_ahead": ahead.clip(-_HAND, _HAND),
            "limits": limits.astype(np.float32),
        }
        return observation | ({"memory": self._remember(ids, reading)} if self._memories else {})
