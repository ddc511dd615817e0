"""Decides whether a comparison passes a closed-loop test."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taugym.core.errors import UsageError
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.matching import earlier_trials
from taugym.evaluation.report import replay_command
from taugym.evaluation.results import Results, describe
from taugym.evaluation.statistics import paired_difference
from taugym.evaluation.storage import load_results
from taugym.evaluation.trial import Trial

_MOST_NAMED = 30


class Verdict(NamedTuple):
    text: str
    seeds: list[int]  # that it failed on; none if it passed
    replay: str = ""  # a command that shows the first of them


def _can_show_a_drop(pairs: int) -> bool:
    none = np.zeros(pairs, bool)
    return pairs > 0 and paired_difference(none, ~none).high < 0


def _named(seeds: list[int]) -> str:
    more = f" and {len(seeds) - _MOST_NAMED} more" if len(seeds) > _MOST_NAMED else ""
    return ", ".join(map(str, seeds[:_MOST_NAMED])) + more


def _against_floor(trial: Trial, least: float) -> tuple[str, list[int]]:
    text, seeds = f"{trial.success.value:.1%} success", trial.failing_seeds
    if trial.distinct < len(trial.episodes):
        text += f" ({trial.distinct} distinct of {len(trial.episodes)} episodes)"
    if trial.success.value >= least:
        return f"{text} meets the floor of {least:.1%}.", []
    return f"{text} is below the floor of {least:.1%}. Failing seeds: {_named(seeds)}.", seeds


def _against_earlier(trial: Trial, earlier: Trial) -> tuple[str, list[int]]:
    ([mine, *_], _, distinct), change = trial.paired_with(earlier), trial.difference(earlier)
    value, low, high = np.multiply(change, 100)
    about, dropped = f"95% interval {low:+.1f} to {high:+.1f}", change.high < 0
    if not _can_show_a_drop(distinct):  # more seeds would only repeat these, so a drop is real
        about, dropped = "too few for an interval, so any drop fails", change.value < 0
    if distinct < len(mine):
        about = f"{distinct} distinct of {len(mine)} episodes; {about}"
    text = f"{value:+.1f} points from the baseline ({about})."
    if trial.digests and earlier.digests is None:
        text += f" The baseline has no record of what its {' and '.join(trial.digests)} held."
    if not dropped:
        return text, []
    passed = earlier.episodes["seed"][earlier.episodes["success"]]
    lost = np.intersect1d(trial.failing_seeds, passed).tolist()
    return f"{text} Newly failing seeds: {_named(lost)}.", lost


class Gate:
    """A trial fails below the floor, or significantly below the baseline.

    Create it before the comparison runs: it refuses a test that could not be judged.

    Args:
        comparison: What is about to run.
        least: The floor, as a share of the episodes.
        baseline: A saved comparison's folder, or its results.
        out: The folder that the comparison will write.
    """

    def __init__(
        self,
        comparison: Comparison,
        least: float | None,
        baseline: Results | Path | str | None,
        out: Path | str | None,
    ) -> None:
        if least is not None and not 0 <= least <= 1:
            raise UsageError(f"A success floor is a share from 0 to 1, such as 0.9, not {least:g}.")
        if isinstance(baseline, Path | str):
            if out and Path(baseline).resolve() == Path(out).resolve():
                raise UsageError("That --out would replace the baseline, even with a failing run.")
            baseline = load_results(baseline)
        self._least = least
        self._earlier = earlier_trials(baseline, comparison) if baseline else {}
        for trial in self._earlier.values():
            shared = len(np.intersect1d(trial.seeds, comparison.seeds))
            if not _can_show_a_drop(shared):
                raise UsageError(
                    f"{shared} seeds in common with the baseline are too few to show a drop."
                )

    def verdicts(self, results: Results) -> Iterator[Verdict]:
        for trial in results.trials:
            setting = describe(trial.setting)
            found = [] if self._least is None else [_against_floor(trial, self._least)]
            if self._earlier:
                found.append(_against_earlier(trial, self._earlier[setting, trial.policy]))
            title = f"{trial.policy} {setting}".strip()
            for text, seeds in found:
                command = seeds and replay_command(trial, seeds[0])
                replay = command and f"\nWatch one with: {command}"
                yield Verdict(f"{title}: {text}", seeds, replay or "")
