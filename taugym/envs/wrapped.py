"""A batch of ordinary Gymnasium environments: wrapped, from a factory, or not taugym's at all."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import ConfigDict

from taugym.core.arrays import Array, ByteArray, IntArray, Record, extended, record_type
from taugym.core.components import Component, blame
from taugym.core.errors import UsageError
from taugym.envs.adapters import SingleEnv
from taugym.envs.batch import SIMULATION_ONLY, BatchedEnv
from taugym.envs.options import Options
from taugym.sim.plan_view import PlanView
from taugym.tasks.metrics import GENERIC

MAX_FOREIGN_STEPS = 100_000
_OUTCOME = record_type(
    reward=float, terminated=bool, truncated=bool, is_success=bool, seed=np.int64
)


def map_leaves(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to each array of observations that are nested alike."""
    if isinstance(first, np.ndarray):  # the usual leaf, which a `Mapping` is slow to rule out
        return function(first, *others)
    if isinstance(first, Mapping):
        return {k: map_leaves(function, v, *(o[k] for o in others)) for k, v in first.items()}
    if isinstance(first, tuple):
        return tuple(map_leaves(function, *each) for each in zip(first, *others, strict=True))
    return function(first, *others)


class OpenOptions(Options):
    """The keywords of a factory or a foreign environment, which only that can check."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple | np.ndarray):
                return tuple(map(plain, value))
            if isinstance(value, dict):
                return {str(key): plain(each) for key, each in value.items()}
            if type(value) is str and re.search(r"\.\w+(:\w+)?$", value):
                is_file = Path(value.partition(":")[0]).is_file()
                return str(Path(value).absolute()) if is_file else value
            value = value.item() if isinstance(value, np.generic) else value
            is_plain = isinstance(value, str | int | float | Path | None)
            return value if is_plain else Component.of(value, "option")

        return cls(**{name: plain(value) for name, value in given.items()})

    @classmethod
    def check_names(cls, given: dict[str, Any]) -> None: ...

    @property
    def useful_batch_size(self) -> int:
        return 16


@dataclasses.dataclass
class _Member:
    env: gym.Env[Any, Any]
    latest: Any = None  # as `step` returns it
    steps: int = 0
    inner_steps: int = 0


class WrappedBatch(BatchedEnv):
    """Observations, rewards and endings are the outermost wrapper's. The rest is `inner`'s.

    A reset that names its seeds makes those environments anew, so that what a wrapper has
    gathered, such as a running mean, cannot pass from one seed's episode to another's.

    Args:
        make: Gives a new environment at each call.
        name: What errors call it.
        simulated: Whether to refuse a real robot.
    """

    options_type = OpenOptions
    usual_policies = ("random",)
    observation_space: Any
    action_space: Any

    def __init__(
        self, count: int, drawn: bool, make: Callable[[], Any], name: str, simulated: bool
    ) -> None:
        super().__init__(count, drawn)
        self._make, self._name, self._simulated = make, name, simulated
        self._members: dict[int, _Member] = {}
        env = self._renew(0).env
        self.observation_space, self.action_space = env.observation_space, env.action_space
        if self.action_space.shape is None:
            raise UsageError(f"The actions of {name} must be one array, not {self.action_space}.")
        if inner := self.inner():
            if inner.is_real and count != 1:
                raise UsageError(f"There is one robot, so there cannot be {count} environments.")
            shared: tuple[str, ...] = "options", "period", "is_real", "shipped_agent"
            shared += "usual_policies", "policies_for"
            vars(self).update({k: getattr(inner, k) for k in shared if hasattr(inner, k)})
            self.metrics = inner.metrics._replace(duration="step_duration")
        else:
            self.options, self.metrics = OpenOptions(), GENERIC
            self.period = getattr(env.unwrapped, "dt", 1 / (env.metadata.get("render_fps") or 1))

    def env(self, index: int = 0) -> gym.Env[Any, Any]:
        return self._members[index].env

    def inner(self, index: int = 0) -> BatchedEnv | None:
        """The batch of one inside a member, if that is a taugym environment."""
        core = self.env(index).unwrapped
        return core.batch if isinstance(core, SingleEnv) else None

    @contextlib.contextmanager
    def _calling(self, seeds: Any = ()) -> Iterator[None]:
        token = SIMULATION_ONLY.set(self._simulated or SIMULATION_ONLY.get())
        try:
            yield
        except BaseException as error:
            if self.is_real:  # a wrapper's fault must stop the robot, as one of ours does
                seeds = ()
                self.inner().halt("error", disarm=True)  # type: ignore[union-attr]
            if type(error) is TypeError and isinstance(error.__cause__, TypeError):
                error = error.__cause__  # `gym.make` raises it anew, without the user's line
            told = hasattr(error, "__notes__") or (isinstance(error, UsageError) and not seeds)
            if isinstance(error, Exception) and not told:
                blame(error, f"the environment {self._name}", seeds)
            raise error
        finally:
            SIMULATION_ONLY.reset(token)

    def _renew(self, index: int) -> _Member:
        with self._calling():
            env = self._make()
            if any(env.unwrapped is each.env.unwrapped for each in self._members.values()):
                raise UsageError(f"{self._name} must make a new environment at each call.")
            if index in self._members:
                self.env(index).close()
            self._members[index] = _Member(env)
            if inner := self.inner(index):
                inner.refuse_if_unattended()
                inner.drawn |= self.drawn
        return self._members[index]

    def reset(
        self, ids: IntArray, seeds: IntArray | None = None, options: dict[str, Any] | None = None
    ) -> None:
        for index in ids.tolist():
            member = self._members.get(index)
            if not member or (member.latest and seeds is not None and not self.is_real):
                self._renew(index)
        super().reset(ids, seeds, options)

    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None:
        for index, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
            member = self._members[index]
            with self._calling([seed]):
                member.env.action_space.seed(seed)  # some wrappers draw from it
                observation, info = member.env.reset(seed=seed, options=options or None)
            member.latest, member.steps = (observation, 0.0, False, False, info), 0

    def checked(self, actions: Any, leading: tuple[int, ...]) -> Array:
        space = self.action_space
        with self._calling():
            if not space.shape and np.shape(actions) == (*leading, 1):
                actions = np.reshape(actions, leading)
            array = super().checked(actions, leading)
            if isinstance(space, gym.spaces.Box):
                return np.asarray(array.clip(space.low, space.high), space.dtype)
            for given, whole in zip(array, array.astype(space.dtype), strict=True):
                if np.any(given != whole) or not space.contains(whole):
                    raise UsageError(f"The action {given} is not in {space}.")
        return array.astype(space.dtype)

    def act(self, ids: IntArray, actions: Array) -> None:
        for index, action in zip(ids.tolist(), actions, strict=True):
            member = self._members[index]
            with self._calling([self.seeds[index]]):
                member.latest, member.steps = member.env.step(action), member.steps + 1
                if len(member.latest) != 5:
                    raise UsageError(f"A step of {self._name} must return Gymnasium's five values.")
            if member.steps > MAX_FOREIGN_STEPS and not self.inner(index):
                raise UsageError(
                    f"An episode of {self._name} has not ended in {MAX_FOREIGN_STEPS:,} steps. "
                    "Give it a time limit."
                )

    def _outcome(self, index: int) -> Array:
        member = self._members[index]
        _, reward, terminated, truncated, info = member.latest
        if isinstance(core := member.env.unwrapped, SingleEnv):
            # A wrapper that repeats actions makes a step last longer.
            steps = (core.observed - member.inner_steps) * (member.steps > 0)
            outcome = extended(core.outcomes, {"step_duration": np.array([steps * self.period])})
            member.inner_steps = core.observed
        else:
            outcome = np.zeros(1, _OUTCOME)
            outcome["seed"] = self.seeds[index]
        if np.size(reward) != 1 or not np.isfinite(reward):
            raise UsageError(f"The reward of {self._name} is {reward} on seed {self.seeds[index]}.")
        outcome["reward"], outcome["terminated"] = reward, terminated
        outcome["truncated"] = truncated
        if not self.is_real:
            outcome["is_success"] = info.get("is_success", outcome["is_success"])
        return outcome

    def observe(self, ids: IntArray) -> tuple[Any, Array]:
        rows = [self._members[index].latest[0] for index in ids.tolist()]
        outcomes = [self._outcome(index) for index in ids.tolist()]
        stacked = map_leaves(lambda *each: np.stack(each), *rows)
        return stacked, np.concatenate(outcomes, dtype=outcomes[0].dtype)

    def draw(self, index: int) -> ByteArray:
        inner = self.inner(index)
        picture: Any = inner.draw(0) if inner else self.env(index).render()
        if np.ndim(picture) != 3:
            raise UsageError(f'{self._name} gives no picture; that needs render_mode="rgb_array".')
        return np.asarray(picture)

    def review(self, index: int, last: Record, path: Array, interval: float) -> dict[str, Any]:
        return inner.review(0, last, path, interval) if (inner := self.inner(index)) else {}

    def plan_view(self, index: int) -> PlanView:
        if not (inner := self.inner(index)):
            raise UsageError(f"{self._name} has no map.")
        return inner.plan_view(0)

    def close(self) -> None:
        for member in self._members.values():
            member.env.close()
