"""Scores of depth grids: those of thesis 6.2.2, and those for real frames."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.errors import UsageError
from taugym.learning.depth.samples import Samples

Estimator = Callable[[ByteArray], tuple[FloatArray, FloatArray]]  # frames → depth, confidence
Scores = dict[str, float]
_NEAR = 2.0  # metres


def depth_scores(estimate: FloatArray, truth: FloatArray) -> Scores:
    """RMSE in metres, the absolute relative error, and the shares within 1.25, 1.25² and 1.25³."""
    ratio, error = np.maximum(estimate / truth, truth / estimate), estimate - truth
    return {
        "RMSE": float(np.sqrt(np.mean(error**2))),
        "ARE": float(np.mean(abs(error) / truth)),
        **{f"δ{power}": float(np.mean(ratio < 1.25**power)) for power in (1, 2, 3)},
    }


def _medians(values: FloatArray, cells: BoolArray, axis: int | tuple[int, int]) -> FloatArray:
    """Over the `cells` alone, and 1 where there are none."""
    medians = np.ma.median(np.ma.masked_array(values, ~cells), axis, keepdims=True).filled(1)
    return np.broadcast_to(medians, values.shape)


def constant_grid(truth: FloatArray, mask: BoolArray) -> FloatArray:
    """An estimate that ignores the frames: each cell's median over these very examples."""
    return _medians(truth, mask, 0)


def grid_scores(estimate: FloatArray, truth: FloatArray) -> Scores:
    """Scores of (n, rows, columns) metres, in which 0 is unknown. An unknown estimate is wrong."""
    cells, near = truth > 0, (truth > 0) & (truth <= _NEAR)
    known, nothing = cells & (estimate > 0), {"δ1": 0.0, "ARE": math.nan}
    scale = _medians(truth / np.where(known, estimate, 1), known, (1, 2))
    plain, scaled = (
        depth_scores(each[known], truth[known]) if known.any() else nothing
        for each in (estimate, estimate * scale)
    )
    share, missed = float(known.sum() / cells.sum()), (estimate >= 2 * truth)[near]
    return {
        "δ1": plain["δ1"] * share,
        "δ1 scaled": scaled["δ1"] * share,
        "ARE": plain["ARE"],
        "unknown": 1 - share,
        "near as far": float(missed.mean()) if near.any() else math.nan,
    }


def macro_f1(estimate: BoolArray, truth: BoolArray) -> float:
    """A class that neither occurs nor is predicted stays out of the mean."""
    wrong, right = np.sum(estimate != truth), (np.sum(estimate & truth), np.sum(~estimate & ~truth))
    return float(np.mean([2 * count / (2 * count + wrong) for count in right if count or wrong]))


def score(
    estimator: Estimator, batches: Iterable[Samples], seen: BoolArray | bool = True
) -> dict[str, Scores]:
    """Scores on the `upright` cells and on `all` that hold data, among the cells that are `seen`.

    The `constant` rows are those of `constant_grid`.
    """
    parts = [(*estimator(samples.frames), *samples[1:]) for samples in batches]
    depth, confidence, truth, mask, upright = map(np.concatenate, zip(*parts, strict=True))
    seen = seen & (truth > 0)
    if not (upright & seen).any():
        raise UsageError("No example has a depth within the model's range; check their units.")
    constant = constant_grid(truth, mask), np.broadcast_to(mask.mean(axis=0), mask.shape)
    return {
        prefix + name: depth_scores(found[cells & seen], truth[cells & seen])
        | {"F1": macro_f1(sure[seen] >= 0.5, mask[seen])}
        for prefix, (found, sure) in (("", (depth, confidence)), ("constant, ", constant))
        for name, cells in (("upright", upright), ("all", mask))
    }
