"""Intervals for success rates, and for differences between policies on the same seeds."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, BoolArray, IntArray

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def covering(self, other: "Estimate") -> "Estimate":
        """With an interval that also holds the other's."""
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def wilson(successes: int, trials: int, distinct: float | None = None) -> Estimate:
    """Wilson's score interval, which stays honest at 0% and 100%.

    The rate is over all trials, and the interval is as wide as for the `distinct` ones alone.
    """
    rate, pull = successes / trials, _Z**2 / (distinct or trials)
    middle = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Estimate(rate, min(max(middle - half, 0.0), rate), max(min(middle + half, 1.0), rate))


def clustered_wilson(successes: BoolArray, distinct: int) -> Estimate:
    """For successes by (run, seed). Runs that fail on the same seeds tell no more than one does."""
    rate, spread, runs = successes.mean(), successes.mean(axis=0).var(), len(successes)
    alike = rate * (1 - rate)  # the spread if all runs agreed on every seed
    worth = alike / max(spread, alike / runs) if alike else 1.0
    return wilson(int(successes.sum()), successes.size, float(distinct * worth))


def paired_difference(first: Array, second: Array, distinct: int | None = None) -> Estimate:
    """The first rate less the second, with Bonett and Price's interval for `distinct` pairs.

    That adds a win and a loss to the pairs. A seed's value may also be a share of several runs.
    """
    count, leads = distinct or len(first), np.subtract(first, second, dtype=float)
    value = float(leads.mean())
    middle, square = count * value / (count + 2), (count * (leads**2).mean() + 2) / (count + 2)
    half = _Z * math.sqrt((square - middle**2) / (count + 2))
    return Estimate(value, max(middle - half, -1), min(middle + half, 1))


def first_alike(*columns: Array) -> IntArray:
    """For each row of the columns, the index of the first row that is the same in every bit."""
    rows = np.column_stack(columns)
    whole = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, inverse = np.unique(whole, return_index=True, return_inverse=True)
    return first[inverse]
