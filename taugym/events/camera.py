"""The event camera: v2e's pixel model, compiled."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.events import packing, pixels, tiles
from taugym.events.emulator import Emulator
from taugym.events.model import MAX_EVENTS, MIN_THRESHOLD
from taugym.events.types import Events
from taugym.jit.simd import WIDTH


class EventCamera(Emulator):
    """taugym's own event camera."""

    @cached_property
    def _blocks(self) -> Array:
        return pixels.new_blocks(*self.size)

    @cached_property
    def _keys(self) -> Array:
        return np.empty(2 * pixels.ROOM_A_PIXEL * self.size[0], np.int64)

    def __getstate__(self) -> dict[str, object]:
        """Without the megabytes of scratch space."""
        return {name: value for name, value in vars(self).items() if name != "_keys"}

    def _make_pixels(self) -> None:
        model, blocks = self.model, self._blocks
        on, off, leak = self._generator.standard_normal((3, *blocks.shape, WIDTH), np.float32)
        columns = 1 + model.column_mismatch * np.tile(np.array([-1, 1], np.float32), WIDTH // 2)
        for name, mean, own in (("on", model.pos_thres, on), ("off", model.neg_thres, off)):
            blocks[name] = np.maximum(mean * columns + model.sigma_thres * own, MIN_THRESHOLD)
        spread = np.exp(math.log(10) * model.noise_rate_cov_decades * leak)
        blocks["leak"] = model.leak_rate_hz * spread * blocks["on"]
        self._rest_left = np.zeros(self._shape if model.refractory_period_s else (0, 0), np.int64)
        self._circuit = pixels.new_circuit(model, int(self._generator.integers(2**63)))

    def _adapt(self, grey: Array) -> None:
        pixels.sense(self._circuit, self._blocks, self._rest_left, grey, 0, self._keys, 0, 0)

    def _sense(self, grey: Array, start_us: int, span_us: int) -> Events:
        scene = self._blocks, self._rest_left, grey, span_us
        return packing.sorted_events(self._fire(pixels.sense, scene, len(grey)), start_us, span_us)

    def step_tiles(self, frames: tiles.TileFrames, t_seconds: float) -> Events:
        """As `step`, for a renderer that gives each part of the image a frame rate of its own.

        The sensor's first frame, and no later one, must have been a whole one.

        Args:
            frames: Those since the last call, for every tile.
            t_seconds: The time of each tile's last frame.
        """

        def sense(levels: Array, start_us: int, span_us: int) -> Events:
            rest_left = self._rest_left.reshape(-1, tiles.AREA)
            scene = self._blocks, rest_left, levels, frames.firsts, frames.offsets_us
            keys = self._fire(tiles.sense, scene, len(levels))
            return packing.sorted_events(keys, start_us, span_us)

        return self._events_until(t_seconds, sense, frames.levels)

    def _fire(self, sense: Callable[..., tuple[int, int]], scene: Any, parts: int) -> Array:
        """The keys of all events, from a kernel that stops whenever it may run out of room."""
        done, count = sense(self._circuit, *scene, self._keys, 0, 0)
        while done < parts:
            self._make_room(count)
            done, count = sense(self._circuit, *scene, self._keys, done, count)
        return self._keys[:count]

    def _make_room(self, used: int) -> None:
        if used > MAX_EVENTS:
            self._last_us = None
            raise UsageError(
                f"One frame makes over {MAX_EVENTS:,} events. Raise the thresholds, or give "
                "frames that are closer in time. The camera starts again at the next one."
            )
        earlier, self._keys = self._keys, np.empty(len(self._keys) + used, np.int64)
        self._keys[:used] = earlier[:used]
