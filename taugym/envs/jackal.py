"""`TTTJackal-v0`."""

import cmath
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from taugym import events
from taugym.core.arrays import ByteArray, FloatArray, IntArray, Observation
from taugym.core.components import NO_SEED, Component
from taugym.core.errors import UsageError
from taugym.core.rig import Reading
from taugym.envs import display
from taugym.envs.adapters import init_with
from taugym.envs.driving_options import SPEED_AGENT, STEERING_AGENT
from taugym.envs.jackal_options import JackalOptions
from taugym.envs.pipeline import Pipeline
from taugym.envs.real import RealBatchedEnv, RealEnv
from taugym.hardware.event_view import EventView
from taugym.hardware.replay import event_readings, footage_readings
from taugym.hardware.rig import SingleRig, one_reading
from taugym.hardware.ros import bags, event_bags
from taugym.hardware.ros.event_jackal import EventJackalRig
from taugym.hardware.ros.jackal import JackalRig
from taugym.hardware.ros.scans import Scanner
from taugym.io.bags import is_bag
from taugym.io.footage import Footage
from taugym.sim.worlds.files import Point


def _scattered(size: tuple[int, int], time: int) -> events.Events:
    made, random = np.zeros(1000, events.EVENT), np.random.default_rng(0)
    made["t"], (made["x"], made["y"]) = time, random.integers(size, size=(len(made), 2)).T
    return made


class Jackal(RealBatchedEnv):
    options_type = JackalOptions
    options: JackalOptions
    robot = "Jackal"
    usual_policies = ("tau-balancing",)

    def _prepare(self) -> None:
        self.pipeline = pipeline = Pipeline(options := self.options, np.array([NO_SEED]))
        scanner = Scanner(options.lidar, options.lidar_pose, options.lidar_zero_is_open)
        self._scanner = scanner if "lidar" in pipeline.channels else None
        self._event_view: EventView | None = None
        if "events" in pipeline.channels:
            self.options = options = options.with_event_camera()
            self._event_view = EventView(options.event_lens, options.camera)
        needs_frames = pipeline.channels & {"image", "grey"} or not (
            self._scanner or self._event_view
        )
        self._view = options.camera_for(events=False) if needs_frames else None
        self.period = self._slowest_step = options.period
        self.observation_space = pipeline.observation_space
        self.action_space, self._guard = pipeline.action_space, pipeline.guard
        self._goal, self._picture = complex(*options.goal or ()), np.zeros((120, 160, 3), np.uint8)
        self.shipped_agent = SPEED_AGENT if options.sets_speed else STEERING_AGENT
        if options.replay is None:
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
        for step, elapsed in enumerate([0, self.period, self.period]):
            if self._event_view:
                clock = round(step * self.period * 1e6)
                channels |= self._event_view(_scattered(self.options.camera.size, clock))
                channels["event_clock"] = np.array(clock)
            reading = one_reading(elapsed, (self.options.speed, 0), **channels)
            if not isinstance(self.options.perception, Component):
                self.pipeline.perception.observe(self.everyone, reading)
            if self._guard:
                self._guard.observe(self.everyone, reading, None)
        self.pipeline.commands(self.everyone, np.zeros((1, *self.action_space.shape)))
        if self._guard:
            self._guard.reset(self.everyone)

    def arm(self) -> None:
        super().arm()
        if self._guard:
            self._guard.allow_blind_start(self.everyone)

    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None:
        super()._reset(ids, seeds, options)
        if self._guard:  # a robot is still where it was, so a reset buys it no more blind driving
            self._guard.reset(ids, keep_blind_distance=self.options.replay is None)

    def _live_rig(self) -> SingleRig:
        if self._event_view:
            return EventJackalRig(self.options.event_link, self._scanner)
        return JackalRig(self.options.link, self._view, self._scanner)

    def _foreign_readings(self, path: Path) -> Callable[[], Iterator[Reading]]:
        options = self.options
        speed = options.speed if "speed" in options.model_fields_set else None
        if self._event_view and is_bag(path):
            source = path, options.event_link, options.stream
            return lambda: event_bags.readings(*source, options.period, self._scanner, speed)
        if self._event_view:
            return lambda: event_readings(
                options.event_file(options.sensor_size), (options.speed, 0.0), options.period
            )
        if is_bag(path):
            return lambda: bags.bag_readings(
                path, options.topics, set(options.chosen_topics), self._view, self._scanner
            )
        if path.suffix.lower() == ".log" or (path / "data.log").exists():
            raise UsageError(f"{path} is a YARP log, which HandoverICub-v0 replays.")
        if path.suffix.lower() in events.files.SUFFIXES:
            raise UsageError(f"{path} holds events: set perception=events.")
        footage, fov = Footage(path, options.fps), options.stated_fov
        if speed is None:
            raise UsageError(f"{path} has no odometry: set speed to the camera's, in m/s.")
        return lambda: footage_readings(footage, fov, options.speed, options.camera)

    def _perceive(self, reading: Reading) -> Observation:
        channels = reading.channels
        if "image" in channels:
            self._picture = channels["image"][0]
            channels["grey"] = cv2.cvtColor(self._picture, cv2.COLOR_RGB2GRAY)[None, ..., None]
        for name in self.pipeline.channels - {*channels, "goal"}:
            raise UsageError(f"{self.options.replay} holds no {name}, which this needs.")
        if self._event_view:
            channels |= one_reading(0, **self._event_view(channels["events"][0])).channels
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
    An event camera's size and calibration are read sooner, as the environment is made.

    ## End
    Terminated by an emergency stop, or at the `goal`. An episode with a goal ends disarmed.
    Truncated at `max_episode_steps` or the end of a recording.

    ## Arguments
    `help(JackalEnv)` and `taugym list` give each option with its default.
    """

    batch_type = Jackal

    @init_with(JackalOptions)
    def __init__(self) -> None: ...
