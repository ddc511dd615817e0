"""Which of a policy's parameters are searched, and over what."""

import contextlib
import inspect
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from taugym.api.parameters import (
    SUPPLIED,
    Parameter,
    check_names,
    checked,
    parameters_of,
    shorthands_of,
    split_parameters,
    with_parameters,
)
from taugym.api.policies import load_policy, maker_of, policy_name
from taugym.controllers.baselines import AtFullSpeed
from taugym.controllers.fitting import DefaultGain, Law
from taugym.core.arrays import FloatArray
from taugym.core.errors import UsageError

MAX_PARAMETERS = 100
_SPREAD = 4  # a number with no range of its own is searched up to this factor either way


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


@dataclass(frozen=True)
class Range:
    """Numbers, on a logarithmic scale if they are all above 0."""

    low: float
    high: float
    whole: bool = False

    def _ends(self) -> tuple[float, float]:
        margin = 0.499 * self.whole  # so that rounding gives the ends their share
        return self._scaled(self.low - margin), self._scaled(self.high + margin)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.low > 0 else value

    def at(self, share: float) -> float:
        """Rounded to about a hundredth of the range or finer, so that a name is short and exact."""
        first, last = self._ends()
        value = first + share * (last - first)
        value = math.exp(value) if self.low > 0 else value
        if self.whole:
            return round(value)
        size = min(self.high - self.low, value if self.low > 0 else math.inf)
        return float(min(max(round(value, 2 - math.floor(math.log10(size))), self.low), self.high))

    def share(self, value: Any) -> float:
        if not _is_number(value):
            return 0.5
        first, last = self._ends()
        return (self._scaled(min(max(value, self.low), self.high)) - first) / (last - first)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + " in whole numbers" * self.whole


@dataclass(frozen=True)
class Choices:
    values: tuple[Any, ...]

    def at(self, share: float) -> Any:
        return self.values[min(int(share * len(self.values)), len(self.values) - 1)]

    def share(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / len(self.values) if value in self.values else 0.5

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))


def _asked_range(name: str, asked: Any, parameter: Parameter) -> Range | Choices:
    many = isinstance(asked, Iterable) and not isinstance(asked, str | Mapping)
    values = [v.item() if isinstance(v, np.generic) else v for v in (asked if many else [asked])]
    if len(values) < 2:
        raise UsageError(
            f"Give {name} a range, as in {name}=0.1:10, or several choices, not {asked!r:.60}."
        )
    if len(values) > 2 or not all(map(_is_number, values)):
        return Choices(tuple(values))
    low, high = values
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(f"The range of {name} must be finite and rise, unlike {low} to {high}.")
    whole = parameter.kind is int and isinstance(low, int) and isinstance(high, int)
    return Range(low, high, whole)


def _usual_range(name: str, start: Any, parameter: Parameter) -> Range | Choices:
    whole = parameter.kind is int and not isinstance(start, float)
    if search := parameter.search:
        # A slow robot lowers a default gain, and the range goes with it.
        lowered = isinstance(start, DefaultGain)
        ends = [
            end * (start / start.unscaled if lowered else 1) for end in (search.low, search.high)
        ]
        if not search.low < search.high:
            raise UsageError(f"The Search of {name} must rise, unlike {ends[0]} to {ends[1]}.")
        ends += [start] * _is_number(start)
        return Range(min(ends), max(ends), whole)
    if isinstance(start, bool):
        return Choices((False, True))
    if not _is_number(start) or not 0 < abs(start) < math.inf:
        raise UsageError(f"Give {name} a range, as in --param {name}=0.1:10, or its choices.")
    near = math.copysign(math.ceil(abs(start) / _SPREAD), start) if whole else start / _SPREAD
    return Range(min(near, start * _SPREAD), max(near, start * _SPREAD), whole)


class SearchSpace:
    """Maps the unit cube to a policy's parameters. It is ready once it has been `fit`.

    Attributes:
        policy: As given, with a value for each searched parameter that has no default.
        start: The values with which that runs.
        ranges: Of the searched parameters.
    """

    def __init__(self, policy: Any, asked: Iterable[str] | Mapping[str, Any] | None) -> None:
        bare, given = split_parameters(policy)
        self._name, self._maker = policy_name(bare), maker_of(bare)
        if self._maker is None:
            load_policy(bare)  # which tells a mistyped name from an agent's
            raise UsageError(f"{self._name} is a trained agent, and has no parameters to tune.")
        own = parameters_of(self._maker)
        self._meant = {k: v[0] for k, v in shorthands_of(self._maker).items() if v}
        if not isinstance(asked, Mapping):
            asked = dict.fromkeys([asked] if isinstance(asked, str) else asked or ())
        check_names(self._name, self._maker, asked)
        for name in asked.keys() - own.keys() - self._meant.keys():
            raise UsageError(f"{name} cannot be searched. Start from {self._name}@{name}=true.")
        values = {k: v.default for k, v in own.items()} | checked(self._name, self._maker, given)
        names = [*asked] or [name for name in own if own[name].search]
        names = names or [k for k, v in values.items() if _is_number(v) and v and k not in SUPPLIED]
        if not names:
            raise UsageError(
                f"{self._name} has no parameter to tune. Give a class or a function with an "
                "argument such as gain=1.0, or give a range with --param."
            )
        if len(names) > MAX_PARAMETERS:
            raise UsageError(f"That is {len(names)} parameters; the limit is {MAX_PARAMETERS}.")
        self._parameters = {name: own[self._meant.get(name, name)] for name in names}
        self.start = {name: values[self._meant.get(name, name)] for name in names}
        self._asked = {name: each for name, each in asked.items() if each is not None}
        required = [name for name in names if self.start[name] is inspect.Parameter.empty]
        middles = {name: self._range(name).at(0.5) for name in required}
        self.policy, self.start = with_parameters(policy, middles), self.start | middles

    def _range(self, name: str) -> Range | Choices:
        if name in self._asked:
            return _asked_range(name, self._asked[name], self._parameters[name])
        return _usual_range(name, self.start[name], self._parameters[name])

    def fit(self, loaded: Any) -> None:
        """Take the policy as it was loaded for the environment, since a law follows its robot."""
        if isinstance(law := loaded.law if isinstance(loaded, AtFullSpeed) else loaded, Law):
            for name in self.start:
                with contextlib.suppress(AttributeError):
                    self.start[name] = getattr(law, self._meant.get(name, name))
        self.ranges = {name: self._range(name) for name in self.start}
        for name, each in self.ranges.items():
            for value in each.values if isinstance(each, Choices) else (each.at(0), each.at(0.37)):
                checked(self._name, self._maker, {name: value})

    @property
    def origin(self) -> FloatArray:
        """The point nearest to the start."""
        return np.array([each.share(self.start[name]) for name, each in self.ranges.items()])

    def at(self, point: FloatArray) -> dict[str, Any]:
        pairs = zip(self.ranges.items(), point.clip(0, 1).tolist(), strict=True)
        return {name: each.at(share) for (name, each), share in pairs}
