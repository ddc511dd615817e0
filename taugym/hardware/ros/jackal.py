"""A Clearpath Jackal with a camera, over either ROS."""

import difflib
import functools
import threading
import time
from collections import Counter
from typing import Any, NamedTuple

from taugym.core.arrays import FloatArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.hardware.frames import FrameReadings
from taugym.hardware.interlock import Interlock, RigError
from taugym.hardware.rig import Finding, Patience, SingleRig, wait_for
from taugym.hardware.ros import messages
from taugym.hardware.ros.messages import Topics, stamp_of
from taugym.hardware.ros.transport import Endpoint, connect

_KINDS = {
    "image": (messages.IMAGE, messages.COMPRESSED),
    "camera_info": (messages.CAMERA_INFO,),
    "odometry": (messages.ODOMETRY,),
    "stop": (messages.BOOL,),
    "status": (messages.STATUS,),
}
_MOMENT = 1.0  # seconds
_WATCHED = {"image": "frames", "odometry": "odometry"}


class Link(NamedTuple):
    ros: str
    topics: Topics
    qos: str  # auto, reliable or best_effort
    patience: Patience


class JackalRig(SingleRig):
    """Only the newest frame is kept, so a slow policy sees the present and memory stays flat."""

    interlock: Interlock

    def __init__(self, link: Link, view: Camera) -> None:
        self._link, self._readings = link, FrameReadings(view)
        self._transport = connect(link.ros, "taugym", link.patience.connecting)
        self._latest: dict[str, Any] = {}
        self._counts, self._taken, self._arrival = Counter[str](), 0, 0.0
        self._news, self._subscribed = threading.Condition(), dict[str, float]()
        self._publisher: Any = None
        self.interlock = Interlock(
            functools.partial(self._publish, 0.0, 0.0), _WATCHED.values(), link.patience.stale
        )

    def _take(self, role: str, message: Any) -> None:
        if role in ("stop", "status"):
            self.interlock.emergency(
                role, message.data if role == "stop" else not message.drivers_active
            )
        elif role in _WATCHED:
            if role in self._latest and stamp_of(message) == stamp_of(self._latest[role]) != 0:
                return  # a frozen driver that repeats itself
            self.interlock.heard(_WATCHED[role])
        with self._news:
            self._latest[role] = message
            self._counts[role] += 1
            if role == "image":
                self._arrival = time.monotonic()
                self._news.notify()

    def _absent(self, topic: str, who: str) -> str:
        others = set(self._transport.topics()) - {
            *self._link.topics,
            "/rosout",
            "/parameter_events",
        }
        namesakes = [name for name in others if name.endswith(topic)]
        near = namesakes or difflib.get_close_matches(topic, others, 2, 0.5)
        return f"nothing {who} it." + (f" Did you mean {' or '.join(near[:3])}?" if near else "")

    def _fault(self, role: str, topic: str, found: list[Endpoint]) -> str:
        if not found:
            return self._absent(topic, "publishes")
        if wrong := [each.kind for each in found if each.kind not in _KINDS[role]]:
            return f"its type is {wrong[0]}, and it must be {' or '.join(_KINDS[role])}."
        if self._link.qos == "reliable" and role in _WATCHED and not all(e.reliable for e in found):
            return "its QoS is best effort, which qos=reliable cannot receive. Use qos=auto."
        return ""

    def _examine(self, role: str) -> Finding:
        """Subscribes as soon as the topic is as it should be."""
        topic = getattr(self._link.topics, role)
        if fault := self._fault(role, topic, found := self._transport.publishers(topic)):
            return Finding(topic, False, fault)
        reliable = all(each.reliable for each in found)
        if role not in self._subscribed:
            self._subscribed[role] = time.monotonic()
            asked = reliable and (self._link.qos != "best_effort" or role not in _WATCHED)
            self._transport.subscribe(
                topic, found[0].kind, functools.partial(self._take, role), asked
            )
        waited = time.monotonic() - self._subscribed[role]
        about = f"{found[0].kind}, {'reliable' if reliable else 'best effort'}"
        # A ROS 1 lock may say nothing until it is set, so it gets a moment to speak.
        optional = role == "stop" and self._link.ros == "noetic"
        if role not in self._latest and not (optional and waited > _MOMENT):
            return Finding(topic, False, f"{about}, but no message came.")
        if role in _WATCHED and (late := self.interlock.silence(_WATCHED[role])):
            return Finding(topic, False, f"{about}, but nothing new has come for {late:.1f} s.")
        return Finding(topic, True, about)

    def _examine_command(self) -> Finding:
        topic, kind = self._link.topics.command, messages.command_type(self._link.ros)
        if not (found := self._transport.subscribers(topic)):
            return Finding(topic, False, self._absent(topic, "listens to"))
        if not (fitting := [each for each in found if each.kind in (kind, "*")]):
            hint = "jazzy sends TwistStamped, and humble and noetic send Twist"
            return Finding(
                topic, False, f"its type is {found[0].kind}, not {kind}. Set ros: {hint}."
            )
        if all(each.durable for each in fitting):
            return Finding(topic, False, "its QoS is transient local, which would replay commands.")
        return Finding(topic, True, kind)

    def _examine_stops(self) -> list[Finding]:
        """ROS 1 has two sources, of which one is enough."""
        found = [
            self._examine(role) for role in ("stop", "status") if getattr(self._link.topics, role)
        ]
        return [each for each in found if each.good] or found

    def check(self, driving: bool) -> list[Finding]:
        found: list[Finding] = []

        def look() -> bool:
            found[:] = map(self._examine, ("image", "camera_info", "odometry"))
            found.extend([*self._examine_stops(), self._examine_command()] if driving else [])
            return all(each.good for each in found)

        if wait_for(look, self._link.patience.connecting):
            try:
                self._reading_of(self._latest)
            except UsageError as error:
                found[0] = Finding(found[0].name, False, str(error))
        return found

    def arm(self) -> None:
        if self._publisher is None:
            kind = messages.command_type(self._link.ros)
            self._publisher = self._transport.publisher(self._link.topics.command, kind)
        if not wait_for(
            lambda: self._transport.listeners(self._publisher), self._link.patience.connecting
        ):
            raise RigError(f"{self._link.topics.command}: its listener did not connect.")
        if self._link.topics.stop and "stop" not in self._subscribed:  # it may be published later
            self._subscribed["stop"] = time.monotonic()
            take = functools.partial(self._take, "stop")
            self._transport.subscribe(self._link.topics.stop, messages.BOOL, take, False)
        self.interlock.arm()

    def _publish(self, speed: float, turn_rate: float) -> None:
        message = self._transport.message(messages.command_type(self._link.ros))
        twist = getattr(message, "twist", message)
        twist.linear.x, twist.angular.z = speed, turn_rate
        self._publisher.publish(message)

    def obey(self, command: FloatArray) -> bool:
        return self.interlock.send(functools.partial(self._publish, *command.tolist()))

    def _reading_of(self, latest: dict[str, Any]) -> Reading:
        picture, lens = (
            messages.picture_of(latest["image"]),
            messages.lens_of(latest["camera_info"]),
        )
        seconds = stamp_of(latest["image"]) or self.arrived_at
        return self._readings(picture, lens, seconds, messages.velocity_of(latest["odometry"]))

    def restart(self) -> None:
        self._taken = self._counts["image"]

    def next_reading(self) -> Reading:
        link = self._link
        with self._news:
            fresh = self._news.wait_for(
                lambda: self._counts["image"] > self._taken, link.patience.silence
            )
            latest, self.arrived_at = dict(self._latest), self._arrival
            self.dropped += max(self._counts["image"] - self._taken - 1, 0)
            self._taken = self._counts["image"]
        if not fresh or self.interlock.silence("odometry") > link.patience.silence:
            topic = link.topics.odometry if fresh else link.topics.image
            raise RigError(f"{topic}: nothing new has come for {link.patience.silence:g} s.")
        self.interlock.observed()
        return self._reading_of(latest)

    def close(self) -> None:
        self.interlock.close()
        self._transport.close()
