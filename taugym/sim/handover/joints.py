"""Arms whose joints have limits and lag, as in PyBullet, but no mass."""

from abc import ABC, abstractmethod

import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.jit.compiled import inline, kernel
from taugym.jit.threads import spread
from taugym.jit.vectors import Vector, between, scaled, write
from taugym.robots import arm
from taugym.sim.handover.rig import SUBSTEPS

SERVO_GAIN = 0.3  # the share of its error that a joint makes up in one period
_ARMS_A_THREAD = 16  # at least, or handing them over takes longer than it saves


@inline
def plan_path(hand: FloatArray, most: float, path: FloatArray) -> None:
    """The angles that are wanted through a step, on from those that ended the last."""
    for joint in range(arm.COUNT):
        path[0, joint] = path[-1, joint]
    arm.step_along(hand, most, arm.LOWEST, arm.HIGHEST, path)


@inline
def arrive(hand: FloatArray, before: Vector, place: Vector, period: float) -> Vector:
    """Note a substep's position and velocity."""
    write(hand, place)
    write(hand[3:], scaled(between(before, place), 1.0 / period))
    return place


class PlannedArms(ABC):
    """The part of `Limbs` that turns a hand's path into the joints'."""

    def __init__(self, count: int, period: float, threads: int) -> None:
        self._period, self._threads, self._rest = period, threads, arm.posture(arm.REST)
        self._paths = np.zeros((count, SUBSTEPS + 1, arm.COUNT))
        self._most = np.zeros(count)  # radians in a period

    @abstractmethod
    def set(self, index: int, angles: FloatArray) -> None:
        """Put one arm at rest there."""

    def reset(self, index: int, hand_speed: float) -> None:
        self.set(index, self._rest)
        self._paths[index] = self._rest
        self._most[index] = arm.joint_speed_for(hand_speed) * self._period


@kernel
def _follow(
    start: int,
    stop: int,
    joints: FloatArray,
    ids: IntArray,
    most: FloatArray,
    period: float,
    hands: FloatArray,
    paths: FloatArray,
) -> None:
    for index in ids[start:stop]:
        angles, hand, path = joints[index], hands[index], paths[index]
        plan_path(hand, most[index], path)
        place = arm.hand_at(angles)
        for step in range(len(hand)):
            for joint in range(arm.COUNT):
                angles[joint] += SERVO_GAIN * (path[step + 1, joint] - angles[joint])
            place = arrive(hand[step], place, arm.hand_at(angles), period)


class JointedArms(PlannedArms):
    def __init__(self, count: int, period: float, threads: int) -> None:
        super().__init__(count, period, threads)
        self._joints = np.zeros((count, arm.COUNT))

    def set(self, index: int, angles: FloatArray) -> None:
        self._joints[index] = angles

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        inputs = self._joints, ids, self._most, self._period, hands, self._paths
        spread(_follow, len(ids), min(self._threads, len(ids) // _ARMS_A_THREAD), *inputs)

    def close(self) -> None:
        """It holds nothing."""
