"""Decides whether a comparison passes a closed-loop test."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from taugym.core.errors import UsageError
from taugym.evaluation.report import replay_command
from taugym.evaluation.results import Results, Trial, describe
from taugym.evaluation.statistics import paired_difference

_MOST_NAMED = 30


def check_floor(least: float | None) -> None:
    if least is not None and not 0 <= least <= 1:
        raise UsageError(f"A success floor is a share from 0 to 1, such as 0.9, not {least:g}.")


def _earlier_trial(
    baseline: Results, env_id: str, options: dict[str, Any], policy: str, alone: bool
) -> Trial:
    """The saved trial to measure against. Two lone policies match whatever their names."""
    alone = alone and len({trial.policy for trial in baseline.trials}) == 1
    wanted = {name: value for name, value in options.items() if name != "threads"}
    for trial in baseline.trials if baseline.env_id == env_id else ():
        own = {k: v for k, v in (baseline.options | trial.setting).items() if k != "threads"}
        if own == wanted and (alone or trial.policy == policy):
            return trial
    raise UsageError(
        f"The baseline has no trial of {policy} in {env_id} with {describe(wanted) or 'defaults'}."
    )


def _named(seeds: list[int]) -> str:
    more = f" and {len(seeds) - _MOST_NAMED} more" if len(seeds) > _MOST_NAMED else ""
    return ", ".join(map(str, seeds[:_MOST_NAMED])) + more


class Verdict(NamedTuple):
    text: str
    seeds: list[int]  # that it failed on; none if it passed
    replay: str = ""  # a command that shows the first of them


def _against_floor(trial: Trial, least: float) -> tuple[str, list[int]]:
    text, seeds = f"{trial.success.value:.1%} success", trial.failing_seeds
    if trial.success.value >= least:
        return f"{text} meets the floor of {least:.1%}.", []
    return f"{text} is below the floor of {least:.1%}. Failing seeds: {_named(seeds)}.", seeds


def _against_earlier(trial: Trial, earlier: Trial) -> tuple[str, list[int]]:
    change, shared = (
        trial.difference(earlier),
        np.isin(earlier.episodes["seed"], trial.episodes["seed"]),
    )
    none = np.zeros(np.count_nonzero(shared), bool)
    if paired_difference(none, ~none).high >= 0:
        raise UsageError(
            f"{len(none)} seeds in common with the baseline are too few to show a drop."
        )
    text = "{:+.1f} points from the baseline (95% interval {:+.1f} to {:+.1f}).".format(
        *np.multiply(change, 100)
    )
    if change.high >= 0:
        return text, []
    passed = earlier.episodes["seed"][earlier.episodes["success"]]
    lost = np.intersect1d(trial.failing_seeds, passed).tolist()
    return f"{text} Newly failing seeds: {_named(lost)}.", lost


def verdicts(results: Results, least: float | None, baseline: Results | None) -> Iterator[Verdict]:
    """A trial fails below the floor, or significantly below the baseline."""
    alone = len({trial.policy for trial in results.trials}) == 1
    for trial in results.trials:
        found = [] if least is None else [_against_floor(trial, least)]
        if baseline:
            options = results.options | trial.setting
            earlier = _earlier_trial(baseline, results.env_id, options, trial.policy, alone)
            found.append(_against_earlier(trial, earlier))
        title = f"{trial.policy} {describe(trial.setting)}".strip()
        for text, seeds in found:
            replay = (
                f"\nWatch one with: {replay_command(results, trial, seeds[0])}" if seeds else ""
            )
            yield Verdict(f"{title}: {text}", seeds, replay)
