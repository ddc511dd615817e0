"""A four-wheel skid-steer Jackal in PyBullet, with wheel slip and real contacts."""

import math

import numpy as np

from taugym.assets import FOLDER
from taugym.core import robot
from taugym.core.arrays import Array, FloatArray, IntArray, Record
from taugym.core.compiled import kernel
from taugym.core.errors import UsageError
from taugym.sim.body import follow_route
from taugym.sim.bullet.client import Client
from taugym.sim.bullet.surroundings import Surroundings
from taugym.sim.footprints import clearance
from taugym.sim.unicycle import limit_command
from taugym.sim.worlds.model import Worlds, world_at

MAX_ROBOTS = 256
_WHEELS, _SIDES = (0, 1, 2, 3), (-1, 1, -1, 1)  # a left turn slows the left wheels
_CENTER_OF_MASS = 0.13  # its height in the URDF; PyBullet reports poses about it
_TORQUES, _TYRE_FRICTION = [12.0] * 4, 0.9
_SUBSTEPS, _MOTOR_UPDATES = 10, 2
# Skidding wheels turn the robot as a wider track would. The gyro then trims what error is left.
_SKID, _TRIM_RATE, _MAX_TRIM = 1.45, 4.0, 1.0


class _Jackal:
    def __init__(self) -> None:
        self.client = Client()

    def reset(self, worlds: Worlds, index: int, body: Record) -> None:
        client = self.client
        client.resetSimulation()
        client.setGravity(0, 0, -9.81)
        client.setPhysicsEngineParameter(
            fixedTimeStep=robot.CONTROL_PERIOD / _MOTOR_UPDATES,
            numSubSteps=_SUBSTEPS // _MOTOR_UPDATES,
            numSolverIterations=20,
            deterministicOverlappingPairs=True,
        )
        self._surroundings = Surroundings(client, worlds, index)
        self._surroundings.follow(body["x"], body["y"])
        self._id = client.loadURDF(
            str(FOLDER / "jackal.urdf"),
            (body["x"], body["y"], body["z"]),
            client.getQuaternionFromEuler((body["roll"], body["pitch"], body["heading"])),
            flags=client.URDF_USE_INERTIA_FROM_FILE | client.URDF_USE_IMPLICIT_CYLINDER,
        )
        speed, heading = body["speed"], body["heading"]
        client.changeDynamics(self._id, -1, linearDamping=0, angularDamping=0)
        client.resetBaseVelocity(
            self._id, (speed * math.cos(heading), speed * math.sin(heading), 0)
        )
        for wheel in _WHEELS:
            client.changeDynamics(self._id, wheel, lateralFriction=_TYRE_FRICTION)
            client.resetJointState(self._id, wheel, 0.0, speed / robot.WHEEL_RADIUS)
        self._trim = 0.0

    def drive(self, body: Record, speed: float, turn_rate: float) -> None:
        client, period = self.client, robot.CONTROL_PERIOD / _MOTOR_UPDATES
        x, y, heading, turned = body["x"], body["y"], body["heading"], 0.0
        self._surroundings.follow(x, y)
        for _ in range(_MOTOR_UPDATES):
            difference = (turn_rate + self._trim) * _SKID * robot.TRACK / 2
            rates = [(speed + side * difference) / robot.WHEEL_RADIUS for side in _SIDES]
            client.setJointMotorControlArray(
                self._id, _WHEELS, client.VELOCITY_CONTROL, targetVelocities=rates, forces=_TORQUES
            )
            client.stepSimulation()
            center, turn = client.getBasePositionAndOrientation(self._id)
            roll, pitch, yaw = client.getEulerFromQuaternion(turn)
            change = math.remainder(yaw - heading - turned, math.tau)
            trim = self._trim + _TRIM_RATE * (turn_rate * period - change)
            self._trim, turned = min(max(trim, -_MAX_TRIM), _MAX_TRIM), turned + change
            body["collided"] |= self._touches()
        (body["x"], body["y"], body["z"]), _ = client.multiplyTransforms(
            center, turn, (0, 0, -_CENTER_OF_MASS), (0, 0, 0, 1)
        )
        body["roll"], body["pitch"], body["heading"] = roll, pitch, yaw
        course = heading + turned / 2
        ahead = (body["x"] - x) * math.cos(course) + (body["y"] - y) * math.sin(course)
        body["speed"] = min(max(ahead / robot.CONTROL_PERIOD, -robot.MAX_SPEED), robot.MAX_SPEED)
        body["turn_rate"] = min(
            max(turned / robot.CONTROL_PERIOD, -robot.MAX_TURN_RATE), robot.MAX_TURN_RATE
        )

    def _touches(self) -> bool:
        ground = self._surroundings.ground
        return any(
            other != ground and (gap <= 0 or force > 0)
            for _, _, other, _, _, _, _, _, gap, force, *_ in self.client.getContactPoints(self._id)
        )


@kernel
def _limit(commands: FloatArray, ids: IntArray, obeyed: FloatArray) -> None:
    for row in range(len(ids)):
        own = obeyed[ids[row]]
        own[0], own[1] = limit_command(own[0], own[1], commands[row])


@kernel
def _take_stock(worlds: Worlds, bodies: Array, ids: IntArray) -> None:
    for index in ids:
        world, body = world_at(worlds, index), bodies[index]
        body.clearance = 0.0 if body.collided else clearance(world, body.x, body.y, body.heading)
        body.steps += 1
        follow_route(world, body, False)


class BulletMotion:
    """Each robot has a simulation of its own, so that none can disturb another."""

    def __init__(self, worlds: Worlds, bodies: Array) -> None:
        if len(bodies) > MAX_ROBOTS:
            raise UsageError(f"bullet physics takes up to {MAX_ROBOTS} envs, not {len(bodies)}.")
        self._worlds, self._bodies, self._obeyed = worlds, bodies, np.zeros((len(bodies), 2))
        self._jackals = [_Jackal() for _ in bodies]

    def reset(self, ids: IntArray) -> None:
        for index in ids:
            self._jackals[index].reset(self._worlds, index, self._bodies[index])
            self._obeyed[index] = self._bodies["speed"][index], 0.0

    def drive(self, ids: IntArray, commands: FloatArray) -> None:
        _limit(commands, ids, self._obeyed)
        for index in ids:
            self._jackals[index].drive(self._bodies[index], *self._obeyed[index].tolist())
        _take_stock(self._worlds, self._bodies, ids)

    def close(self) -> None:
        for jackal in self._jackals:
            jackal.client.close()
