"""`TTTJackal-v0`."""

import cmath
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import Field, field_validator, model_validator

from taugym import events
from taugym.core.arrays import ByteArray, FloatArray, IntArray, Observation
from taugym.core.camera import FIELD_OF_VIEW, FOV_LIMITS, MOUNT_HEIGHT, Camera
from taugym.core.components import NO_SEED, Component
from taugym.core.errors import UsageError
from taugym.core.grid import MIN_SPEED
from taugym.core.rig import Reading
from taugym.core.timing import RATE
from taugym.envs import display
from taugym.envs.adapters import init_with
from taugym.envs.driving_options import SPEED_AGENT, DrivingOptions
from taugym.envs.options import Named
from taugym.envs.pipeline import Pipeline
from taugym.envs.real import RealBatchedEnv, RealEnv, RealOptions
from taugym.hardware.replay import event_readings, footage_readings
from taugym.hardware.rig import SingleRig, one_reading
from taugym.hardware.ros import bags
from taugym.hardware.ros.jackal import JackalRig, Link
from taugym.hardware.ros.messages import Topics, topics_for
from taugym.hardware.ros.scans import Scanner
from taugym.io.footage import Footage
from taugym.sim.worlds.files import Point

_NARROWEST, _WIDEST = FOV_LIMITS
_SCANNER = "lidar_pose", "lidar_zero_is_open"


def _topic(meaning: str, **limits: Any) -> Any:
    return Field(default=None, pattern=r"^(/?[A-Za-z]\w*(/\w+)*)?$", description=meaning, **limits)


class JackalOptions(RealOptions, DrivingOptions):
    REGISTRIES: ClassVar = DrivingOptions.REGISTRIES
    CHANNELS = "image", "grey", "events", "lidar"
    NEEDING: ClassVar = {"lidar": (*DrivingOptions.NEEDING["lidar"], *_SCANNER, "lidar_topic")}
    FIXED = "image_size", "lidar_beams", "lidar_fov", "lidar_range", *_SCANNER
    RECORDED: ClassVar = {*DrivingOptions.model_fields} - {"model"} | {
        *_SCANNER,
        "stale_after",
        "goal",
        "goal_radius",
        "max_speed",
        "max_turn_rate",
        "camera_fov",
        "camera_pitch",
        "delay",
    }

    ros: Literal["jazzy", "humble", "noetic"] = Field(default="jazzy", description="its release")
    namespace: str = Field(default="", pattern=r"^[\w/]*$", description="such as j100_0001")
    perception: Named = Field(default="fused", description="what fills the τ grid")
    speed: float = Field(default=0.3, ge=MIN_SPEED, description="cruise speed, in m/s")
    rate: float = Field(default=RATE, ge=5, le=100, description="in Hz; unless given, the sensor's")
    goal: Point | None = Field(default=None, description="for turn+speed: metres ahead and left")
    goal_radius: float = Field(default=1.0, gt=0, description="metres from the goal that count")
    max_speed: float = Field(default=0.3, ge=MIN_SPEED, le=10, description="a cap on it, in m/s")
    max_turn_rate: float = Field(default=1.0, gt=0, le=10, description="a cap, in rad/s")
    guard: bool = Field(default=True, description="stop before obstacles, and when blind")
    camera_height: float = Field(
        default=MOUNT_HEIGHT, ge=0.05, le=2, description="for the guard and tau-gap, in metres"
    )
    camera_pitch: float = Field(default=0, ge=-0.8, le=0.8, description="likewise, in radians down")
    delay: float = Field(default=0.1, ge=0, le=1, description="likewise, seconds until wheels obey")
    fov: float = Field(
        default=FIELD_OF_VIEW, ge=_NARROWEST, le=_WIDEST, description="that frames are resampled to"
    )
    image_topic: str | None = _topic("an Image or a CompressedImage")
    camera_info_topic: str | None = _topic("by default, beside the image")
    lidar_topic: str | None = _topic("a LaserScan", min_length=1)
    lidar_pose: tuple[float, float, float] = Field(
        default=(0, 0, 0), description="metres ahead and left of the middle, and yaw in radians"
    )
    lidar_zero_is_open: bool = Field(default=False, description="a range of 0 means no return")
    odometry_topic: str | None = _topic("by default, the filtered odometry")
    stop_topic: str | None = _topic("a Bool that is true on an emergency stop; empty for none")
    command_topic: str | None = _topic("by default cmd_vel, which the joystick overrides")
    qos: Literal["auto", "reliable", "best_effort"] = Field(
        default="auto", description="for the sensors"
    )
    camera_fov: float | None = Field(
        default=None,
        ge=_NARROWEST,
        le=_WIDEST,
        description="of a replayed video or event file, in radians",
    )
    fps: float | None = Field(default=None, gt=0, description="of a replayed folder of pictures")

    @field_validator("fov", "camera_fov", mode="before")
    @classmethod
    def _not_degrees(cls, value: Any) -> Any:
        if isinstance(value, int | float) and value > 10:
            raise ValueError(f"it is in radians, and {value:g}° is {math.radians(value):.3f}")
        return value

    @field_validator("stop_topic", mode="before")
    @classmethod
    def _left_empty(cls, value: Any) -> Any:
        return "" if value == [] else value  # as `--set stop_topic=` gives it

    @model_validator(mode="after")
    def _within_reason(self) -> Self:
        if self.speed > self.max_speed and not self.replay:
            raise ValueError(f"speed is above max_speed, {self.max_speed:g} m/s; raise that too")
        if (self.goal is None) != (self.control == "turn"):
            raise ValueError("control=turn+speed and goal=[x, y] go together")
        if math.hypot(*self.lidar_pose[:2]) > 2 or abs(self.lidar_pose[2]) > math.tau:
            raise ValueError("lidar_pose is in metres, up to 2, and radians")
        return self

    def for_recording(self) -> dict[str, Any]:
        """The perception is always named, so that a new default does not change a replay."""
        return {"perception": self.perception} | super().for_recording()

    @classmethod
    def replaying(cls, recorded: dict[str, Any], given: dict[str, Any]) -> Self:
        """A recording that names no perception is from when the default was MobileNeTTT."""
        return super().replaying({"perception": "mobilenettt"} | recorded, given)

    def check_channels(self, channels: Collection[str]) -> None:
        # A recording brings its lidar's options along, whether or not they are wanted.
        super().check_channels({*channels, "lidar"} if self.is_recording else channels)
        if "events" in channels and (not self.replay or {*channels} - {"events"}):
            raise UsageError("Events need an event file to replay, which has no frames or scans.")

    def camera_for(self, events: bool) -> Camera:
        if not events:
            return super().camera_for(events)
        if not self.replay:
            raise UsageError("Events need an event file to replay.")
        size = self.sensor_size or self.event_file(None).size
        return Camera(size, self.stated_fov, self.grid_size, self.camera_yaw)

    @property
    def thinning_period(self) -> float | None:
        return self.period if "rate" in self.model_fields_set else None

    @property
    def stated_fov(self) -> float:
        if self.camera_fov is None:
            raise UsageError(f"{self.replay} has no calibration: set camera_fov, in radians.")
        return self.camera_fov

    @property
    def command_limits(self) -> tuple[float, float, float, float]:
        """It never backs up, since nothing watches behind it."""
        turn_rate = min(self.max_turn_rate, self.robot.max_turn_rate)
        return min(self.speed, self.max_speed), 0, self.robot.full_turn_rate, turn_rate

    @property
    def mount(self) -> tuple[float, float, float]:
        return self.camera_height, self.camera_pitch, self.delay

    @property
    def chosen_topics(self) -> dict[str, str]:
        given = {role: getattr(self, f"{role}_topic", None) for role in Topics._fields}
        return {role: name for role, name in given.items() if name is not None}

    @property
    def topics(self) -> Topics:
        return topics_for(self.ros, self.namespace, self.chosen_topics)


class Jackal(RealBatchedEnv):
    options_type = JackalOptions
    options: JackalOptions
    robot = "Jackal"
    shipped_agent = "ppo-corridor.onnx"
    usual_policies = ("tau-balancing",)

    def _prepare(self) -> None:
        self.pipeline = pipeline = Pipeline(options := self.options, np.array([NO_SEED]))
        scanner = Scanner(options.lidar, options.lidar_pose, options.lidar_zero_is_open)
        self._scanner = scanner if "lidar" in pipeline.channels else None
        needs_frames = pipeline.channels & {"image", "grey"} or not self._scanner
        self._view = options.camera_for(events=False) if needs_frames else None
        self.period = self._slowest_step = options.period
        self.observation_space = pipeline.observation_space
        self.action_space, self._guard = pipeline.action_space, pipeline.guard
        self._goal, self._picture = complex(*options.goal or ()), np.zeros((120, 160, 3), np.uint8)
        if options.sets_speed:
            self.shipped_agent = SPEED_AGENT
        if "events" in pipeline.channels:  # a recording must hold the size that the file gave
            sensor = options.camera_for(events=True)
            known = {"sensor_size": sensor.size, "fov": sensor.fov}
            self.options = options.model_copy(update=known)
        elif options.replay is None:
            self._warm_up()

    def _warm_up(self) -> None:
        """A first run compiles and loads, which must not happen while the robot moves.

        A user's part may remember what it is shown, so it never gets this made-up reading.
        """
        patches = np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)
        channels = {
            "image": (image := cv2.resize(patches, self.options.image_size)),
            "grey": image[..., :1].copy(),
            "seen": np.ones(self.options.grid_size[::-1], bool),
            "lidar": np.ones(self.options.lidar_beams, np.float32),
        }
        for elapsed in 0, self.period:
            reading = one_reading(elapsed, **channels)
            if not isinstance(self.options.perception, Component):
                self.pipeline.perception.observe(self.everyone, reading)
            if self._guard:
                self._guard.observe(self.everyone, reading, None)
        self.pipeline.commands(self.everyone, np.zeros((1, *self.action_space.shape)))

    def arm(self) -> None:
        super().arm()
        if self._guard:
            self._guard.allow_blind_start(self.everyone)

    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None:
        super()._reset(ids, seeds, options)
        if self._guard:  # a robot is still where it was, so a reset buys it no more blind driving
            self._guard.reset(ids, keep_blind_distance=self.options.replay is None)

    def _live_rig(self) -> SingleRig:
        options = self.options
        link = Link(
            options.ros, options.topics, options.qos, options.timeouts, options.thinning_period
        )
        return JackalRig(link, self._view, self._scanner)

    def _foreign_readings(self, path: Path) -> Callable[[], Iterator[Reading]]:
        options = self.options
        if "events" in self.pipeline.channels:
            return lambda: event_readings(
                self.options.event_file(options.sensor_size), (options.speed, 0.0), options.period
            )
        if bags.is_bag(path):
            return lambda: bags.bag_readings(
                path, options.topics, set(options.chosen_topics), self._view, self._scanner
            )
        if path.suffix.lower() == ".log" or (path / "data.log").exists():
            raise UsageError(f"{path} is a YARP log, which HandoverICub-v0 replays.")
        if path.suffix.lower() in events.files.SUFFIXES:
            raise UsageError(f"{path} holds events: set perception=events.")
        footage, fov = Footage(path, options.fps), options.stated_fov
        if "speed" not in options.model_fields_set:
            raise UsageError(f"{path} has no odometry: set speed to the camera's, in m/s.")
        return lambda: footage_readings(footage, fov, options.speed, options.camera)

    def _perceive(self, reading: Reading) -> Observation:
        channels = reading.channels
        if "image" in channels:
            self._picture = channels["image"][0]
            channels["grey"] = cv2.cvtColor(self._picture, cv2.COLOR_RGB2GRAY)[None, ..., None]
        for name in self.pipeline.channels - {*channels, "goal"}:
            raise UsageError(f"{self.options.replay} holds no {name}, which this needs.")
        grid = self.options.grid_size
        if "seen" in channels and channels["seen"].shape[:0:-1] != grid:  # recorded on another grid
            cover = cv2.resize(channels["seen"][0].astype("f4"), grid, interpolation=cv2.INTER_AREA)
            channels["seen"] = cover[None] > 0.99
        if self._guard:
            self._guard.allow_for(self._blind_time(float(reading.elapsed[0, 0])))
        if self.options.goal:
            channels["goal"] = self._reckon(self.options.goal, reading)
        fastest = self.pipeline.observation_space["velocity"].high  # type: ignore[attr-defined]
        reading = reading._replace(velocity=reading.velocity.clip(-fastest, fastest))
        self._seen = self.pipeline.observe(self.everyone, reading)
        return self._seen

    def _blind_time(self, elapsed: float) -> float:
        """Seconds that a command may last. Sensors set the pace, and the interlock bounds it."""
        stale, recent = self.options.stale_after, 0.95 * self._slowest_step * bool(elapsed)
        self._slowest_step = max(self.period, recent, min(elapsed, self.period + stale))
        # Where frames pace the loop, the latest scan may be nearly stale.
        return self._slowest_step + stale * bool(self._view and self._scanner)

    def _reckon(self, start: Point, reading: Reading) -> FloatArray:
        """The goal's distance and bearing, by odometry alone."""
        travel, turn = (reading.velocity[0] * reading.elapsed[0]).tolist()
        self._goal = self._goal if self._steps else complex(*start)
        self._goal = (self._goal - cmath.rect(travel, turn / 2)) * cmath.rect(1, -turn)
        return np.array([cmath.polar(self._goal)], np.float32)

    @property
    def _arrived(self) -> bool:
        return self.options.goal is not None and abs(self._goal) <= self.options.goal_radius

    def _command(self, action: FloatArray) -> FloatArray:
        command = self.pipeline.commands(self.everyone, action)
        if self._guard:
            self._last["stopped_by"] = self._guard.reasons(self.everyone)
        return command

    def _end_episode(self) -> None:
        # A reset puts the goal ahead again, so only the user may send the robot on.
        self.halt("goal" if self._arrived else "episode ended", disarm=bool(self.options.goal))

    def draw(self, index: int) -> ByteArray:
        image = cv2.resize(self._picture, display.camera_size(self.options.image_size))
        return display.compose(image, self._seen, self.options)


class JackalEnv(RealEnv):
    """Drive a real Jackal over ROS, or replay a recording, with the simulator's own perception.

    ## Spaces
    As in `TTTCorridor-v0`. Cells of the τ grid that the real camera does not fill are unknown.

    ## Reward
    Always 0. `info` has the `command`, whether it was `sent`, and what it was `stopped_by`.

    ## Start
    `reset` connects and waits for a reading. Nothing is sent unless `armed=True`, or after `arm()`.

    ## End
    Terminated by an emergency stop, or at the `goal`. An episode with a goal ends disarmed.
    Truncated at `max_episode_steps` or the end of a recording.

    ## Arguments
    `help(JackalEnv)` and `taugym list` give each option with its default.
    """

    batch_type = Jackal

    @init_with(JackalOptions)
    def __init__(self) -> None: ...
