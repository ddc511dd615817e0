"""The eye's event camera. The eye is still, so each tile gets only the frames that it needs."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, Record
from taugym.core.timing import CONTROL_PERIOD
from taugym.events import Emulator, EventCamera, Events, Size
from taugym.events.tiles import AREA, as_tiles, blank_frames
from taugym.jit.compiled import inline, kernel
from taugym.robots.eye import EYE
from taugym.sim.event_sensor import EventSensor, frames_for
from taugym.sim.handover.layout import BLADE, MOVING, SHAPES
from taugym.sim.handover.scene import Scene, pose_all
from taugym.sim.render import redraw
from taugym.sim.render.shading import FAR
from taugym.sim.render.view import View, view_from
from taugym.sim.worlds.model import SHAPE, Worlds, world_at

_WIDTH, _HEIGHT = EYE.camera.size
_TILES, _EVERY_BLOCK = _WIDTH * _HEIGHT // AREA, 0xFFFF
_PADDLE_FRAMES = frames_for(0, CONTROL_PERIOD)  # at the least, since it trembles
_MOST_FRAMES = 100  # in a step, for a replayed track that jumps
_STRIDE = 1.5  # pixels that anything else may move from one frame to the next
_MOST_SHOTS = 0.35  # a frame, since a pixel gives at most one in each


@inline
def _view(viewpoint: Record) -> View:
    return view_from(viewpoint, _WIDTH, _HEIGHT, _WIDTH / _HEIGHT, FAR)


@kernel
def _plan(arrays: Any, viewpoints: Array, index: int, earlier: Array, lists: Any) -> None:
    """For a world that is posed as at the step's end."""
    world, view = world_at(Worlds(*arrays), index), _view(viewpoints[index])
    plan = redraw.Plan(*lists)
    redraw.measure_moves(world, view, earlier, plan)
    for move in plan.moves:
        move.frames = min(math.ceil(move.pixels / _STRIDE), _MOST_FRAMES)
    blade = plan.moves[BLADE]
    blade.frames = min(max(round(blade.pixels), _PADDLE_FRAMES), _MOST_FRAMES)
    redraw.list_shapes(world, view, plan)


@kernel
def _film(
    arrays: Any, scene: Any, index: int, lists: Any, times: FloatArray, latest: Any, frames: Any
) -> None:
    """Fill in each tile's `frames`, at some of the `times`, as evenly spread as those allow."""
    (viewpoints, casts, scripts, robots), (grey, covered) = scene, latest
    world, view = world_at(Worlds(*arrays), index), _view(viewpoints[index])
    plan, (levels, firsts, offsets_us), moments = redraw.Plan(*lists), frames, len(times) - 1
    for moment in range(1, moments + 1):
        pose_all(world, casts[index], scripts[index], robots[index], times[moment])
        redraw.follow_moves(world, view, plan)
        offset_us = round(times[moment] * 1e6) - round(times[0] * 1e6)
        for tile in range(_TILES):
            count = firsts[tile + 1] - firsts[tile]
            done, overdue = divmod(moment * count, moments)
            if overdue >= count:  # an earlier moment made that frame
                continue
            if plan.frames[tile]:
                covered[tile] = redraw.draw(world, view, plan, tile, covered[tile], grey[tile])
            frame = firsts[tile] + done - 1
            offsets_us[frame] = offset_us
            for pixel in range(AREA):
                levels[frame, 0, pixel] = grey[tile, pixel]


class EyeSensor(EventSensor):
    """taugym's emulator takes frames by the tile, and any other takes whole ones."""

    def __init__(self, scene: Scene, make_camera: Callable[[int], Emulator], threads: int) -> None:
        super().__init__(scene.worlds, scene.viewpoints, make_camera, threads)
        count, self._scene, self._casts = len(scene.scripts), scene, scene.casts
        # As at the latest reading: the shapes that can move, the image, and their blocks in it.
        self._shapes = np.zeros((count, MOVING), SHAPE)
        self.tiles: ByteArray = np.zeros((count, _TILES, AREA), np.uint8)
        self._covered = np.zeros((count, _TILES), np.int64)

    def _planned(self, index: int) -> tuple[redraw.Plan, FloatArray]:
        """The step's plan, and its start followed by the times of its busiest tile's frames."""
        start, end = self._passing["time"][index], self._viewpoints["time"][index]
        self._scene.pose(index, end)
        plan, count = redraw.new_plan(SHAPES, MOVING, _TILES), 1
        if not self._new[index]:
            _plan(self.worlds[:], self._viewpoints, index, self._shapes[index], plan[:])
            count = max(plan.frames.max(), _PADDLE_FRAMES)
        self._shapes.view(np.uint8)[index] = self.worlds.shapes[index, :MOVING].view(np.uint8)
        return plan, np.linspace(start, end, count + 1)

    def _moments(self, only: IntArray, first: bool) -> Iterator[None]:
        index = int(only[0])
        for time in self._planned(index)[1][1:].tolist():
            self._scene.pose(index, time)
            self._passing["time"][index] = time
            yield

    def _frame(self, only: IntArray, size: Size) -> ByteArray:
        grey = super()._frame(only, size)
        self.tiles[only], self._covered[only] = as_tiles(grey), _EVERY_BLOCK
        return grey

    def _watch(self, only: IntArray) -> Events:
        camera = self.cameras[index := int(only[0])]
        if self._new[index] or not isinstance(camera, EventCamera):
            return super()._watch(only)
        plan, times = self._planned(index)
        least = math.ceil(camera.model.shot_noise_rate_hz * CONTROL_PERIOD / _MOST_SHOTS)
        frames = blank_frames(plan.frames.clip(min(max(least, 1), len(times) - 1)))
        scene = self._viewpoints, self._casts, self._scene.scripts, self._scene.robots
        latest = self.tiles[index], self._covered[index]
        _film(self.worlds[:], scene, index, plan[:], times, latest, frames[:])
        self._passing["time"][index] = times[-1]
        return camera.step_tiles(frames, times[-1])
