"""The office, the giver, the paddle and the robot's own arm, as the eye sees them."""

import math
from functools import cached_property

import numpy as np

from taugym.core.arrays import Array, IntArray, Record, record_type
from taugym.jit.compiled import kernel, subroutine
from taugym.jit.vectors import moved
from taugym.robots.eye import EYE
from taugym.sim.handover.gestures import paddle_at
from taugym.sim.handover.giver import draw_giver, pose_giver
from taugym.sim.handover.layout import MOVING, ROOT_HEIGHT, SHAPES, WALKERS, Paint
from taugym.sim.handover.robot_arm import draw_robot_arm, hand_at, pose_robot_arm
from taugym.sim.handover.room import (
    CROSSING,
    draw_crossings,
    furnish_room,
    paint_room,
    pose_crossings,
)
from taugym.sim.pedestrians import PERSON
from taugym.sim.render.view import VIEWPOINT
from taugym.sim.worlds.build import add_limb, enclose, enclose_all
from taugym.sim.worlds.materials import dress_people
from taugym.sim.worlds.model import GROUP_SIZE, Surface, World, Worlds, allocate, world_at

_ORIGIN, _UP = (0.0, 0.0, 0.0), (0.0, 0.0, 1.0)
_CAST = record_type(giver=PERSON, walkers=(PERSON, WALKERS), crossings=(CROSSING, WALKERS + 1))


@kernel
def _build(worlds: Worlds, casts: Array, index: int, seed: int, texture: int) -> None:
    world, cast = world_at(worlds, index), casts[index]
    paint_room(world, seed, texture)
    dress_people(world, texture)
    world.setting.shape_count = 0
    for _ in range(MOVING):
        add_limb(world, _ORIGIN, _ORIGIN, 0.0, Surface.HIDDEN.value)
    draw_giver(world, cast.giver)
    draw_robot_arm(world)
    draw_crossings(world, cast.walkers, cast.crossings)
    furnish_room(world)
    enclose_all(world)


@subroutine
def pose_all(world: World, cast: Record, script: Record, robot: Record, time: float) -> None:
    paddle = moved(paddle_at(script, time)[0], _UP, ROOT_HEIGHT)
    pose_giver(world, cast.giver, paddle, script.tremor[0].phase)
    pose_robot_arm(world, hand_at(robot, time))
    pose_crossings(world, cast.walkers, cast.crossings, time)


@kernel
def _pose(
    worlds: Worlds, casts: Array, scripts: Array, robots: Array, index: int, time: float
) -> None:
    world = world_at(worlds, index)
    pose_all(world, casts[index], scripts[index], robots[index], time)
    for group in range(MOVING // GROUP_SIZE):
        enclose(world, group)


class Scene:
    """One room for each script. `viewpoints` hold the time of each one's latest reading.

    A room is built only once something looks at it, which the ideal tracker never does.
    """

    def __init__(self, scripts: Array, robots: Array, texture: int) -> None:
        count, self.scripts, self.robots, self._texture = len(scripts), scripts, robots, texture
        self._seeds, self._built = np.zeros(count, np.int64), np.zeros(count, bool)
        self.viewpoints = np.zeros(count, VIEWPOINT)
        self.viewpoints["position"] = np.add(EYE.position, (0, 0, ROOT_HEIGHT))
        self.viewpoints["spread"] = math.tan(EYE.camera.fov / 2)
        for name, angle in zip(("roll", "pitch", "yaw"), EYE.angles, strict=True):
            self.viewpoints[name] = angle

    @cached_property
    def worlds(self) -> Worlds:
        return allocate(len(self.scripts), SHAPES, 1, max(Paint) + 1)

    @cached_property
    def casts(self) -> Array:
        return np.zeros(len(self.scripts), _CAST)

    def rebuild(self, ids: IntArray, seeds: IntArray) -> None:
        self._seeds[ids], self._built[ids] = seeds, False

    def pose(self, index: int, time: float) -> None:
        if not self._built[index]:
            _build(self.worlds, self.casts, index, self._seeds[index], self._texture)
            self._built[index] = True
        _pose(self.worlds, self.casts, self.scripts, self.robots, index, time)
