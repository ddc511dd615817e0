"""The text files of TUM RGB-D's layout: rgb.txt, depth.txt and groundtruth.txt."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.errors import UsageError

FRAMES, DEPTHS, POSES = "rgb.txt", "depth.txt", "groundtruth.txt"
DEPTH_UNITS = 5000  # in a metre
_PAIRING = 0.02  # seconds by which a depth image or a pose may be off its frame
_GAP = 0.25  # seconds between poses, past which they are not interpolated


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is no comment, and the start of an error about it."""
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield line, f"{path}, line {number}: {line!r:.90} is not"


def read_list(path: Path) -> dict[float, Path]:
    """The images by their times, in order."""
    entries = {}
    for line, fault in _lines(path):
        try:
            time, name = line.split(maxsplit=1)
            seconds = float(time)
        except ValueError:
            seconds = math.nan
        if not math.isfinite(seconds):
            raise UsageError(f"{fault} a time and a file name.")
        entries[seconds] = path.parent / name
    if not entries:
        raise UsageError(f"{path} lists no images.")
    return dict(sorted(entries.items()))


def depths_at(times: list[float], listing: Path) -> list[Path | None]:
    """The depth image that was taken with each frame, if one was."""
    taken, files = zip(*read_list(listing).items(), strict=True)
    nearest = np.searchsorted(np.convolve(taken, [0.5, 0.5])[1:-1], times)
    return [
        files[at] if abs(taken[at] - time) <= _PAIRING else None
        for time, at in zip(times, nearest, strict=True)
    ]


def _pose(row: FloatArray) -> FloatArray:
    pose, sine = np.eye(4), np.linalg.norm(row[3:6])
    turn = row[3:6] * 2 * math.atan2(sine, row[6]) / (sine or 1)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(turn)[0], row[:3]
    return pose


class Trajectory:
    """A camera's poses, from lines of `timestamp tx ty tz qx qy qz qw`."""

    def __init__(self, path: Path) -> None:
        rows = {}
        for line, fault in _lines(path):
            try:
                time, *row = numbers = np.array(line.replace(",", " ").split(), float).reshape(8)
            except ValueError:
                raise UsageError(f"{fault} `timestamp tx ty tz qx qy qz qw`.") from None
            if np.isfinite(numbers).all() and any(row[3:]):  # or else the tracker lost the camera
                if abs((length := math.hypot(*row[3:])) - 1) > 0.02:
                    raise UsageError(f"{fault} a rigid pose: its quaternion is {length:.3g} long.")
                rows[time] = row
        if len(rows) < 2:
            raise UsageError(f"{path} lists fewer than two poses.")
        self._times = np.array(sorted(rows))
        self._rows = np.array([rows[time] for time in self._times])
        self._gap = max(_GAP, 1.5 * float(np.median(np.diff(self._times))))

    def at(self, time: float) -> FloatArray | None:
        """The 4×4 camera-to-world matrix, or None in a gap and past the ends."""
        later = int(np.clip(np.searchsorted(self._times, time), 1, len(self._times) - 1))
        start, end = self._times[later - 1 : later + 1]
        share = (time - start) / (end - start)
        if end - start > self._gap or not 0 <= share <= 1:
            if min(abs(time - start), abs(time - end)) > _PAIRING:
                return None
            share = share > 0.5
        pose, last = map(_pose, self._rows[later - 1 : later + 1])
        turn = cv2.Rodrigues(pose[:3, :3].T @ last[:3, :3])[0]
        pose[:3, :3] = pose[:3, :3] @ cv2.Rodrigues(share * turn)[0]
        pose[:3, 3] += share * (last[:3, 3] - pose[:3, 3])
        return pose
