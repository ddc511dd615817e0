"""What a real sensor adds to its pixels' events: hot pixels, latency, and a bus that saturates."""

import bisect

import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.core.errors import UsageError
from taugym.events import packing
from taugym.events.model import MAX_EVENTS, PixelModel
from taugym.events.types import EVENT, Events, Size, join
from taugym.jit import simd
from taugym.jit.compiled import kernel

MAX_WAIT_US = 10_000  # an event that would queue for longer is dropped
_LOOK_AHEAD = 32  # events; their pixels are scattered, so each is fetched early


@kernel
def _delay(
    events: Events, delays_us: FloatArray, latest: IntArray, start_us: int, keys: IntArray
) -> None:
    """An event never overtakes an earlier one from its own pixel."""
    for at in range(len(events)):
        event, soon = events[at], events[min(at + _LOOK_AHEAD, len(events) - 1)]
        simd.prefetch(latest[soon.y], soon.x)
        due = max(event.t + int(max(delays_us[at], 0.0) + 0.5), latest[event.y, event.x])
        latest[event.y, event.x] = due
        keys[at] = packing.pack(due - start_us, event.x, event.y, event.p)


@kernel
def _pack(events: Events, start_us: int, keys: IntArray) -> None:
    for at in range(len(events)):
        event = events[at]
        keys[at] = packing.pack(event.t - start_us, event.x, event.y, event.p)


@kernel
def _queue(events: Events, start_us: int, free_us: float, service_us: float) -> tuple[int, float]:
    """Moves those that the bus takes to the front, each with the time at which it leaves.

    Returns how many they are, and when the bus is next free, counted from the start.
    """
    kept = 0
    for at in range(len(events)):
        arrival = float(events[at].t - start_us)
        if free_us - arrival <= MAX_WAIT_US:
            leaving = max(arrival, free_us)
            events[kept] = events[at]
            events[kept].t = start_us + int(leaving)
            free_us, kept = leaving + service_us, kept + 1
    return kept, free_us


def _split(events: Events, end_us: int) -> tuple[Events, Events]:
    cut = bisect.bisect_right(events["t"], end_us)  # `searchsorted` would first copy the column
    return events[:cut], join([events[cut:]])


class Readout:
    """One sensor's way from pixel to output. It holds back the events that are not yet due."""

    def __init__(self, model: PixelModel, size: Size, generator: np.random.Generator) -> None:
        self._model, self._size, self._generator = model, size, generator
        (width, height), known = size, np.array(model.hot_pixels).reshape(-1, 3)
        places = (known[:, 1] * width + known[:, 0]).astype(np.int64)
        wanted = round(model.hot_pixel_fraction * width * height)
        drawn = generator.choice(width * height, wanted, replace=False)
        drawn = drawn[~np.isin(drawn, places)][: max(wanted - len(places), 0)]
        self._hot = np.empty(len(places) + len(drawn), np.int64)  # their keys, at time 0
        on = np.zeros(len(self._hot), EVENT)
        on["y"], on["x"], on["p"] = *np.divmod(np.r_[places, drawn], width), True
        _pack(on, 0, self._hot)
        self._hot_rates = np.r_[known[:, 2], np.full(len(drawn), model.hot_pixel_rate_hz)]
        self.clear()

    def clear(self) -> None:
        """Drop whatever is on its way."""
        self._delayed, self._queued, self._free_us = join([]), join([]), 0.0
        self._latest = np.full(self._size[::-1], np.iinfo(np.int64).min)

    def check_span(self, span_us: int) -> None:
        if self._hot_rates.sum() * span_us * 1e-6 > MAX_EVENTS:
            raise UsageError(
                f"Hot pixels would make over {MAX_EVENTS:,} events in one frame. Lower their "
                "rate, or give frames that are closer in time."
            )

    def step(self, events: Events, start_us: int, span_us: int) -> Events:
        """What comes out in (start, start + span], given what the pixels made in that time."""
        if len(self._hot) or self._model.latency_s or self._model.jitter_s:
            events = self._arriving(events, start_us, span_us)
        if rate := self._model.max_event_rate_hz:
            kept, free_us = _queue(events, start_us, self._free_us, 1e6 / rate)
            self._free_us = free_us - span_us
            events, self._queued = _split(join([self._queued, events[:kept]]), start_us + span_us)
        return events

    def _hot_keys(self, span_us: int) -> IntArray:
        """A Poisson process, which a delay would leave as it is."""
        keys = self._hot.repeat(self._generator.poisson(self._hot_rates * (span_us * 1e-6)))
        return keys + (self._generator.integers(1, span_us + 1, len(keys)) << packing.TIME_SHIFT)

    def _arriving(self, events: Events, start_us: int, span_us: int) -> Events:
        hot, held, count = self._hot_keys(span_us), len(self._delayed), len(events)
        keys = np.empty(held + count + len(hot), np.int64)
        delays = np.full(count, self._model.latency_s * 1e6, np.float32)
        if self._model.jitter_s:
            delays += self._model.jitter_s * 1e6 * self._generator.standard_normal(count, "f4")
        _pack(self._delayed, start_us, keys)
        _delay(events, delays, self._latest, start_us, keys[held:])
        keys[held + count :] = hot
        last_us = int(keys.max(initial=0)) >> packing.TIME_SHIFT
        arriving = packing.sorted_events(keys, start_us, last_us)
        due, self._delayed = _split(arriving, start_us + span_us)
        return due
