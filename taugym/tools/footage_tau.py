"""The τ grid of a user's own video, as a film and as a table."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from taugym.controllers.regions import Profile, Regions
from taugym.core.arrays import ByteArray, FloatArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import MIN_SPEED, TauGrid
from taugym.core.progress import progress_bar
from taugym.envs.display import label, tau_colors
from taugym.evaluation.video import write_video
from taugym.io.files import new_folder, replacing
from taugym.io.footage import Footage
from taugym.perception.estimators import TauEstimator

_OVERLAY_WIDTH, _MAX_SPEED = 640, 100.0


def _header(grid: TauGrid) -> list[str]:
    cells = (f"{key}_{r}_{c}" for key in grid._fields for r, c in np.ndindex(grid.ttt.shape))
    return ["frame", "time_s", *(f"tau_{name}" for name in Regions._fields), *cells]


def _region_taus(grid: TauGrid, speed: float) -> FloatArray:
    observation = {key: value[None] for key, value in grid._asdict().items()}
    profile = Profile.of(observation | {"velocity": np.array([[speed, 0]])})
    return np.concatenate([profile.mean_tau(region) for region in profile.regions])


def _overlay(frame: ByteArray, grid: TauGrid, regions: FloatArray, speed: float) -> ByteArray:
    size = Camera(frame.shape[1::-1]).scaled(_OVERLAY_WIDTH / frame.shape[1]).size
    shrunk = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    tint = cv2.resize(0.5 * (grid.ttt > 0).astype("f4"), size, interpolation=cv2.INTER_NEAREST)
    colors = tau_colors(grid.ttt, max(speed, MIN_SPEED), size)
    picture = np.asarray(cv2.blendLinear(shrunk, colors, 1 - tint, tint), np.uint8)
    for index, tau in enumerate(regions):
        text = "?" if np.isnan(tau) else f"{tau:.1f} s"
        label(picture, text, round((index + 0.35) * size[0] / len(regions)), size[1] - 8)
    return picture


def annotate(
    source: Path,
    out: Path,
    method: str,
    fov: float | None,
    speed: float,
    *,
    intrinsics: Sequence[float] | None = None,
    fps: float | None = None,
    model: Path | None = None,
    grid_size: tuple[int, int] = Camera.grid_size,
    overwrite: bool = False,
) -> None:
    """Write `overlay.mp4` and `tau.csv` for a camera that moves forward.

    A perception that can find the camera's rotation does, and the others take it to be 0.

    Args:
        source: A video, or a folder of frames.
        out: The folder to write.
        method: The perception.
        fov: The camera's view from left to right, in radians.
        speed: m/s.
        intrinsics: (fx, fy, cx, cy) in pixels, in place of `fov`.
        fps: Frames a second, which a folder needs.
        model: A network, in place of the shipped one.
        grid_size: (columns, rows).
        overwrite: Whether to replace what `out` holds.
    """
    if not abs(speed) <= _MAX_SPEED:
        raise UsageError(f"The speed must be at most {_MAX_SPEED:g} m/s, not {speed}.")
    footage = Footage(source, fps)
    estimator = TauEstimator(method, fov, model, grid_size, intrinsics)
    grids = ((t, frame, estimator.step(frame, t, speed, turn_rate=None)) for t, frame in footage)
    first = next(grids)  # a camera that does not suit the model shows here, before any writing
    folder = new_folder(out, overwrite, ["overlay.mp4", "tau.csv"], [source])

    def pictures(table: Any) -> Iterator[ByteArray]:
        table.writerow(_header(first[2]))
        for index, (seconds, frame, grid) in enumerate(itertools.chain([first], grids)):
            regions = _region_taus(grid, speed)
            numbers = np.concatenate([regions, *grid], axis=None).tolist()
            texts = ("" if np.isnan(number) else f"{number:.4g}" for number in numbers)
            table.writerow([index, f"{seconds:.6f}", *texts])
            advance()
            yield _overlay(frame, grid, regions, speed)

    with (
        progress_bar("Estimating", footage.count) as advance,
        replacing(folder / "tau.csv") as scratch,
        scratch.open("w", newline="") as file,
    ):
        write_video(folder / "overlay.mp4", pictures(csv.writer(file)), footage.fps)
