"""`taugym.compare`."""

import functools
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taugym.api.policies import POLICY_NAMES, load_policy, policy_name, with_their_keys
from taugym.core.errors import UsageError
from taugym.core.workers import Workers
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.parts import Journal, how_to_resume
from taugym.evaluation.results import Results
from taugym.evaluation.storage import load_results, save_results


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
    whole = str(policy)
    for name in (whole, whole.rpartition(":")[0]):
        if name and (path := Path(name).expanduser()).exists():
            return path.absolute(), whole.removeprefix(name)
    return None


def _fingerprint(name: str, policy: Any, comparison: Comparison) -> str:
    """So that a resumed comparison cannot mix two versions of a user's policy."""
    if isinstance(policy, str) and policy.partition("@")[0] in POLICY_NAMES:
        return policy
    path = (_file_of(policy) or (Path(os.devnull),))[0]
    files = sorted([*path.glob("*.onnx"), *path.glob("*.npz")]) if path.is_dir() else [path]
    contents = [comparison.sample_of(name), *(file.read_bytes() for file in files)]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def _from_anywhere(policy: Any) -> Any:
    """A worker need not be in the same folder."""
    return "".join(map(str, found)) if (found := _file_of(policy)) else policy


def compare(
    env_id: str,
    policies: Iterable[Any] | Mapping[str, Any],
    episodes: int = 100,
    *,
    seed: int = 0,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    jobs: int = 1,
    ray: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Any,
) -> Results:
    """Run each policy on the seeds from `seed` up, under every combination in `sweep`.

    `policies` holds anything that `load_policy` takes; a dictionary gives them names. `options`
    go to the environment. `jobs` local processes or the Ray cluster at `ray` share the work, with
    the same results. With `out`, the tables and the report are written to that folder, and
    `resume` goes on from what an interrupted comparison left there.
    """
    named, workers = _by_name(policies), Workers(jobs, ray)
    if resume and (out is None or overwrite):
        raise UsageError("To resume, give the earlier run's folder as --out, without --overwrite.")
    makers = {k: functools.partial(load_policy, _from_anywhere(p)) for k, p in named.items()}
    options = with_their_keys(named.values(), options)
    comparison, journal = Comparison(env_id, makers, episodes, seed, sweep or {}, options), None
    if out is not None:
        plan = comparison.plan | {"versions": [_fingerprint(*e, comparison) for e in named.items()]}
        if (journal := Journal(out, plan, overwrite, resume)).finished:
            return load_results(out)
    try:
        comparison.run(workers, journal)
    except BaseException as error:
        error.results = comparison.results  # type: ignore[attr-defined]
        if journal and comparison.results.trials:
            error.add_note(f"The trials that finished are in {journal.folder}.")
        if journal and isinstance(error, KeyboardInterrupt):
            error.add_note(how_to_resume(journal.folder))
        raise
    finally:
        if journal and comparison.results.trials:
            save_results(comparison.results, journal.folder)
    if journal:
        journal.clear()
    return comparison.results
