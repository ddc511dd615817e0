"""The perceptions by name, and the two forms that one can take."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from taugym.core.arrays import Array, IntArray, Observation
from taugym.core.camera import Camera
from taugym.core.components import Registry, blame, on_seeds
from taugym.core.errors import UsageError
from taugym.core.grid import TauGrid
from taugym.core.rig import Reading
from taugym.jit.threads import spread_rows

PERCEPTIONS = Registry(
    "perception",
    {
        "geometric": "taugym.perception.geometric:GeometricTau",
        "flow": "taugym.perception.flow:FlowTau",
        "flow-derotated": "taugym.perception.flow:DerotatedFlowTau",
        "parallax": "taugym.perception.parallax.grid:ParallaxTau",
        "fused": "taugym.perception.fused:FusedTau",
        "mobilenettt": "taugym.perception.mobilenettt:NetworkTau",
        "events": "taugym.perception.event_tau:EventTau",
        "event-parallax": "taugym.perception.parallax.on_events:EventParallaxTau",
        "event-fused": "taugym.perception.event_fused:EventFusedTau",
        "none": "taugym.perception.registry:NoPerception",
    },
)


class NoPerception:
    """For a policy that needs no τ grid."""

    channels, has_grid = (), False

    def __init__(self, camera: Camera) -> None:
        """It does not look."""

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        return {}


def factory_of(given: Any, model: Path | None = None, **settings: Any) -> Callable[[Camera], Any]:
    """A function of the camera alone. Of the `settings`, it passes on those that it accepts."""
    name, factory = PERCEPTIONS.resolve(given), PERCEPTIONS.load(given)
    if not callable(factory):
        raise UsageError(f"The perception {name} must be a class or a function of the camera.")
    accepted = inspect.signature(factory).parameters
    if model is not None and "model" not in accepted:
        raise UsageError(f"model needs a perception that runs a network, and {name} uses no model.")
    settings = {k: v for k, v in (settings | {"model": model}).items() if v and k in accepted}
    return functools.partial(_make, name, factory, settings)


def _make(name: str, factory: Any, settings: dict[str, Any], camera: Camera) -> Any:
    try:
        made = factory(camera, **settings)
    except UsageError:
        raise
    except Exception as error:
        blame(error, f"the perception {name}, made from the camera")
        raise
    if not hasattr(made, "estimate") and not hasattr(made, "observe"):
        raise UsageError(
            f"The perception {name} needs a method estimate(frame, elapsed, speed, "
            "turn_rate), or for a batch observe(ids, reading)."
        )
    return made


def channels_of(perception: Any) -> tuple[str, ...]:
    """What a perception reads: by default, the RGB frame."""
    channels = getattr(perception, "channels", "image")
    return (channels,) if isinstance(channels, str) else tuple(channels)


def as_observation(found: Any, name: str) -> Mapping[str, Any]:
    if isinstance(found, Mapping):
        return found
    if not isinstance(found, tuple | list) or len(found) != 2:
        what = "one array" if isinstance(found, np.ndarray) else f"{found!r:.60}"
        raise UsageError(f"The perception {name} must return (ttt, confidence), not {what}.")
    return dict(zip(TauGrid._fields, found, strict=True))


def checked_array(value: Any, shape: tuple[int, ...], what: str, seeds: Array) -> Array:
    """A user's result, with a row for each of the `seeds`, or an error that names it."""
    try:
        array = np.asarray(value)
        faulty = np.isnan(array)
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be numbers, not {value!r:.60}.") from None
    if array.shape != shape:
        raise UsageError(f"{what} has shape {array.shape}, and must have shape {shape}.")
    if np.count_nonzero(faulty):
        rows = faulty.reshape(len(seeds), -1).any(axis=1)
        raise UsageError(f"{what} contains NaN{on_seeds(seeds[rows])}.")
    return array


class EachRobot:
    """The batched form of a perception that has `estimate`: one estimator for each robot.

    Args:
        name: For errors.
        estimators: One for each robot.
        spaces: Of each key that they give.
        seeds: Each robot's present seed, for errors.
    """

    def __init__(
        self, name: str, estimators: list[Any], spaces: Mapping[str, Any], seeds: IntArray
    ) -> None:
        self._name, self._estimators, self._spaces, self._seeds = name, estimators, spaces, seeds
        self.channels, self.threads = channels_of(estimators[0]), 1

    def observe(self, ids: IntArray, reading: Reading) -> Observation:
        observation = {k: np.empty((len(ids), *s.shape), "f4") for k, s in self._spaces.items()}
        inputs, motion = reading.channels[self.channels[0]], np.concatenate(reading[:2], 1).tolist()

        def fill(row: int) -> None:
            try:
                found = self._estimators[ids[row]].estimate(inputs[row], *motion[row])
            except Exception as error:
                blame(error, f"the perception {self._name}", [self._seeds[ids[row]]])
                raise
            found = as_observation(found, self._name)
            for key, values in observation.items():
                if getattr(value := found.get(key), "shape", None) != values.shape[1:]:
                    what = f"The {key} of the perception {self._name}"
                    checked_array(value, values.shape[1:], what, self._seeds[ids[[row]]])
                values[row] = value

        threads = self.threads if getattr(self._estimators[0], "thread_safe", False) else 1
        spread_rows(fill, len(ids), threads)
        return observation
