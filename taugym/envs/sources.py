"""Turns whatever names an environment into batches of it."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from taugym.core.components import Component, import_names, is_code
from taugym.core.errors import UsageError, unknown
from taugym.envs import ENV_IDS
from taugym.envs.adapters import SingleEnv
from taugym.envs.batch import REAL_REFUSED, BatchedEnv
from taugym.envs.options import Options
from taugym.envs.wrapped import WrappedBatch

Env: TypeAlias = "str | Path | Callable[..., gym.Env[Any, Any]] | EnvSource"


def findable(given: Any) -> str | None:
    """The text by which another process finds a name or a `Component`, if there is any."""
    if not isinstance(given, Component) or given.importable:
        return str(given)
    module, name = (getattr(given.value, key, "") for key in ("__module__", "__qualname__"))
    found = module != "__main__" and getattr(sys.modules.get(module), name, None) is given.value
    return f"{module}:{name}" if found else None


def _as_given(value: Any) -> Any:
    """A factory gets the user's own objects, and not the text by which they are stored."""
    if type(value) in (list, tuple):
        return type(value)(map(_as_given, value))
    return value.value if isinstance(value, Component) and not value.importable else value


@dataclasses.dataclass(frozen=True)
class EnvSource:
    """Calling it gives a batch. It pickles, so a worker need not know the id.

    Attributes:
        name: The id or the factory, whose `value` is the `EnvSpec` or the function.
        batch_type: Ours if the id is of one of our classes, and otherwise `WrappedBatch`.
        defaults: The options that an id of one of our classes was registered with.
        wrappers: Innermost first.
        simulated: Whether to refuse a real robot.
    """

    name: Component
    batch_type: type[BatchedEnv] = WrappedBatch
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    wrappers: tuple[Component, ...] = ()
    simulated: bool = False

    def __call__(self, count: int, drawn: bool = False, /, **given: Any) -> BatchedEnv:
        if self.is_native:
            return self.batch_type(count, drawn, **self.defaults | given)
        make = functools.partial(self._make, drawn, given)
        return WrappedBatch(count, drawn, make, self.title, self.simulated)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, EnvSpec]]:
        """A factory may ask for an id that only this process has registered."""
        return vars(self), _own_specs() if self.batch_type is WrappedBatch else {}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, EnvSpec]]) -> None:
        vars(self).update(state[0])
        if self.name.importable and not self.is_native and ":" in self.name:
            import_names(self.name.rpartition(":")[0], "environment")  # for what it registers
        gym.registry.update(state[1] | gym.registry)

    @property
    def is_native(self) -> bool:
        """Whether its batches step in compiled loops, and not one environment at a time."""
        return self.batch_type is not WrappedBatch and not self.wrappers

    def _make(self, drawn: bool, given: dict[str, Any]) -> gym.Env[Any, Any]:
        make, options = self.name.value, self.defaults | given
        if "task" in options:  # it may remember, and each environment knows itself as id 0
            options["task"] = copy.deepcopy(options["task"])
        if self.batch_type is WrappedBatch:
            options = {name: _as_given(value) for name, value in options.items()}
        else:
            drawn |= not self.batch_type.is_real  # a wrapper may observe the pictures
        if isinstance(make, EnvSpec):
            make = functools.partial(gym.make, make, disable_env_checker=True)
        takes = inspect.signature(make).parameters.values()
        if drawn and any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in takes):
            options = {"render_mode": "rgb_array"} | options
        env = _an_env(make(**options), self.name)
        for wrapper in self.wrappers:
            env = _an_env(wrapper.value(env), f"The wrapper {wrapper}")
        return env

    @property
    def options_type(self) -> type[Options]:
        return self.batch_type.options_type

    def options(self, given: dict[str, Any]) -> Options:
        """Checked as far as they can be without making the environment."""
        return self.options_type.checked(self.defaults | given)

    def with_lidar(self, given: dict[str, Any]) -> dict[str, Any]:
        """The options, with the lidar added unless the environment has it or cannot have it."""
        if self.batch_type is WrappedBatch:  # a factory may bring its own, and take no options
            with contextlib.closing(self(1, **given)) as batch:
                if "lidar" in getattr(batch.observation_space, "spaces", ()):
                    return given
        elif "lidar_beams" not in self.options_type.model_fields:
            return given
        keys = (self.defaults | given).get("observe") or []
        keys = [*keys] if isinstance(keys, list | tuple) else [keys]
        return given if "lidar" in keys else given | {"observe": [*keys, "lidar"]}

    @property
    def title(self) -> str:
        return " in ".join([self.name, *self.wrappers])

    @property
    def description(self) -> dict[str, Any] | None:
        """JSON for another process, or None if part of it is an object that cannot be imported.

        `env_source(env, wrappers)` finds it again. `options` then go under any that are given.
        """
        env, wrappers = findable(self.name), [*map(findable, self.wrappers)]
        options = {}
        if env is None and self.batch_type is not WrappedBatch:  # one of ours, with other options
            env = next(each for each in ENV_IDS if env_source(each).batch_type is self.batch_type)
            options = self.options({}).given()
        if env is None or None in wrappers:
            return None
        return {"env": env, "wrappers": wrappers, "options": options}


def _an_env(made: Any, maker: str) -> gym.Env[Any, Any]:
    if not isinstance(made, gym.Env):
        raise UsageError(f"{maker} must return a Gymnasium environment, not {made!r:.60}.")
    return made


def _own_specs() -> dict[str, EnvSpec]:
    """The registered ids that are not Gymnasium's."""
    specs = {k: v for k, v in gym.registry.items() if not k.startswith("GymV2")}
    return {k: v for k, v in specs.items() if "gymnasium." not in f"{v.entry_point} {_home(v)}"}


def _home(spec: EnvSpec) -> str:
    return getattr(spec.entry_point, "__module__", "")


def _registered(text: str) -> EnvSource:
    """From `Id-v0`, or from `module:Id-v0` or `file.py:Id-v0` where that code registers it."""
    code, _, env_id = text.rpartition(":")
    if code:
        import_names(code, "environment")
    if env_id not in gym.registry:
        error = unknown("environment", env_id, _own_specs())
        raise UsageError(f"{error} Or give your own, as file.py:Id-v0 or file.py:factory.")
    spec = gym.spec(env_id)
    if code.endswith(".py"):
        text = f"{Path(code).expanduser().absolute()}:{env_id}"
    entry = spec.entry_point
    creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
    spec = dataclasses.replace(spec, entry_point=creator)
    importable = bool(code) or env_id in ENV_IDS or env_id not in _own_specs()
    name = Component(env_id if env_id in ENV_IDS else text, spec, importable)
    ours = inspect.isclass(creator) and issubclass(creator, SingleEnv)
    if not (ours and _home(spec).startswith("taugym.")) or spec.additional_wrappers:
        return EnvSource(name)
    defaults = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    if limit := spec.max_episode_steps:
        defaults["max_episode_steps"] = min(limit, defaults.get("max_episode_steps") or limit)
    spec.kwargs, spec.max_episode_steps = {}, None
    return EnvSource(name, creator.batch_type, defaults)


def _callable(given: Any, kind: str) -> Component:
    if isinstance(given, str) and not isinstance(given, Component) and not is_code(given):
        raise UsageError(f"Give the {kind} {given!r} as file.py:name or module:name.")
    if not callable((found := Component.of(given, kind)).value):
        raise UsageError(f"The {kind} {found} must be a function or a class that makes one.")
    return found


def env_source(env: Env, wrappers: Iterable[Any] = ()) -> EnvSource:
    """Find an environment.

    Args:
        env: A registered id, also as `module:Id-v0` or `file.py:Id-v0`; a factory
            `make(**options)`, also as `module:name` or `file.py:name`; or a source.
        wrappers: Innermost first. Each takes an environment and returns one, and is an object,
            `module:name` or `file.py:name`.
    """
    if isinstance(env, str) and not is_code(env):
        env = _registered(env)
    elif not isinstance(env, EnvSource):
        env = EnvSource(_callable(env, "environment"))
    listed = [wrappers] if isinstance(wrappers, str) or callable(wrappers) else wrappers or ()
    more = tuple(_callable(each, "wrapper") for each in listed)
    return dataclasses.replace(env, wrappers=env.wrappers + more)


def simulated_source(env: Env, wrappers: Iterable[Any] = ()) -> EnvSource:
    """As `env_source`, for work that would run a real robot unattended."""
    if (source := env_source(env, wrappers)).batch_type.is_real:
        raise UsageError(REAL_REFUSED.format(source.name))
    return dataclasses.replace(source, simulated=True)
