"""Runs the contests, with any policies that the user brings."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from taugym import api
from taugym.api.policies import with_their_keys
from taugym.core.errors import UsageError, unknown
from taugym.core.files import new_folder
from taugym.core.progress import progress_bar
from taugym.envs.adapters import simulated_type
from taugym.evaluation.parts import how_to_resume
from taugym.experiments.leaderboard.contests import CONTESTS, Contest
from taugym.experiments.leaderboard.page import write_page


def _fault(policy: str, contest: Contest) -> Exception | None:
    """Why a user's policy cannot enter a contest, if it cannot."""
    options = contest.options | {name: values[0] for name, values in contest.sweep.items()}
    kind = simulated_type(contest.env_id)
    try:
        with contextlib.closing(kind(1, **with_their_keys([policy], options))) as batch:
            batch.reset(batch.everyone, batch.seed(0))
            seen = {key: value[0] for key, value in batch.observe(batch.everyone)[0].items()}
            answer = api.load_policy(policy, batch).predict(seen, None, np.ones(1, bool), True)
            batch.checked(np.atleast_1d(answer[0]), ())
    except Exception as error:  # a policy for another task may fail in any way
        return error
    return None


def run(
    out: Path,
    policies: Sequence[str] = (),
    only: Sequence[str] = (),
    episodes: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **workers: Any,
) -> Path:
    """Write the page. Each of `policies` enters every contest whose spaces it fits."""
    by_name = {contest.name: contest for contest in CONTESTS}
    for name in set(only) - by_name.keys():
        raise unknown("contest", name, by_name)
    contests = [contest for contest in CONTESTS if contest.name in (only or by_name)]
    faults = {policy: [_fault(policy, contest) for contest in contests] for policy in policies}
    for policy, found in faults.items():
        if found[0] and all(found):
            found[0].add_note(f"{policy} fits no contest; that was in {contests[0].name}.")
            raise found[0]
        for contest, fault in zip(contests, found, strict=True):
            if fault:
                print(f"{policy} is left out of {contest.name}: {fault!r}", file=sys.stderr)
    if resume and not any(out.glob("*/plan.json")):
        raise UsageError(f"{out} holds no leaderboard to resume.")
    folder, finished = new_folder(out, overwrite or resume), []
    with progress_bar("Contests", len(contests)) as advance:
        for index, contest in enumerate(contests):
            own = (policy for policy in policies if not faults[policy][index])
            try:
                results = api.compare(
                    contest.env_id,
                    list(dict.fromkeys([*contest.policies, *own])),
                    episodes or contest.seeds,
                    sweep=contest.sweep,
                    out=folder / contest.name,
                    overwrite=overwrite,
                    resume=resume,
                    **workers | contest.options,
                )
            except KeyboardInterrupt as interrupt:
                interrupt.__notes__ = [how_to_resume(folder)]
                raise
            finished.append((contest, results))
            advance()
    return write_page(folder, finished)
