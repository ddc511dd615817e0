"""The scores of thesis 6.2.2."""

from collections.abc import Callable, Iterable

import numpy as np

from taugym.core.arrays import BoolArray, ByteArray, FloatArray
from taugym.core.errors import UsageError
from taugym.learning.depth.samples import Samples

Estimator = Callable[[ByteArray], tuple[FloatArray, FloatArray]]  # frames → depth, confidence
Scores = dict[str, float]


def depth_scores(estimate: FloatArray, truth: FloatArray) -> Scores:
    """RMSE in metres, the absolute relative error, and the shares within 1.25, 1.25² and 1.25³."""
    ratio, error = np.maximum(estimate / truth, truth / estimate), estimate - truth
    return {
        "RMSE": float(np.sqrt(np.mean(error**2))),
        "ARE": float(np.mean(abs(error) / truth)),
        **{f"δ{power}": float(np.mean(ratio < 1.25**power)) for power in (1, 2, 3)},
    }


def macro_f1(estimate: BoolArray, truth: BoolArray) -> float:
    """A class that neither occurs nor is predicted stays out of the mean."""
    wrong, right = np.sum(estimate != truth), (np.sum(estimate & truth), np.sum(~estimate & ~truth))
    return float(np.mean([2 * count / (2 * count + wrong) for count in right if count or wrong]))


def score(
    estimator: Estimator, batches: Iterable[Samples], seen: BoolArray | bool = True
) -> dict[str, Scores]:
    """Scores on the `upright` cells and on `all` that hold data, among the cells that are `seen`.

    The `constant` rows ignore the frames: they give each cell its median over these very examples.
    """
    parts = [(*estimator(samples.frames), *samples[1:]) for samples in batches]
    depth, confidence, truth, mask, upright = map(np.concatenate, zip(*parts, strict=True))
    seen = np.broadcast_to(seen, mask.shape)
    if not (upright & seen).any():
        raise UsageError("No example has a depth within the model's range; check their units.")
    usual = np.ma.median(np.ma.masked_array(truth, ~mask), axis=0).filled(1)
    constant = (np.broadcast_to(each, mask.shape) for each in (usual, mask.mean(axis=0)))
    return {
        prefix + name: depth_scores(found[cells & seen], truth[cells & seen])
        | {"F1": macro_f1(sure[seen] >= 0.5, mask[seen])}
        for prefix, (found, sure) in (("", (depth, confidence)), ("constant, ", tuple(constant)))
        for name, cells in (("upright", upright), ("all", mask))
    }
