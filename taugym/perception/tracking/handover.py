"""The handover observation: tracker, sampling and forecast, put together."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from gymnasium import spaces

from taugym.core.arrays import Array, FloatArray, IntArray, Observation
from taugym.core.rig import Reading
from taugym.events import ATIS, Size
from taugym.jit.threads import spread_rows
from taugym.perception.event_tau import MEMORY_SIZE, as_levels
from taugym.perception.memory import EventMemory
from taugym.perception.tracking import targets
from taugym.perception.tracking.commands import COMMANDS, hands_ahead, remember
from taugym.perception.tracking.fix import FIX
from taugym.perception.tracking.forecasters import Forecaster, Lstm, Oracle
from taugym.perception.tracking.sampling import RADIUS_WEIGHT, foresee
from taugym.perception.tracking.targets import SHOWN, TARGET
from taugym.perception.tracking.tracker import CircleTracker
from taugym.robots import arm
from taugym.robots.eye import EYE

_HAND = np.array([1, 1, 1, *[4 * arm.MAX_SPEED] * 3], "f4")
_LIMITS, _NO_LOG = np.ones(2, "f4"), np.empty((0, 4))
_CIRCLE = "x", "y", "radius"


class Tracker(Protocol):
    def fixes(self, ids: IntArray, reading: Reading) -> tuple[Array, IntArray]:
        """A row of fixes for each robot, and how many of each row are filled."""


def _as_fixes(circles: FloatArray, times: FloatArray) -> Array:
    fixes = np.empty(times.shape, FIX)
    fixes["x"], fixes["y"], fixes["radius"] = circles.transpose(2, 0, 1)
    fixes["t"], fixes["confidence"] = times, times > -1e-9
    return fixes


class TrueCircles:
    """Ground truth in place of a tracker."""

    def fixes(self, ids: IntArray, reading: Reading) -> tuple[Array, IntArray]:
        fixes = _as_fixes(reading.channels["circles"], reading.channels["circle_times"])
        return fixes, np.full(len(fixes), fixes.shape[1])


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

    def fixes(self, ids: IntArray, reading: Reading) -> tuple[Array, IntArray]:
        events, clocks = reading.channels["events"], reading.channels["event_clock"].tolist()
        found, spots = [np.zeros(0, FIX)] * len(ids), self._blind_spots(reading.channels["hand"])

        def fill(row: int) -> None:
            if reading.elapsed[row, 0] == 0:
                self._trackers[ids[row]].reset(clocks[row])
            else:
                found[row] = self._trackers[ids[row]].step(events[row], clocks[row], spots[row])

        spread_rows(fill, len(ids), self._threads)
        fixes = np.zeros((len(ids), (counts := np.array([*map(len, found)])).max()), FIX)
        fixes[np.arange(fixes.shape[1]) < counts[:, None]] = np.concatenate(found)
        if self._restate and fixes.size:
            flat = fixes.ravel()
            circles = np.stack([flat[name] for name in _CIRCLE], axis=-1)
            flat["x"], flat["y"], flat["radius"] = self._restate(circles).T
        return fixes, counts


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
        self._targets, self._commands = np.zeros(count, TARGET), np.zeros(count, COMMANDS)
        self._forecasts, self._spreads = (np.zeros((count, forecaster.w_out, 4)) for _ in range(2))
        kinds = [memory] * count if memory else []
        self._memories = [EventMemory(k, size, shrink_to=MEMORY_SIZE) for k in kinds]

    def space(self) -> spaces.Dict:
        w_out, points = self._forecaster.w_out, targets.POINT_BOUNDS
        lists = {"track": (SHOWN, points), "forecast": (w_out, points)}
        lists["spread"] = w_out, targets.SPREAD_BOUNDS
        keys: dict[str, spaces.Space[Array]] = {
            name: spaces.Box(np.tile(low, (rows, 1)), np.tile(high, (rows, 1)))
            for name, (rows, (low, high)) in lists.items()
        }
        keys |= {name: spaces.Box(-_HAND, _HAND) for name in ("hand", "hand_ahead")}
        keys |= {"target": spaces.Box(*targets.TARGET_BOUNDS), "limits": spaces.Box(0, _LIMITS)}
        if self._memories:
            shape = *MEMORY_SIZE[::-1], self._memories[0].shape[0]
            keys["memory"] = spaces.Box(0, 255, shape, np.uint8)
        return spaces.Dict(keys)

    def commanded(self, ids: IntArray, commands: FloatArray) -> None:
        """Note the velocities, in m/s, that the hands have just been given."""
        remember(self._commands, ids, commands)

    def _follow(self, ids: IntArray, reading: Reading) -> IntArray:
        """Take in the reading's fixes. Returns those whose tracks grew."""
        self._commands["count"][ids[reading.elapsed[:, 0] == 0]] = 0
        found, grown = self.tracker.fixes(ids, reading), np.empty_like(ids)
        weight = RADIUS_WEIGHT * self._forecaster.with_radius
        count = targets.follow(self._targets, ids, reading.elapsed, found, weight, _NO_LOG, grown)
        return grown[:count]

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
        history = self._targets["trail"]["points"][grown, -max(forecaster.w_in, SHOWN) :]
        self._forecasts[grown], self._spreads[grown] = forecaster.forecast_with_spread(history)

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        grown, count, w_out = self._follow(ids, reading), len(ids), self._forecaster.w_out
        if isinstance(self._forecaster, Oracle):
            future = _as_fixes(reading.channels["future"], reading.channels["future_times"])
            foresee(self._targets["trail"][ids], future, found := np.empty((count, w_out, 4)))
            self._forecasts[ids] = found
        elif len(grown):
            self._forecast(grown, self._forecaster)
        out = tuple(np.empty((count, rows, 4), np.float32) for rows in (SHOWN, w_out, w_out))
        target = np.empty((count, 6), np.float32)
        targets.describe(self._targets, ids, self._forecasts, self._spreads, out, target)
        hand, limits = reading.channels["hand"], reading.channels["limits"]
        hands_ahead(self._commands, ids, limits, ahead := hand.astype(np.float32))
        observation = dict(zip(("track", "forecast", "spread"), out, strict=True)) | {
            "target": target,
            "hand": hand.clip(-_HAND, _HAND),
            "hand_ahead": ahead.clip(-_HAND, _HAND),
            "limits": limits.astype(np.float32),
        }
        return observation | ({"memory": self._remember(ids, reading)} if self._memories else {})
