"""An ATIS, and if there is one an arm, as one rig."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray, IntArray
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.core.timing import CONTROL_PERIOD
from taugym.events import Size
from taugym.hardware.interlock import Interlock, RigError
from taugym.hardware.rig import Diagnostic, SingleRig, Timeouts, one_reading, paced, wait_for
from taugym.hardware.yarp.arm import ArmLimits, RealArm
from taugym.hardware.yarp.atis import AtisSource
from taugym.hardware.yarp.board import Board, is_served
from taugym.hardware.yarp.network import connected
from taugym.hardware.yarp.packets import AtisFormat
from taugym.hardware.yarp.posture import PartPort, StillPart
from taugym.robots import arm

RESTING_HAND = np.array([*arm.REST, 0, 0, 0], "f4")


class Link(NamedTuple):
    events_port: str
    form: AtisFormat
    size: Size
    arm_port: str | None
    still_ports: Mapping[str, PartPort]  # of the torso and the head
    limits: ArmLimits
    grasp_joints: Mapping[int, float]
    on_grasp: Callable[[], object] | None
    timeouts: Timeouts


class ICubRig(SingleRig):
    """Readings come 20 times a second. Without an arm, their hand is at rest."""

    interlock: Interlock

    def __init__(self, link: Link) -> None:
        connected(link.timeouts.connecting)
        # A first run compiles and loads, which must not happen while the robot moves.
        arm.glide(np.zeros(6), (0.0, 0.0, 0.0), 0.0)
        arm.hand_at(arm.steps_along(np.array([arm.REST]), arm.posture(arm.REST), 0.0)[0])
        self._link, self._ticks, self._read_at = link, paced(CONTROL_PERIOD), 0.0
        self._source: AtisSource | None = None
        self._arm: RealArm | None = None
        self._still: dict[str, StillPart] = {}
        sources = ["events", "encoders", *link.still_ports] if link.arm_port else ["events"]
        self.interlock = Interlock(self._stop, sources, link.timeouts.stale)

    def _stop(self) -> None:
        if self._arm:
            self._arm.stop()

    def _examine_events(self) -> str:
        link, heard = self._link, functools.partial(self.interlock.heard, "events")
        form = link.form.model_dump()
        self._source = source = self._source or AtisSource(
            link.events_port, link.size, link.timeouts.connecting, heard, **form
        )
        if not wait_for(lambda: source.take()[1] or source.packets, link.timeouts.connecting):
            raise RigError(f"{link.events_port}: it is there, but no packet came.")
        return "packets of events"

    def _examine_arm(self, driving: bool) -> str:
        link, interlock = self._link, self.interlock
        if self._arm is None:
            board = Board(str(link.arm_port), link.timeouts.connecting)
            try:
                self._arm = RealArm(
                    board, link.limits, link.grasp_joints, interlock, self._watch_posture
                )
            except UsageError:
                board.close()
                raise
        if driving and (fault := self._arm.fault()):
            raise RigError(fault)
        return "a control board"

    def _examine_still(self, part: str) -> str:
        port, required = self._link.still_ports[part]
        if part not in self._still:
            if not (required or is_served(port)):
                return f"the robot has no {part}"
            self._still[part] = StillPart(part, port, self._link.timeouts.connecting)
        if fault := self._still[part].fault():
            raise RigError(fault)
        return f"the {part}, which must stay still"

    def _watch_posture(self) -> str:
        reason = ""
        for part in self._link.still_ports:
            if (still := self._still.get(part)) is None or still.measure():
                self.interlock.heard(part)
            if still and still.fault():
                reason = f"the {part} moved"
        return reason

    def check(self, driving: bool) -> list[Diagnostic]:
        link, found = self._link, []
        parts: dict[str | None, Callable[[], str]] = {
            link.events_port: self._examine_events,
            link.arm_port: lambda: self._examine_arm(driving),
        }
        for part, (name, _) in link.still_ports.items() if driving else ():
            parts[name] = functools.partial(self._examine_still, part)
        for port, examine in parts.items():
            try:
                if port:
                    found.append(Diagnostic(port, True, examine()))
            except UsageError as error:
                found.append(Diagnostic(str(port), False, str(error).removeprefix(f"{port}: ")))
        return found

    def arm(self) -> None:
        if self._arm:
            self._arm.take_over()
        else:
            self.interlock.arm()
        for still in self._still.values():
            still.hold()

    def _move(self, command: FloatArray) -> None:
        if self._arm:
            self._arm.move(command[:3])

    def command(self, ids: IntArray, commands: FloatArray) -> None:
        self.sent = self.interlock.send(functools.partial(self._move, commands[0]))
        if self.sent and commands[0, 3] > arm.GRASPING:
            self._work_hand(closed=True)
            if self._link.on_grasp:
                self._link.on_grasp()

    def _work_hand(self, closed: bool) -> None:
        """Returns when the fingers have arrived, or the interlock has stopped them."""
        while real := self._arm:
            self.interlock.observed()
            sent = self.interlock.send(functools.partial(real.move, np.zeros(3), closed))
            if not (sent and real.fingers_moving):
                return
            time.sleep(0.02)

    def restart(self) -> None:
        self._work_hand(closed=False)
        if self._source:
            self._source.take()

    def read(self, ids: IntArray) -> Reading:
        assert self._source
        link, source, earlier = self._link, self._source, self._read_at
        next(self._ticks)
        self._read_at = time.monotonic()
        events, clock = source.take()
        self.dropped, self.arrived_at = source.dropped, source.arrived_at
        ports = {part: port.name for part, port in link.still_ports.items()}
        for name, port in ({"events": link.events_port, "encoders": link.arm_port} | ports).items():
            if port and self.interlock.silence(name) > link.timeouts.silence:
                raise RigError(f"{port}: nothing new has come for {link.timeouts.silence:g} s.")
        self.interlock.observed()
        hand = self._arm.hand.astype("f4") if self._arm else RESTING_HAND
        return one_reading(self._read_at - earlier, events=events, event_clock=clock, hand=hand)

    def close(self) -> None:
        self.interlock.close()
        for part in self._arm, self._source, *self._still.values():
            if part:
                part.close()
        self._arm = self._source = None
        self._still = {}
