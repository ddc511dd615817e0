"""Saving an environment and putting it back: a deep copy of all in it that can change."""

import copy
import enum
import functools
import gc
import importlib.metadata
import pickle
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from taugym.core.arrays import Array, Observation
from taugym.core.components import Component
from taugym.core.errors import UsageError
from taugym.core.settings import Settings
from taugym.envs.batch import BatchedEnv

STATE_FORMAT = 2
_CONSTANT = Settings, gym.Space, enum.Enum, PurePath, np.dtype, np.number, type, types.ModuleType
_ATOMS = frozenset([int, float, bool, str, bytes, type(None), types.FunctionType])
_Memo = dict[int, Any]  # as `copy.deepcopy` has it: each copy so far, by the id of its original


def _copy_array(array: Any, memo: _Memo) -> Any:
    if array.dtype.names and array.flags.c_contiguous and not array.dtype.hasobject:
        # NumPy would copy records field by field, which is many times slower.
        return np.ndarray(array.shape, array.dtype, np.frombuffer(array.tobytes(), "u1").copy())
    return copy.deepcopy(array, memo) if array.dtype.hasobject else array.copy("K")


def _copy_attributes(part: Any, memo: _Memo) -> Any:
    made = memo[id(part)] = object.__new__(type(part))
    memo[id(memo)].append(attributes := part.__getstate__() or {})  # so that no id is used again
    vars(made).update(_copy_items(attributes, memo))
    return made


def _copy_items(items: dict[Any, Any], memo: _Memo) -> dict[Any, Any]:
    return {k: v if type(v) in _ATOMS else _copied(v, memo) for k, v in items.items()}


def _copy_foreign(part: Any, memo: _Memo) -> Any:
    try:
        return copy.deepcopy(part, memo)
    except Exception as error:
        raise UsageError(
            f"The state cannot be saved, because {type(part).__name__} cannot be copied: {error}. "
            "Give it a __deepcopy__ that shares what never changes."
        ) from error


@functools.cache
def _copier(kind: Any) -> Callable[[Any, _Memo], Any]:
    """What `copy.deepcopy` would do with that type, several times quicker for the usual ones."""
    if kind in _ATOMS or issubclass(kind, _CONSTANT) or kind.__module__.startswith("numba."):
        return lambda part, memo: part
    if kind is Component:
        return lambda part, memo: Component(part, _copied(part.value, memo), part.importable)
    if kind in (list, tuple):
        return lambda part, memo: kind([_copied(each, memo) for each in part])
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return lambda part, memo: part._make([_copied(each, memo) for each in part])
    ours = kind.__module__.startswith("taugym.") and kind.__new__ is object.__new__
    if ours and not hasattr(kind, "__deepcopy__") and not hasattr(kind, "__setstate__"):
        return _copy_attributes
    return _copy_array if kind is np.ndarray else _copy_items if kind is dict else _copy_foreign


def _copied(part: Any, memo: _Memo) -> Any:
    if (key := id(part)) not in memo:
        memo[key] = _copier(part.__class__)(part, memo)
    return memo[key]


def _copy_parts(parts: dict[str, Any], into: BatchedEnv) -> tuple[dict[str, Any], dict[str, Any]]:
    """Copies of an interface's attributes and of its batch's, with `into` in the batch's place."""
    batch = parts["batch"]
    memo = {id(batch): into, id(batch.options): batch.options, id(batch.metrics): batch.metrics}
    memo[id(memo)] = []
    return _copy_items(parts, memo), _copy_items(vars(batch), memo)


def _version() -> str:
    return f"taugym {importlib.metadata.version('taugym')} (state format {STATE_FORMAT})"


def _unpickled(version: str, fields: bytes) -> "State":
    if version != _version():
        raise UsageError(f"This state was saved by {version}, and this is {_version()}.")
    return State(*pickle.loads(fields))


@dataclass(frozen=True, eq=False)
class State:
    """One moment of an environment. It never changes, and it pickles for this version of taugym."""

    options: dict[str, Any] = field(repr=False)
    _parts: dict[str, Any] = field(repr=False)
    _steps: dict[int, int] = field(repr=False)  # that each `TimeLimit` has counted, by its limit

    def __deepcopy__(self, memo: _Memo) -> "State":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle could not find a class from a user's file again.
        return _unpickled, (_version(), cloudpickle.dumps(tuple(vars(self).values())))


class Restorable:
    """`get_state` and `set_state`, for the single and the vector interface."""

    batch: BatchedEnv
    _latest: tuple[Observation, Array] | None = None  # the batch's observations and outcomes
    _saved_attributes: tuple[str, ...] = "batch", "_latest"

    @functools.cached_property
    def _made_with(self) -> dict[str, Any]:
        batch, mode = self.batch, getattr(self, "autoreset_mode", None)
        if batch.is_real:
            raise UsageError("A real robot has no state to get or set; that needs a simulation.")
        kind = {"environment": type(self).__name__, "num_envs": batch.count}
        kind["autoreset_mode"] = mode and mode.value
        every = batch.options.model_copy(update=dict(batch.options)).given()
        # With `randomize`, a default that was written out differs from one that was not.
        return kind | every | {"randomization": getattr(batch.options, "randomization", None)}

    @functools.cached_property
    def _wrappers(self) -> list[Any]:
        """Those that `gym.make` adds. Only the garbage collector knows what wraps an object."""
        kinds = TimeLimit, OrderEnforcing, PassiveEnvChecker
        found = gc.get_referrers(*kinds) if isinstance(self, gym.Env) else []
        return [each for each in found if type(each) in kinds and each.unwrapped is self]

    def get_state(self) -> State:
        """All that decides the rest of this episode, and the episodes after it."""
        options = self._made_with
        if self._latest is None:
            raise gym.error.ResetNeeded("Call reset() before get_state().")
        limits = [each for each in self._wrappers if type(each) is TimeLimit]
        steps = {each._max_episode_steps: each._elapsed_steps or 0 for each in limits}
        parts = {name: getattr(self, name) for name in self._saved_attributes}
        saved = object.__new__(type(self.batch))
        parts, saved.__dict__ = _copy_parts(parts, saved)
        return State(options, parts, steps)

    def set_state(self, state: State) -> Observation:
        """Go to a saved moment, and return its observation. It needs no `reset` first.

        Args:
            state: From `get_state` of this environment, or of one with the same options.
        """
        options = self._made_with
        if not isinstance(state, State):
            raise UsageError(f"set_state needs what get_state returned, not {state!r:.60}.")
        for name in options if options != state.options else ():
            if (theirs := state.options.get(name)) != options[name]:
                raise UsageError(
                    f"The state was saved with {name}={theirs!r:.80}, and this environment has "
                    f"{name}={options[name]!r:.80}."
                )
        batch = self.batch
        parts, attributes = _copy_parts(state._parts, batch)
        batch.close()
        batch.__dict__ = attributes | {"drawn": batch.drawn}
        vars(self).update(parts)
        if batch.drawn and not attributes["drawn"]:
            batch.keep_for_drawing(batch.everyone, *parts["_latest"])
        for wrapper in self._wrappers:
            if type(wrapper) is TimeLimit:
                vars(wrapper)["_elapsed_steps"] = state._steps.get(wrapper._max_episode_steps, 0)
            elif type(wrapper) is OrderEnforcing:
                wrapper._has_reset = True
            else:  # it would compare the next step with a reset that may not have happened
                wrapper.checked_step = wrapper.checked_data_reuse = True
        rows = 0 if isinstance(self, gym.Env) else slice(None)
        return {key: value[rows].copy() for key, value in parts["_latest"][0].items()}
