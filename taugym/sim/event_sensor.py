"""Simulated event cameras, fed with true frames from between the control steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.events import Emulator, Events, Size, join
from taugym.jit.threads import spread_rows
from taugym.sim.meshes.library import Library
from taugym.sim.render.frames import render_frames
from taugym.sim.worlds.model import Worlds

if TYPE_CHECKING:
    from taugym.sim.lifelike import Lifelike

LEAST_RATE = 200  # frames a second


def frames_for(pixels: float, seconds: float, least_rate: float = LEAST_RATE) -> int:
    """Enough frames that what moves this far in that time moves about a pixel in each."""
    return max(round(pixels), math.ceil(least_rate * seconds - 1e-6))


class EventSensor(ABC):
    """A camera for each world. `viewpoints` say where they are at each reading."""

    lifelike: "Lifelike | None" = None

    def __init__(
        self,
        worlds: Worlds,
        viewpoints: Array,
        make_camera: Callable[[int], Emulator],
        threads: int,
        library: Library | None = None,
    ) -> None:
        self.worlds, self._viewpoints, self._passing = worlds, viewpoints, viewpoints.copy()
        self._make_camera, self._threads = make_camera, threads
        self._library = library
        self._new = np.ones(len(viewpoints), bool)
        self.cameras: dict[int, Emulator] = {}

    @abstractmethod
    def _moments(self, only: IntArray, first: bool) -> Iterator[None]:
        """Set one world and its `_passing` viewpoint for each frame up to the reading's own."""

    def restart(self, ids: IntArray, seeds: IntArray) -> None:
        """Give these worlds new cameras, whose first reading has no events."""
        self.cameras.update(zip(ids.tolist(), map(self._make_camera, seeds.tolist()), strict=True))
        self._new[ids] = True

    def read(self, ids: IntArray) -> dict[str, Array]:
        """The `events` since the last reading, and the cameras' `event_clock` in microseconds."""
        events = np.empty(len(ids), object)

        def fill(row: int) -> None:
            events[row] = self._watch(ids[row : row + 1])

        spread_rows(fill, len(ids), self._threads)
        self._new[ids] = False
        clock = np.rint(self._viewpoints["time"][ids] * 1e6).astype(np.int64)
        return {"events": events, "event_clock": clock}

    def _frame(self, only: IntArray, size: Size) -> Array:
        """The grey levels of one world, from its `_passing` viewpoint."""
        if self.lifelike:
            grey = self.lifelike.on_event_pixels(self.worlds, self._passing, int(only[0]), size)
        else:
            scene = self.worlds, self._passing, only, size
            grey = render_frames(*scene, ("grey",), library=self._library)["grey"][0]
        return grey[:, :, 0]

    def _watch(self, only: IntArray) -> Events:
        index, times = int(only[0]), self._passing["time"]
        camera, moments = self.cameras[index], self._moments(only, self._new[index])
        return join(camera.step(self._frame(only, camera.size), times[index]) for _ in moments)
