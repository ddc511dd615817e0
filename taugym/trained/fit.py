"""What a trained agent takes for granted, and whether an environment gives it that."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FrameStackObservation, NormalizeObservation
from pydantic import BaseModel

from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, ROWS
from taugym.core.lidar import Lidar
from taugym.core.timing import RATE
from taugym.envs.driving_options import DrivingOptions
from taugym.robots.wheeled import Robot

PLAIN = "observation"  # the key of an observation that is one array
METADATA_KEY = "taugym_trained_on"
NORMALIZING = (
    "Give NormalizeObservation the obs_rms of the training and update_running_mean = False"
)
Shapes = dict[str, tuple[int, ...]]


def keyed(given: Any, key: str = PLAIN) -> Mapping[str, Any]:
    """An observation or its space as a dictionary."""
    return given if isinstance(given, Mapping) else {key: given}


def shapes_of(observations: Any, actions: Any) -> Shapes:
    return {key: each.shape for key, each in {**keyed(observations), "action": actions}.items()}


def wrappers_of(env: Any) -> Iterator[Any]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def learns_statistics(env: Any) -> bool:
    """Whether it normalises by a running mean that starts from nothing."""
    found = (each for each in wrappers_of(env) if isinstance(each, NormalizeObservation))
    return any(each.update_running_mean and each.obs_rms.count < 100 for each in found)


def is_unbounded(space: Any) -> bool:
    """As NormalizeObservation declares its output."""
    return isinstance(space, gym.spaces.Box) and bool(np.isinf([space.low, space.high]).all())


def bounds_of(space: Any) -> tuple[float, float] | None:
    is_box = isinstance(space, gym.spaces.Box)
    return (float(space.low.min()), float(space.high.max())) if is_box else None


class TrainedOn(BaseModel):
    """An export stores this as JSON. What is None is not known, and is not checked."""

    robot: Robot | None = None  # the next four are known only with it
    rate: float = RATE
    grid_size: tuple[int, int] = (COLUMNS, ROWS)
    camera_yaw: float = 0
    lidar_fov: float = Lidar.fov
    layouts: list[str] | None = None  # such as "corridor/clutter"
    inputs: str | None = None  # what a generalist's network reads in place of the observation
    raw: bool = False  # whether it saw the observation itself, through no wrapper
    met_unknown: bool = True  # cells of the τ grid
    under_sky: bool = False  # where a small unknown patch is most likely sky
    normalized: bool | None = None
    action_bounds: tuple[float, float] | None = None
    example: list[float] | None = None  # of a flat observation

    def misfits(self, options: Any, keys: Any, any_rate: bool) -> Iterator[str]:
        if self.robot is None or not isinstance(options, DrivingOptions):
            return
        if dataclasses.replace(options.robot, name=self.robot.name) != self.robot:
            other = "another" if options.robot.name == self.robot.name else options.robot.name
            yield f"robot: it was trained on {self.robot.name}, and this is {other}"
        for name in ["camera_yaw"] + ["rate"] * (not any_rate) + ["lidar_fov"] * ("lidar" in keys):
            if not math.isclose(then := getattr(self, name), now := getattr(options, name)):
                yield f"{name}: it was trained at {then:g}, and this is {now:g}"

    def wrapper_misfits(self, env: Any, space: Any, actions: Any) -> Iterator[str]:
        kinds = set(map(type, wrappers_of(env)))
        if self.normalized and (learns_statistics(env) or not is_unbounded(space)):
            yield (
                "it was trained on unbounded values, as behind NormalizeObservation, and needs "
                f"the same statistics. {NORMALIZING}"
            )
        if self.normalized is False and NormalizeObservation in kinds:
            yield "it takes raw values, so leave NormalizeObservation out"
        seen = np.array(self.example or [])
        stacked = FrameStackObservation in kinds and space.shape == seen.shape
        if stacked and not np.allclose(seen, seen.clip(space.low, space.high), 1e-3):
            yield (
                "its frames were stacked in another order. VecFrameStack's is FlattenObservation, "
                'FrameStackObservation with padding_type="zero", and FlattenObservation again'
            )
        if self.action_bounds not in (None, bounds_of(actions)):
            yield f"it acts within {self.action_bounds}, and the environment in {actions}"


def key_misfits(needed: Mapping[str, Any], offered: Shapes) -> Iterator[str]:
    """A line for each key. A `needed` shape of None fits any."""
    for key, shape in needed.items():
        if key not in offered:
            what = "one array, of shape" if key == PLAIN else repr(key)
            yield f"it needs {what}{f' {shape}' if shape else ''}, which the environment lacks"
        elif shape not in (None, found := offered[key]):
            wider = shape and found and shape[:-1] == found[:-1] and shape[-1] % found[-1] == 0
            hint = ", as behind VecFrameStack" if wider and key in (PLAIN, "velocity") else ""
            yield f"{key!r} has shape {shape} in the policy{hint} and {found} in the environment"


def refuse(name: str, problems: list[str], observations: Any) -> None:
    if problems:
        given = ", ".join(observations) if isinstance(observations, Mapping) else "one array"
        lines = "".join(f"\n  {problem}" for problem in problems)
        hint = f"That gives {given}. The `observe` option adds keys, and wrappers change them."
        if all(": it was trained " in problem for problem in problems):
            hint = "Train one for this, or add @transfer=true to its name to try it all the same."
        raise UsageError(f"{name} does not fit the environment:{lines}\n{hint}")
