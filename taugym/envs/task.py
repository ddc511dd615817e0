"""The navigation task: reach the end of the route without touching anything."""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, record_type
from taugym.core.compiled import kernel
from taugym.core.robot import CONTROL_PERIOD, FULL_TURN_RATE
from taugym.core.vectors import write
from taugym.sim.worlds.build import ENDLESS, direction
from taugym.sim.worlds.model import Worlds, world_at

COMFORT = 0.4  # metres of clearance below which the reward falls
CLEARANCE_COST = 2.0  # a second, when touching
STEERING_COST = 0.1  # for a change of the turn rate by one unit of action, squared
SUCCESS_REWARD, FAILURE_REWARD = 5.0, -10.0

OUTCOME = record_type(
    reward=np.float64,
    terminated=np.bool_,
    truncated=np.bool_,
    is_success=np.bool_,
    collision=np.bool_,
    off_course=np.bool_,
    seed=np.int64,
    pose=(np.float64, 3),
    progress=np.float64,
    clearance=np.float64,
    offset=np.float64,
    turn_rate=np.float64,
    reward_progress=np.float64,
    reward_clearance=np.float64,
    reward_steering=np.float64,
    reward_outcome=np.float64,
)
PREVIOUS = record_type(left=np.float64, turn_rate=np.float64)


@kernel
def find_goals(worlds: Worlds, bodies: Array, ids: IntArray, goals: FloatArray) -> None:
    """The distance and bearing from each robot to its route's end."""
    for row in range(len(ids)):
        world, body = world_at(worlds, ids[row]), bodies[ids[row]]
        last = world.setting.waypoint_count - 2
        start, (dx, dy) = world.route[last], direction(world.route, last)
        onward = world.setting.length - start.along
        x, y = start.x + dx * onward - body.x, start.y + dy * onward - body.y
        cos, sin = math.cos(body.heading), math.sin(body.heading)
        goals[row, 0], goals[row, 1] = (
            math.hypot(x, y),
            math.atan2(y * cos - x * sin, x * cos + y * sin),
        )


@kernel
def judge(
    bodies: Array,
    settings: Array,
    previous: Array,
    seeds: IntArray,
    ids: IntArray,
    speed: float,
    homing: bool,
    step_limit: int,
    outcomes: Array,
) -> None:
    """Score the step that each robot has just made. A `step_limit` of 0 means the course's own.

    A robot that is `homing` sees its goal, which is then a circle if it has a radius, not a line.
    """
    for row in range(len(ids)):
        index, out = ids[row], outcomes[row]
        body, course, before = bodies[index], settings[index], previous[index]
        write(out.pose, (body.x, body.y, body.heading))
        out.seed, out.clearance, out.offset = seeds[index], body.clearance, body.offset
        out.turn_rate = body.turn_rate
        out.progress = min(max(body.along / course.length, 0.0), 1.0)
        left = course.length - body.along
        arrived = left <= 1e-9 and abs(body.offset) <= course.goal_radius
        if homing and course.goal_radius < ENDLESS:
            left = math.hypot(left, body.offset)
            arrived = left <= course.goal_radius
        if body.steps > 0:
            out.collision = body.collided
            out.off_course = not -course.right_limit <= body.offset <= course.left_limit
            failed = out.collision or out.off_course
            out.is_success, out.terminated = arrived and not failed, arrived or failed
            limit = step_limit or (2 * course.length / speed + 10.0) / CONTROL_PERIOD
            out.truncated = body.steps >= limit and not out.terminated

            squeeze = max(1.0 - body.clearance / COMFORT, 0.0)
            jerk = (body.turn_rate - before.turn_rate) / FULL_TURN_RATE
            out.reward_progress = before.left - left
            out.reward_clearance = -CLEARANCE_COST * CONTROL_PERIOD * squeeze**2
            out.reward_steering = -STEERING_COST * jerk**2
            out.reward_outcome = FAILURE_REWARD if failed else SUCCESS_REWARD * arrived
            out.reward = (
                out.reward_progress
                + out.reward_clearance
                + out.reward_steering
                + out.reward_outcome
            )
        before.left, before.turn_rate = left, body.turn_rate
