"""`taugym.tune`."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taugym.api.comparing import Request
from taugym.api.parameters import split_parameters
from taugym.api.policies import load_policy, maker_of, policy_name
from taugym.api.sweeps import split_sweep
from taugym.api.tuning.log import TuningConfig, TuningLog
from taugym.api.tuning.outcome import Tuning
from taugym.api.tuning.scores import TIE_BREAKS, Scorer
from taugym.api.tuning.search import EXTRA_TRIALS, search
from taugym.api.tuning.space import SearchSpace
from taugym.core.errors import UsageError, unknown
from taugym.core.progress import progress_bar
from taugym.core.seeds import FIRST_TRAINING_SEED, FIRST_TUNING_SEED
from taugym.core.workers import Workers
from taugym.envs.sources import Env, simulated_source
from taugym.evaluation.code_digests import code_digest
from taugym.evaluation.comparison import MAX_EPISODES, combinations
from taugym.evaluation.resume_log import how_to_resume

TRIALS, MAX_TRIALS = 48, 2000
_EPISODES, _LEAST_EPISODES = 96, 8  # by default: in a trial, and in each of its settings


def _check(trials: Any, seed: Any, tie_break: str) -> None:
    if not isinstance(trials, int) or not 2 <= trials <= MAX_TRIALS:
        raise UsageError(f"trials must be a whole number from 2 to {MAX_TRIALS}, not {trials!r}.")
    if isinstance(seed, int) and 0 <= seed < FIRST_TUNING_SEED:
        raise UsageError(
            f"Seed {seed} is an evaluation seed, and tuning on those would flatter the policy. "
            f"Tuning seeds start at {FIRST_TUNING_SEED}."
        )
    if not isinstance(seed, int) or not 0 <= seed < FIRST_TRAINING_SEED:
        raise UsageError(
            f"seed must be a whole number from {FIRST_TUNING_SEED} to 2**40, not {seed!r}."
        )
    if tie_break not in TIE_BREAKS:
        raise unknown("tie_break", tie_break, TIE_BREAKS)


def tune(
    env_id: Env,
    policy: Any,
    parameters: Iterable[str] | Mapping[str, Any] | None = None,
    *,
    trials: int = TRIALS,
    episodes: int | None = None,
    tie_break: str = "time",
    wrappers: Iterable[Any] = (),
    seed: int = FIRST_TUNING_SEED,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    jobs: int = 1,
    ray: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Any,
) -> Tuning:
    """Search for the parameters with which a policy succeeds most, and confirm them on new seeds.

    Args:
        env_id: As for `compare`.
        policy: A law or your own code, as `load_policy` takes it. The search starts at its values.
        parameters: The names of those to search. A dictionary also gives each `(low, high)`, a
            list of choices, or None. By default, those that the policy marks with `Search`, or
            else all its numbers but zeros, each from a quarter to four times its value.
        trials: How many sets of values to try.
        episodes: For each trial and setting. By default the settings share 96.
        tie_break: What ranks equal success: the `time` of the successes, or the `reward`.
        wrappers: Innermost first. Each takes an environment and returns one.
        seed: The first, from 1,000,000 up.
        sweep: Values by option. One set of parameters is tuned for all their combinations.
        jobs: Local processes that share the work, with the same results.
        ray: The address of a Ray cluster, likewise.
        out: A folder for the trials and a picture of them.
        overwrite: Replace an earlier search in `out`.
        resume: Go on from what an interrupted search left in `out`.
        options: For the environment.
    """
    _check(trials, seed, tie_break)
    source, workers = simulated_source(env_id, wrappers), Workers(jobs, ray)
    sweep, swept = split_sweep(sweep or {}, source, [policy])
    for name in swept:
        raise UsageError(f"{name} is the policy's parameter. Search it with --param, not --sweep.")
    settings = [*combinations(sweep, options)]
    if episodes is None:
        episodes = max(math.ceil(_EPISODES / len(settings)), _LEAST_EPISODES)
    space = SearchSpace(policy, parameters)
    request = Request(source, [space.policy], episodes, seed=seed, sweep=sweep, **options)
    comparison, total = request.comparison, (trials + EXTRA_TRIALS) * episodes * len(settings)
    if total > MAX_EPISODES:
        raise UsageError(f"That is {total:,} episodes in all; the limit is {MAX_EPISODES:,}.")
    first, *_ = comparison.settings.values()
    [own_options] = first.own_options.values()
    with contextlib.closing(source(1, **own_options)) as batch:
        space.fit(load_policy(space.policy, batch))
    bare, given = split_parameters(space.policy)
    config = TuningConfig(
        policy=policy_name(bare),
        code=code_digest(maker_of(bare)),
        given={name: repr(value) for name, value in given.items()},
        parameters={name: str(each) for name, each in space.ranges.items()},
        start={name: repr(value) for name, value in space.start.items()},
        trials=trials,
        episodes=episodes,
        seed=seed,
        tie_break=tie_break,
        settings={title: each.conditions for title, each in comparison.settings.items()},
    )
    log = TuningLog(out, config, overwrite, resume)
    with workers.connected():
        log.start()
        try:
            with (
                progress_bar("Tuning", total) as advance,
                contextlib.closing(Scorer(source, comparison, workers, log, advance)) as scorer,
            ):
                tuning = Tuning(space, config, search(space, scorer, config))
        except KeyboardInterrupt as error:
            if log.folder:
                error.add_note(how_to_resume(log.folder))
            raise
    log.finish(tuning.name, tuning.picture)
    return tuning
