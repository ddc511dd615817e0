"""A batch of simulated Jackals, each in a world of its own."""

import math
from collections.abc import Collection

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.camera import MOUNT_HEIGHT, Camera
from taugym.core.compiled import kernel
from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.rig import Reading
from taugym.core.robot import CONTROL_PERIOD
from taugym.core.threads import spread
from taugym.core.vectors import read, write
from taugym.sim.body import BODY, follow_route
from taugym.sim.footprints import clearance
from taugym.sim.render.cells import render_cells
from taugym.sim.render.frames import CHANNELS, render_frames
from taugym.sim.render.view import VIEWPOINT
from taugym.sim.unicycle import drive
from taugym.sim.worlds.model import Worlds, world_at
from taugym.sim.worlds.scenery import Scenery

_SHAPES_A_THREAD = 6000  # with less than this to draw, waking a thread costs more than it saves


@kernel
def _put_at_start(worlds: Worlds, bodies: Array, ids: IntArray, speed: float, posed: bool) -> int:
    """Returns the first robot that starts inside something, or -1."""
    for index in ids:
        world, body = world_at(worlds, index), bodies[index]
        body.x, body.y, body.heading = read(world.setting.start)
        body.speed, body.turn_rate, body.steps, body.segment, body.along = speed, 0.0, 0, 0, 0.0
        body.clearance = clearance(world, body.x, body.y, body.heading)
        body.collided = body.clearance == 0.0
        follow_route(world, body, posed)
        if body.collided:
            return int(index)
    return -1


@kernel
def _sense(
    bodies: Array,
    viewpoints: Array,
    ids: IntArray,
    spread: float,
    elapsed: FloatArray,
    velocity: FloatArray,
) -> None:
    for row in range(len(ids)):
        body, viewpoint = bodies[ids[row]], viewpoints[ids[row]]
        write(viewpoint.position, (body.x, body.y, MOUNT_HEIGHT))
        viewpoint.yaw, viewpoint.spread = body.heading, spread
        viewpoint.time = body.steps * CONTROL_PERIOD
        elapsed[row, 0] = CONTROL_PERIOD if body.steps else 0.0
        velocity[row, 0], velocity[row, 1] = body.speed, body.turn_rate


class SimulatedRig:
    """The `Rig` protocol in simulation. `bodies` and `worlds` are the ground truth."""

    def __init__(
        self, scenery: Scenery, count: int, camera: Camera, channels: Collection[str], threads: int
    ) -> None:
        self.worlds = scenery.allocate(count)
        self.bodies = np.zeros(count, BODY)
        self.viewpoints = np.zeros(count, VIEWPOINT)
        self._scenery, self._camera, self._threads = scenery, camera, threads
        self._spread, self._aspect = math.tan(camera.fov / 2), camera.size[0] / camera.size[1]
        self._frames = [name for name in channels if name in CHANNELS]
        self._wants_cells = "cell_depth" in channels

    def reset(
        self, ids: IntArray, seeds: IntArray, speed: float, poses: FloatArray | None = None
    ) -> None:
        """Build each robot's world from its seed, and start it there at `speed`."""
        self._scenery.rebuild(self.worlds, ids, seeds)
        if poses is not None:
            self.worlds.settings["start"][ids] = poses
        stuck = _put_at_start(self.worlds, self.bodies, ids, speed, poses is not None)
        if stuck >= 0:
            x, y, _ = self.worlds.settings["start"][stuck]
            raise UsageError(
                f"The robot would start inside an obstacle, at ({x:g}, {y:g}). "
                "It needs a free 0.508 × 0.430 m there: move the start."
            )

    def command(self, ids: IntArray, velocity: FloatArray) -> None:
        drive(self.worlds, self.bodies, ids, velocity)

    def read(self, ids: IntArray) -> Reading:
        count = len(ids)
        elapsed, velocity = np.empty((count, 1), np.float32), np.empty((count, 2), np.float32)
        _sense(self.bodies, self.viewpoints, ids, self._spread, elapsed, velocity)
        channels = self.photograph(ids, self._camera.size, self._frames) if self._frames else {}
        if self._wants_cells:
            depth = channels["cell_depth"] = np.empty((count, ROWS, COLUMNS), np.float32)
            fill = channels["cell_fill"] = np.empty((count, ROWS, COLUMNS), np.float32)
            parts = min(
                self._threads, count, count * self.worlds.shapes.shape[1] // _SHAPES_A_THREAD
            )
            scene = self.worlds, self.viewpoints, ids
            spread(render_cells, count, parts, *scene, self._aspect, depth, fill)
        return Reading(elapsed, velocity, channels)

    def photograph(
        self, ids: IntArray, size: tuple[int, int], channels: Collection[str]
    ) -> dict[str, Array]:
        """Frames of any size, from where the cameras were at the last reading."""
        return render_frames(
            self.worlds, self.viewpoints, ids, size, channels, RANGE, self._threads
        )

    def close(self) -> None:
        """Nothing is held open."""
