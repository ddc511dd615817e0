"""A policy's parameters: which it has, and how a name such as `law@gain=2` gives them."""

import contextlib
import dataclasses
import functools
import inspect
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import pydantic

from taugym.controllers.fitting import DefaultGain, Law, Search
from taugym.core.errors import UsageError, invalid_fields, unknown

# The parameters that the environment gives.
SUPPLIED = "fov", "lidar_fov", "lidar_range", "top_speed", "action_size"
PUBLISHED = "published"
_PLAIN = bool, int, float, str
_CHECKS = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


class Parameter(NamedTuple):
    default: Any  # `inspect.Parameter.empty` if it must be given
    kind: Any  # its type
    search: Search | None = None
    annotation: Any = Any


@dataclasses.dataclass(frozen=True)
class Variant:
    """An object with parameters, which a name would have after `@`."""

    policy: Any
    parameters: dict[str, Any]


def split_parameters(policy: Any) -> tuple[Any, dict[str, Any]]:
    """The bare policy and its parameters, from `name@gain=2@distance=1.5` or a `Variant`."""
    if isinstance(policy, Variant):
        return policy.policy, dict(policy.parameters)
    if not isinstance(policy, str | os.PathLike):
        return policy, {}
    text = str(policy)
    found = re.search(r"(@\w+=[^@]*)+$", text)
    if not found or os.path.exists(text):  # noqa: PTH110 (`Path` raises on a long name)
        return text, {}
    return text[: found.start()], dict(pair.split("=", 1) for pair in found[0].split("@")[1:])


def written(parameters: Mapping[str, Any]) -> str:
    """As they follow a policy's name."""
    texts = (
        value if isinstance(value, str | Path) else json.dumps(value, default=str)
        for value in parameters.values()
    )
    return "".join(f"@{name}={text}" for name, text in zip(parameters, texts, strict=True))


def with_parameters(policy: Any, parameters: Mapping[str, Any]) -> Any:
    """What `load_policy` takes for this policy with these parameters too."""
    bare, given = split_parameters(policy)
    if not parameters:
        return policy
    given |= parameters
    return bare + written(given) if isinstance(bare, str) else Variant(bare, given)


def _parameter(given: inspect.Parameter) -> Parameter:
    annotation, default = given.annotation, given.default
    if get_origin(annotation) is Annotated:
        kind, *notes = get_args(annotation)
        search = next((each for each in notes if isinstance(each, Search)), None)
        return Parameter(default, kind, search, annotation)
    if annotation is not given.empty and not isinstance(annotation, str):
        return Parameter(default, annotation, None, annotation)
    kind = next((each for each in _PLAIN if isinstance(default, each)), Any)
    # Whoever writes `gain=1` expects `gain=0.5` to work too.
    return Parameter(default, kind, None, int | pydantic.FiniteFloat if kind is int else kind)


def _is_made(maker: Any) -> bool:
    return hasattr(maker, "predict") and not inspect.isclass(maker)


def _is_dataclass_instance(maker: Any) -> bool:
    return dataclasses.is_dataclass(maker) and not inspect.isclass(maker)


def parameters_of(maker: Any) -> dict[str, Parameter]:
    """Those of a class, of a dataclass's instance, or of a function after its observation."""
    if _is_dataclass_instance(maker):
        own = parameters_of(type(maker)).items()
        return {name: each._replace(default=getattr(maker, name)) for name, each in own}
    if _is_made(maker) or not callable(maker):
        return {}
    signature = inspect.signature(maker)
    with contextlib.suppress(NameError):  # an annotation names what only a type checker imports
        signature = inspect.signature(maker, eval_str=True)
    listed = [*signature.parameters.values()][0 if inspect.isclass(maker) else 1 :]
    named = (p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return {each.name: _parameter(each) for each in named}


def _is_law(maker: Any) -> bool:
    return issubclass(maker if inspect.isclass(maker) else type(maker), Law)


def shorthands_of(maker: Any) -> dict[str, tuple[str, ...]]:
    """Names that stand for several of a law's parameters."""
    if not _is_law(maker):
        return {}
    own = parameters_of(maker)
    found = {PUBLISHED: (), **maker.shorthands}
    return {name: meant for name, meant in found.items() if name not in own}


def names_of(maker: Any) -> list[str]:
    return [*parameters_of(maker), *shorthands_of(maker)]


def check_names(name: str, maker: Any, given: Any) -> None:
    """Refuse a parameter that the policy called `name` lacks."""
    for each in sorted(set(given) - set(names_of(maker))):
        error = unknown(f"parameter of {name}:", each, set_by_users(maker))
        hint = " Give its class, since this object is already made." * _is_made(maker)
        raise UsageError(f"{error}{hint}")


def set_by_users(maker: Any) -> list[str]:
    return [name for name in names_of(maker) if name not in SUPPLIED]


def _read(value: Any, kind: Any) -> Any:
    if isinstance(value, str) and kind not in _PLAIN:
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value


def checked(name: str, maker: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that these parameters stand for, each of its own type."""
    check_names(name, maker, given)
    own, shorthands = parameters_of(maker), shorthands_of(maker)
    types = own | {
        k: own[v[0]] if v else Parameter(0, bool, None, bool) for k, v in shorthands.items()
    }
    # An alias lets a parameter have any name, even one of pydantic's own.
    fields: dict[str, Any] = {
        f"field_{key}": (types[key].annotation, pydantic.Field(alias=key)) for key in given
    }
    model = pydantic.create_model("Parameters", __config__=_CHECKS, **fields)
    try:
        read = model.model_validate({k: _read(v, types[k].kind) for k, v in given.items()})
    except pydantic.ValidationError as error:
        raise invalid_fields(name, error) from None
    values, found = {key: getattr(read, f"field_{key}") for key in given}, {}
    if PUBLISHED in shorthands and values.get(PUBLISHED):
        for key, each in own.items():
            if each.search and (value := each.search.published) is not None:
                found[key] = DefaultGain(value) if isinstance(each.default, DefaultGain) else value
    found |= {key: values[k] for k in values.keys() & shorthands.keys() for key in shorthands[k]}
    return found | {key: value for key, value in values.items() if key in own}


def construct(name: str, maker: Any, given: Mapping[str, Any]) -> Any:
    """A class's instance, or a copy of an instance or a function, with these parameters."""
    if not given and not inspect.isclass(maker):
        return maker
    keywords = checked(name, maker, given)
    if inspect.isclass(maker):
        return maker(**keywords)
    if _is_dataclass_instance(maker):
        return dataclasses.replace(maker, **keywords)
    return functools.partial(maker, **keywords)
