"""How a law learns which robot it drives, and says which of its parameters to tune."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from taugym.controllers.baselines import AtFullSpeed
from taugym.core.camera import FIELD_OF_VIEW, MOUNT_HEIGHT
from taugym.core.policy import BatchPolicy, Policy
from taugym.core.timing import RATE
from taugym.robots.wheeled import JACKAL, Robot

_TUNED_SPEED = 1.0  # m/s at which the default gains were chosen


@dataclass(frozen=True)
class Search:
    """Marks a parameter for `taugym tune`, as in `gain: Annotated[float, Search(0.1, 10)] = 1.0`.

    It limits the search, and not what a user may give. An `int` is searched in whole numbers.

    Args:
        low: The least value to try. If it is above 0, the scale is logarithmic.
        high: The greatest.
        published: What `@published=true` gives a law, if tuning has moved the default from that.
    """

    low: float
    high: float
    published: float | None = None


class Default(float):
    """A parameter that the user did not give, so that what the robot knows may replace it."""


class DefaultCount(int):
    """Likewise, for a whole number."""


class DefaultGain(float):
    """Likewise, for a gain on τ, which a slow robot lowers.

    Args:
        value: For a robot that drives at 1 m/s.
        least: To which a lower cruise speed alone may take it. By default, that changes nothing.
    """

    unscaled: float
    least: float

    def __new__(cls, value: float, least: float | None = None) -> Self:
        gain = super().__new__(cls, value)
        gain.unscaled, gain.least = value, value if least is None else least
        return gain

    def at(self, speed: float, max_speed: float) -> "DefaultGain":
        # τ grows as the speed falls, while the same curve needs less turn rate: hence the square.
        cruising, utmost = (min(each / _TUNED_SPEED, 1) ** 2 for each in (speed, max_speed))
        gain = DefaultGain(max(self.unscaled * min(cruising, utmost), self.least * utmost))
        vars(gain).update(vars(self))
        return gain


DEFAULT_FOV = Default(FIELD_OF_VIEW)


class Embodiment(NamedTuple):
    """What a law knows of its robot, besides its own parameters."""

    robot: Robot = JACKAL
    rate: float = RATE  # Hz
    camera_height: float = MOUNT_HEIGHT  # metres
    camera_yaw: float = 0.0  # radians to the left
    camera_pitch: float = 0.0  # radians down
    aspect: float = 0.75  # the view's height over its width
    exact_grid: bool = True  # as opposed to an estimate


class Law(BatchPolicy):
    """A policy whose defaults follow the robot."""

    embodiment = Embodiment()
    shrinks = True  # all that it keeps is in `memory`, so robots that have finished can drop out
    needs: ClassVar[tuple[str, ...]] = "ttt", "confidence", "velocity"
    shorthands: ClassVar[dict[str, tuple[str, ...]]] = {}  # names that set several parameters

    def fitted_to(self, known: Mapping[str, Any]) -> Policy:
        own = Embodiment(**{name: known[name] for name in Embodiment._fields if name in known})
        changes: dict[str, Any] = {"embodiment": own}
        for name, value in vars(self).items():
            if isinstance(value, DefaultGain):
                changes[name] = value.at(known.get("top_speed", _TUNED_SPEED), own.robot.max_speed)
            elif isinstance(value, Default | DefaultCount) and name in known:
                changes[name] = type(value)(known[name])
        fitted = self
        if any(getattr(self, name) != value for name, value in changes.items()):
            vars(fitted := copy.copy(self)).update(changes)  # a frozen class forbids setattr
        only_steers = (fitted.action_size, known.get("action_size")) == (1, 2)
        return AtFullSpeed(fitted) if only_steers else fitted
