"""A batch of simulated iCubs, each facing a person who offers a paddle."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, record_type
from taugym.core.rig import Reading
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import kernel
from taugym.jit.rng import normal, reseed, uniform
from taugym.jit.vectors import read
from taugym.robots import arm
from taugym.robots.blind_spot import hidden_shares
from taugym.robots.eye import EYE
from taugym.sim.event_sensor import EventSensor
from taugym.sim.handover.gestures import SCRIPT, trace
from taugym.sim.handover.motions import Motion
from taugym.sim.handover.scene import Scene
from taugym.sim.render.frames import render_frames
from taugym.sim.worlds.materials import ROBOT_STREAM

SUBSTEPS = 10
SUBSTEP = CONTROL_PERIOD / SUBSTEPS
_REMEMBERED = round(arm.MAX_DELAY / CONTROL_PERIOD) + 2
_MOMENTS = np.arange(1 - SUBSTEPS, 1) * SUBSTEP  # of a step, back from its end
_NOISE_MEMORY = 0.97  # from one substep to the next
_HIDDEN_NOISE = 12.0  # times the cube of the share of the rim that the arm hides
_FUTURE = np.arange(1, 121) * 0.025  # the seconds ahead that an oracle is shown
_SETTINGS_STREAM = 2**33  # beyond those of the world and its people

ROBOT = record_type(
    rng=np.uint64,
    steps=np.int64,
    commands=(np.float64, (_REMEMBERED, 4)),  # velocity and grasp, by step
    planned=(np.float64, 6),  # position and velocity, as the motion controller wants them
    hand=(np.float64, (SUBSTEPS, 6)),  # and as they were through the last step
    closed_at=np.int64,  # the substep at which the hand closed, or -1
    misreading=(np.float64, 3),
    settings=(
        np.float64,
        4,
    ),  # this episode's, in the order of `Ranges`, and then its motion's luck
)
_DELAY, _HAND_SPEED, _CIRCLE_NOISE, _LUCK = range(4)


class Ranges(NamedTuple):
    """The least and the most of what each episode draws."""

    delay: tuple[float, float] = 0.1, 0.1
    hand_speed: tuple[float, float] = arm.MAX_SPEED, arm.MAX_SPEED
    circle_noise: tuple[float, float] = 0.0, 0.0


class Limbs(Protocol):
    """Arms with dynamics of their own, which try to follow the planned hand."""

    def reset(self, index: int, hand_speed: float) -> None: ...

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        """Replace one step's planned positions and velocities with those that were reached."""

    def close(self) -> None: ...


@kernel
def _rest(robots: Array, ids: IntArray, seeds: IntArray, ranges: FloatArray) -> None:
    for row in range(len(ids)):
        robot = robots[ids[row]]
        reseed(robot, seeds[row], _SETTINGS_STREAM)
        for index in range(len(ranges)):
            robot.settings[index] = uniform(robot, ranges[index, 0], ranges[index, 1])
        reseed(robot, seeds[row], ROBOT_STREAM)
        robot.steps, robot.closed_at = 0, -1
        for axis in range(3):
            robot.planned[axis], robot.planned[axis + 3] = arm.REST[axis], 0.0
            robot.hand[:, axis], robot.hand[:, axis + 3] = arm.REST[axis], 0.0
            robot.misreading[axis] = normal(robot)


@kernel
def _move(robots: Array, ids: IntArray, commands: FloatArray) -> None:
    for row in range(len(ids)):
        robot = robots[ids[row]]
        late = round(robot.settings[_DELAY] / SUBSTEP)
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
def _misread(robots: Array, ids: IntArray, hidden: FloatArray, circles: FloatArray) -> None:
    """Errors that drift and grow as the event tracker's do, and are half as large in the radius."""
    fresh = math.sqrt(1.0 - _NOISE_MEMORY**2)
    for row in range(len(ids)):
        robot = robots[ids[row]]
        pixels = robot.settings[_CIRCLE_NOISE] * (1.0 + _HIDDEN_NOISE * hidden[row] ** 3)
        for substep in range(SUBSTEPS):
            for part in range(3):
                error = _NOISE_MEMORY * robot.misreading[part] + fresh * normal(robot)
                robot.misreading[part] = error
                circles[row, substep, part] += error * (pixels / 2 if part == 2 else pixels)


class HandoverRig:
    """Its readings have the `hand`, its `limits`, the true `circles`, and any sensor's `events`."""

    def __init__(self, count: int, motion: Motion, texture: int, ranges: Ranges) -> None:
        self.scripts, self.robots = np.zeros(count, SCRIPT), np.zeros(count, ROBOT)
        self.scene, self._motion = Scene(self.scripts, self.robots, texture), motion
        self._ranges, self.shows_future = np.array([*ranges, (0, 1)], float), False
        self.event_sensor: EventSensor | None = None
        self.limbs: Limbs | None = None

    def reset(self, ids: IntArray, seeds: IntArray) -> None:
        _rest(self.robots, ids, seeds, self._ranges)
        self._motion.write(self.scripts, ids, seeds, self.robots["settings"][ids, _LUCK])
        self.scene.rebuild(ids, seeds)
        if self.event_sensor:
            self.event_sensor.restart(ids, seeds)
        if self.limbs:
            for index, speed in zip(ids.tolist(), self.hand_speeds(ids).tolist(), strict=True):
                self.limbs.reset(index, speed)

    def hand_speeds(self, ids: IntArray) -> FloatArray:
        speeds: FloatArray = self.robots["settings"][ids, _HAND_SPEED]
        return speeds

    def command(self, ids: IntArray, velocity: FloatArray) -> None:
        """The hand's velocity, then the grasp."""
        _move(self.robots, ids, velocity)
        if self.limbs:
            self.limbs.follow(ids, self.robots["hand"])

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
        limits = self.robots["settings"][ids, :_CIRCLE_NOISE]
        channels = {"hand": hand, "limits": limits, "target_px": circles[:, -1].copy()}
        if self._ranges[_CIRCLE_NOISE, 1]:
            hidden_shares(
                EYE.blind_spots(hand), channels["target_px"], hidden := np.empty(len(ids))
            )
            _misread(self.robots, ids, hidden, circles)
        channels |= {"circles": circles, "circle_times": times}
        if self.shows_future:
            later = now[:, None] + _FUTURE
            channels |= {"future": EYE.circles(self.paddles(ids, later)), "future_times": later}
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
