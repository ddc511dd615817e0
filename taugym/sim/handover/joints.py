"""Arms whose joints have limits and lag, as in PyBullet, but no mass."""

import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.jit.compiled import kernel
from taugym.jit.vectors import between, scaled, write
from taugym.robots import arm

SERVO_GAIN = 0.3  # the share of its error that a joint makes up in one period


@kernel
def _follow(
    joints: FloatArray,
    ids: IntArray,
    most: FloatArray,
    period: float,
    hands: FloatArray,
    path: FloatArray,
) -> None:
    for index in ids:
        wanted, angles, hand = joints[index, 0], joints[index, 1], hands[index]
        for joint in range(arm.COUNT):
            path[0, joint] = wanted[joint]
        arm.step_along(hand, most[index], arm.LOWEST, arm.HIGHEST, path)
        place = arm.hand_at(angles)
        for step in range(len(hand)):
            for joint in range(arm.COUNT):
                wanted[joint] = path[step + 1, joint]
                angles[joint] += SERVO_GAIN * (wanted[joint] - angles[joint])
            before, place = place, arm.hand_at(angles)
            write(hand[step], place)
            write(hand[step, 3:], scaled(between(before, place), 1.0 / period))


class JointedArms:
    def __init__(self, count: int, period: float) -> None:
        self._period, self._rest = period, arm.posture(arm.REST)
        self._joints = np.zeros((count, 2, arm.COUNT))  # as wanted, and as they are
        self._most = np.zeros(count)  # radians in a period

    def reset(self, index: int, hand_speed: float) -> None:
        self._joints[index] = self._rest
        self._most[index] = arm.joint_speed_for(hand_speed) * self._period

    def follow(self, ids: IntArray, hands: FloatArray) -> None:
        path = np.empty((hands.shape[1] + 1, arm.COUNT))
        _follow(self._joints, ids, self._most, self._period, hands, path)

    def close(self) -> None:
        """It holds nothing."""
