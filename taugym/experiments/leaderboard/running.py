"""Runs the suites, with any policies that the user brings."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from taugym import api
from taugym.api.comparing import Request
from taugym.api.policies import options_for
from taugym.core.errors import UsageError, unknown
from taugym.core.progress import progress_bar
from taugym.envs.sources import simulated_source
from taugym.evaluation.resume_log import CONFIG_FILE, how_to_resume, outputs_in
from taugym.evaluation.rollouts import try_once
from taugym.experiments.leaderboard.page import PAGE_FILES, write_page
from taugym.experiments.leaderboard.suites import SUITES, Suite
from taugym.io.files import new_folder


def _fault(policy: str, suite: Suite) -> Exception | None:
    """Why a user's policy cannot enter a suite, if it cannot."""
    options = suite.options | {name: values[0] for name, values in suite.sweep.items()}
    kind = simulated_source(suite.env_id)
    try:
        with contextlib.closing(kind(1, **options_for(policy, kind, options))) as batch:
            batch.reset(batch.everyone, batch.seed(0))
            try_once(api.load_policy(policy, batch), batch.observe(batch.everyone)[0], batch)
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
    """Write the page. Each of `policies` enters every suite whose spaces it fits."""
    by_name = {suite.name: suite for suite in SUITES}
    for name in set(only) - by_name.keys():
        raise unknown("suite", name, by_name)
    suites = [suite for suite in SUITES if suite.name in (only or by_name)]
    faults = {policy: [_fault(policy, suite) for suite in suites] for policy in policies}
    for policy, found in faults.items():
        if found[0] and all(found):
            found[0].add_note(f"{policy} fits no suite; that was in {suites[0].name}.")
            raise found[0]
        for suite, fault in zip(suites, found, strict=True):
            if fault:
                print(f"{policy} is left out of {suite.name}: {fault!r}", file=sys.stderr)
    if resume and not any(out.glob(f"*/{CONFIG_FILE}")):
        raise UsageError(f"{out} holds no leaderboard to resume.")
    requests, job = [], workers | {"overwrite": overwrite, "resume": resume}
    for index, suite in enumerate(suites):
        own = (policy for policy in policies if not faults[policy][index])
        entrants = list(dict.fromkeys([*suite.policies, *own]))
        given = {"sweep": suite.sweep, "out": out / suite.name, **job, **suite.options}
        requests.append(Request(suite.env_id, entrants, episodes or suite.seeds, **given))
    # Every old suite goes at once, or an interruption would leave some beside the new ones.
    replaced = [name for name in by_name if overwrite and (out / name / CONFIG_FILE).is_file()]
    stale = [f"{name}/{file}" for name in replaced for file in outputs_in(out / name)]
    with requests[0].workers.connected():
        folder, finished = new_folder(out, overwrite or resume, [*PAGE_FILES, *stale]), []
        with progress_bar("Suites", len(suites)) as advance:
            for suite, request in zip(suites, requests, strict=True):
                try:
                    finished.append((suite, request.run()))
                except KeyboardInterrupt as interrupt:
                    interrupt.__notes__ = [how_to_resume(folder)]
                    raise
                advance()
    return write_page(folder, finished)
