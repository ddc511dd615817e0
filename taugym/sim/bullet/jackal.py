"""A four-wheel skid-steer robot in PyBullet, with wheel slip and real contacts.

It is a Jackal, stretched to the robot's size.
"""

import functools
import math
from typing import Any, NamedTuple

import jinja2
import numpy as np

from taugym.assets import FOLDER
from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.core.errors import UsageError
from taugym.jit.compiled import inline, kernel, stack_array
from taugym.jit.threads import spread
from taugym.robots.wheeled import JACKAL, TRACK, WHEEL_RADIUS, Robot
from taugym.sim.body import ROUTE_WINDOW, follow_route
from taugym.sim.bullet import stepping
from taugym.sim.bullet.client import Simulation, require_pybullet
from taugym.sim.bullet.surroundings import Surroundings
from taugym.sim.footprints import clearance
from taugym.sim.unicycle import limit_command
from taugym.sim.worlds.model import WorldArrays, Worlds, world_at

MAX_ROBOTS = 256
_SIDES = -1, 1, -1, 1  # of the wheels; a left turn slows the left ones
_CENTER_OF_MASS = 0.13  # its height on a Jackal; PyBullet reports poses about it
_TORQUE, _TYRE_FRICTION = 12.0, 0.9
_ACCELERATION, _GEARED_INERTIA = 4.0, 0.195  # what that torque allows; of the URDF's 0.2
_MOTOR_PERIOD, _PHYSICS_STEP = 0.025, 0.005  # the longest of each, in seconds
_MOST_SPAN = 1.5  # on a longer wheelbase, a turn would swing its middle sideways
# Skidding wheels turn the robot as a wider track would. Two integrators trim what error is left.
_SKID, _TRIM_RATE, _SPEED_TRIM, _TURN_TRIM = 1.45, 4.0, 0.8, 2.5

_DRIVER = record_type(
    obeyed=(np.float64, 2),  # the command, within the robot's limits
    speed=np.float64,  # which ramps up to that
    speed_trim=np.float64,
    turn_trim=np.float64,
)
# What a step needs of a robot's simulation. It is all zeros until that has been built.
_SCENE = record_type(
    client=np.int64, robot=np.int64, ground=np.int64, anchor=np.complex128, leash=np.float64
)


@inline
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _scales(robot: Robot) -> tuple[float, float]:
    """The spacing and the size of its wheels, over the Jackal's."""
    span = min(robot.length / JACKAL.length, robot.width / JACKAL.width, _MOST_SPAN)
    return span, min(span, robot.height / JACKAL.height)


@functools.lru_cache(8)
def urdf_of(robot: Robot) -> str:
    text, (span, wheel) = (FOLDER / "skid_steer.urdf.jinja").read_text(), _scales(robot)
    # Rounding gives the Jackal its published numbers, whatever arithmetic led to them.
    template = jinja2.Template(text, finalize=lambda v: f"{v:.9g}" if isinstance(v, float) else v)
    return str(
        template.render(robot=robot, span=span, wheel=wheel, center_of_mass=_CENTER_OF_MASS * wheel)
    )


class _Drivetrain(NamedTuple):
    span: float
    wheel: float
    spin: float  # wheels that spin faster than a Jackal's need shorter physics steps, and skid more
    period: float  # of the motor controller
    updates: float  # that it makes in a step

    @classmethod
    def of(cls, robot: Robot, period: float) -> "_Drivetrain":
        (span, wheel), updates = _scales(robot), math.ceil(period / _MOTOR_PERIOD - 1e-9)
        spin = max(robot.max_speed / JACKAL.max_speed / wheel, 1.0)
        return cls(span, wheel, spin, period / updates, float(updates))


class _SkidSteer(Simulation):
    joints = len(_SIDES)

    def __init__(self, robot: Robot, drivetrain: _Drivetrain, index: int) -> None:
        self._robot, self._drivetrain, self._index = robot, drivetrain, index

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_surroundings"}

    def build(self, worlds: Worlds, body: Record) -> None:
        client, (_, wheel, spin, period, _) = self.client, self._drivetrain
        client.restart(period, math.ceil(period / _PHYSICS_STEP * spin - 1e-9))
        self._surroundings = Surroundings(client, worlds, self._index)
        self._surroundings.follow(worlds, body["x"], body["y"])
        speed, heading = body["speed"], body["heading"]
        turn = require_pybullet().getQuaternionFromEuler((body["roll"], body["pitch"], heading))
        self.body = client.load(urdf_of(self._robot), (body["x"], body["y"], body["z"]), turn)
        client.remove_drag(self.body)
        for link in range(self.joints):
            client.set_friction(self.body, link, _TYRE_FRICTION)
        positions, velocities = client.state(self.body, self.joints)
        velocities[:2] = speed * math.cos(heading), speed * math.sin(heading)
        velocities[-self.joints :] = speed / (WHEEL_RADIUS * wheel)
        self.saved = self.saved or (positions, velocities)
        self._resume()

    def scene_round(self, worlds: Worlds, body: Record) -> tuple[Any, ...]:
        """Load what is near the robot, and give a `_SCENE`."""
        if not hasattr(self, "body"):
            self.build(worlds, body)
        (near := self._surroundings).follow(worlds, body["x"], body["y"])
        return self.client.handle, self.body, near.ground, complex(*near.anchor), near.leash


@inline
def _angles(quaternion: FloatArray) -> tuple[float, float, float]:
    """Roll, pitch and heading."""
    x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    return (
        math.atan2(2 * (y * z + w * x), w * w - x * x - y * y + z * z),
        math.asin(_within(2 * (w * y - x * z), 1.0)),
        math.atan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z),
    )


@inline
def _turn_wheels(
    scene: Record, driver: Record, body: Record, drivetrain: _Drivetrain
) -> tuple[float, float]:
    """One period of the motor controller. Returns how far the robot went and turned."""
    (span, scale, spin, period, _), client, turn_rate = drivetrain, scene.client, driver.obeyed[1]
    change = _within(driver.obeyed[0] - driver.speed, _ACCELERATION * period)
    driver.speed += change
    if change:
        # Most of a wheel's inertia stands for a geared motor, which does not rear the chassis.
        pitching = len(_SIDES) * _GEARED_INERTIA * change / period / WHEEL_RADIUS * scale
        stepping.twist(client, scene.robot, (0.0, pitching, 0.0))
    mean = driver.speed + driver.speed_trim
    difference = (turn_rate + driver.turn_trim) * _SKID * TRACK / 2 * span
    command = stepping.motor_command(client, scene.robot, stepping.VELOCITY_CONTROL)
    for wheel, side in enumerate(_SIDES):
        rate = (mean + side * difference) / (WHEEL_RADIUS * scale)
        stepping.turn_joint(command, wheel, rate, _TORQUE * scale)
    stepping.submit(client, command)
    stepping.step(client)
    pose = stack_array(np.float64, 7)
    stepping.read_state(client, scene.robot, pose, pose[:0])
    x, y, body.z = stepping.point_on(pose, (0.0, 0.0, -_CENTER_OF_MASS * scale))
    body.roll, body.pitch, heading = _angles(pose[3:])
    ahead = (x - body.x) * math.cos(heading) + (y - body.y) * math.sin(heading)
    turned = (heading - body.heading + math.pi) % math.tau - math.pi
    body.x, body.y, body.heading = x, y, heading
    body.collided |= stepping.touches(client, scene.robot, scene.ground)
    slow, wide = driver.speed * period - ahead, (turn_rate * period - turned) * spin
    driver.speed_trim = _within(driver.speed_trim + _TRIM_RATE * slow, _SPEED_TRIM)
    driver.turn_trim = _within(driver.turn_trim + _TRIM_RATE * wide, _TURN_TRIM * spin)
    return ahead, turned


@kernel
def _drive(
    start: int,
    stop: int,
    worlds: WorldArrays,
    robots: tuple[Array, Array, Array],
    drivetrain: tuple[float, ...],
    ids: IntArray,
    commands: FloatArray,
) -> None:
    scenes, drivers, bodies = robots
    for row in range(start, stop):
        world, body = world_at(Worlds(*worlds), ids[row]), bodies[ids[row]]
        setting, driver, own = world.setting, drivers[ids[row]], _Drivetrain(*drivetrain)
        obeyed, ahead, turned = driver.obeyed, 0.0, 0.0
        obeyed[0], obeyed[1] = limit_command(setting, obeyed[0], obeyed[1], commands[row])
        for _ in range(int(own.updates)):
            move = _turn_wheels(scenes[ids[row]], driver, body, own)
            ahead, turned = ahead + move[0], turned + move[1]
        body.speed = _within(ahead / setting.period, setting.max_speed)
        body.turn_rate = _within(turned / setting.period, setting.max_turn_rate)
        body.clearance = 0.0 if body.collided else clearance(world, body.x, body.y, body.heading)
        # The model is open above its wheels, unlike a payload.
        body.collided = body.clearance == 0.0
        body.steps += 1
        follow_route(world, body, ROUTE_WINDOW)


@kernel
def _list_strays(scenes: Array, bodies: Array, ids: IntArray, strays: IntArray) -> int:
    """Those whose scenes must be built or brought up to date. Returns their number."""
    count = 0
    for index in ids:
        scene, body = scenes[index], bodies[index]
        strays[count] = index
        count += not scene.client or abs(complex(body.x, body.y) - scene.anchor) > scene.leash
    return count


class BulletMotion:
    """Each robot has a simulation of its own, so that none can disturb another."""

    def __init__(
        self, worlds: Worlds, bodies: Array, robot: Robot, period: float, threads: int
    ) -> None:
        if len(bodies) > MAX_ROBOTS:
            raise UsageError(f"bullet physics takes up to {MAX_ROBOTS} envs, not {len(bodies)}.")
        require_pybullet()
        self.worlds, self._bodies, self._threads = worlds, bodies, threads
        self._drivers, self._drivetrain = (
            np.zeros(len(bodies), _DRIVER),
            _Drivetrain.of(robot, period),
        )
        self._robots = [_SkidSteer(robot, self._drivetrain, index) for index in range(len(bodies))]
        self._scenes = np.zeros(len(bodies), _SCENE)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scenes": np.zeros_like(self._scenes)}

    def reset(self, ids: IntArray) -> None:
        for index in ids.tolist():
            robot, speed = self._robots[index], self._bodies["speed"][index]
            self._drivers[index], self._scenes[index] = ((speed, 0), speed, 0, 0), 0
            robot.saved = None
            robot.build(self.worlds, self._bodies[index])

    def drive(self, ids: IntArray, commands: FloatArray) -> None:
        strays, bodies = np.empty_like(ids), self._bodies
        for index in strays[: _list_strays(self._scenes, bodies, ids, strays)].tolist():
            self._scenes[index] = self._robots[index].scene_round(self.worlds, bodies[index])
        robots = self._scenes, self._drivers, bodies
        inputs = self.worlds[:], robots, self._drivetrain[:], ids, commands
        spread(_drive, len(ids), self._threads, *inputs)

    def close(self) -> None:
        self._scenes[:] = 0
        for robot in self._robots:
            robot.close()
