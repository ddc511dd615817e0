"""An iCub's right arm behind `remote_controlboard`."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from taugym.core import arm
from taugym.core.arrays import FloatArray
from taugym.core.vectors import Vector
from taugym.hardware.interlock import RigError
from taugym.hardware.rig import wait_for
from taugym.hardware.yarp.network import connected, own_name

_PERIOD, _LEEWAY, _MOST_LAG = 0.01, 0.02, np.radians(15)


class Board:
    """The joints of a control board, in degrees."""

    def __init__(self, port: str, timeout: float) -> None:
        self._yarp = yarp = connected(timeout)
        if not wait_for(lambda: yarp.Network.exists(f"{port}/rpc:i"), timeout):
            raise RigError(
                f"{port}: there is no such control board. For no arm, set arm_port=none."
            )
        settings = yarp.Property()
        for name, value in (
            ("device", "remote_controlboard"),
            ("remote", port),
            ("local", own_name("arm")),
            ("carrier", "fast_tcp"),
        ):
            settings.put(name, value)
        self._driver = driver = yarp.PolyDriver(settings)
        if not driver.isValid():
            raise RigError(f"{port}: the control board did not open.")
        self._encoders, self._direct = driver.viewIEncodersTimed(), driver.viewIPositionDirect()
        self.count: int = self._encoders.getAxes()
        self._angles, self._times = yarp.DVector(self.count), yarp.DVector(self.count)
        if self.count < arm.COUNT or not wait_for(self.angles_if_any, timeout):
            self.close()
            raise RigError(f"{port}: it does not report the angles of {arm.COUNT} joints.")

    def angles_if_any(self) -> tuple[FloatArray, float] | None:
        """The measured angles, and their time stamp."""
        if not self._encoders.getEncodersTimed(self._angles, self._times):
            return None
        return np.array(self._angles), self._times[0]

    def limits(self) -> FloatArray:
        """(2, count): the lowest and highest angles that the robot itself allows."""
        view, found = self._driver.viewIControlLimits(), []
        for joint in range(self.count):
            low, high = self._yarp.DVector(1), self._yarp.DVector(1)
            if not view.getLimits(joint, low, high):
                raise RigError(f"The control board does not give the limits of joint {joint}.")
            found.append((low[0], high[0]))
        return np.array(found).T

    def take_over(self, joints: list[int]) -> None:
        modes = self._driver.viewIControlMode()
        for joint in joints:
            if not modes.setControlMode(joint, self._yarp.VOCAB_CM_POSITION_DIRECT):
                raise RigError(f"Joint {joint} refuses direct position control.")

    def put(self, joints: list[int], degrees: FloatArray) -> None:
        vectors = self._yarp.IVector(joints), self._yarp.DVector(degrees.tolist())
        self._direct.setPositions(len(joints), *vectors)

    def close(self) -> None:
        self._driver.close()


class ArmLimits(NamedTuple):
    hand_speed: float
    joint_speed: float  # rad/s
    finger_speed: float  # degrees a second


class RealArm:
    """A thread turns the hand's velocity into small joint steps, within every limit.

    The board holds the last angles that it was sent, so the arm stops when the steps do.
    """

    def __init__(
        self,
        board: Board,
        limits: ArmLimits,
        grasp: Mapping[int, float],
        on_angles: Callable[[], None],
        on_fault: Callable[[str], None],
    ) -> None:
        if stray := [joint for joint in grasp if not arm.COUNT <= joint < board.count]:
            raise RigError(
                f"grasp_joints names joint {stray[0]}; the hand's are 7 to {board.count - 1}."
            )
        self._board, self._limits, self._on_angles, self._on_fault = (
            board,
            limits,
            on_angles,
            on_fault,
        )
        self._fingers, (low, high) = list(grasp), board.limits()
        self._joints = [*range(arm.COUNT), *grasp]
        self._shut = np.clip(list(grasp.values()), low[self._fingers], high[self._fingers])
        self._lowest = np.maximum(arm.LOWEST, np.radians(low[: arm.COUNT]))
        self._highest = np.minimum(arm.HIGHEST, np.radians(high[: arm.COUNT]))
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._velocity: Vector | None = None  # None while it is stopped
        self._stamp, self.hand = -1.0, np.zeros(6)
        self._measure()
        self._open = self._finger_goal = self._finger_angles = self._degrees[self._fingers]
        self._thread = threading.Thread(target=self._run, name="taugym-arm", daemon=True)
        self._thread.start()

    def _measure(self) -> None:
        if (found := self._board.angles_if_any()) is None or found[1] == self._stamp:
            return
        self._degrees: FloatArray = found[0]
        self._measured = np.radians(found[0][: arm.COUNT])
        place, seconds = np.array(arm.hand_at(self._measured)), max(found[1] - self._stamp, _PERIOD)
        velocity = (place - self.hand[:3]) / seconds * (self._stamp >= 0)
        self.hand, self._stamp = np.r_[place, (self.hand[3:] * 2 + velocity) / 3], found[1]
        self._on_angles()

    def fault(self) -> str:
        """Why the arm cannot start from where it is, if it cannot."""
        place = self.hand[:3]
        if (self._lowest >= self._highest).any():
            return "the robot's joint limits leave the arm no room to move."
        reach = float(np.linalg.norm(place - arm.SHOULDER))
        inside = (
            arm.FOLDED - _LEEWAY < reach < arm.REACH + _LEEWAY and place[0] > arm.CHEST - _LEEWAY
        )
        if (
            inside
            and (
                np.abs(self._measured.clip(self._lowest, self._highest) - self._measured) < 0.05
            ).all()
        ):
            return ""
        usual = np.degrees(arm.COMFORTABLE).round().astype(int).tolist()
        return f"the hand is outside its workspace. First move the joints to about {usual} degrees."

    def take_over(self) -> None:
        self._board.take_over(self._joints)

    def move(self, velocity: FloatArray) -> None:
        with self._lock:
            if self._velocity is None:
                self._angles = self._measured.copy()
                self._planned = np.r_[arm.hand_at(self._angles), 0, 0, 0]
            self._velocity = velocity[0], velocity[1], velocity[2]

    def set_hand(self, closed: bool) -> None:
        self._finger_goal = self._shut if closed else self._open

    def stop(self) -> None:
        with self._lock:
            if self._velocity is not None:
                self._send()
            self._velocity, self._finger_goal = None, self._finger_angles

    @property
    def fingers_moving(self) -> bool:
        return bool((self._finger_goal != self._finger_angles).any())

    def _step(self, velocity: Vector) -> None:
        if any(velocity) or self._planned[3:].any():
            arm.glide(self._planned, velocity, _PERIOD)
            most, before = self._limits.joint_speed * _PERIOD, np.array(arm.hand_at(self._angles))
            wanted = arm.step_toward(
                self._planned[:3], self._angles, most, self._lowest, self._highest
            )
            moved = float(np.linalg.norm(arm.hand_at(wanted) - before))
            self._angles += (wanted - self._angles) * min(
                self._limits.hand_speed * _PERIOD / (moved + 1e-9), 1
            )
            # The plan waits for joints that cannot keep up, so no motion is stored up for later.
            reached = np.array(arm.hand_at(self._angles))
            self._planned[:3] = reached + (self._planned[:3] - reached).clip(-0.005, 0.005)
        most, fingers = self._limits.finger_speed * _PERIOD, self._finger_angles
        self._finger_angles = self._finger_goal.clip(fingers - most, fingers + most)
        self._send()

    def _send(self) -> None:
        """All in one message, since the board drops one that comes right after another."""
        self._board.put(self._joints, np.r_[np.degrees(self._angles), self._finger_angles])

    def _run(self) -> None:
        due = time.monotonic()
        while not self._closed.wait(
            max((due := max(due + _PERIOD, time.monotonic() - _PERIOD)) - time.monotonic(), 0)
        ):
            self._measure()
            with self._lock:
                blocked = (
                    self._velocity is not None
                    and np.abs(self._angles - self._measured).max() > _MOST_LAG
                )
                if blocked:
                    self._angles = self._measured.copy()
                elif self._velocity is not None:
                    self._step(self._velocity)
            if blocked:
                self._on_fault("the arm does not follow")

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._board.close()
