"""Decides whether a comparison passes a closed-loop test."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from taugym.core.errors import UsageError
from taugym.evaluation.report import replay_command
from taugym.evaluation.results import Results, Trial, describe

_MOST_NAMED = 30


def check_floor(least: float | None) -> None:
    if least is not None and not 0 <= least <= 1:
        raise UsageError(f"A success floor is a share from 0 to 1, such as 0.9, not {least:g}.")


def earlier_trial(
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


def failures(results: Results, least: float | None, baseline: Results | None) -> Iterator[str]:
    """What is wrong with each trial that is below the floor, or significantly below baseline."""
    alone = len({trial.policy for trial in results.trials}) == 1
    for trial in results.trials:
        title = f"{trial.policy} {describe(trial.setting)}".strip()
        if least is not None and trial.success.value < least:
            yield (
                f"{title}: {trial.success.value:.1%} success is below the floor of {least:.1%}. "
                f"Failing seeds: {_named(trial.failing_seeds)}.\n"
                f"Watch one with: {replay_command(results, trial, trial.failing_seeds[0])}"
            )
        if baseline:
            options = results.options | trial.setting
            earlier = earlier_trial(baseline, results.env_id, options, trial.policy, alone)
            if (change := trial.difference(earlier)).high < 0:
                passed = earlier.episodes["seed"][earlier.episodes["success"]]
                lost = np.intersect1d(trial.failing_seeds, passed).tolist()
                yield (
                    f"{title}: success fell by {-100 * change.value:.1f} points (95% interval "
                    f"{-100 * change.high:.1f} to {-100 * change.low:.1f}). "
                    f"Newly failing seeds: {_named(lost)}.\n"
                    f"Watch one with: {replay_command(results, trial, lost[0])}"
                )
