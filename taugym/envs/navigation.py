"""Navigation in simulation: a rig, the pipeline and a task, put together."""

import math
from typing import Any, ClassVar

import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray, Observation, Record, extended
from taugym.core.errors import UsageError, unknown
from taugym.envs.batch import BatchedEnv
from taugym.envs.driving_options import SPEED_AGENT, STEERING_AGENT
from taugym.envs.navigation_options import NavigationOptions
from taugym.envs.pipeline import Pipeline
from taugym.jit.threads import available_threads
from taugym.sim.plan_view import PlanView, plan_view
from taugym.sim.rig import RigConfig, SimulatedRig
from taugym.sim.worlds.files.plan import MAX_COORDINATE
from taugym.tasks.metrics import Metrics
from taugym.tasks.navigate import Navigate, NavigationTerms
from taugym.tasks.review import review_drive
from taugym.tasks.runner import TaskRunner

_MANY_SHAPES = 400  # among fewer, a review is nearly all Python


def _poses(options: dict[str, Any], count: int) -> FloatArray | None:
    for name in options.keys() - {"pose"}:
        raise unknown("reset option", name, ["pose"])
    if options.get("pose") is None:
        return None
    try:
        poses = np.broadcast_to(np.asarray(options["pose"], float), (count, 3)).copy()
        if np.shape(options["pose"])[-1:] == (3,) and (np.abs(poses) <= MAX_COORDINATE).all():
            poses[:, 2] = [math.remainder(heading, math.tau) for heading in poses[:, 2]]
            return poses
    except (TypeError, ValueError):
        pass
    raise UsageError(f"pose must be three finite numbers [x, y, heading], not {options['pose']!r}.")


class Navigation(BatchedEnv):
    options_type: ClassVar[type[NavigationOptions]]
    options: NavigationOptions
    metrics = Metrics.of(Navigate)
    event_policies: ClassVar[tuple[str, ...]]  # in place of `usual_policies`, on events

    def __init__(self, count: int, drawn: bool = False, **given: Any) -> None:
        super().__init__(count, drawn)
        self.options = options = self.options_type.checked(given)
        self.pipeline = pipeline = Pipeline(options, self.seeds)
        self.observation_space = pipeline.observation_space
        self.action_space, self.period = pipeline.action_space, options.period
        self.shipped_agent = SPEED_AGENT if options.sets_speed else STEERING_AGENT
        threads, camera = options.threads or available_threads(), options.camera_for(False)
        config = RigConfig(options.robot, self.period, camera, options.lidar, options.physics)
        library = options.library()
        self.rig = rig = SimulatedRig(
            options.source(options.robot, library),
            count,
            config,
            pipeline.channels,
            options.randomization,
            threads,
            library,
        )
        if rig.worlds.shapes.shape[1] > _MANY_SHAPES:
            self.review_threads = threads
        if hasattr(pipeline.perception, "threads"):
            # The cells are still in the caches of the cores that drew them.
            on_cells = "cell_depth" in pipeline.channels
            pipeline.perception.threads = rig.threads if on_cells else threads
        if "events" in pipeline.channels:
            from taugym.envs.event_parts import event_sensor  # it brings in OpenCV

            rig.event_sensor = event_sensor(options, rig, threads)
        self.task = TaskRunner(
            Navigate, options.task or "navigate", options.reward_weights, self.seeds
        )
        self.metrics, limit = self.task.metrics, options.max_episode_steps
        self._terms = NavigationTerms(
            count, options.speed, options.sets_speed, limit, latch=not self.task.is_custom
        )
        self._actions = np.zeros((count, *self.action_space.shape))
        self._trails: dict[int, list[FloatArray]] = {}
        self._latest: dict[int, Observation] = {}

    @classmethod
    def policies_for(cls, given: dict[str, Any]) -> tuple[str, ...]:
        if cls.options_type.control_for(given) == "turn+speed":
            return "tau-gap", "ppo"
        return cls.event_policies if given.get("perception") == "events" else cls.usual_policies

    def _reset(self, ids: IntArray, seeds: IntArray, options: dict[str, Any]) -> None:
        speed = 0.0 if self.options.sets_speed else self.options.speed
        self.rig.reset(ids, seeds, speed, poses := _poses(options, len(ids)))
        if poses is not None:
            self.rig.library.terrains.check_starts(self.rig.worlds.settings[ids])
        if self.pipeline.guard:
            self.pipeline.guard.reset(ids)
        if self.task.is_custom:
            self._actions[ids] = 0
            self.task.reset(ids, seeds)
        if self.drawn:
            self._trails |= {index: [] for index in ids.tolist()}

    def act(self, ids: IntArray, actions: Array) -> None:
        self.rig.command(ids, self.pipeline.commands(ids, actions))
        if self.task.is_custom:
            self._actions[ids] = np.minimum(np.maximum(actions, -1), 1)  # quicker than `clip`

    def observe(self, ids: IntArray) -> tuple[Observation, Array]:
        rig, guard = self.rig, self.pipeline.guard
        reading = rig.read(ids)
        observation = self.pipeline.observe(ids, reading)
        if rig.event_sensor:
            self.events.update(zip(ids.tolist(), reading.channels["events"], strict=True))
        outcomes = self._terms.measure(rig.worlds, rig.bodies, self.seeds, ids)
        if guard:
            outcomes = extended(outcomes, {"stopped_by": guard.reasons(ids)})
        if self.task.changes_outcomes:
            time = rig.bodies["steps"][ids] * self.period
            outcomes = self.task.apply(ids, outcomes, time, self._actions.take(ids, axis=0))
        if self.drawn:
            self.keep_for_drawing(ids, observation, outcomes)
        return observation, outcomes

    def keep_for_drawing(self, ids: IntArray, observations: Observation, outcomes: Array) -> None:
        for row, index in enumerate(ids.tolist()):
            self._trails.setdefault(index, []).append(outcomes["pose"][row].copy())
            self._latest[index] = {k: v[row : row + 1].copy() for k, v in observations.items()}

    def review(self, index: int, last: Record, path: Array, interval: float) -> dict[str, Any]:
        rules = self.options.speed, self.options.sets_speed, self.task.is_custom
        return review_drive(self.rig.worlds, index, last, path, interval, *rules)

    def plan_view(self, index: int) -> PlanView:
        view = plan_view(self.rig.worlds, index)
        return view._replace(reach=20.0) if self.options.world else view  # the whole floor plan

    def draw(self, index: int) -> ByteArray:
        from taugym.envs import display  # OpenCV takes a while to import

        size = display.camera_size(self.pipeline.camera.size)
        image = self.rig.photograph(self.everyone[index : index + 1], size, ["image"])["image"][0]
        drive = self.plan_view(index), np.array(self._trails[index])
        return display.compose(image, self._latest[index], self.options, drive)

    def close(self) -> None:
        self.rig.close()
