"""Scores across training seeds, for each setting and over all of them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.evaluation.bootstrap import bootstrap, iqm, mean
from taugym.evaluation.statistics import Estimate
from taugym.evaluation.trial import Trial

ALL = "all settings"


def _scores(trials: list[Trial], metric: str) -> FloatArray:
    return np.array([[run.mean(metric) for run in trial.each_run] for trial in trials]).T


def _row(scores: FloatArray, baseline: FloatArray | None) -> Iterator[tuple[str, Estimate]]:
    """One run alone shows nothing of how runs vary, and so gets no interval."""

    def estimate(own: FloatArray, statistic: Any, other: FloatArray | None = None) -> Estimate:
        if max(len(own), 0 if other is None else len(other)) > 1:
            return bootstrap(own, statistic, other)
        lead = statistic(own.ravel()) - (0 if other is None else statistic(other.ravel()))
        return Estimate(float(lead), math.nan, math.nan)

    yield "mean", estimate(scores, mean)
    yield "iqm", estimate(scores, iqm)
    for name, statistic in ("difference", mean), ("iqm_difference", iqm):
        none = Estimate(0.0, 0.0, 0.0)
        yield name, none if baseline is None else estimate(scores, statistic, baseline)
    # The same agents ran in every setting, so a weak one is weak in many at once.
    yield "whole_runs", estimate(scores.mean(axis=1, keepdims=True), mean)


def aggregate(groups: dict[str, list[Trial]], metric: str) -> list[dict[str, Any]]:
    """A row for each setting and policy, and then for each policy that ran in several settings."""
    strata = {title: [[trial] for trial in group] for title, group in groups.items()}
    if len(groups) > 1:
        strata[ALL] = [[*trials] for trials in zip(*groups.values(), strict=False)]
    rows = []
    for title, policies in strata.items():
        baseline = _scores(policies[0], metric)
        for index, trials in enumerate(policies):
            scores = _scores(trials, metric)
            row: dict[str, Any] = {"policy": trials[0].policy, "setting": title, "metric": metric}
            rows.append(found := row | {"runs": len(scores)})
            for name, estimate in _row(scores, baseline if index else None):
                found |= estimate.columns(name)
    return rows
