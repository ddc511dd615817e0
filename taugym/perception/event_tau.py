"""The τ grid from events: a memory, and a small network that reads depth from it."""

from pathlib import Path

import numpy as np
from gymnasium.spaces import Box

from taugym.assets import MODELS
from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, Observation
from taugym.core.camera import MOUNT_HEIGHT, Camera
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.events import Events
from taugym.jit.threads import spread_rows
from taugym.perception.exported import ExportedNetwork
from taugym.perception.memory import SHIPPED_ATTENTION, EventMemory, ExportedAttention
from taugym.perception.reframing import Reframing

ABOUT_KEY, RUN_FILE, MEMORY_SIZE = "events", "events.onnx", (80, 60)
_COARSEST = 0.75  # a sensor's pixels to the radian, over the network's


def attention_beside(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-attention")


def as_levels(state: FloatArray) -> ByteArray:
    """Memories (..., C, H, W) as they are observed: uint8 with channels last."""
    return np.moveaxis((state * 255 + 0.5).astype(np.uint8), -3, -1)


class EventNetwork(ExportedNetwork):
    """An exported model, the one in a training run's folder, or the one shipped for a memory."""

    def __init__(self, source: Path | str) -> None:
        path = source if isinstance(source, Path) else MODELS / f"events-{source}.onnx"
        super().__init__(path / RUN_FILE if path.is_dir() else path)
        about = self._about(ABOUT_KEY, "events")
        self.memory: str = about["memory"]
        self.view = Camera(tuple(about["size"]), about["fov"])
        self._attention = (
            ExportedAttention(attention_beside(self.path))
            if self.memory == "mesa"
            else SHIPPED_ATTENTION
        )

    def new_memory(self) -> EventMemory:
        return EventMemory(
            self.memory, self.view.size, shrink_to=MEMORY_SIZE, attention=self._attention
        )

    def __call__(self, memory: ByteArray, velocity: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Depth and confidence, from one observed memory and the speed and turn rate."""
        inputs = {"memory": memory[None], "velocity": velocity[None]}
        depth, confidence = self._session.run(None, inputs)
        return depth[0], confidence[0]


def _nearest_pixels(count: int, view_count: int, zoom: float) -> Array:
    """For each of a sensor's columns or rows, the view's that it stands for, or -1."""
    wanted = np.floor((np.arange(view_count) + 0.5 - view_count / 2) / zoom + count / 2).astype(int)
    inside, table = (wanted >= 0) & (wanted < count), np.full(count, -1)
    table[wanted[inside]] = np.flatnonzero(inside)
    return table


class EventTau:
    """The `Perception` protocol on events. It also observes the `memory`.

    Of a finer or wider sensor it keeps the pixels nearest to those that the network was trained
    on, so that events come as densely as the network expects.
    """

    channels, needs_floor, threads = ("events",), True, 1

    def __init__(self, sensor: Camera, model: Path | None = None, memory: str = "") -> None:
        self._network = network = EventNetwork(model or memory or "mesa")
        view, self._shape = network.view, sensor.grid_size[::-1]
        self.trained_height = None if model else MOUNT_HEIGHT
        if memory and network.memory != memory:
            raise UsageError(f"{network.path} reads memory={network.memory}, not {memory}.")
        if sensor.yaw and not model:
            raise UsageError("The shipped events network knows only a camera_yaw of 0.")
        if sensor.focal < _COARSEST * view.focal:
            raise UsageError(
                f"The sensor has {sensor.focal:.0f} pixels to the radian, and the model needs "
                f"{_COARSEST * view.focal:.0f}. Raise sensor_size, or train a model on this sensor."
            )
        self._reframing, self._same_pixels = Reframing(sensor, view), sensor == view
        self._tables = [
            _nearest_pixels(*sides, view.focal / sensor.focal)
            for sides in zip(sensor.size, view.size, strict=True)
        ]
        self._memories = {0: network.new_memory()}
        self.memory_shape = *MEMORY_SIZE[::-1], self._memories[0].shape[0]
        self.spaces = {"memory": Box(0, 255, self.memory_shape, np.uint8)}

    def _in_view(self, events: Events) -> Events:
        if self._same_pixels:
            return events
        x, y = self._tables[0][events["x"]], self._tables[1][events["y"]]
        kept = np.flatnonzero((x >= 0) & (y >= 0))
        events = events.take(kept)
        events["x"], events["y"] = x[kept], y[kept]
        return events

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        ttt, confidence = np.zeros((2, len(ids), *self._shape), np.float32)
        levels = np.zeros((len(ids), *self.memory_shape), np.uint8)
        events, clocks = reading.channels["events"], reading.channels["event_clock"].tolist()

        for index in set(ids.tolist()) - self._memories.keys():
            self._memories[index] = self._network.new_memory()

        def fill(row: int) -> None:
            memory, velocity = self._memories[ids[row]], reading.velocity[row]
            if reading.elapsed[row, 0] == 0:
                memory.reset(clocks[row])
                return
            levels[row] = as_levels(memory.step(self._in_view(events[row]), clocks[row]))
            if len(events[row]):  # a silent sensor shows nothing, which is not open space
                found = self._network(levels[row], velocity)
                ttt[row], confidence[row] = self._reframing.tau_grid(*found, velocity[0])

        spread_rows(fill, len(ids), self.threads)
        return {"ttt": ttt, "confidence": confidence, "memory": levels}
