"""Finds the trial of a baseline that each new trial is measured against."""

import itertools
from pathlib import Path
from typing import Any

from taugym.core.errors import UsageError
from taugym.evaluation.comparison import Comparison, Setting
from taugym.evaluation.conditions import UNDER_TEST, differences, format_1_conditions
from taugym.evaluation.results import Results, describe
from taugym.evaluation.trial import Trial

_MAY_CHANGE = {f"{name} code" for name in UNDER_TEST}


def _shared_ending(first: str, second: str) -> int:
    """How many of two paths' last parts agree, which a move of the project leaves alone."""
    pairs = zip(reversed(Path(first).parts), reversed(Path(second).parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _same_conditions(
    baseline: Results, options: dict[str, Any], setting: Setting
) -> tuple[list[Trial], str]:
    """The group of trials that ran with these options, or none and how the nearest differs."""
    now = setting.conditions

    def likeness(group: list[Trial]) -> tuple[bool, int, bool]:
        before = baseline.options | group[0].setting
        endings = (_shared_ending(str(v), str(before.get(k))) for k, v in options.items())
        return before == options, sum(endings), group[0].conditions == now

    misses = []
    for group in sorted(baseline.groups().values(), key=likeness, reverse=True):
        first = group[0]
        before = first.conditions or format_1_conditions(
            baseline.env_id, baseline.options | first.setting, first.digests, options, now
        )
        if not (names := [name for name in differences(now, before) if name not in _MAY_CHANGE]):
            return group, ""
        misses.append(names)
    nearest = min(misses, key=len, default=[])
    if nearest and all(name in setting.digests or name.endswith(" code") for name in nearest):
        name = nearest[0].removesuffix(" code")
        raise UsageError(
            f"The {name} has changed since the baseline: {options.get(name, 'it')!s:.200} is not "
            f"what it ran with{', or has another route or goal' * (name == 'world')}. "
            "Save a new baseline."
        )
    return [], f" The nearest differs in {', '.join(nearest)}." if nearest else ""


def earlier_trials(baseline: Results, comparison: Comparison) -> dict[tuple[str, str], Trial]:
    """By the title of each setting, and the policy. Lone policies match whatever their names."""
    env_id, found = comparison.results.env_id, {}
    alone = len(comparison.names) == len({trial.policy for trial in baseline.trials}) == 1
    for title, setting in comparison.settings.items():
        options = comparison.results.options | setting.swept
        group, why = _same_conditions(baseline, options, setting)
        for policy in comparison.names:
            likeness = [(_shared_ending(policy, t.policy), policy == t.policy) for t in group]
            if not group or not (alone or any(max(likeness))):
                raise UsageError(
                    f"The baseline has no trial of {policy} in {env_id} with "
                    f"{describe(options) or 'defaults'}.{why}"
                )
            found[title, policy] = group[likeness.index(max(likeness))]
    return found
