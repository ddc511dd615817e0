"""`taugym.compare`."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taugym.api.policies import load_policy, policy_name
from taugym.core.files import new_folder
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.results import Results
from taugym.evaluation.storage import save_results


def _by_name(policies: Any) -> dict[str, Any]:
    if isinstance(policies, Mapping):
        return {str(name): policy for name, policy in policies.items()}
    single = isinstance(policies, str | os.PathLike) or not isinstance(policies, Iterable)
    named: dict[str, Any] = {}
    for policy in [policies] if single else policies:
        name = policy_name(policy)
        named[f"{name} #{len(named) + 1}" if name in named else name] = policy
    return named


def compare(
    env_id: str,
    policies: Iterable[Any] | Mapping[str, Any],
    episodes: int = 100,
    *,
    seed: int = 0,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Results:
    """Run each policy on the seeds from `seed` up, under every combination in `sweep`.

    `policies` holds anything that `load_policy` takes; a dictionary gives them names. `options`
    go to the environment. With `out`, the tables and the report are written to that folder, and
    the trials that finished are written even if the run is interrupted.
    """
    makers = {name: functools.partial(load_policy, p) for name, p in _by_name(policies).items()}
    comparison = Comparison(env_id, makers, episodes, seed, sweep or {}, options)
    folder = None if out is None else new_folder(out, overwrite)
    try:
        comparison.run()
    except BaseException as error:
        error.results = comparison.results  # type: ignore[attr-defined]
        if folder and comparison.results.trials:
            error.add_note(f"The trials that finished are in {folder}.")
        raise
    finally:
        if folder and comparison.results.trials:
            save_results(comparison.results, folder)
    return comparison.results
