"""Tells whether two trials ran under the same conditions, wherever their files lay."""

from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from taugym.core.components import Component
from taugym.envs.navigation_options import from_format_1
from taugym.envs.options import Options
from taugym.envs.sources import EnvSource, env_source
from taugym.envs.world_options import WorldOptions
from taugym.envs.wrapped import WrappedBatch
from taugym.evaluation.code_digests import code_digest
from taugym.io.digests import digest
from taugym.perception.event_tau import attention_beside

Digests = dict[str, str]  # by the option that names the file
Conditions = dict[str, Any]  # whatever bears on an episode and is not a default, as JSON
# These are the robot's software, as its policy is. A baseline is there to test changes in them.
UNDER_TEST = "perception", "observe"
_PLAIN_FILES = "textures", "props", "preset", "motion"  # the others are networks
_IN_WORLD_DIGEST = "route", "start", "goal", "goal_radius", "model_path", "world_scale"


def _networks_digest(path: Path) -> str:
    # A run's folder also holds curves and checkpoints, which no episode depends on.
    networks = path.glob("*.onnx") if path.is_dir() else [path, attention_beside(path)]
    return digest(sorted(digest(each) for each in networks if each.is_file()))


def _paths(options: Options) -> dict[str, Path]:
    return {name: value for name, value in options if isinstance(value, Path)}


def file_digests(options: Options) -> Digests:
    """Of each file that the options name, and of the worlds with their route and goal."""
    found = {
        name: digest(path) if name in _PLAIN_FILES else _networks_digest(path)
        for name, path in _paths(options).items()
        if name != "world"
    }
    if isinstance(options, WorldOptions) and options.world is not None:
        found["world"] = options.world_digest()
    return found


def _components(value: Any) -> list[Component]:
    return [v for v in (value if isinstance(value, tuple) else [value]) if isinstance(v, Component)]


def _conditions(options: Options, digests: Digests) -> Conditions:
    values, usual = options.spelled_out(), type(options)().spelled_out()
    for name, value in options:
        if own := _components(value):
            # What is under test is known by its name, and anything else by its content alone.
            short = {each: each.rpartition(":")[2] for each in own}
            listed = value if isinstance(value, tuple) else [value]
            values[name] = sorted(short.get(v, v) for v in listed) if name in UNDER_TEST else "own"
            values[f"{name} code"] = code_digest(value)
    values |= digests | {"threads": None}
    if "world" in digests:  # which covers what these do
        values |= {name: usual[name] for name in _IN_WORLD_DIGEST}
    found: Conditions = to_jsonable_python({k: v for k, v in values.items() if v != usual.get(k)})
    return found


def conditions_of(
    source: EnvSource, given: dict[str, Any], options: Options, digests: Digests
) -> Conditions:
    """Of a source that was `given` some options, and whose batch then had `options`."""
    found = _conditions(options, digests) | {"environment": source.batch_type.__name__}
    apart = [each.value for _, value in options for each in _components(value)]
    if source.batch_type is WrappedBatch:
        found["environment code"] = code_digest(source.name, apart)
        found |= {k: code_digest(v) for k, v in given.items() if k not in options.model_fields_set}
    if source.wrappers:
        found["wrapper code"] = code_digest(source.wrappers, apart)
    return found


def format_1_conditions(
    env_id: str,
    stored: dict[str, Any],
    digests: Digests | None,
    given: dict[str, Any],
    now: Conditions,
) -> Conditions:
    """Those of a run that stored only its options, for setting against a request's.

    Args:
        env_id: Of that run.
        stored: Its options.
        digests: Of its files, if it has any record of them.
        given: The request's options.
        now: The request's conditions.
    """
    options = (source := env_source(env_id)).options(stored)
    if getattr(options, "perception", "") != "geometric" or stored.get("observe"):
        options = source.options(stored := from_format_1(stored))  # only a camera sees the change
    if digests is not None:
        return conditions_of(source, stored, options, digests)
    # Its files, if still there, are the best evidence left of what they held. Then their names are.
    if all(path.exists() for path in _paths(options).values()):
        digests = file_digests(options)
    else:
        same_route = all(stored.get(key) == given.get(key) for key in ("route", "goal_radius"))
        digests = {
            name: now[name] if same_route and Path(str(given.get(name))).name == path.name else ""
            for name, path in _paths(options).items()
        }
    # It is also older than the choice of a start.
    start = {name: now[name] for name in now.keys() & {"start_noise"}}
    return conditions_of(source, stored, options, digests) | start


def differences(first: Conditions, second: Conditions) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]
