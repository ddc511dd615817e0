"""`taugym.compare`."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taugym.api.parameters import Variant, split_parameters, written
from taugym.api.policies import POLICY_NAMES, load_policy, needs_lidar, policy_name, with_their_keys
from taugym.api.sweeps import split_sweep, variants
from taugym.api.training_seeds import with_each_run
from taugym.core.components import Component
from taugym.core.errors import UsageError
from taugym.core.workers import Workers
from taugym.envs.sources import Env, EnvSource, findable, simulated_source
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.results import Results
from taugym.evaluation.resume_log import ResumeLog, how_to_resume
from taugym.evaluation.rollouts import try_once
from taugym.evaluation.storage import save_results

_MOST_IN_MEMORY = 20_000  # trajectories, which is about 2 GB of the corridors'


def _by_name(policies: Any) -> dict[str, Any]:
    if isinstance(policies, Mapping):
        return {str(name): policy for name, policy in policies.items()}
    single = isinstance(policies, str | os.PathLike) or not isinstance(policies, Iterable)
    named: dict[str, Any] = {}
    for policy in [policies] if single else policies:
        name = policy_name(policy)
        named[f"{name} #{len(named) + 1}" if name in named else name] = policy
    return named


def _file_of(policy: Any) -> tuple[Path, str] | None:
    """The file or folder that a policy is named by, and what follows that in its name."""
    if not isinstance(policy, str | os.PathLike) or policy in POLICY_NAMES:
        return None
    whole, bare = str(policy), split_parameters(policy)[0]
    for name in (bare, bare.rpartition(":")[0]) * (bare not in POLICY_NAMES):
        if name and (path := Path(name).expanduser()).exists():
            return path.absolute(), whole.removeprefix(name)
    return None


def _fingerprint(name: str, policy: Any, comparison: Comparison) -> str:
    """So that a resumed comparison cannot mix two versions of a user's policy."""
    if isinstance(policy, str) and policy.partition("@")[0] in POLICY_NAMES:
        return policy
    bare = split_parameters(policy)[0]
    module = sys.modules.get(bare.rpartition(":")[0]) if isinstance(bare, str) else None
    path = (_file_of(policy) or (Path(getattr(module, "__file__", None) or os.devnull),))[0]
    files = sorted([*path.glob("*.onnx"), *path.glob("*.npz")]) if path.is_dir() else [path]
    contents = [comparison.sample_of(name), *(file.read_bytes() for file in files)]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def _from_anywhere(policy: Any) -> Any:
    """A worker need not be in the same folder."""
    return "".join(map(str, found)) if (found := _file_of(policy)) else policy


def _command(policy: Any) -> str | None:
    """What a command line calls it."""
    if isinstance(policy, Variant):
        return (bare := _command(policy.policy)) and bare + written(policy.parameters)
    named = isinstance(policy, str | os.PathLike)
    return str(_from_anywhere(policy)) if named else findable(Component("", policy))


def usual_policies(
    source: EnvSource, settings: Iterable[dict[str, Any]], first_only: bool = False
) -> list[str]:
    """Those to run when none is named, less any that do not fit one of the settings.

    Args:
        source: A simulated one.
        settings: Each is the options of one environment.
        first_only: Whether to stop at the first that fits.
    """
    faults: dict[str, str] = {}
    for options in settings:
        with contextlib.closing(source(1, **options)) as batch:
            faults = faults or dict.fromkeys(batch.policies_for(batch.options.given()), "")
            batch.reset(batch.everyone, batch.seed(0))
            observation = batch.observe(batch.everyone)[0]
            for name in [name for name in faults if not faults[name]]:
                try:
                    try_once(load_policy(name, batch), observation, batch)
                except (ValueError, LookupError, TypeError, AttributeError) as error:
                    own = isinstance(error, UsageError)
                    faults[name] = str(error) if own else "It cannot read these observations."
                else:
                    if first_only:
                        break
    lines = "\n".join(f"Left out {name}: {fault}" for name, fault in faults.items() if fault)
    if all(faults.values()):
        raise UsageError(f"None of the usual policies fits; name one with --policy.\n{lines}")
    if lines:
        print(lines, file=sys.stderr)
    return [name for name in faults if not faults[name]]


class Request:
    """The arguments of `compare`, checked. Nothing is written or removed before `run`."""

    def __init__(
        self,
        env_id: Env,
        policies: Iterable[Any] | Mapping[str, Any],
        episodes: int,
        *,
        wrappers: Iterable[Any] = (),
        seed: int = 0,
        sweep: Mapping[str, Iterable[Any]] | None = None,
        jobs: int = 1,
        ray: str | None = None,
        out: Path | str | None = None,
        overwrite: bool = False,
        resume: bool = False,
        trajectories: bool = False,
        **options: Any,
    ) -> None:
        named, self.workers = _by_name(policies), Workers(jobs, ray)
        if resume and (out is None or overwrite):
            raise UsageError(
                "To resume, give the earlier run's folder as --out, without --overwrite."
            )
        source = simulated_source(env_id, wrappers)
        sweep, parameters = split_sweep(sweep or {}, source, named.values())
        named, runs = with_each_run(variants(named, parameters))
        makers = {k: functools.partial(load_policy, _from_anywhere(p)) for k, p in named.items()}
        options = with_their_keys(named.values(), options)
        scanning = [name for name, policy in named.items() if needs_lidar(policy)]
        if scanning and any(name.startswith("lidar_") for name in [*options, *sweep]):
            options = source.with_lidar(options)  # such an option is refused without one
        commands = {name: _command(policy) for name, policy in named.items()}
        self.comparison = Comparison(
            source, makers, episodes, seed, sweep, options, commands, runs, trajectories, scanning
        )
        total = episodes * len(makers) * len(self.comparison.settings)
        if trajectories and out is None and total > _MOST_IN_MEMORY:
            raise UsageError(
                f"That is {total:,} trajectories, and the limit in memory is {_MOST_IN_MEMORY:,}. "
                "Give a folder as `out`."
            )
        self._resume_log = None
        if out is not None:
            versions = [_fingerprint(*each, self.comparison) for each in named.items()]
            self._resume_log = ResumeLog(out, self.comparison.config(versions), overwrite, resume)

    def run(self, derived: Iterable[str] = ()) -> Results:
        """`derived` names files that the caller makes from the results, and which go with them."""
        resume_log, results = self._resume_log, self.comparison.results
        if resume_log and resume_log.finished:
            self.comparison.adopt(resume_log.finished)
            return results
        try:
            with self.workers.connected():
                if resume_log:
                    resume_log.start(derived)
                self.comparison.run(self.workers, resume_log)
        except BaseException as error:
            error.results = results  # type: ignore[attr-defined]
            if resume_log and results.trials:
                error.add_note(f"The trials that finished are in {resume_log.folder}.")
            if resume_log and isinstance(error, KeyboardInterrupt):
                error.add_note(how_to_resume(resume_log.folder))
            raise
        finally:
            if resume_log and results.trials:
                save_results(results, resume_log.folder)
        if resume_log:
            resume_log.clear()
        return results


def compare(
    env_id: Env,
    policies: Iterable[Any] | Mapping[str, Any],
    episodes: int = 100,
    *,
    wrappers: Iterable[Any] = (),
    seed: int = 0,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    jobs: int = 1,
    ray: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    trajectories: bool = False,
    **options: Any,
) -> Results:
    """Run each policy on the seeds from `seed` up, under every combination in `sweep`.

    Args:
        env_id: Any registered id, or a factory `make(**options)`; also `file.py:Id-v0`,
            `file.py:name` or `module:name`.
        policies: Anything that `load_policy` takes, or a folder from `train --seeds`, whose runs
            are pooled. A dictionary gives them names.
        episodes: For each policy and setting.
        wrappers: Innermost first. Each takes an environment and returns one.
        seed: The first.
        sweep: Values to try, by option or by parameter of a policy. A name that is both means
            the option, and `"policy.fov"` the parameter.
        jobs: Local processes that share the work, with the same results.
        ray: The address of a Ray cluster, likewise.
        out: A folder for the tables and the report.
        overwrite: Replace an earlier comparison in `out`.
        resume: Go on from what an interrupted comparison left in `out`.
        trajectories: Keep every step of every episode, as `trial.trajectories[seed]`.
        options: For the environment.
    """
    how: dict[str, Any] = {"seed": seed, "sweep": sweep, "jobs": jobs, "ray": ray}
    how |= {"out": out, "overwrite": overwrite, "resume": resume, "wrappers": wrappers}
    return Request(env_id, policies, episodes, trajectories=trajectories, **how | options).run()
