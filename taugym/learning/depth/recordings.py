"""Real frames with depth: TUM RGB-D sequences, KITTI drives, or two plain folders."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import RANGE
from taugym.io import tum
from taugym.io.pictures import decode_picture, pictures_in, read_picture
from taugym.learning.depth.samples import Samples, joined, label
from taugym.perception.calibration import Calibration
from taugym.perception.frames import as_planes

_FRAME_FOLDERS = "rgb", "frames", "images", "color"
_PIXELS = math.prod(Camera.size)


class Shot(NamedTuple):
    earlier: Path
    later: Path
    depth: Path


class _Format(NamedTuple):
    units: float  # of a depth image, in a metre
    fov: float | None
    reach: float


def _tum(folder: Path) -> Iterator[Shot]:
    for listing in sorted(folder.rglob(tum.FRAMES)):
        frames = tum.read_list(listing)
        depths = tum.depths_at(list(frames)[1:], listing.with_name(tum.DEPTHS))
        for pair, depth in zip(itertools.pairwise(frames.values()), depths, strict=True):
            if depth:
                yield Shot(*pair, depth)


def _by_name(frames: Path, depths: Path) -> Iterator[Shot]:
    """Each depth image with the frame of its name, and the frame before that."""
    pictures = pictures_in(frames)
    pairs = {b.stem.lower(): (a, b) for a, b in itertools.pairwise(pictures[:1] + pictures)}
    for depth in pictures_in(depths, {".png", ".tif", ".tiff", ".npy"}):
        if depth.stem.lower() not in pairs:
            raise UsageError(f"{depth} has no frame of the same name in {frames}.")
        yield Shot(*pairs[depth.stem.lower()], depth)


def _kitti(folder: Path) -> Iterator[Shot]:
    raw = {path.parts[-3:-1]: path for path in folder.absolute().rglob("image_0[23]/data")}
    for depths in sorted(folder.absolute().rglob("proj_depth/groundtruth/image_0[23]")):
        drive, camera = depths.parts[-4], depths.name
        if (drive, camera) not in raw:
            raise UsageError(f"{depths} needs KITTI's raw {drive}/{camera}/data in {folder}.")
        yield from _by_name(raw[drive, camera], depths)


def _plain(folder: Path) -> Iterator[Shot]:
    for depths in sorted(folder.rglob("[dD][eE][pP][tT][hH]/")):
        beside = {path.name.lower(): path for path in depths.parent.iterdir()}
        for name in [name for name in _FRAME_FOLDERS if name in beside][:1]:
            yield from _by_name(beside[name], depths)


_FORMATS = {
    _tum: _Format(tum.DEPTH_UNITS, 2 * math.atan(320 / 525), RANGE),
    _kitti: _Format(256, 2 * math.atan(621 / 721.5), 80.0),
    _plain: _Format(1000, None, RANGE),
}


def network_view(camera: Camera) -> Camera:
    """The same view, with about as many pixels as the shipped network takes."""
    return Camera(camera.size, camera.fov).scaled(math.sqrt(_PIXELS / math.prod(camera.size)))


def shrunk(frame: ByteArray, view: Camera) -> ByteArray:
    return np.asarray(cv2.resize(frame, view.size, interpolation=cv2.INTER_AREA))


def _check_shape(path: Path, image: Array, camera: Camera) -> None:
    (width, height), found = camera.size, image.shape[1::-1]
    if not math.isclose(found[0] / found[1], width / height, rel_tol=0.04):
        raise UsageError(f"{path} is {found[0]}×{found[1]}, not the first frame's shape.")


def read_depth(path: Path, units: float, camera: Camera) -> FloatArray:
    """Metres, from floating-point metres or from integers with `units` to the metre."""
    in_array = path.suffix.lower() == ".npy"
    depth = np.load(path) if in_array else decode_picture(path, cv2.IMREAD_UNCHANGED)
    if depth.ndim != 2 or not (depth.dtype == np.uint16 or depth.dtype.kind == "f"):
        raise UsageError(
            f"{path} must have one channel of 16-bit integers or of metres, "
            f"not {depth.dtype} {depth.shape}."
        )
    _check_shape(path, depth, camera)
    metres: FloatArray = depth.astype(np.float32) / (units if depth.dtype == "u2" else 1)
    return metres


class Recordings:
    def __init__(self, shots: list[Shot], units: float, lens: Calibration, reach: float) -> None:
        height, width = read_picture(shots[0].later).shape[:2]
        self.camera = network_view(lens.camera((width, height)))
        self._shots, self._units, self.reach = shots, units, reach

    def __len__(self) -> int:
        return len(self._shots)

    def _frame(self, path: Path) -> ByteArray:
        _check_shape(path, frame := read_picture(path), self.camera)
        return shrunk(frame, self.camera)

    def take(self, rows: Sequence[int]) -> Samples:
        return joined(
            label(
                as_planes(*map(self._frame, shot[:2]))[None],
                read_depth(shot.depth, self._units, self.camera)[None],
                self.reach,
            )
            for shot in (self._shots[row] for row in rows)
        )


def find_recordings(
    folder: Path, fov: float | None, reach: float | None, intrinsics: Any = None
) -> Recordings:
    for find, usual in _FORMATS.items():
        if shots := list(find(folder)):
            if intrinsics is None and not (fov := fov or usual.fov):
                raise UsageError(f"{folder} does not state the camera's field of view: give --fov.")
            lens = Calibration(fov, intrinsics)
            return Recordings(shots, usual.units, lens, reach or usual.reach)
    raise UsageError(
        f"{folder} holds no examples. Expected a dataset from `taugym collect`; TUM's rgb.txt and "
        "depth.txt, with times that match; KITTI's proj_depth/groundtruth and raw images; or "
        "folders rgb and depth, whose files have the same names. Training also takes a ROS bag, a "
        "recording, or rgb.txt with groundtruth.txt."
    )
