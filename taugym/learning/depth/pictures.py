"""Draws estimates of depth beside the truth."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.figure import Figure

from taugym.core.arrays import ByteArray, FloatArray
from taugym.core.grid import RANGE
from taugym.io.files import replacing


def draw_estimates(
    path: Path,
    frames: dict[int, tuple[float, ByteArray]],
    truth: FloatArray,
    estimates: dict[str, FloatArray],
) -> None:
    """A column for each of the `frames`, which are a time and a picture by their grids' index."""
    depth = "inferno_r", colors.LogNorm(0.3, RANGE)
    ratio = "bwr", colors.BoundaryNorm([0.25, 0.5, 0.8, 1.25, 2, 4], 256)  # white counts toward δ1
    rows: list[tuple[str, FloatArray, Any]] = [("truth", truth, depth)]
    for name, each in estimates.items():
        error = each / np.where(truth, truth, np.inf)
        rows += [(name.rpartition(":")[2], each, depth), ("error", error, ratio)]
    height, width = next(iter(frames.values()))[1].shape[:2]
    size = 2.4 * len(frames) + 2, (2.4 * height / width + 0.1) * (len(rows) + 1) + 0.3
    figure = Figure(figsize=size, layout="constrained")
    blank = {"xticks": [], "yticks": [], "facecolor": "0.6"}
    axes = figure.subplots(len(rows) + 1, len(frames), squeeze=False, subplot_kw=blank)
    for column, (index, (t, frame)) in zip(axes.T, frames.items(), strict=True):
        column[0].imshow(frame, aspect="auto")
        column[0].set_title(f"t = {t:.2f} s", fontsize=9)
        for panel, first, (name, grids, scale) in zip(column[1:], axes[1:, 0], rows, strict=True):
            panel.imshow(np.ma.masked_equal(grids[index], 0), *scale, aspect="auto")
            first.set_ylabel(name, rotation=0, horizontalalignment="right")
    depths, errors = axes[1, 0].images[0], axes[3, 0].images[0]
    figure.colorbar(errors, ax=axes, aspect=60, pad=0.01, label="estimate / truth")
    title, ticks = "depth, m; grey is unknown", [0.5, 1, 2, 5, 10]
    bar = figure.colorbar(depths, ax=axes, aspect=60, pad=0.01, label=title, format="%g")
    bar.set_ticks(ticks)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
