"""The room, the person and the paddle, as the eye sees them."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.events import Emulator
from taugym.jit.compiled import kernel
from taugym.jit.rng import chance, uniform
from taugym.jit.vectors import cross, moved, read, scaled, unit, upright
from taugym.robots.eye import EYE
from taugym.sim.event_sensor import EventSensor, frames_for
from taugym.sim.handover.gestures import paddle_at, trace
from taugym.sim.pedestrians import PERSON, STRIDE, draw_appearance, pose_pedestrian, reach_right_arm
from taugym.sim.render.view import VIEWPOINT
from taugym.sim.worlds.build import (
    add_limb,
    add_plane,
    add_standing,
    enclose_all,
    place,
    place_limb,
)
from taugym.sim.worlds.materials import dress_people, furnish_indoors, paint, vary
from taugym.sim.worlds.model import GROUP_SIZE, Kind, Surface, Worlds, allocate, world_at

ROOT_HEIGHT = 1.0  # the robot stands on a pedestal
_PADDLE, _PADDLE_SURFACE, _PADDLE_LABEL = GROUP_SIZE, Surface.POST.value, 2
_EYE_AXES, _RADIUS, _HANDLE, _MOST_TILT = EYE.axes, EYE.paddle_radius, 0.14, 0.15
_ORIGIN, _UP = (0.0, 0.0, 0.0), (0.0, 0.0, 1.0)


@kernel
def _build(worlds: Worlds, people: Array, ids: IntArray, seeds: IntArray, texture: int) -> None:
    for row in range(len(ids)):
        world, person = world_at(worlds, ids[row]), people[ids[row]]
        setting, rng = world.setting, world.rng
        furnish_indoors(world, seeds[row], texture)
        dress_people(world, texture)
        color = (0.95, 0.95, 0.9) if chance(rng, 0.5) else (0.1, 0.04, 0.04)
        paint(rng, world.materials[_PADDLE_SURFACE], vary(rng, color, 0.05), 0.0, 1.0)
        person.rng, person.heading, person.label = setting.rng, math.pi, 1
        draw_appearance(person)
        setting.shape_count = 0
        for _ in range(GROUP_SIZE):
            add_limb(world, _ORIGIN, _ORIGIN, 0.0, Surface.SKIN.value)
        for surface in (_PADDLE_SURFACE, Surface.SKIN.value + 1, Surface.SKIN.value + 1):
            add_limb(world, _ORIGIN, _ORIGIN, 0.0, surface)  # the blade, its handle and the fist
        world.shapes[_PADDLE].label = _PADDLE_LABEL
        add_plane(world, 0.0, Surface.FLOOR.value)
        wall, turn, size = uniform(rng, 1.8, 3.0), uniform(rng, -0.4, 0.4), (0.1, 20.0, 2.6)
        add_standing(world, Kind.BOX.value, wall, 0.0, turn, size, Surface.LEFT_WALL.value)


@kernel
def _pose(worlds: Worlds, people: Array, scripts: Array, index: int, time: float) -> None:
    """The person steps toward the robot as the paddle goes, and holds it facing the eye."""
    world, person, script = world_at(worlds, index), people[index], scripts[index]
    center = moved(paddle_at(script, time)[0], _UP, ROOT_HEIGHT)
    person.x, person.y = 0.66 + 0.55 * center[0], -0.22 + 0.3 * center[1]
    person.speed, person.stride = 0.6, math.tau * (1.0 - person.x) / (STRIDE * person.height)
    pose_pedestrian(world, person)
    right, down, into = read(_EYE_AXES[0]), read(_EYE_AXES[1]), read(_EYE_AXES[2])
    wobble = script.tremor[0].phase + 4.0 * center[0]
    normal = moved(into, right, _MOST_TILT * math.sin(wobble))
    normal = unit(moved(normal, down, _MOST_TILT * math.cos(1.7 * wobble)))
    across = unit(cross(down, normal))
    axes = across, cross(normal, across), normal
    place(world.shapes[_PADDLE], Kind.CYLINDER.value, center, axes, (_RADIUS, _RADIUS, 0.001))
    outward, behind, left = scaled(axes[1], -1.0), moved(center, normal, 0.012), upright(0.0)[1]
    wrist = moved(moved(behind, outward, _HANDLE), normal, 0.04)
    fist = moved(moved(behind, outward, 0.7 * _HANDLE), normal, 0.025)
    place_limb(world.shapes[_PADDLE + 1], behind, fist, 0.01, left)
    place_limb(world.shapes[_PADDLE + 2], fist, wrist, 0.034, left)
    reach_right_arm(world, person, wrist)
    enclose_all(world)


class Scene:
    """One room for each script. `viewpoints` hold the time of each one's latest reading."""

    def __init__(self, scripts: Array, robots: Array, texture: int) -> None:
        self._robots = robots
        count, self.scripts, self._texture = len(scripts), scripts, texture
        self.worlds = allocate(count, GROUP_SIZE + 5, 1)
        self._people, self.viewpoints = np.zeros(count, PERSON), np.zeros(count, VIEWPOINT)
        self.viewpoints["position"] = np.add(EYE.position, (0, 0, ROOT_HEIGHT))
        self.viewpoints["spread"] = math.tan(EYE.camera.fov / 2)
        for name, angle in zip(("roll", "pitch", "yaw"), EYE.angles, strict=True):
            self.viewpoints[name] = angle

    def rebuild(self, ids: IntArray, seeds: IntArray) -> None:
        _build(self.worlds, self._people, ids, seeds, self._texture)

    def pose(self, index: int, time: float) -> None:
        _pose(self.worlds, self._people, self.scripts, index, time)


class EyeSensor(EventSensor):
    """The eye is still, and nothing in its image moves faster than the paddle's rim."""

    def __init__(self, scene: Scene, make_camera: Callable[[int], Emulator], threads: int) -> None:
        super().__init__(scene.worlds, scene.viewpoints, make_camera, threads)
        self._scene = scene

    def _moments(self, only: IntArray, first: bool) -> Iterator[None]:
        index = int(only[0])
        times = np.array([self._passing["time"][index], self._viewpoints["time"][index]])
        count, places = 1, np.empty((1, 2, 3))
        if not first:
            trace(self._scene.scripts, only, times[None], places)
            x, y, radius = np.diff(EYE.circles(places[0]), axis=0)[0]
            count = frames_for(math.hypot(x, y) + abs(radius), times[1] - times[0])
        for time in np.linspace(times[0], times[1], count + 1)[1:].tolist():
            self._scene.pose(index, time)
            self._passing["time"][index] = time
            yield
