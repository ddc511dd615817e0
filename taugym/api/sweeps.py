"""Tells the parameters of policies in a sweep from the environment's options."""

import inspect
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from taugym.api.parameters import names_of, set_by_users, split_parameters, with_parameters, written
from taugym.api.policies import maker_of
from taugym.core.errors import UsageError, unknown
from taugym.envs import ENV_IDS
from taugym.envs.sources import EnvSource, env_source
from taugym.envs.wrapped import WrappedBatch
from taugym.evaluation.comparison import MAX_EPISODES, combinations

_PREFIXES = "policy.", "@"  # each marks a name as a parameter's, even if an option has it too


def _is_option(name: str, source: EnvSource) -> bool:
    """A factory may pass on any of taugym's options."""
    if source.batch_type is not WrappedBatch:
        return name in source.options_type.model_fields
    make = getattr(source.name.value, "entry_point", source.name.value)
    ours = (env_source(each).options_type.model_fields for each in ENV_IDS)
    return name in inspect.signature(make).parameters or any(name in each for each in ours)


def split_sweep(
    sweep: Mapping[str, Any], source: EnvSource, policies: Iterable[Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The swept options, and the swept parameters. A name that could be both is an option."""
    options, parameters = dict[str, Any](), dict[str, Any]()
    known = source.options_type.model_fields
    makers = [] if sweep.keys() <= known.keys() else [*map(maker_of, policies)]
    for name, values in sweep.items():
        bare = name.removeprefix(_PREFIXES[0]).removeprefix(_PREFIXES[1])
        had = any(bare in names_of(maker) for maker in makers)
        usual = [each for maker in makers for each in set_by_users(maker)]
        if had and (bare != name or not _is_option(name, source)):
            if bare in parameters:
                raise UsageError(f"{bare} is given twice.")
            parameters[bare] = values
        elif bare != name:
            raise unknown("parameter", bare, usual)
        elif name in known or source.batch_type is WrappedBatch:
            options[name] = values
        else:
            raise unknown("option or parameter" if usual else "option", name, [*usual, *known])
    return options, parameters


def variants(named: Mapping[str, Any], swept: Mapping[str, Any]) -> dict[str, Any]:
    """Each policy with every combination of the swept parameters that it has, by name."""
    if not swept:
        return dict(named)
    found = {}
    for name, policy in named.items():
        own = {key: swept[key] for key in swept if key in names_of(maker_of(policy))}
        for key in own.keys() & split_parameters(policy)[1].keys():
            raise UsageError(f"{key} is both given to {name} and swept; give it once.")
        for each in itertools.islice(combinations(own, {}), MAX_EPISODES + 1):
            plain = {k: v.tolist() if isinstance(v, np.generic) else v for k, v in each.items()}
            found[name + written(plain)] = with_parameters(policy, plain)
    return found
