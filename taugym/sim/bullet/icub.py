"""The iCub's right arm from `icub-models`, with its motors and gravity, in PyBullet."""

import functools
from xml.etree import ElementTree

import defusedxml.ElementTree
import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.core.errors import UsageError, import_extra
from taugym.robots import arm
from taugym.sim.bullet.client import Simulation
from taugym.sim.handover.joints import SERVO_GAIN

MAX_ARMS = 256
_MODEL, _HAND = "iCubGazeboV2_5", "r_hand"
_TORQUES = [40.0, 40.0, 20.0, 20.0, 2.0, 2.0, 2.0]  # the model gives none that a motor could have
_FACING_X = 0, 0, 1, 0  # the model faces -x


@functools.cache
def _arm_urdf() -> str:
    """Only the chain from the root to the hand, with the waist locked and no meshes."""
    path = import_extra("icub_models", "physics").get_model_file(_MODEL)
    whole, kept = defusedxml.ElementTree.parse(path), ElementTree.Element("robot", name="arm")
    name: str | None = _HAND
    while name:
        link = whole.find(f"link[@name='{name}']")
        assert link is not None
        link[:] = link.findall("inertial")
        joint = whole.find(f"joint/child[@link='{name}']/..")
        kept.extend([link] if joint is None else [link, joint])
        if joint is not None and joint.get("name") not in arm.JOINTS:
            joint.set("type", "fixed")
        name = None if joint is None else joint.findall("parent")[0].get("link")
    return ElementTree.tostring(kept, "unicode")


class Arm(Simulation):
    def __init__(self, period: float) -> None:
        self._period, self.joint_speed = period, arm.MAX_JOINT_SPEED
        self._build()

    def _build(self) -> None:
        client, period = self.client, self._period
        client.setGravity(0, 0, -9.81)
        client.setPhysicsEngineParameter(fixedTimeStep=period, numSolverIterations=20)
        flags = client.URDF_USE_INERTIA_FROM_FILE
        self._load(_arm_urdf(), (0, 0, 0), _FACING_X, useFixedBase=True, flags=flags)
        joints = range(client.getNumJoints(self._id))
        names = [client.getJointInfo(self._id, joint)[1].decode() for joint in joints]
        self._joints = [names.index(name) for name in arm.JOINTS]
        place, turn = client.getLinkState(self._id, self._joints[-1])[:2]
        # Which point of the hand's link the grip is; the rest comes from PyBullet's own model.
        rotation = np.reshape(client.getMatrixFromQuaternion(turn), (3, 3))
        self._grip = (np.subtract(arm.GRIP, place) @ rotation).tolist()

    def _wake(self) -> None:
        if self._motion:
            self._build()
            self._resume(*self._motion)

    def set(self, angles: FloatArray) -> None:
        self._wake()
        self._wanted = angles.copy()
        for joint, angle in zip(self._joints, angles.tolist(), strict=True):
            self.client.resetJointState(self._id, joint, angle, 0.0)

    def hand(self) -> tuple[float, float, float]:
        client = self.client
        place, turn = client.getLinkState(self._id, self._joints[-1], 0, 1)[:2]
        (x, y, z), _ = client.multiplyTransforms(place, turn, self._grip, turn)
        return x, y, z

    def follow(self, hand: FloatArray) -> None:
        self._wake()
        client, places = self.client, [self.hand()]
        path = arm.steps_along(hand[:, :3], self._wanted, self.joint_speed * self._period)
        self._wanted = path[-1]
        for angles in path.tolist():
            client.setJointMotorControlArray(
                self._id,
                self._joints,
                client.POSITION_CONTROL,
                targetPositions=angles,
                forces=_TORQUES,
                positionGains=[SERVO_GAIN] * arm.COUNT,
            )
            client.stepSimulation()
            places.append(self.hand())
        hand[:, :3], hand[:, 3:] = places[1:], np.diff(places, axis=0) / self._period


class BulletArms:
    """Each arm has a simulation of its own."""

    def __init__(self, count: int, period: float) -> None:
        if count > MAX_ARMS:
            raise UsageError(f"bullet physics takes up to {MAX_ARMS} envs, not {count}.")
        self.arms, self._rest = [Arm(period) for _ in range(count)], arm.posture(arm.REST)

    def reset(self, index: int, hand_speed: float) -> None:
        self.arms[index].set(self._rest)
        self.arms[index].joint_speed = arm.joint_speed_for(hand_speed)

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        for index in ids.tolist():
            self.arms[index].follow(hands[index])

    def close(self) -> None:
        for each in self.arms:
            each.close()
