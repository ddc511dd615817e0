"""The batched core that every environment interface adapts."""

import functools
import math
from abc import ABC, abstractmethod
from contextvars import ContextVar
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from taugym.core import seeds as seed_ranges
from taugym.core.arrays import Array, ByteArray, IntArray, Observation, Record
from taugym.core.errors import UsageError
from taugym.core.timing import CONTROL_PERIOD
from taugym.envs.options import Options
from taugym.jit.compiled import kernel
from taugym.sim.plan_view import PlanView
from taugym.tasks.metrics import Metrics

MAX_BATCH = 65_536
# An outcome is a structured array. It starts with these fields; the rest go into `info`.
STEP_FIELDS = ("reward", "terminated", "truncated")
# True while a user's factory or wrapper runs for work that nobody is watching.
SIMULATION_ONLY = ContextVar("SIMULATION_ONLY", default=False)
REAL_REFUSED = "{} is a real robot, and this needs a simulation. Use `taugym drive`."


@kernel
def _has_nan(values: Array) -> bool:
    """Several times quicker than NumPy's two calls, which a single environment would notice."""
    found = False
    for value in values:
        found |= math.isnan(value)
    return found


class BatchedEnv(ABC):
    """Independent episodes that step together. `ids` says which of them a call is about."""

    options_type: ClassVar[type[Options]]
    is_real: ClassVar[bool] = False
    metrics: Metrics
    period = CONTROL_PERIOD  # seconds that a step lasts
    review_threads = 1  # that are worth using for `review`
    shipped_agent: str  # the model file that the name `ppo` means here
    usual_policies: ClassVar[tuple[str, ...]]  # what `taugym compare` runs when none is named
    hard_layouts: ClassVar[tuple[str, ...]] = ()  # which it then adds to the ordinary ones
    member_methods: ClassVar[tuple[str, ...]] = ()  # that take an index, and that users may call
    options: Options
    observation_space: gym.spaces.Dict
    action_space: gym.spaces.Box

    def __init__(self, count: int, drawn: bool = False) -> None:
        """`drawn` says that `draw` will be called, so that the batch keeps what pictures need."""
        if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_BATCH:
            raise UsageError(f"The number of environments must be 1 to {MAX_BATCH}, not {count!r}.")
        self.refuse_if_unattended()
        self.count, self.drawn = int(count), drawn
        self.everyone = np.arange(count, dtype=np.int64)
        self.events: dict[int, Array] = {}  # of each member's last step, if it has an event camera
        self.seeds = np.random.default_rng().integers(seed_ranges.MAX_SEED, size=count)

    def refuse_if_unattended(self) -> None:
        if self.is_real and SIMULATION_ONLY.get():
            raise UsageError(REAL_REFUSED.format(f"The {type(self).__name__} in this environment"))

    @classmethod
    def policies_for(cls, given: dict[str, Any]) -> tuple[str, ...]:
        """`usual_policies`, unless the options call for others."""
        return cls.usual_policies

    def seed(self, first: int) -> IntArray:
        """Consecutive seeds from `first`, one for each member."""
        last = seed_ranges.MAX_SEED - self.count
        if not isinstance(first, int | np.integer) or not 0 <= first <= last:
            raise UsageError(f"A seed must be a whole number from 0 to {last}, not {first!r}.")
        return self.everyone + int(first)

    def reset(
        self, ids: IntArray, seeds: IntArray | None = None, options: dict[str, Any] | None = None
    ) -> None:
        """Start new episodes: those that `seeds` name, or else the next in each one's stream."""
        self.refuse_if_unattended()
        seeds = seed_ranges.following(self.seeds[ids]) if seeds is None else seeds
        self._reset(ids, seeds, options or {})
        self.seeds[ids] = seeds

    def checked(self, actions: Any, leading: tuple[int, ...]) -> Array:
        """Actions as a float array with one row each, or an error that says what is wrong."""
        shape = leading + self.action_space.shape
        try:
            array = np.asarray(actions, dtype=np.float64)
        except (TypeError, ValueError):
            raise UsageError(f"An action must be numbers, not {actions!r:.60}.") from None
        if array.shape != shape:
            both = " Under turn+speed, it is a turn rate and a speed." * (shape[-1] == 2)
            raise UsageError(
                f"The action has shape {array.shape}, but must have shape {shape}.{both}"
            )
        if _has_nan(array.ravel()):
            if None in np.ravel(actions):
                raise UsageError("The action is None. Does the policy return it?")
            raise UsageError("The action contains NaN; check the policy's inputs and weights.")
        return array if leading else array[None]

    def attribute(self, index: int, name: str, vector_env: Any) -> Any:
        """What one member would have by that name, if it were an environment of its own."""
        own = {
            "render": lambda: self.draw(index) if self.drawn else None,
            "events": lambda: self.raw_events(index),
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "np_random_seed": int(self.seeds[index]),
        }
        if name in own or name in self.options_type.model_fields:
            return own[name] if name in own else getattr(self.options, name)
        if name in self.member_methods:
            return functools.partial(getattr(self, name), index)
        if name in ("spec", "metadata", "render_mode"):
            return getattr(vector_env, name)
        raise AttributeError(f"A member of a batch has no attribute {name!r}.")

    def raw_events(self, index: int) -> Array:
        if index not in self.events:
            raise UsageError("There are no events: that needs an event camera, and a reset first.")
        return self.events[index]

    def keep_for_drawing(self, ids: IntArray, observations: Observation, outcomes: Array) -> None:  # noqa: B027
        """Note what `draw` needs of a step."""

    def review(self, index: int, last: Record, path: Array, interval: float) -> dict[str, Any]:
        """The metrics that have no source, for a member whose episode has just ended.

        Args:
            index: The member.
            last: Its last outcome.
            path: Its places from the start.
            interval: Seconds between them.
        """
        return {}

    @abstractmethod
    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None: ...

    @abstractmethod
    def act(self, ids: IntArray, actions: Array) -> None:
        """Apply `checked` actions for one control period, clipped to the action space."""

    @abstractmethod
    def observe(self, ids: IntArray) -> tuple[Observation, Array]:
        """Observations and outcomes. Call it once after each `reset` or `act`."""

    @abstractmethod
    def draw(self, index: int) -> ByteArray:
        """An RGB picture of one member, for people to look at."""

    @abstractmethod
    def plan_view(self, index: int) -> PlanView:
        """One member's world from above."""

    @abstractmethod
    def close(self) -> None: ...
