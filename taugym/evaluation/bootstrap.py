"""The stratified bootstrap over training seeds (Agarwal and others, 2021)."""

from collections.abc import Callable

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.evaluation.statistics import Estimate

RESAMPLES = 10_000
_MOST_VALUES = 2**22  # drawn at once
Statistic = Callable[[FloatArray], FloatArray]  # over the last axis


def mean(scores: FloatArray) -> FloatArray:
    return np.asarray(scores.mean(axis=-1))


def iqm(scores: FloatArray) -> FloatArray:
    """The interquartile mean: that of the middle half."""
    count = scores.shape[-1]
    return mean(np.sort(scores)[..., count // 4 : count - count // 4])


def _resampled(scores: FloatArray, statistic: Statistic, rng: np.random.Generator) -> FloatArray:
    runs, settings = scores.shape
    size, found = min(max(_MOST_VALUES // scores.size, 1), RESAMPLES), []
    for done in range(0, RESAMPLES, size):
        picks = rng.integers(runs, size=(min(size, RESAMPLES - done), runs, settings))
        found.append(statistic(scores[picks, np.arange(settings)].reshape(len(picks), -1)))
    return np.concatenate(found)


def bootstrap(
    scores: FloatArray, statistic: Statistic = mean, baseline: FloatArray | None = None
) -> Estimate:
    """A statistic with its percentile interval. Runs are redrawn within each setting.

    Args:
        scores: One for each (run, setting).
        statistic: Of all the scores together.
        baseline: Another policy's scores, whose statistic is subtracted.
    """
    rng = np.random.default_rng(0)  # so that the same results always give the same table
    value, draws = statistic(scores.ravel()), _resampled(scores, statistic, rng)
    if baseline is not None:
        value = value - statistic(baseline.ravel())
        draws = draws - _resampled(baseline, statistic, rng)
    return Estimate(float(value), *np.percentile(draws, [2.5, 97.5]).tolist())
