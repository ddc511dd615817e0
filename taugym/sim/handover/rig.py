"""A batch of simulated iCubs, each facing a person who offers a paddle."""

import math
from typing import Protocol

import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, record_type
from taugym.core.rig import Reading
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import kernel
from taugym.jit.rng import normal, reseed
from taugym.jit.vectors import read
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.event_sensor import EventSensor
from taugym.sim.handover.gestures import SCRIPT, trace, write_scripts
from taugym.sim.handover.scene import Scene
from taugym.sim.render.frames import render_frames
from taugym.sim.worlds.materials import ROBOT_STREAM

SUBSTEPS, MAX_DELAY = 10, 1.0
SUBSTEP = CONTROL_PERIOD / SUBSTEPS
_REMEMBERED = round(MAX_DELAY / CONTROL_PERIOD) + 2
_MOMENTS = np.arange(1 - SUBSTEPS, 1) * SUBSTEP  # of a step, back from its end
_NOISE_MEMORY = 0.9  # from one substep to the next

ROBOT = record_type(
    rng=np.uint64,
    steps=np.int64,
    commands=(np.float64, (_REMEMBERED, 4)),  # velocity and grasp, by step
    planned=(np.float64, 6),  # position and velocity, as the motion controller wants them
    hand=(np.float64, (SUBSTEPS, 6)),  # and as they were through the last step
    closed_at=np.int64,  # the substep at which the hand closed, or -1
    misreading=(np.float64, 3),
)


class Limbs(Protocol):
    """Arms with dynamics of their own, which try to follow the planned hand."""

    def reset(self, index: int) -> None: ...

    def follow(self, index: int, hand: FloatArray) -> None:
        """Replace one step's planned positions and velocities with those that were reached."""

    def close(self) -> None: ...


@kernel
def _rest(robots: Array, ids: IntArray, seeds: IntArray) -> None:
    for row in range(len(ids)):
        robot = robots[ids[row]]
        reseed(robot, seeds[row], ROBOT_STREAM)
        robot.steps, robot.closed_at = 0, -1
        for axis in range(3):
            robot.planned[axis], robot.planned[axis + 3] = arm.REST[axis], 0.0
            robot.hand[:, axis], robot.hand[:, axis + 3] = arm.REST[axis], 0.0
            robot.misreading[axis] = normal(robot)


@kernel
def _move(robots: Array, ids: IntArray, commands: FloatArray, late: int) -> None:
    """Each command takes effect `late` substeps after it was given."""
    for row in range(len(ids)):
        robot = robots[ids[row]]
        for part in range(4):
            robot.commands[robot.steps % _REMEMBERED, part] = commands[row, part]
        robot.closed_at = -1
        for substep in range(SUBSTEPS):
            step = (robot.steps * SUBSTEPS + substep - late) // SUBSTEPS
            command = robot.commands[step % _REMEMBERED]
            arm.glide(robot.planned, read(command) if step >= 0 else (0.0, 0.0, 0.0), SUBSTEP)
            for part in range(6):
                robot.hand[substep, part] = robot.planned[part]
            if step >= 0 and command[3] > arm.GRASPING and robot.closed_at < 0:
                robot.closed_at = substep
        robot.steps += 1


@kernel
def _misread(robots: Array, ids: IntArray, pixels: float, circles: FloatArray) -> None:
    """Errors that drift as a tracker's do, and are half as large in the radius."""
    fresh = math.sqrt(1.0 - _NOISE_MEMORY**2)
    for row in range(len(ids)):
        robot = robots[ids[row]]
        for substep in range(SUBSTEPS):
            for part in range(3):
                error = _NOISE_MEMORY * robot.misreading[part] + fresh * normal(robot)
                robot.misreading[part] = error
                circles[row, substep, part] += error * (pixels / 2 if part == 2 else pixels)


class HandoverRig:
    """Its readings have the `hand`, the ground-truth `circles`, and `events` if it has a sensor."""

    def __init__(
        self, count: int, periodic: bool, texture: int, delay: float, circle_noise: float
    ) -> None:
        self.scripts, self.robots = np.zeros(count, SCRIPT), np.zeros(count, ROBOT)
        self.scene, self._periodic = Scene(self.scripts, self.robots, texture), periodic
        self._late, self._circle_noise = round(delay / SUBSTEP), circle_noise
        self.event_sensor: EventSensor | None = None
        self.limbs: Limbs | None = None

    def reset(self, ids: IntArray, seeds: IntArray) -> None:
        write_scripts(self.scripts, ids, seeds, self._periodic)
        self.scene.rebuild(ids, seeds)
        _rest(self.robots, ids, seeds)
        if self.event_sensor:
            self.event_sensor.restart(ids, seeds)
        if self.limbs:
            for index in ids.tolist():
                self.limbs.reset(index)

    def command(self, ids: IntArray, velocity: FloatArray) -> None:
        """The hand's velocity, then the grasp."""
        _move(self.robots, ids, velocity, self._late)
        if self.limbs:
            for index in ids.tolist():
                self.limbs.follow(index, self.robots["hand"][index])

    def paddles(self, ids: IntArray, times: FloatArray) -> FloatArray:
        places = np.empty((*times.shape, 3))
        trace(self.scripts, ids, times, places)
        return places

    def read(self, ids: IntArray) -> Reading:
        steps = self.robots["steps"][ids]
        self.scene.viewpoints["time"][ids] = now = steps * CONTROL_PERIOD
        times = now[:, None] + _MOMENTS
        circles = EYE.circles(self.paddles(ids, times))
        hand = self.robots["hand"][ids, -1].astype(np.float32)
        channels = {"hand": hand, "target_px": circles[:, -1].copy()}
        if self._circle_noise:
            _misread(self.robots, ids, self._circle_noise, circles)
        channels |= {"circles": circles, "circle_times": times}
        if self.event_sensor:
            channels |= self.event_sensor.read(ids)
        elapsed = np.float32(CONTROL_PERIOD) * (steps[:, None] > 0)
        return Reading(elapsed, np.zeros((len(ids), 2), np.float32), channels)

    def photograph(self, index: int, size: tuple[int, int]) -> ByteArray:
        scene = self.scene
        scene.pose(index, scene.viewpoints["time"][index])
        frames = render_frames(scene.worlds, scene.viewpoints, np.array([index]), size, ["image"])
        image: ByteArray = frames["image"][0]
        return image

    def close(self) -> None:
        if self.limbs:
            self.limbs.close()
