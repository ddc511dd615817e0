"""The options of the simulated navigation environments."""

import contextlib
import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from taugym.core.camera import Camera
from taugym.core.settings import Parsed, field
from taugym.envs.driving_options import DrivingOptions
from taugym.envs.options import THREADS, EventOptions, Side, TaskOptions
from taugym.envs.world_options import WorldOptions
from taugym.robots.wheeled import JACKAL
from taugym.sim.randomization import BASIC, PARAMETERS, Range, parameters_for

Varied = float | Range  # one value, or (low, high) to draw from in each episode
EVENT_OPTIONS = "sensor_size", "memory", "emulator", "preset", "pixel", "randomize_sensor"


def _varied(name: str) -> Any:
    usual, meaning = PARAMETERS[name].usual, PARAMETERS[name].meaning
    about = "{}; usually {:g} to {:g}".format(meaning, *usual)
    return Field(default=PARAMETERS[name].ideal, description=about)


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Options that mean today what these meant in a stored file of format 1."""
    return stored | {"randomize": "basic"} if stored.get("randomize") else stored


class NavigationOptions(EventOptions, TaskOptions, DrivingOptions, WorldOptions):
    REGISTRIES: ClassVar = DrivingOptions.REGISTRIES | TaskOptions.REGISTRIES
    NEEDING: ClassVar = DrivingOptions.NEEDING | {"events": EVENT_OPTIONS}
    CHANNELS = "image", "grey", "events", "lidar", "depth", "labels", "cell_depth", "cell_fill"

    sensor_size: Parsed[tuple[Side, Side]] = field(
        default=Camera.size, description="the event camera's"
    )
    randomize: bool | Literal["basic"] = Field(
        default=False, description='draw those with usual ranges; "basic" stops before `lamps`'
    )
    camera_height: Varied = _varied("camera_height")
    camera_pitch: Varied = _varied("camera_pitch")
    fov: Varied = _varied("fov")
    light: Varied = _varied("light")
    image_noise: Varied = _varied("image_noise")
    blur: Varied = _varied("blur")
    delay: Varied = _varied("delay")
    odometry_noise: Varied = _varied("odometry_noise")
    lamps: Varied = _varied("lamps")
    gloss: Varied = _varied("gloss")
    exposure: Varied = _varied("exposure")
    auto_exposure: Varied = _varied("auto_exposure")
    white_balance: Varied = _varied("white_balance")
    vignetting: Varied = _varied("vignetting")
    motion_blur: Varied = _varied("motion_blur")
    max_episode_steps: int | None = Field(
        default=None, ge=1, description="time limit; by default twice the course's time, plus 10 s"
    )
    threads: int | None = THREADS

    @classmethod
    def control_for(cls, given: dict[str, Any]) -> Any:
        """The one that is given, or else the one that a named layout brings."""
        named = np.array(given.get("layout", ()), object).ravel().tolist()
        bringing = (name for name, each in cls.family.layouts.items() if each.brings_speed_control)
        return given.get("control", "turn+speed" if any(n in named for n in bringing) else "turn")

    @model_validator(mode="after")
    def _control_of_the_layout(self) -> Self:
        if "control" not in self.model_fields_set:
            vars(self)["control"] = self.control_for({"layout": self.layout})
        return self

    @field_validator(*PARAMETERS, mode="before")
    @classmethod
    def _within_bounds(cls, value: Any, info: ValidationInfo) -> Any:
        parameter = parameters_for(info.data.get("robot", JACKAL))[str(info.field_name)]
        if isinstance(value, bool) or value == "off":
            return parameter.usual if value is True else parameter.ideal
        low, high = parameter.allowed
        with contextlib.suppress(TypeError, ValueError):
            first, last = np.broadcast_to(np.asarray(value, float), 2).tolist()
            if low <= first <= last <= high:
                return first if np.size(value) == 1 else (first, last)
        raise ValueError(
            f"must be a number or (low, high), from {low:g} to {high:g}, not {value!r}"
        )

    @property
    def randomization(self) -> dict[str, Range]:
        """The range that each parameter is drawn from."""
        varied = BASIC if self.randomize == "basic" else PARAMETERS if self.randomize else {}
        ranges = {
            name: parameter.usual if name in varied else (parameter.ideal,) * 2
            for name, parameter in parameters_for(self.robot).items()
        }
        for name in PARAMETERS.keys() & self.model_fields_set:
            value = getattr(self, name)
            ranges[name] = value if isinstance(value, tuple) else (value, value)
        return ranges

    @property
    def varies_sensor(self) -> bool:
        return self.randomize is True if self.randomize_sensor is None else self.randomize_sensor

    def spelled_out(self) -> dict[str, Any]:
        same: dict[str, Any] = {"randomize": None, "observe": sorted(self.observe)}
        on_events = "event" in self.perception or "spikes" in self.observe or self.randomize_sensor
        same["randomize_sensor"] = bool(on_events) and self.varies_sensor
        return dict(self) | self.randomization | same

    @property
    def mount(self) -> tuple[float, float, float]:
        """The one that shows the most floor, so that no drawn one takes that for an obstacle."""
        ranges = self.randomization
        return ranges["camera_height"][0], ranges["camera_pitch"][1], ranges["delay"][1]

    @property
    def useful_batch_size(self) -> int:
        pixels = math.prod(self.image_size) if set(self.observe) - {"lidar"} else 1
        if self.perception not in ("geometric", "none") or "spikes" in self.observe:
            pixels = max(pixels, 4 * math.prod(self.camera.size))  # robots then take turns anyway
        most = 8 if self.physics == "bullet" else super().useful_batch_size
        return min(max(2**21 // pixels, 1), int(20_000 / self.length), most)
