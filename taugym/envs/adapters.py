"""Gymnasium's two interfaces, as thin layers over a `Batch`."""

import functools
from typing import Any, ClassVar, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from taugym.core.arrays import Array, Observation
from taugym.core.errors import UsageError, unknown
from taugym.core.robot import CONTROL_PERIOD
from taugym.envs import ENV_IDS, REAL_IDS
from taugym.envs.batch import STEP_FIELDS, Batch
from taugym.envs.window import Window

Info = dict[str, Any]
FPS = round(1 / CONTROL_PERIOD)
_INFO = slice(len(STEP_FIELDS), None)


def batch_type(env_id: str) -> type[Batch]:
    """The class of the core behind a Gymnasium id."""
    env_id = env_id.removeprefix("taugym:")
    if env_id not in ENV_IDS:
        raise unknown("environment", env_id, ENV_IDS)
    env_class: Any = load_env_creator(str(gym.spec(env_id).entry_point))
    found: type[Batch] = env_class.batch_type
    return found


def simulated_type(env_id: str) -> type[Batch]:
    """As `batch_type`, for work that would run a real robot unattended."""
    if env_id.removeprefix("taugym:") in REAL_IDS:
        raise UsageError(
            f"{env_id} is a real robot, and this needs a simulation. Use `taugym drive`."
        )
    return batch_type(env_id)


def infos(outcomes: Array) -> list[Info]:
    """One `info` dictionary for each outcome."""
    names = (outcomes.dtype.names or ())[_INFO]
    return [dict(zip(names, values[_INFO], strict=True)) for values in outcomes.tolist()]


@functools.cache
def _info_keys(fields: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    return fields[_INFO], [f"_{name}" for name in fields[_INFO]]


def check_render_mode(mode: str | None, valid: list[str]) -> None:
    if mode is not None and mode not in valid:
        raise unknown("render_mode", mode, valid)


class SingleEnv(gym.Env[Observation, Array]):
    """A batch of one."""

    batch_type: ClassVar[type[Batch]]
    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": FPS}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        check_render_mode(render_mode, self.metadata["render_modes"])
        self.batch = self.batch_type(1, render_mode is not None, **options)
        self.observation_space = cast(gym.Space[Observation], self.batch.observation_space)
        self.action_space = self.batch.action_space
        self.render_mode = render_mode
        self._window = Window(FPS) if render_mode == "human" else None

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        seeds = None if seed is None else self.batch.seed(seed)
        super().reset(seed=None if seed is None else int(seed))
        self.batch.reset(self.batch.everyone, seeds, options)
        observation, *_, info = self._observe()
        return observation, info

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, Info]:
        self.batch.act(self.batch.everyone, self.batch.checked(action, ()))
        return self._observe()

    def _observe(self) -> tuple[Observation, float, bool, bool, Info]:
        observations, outcomes = self.batch.observe(self.batch.everyone)
        if self._window:
            self._window.show(self.batch.draw(0))
        info = dict(zip(outcomes.dtype.names or (), outcomes.item(0), strict=False))
        observation = {key: value[0] for key, value in observations.items()}
        return observation, info.pop("reward"), info.pop("terminated"), info.pop("truncated"), info

    def render(self) -> Any:
        return self.batch.draw(0) if self.render_mode == "rgb_array" else None

    def events(self) -> Array:
        """The raw events of the last step."""
        return self.batch.raw_events(0)

    def close(self) -> None:
        self.batch.close()
        if self._window:
            self._window.close()


class NativeVectorEnv(VectorEnv[Observation, Array, Array]):
    """The whole batch in one call. An episode that has ended is reset by the next step."""

    batch_type: ClassVar[type[Batch]]
    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **options: Any) -> None:
        check_render_mode(render_mode, self.metadata["render_modes"])
        self.batch = self.batch_type(num_envs, render_mode is not None, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self.batch.observation_space
        self.single_action_space = self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended: Array | None = None
        self._present = np.ones(num_envs, bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Member i gets `seed + i`, or the i-th of a list of seeds."""
        seeds: Array | None
        if isinstance(seed, list | tuple | range | np.ndarray):
            if len(seed) != self.num_envs:
                raise UsageError(f"Got {len(seed)} seeds for {self.num_envs} environments.")
            seeds = np.array([self.batch.seed(each)[0] for each in seed])
        else:
            seeds = None if seed is None else self.batch.seed(seed)
        super().reset(seed=None if seeds is None else int(seeds[0]))
        self.batch.reset(self.batch.everyone, seeds, options)
        observations, *_, info = self._observe()
        return observations, info

    def step(self, actions: Array) -> tuple[Observation, Array, Array, Array, Info]:
        if self._ended is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        actions = self.batch.checked(actions, (self.num_envs,))
        ended, running = self._ended.nonzero()[0], (~self._ended).nonzero()[0]
        if len(ended):
            self.batch.reset(ended)
        self.batch.act(running, actions.take(running, axis=0))
        return self._observe()

    def _observe(self) -> tuple[Observation, Array, Array, Array, Info]:
        observations, outcomes = self.batch.observe(self.batch.everyone)
        reward, terminated, truncated = [outcomes[name].copy() for name in STEP_FIELDS]
        self._ended = terminated | truncated
        names, masks = _info_keys(outcomes.dtype.names)
        info = dict.fromkeys(masks, self._present.copy())
        for name in names:
            info[name] = outcomes[name]
        return observations, reward, terminated, truncated, info

    def render(self) -> Any:
        return tuple(map(self.batch.draw, range(self.num_envs))) if self.render_mode else None

    def events(self) -> list[Array]:
        """Each member's raw events of the last step."""
        return [self.batch.raw_events(index) for index in range(self.num_envs)]

    def close_extras(self, **kwargs: Any) -> None:
        self.batch.close()
