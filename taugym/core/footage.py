"""Frames from a video or from a folder of pictures, one at a time."""

import math
import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np

from taugym.core.arrays import Array, ByteArray
from taugym.core.errors import UsageError

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
MAX_FPS = 1e6


def _natural(path: Path) -> list[str | int]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def pictures_in(folder: Path, suffixes: Collection[str] = PICTURES) -> list[Path]:
    """A folder's pictures, in the order that a person would number them."""
    files = (each for each in folder.iterdir() if not each.name.startswith("."))
    return sorted((each for each in files if each.suffix.lower() in suffixes), key=_natural)


def read_picture(path: Path, mode: int = cv2.IMREAD_COLOR_RGB) -> Array:
    # Unlike imread, imdecode takes any file name on Windows and refuses a JPEG that is cut short.
    raw = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(raw, mode) if raw.size else None
    if picture is None:
        raise UsageError(f"{path} cannot be read as a picture.")
    return picture


def _damaged(video: Path) -> bool:
    """OpenCV cannot tell a break from the end, so FFmpeg goes over the packets."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-xerror"]
    command += ["-i", str(video.absolute()), "-c", "copy", "-f", "null", "-"]
    return bool(subprocess.run(command, capture_output=True, check=False).stderr)


class Footage:
    """Iterating gives (seconds from the first frame, RGB uint8 frame), as often as wanted.

    A folder needs `fps`. A video has its own frame times, even or not, which `fps` replaces.
    `count` is what a video's header claims, or None where it makes no claim.
    """

    def __init__(self, path: Path | str, fps: float | None = None) -> None:
        self.path, self._own_times = Path(path), fps is None
        self._pictures: list[Path] = []
        self.count: int | None
        if self.path.is_dir():
            self._pictures = pictures_in(self.path)
            if not self._pictures:
                raise UsageError(f"{path} holds no pictures ({', '.join(PICTURES)}).")
            self.count, first = len(self._pictures), read_picture(self._pictures[0])
        elif self.path.is_file():
            video = cv2.VideoCapture(str(self.path.absolute()))
            self.count = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
            fps = (video.get(cv2.CAP_PROP_FPS) or None) if fps is None else fps
            readable, picture = video.read()
            video.release()
            if not readable:
                raise UsageError(f"{path} is not a video that can be read, or has no frames.")
            first = np.asarray(picture, np.uint8)
        else:
            raise UsageError(f"{path} does not exist.")
        if fps is None:
            raise UsageError(
                f"{path} does not state its frame rate. Give --fps, or the option fps."
            )
        if not 0 < fps <= MAX_FPS:
            raise UsageError(f"fps must be above 0 and at most {MAX_FPS:,.0f}, not {fps}.")
        self.fps, self.size = float(fps), (first.shape[1], first.shape[0])

    def __iter__(self) -> Iterator[tuple[float, ByteArray]]:
        for name, seconds, picture in self._folder() if self._pictures else self._video():
            if (size := picture.shape[1::-1]) != self.size:
                raise UsageError(
                    "The frame size changes from {}×{} to {}×{} at {}.".format(
                        *self.size, *size, name
                    )
                )
            yield seconds, picture

    def _folder(self) -> Iterator[tuple[str, float, ByteArray]]:
        for index, path in enumerate(self._pictures):
            yield str(path), index / self.fps, read_picture(path)

    def _video(self) -> Iterator[tuple[str, float, ByteArray]]:
        video = cv2.VideoCapture(str(self.path.absolute()))
        index, stamp, rate = 0, -math.inf, video.get(cv2.CAP_PROP_FPS) or self.fps
        try:
            while (frame := video.read())[0]:
                stated = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                stamp = stated if stated > stamp else stamp + 1 / rate  # some frames have none
                seconds = stamp if self._own_times else index / self.fps
                picture = np.asarray(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB), np.uint8)
                yield f"frame {index} of {self.path}", seconds, picture
                index += 1
        finally:
            video.release()
        # A whole video can fall short too, if it was trimmed or its sound runs on.
        if self.count and index < self.count and _damaged(self.path):
            raise UsageError(
                f"{self.path} is truncated or damaged: it has {index} of {self.count} frames."
            )
