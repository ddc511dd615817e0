"""Readings from ROS 1 and ROS 2 bags, with no ROS installed."""

import contextlib
import heapq
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

from taugym.core.camera import Camera
from taugym.core.errors import UsageError, import_extra
from taugym.core.rig import Reading
from taugym.hardware.lens import Lens
from taugym.hardware.ros import messages
from taugym.hardware.ros.scans import Scanner

_ENDINGS = ".bag", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_PREVIEWS = 32
_OLDEST_SCAN = 0.5  # seconds, after which its beams are unknown


def _zstd() -> ModuleType:
    return import_extra(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", "data"
    )


def _files(path: Path) -> list[Path]:
    """Playing a compressed bag leaves an unpacked copy beside it, which is passed over."""
    inside = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    found = [each for each in inside if each.name.lower().endswith(_ENDINGS)]
    return [each for each in found if each.with_name(f"{each.name}.zstd") not in found]


def is_bag(path: Path) -> bool:
    return bool(_files(path))


def _whole_files(path: Path) -> list[Path]:
    """The files describe themselves, so metadata.yaml only tells whether they are all there."""
    files, listed = _files(path), []
    with contextlib.suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        about = yaml.safe_load((path / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        listed = [Path(name).name for name in about["relative_file_paths"]]
    if named := [each for each in files if each.name in listed]:
        files = named
    if len(files) < len(listed):
        missing = sorted(set(listed) - {each.name for each in files})
        raise UsageError(f"Its metadata.yaml lists {', '.join(missing)}, which it lacks.")
    if len({each.suffix.lower() == ".bag" for each in files}) > 1:
        raise UsageError("It holds both ROS 1 and ROS 2 bags: name one of them.")
    return files


def _openable(file: Path, stack: contextlib.ExitStack) -> Path:
    """rosbags takes no compressed file alone, and hands SQLite a path as an unescaped URI."""
    if file.suffix != ".zstd" and set("#?%").isdisjoint(str(file)):
        return file
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    plain = scratch / f"bag{Path(file.name.removesuffix('.zstd')).suffix}"
    if file.suffix == ".zstd":
        with _zstd().open(file) as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    else:
        plain.symlink_to(file.absolute())
    return plain


class _Bag:
    """One recording, in any number of files.

    Only standard messages are read, so the definitions that a bag carries or lacks do not matter.
    """

    def __init__(self, files: list[Path], stack: contextlib.ExitStack) -> None:
        ros1, stores = files[0].suffix.lower() == ".bag", import_extra("rosbags.typesys", "data")
        store = stores.get_typestore(stores.Stores["ROS1_NOETIC" if ros1 else "ROS2_HUMBLE"])
        self._deserialize = store.deserialize_ros1 if ros1 else store.deserialize_cdr
        self._ros1 = ros1
        reader = import_extra("rosbags.rosbag1" if ros1 else "rosbags.rosbag2", "data").Reader
        self._readers = [stack.enter_context(reader(_openable(file, stack))) for file in files]
        self.types = {
            self._topic(each): messages.plain_type(each.msgtype)
            for reader in self._readers
            for each in reader.connections
        }

    @staticmethod
    def _topic(connection: Any) -> str:
        return f"/{connection.topic.lstrip('/')}"

    def read(self, topics: list[str], start: int | None = None) -> Iterator[tuple[str, float, Any]]:
        """Each message with its topic and the seconds at which it was recorded, in that order."""
        streams = [
            reader.messages(wanted, start)
            for reader in self._readers
            if (wanted := [each for each in reader.connections if self._topic(each) in topics])
        ]
        for connection, nanoseconds, raw in heapq.merge(*streams, key=lambda entry: entry[1]):
            if not self._ros1 and raw[:4] == _ZSTD_MAGIC:  # it was compressed by message
                raw = _zstd().decompress(raw)
            message = self._deserialize(raw, connection.msgtype)
            yield self._topic(connection), nanoseconds / 1e9, message

    def sample(self, topic: str, count: int) -> Iterator[Any]:
        """Messages from all over the recording."""
        first = min(reader.start_time for reader in self._readers)
        span = max(reader.end_time for reader in self._readers) - first
        for part in range(count):
            for *_, message in itertools.islice(
                self.read([topic], first + span * part // count), 1
            ):
                yield message


def _topic(types: dict[str, str], role: str, usual: list[str], insisted: bool) -> str:
    """The first usual topic, under any one namespace, or else the only one of the right type."""
    fitting = sorted(name for name, kind in types.items() if kind in messages.KINDS[role])
    choices = [[name] for name in usual if name in fitting]
    if not insisted:
        choices += [*([each for each in fitting if each.endswith(name)] for name in usual), fitting]
    if only := [names[0] for names in choices if len(names) == 1]:
        return only[0]
    has = (
        f"It has {', '.join(fitting)}: set {role}_topic."
        if fitting
        else "A bag needs an image, its CameraInfo and Odometry; for the lidar, a LaserScan."
    )
    raise UsageError(f"There is no {messages.KINDS[role][0]} on {usual[0]}. {has}")


def _chosen(
    types: dict[str, str], topics: messages.Topics, named: set[str], roles: list[str]
) -> dict[str, str]:
    """The topic of each role."""
    chosen: dict[str, str] = {}
    for role in roles:
        usual, insisted = [getattr(topics, role)], role in named
        if role == "image":
            usual = [name for name, _ in topics.cameras]
        elif role == "camera_info" and not insisted:
            # A lone CameraInfo elsewhere will do, unless it belongs to another camera.
            images = [name for name, kind in types.items() if kind in messages.KINDS["image"]]
            insisted = any(info in types for name in images for info in messages.infos_beside(name))
            usual = messages.infos_beside(chosen["image"])
        chosen[role] = _topic(types, role, usual, insisted)
    return chosen


def _readings(
    bag: _Bag, topics: dict[str, str], readings: messages.MessageReadings
) -> Iterator[Reading]:
    with contextlib.suppress(Exception):  # damage is reported when the replay gets to it
        for image in bag.sample(topics["image"], _PREVIEWS) if "image" in topics else ():
            readings.decode(image)  # so that a dark start sets no false gain
            if not readings.decode.deep:
                break
    roles, pacer = {topic: role for role, topic in topics.items()}, next(iter(topics))
    latest, times, shown = {}, {}, None
    for topic, recorded, message in bag.read(list(roles)):
        latest[roles[topic]], times[roles[topic]] = message, recorded
        if roles[topic] == pacer and len(latest) == len(topics):
            seconds = messages.stamp_of(message) or recorded
            if seconds != shown:  # as on the robot, a repeated stamp is a frozen driver
                reading = readings(latest, shown := seconds)
                if recorded - times.get("lidar", recorded) > _OLDEST_SCAN:
                    reading.channels["lidar"][:] = 0
                yield reading


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[_Bag]:
    try:
        with contextlib.ExitStack() as stack:
            yield _Bag(_whole_files(path), stack)
    except UsageError as error:
        raise type(error)(f"{path}: {error}") from None
    except Exception as error:  # each of its storage formats raises its own
        if isinstance(error, OSError) and error.errno:  # such as no room to unpack it
            raise UsageError(f"{path} cannot be read: {error}") from error
        raise UsageError(f"{path} is truncated, damaged or not a bag: {error}") from error


def bag_readings(
    path: Path,
    topics: messages.Topics,
    named: set[str],
    view: Camera | None,
    scanner: Scanner | None = None,
) -> Iterator[Reading]:
    """`named` holds the roles whose topics the user chose."""
    with _opened(path) as bag:
        chosen = _chosen(bag.types, topics, named, messages.roles_for(view, scanner))
        readings = messages.MessageReadings(chosen.get("image", ""), view, scanner)
        yield from _readings(bag, chosen, readings)


def bag_lens(path: Path, topics: messages.Topics, named: set[str]) -> Lens:
    """The calibration of the first frame."""
    with _opened(path) as bag:
        chosen = _chosen(bag.types, topics, named, ["image", "camera_info"])
        first = [message for topic in chosen.values() for message in bag.sample(topic, 1)]
        if len(first) < len(chosen):
            raise UsageError(f"It needs messages on {' and '.join(chosen.values())}.")
        return messages.MessageReadings(chosen["image"], None, None).picture(*first)[1]
