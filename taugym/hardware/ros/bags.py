"""Readings from ROS 1 and ROS 2 bags, with no ROS installed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taugym.core.camera import Camera
from taugym.core.errors import UsageError, import_extra
from taugym.core.lens import Lens
from taugym.core.rig import Reading
from taugym.hardware.frames import FrameReadings
from taugym.hardware.ros import messages

SUFFIXES = ".bag", ".mcap", ".db3"
_KINDS = {
    "image": (messages.IMAGE, messages.COMPRESSED),
    "camera_info": (messages.CAMERA_INFO,),
    "odometry": (messages.ODOMETRY,),
}


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or any(
        each.suffix in SUFFIXES for each in path.glob("*")
    )


def _topic(types: dict[str, str], role: str, usual: str, insisted: bool) -> str:
    """The topic that was asked for, or else the only one of the right type."""
    fitting = sorted(name for name, kind in types.items() if kind in _KINDS[role])
    if usual in fitting or (len(fitting) == 1 and not insisted):
        return usual if usual in fitting else fitting[0]
    has = (
        f"It has {', '.join(fitting)}: set {role}_topic."
        if fitting
        else "A bag needs an image, its CameraInfo and Odometry."
    )
    raise UsageError(f"There is no {_KINDS[role][0]} on {usual}. {has}")


def _readings(
    reader: Any, topics: messages.Topics, named: set[str], view: Camera
) -> Iterator[Reading]:
    types = {each.topic: messages.plain_type(each.msgtype) for each in reader.connections}
    roles = {_topic(types, role, getattr(topics, role), role in named): role for role in _KINDS}
    readings, wanted = FrameReadings(view), [c for c in reader.connections if c.topic in roles]
    latest = 0.0
    lens: Lens | None = None
    velocity: tuple[float, float] | None = None
    for connection, nanoseconds, raw in reader.messages(wanted):
        message, role = reader.deserialize(raw, connection.msgtype), roles[connection.topic]
        if role == "camera_info":
            lens = messages.lens_of(message)
        elif role == "odometry":
            velocity = messages.velocity_of(message)
        elif lens and velocity:
            seconds = messages.stamp_of(message) or nanoseconds / 1e9
            if seconds != latest:  # as on the robot, a repeated stamp is a frozen camera
                yield readings(messages.picture_of(message), lens, latest := seconds, velocity)


def bag_readings(
    path: Path, topics: messages.Topics, named: set[str], view: Camera
) -> Iterator[Reading]:
    """`named` holds the roles whose topics the user chose."""
    stores = import_extra("rosbags.typesys", "data")
    types = stores.get_typestore(stores.Stores.ROS2_HUMBLE)  # for bags that carry no definitions
    try:
        with import_extra("rosbags.highlevel", "data").AnyReader(
            [path], default_typestore=types
        ) as reader:
            yield from _readings(reader, topics, named, view)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except Exception as error:  # each of its storage formats raises its own
        raise UsageError(f"{path} is truncated, damaged or not a bag: {error}") from error
