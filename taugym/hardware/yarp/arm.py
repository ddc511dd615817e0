"""An iCub's right arm, moved in small joint steps within every limit."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.hardware.interlock import Interlock, RigError
from taugym.hardware.rig import paced
from taugym.hardware.yarp.board import Board
from taugym.hardware.yarp.modes import ControlModes
from taugym.robots import arm

_PERIOD, _MOST_LAG, _MOST_LEAD = 0.01, np.radians(15), 0.005
_PLACE_LEEWAY, _ANGLE_LEEWAY = 0.02, 0.05


class ArmLimits(NamedTuple):
    hand_speed: float
    joint_speed: float  # rad/s
    finger_speed: float  # degrees a second


class _Motion:
    """The angles that are commanded, from a start at rest up to the next stop."""

    def __init__(self, degrees: FloatArray, limits: ArmLimits, bounds: FloatArray) -> None:
        self.angles, self.fingers = np.radians(degrees[: arm.COUNT]), degrees[arm.COUNT :]
        self.velocity: FloatArray = np.zeros(3)
        self.finger_goal = self.fingers
        self._limits, self._bounds = limits, bounds
        self._planned = np.r_[arm.hand_at(self.angles), 0, 0, 0]

    @property
    def degrees(self) -> FloatArray:
        return np.concatenate([np.degrees(self.angles), self.fingers])

    def _step_arm(self) -> None:
        limits, (x, y, z) = self._limits, self.velocity.tolist()
        arm.glide(self._planned, (x, y, z), _PERIOD)
        goal, before = self._planned[:3], np.array(arm.hand_at(self.angles))
        most = limits.joint_speed * _PERIOD
        [wanted] = arm.steps_along(goal[None], self.angles, most, *self._bounds)
        speed = np.linalg.norm(arm.hand_at(wanted) - before) / _PERIOD
        self.angles += (wanted - self.angles) * limits.hand_speed / max(speed, limits.hand_speed)
        # The plan waits for joints that cannot keep up, so no motion is stored up for later.
        reached = np.array(arm.hand_at(self.angles))
        goal[:] = goal.clip(reached - _MOST_LEAD, reached + _MOST_LEAD)

    def step(self) -> None:
        if self.velocity.any() or self._planned[3:].any():
            self._step_arm()
        most = self._limits.finger_speed * _PERIOD
        self.fingers = self.finger_goal.clip(self.fingers - most, self.fingers + most)


class RealArm:
    """The board holds the last angles that it was sent, so the arm stops when the steps do."""

    def __init__(
        self,
        board: Board,
        limits: ArmLimits,
        grasp: Mapping[int, float],
        interlock: Interlock,
        watch: Callable[[], str],
    ) -> None:
        """`watch` is called at every step, and gives a reason to stop if there is one."""
        if board.count < arm.COUNT:
            raise RigError(f"it has {board.count} joints, and an arm has at least {arm.COUNT}.")
        if stray := [joint for joint in grasp if not arm.COUNT <= joint < board.count]:
            raise RigError(f"grasp_joints has {stray[0]}; fingers are 7 to {board.count - 1}.")
        self._board, self._limits, self._joints = board, limits, [*range(arm.COUNT), *grasp]
        self._interlock, self._watch = interlock, watch
        self._modes, self._switching = ControlModes(board, self._joints), threading.Lock()
        own, fingers = np.hsplit(board.limits()[:, self._joints], [arm.COUNT])
        self._bounds = np.radians(own).clip(arm.LOWEST, arm.HIGHEST)
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._motion: _Motion | None = None
        self._stamp, self.hand = -1.0, np.zeros(6)
        self._measure()
        watch()
        self._open = self._degrees[arm.COUNT :].clip(*fingers)
        self._shut = np.array([*grasp.values()], float).clip(*fingers)
        self._thread = threading.Thread(target=self._run, name="taugym-arm", daemon=True)
        self._thread.start()

    def _measure(self) -> None:
        if (found := self._board.angles_if_any()) is None or found[1] == self._stamp:
            return
        self._degrees: FloatArray = found[0][self._joints]
        self._angles = np.radians(self._degrees[: arm.COUNT])
        place, seconds = np.array(arm.hand_at(self._angles)), max(found[1] - self._stamp, _PERIOD)
        velocity = (place - self.hand[:3]) / seconds * (self._stamp >= 0)
        self.hand, self._stamp = np.r_[place, (self.hand[3:] * 2 + velocity) / 3], found[1]
        self._interlock.heard("encoders")

    def fault(self) -> str:
        """Why the arm cannot start from where it is, if it cannot."""
        if (self._bounds[0] >= self._bounds[1]).any():
            return "the robot's joint limits leave the arm no room to move."
        reach = np.linalg.norm(self.hand[:3] - arm.SHOULDER)
        outside = max(arm.FOLDED - reach, reach - arm.REACH, arm.CHEST - self.hand[0])
        past_limits = np.abs(self._angles.clip(*self._bounds) - self._angles).max()
        if outside < _PLACE_LEEWAY and past_limits < _ANGLE_LEEWAY:
            return self._modes.fault()
        usual = np.degrees(arm.COMFORTABLE).round().astype(int).tolist()
        return f"the hand is outside its workspace. First move the joints to about {usual} degrees."

    def take_over(self) -> None:
        """Arms the interlock. Once that is disarmed, the joints go back to their earlier modes."""
        with self._switching:
            self._modes.borrow()
            self._interlock.arm()

    def move(self, velocity: FloatArray, closed: bool | None = None) -> None:
        with self._lock:
            self._motion = motion = self._motion or _Motion(
                self._degrees, self._limits, self._bounds
            )
            motion.velocity = velocity
            if closed is not None:
                motion.finger_goal = self._shut if closed else self._open

    def stop(self) -> None:
        """A blocked arm is told to stay where it is, so that it stops pushing."""
        with self._lock:
            if motion := self._motion:
                self._board.put(self._joints, self._degrees if self._blocked() else motion.degrees)
            self._motion = None

    @property
    def fingers_moving(self) -> bool:
        motion = self._motion
        return motion is not None and bool((motion.finger_goal != motion.fingers).any())

    def _blocked(self) -> bool:
        motion = self._motion
        return motion is not None and np.abs(motion.angles - self._angles).max() > _MOST_LAG

    def _supervise(self) -> None:
        reason = self._watch() or ("the arm does not follow" if self._blocked() else "")
        if not self._switching.acquire(blocking=False):  # measuring goes on through `take_over`
            return
        try:
            if not self._interlock.armed:
                self._modes.give_back()
            elif reason := self._modes.lost() or reason:
                self._interlock.trip(reason)
        finally:
            self._switching.release()

    def _run(self) -> None:
        for _ in paced(_PERIOD):
            if self._closed.is_set():
                return
            self._measure()
            self._supervise()
            with self._lock:
                if motion := self._motion:
                    motion.step()
                    # All in one message, since one that comes right after another is dropped.
                    self._board.put(self._joints, motion.degrees)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._modes.give_back()
        self._board.close()
