"""The iCub's right arm from `icub-models`, with its motors and gravity, in PyBullet."""

import functools
from typing import Any
from xml.etree import ElementTree

import defusedxml.ElementTree
import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.core.errors import UsageError, import_extra
from taugym.jit.compiled import kernel
from taugym.jit.threads import spread
from taugym.jit.vectors import Vector, read
from taugym.robots import arm
from taugym.sim.bullet import stepping
from taugym.sim.bullet.client import Simulation
from taugym.sim.handover.joints import SERVO_GAIN, PlannedArms, arrive, plan_path

MAX_ARMS = 256
_MODEL, _HAND = "iCubGazeboV2_5", "r_hand"
_TORQUES = 40.0, 40.0, 20.0, 20.0, 2.0, 2.0, 2.0  # the model gives none that a motor could have
_FACING_X = 0, 0, 1, 0  # the model faces -x
# What a step needs of an arm's simulation. It is all zeros until that has been built.
_SCENE = record_type(client=np.int64, robot=np.int64, link=np.int64, grip=(np.float64, 3))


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


@kernel
def _point_on_hand(scene: Record, offset: Vector) -> Vector:
    return stepping.point_on_link(scene.client, scene.robot, scene.link, offset)


class Arm(Simulation):
    joints = arm.COUNT

    def __init__(self, period: float) -> None:
        self._period = period

    def build(self) -> Record:
        """Returns its `_SCENE`."""
        self.client.restart(self._period)
        self.body = self.client.load(urdf := _arm_urdf(), (0, 0, 0), _FACING_X, fixed=True)
        link = urdf.count("<joint ") - 1  # the hand ends the chain
        scene = np.array([(self.client.handle, self.body, link, 0)], _SCENE)[0]
        # Which point of the hand's link the grip is; the rest comes from PyBullet's own model.
        place, *tips = (np.array(_point_on_hand(scene, (*each,))) for each in np.eye(4, 3, -1))
        scene["grip"] = (tips - place) @ (arm.GRIP - place)
        self._resume()
        return scene

    def set(self, angles: FloatArray) -> None:
        positions, velocities = self.client.state(self.body, self.joints)
        positions[-self.joints :] = angles
        self.client.set_state(self.body, positions, np.zeros_like(velocities))


@kernel
def _follow(
    start: int,
    stop: int,
    scenes: Array,
    ids: IntArray,
    most: FloatArray,
    period: float,
    hands: FloatArray,
    paths: FloatArray,
) -> None:
    for index in ids[start:stop]:
        scene, hand, path = scenes[index], hands[index], paths[index]
        plan_path(hand, most[index], path)
        place = _point_on_hand(scene, read(scene.grip))
        for step in range(len(hand)):
            command = stepping.motor_command(scene.client, scene.robot, stepping.POSITION_CONTROL)
            for joint, torque in enumerate(_TORQUES):
                stepping.aim_joint(command, joint, path[step + 1, joint], SERVO_GAIN, torque)
            stepping.submit(scene.client, command)
            stepping.step(scene.client)
            place = arrive(hand[step], place, _point_on_hand(scene, read(scene.grip)), period)


class BulletArms(PlannedArms):
    """Each arm has a simulation of its own."""

    def __init__(self, count: int, period: float, threads: int) -> None:
        if count > MAX_ARMS:
            raise UsageError(f"bullet physics takes up to {MAX_ARMS} envs, not {count}.")
        super().__init__(count, period, threads)
        self._arms, self._scenes = [Arm(period) for _ in range(count)], np.zeros(count, _SCENE)
        self._wake(np.arange(1))  # a missing extra shows now

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scenes": np.zeros_like(self._scenes)}

    def _wake(self, ids: IntArray) -> None:
        for index in ids[self._scenes["client"][ids] == 0].tolist():
            self._scenes[index] = self._arms[index].build()

    def set(self, index: int, angles: FloatArray) -> None:
        self._wake(np.array([index]))
        self._arms[index].set(angles)

    def hand(self, index: int) -> Vector:
        return _point_on_hand(scene := self._scenes[index], (*scene["grip"],))

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        self._wake(ids)
        inputs = self._scenes, ids, self._most, self._period, hands, self._paths
        spread(_follow, len(ids), self._threads, *inputs)

    def close(self) -> None:
        self._scenes[:] = 0
        for each in self._arms:
            each.close()
