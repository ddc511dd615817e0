"""`HandoverICub-v0`."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from taugym import events
from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, Observation
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.core.settings import Parsed, field
from taugym.envs import handover_display
from taugym.envs.adapters import init_with
from taugym.envs.handover import ForecastOptions, HandSpeed
from taugym.envs.options import Side
from taugym.envs.real import RealBatchedEnv, RealEnv, RealOptions
from taugym.hardware.lens import Lens
from taugym.hardware.replay import event_readings
from taugym.hardware.rig import SingleRig, one_reading
from taugym.hardware.yarp.arm import ArmLimits
from taugym.hardware.yarp.icub import RESTING_HAND, ICubRig, Link
from taugym.hardware.yarp.packets import AtisFormat, Decoder, log_events, logged_port
from taugym.hardware.yarp.posture import PartPort
from taugym.jit.vectors import Vector
from taugym.perception.tracking.fix import CONFIDENT
from taugym.perception.tracking.handover import EventCircles, HandoverPerception
from taugym.robots import arm
from taugym.robots.blind_spot import NOTHING
from taugym.robots.eye import EYE, Eye

_CALIBRATION = "intrinsics", "eye_position", "eye_angles", "paddle_radius"
_PORT = r"^(/[\w:./-]+|none)$"
_HEAD, _HEAD_REACH = (0.0, 0.0, 0.3), 0.3  # in metres: an eye this near is the robot's own
_WORKSPACE, _MOST_ASKANCE = (
    (0.26, -0.12, 0.06),
    math.radians(65),
)  # its middle, and how far off axis


def _check_frame(eye: Eye) -> None:
    """Refuses a pose that only makes sense in iKin's frames, where the hand would go astray."""
    x, y, z = eye.position
    if x < 0 and math.dist(eye.position, _HEAD) < _HEAD_REACH:
        raise UsageError(
            f"eye_position {eye.position} is in the back of the head. iKin's root frame has x "
            f"backward and y right, and taugym's x forward and y left: give {(-x, 0 - y, z)}."
        )
    way = np.subtract(_WORKSPACE, eye.position)
    if eye.axes[2] @ way < math.cos(_MOST_ASKANCE) * np.linalg.norm(way):
        raise UsageError(
            f"With eye_angles {eye.angles}, an eye at eye_position {eye.position} looks away from "
            "the arm's workspace. They are roll, pitch down and yaw left, all 0 for a level gaze "
            "ahead, and not angles in iKin's frames, where x is backward and an eye looks along z."
        )


class ICubOptions(RealOptions, ForecastOptions, AtisFormat):
    RECORDED: ClassVar = {
        *_CALIBRATION,
        "distortion",
        "sensor_size",
        "forecaster",
        "max_speed",
        "hand_speed",
        "memory",
        "delay",
    }

    events_port: str = Field(
        default="/zynqGrabber/AE:o", pattern=_PORT, description="the ATIS's packets"
    )
    arm_port: str = Field(
        default="/icub/right_arm", pattern=_PORT, description="a control board, or none"
    )
    torso_port: str | None = Field(
        default=None, pattern=_PORT, description="by default, beside the arm's"
    )
    head_port: str | None = Field(
        default=None, pattern=_PORT, description="likewise; none if it is fixed"
    )
    hand_speed: HandSpeed | None = Field(
        default=None, description="m/s at a full action; by default, max_speed"
    )
    max_speed: float = Field(
        default=arm.GENTLE_SPEED, gt=0, le=arm.MAX_SPEED, description="of the hand, in m/s"
    )
    max_joint_speed: float = Field(
        default=arm.GENTLE_JOINT_SPEED, gt=0, le=arm.MAX_JOINT_SPEED, description="in rad/s"
    )
    grasp_joints: dict[int, float] = Field(
        default={}, description="the closed hand's joints, in degrees"
    )
    finger_speed: float = Field(default=60, gt=0, le=360, description="in degrees a second")
    on_grasp: Callable[[], object] | None = Field(
        default=None, exclude=True, description="your function"
    )
    delay: float = Field(
        default=0.1, ge=0, le=0.4, description="of the arm, which policies allow for"
    )
    sensor_size: Parsed[tuple[Side, Side]] = field(
        default=EYE.camera.size, description="(width, height)"
    )
    intrinsics: tuple[float, float, float, float] = Field(
        default=Lens.of(EYE.camera).intrinsics, description="fx, fy, cx and cy, in pixels"
    )
    distortion: tuple[float, ...] = Field(
        default=(), max_length=14, description="in OpenCV's order"
    )
    eye_position: Vector = Field(
        default=EYE.position, description="from the root: forward, left, up"
    )
    eye_angles: Vector = Field(
        default=EYE.angles, description="roll, pitch down and yaw left, in radians"
    )
    paddle_radius: float = Field(
        default=EYE.paddle_radius, ge=0.005, le=0.5, description="in metres"
    )

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.sensor_size != EYE.camera.size and "intrinsics" not in self.model_fields_set:
            raise ValueError("another sensor_size needs its own intrinsics")
        if max(map(abs, self.eye_angles)) > math.pi or max(map(abs, self.eye_position)) > 3:
            raise ValueError("eye_angles are in radians, and eye_position is in metres")
        if self.forecaster == "oracle":
            raise ValueError("the oracle reads a simulator's future, which no real robot has")
        return self

    @property
    def full_speed(self) -> float:
        return self.hand_speed or self.max_speed

    @property
    def top_speed(self) -> float:
        """Whoever asks for a `hand_speed` alone means the hand to reach it."""
        capped = "max_speed" in self.model_fields_set
        return min(self.full_speed, self.max_speed if capped else arm.MAX_SPEED)

    @property
    def form(self) -> AtisFormat:
        return AtisFormat(**self.model_dump(include=set(AtisFormat.model_fields)))

    @property
    def still_ports(self) -> dict[str, PartPort]:
        """A whole iCub has both. An arm under another name may stand alone, as on a bench."""
        robot = self.arm_port.rpartition("/")[0]
        return {
            part: PartPort(port or f"{robot}/{part}", required=bool(port) or robot == "/icub")
            for part, port in (("torso", self.torso_port), ("head", self.head_port))
            if "none" not in (port, self.arm_port)
        }

    @property
    def for_policies(self) -> dict[str, Any]:
        return {"delay": self.delay, "hand_speed": self.full_speed}


class ICub(RealBatchedEnv):
    options_type = ICubOptions
    options: ICubOptions
    robot = "iCub"
    shipped_agent = "ppo-handover.onnx"
    usual_policies = ("intercept",)

    def __init__(self, count: int, drawn: bool = False, **given: Any) -> None:
        super().__init__(count, drawn, **given)
        if given.keys() & {"eye_position", "eye_angles"}:  # a recording replays as it was made
            _check_frame(self._eye)

    def _prepare(self) -> None:
        options = self.options
        self._lens = Lens(options.sensor_size, options.intrinsics, options.distortion)
        self._eye = Eye(EYE.camera, options.eye_position, options.eye_angles, options.paddle_radius)
        tracker = EventCircles(
            1, size=options.sensor_size, restate=self._as_simulated, blind_spots=self._blind_spots
        )
        self._perception = HandoverPerception(
            tracker, options.load_forecaster(), 1, options.memory, options.sensor_size
        )
        self.observation_space, self.action_space = (
            self._perception.space(),
            spaces.Box(-1, 1, (4,)),
        )
        # A first run compiles and loads, which must not happen while the robot moves.
        for step in range(2):
            silence = {"events": events.join([]), "event_clock": 50_000 * step}
            self._perceive(one_reading(0.05 * step, hand=RESTING_HAND, **silence))

    def _as_simulated(self, circles: FloatArray) -> FloatArray:
        """Policies and forecasters know one eye, so circles are restated in its pixels."""
        return EYE.circles(self._eye.places(self._lens.ideal_circles(circles, EYE.camera)))

    def _blind_spots(self, hands: FloatArray) -> FloatArray:
        """With no arm to ask, the hand's place is a stand-in, which hides nothing."""
        if np.array_equal(hands[0], RESTING_HAND):
            return NOTHING[None]
        return self._lens.real_circles(self._eye.blind_spots(hands), EYE.camera)

    def _live_rig(self) -> SingleRig:
        options = self.options
        return ICubRig(
            Link(
                options.events_port,
                options.form,
                options.sensor_size,
                None if options.arm_port == "none" else options.arm_port,
                options.still_ports,
                ArmLimits(options.top_speed, options.max_joint_speed, options.finger_speed),
                options.grasp_joints,
                options.on_grasp,
                options.timeouts,
            )
        )

    def _foreign_readings(self, path: Path) -> Callable[[], Iterator[Reading]]:
        options, log = self.options, path / "data.log" if path.is_dir() else path
        if not log.exists():
            raise UsageError(f"{path} holds neither a taugym recording nor a YARP data.log.")
        stray = AtisFormat.model_fields.keys() & options.model_fields_set
        if stray and log.suffix.lower() != ".log":
            raise UsageError(f"{min(stray)} describes YARP packets, and {path} holds none.")

        def readings() -> Iterator[Reading]:
            if log.suffix.lower() == ".log":
                decoder = Decoder(options.form, options.sensor_size, logged_port(log))
                batches = log_events(log, decoder)
            else:
                batches = iter(self.options.event_file(options.sensor_size))
            return event_readings(batches, (0.0, 0.0), hand=RESTING_HAND)

        return readings

    def arm(self) -> None:
        missing = [name for name in _CALIBRATION if name not in self.options.model_fields_set]
        if missing and self.options.arm_port != "none":
            raise UsageError(
                f"The arm goes where the calibration says, so arming needs {', '.join(missing)}."
            )
        super().arm()

    def _perceive(self, reading: Reading) -> Observation:
        limits = np.array([[self.options.delay, self.options.full_speed]])
        known = reading._replace(channels={**reading.channels, "limits": limits})
        self._seen = self._perception.observe(self.everyone, known)
        return self._seen

    def _command(self, action: FloatArray) -> FloatArray:
        """Whatever the policy, the arm neither moves nor grasps unless it is sure of the paddle."""
        confidence = self._seen["target"][0, 4]
        doubt = "paddle in doubt" if confidence > 0 else "paddle lost"
        self._last["stopped_by"] = "" if confidence >= CONFIDENT else doubt
        command = arm.hand_commands(action * (confidence >= CONFIDENT), self.options.full_speed)
        velocity, most = command[0, :3], self.options.top_speed
        velocity *= (command[0, 3] <= arm.GRASPING) * most / max(np.linalg.norm(velocity), most)
        self._perception.commanded(self.everyone, command)
        return command

    def act(self, ids: IntArray, actions: Array) -> None:
        super().act(ids, actions)
        self._last["grasped"] = self._last["sent"] & (self._last["command"][0, 3] > arm.GRASPING)

    def draw(self, index: int) -> ByteArray:
        blank = np.zeros((*handover_display.CAMERA_SIZE[::-1], 3), np.uint8)
        shown = self.events[0] if self.options.sensor_size == EYE.camera.size else None
        seen = {key: value[0] for key, value in self._seen.items()}
        return handover_display.compose(blank, shown, seen, self._last[0])


class ICubEnv(RealEnv):
    """Take a paddle with a real ATIS and iCub arm over YARP, or replay a recording of events.

    ## Spaces
    As in `Handover-v0`, and in the pixels of its eye, whatever the real one's calibration.

    ## Reward
    Always 0. `info` has the `command`, whether it was `sent`, and what it was `stopped_by`.

    ## Start
    `reset` connects, and if armed opens the hand. Nothing moves until it is armed, nor while
    the paddle is lost or in doubt.

    ## End
    Terminated by a grasp that was sent, by a joint's fault, or when the torso or the head moves.
    Truncated at `max_episode_steps` or a recording's end.

    ## Arguments
    `help(ICubEnv)` and `taugym list` give each option with its default.
    """

    batch_type = ICub

    @init_with(ICubOptions)
    def __init__(self) -> None: ...
