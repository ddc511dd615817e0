"""A batch of simulated wheeled robots, each in a world of its own."""

import math
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.camera import Camera
from taugym.core.components import on_seeds
from taugym.core.errors import UsageError
from taugym.core.grid import RANGE
from taugym.core.lidar import Lidar
from taugym.core.rig import Reading, Rig
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import kernel
from taugym.jit.spin_pool import job_state_for
from taugym.jit.vectors import moved, oriented, read, write
from taugym.robots.wheeled import JACKAL, Robot
from taugym.sim import crowd, rush
from taugym.sim.body import BODY, ROUTE_WINDOW, Motion, find_goals, follow_route
from taugym.sim.footprints import clearance
from taugym.sim.meshes.library import Library
from taugym.sim.pedestrians import PERSON
from taugym.sim.randomization import Randomization, Range
from taugym.sim.render.cells import render_cells
from taugym.sim.render.frames import CHANNELS, render_frames
from taugym.sim.render.lidar import Beams, render_scans
from taugym.sim.render.view import LEVEL_LABEL, VIEWPOINT
from taugym.sim.unicycle import KinematicMotion, rest_on_ground
from taugym.sim.worlds.families import RUSH
from taugym.sim.worlds.model import Worlds, fit_robot, world_at
from taugym.sim.worlds.sources import WorldSource

if TYPE_CHECKING:
    from taugym.sim.event_sensor import EventSensor
    from taugym.sim.lifelike import Lifelike

_SHAPES_A_THREAD = 1500  # with less than this to draw, a helper saves next to nothing
_SHAPES_A_MESH_WORLD = 500  # which take as long


@kernel
def _put_at_start(worlds: Worlds, bodies: Array, ids: IntArray, speed: float, posed: bool) -> int:
    """Returns the first robot that starts inside something, or -1."""
    for index in ids:
        world, body = world_at(worlds, index), bodies[index]
        body.x, body.y, body.heading = read(world.setting.start)
        body.speed, body.turn_rate, body.steps, body.segment, body.along = speed, 0.0, 0, 0, 0.0
        body.clearance = clearance(world, body.x, body.y, body.heading)
        body.collided = body.clearance == 0.0
        rest_on_ground(world, body)
        follow_route(world, body, np.inf if posed else ROUTE_WINDOW)
        if body.collided:
            return int(index)
    return -1


@kernel
def _sense(
    settings: Array,
    bodies: Array,
    viewpoints: Array,
    randomization: Array,
    ids: IntArray,
    elapsed: FloatArray,
    velocity: FloatArray,
) -> None:
    for row in range(len(ids)):
        body, viewpoint, own = bodies[ids[row]], viewpoints[ids[row]], randomization[ids[row]]
        mast = oriented(body.roll, body.pitch, body.heading)[2]
        write(viewpoint.position, moved((body.x, body.y, body.z), mast, own.camera_height))
        period, yaw = settings[ids[row]].period, settings[ids[row]].camera_yaw
        cos, sin = (math.cos(yaw), math.sin(yaw)) if yaw else (1.0, 0.0)
        viewpoint.roll = body.roll * cos + body.pitch * sin  # exact enough, as the ground is gentle
        viewpoint.pitch = body.pitch * cos - body.roll * sin + own.camera_pitch
        viewpoint.yaw, viewpoint.spread = body.heading + yaw, math.tan(own.fov / 2)
        viewpoint.time = body.steps * period
        elapsed[row, 0] = period if body.steps else 0.0
        velocity[row, 0], velocity[row, 1] = body.speed, body.turn_rate


def visible_people(labels: Array) -> tuple[IntArray, IntArray]:
    """The box round each person in a label image, and how many pixels show them."""
    rows, columns = np.nonzero((labels > 0) & (labels != LEVEL_LABEL))
    owners = labels[rows, columns]
    people, pixels = np.unique(owners, return_counts=True)
    found = ((columns[owners == each], rows[owners == each]) for each in people)
    boxes = [(x.min(), y.min(), x.max() + 1, y.max() + 1) for x, y in found]
    return np.array(boxes, np.int64).reshape(-1, 4), pixels


class RigConfig(NamedTuple):
    robot: Robot = JACKAL
    period: float = CONTROL_PERIOD
    camera: Camera = Camera()
    lidar: Lidar = Lidar()
    physics: str = "kinematic"


class SimulatedRig(Rig):
    """The `Rig` protocol in simulation. `bodies` and `worlds` are the ground truth."""

    def __init__(
        self,
        source: WorldSource,
        count: int,
        config: RigConfig = RigConfig(),  # noqa: B008
        channels: Collection[str] = (),
        randomization: Mapping[str, Range] | None = None,
        threads: int = 1,
        library: Library | None = None,
    ) -> None:
        self._source = source  # first, so that a copy learns which geometry it may share
        self.library = library or Library()  # what the source's shapes and materials refer to
        self.event_sensor: EventSensor | None = None  # whoever wants events fits one
        self.config, self.worlds = config, source.allocate(count)
        fit_robot(self.worlds.settings, config.robot, config.period, config.camera.yaw)
        self.bodies = np.zeros(count, BODY)
        self.viewpoints = np.zeros(count, VIEWPOINT)
        self.people = np.zeros((count, 0), PERSON)
        self.randomization = Randomization(count, randomization or {}, config.robot, config.period)
        self.lifelike: Lifelike | None = None
        if self.randomization.is_lifelike:
            from taugym.sim import lifelike  # it brings in OpenCV

            cameras = self.randomization.drawn, self.bodies, self.viewpoints
            self.lifelike = lifelike.Lifelike(*cameras, self.library, threads)
        self._threads = threads
        self.threads = self._useful_threads()
        self._motion: Motion = KinematicMotion(self.worlds, self.bodies, self.threads)
        if config.physics == "bullet":
            from taugym.sim.bullet.jackal import BulletMotion

            self._motion = BulletMotion(
                self.worlds, self.bodies, config.robot, config.period, threads
            )
        self._size = config.camera.size
        self._frames = [name for name in channels if name in CHANNELS]
        self._wants_cells = not {"cell_depth", "cell_fill"}.isdisjoint(channels)
        self._wants_goal = "goal" in channels
        self._beams = Beams.of(config.lidar) if "lidar" in channels else None

    def _useful_threads(self) -> int:
        count, shapes = len(self.bodies), self.worlds.shapes.shape[1]
        shapes += _SHAPES_A_MESH_WORLD * self.library.has_meshes
        return int(min(self._threads, count, count * shapes // _SHAPES_A_THREAD))

    def use_worlds(self, worlds: Worlds) -> None:
        """Hand new arrays to everything that reads the worlds."""
        self.worlds = self._motion.worlds = worlds
        self.threads = self._useful_threads()
        if self.event_sensor:
            self.event_sensor.worlds = worlds

    def reset(
        self, ids: IntArray, seeds: IntArray, speed: float, poses: FloatArray | None = None
    ) -> None:
        """Build each robot's world from its seed, and start it there at `speed`."""
        if (worlds := self._source.rebuild(self.worlds, ids, seeds)) is not self.worlds:
            self.use_worlds(worlds)
        self.randomization.reset(self.worlds.settings, ids, seeds, speed)
        if most := max(self.worlds.settings["people"][ids].tolist()):
            if most > self.people.shape[1]:
                self.people = np.hstack([self.people, np.zeros((len(self.bodies), most), PERSON)])
            for kind, rows in self._crowds(ids):
                kind.gather(self.worlds, self.people, ids[rows], seeds[rows])
        if poses is not None:
            self.worlds.settings["start"][ids] = poses
        stuck = _put_at_start(self.worlds, self.bodies, ids, speed, poses is not None)
        if stuck >= 0:
            (x, y, _), robot = self.worlds.settings["start"][stuck], self.config.robot
            raise UsageError(
                f"The robot would start inside an obstacle, at ({x:g}, {y:g})"
                f"{on_seeds(seeds[ids == stuck])}. "
                f"It needs a free {robot.length:.3f} × {robot.width:.3f} m there: "
                "move the start, or widen the course if it is too narrow."
            )
        self._motion.reset(ids)
        self.library.terrains.lift(self.worlds.settings, self.bodies, ids)
        if self.lifelike:
            self.lifelike.reset(self.worlds, ids, seeds)
        if self.event_sensor:
            self.event_sensor.restart(ids, seeds)

    def _crowds(self, ids: IntArray) -> list[tuple[ModuleType, Any]]:
        """What moves people, and for which rows. Neither kind is compiled until it is met."""
        rushing = self.worlds.settings["layout"][ids] == RUSH
        if 0 < (count := np.count_nonzero(rushing)) < len(ids):
            return [(rush, rushing), (crowd, ~rushing)]
        return [(rush if count else crowd, slice(None))]

    def command(self, ids: IntArray, velocity: FloatArray) -> None:
        if self.lifelike:
            self.lifelike.leave(ids)
        if self.people.size:
            for kind, rows in self._crowds(ids):
                scene = self.people, self.bodies, self.viewpoints
                kind.walk(job_state_for(self.threads), self.worlds[:], scene, ids[rows])
        self._motion.drive(ids, self.randomization.delayed(ids, velocity))
        self.library.terrains.lift(self.worlds.settings, self.bodies, ids)

    def read(self, ids: IntArray) -> Reading:
        count = len(ids)
        elapsed, velocity = np.empty((count, 1), np.float32), np.empty((count, 2), np.float32)
        settings, drawn = self.worlds.settings, self.randomization.drawn
        _sense(settings, self.bodies, self.viewpoints, drawn, ids, elapsed, velocity)
        self.randomization.disturb_odometry(ids, velocity)
        channels = self.frames(ids, self._frames) if self._frames else {}
        if self.event_sensor:
            channels |= self.event_sensor.read(ids)
        if self._wants_cells:
            channels["cell_depth"], channels["cell_fill"] = render_cells(
                self.worlds, self.viewpoints, ids, self.config.camera, self.threads, self.library
            )
        if self._beams:
            channels["lidar"] = render_scans(
                self.worlds, self.bodies, ids, self._beams, self.threads, self.library
            )
        if self._wants_goal:
            channels["goal"] = np.empty((count, 2), np.float32)
            find_goals(self.worlds, self.bodies, ids, channels["goal"])
        return Reading(elapsed, velocity, channels)

    def frames(self, ids: IntArray, channels: Collection[str]) -> dict[str, Array]:
        """What the cameras gave at the last reading, with all their flaws."""
        frames = self.photograph(ids, self._size, channels, flawed=True)
        for name in frames.keys() & ("image", "grey"):
            self.randomization.degrade(ids, self.bodies["steps"], frames[name])
        return frames

    def photograph(
        self, ids: IntArray, size: tuple[int, int], channels: Collection[str], flawed: bool = False
    ) -> dict[str, Array]:
        """Frames of any size and with no noise, from where the cameras were at the last reading."""
        if self.lifelike and ("image" in channels or "grey" in channels):
            return self.lifelike.frames(self.worlds, ids, size, channels, flawed)
        return render_frames(
            self.worlds, self.viewpoints, ids, size, channels, RANGE, self._threads, self.library
        )

    def people_of(self, index: int) -> Array:
        people: Array = self.people[index]
        return people

    def person_boxes(self, index: int) -> IntArray:
        """(left, top, right, bottom) round the visible pixels of each person in one camera."""
        labels = self.photograph(np.array([index]), self._size, ["labels"])["labels"][0]
        return visible_people(labels)[0]

    def close(self) -> None:
        self._motion.close()
