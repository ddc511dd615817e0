"""What a search found, as a name, a text and a picture."""

import io
import math
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from taugym.api.parameters import split_parameters, with_parameters, written
from taugym.api.policies import policy_name
from taugym.api.tuning.log import TuningConfig
from taugym.api.tuning.scores import Candidate
from taugym.api.tuning.search import Searched
from taugym.api.tuning.space import Range, SearchSpace
from taugym.core.components import Component
from taugym.envs.sources import findable
from taugym.evaluation.statistics import Estimate, paired_difference

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 24


def _percent(rate: Estimate, sign: str = "") -> str:
    return f"{rate.value * 100:{sign}.1f} [{rate.low * 100:{sign}.0f}, {rate.high * 100:{sign}.0f}]"


def _difference(first: Candidate, second: Candidate) -> Estimate:
    return paired_difference(
        first.successes, second.successes, max(first.distinct, second.distinct)
    )


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _table(*headings: str) -> Table:
    return Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)


class Tuning:
    """What `tune` found. Print it for a table.

    Attributes:
        name: Such as `tau-balancing@gain=2.1`, which every command takes.
        policy: What `compare` and `load_policy` take, also for an object that has no name.
        parameters: The tuned values. There are none if nothing beat the start.
        success: The rate and its 95% interval, on seeds that the search did not use.
        start_success: Of the starting values, on those seeds.
        difference: Between the two, paired by seed.
        trials: Each trial's values, `success`, `seconds` and `reward`.
    """

    def __init__(self, space: SearchSpace, config: TuningConfig, searched: Searched) -> None:
        self._space, self._titles, self._searched = space, [*config.settings], searched
        trials, start, winner, _ = searched
        self.parameters = winner.values
        self.policy = with_parameters(space.policy, winner.values)
        bare, given = split_parameters(self.policy)
        found = bare if isinstance(bare, str) else findable(Component("", bare, False))
        self.name = (found or policy_name(bare)) + written(given)
        self.success, self.start_success = winner.success, start.success
        self.difference = _difference(winner, start) if winner.values else Estimate(0.0, 0.0, 0.0)
        self.trials: list[dict[str, Any]] = [
            {"values": space.start | each.values, "success": each.success.value}
            | {"seconds": each.seconds, "reward": each.reward}
            for each in trials
        ]

    def _values(self) -> Table:
        table = _table("parameter", "range", "start", "tuned")
        for name, start in self._space.start.items():
            tuned = self.parameters.get(name, start)
            table.add_row(name, str(self._space.ranges[name]), _shown(start), _shown(tuned))
        return table

    def _scores(self) -> Table:
        table = _table("setting", "start %", "tuned %", "start s", "tuned s")
        whole = self._searched.start, self._searched.winner
        rows = {
            title: [Candidate({}, [each.scores[index]]) for each in whole]
            for index, title in enumerate(self._titles if len(self._titles) > 1 else ())
        }
        for title, pair in (*rows.items(), ("all", whole)):
            times = ("" if math.isnan(each.seconds) else f"{each.seconds:.1f}" for each in pair)
            table.add_row(title, *(_percent(each.success) for each in pair), *times)
        return table

    def __str__(self) -> str:
        seeds = self._searched.seeds
        verdict = f"Success changes by {_percent(self.difference, '+')} points."
        if not self.parameters:
            verdict = "No trial beat the starting values, so they stand."
        elif self.difference.low <= 0:
            verdict += " That may be chance."
        if refused := sum(math.isnan(each["reward"]) for each in self.trials):
            verdict += f" The policy refused the values of {refused} trials."
        about = f"On seeds {seeds[0]} to {seeds[-1]}, which the search did not use:"
        console = Console(
            file=(text := io.StringIO()), width=160, markup=False, emoji=False, force_jupyter=False
        )
        console.print(self._values(), "", about, self._scores(), "", verdict, sep="\n")
        return text.getvalue() + self.name

    __repr__ = __str__

    def picture(self) -> "Figure":
        """Each trial's success against each number that was searched, as a Matplotlib figure."""
        from matplotlib.figure import Figure

        ranges = {k: v for k, v in self._space.ranges.items() if isinstance(v, Range)}
        names, order = [*ranges][:_MOST_PANELS], range(1, len(self.trials) + 1)
        columns, rows = min(len(names) + 1, 5), len(names) // 5 + 1
        figure = Figure((0.6 + 3 * columns, 0.3 + 2.6 * rows), layout="constrained")
        success = [100 * each["success"] for each in self.trials]
        first = figure.add_subplot(rows, columns, 1, xlabel="trial", ylabel="success, %")
        first.scatter(order, success, 16, order)
        for place, name in enumerate(names, 2):
            axes = figure.add_subplot(rows, columns, place, xlabel=name, sharey=first)
            values = [each["values"][name] for each in self.trials]
            values = [each if isinstance(each, int | float) else math.nan for each in values]
            axes.scatter(values, success, 16, order)
            axes.axvline(values[0], color="grey", linestyle=":", label="start")
            axes.axvline(self.parameters.get(name, values[0]), color="crimson", label="tuned")
            if 0 < 10 * ranges[name].low <= ranges[name].high:
                axes.set(xscale="log", xlim=(ranges[name].low / 1.1, ranges[name].high * 1.1))
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
            if place == 2:
                axes.legend(fontsize="small")
        return figure
