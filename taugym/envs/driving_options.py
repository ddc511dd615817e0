"""The options that a wheeled robot has, whether it is simulated, recorded or real."""

import dataclasses
import math
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_serializer, field_validator, model_validator

from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import MIN_SPEED
from taugym.core.lidar import MAX_BEAMS, Lidar
from taugym.core.settings import Parsed, field
from taugym.core.timing import RATE
from taugym.envs.options import MemoryName, Named, Options, Side
from taugym.perception.registry import PERCEPTIONS, channels_of
from taugym.perception.sensors import SENSORS
from taugym.robots.wheeled import JACKAL, ROBOTS, Robot

STEERING_AGENT, SPEED_AGENT = "ppo-steering.onnx", "ppo-speed.onnx"
_Columns = Annotated[int, Field(ge=8, le=80)]
_Rows = Annotated[int, Field(ge=4, le=60)]
_LIDAR = "lidar_beams", "lidar_fov", "lidar_range", "lidar_height"


class DrivingOptions(Options):
    REGISTRIES: ClassVar = {"perception": PERCEPTIONS, "observe": SENSORS, "robot": ROBOTS}
    # The options that mean nothing unless a perception or a sensor reads that channel.
    NEEDING: ClassVar[dict[str, tuple[str, ...]]] = {"lidar": _LIDAR}
    CHANNELS: ClassVar[tuple[str, ...]]  # that the rig can give

    robot: Parsed[Robot] = field(default=JACKAL, description="a name, or a taugym.Robot")
    speed: float = Field(default=1.0, ge=MIN_SPEED, description="cruise or top speed, in m/s")
    control: Literal["turn", "turn+speed"] = Field(default="turn", description="what actions set")
    rate: float = Field(default=RATE, ge=5, le=100, description="control steps a second")
    guard: bool = Field(default=False, description="stop before obstacles, and when blind")
    perception: Named = Field(default="geometric", description="what fills the τ grid")
    model: Parsed[Path | None] = field(
        default=None, description="your own network for that perception"
    )
    memory: MemoryName = Field(default="mesa", description="of events")
    grid_size: tuple[_Columns, _Rows] = Field(
        default=Camera.grid_size, description="the τ grid's (columns, rows)"
    )
    observe: Parsed[tuple[Named, ...]] = field(
        default=(), description="sensors, each a further key"
    )
    image_size: tuple[Side, Side] = Field(default=Camera.size, description="(width, height)")
    sensor_size: Parsed[tuple[Side, Side] | None] = field(
        default=None, description="the event camera's"
    )
    fov: Any = Camera.fov
    camera_height: Any = JACKAL.camera_height
    camera_pitch: Any = 0.0
    camera_yaw: float = Field(
        default=0, ge=-math.pi, le=math.pi, description="radians; positive looks left"
    )
    lidar_beams: int = Field(default=Lidar.beams, ge=2, le=MAX_BEAMS, description="right to left")
    lidar_fov: float = Field(default=Lidar.fov, gt=0, le=6.284, description="its sweep, in radians")
    lidar_range: float = Field(default=Lidar.range, gt=0, le=200, description="in metres")
    lidar_height: float = Field(default=Lidar.height, gt=0, le=3, description="in metres")

    @field_validator("robot", mode="before")
    @classmethod
    def _named_robot(cls, value: Any) -> Any:
        return ROBOTS.load(value) if isinstance(value, str) else value

    @field_serializer("robot")
    def _robot_as_json(self, robot: Robot) -> Any:
        built_in = robot.name in ("jackal", "turtlebot3") and ROBOTS.load(robot.name) == robot
        return robot.name if built_in else dataclasses.asdict(robot)

    @model_validator(mode="after")
    def _fit_the_robot(self) -> Self:
        robot = self.robot
        own = {name: getattr(robot, name) for name in ("camera_height", "lidar_height")}
        own["speed"] = min(self.speed, robot.max_speed)
        vars(self).update({k: v for k, v in own.items() if k not in self.model_fields_set})
        if self.speed > robot.max_speed:
            raise ValueError(
                f"speed: it must be less than or equal to {robot.max_speed:g} m/s for {robot.name}"
            )
        return self

    def check_channels(self, channels: Collection[str]) -> None:
        """Refuse a channel that the rig lacks, and an option that nothing would use."""
        for channel in set(channels) - set(self.CHANNELS):
            raise UsageError(
                f"The perception or a sensor reads {channel!r}, and this robot gives only "
                f"{', '.join(self.CHANNELS)}."
            )
        for channel, names in self.NEEDING.items():
            if channel not in channels and (stray := self.model_fields_set & set(names)):
                fix = 'perception="events"' if channel == "events" else f'observe=["{channel}"]'
                raise UsageError(f"Bad option: {min(stray)} needs {fix}.")

    @property
    def sets_speed(self) -> bool:
        return self.control == "turn+speed"

    @property
    def period(self) -> float:
        return 1 / self.rate

    @property
    def command_limits(self) -> tuple[float, float, float, float]:
        """The top speed, its least share, the turn rate at an action of 1, and the most allowed."""
        return self.speed, -1, self.robot.full_turn_rate, self.robot.max_turn_rate

    @property
    def mount(self) -> tuple[float, float, float]:
        """The camera's height and pitch and the wheels' delay, as the guard takes them to be."""
        raise NotImplementedError

    def camera_for(self, events: bool) -> Camera:
        """The frame camera or the event camera, as policies and perception take it to be."""
        size = (self.sensor_size or Camera.size) if events else self.image_size
        return Camera(size, float(np.mean(self.fov)), self.grid_size, self.camera_yaw)

    @property
    def camera(self) -> Camera:
        return self.camera_for("events" in channels_of(PERCEPTIONS.load(self.perception)))

    @property
    def lidar(self) -> Lidar:
        return Lidar(*(getattr(self, name) for name in _LIDAR))

    @property
    def for_policies(self) -> dict[str, Any]:
        names = "robot", "rate", "camera_yaw", "lidar_fov", "lidar_range"
        known = {name: getattr(self, name) for name in names}
        known |= {n: float(np.mean(getattr(self, n))) for n in ("camera_height", "camera_pitch")}
        (width, height), exact = self.camera.size, self.perception == "geometric"
        view = {"fov": self.camera.fov, "aspect": height / width, "exact_grid": exact}
        return known | view | {"top_speed": self.speed}
