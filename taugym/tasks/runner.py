"""Applies a user's task and weights to what a built-in task's compiled code has measured."""

import difflib
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from taugym.core.arrays import Array, IntArray, extended
from taugym.core.components import blame
from taugym.core.errors import UsageError, unknown
from taugym.perception.registry import checked_array
from taugym.tasks import TASKS
from taugym.tasks.metrics import Metrics
from taugym.tasks.task import Task

_FLAGS = "terminated", "truncated", "is_success"


@functools.cache
def _terms(outcome: np.dtype[np.void]) -> list[str]:
    return [name for name in outcome.names or () if name.startswith("reward_")]


class TaskRunner:
    """Gives any task the built-in one's manners: no pay at a start, and an ending that stands.

    Args:
        built_in: The environment's own task. Its `final` flags end an episode whatever is asked.
        given: The `task` option.
        weights: The `reward_weights` option.
        seeds: Each member's present seed, for errors.
    """

    def __init__(
        self, built_in: Any, given: str, weights: Mapping[str, float], seeds: IntArray
    ) -> None:
        self._name, self._seeds, self._final = f"the task {given}", seeds, built_in.final
        self._given, task = given, TASKS.load(given)
        try:
            self._task: Any = task() if inspect.isclass(task) else task
        except Exception as error:
            blame(error, self._name)
            raise
        if not callable(getattr(self._task, "evaluate", self._task)):
            raise UsageError(
                f"The task {given} needs a method evaluate(step), or to be a function."
            )
        if getattr(task, "outcome", built_in.outcome) != built_in.outcome:
            raise UsageError(f"The task {given} is for another environment.")
        self._weights = {f"reward_{k.removeprefix('reward_')}": v for k, v in weights.items()}
        self.is_custom = getattr(type(self._task), "evaluate", None) is not Task.evaluate
        if not self.is_custom:
            self._check_weights(built_in.outcome)
            for name in difflib.get_close_matches("evaluate", vars(type(self._task)), 1, 0.8):
                if callable(getattr(self._task, name)) and name != "evaluate":
                    raise UsageError(f"The task {given} has a method {name}; call it evaluate.")
        self.changes_outcomes = self.is_custom or bool(weights)
        self.metrics = Metrics.of(built_in, self._task)
        self._ended: Array | None = None  # each member's outcome, once its episode has ended

    def _check_weights(self, outcome: np.dtype[np.void]) -> None:
        for name in self._weights.keys() - _terms(outcome):
            raise unknown("term in reward_weights:", name, _terms(outcome))

    def reset(self, ids: IntArray, seeds: IntArray) -> None:
        if self.is_custom and hasattr(self._task, "reset"):
            try:
                self._task.reset(ids, seeds)
            except Exception as error:
                blame(error, self._name, seeds)
                raise

    def _ask(self, step: Mapping[str, Any], seeds: IntArray) -> Mapping[str, Any]:
        try:
            found = getattr(self._task, "evaluate", self._task)(step)
        except Exception as error:
            blame(error, self._name, seeds)
            raise
        return found if isinstance(found, Mapping) else {"reward": found}

    def _answers(self, step: dict[str, Array]) -> dict[str, Array]:
        seeds = step["seed"]
        if getattr(self._task, "batched", True):
            found = self._ask(step, seeds)
        else:
            rows = [
                self._ask({key: value[row] for key, value in step.items()}, seeds[[row]])
                for row in range(len(seeds))
            ]
            found = {key: [row.get(key) for row in rows] for key in rows[0]}
        answers = {}
        for key, value in found.items():
            if not isinstance(value, np.ndarray) and np.isscalar(value):
                value = np.full(len(seeds), value)
            is_one_number = key in ("reward", *_FLAGS) or key.startswith("reward_")
            shape = () if is_one_number else np.shape(value)[1:]
            what = f"The {key} of {self._name}"
            array = checked_array(value, (len(seeds), *shape), what, seeds)
            if key.startswith("reward") and np.count_nonzero(np.isinf(array)):
                raise UsageError(f"{what} is infinite.")
            is_flag = key in _FLAGS or (array.dtype == bool and not key.startswith("reward"))
            answers[key] = np.asarray(array, bool if is_flag else float)
        return answers

    def _weigh(self, outcomes: Array, names: Any) -> None:
        for name in self._weights.keys() & names:
            outcomes[name] *= self._weights[name]
        outcomes["reward"] = sum(outcomes[name] for name in _terms(outcomes.dtype))

    def apply(self, ids: IntArray, outcomes: Array, time: Array, actions: Array) -> Array:
        if self._weights:
            self._weigh(outcomes, _terms(outcomes.dtype))
        if not self.is_custom:
            return outcomes
        step = {name: outcomes[name].copy() for name in outcomes.dtype.names or ()}
        own = self._answers(step | {"ids": ids, "time": time, "action": actions})
        outcomes = extended(outcomes, own)
        if "reward" not in own:
            self._weigh(outcomes, own.keys())
        if self._ended is None:
            self._check_first(outcomes)
            self._ended = np.zeros(len(self._seeds), outcomes.dtype)
        elif outcomes.dtype != self._ended.dtype:
            raise UsageError(f"The task {self._given} must return the same keys at every step.")
        started, broke = time > 0, step[self._final]
        terminated, truncated, success = (outcomes[name] for name in _FLAGS)
        if "is_success" not in own:  # the built-in success counts only if it ends the episode
            success &= terminated
        success &= started & ~step["collision"]
        terminated[:] = started & (terminated | success | broke)
        truncated[:] = started & ~terminated & (truncated | step["truncated"])
        over = started & self._ended["terminated"][ids]
        if np.count_nonzero(over):
            for name in (*_FLAGS, *self.metrics.endings):
                outcomes[name][over] = self._ended[name][ids[over]]
        if np.count_nonzero(unpaid := over | ~started):
            for name in ("reward", *_terms(outcomes.dtype)):
                outcomes[name][unpaid] = 0
        self._ended["terminated"][ids] = terminated
        if np.count_nonzero(terminated):
            self._ended[ids[terminated]] = outcomes[terminated]
        return outcomes

    def _check_first(self, outcomes: Array) -> None:
        self._check_weights(outcomes.dtype)
        needed = {metric.source for metric in self.metrics.measures.values() if metric.source}
        for name in (needed | self.metrics.endings.keys()) - set(outcomes.dtype.names or ()):
            raise UsageError(f"The task {self._given} declares {name!r}, and does not return it.")
