"""Event cameras on driving robots, which move smoothly from one control step to the next."""

import math
from collections.abc import Callable, Iterator

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.events import Emulator
from taugym.jit.compiled import inline, kernel
from taugym.jit.vectors import between, moved, oriented, read, within
from taugym.sim.event_sensor import LEAST_RATE, EventSensor, frames_for
from taugym.sim.meshes.library import Library
from taugym.sim.pedestrians import pose_pedestrian
from taugym.sim.render.frames import render_frames
from taugym.sim.render.view import LEVEL_LABEL, NEAR
from taugym.sim.worlds.model import Worlds, shapes_of, world_at

_MOST_SWEEP = 8  # image widths a second; only what brushes the lens moves faster
_SURVEY_WIDTH, _FASTEST_LIMB, _FASTEST_LEAF = 32, 3.0, 0.15


@kernel
def _largest_shift(
    depth: FloatArray, labels: Array, viewpoints: Array, earlier: Array, index: int, wind: float
) -> float:
    """The furthest that anything in view has moved since the earlier viewpoint, in image widths."""
    now, then, (height, width) = viewpoints[index], earlier[index], depth.shape
    axes = oriented(now.roll, now.pitch, now.yaw)
    old_axes = oriented(then.roll, then.pitch, then.yaw)
    travel, largest = between(read(then.position), read(now.position)), 0.0
    for row in range(height):
        for column in range(width):
            left = now.spread * (width - 1 - 2 * column) / width
            up = now.spread * (height - 1 - 2 * row) / width
            ray = moved(moved(axes[0], axes[1], left), axes[2], up)
            ahead, was_left, was_up = within(old_axes, moved(travel, ray, depth[row, column] + 0.0))
            ahead = max(ahead, NEAR)
            own_speed = _FASTEST_LIMB if 0 < labels[row, column] < LEVEL_LABEL else wind
            shift = math.hypot(was_left / ahead - left, was_up / ahead - up)
            largest = max(largest, shift + own_speed * (now.time - then.time) / ahead)
    return float(largest / (2 * now.spread))


@inline
def _part_way(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1.0 - share)  # exactly `end` at a share of 1


@kernel
def _view_between(starts: Array, ends: Array, index: int, share: float, passing: Array) -> None:
    start, end, out = starts[index], ends[index], passing[index]
    for axis in range(3):
        out.position[axis] = _part_way(start.position[axis], end.position[axis], share)
    turn = (end.yaw - start.yaw + math.pi) % math.tau - math.pi
    out.yaw, out.time = end.yaw - turn * (1.0 - share), _part_way(start.time, end.time, share)
    out.roll = _part_way(start.roll, end.roll, share)
    out.pitch = _part_way(start.pitch, end.pitch, share)
    out.spread = end.spread


@kernel
def _pose_between(
    worlds: Worlds, index: int, start: Array, end: Array, share: float, scratch: Array
) -> None:
    world = world_at(worlds, index)
    for number in range(world.setting.people):
        then, now, person = start[number], end[number], scratch[number]
        person.x, person.y = _part_way(then.x, now.x, share), _part_way(then.y, now.y, share)
        person.heading = _part_way(then.heading, now.heading, share)
        person.speed = _part_way(then.speed, now.speed, share)
        person.stride = _part_way(then.stride, now.stride, share)
        pose_pedestrian(world, person)


class OnboardEventSensor(EventSensor):
    follows_motion = True  # or else it takes the least rate of frames
    least_rate = LEAST_RATE

    def __init__(
        self,
        worlds: Worlds,
        viewpoints: Array,
        people: Callable[[int], Array],
        make_camera: Callable[[int], Emulator],
        threads: int,
        library: Library,
    ) -> None:
        super().__init__(worlds, viewpoints, make_camera, threads, library)
        self._people, self._earlier = people, viewpoints.copy()
        self._earlier_people: dict[int, Array] = {}
        self._wind: dict[int, float] = {}

    def frame_count(self, only: IntArray) -> int:
        """How many frames one robot needs since its last reading."""
        index = int(only[0])
        seconds = self._viewpoints["time"][index] - self._earlier["time"][index]
        if not self.follows_motion:
            return frames_for(0, seconds, self.least_rate)
        width, height = self.cameras[index].size
        size = _SURVEY_WIDTH, max(round(_SURVEY_WIDTH * height / width), 1)
        survey = render_frames(
            self.worlds, self._viewpoints, only, size, ("depth", "labels"), library=self._library
        )
        scene = survey["depth"][0], survey["labels"][0], self._viewpoints, self._earlier
        shift = min(_largest_shift(*scene, index, self._wind[index]), _MOST_SWEEP * seconds)
        return frames_for(shift * width, seconds, self.least_rate)

    def _moments(self, only: IntArray, first: bool) -> Iterator[None]:
        index = int(only[0])
        people = self._people(index)
        if first:
            self._wind[index] = _FASTEST_LEAF * bool(shapes_of(self.worlds, index)["sway"].any())
        count, scratch = 1 if first else self.frame_count(only), people.copy()
        for frame in range(1, count + 1):
            _view_between(self._earlier, self._viewpoints, index, frame / count, self._passing)
            if people.size and not first:
                earlier = self._earlier_people[index]
                _pose_between(self.worlds, index, earlier, people, frame / count, scratch)
            yield
        self._earlier[index], self._earlier_people[index] = self._viewpoints[index], people.copy()
