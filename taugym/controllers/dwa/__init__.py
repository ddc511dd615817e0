"""The lidar baseline: the Dynamic Window Approach under a global planner, as in move_base."""

import cmath
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from taugym.controllers.dwa.costmap import CELLS, clear_beyond, corner_of, inflate, update_marks
from taugym.controllers.dwa.global_planner import (
    MAP_RADIUS,
    QUEUE_SIZE,
    favor_present_motion,
    search,
    trace_path,
)
from taugym.controllers.dwa.local_planner import choose_velocity
from taugym.controllers.dwa.state import MEMORY, Config
from taugym.controllers.fitting import Default, DefaultCount, Law, Search
from taugym.core.arrays import Array, FloatArray, IntArray, Observation, Record
from taugym.core.errors import UsageError
from taugym.core.lidar import MAX_BEAMS, Lidar
from taugym.jit.compiled import inline, kernel

_PLAN_PERIOD = 0.2  # seconds
_CARROT, _CARROT_RADIUS = 12.0, 5.0  # metres along the course to aim at, and to plan, with no goal
_PROGRESS, _PATIENCE, _RECOVERY_TIME = 0.2, 3.0, 1.5  # metres to gain in that many seconds; seconds
_KEPT_RADIUS = 1.5  # metres of the costmap that a recovery does not clear
_MAX_INFLATION = 3.0  # metres


@inline
def _follow_odometry(own: Record, velocity: FloatArray, elapsed: float, config: Config) -> None:
    travel, turn = velocity[0] * elapsed, velocity[1] * elapsed
    own.place += cmath.rect(travel, own.heading + turn / 2)
    own.heading += turn
    own.course += (own.heading - own.course) * min(abs(travel) / config.course_length, 1.0)


@inline
def _recover_if_stuck(own: Record, elapsed: float) -> None:
    """Creep into the open. Every third time, also forget the far marks, which may be stale."""
    own.stalled, own.recovering = own.stalled + elapsed, own.recovering - elapsed
    if abs(own.place - own.anchor) > _PROGRESS * (1 + 2 * (own.recoveries > 0)):
        own.anchor, own.stalled, own.recoveries = own.place, 0.0, 0
    elif own.stalled > _PATIENCE:
        own.stalled, own.recovering, own.recoveries = 0.0, _RECOVERY_TIME, own.recoveries + 1
        if own.recoveries % 3 == 0:
            clear_beyond(own, _KEPT_RADIUS)


@kernel
def _drive(
    scans: FloatArray,
    angles: FloatArray,
    velocity: FloatArray,
    elapsed: FloatArray,
    goals: FloatArray,
    memory: Array,
    config: Config,
    sets_speed: bool,
    workspace: tuple[FloatArray, FloatArray, Array, IntArray],
) -> None:
    (costs, spent, parents, queue), has_goal = workspace, goals.shape[1] > 0
    for row in range(len(scans)):
        own, scan, speed = memory[row], scans[row], float(velocity[row, 0])
        _follow_odometry(own, velocity[row], elapsed[row, 0], config)
        if max(scan) <= 0:  # it is blind
            own.speed = own.turn_rate = 0.0
            continue
        if sets_speed:
            _recover_if_stuck(own, elapsed[row, 0])
        own.until_plan -= elapsed[row, 0]
        if own.until_plan < 1e-3:
            own.until_plan = _PLAN_PERIOD
            goal, radius = own.place + cmath.rect(_CARROT, own.course), _CARROT_RADIUS
            if has_goal:
                goal = own.place + cmath.rect(goals[row, 0], own.heading + goals[row, 1])
                radius = MAP_RADIUS
            update_marks(own, scan, angles, config, parents)
            inflate(own, config, costs)
            favor_present_motion(own, abs(speed) / config.top_turn_rate, costs)
            end = search(costs, goal - corner_of(own), radius, spent, parents, queue)
            trace_path(own, end, goal, parents, queue)
        choose_velocity(own, scan, angles, config, math.nan if sets_speed else speed)


@dataclass(frozen=True)
class Dwa(Law):
    """The Dynamic Window Approach on a lidar, with a costmap, a global plan and recoveries.

    An arc's score is the metres that it gains along the plan, less three weighted costs.

    Args:
        sim_time: Seconds for which each arc is followed.
        path_weight: The cost of each metre by which an arc ends off the plan.
        heading_weight: The cost, in metres, of each radian by which it then faces off the plan.
        obstacle_weight: The cost of each metre driven right beside an obstacle.
        look_ahead: Metres further along the plan, to the point that an arc's end should face.
        padding: Metres added all round the footprint.
        speed_padding: Metres more for each m/s, which slows the robot in gaps.
        inflation_radius: Metres beyond the robot's side, up to which the plan shuns obstacles.
        inflation_cost: What the plan pays for a metre right beside one, in metres.
        obstacle_range: Metres within which the lidar marks and clears the costmap.
        acceleration: m/s² at which it speeds up and brakes, if the robot can.
        course_length: Without a goal, it keeps to its mean heading over this many metres.
        lidar_fov: Radians. This and the rest default to the environment's.
        lidar_range: Metres that a beam reads when it meets nothing.
        top_speed: m/s at an action of 1.
        action_size: 1 to steer, or 2 to set the speed too.
    """

    needs = "lidar", "velocity", "dt"
    memory_size = MEMORY.itemsize // 8
    sim_time: Annotated[float, Search(0.4, 1.6, published=0.7)] = 0.5
    path_weight: Annotated[float, Search(0.2, 4.0, published=1.0)] = 0.917
    heading_weight: Annotated[float, Search(0.1, 1.5, published=0.4)] = 0.325
    obstacle_weight: Annotated[float, Search(0.1, 2.0, published=0.6)] = 0.201
    look_ahead: Annotated[float, Search(0.1, 1.0, published=0.3)] = 0.288
    padding: Annotated[float, Search(0.01, 0.08, published=0.03)] = 0.0447
    speed_padding: Annotated[float, Search(0.005, 0.1, published=0.03)] = 0.0712
    inflation_radius: Annotated[float, Search(0.3, 1.5, published=0.8)] = 1.05
    inflation_cost: Annotated[float, Search(2.0, 25.0, published=8.0)] = 12.4
    obstacle_range: Annotated[float, Search(2.5, 12.0, published=6.0)] = 7.03
    acceleration: Annotated[float, Search(1.0, 4.0, published=3.0)] = 3.28
    course_length: Annotated[float, Search(1.5, 10.0, published=4.0)] = 3.89
    lidar_fov: float = Default(Lidar.fov)
    lidar_range: float = Default(Lidar.range)
    top_speed: float = Default(1.0)
    action_size: int = DefaultCount(1)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            may_be_zero = name.endswith(("weight", "padding", "cost"))
            if not (math.isfinite(value) and (value >= 0 if may_be_zero else value > 0)):
                bound = "0 or more" if may_be_zero else "above 0"
                raise UsageError(f"The {name} of dwa must be {bound}, not {value}.")
        if self.inflation_radius + self.padding > _MAX_INFLATION:
            raise UsageError(
                f"dwa's inflation_radius and padding add up to {_MAX_INFLATION:g} m at most."
            )
        if self.action_size > 2:
            raise UsageError("dwa drives a wheeled robot, whose action is one or two numbers.")

    def _config(self) -> Config:
        robot = self.embodiment.robot
        known = vars(self) | {
            "acceleration": min(self.acceleration, robot.max_acceleration),
            "top_turn_rate": min(robot.full_turn_rate, robot.max_turn_rate),
            "turn_acceleration": robot.max_turn_acceleration,
            "half_length": robot.length / 2,
            "half_width": robot.width / 2,
            "period": 1 / self.embodiment.rate,
        }
        return Config._make(float(known[name]) for name in Config._fields)

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        if "lidar" not in observation:
            raise UsageError('dwa needs a lidar. Make the environment with observe=["lidar"].')
        goals = observation.get("goal", np.empty((len(memory), 0)))
        seen = observation["lidar"], observation["velocity"], observation["dt"], goals
        scans, velocity, elapsed, goals = (np.ascontiguousarray(each, np.float32) for each in seen)
        if scans.shape[:-1] != (len(memory),) or not 2 <= scans.shape[1] <= MAX_BEAMS:
            raise UsageError(f"dwa needs one scan of 2 to {MAX_BEAMS} beams for each robot.")
        if not math.isfinite(sum(each.sum() for each in (velocity, elapsed, goals))):
            raise UsageError("dwa needs a velocity, a dt and a goal with no NaN or infinity.")
        # As in a LaserScan, infinity is a beam that met nothing, and NaN one that is unknown.
        scans = np.fmin(np.fmax(scans, 0), np.float32(self.lidar_range))
        angles, own = Lidar(scans.shape[1], self.lidar_fov).angles, memory.reshape(-1).view(MEMORY)
        costs, spent = np.empty((2, CELLS), np.float32)
        workspace = costs, spent, np.empty(CELLS, np.uint16), np.empty(QUEUE_SIZE, np.int64)
        settings = self._config(), self.action_size > 1, workspace
        _drive(scans, angles, velocity, elapsed, goals, own, *settings)
        shares = (
            own["turn_rate"] / self.embodiment.robot.full_turn_rate,
            own["speed"] / self.top_speed,
        )
        return np.stack(shares[: self.action_size], axis=1)
