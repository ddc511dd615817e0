"""Intervals for success rates, and for differences between policies on the same seeds."""

import math
from statistics import NormalDist
from typing import NamedTuple

from taugym.core.arrays import BoolArray

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def wilson(successes: int, trials: int) -> Estimate:
    """Wilson's score interval, which stays honest at 0% and 100%."""
    rate, pull = successes / trials, _Z**2 / trials
    middle = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Estimate(rate, min(max(middle - half, 0.0), rate), max(min(middle + half, 1.0), rate))


def paired_difference(first: BoolArray, second: BoolArray) -> Estimate:
    """The first rate less the second, with Bonett and Price's interval for matched pairs."""
    count = len(first)
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    up, down = (wins + 1) / (count + 2), (losses + 1) / (count + 2)
    half = _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
    return Estimate((wins - losses) / count, max(up - down - half, -1), min(up - down + half, 1))
