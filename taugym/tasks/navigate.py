"""The navigation task: reach the end of the route without touching anything."""

import math
from typing import ClassVar

import numpy as np

from taugym.core.arrays import Array, IntArray, Record, record_type
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.vectors import write
from taugym.sim.body import goal_of
from taugym.sim.footprints import is_walled_off
from taugym.sim.worlds.build import ENDLESS
from taugym.sim.worlds.model import World, WorldArrays, Worlds, world_at
from taugym.tasks.metrics import Metric
from taugym.tasks.review import ROUND_TRIP
from taugym.tasks.task import Task

COMFORT = 0.4  # metres of clearance below which the reward falls
CLEARANCE_COST = 2.0  # a second, when touching
STEERING_COST = 0.1  # for a change of the turn rate by one unit of action in 0.05 s, squared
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
    path_length=np.float64,
    clearance=np.float64,
    offset=np.float64,
    turn_rate=np.float64,
    reward_progress=np.float64,
    reward_clearance=np.float64,
    reward_steering=np.float64,
    reward_outcome=np.float64,
)
PREVIOUS = record_type(
    left=np.float64,
    x=np.float64,
    y=np.float64,
    path_length=np.float64,
    turn_rate=np.float64,
    distance=np.float64,  # to the goal, in a straight line
    outing=np.float64,  # how far from the goal a round trip has still to get; else 0
    ended=np.bool_,
    is_success=np.bool_,
    collision=np.bool_,
    off_course=np.bool_,
)


class Navigate(Task):
    """Its terms come from `NavigationTerms`, in compiled code."""

    outcome, final, path = OUTCOME, "collision", "pose"
    success = "Episodes that reached the goal"
    metrics: ClassVar = {
        "collision": Metric("collision", "flag", "hits\n%", "Episodes that ended in a collision."),
        "off_course": Metric("off_course", "flag"),
        "timeout": Metric("truncated", "flag"),
        "progress": Metric("progress", "last"),
        "spl": Metric(
            "",
            "last",
            "SPL",
            "Success weighted by path length: the shortest way over the way driven, and 0 for a "
            "failure.",
        ),
        "path_length": Metric("path_length", "last"),
        "shortest_path": Metric("", "last"),
        **dict.fromkeys(["hit_wall", "hit_obstacle", "hit_person"], Metric("", "flag")),
        **dict.fromkeys(["stuck", "still_moving"], Metric("", "flag")),
        "min_clearance": Metric(
            "clearance", "least", "clear\nm", "An episode's smallest gap to anything, on average."
        ),
        "centring_error": Metric(
            "offset", "rms", "centre\nm", "Root mean square distance from the route."
        ),
        "steering_change": Metric(
            "turn_rate",
            "change",
            "steer\nrad/s²",
            "Root mean square change of the turn rate. Lower is smoother.",
        ),
    }
    endings: ClassVar = {
        "is_success": "Reached the goal",
        "collision": "Collided",
        "off_course": "Left the course",
        "truncated": "Ran out of time",
    }


@inline
def _outing(world: World, body: Record, x: float, y: float) -> float:
    """A route that ends where it starts must first be followed out, to within the goal's radius."""
    course, furthest = world.setting, 0.0
    if course.search_time and is_walled_off(world, body.x, body.y, x, y):
        return 0.0  # the goal is only behind a wall, and any way round that counts
    if math.hypot(body.x - x, body.y - y) <= course.goal_radius + ROUND_TRIP:
        for point in world.route[body.segment + 1 : course.waypoint_count]:
            furthest = max(furthest, math.hypot(point.x - x, point.y - y))
    return max(furthest - course.goal_radius, 0.0)


@subroutine
def _has_arrived(world: World, body: Record, before: Record, homing: bool) -> bool:
    """A robot that is `homing` sees its goal, which is then a circle, and not a finishing line."""
    course, (x, y, dx, dy) = world.setting, goal_of(world)
    if course.goal_radius >= ENDLESS:  # the line spans the course
        return bool(not is_walled_off(world, body.x, body.y, x, y))
    distance = math.hypot(body.x - x, body.y - y)
    if body.steps == 0:
        before.outing, before.distance = _outing(world, body, x, y), math.inf
    before.outing *= distance < before.outing
    beyond, aside = (body.x - x) * dx + (body.y - y) * dy, (body.y - y) * dx - (body.x - x) * dy
    overshoot = max(beyond - abs(body.speed) * course.period, 0.0)
    level = beyond >= -1e-9 and math.hypot(overshoot, aside) <= course.goal_radius
    passed_over = before.distance <= min(distance, course.goal_radius, course.robot_width / 2)
    before.distance = distance
    there = distance <= course.goal_radius if homing else level or passed_over
    return bool(there and not before.outing and not is_walled_off(world, body.x, body.y, x, y))


@kernel
def _measure(
    arrays: WorldArrays,
    bodies: Array,
    previous: Array,
    seeds: IntArray,
    ids: IntArray,
    speed: float,
    homing: bool,
    step_limit: int,
    latch: bool,
    outcomes: Array,
) -> None:
    """Score the step that each robot has just made. A `step_limit` of 0 means the course's own."""
    worlds = Worlds(*arrays)
    for row in range(len(ids)):
        index, out = ids[row], outcomes[row]
        body, course, before = bodies[index], worlds.settings[index], previous[index]
        write(out.pose, (body.x, body.y, body.heading))
        out.seed, out.clearance, out.offset = seeds[index], body.clearance, body.offset
        out.turn_rate = body.turn_rate
        moved = math.hypot(body.x - before.x, body.y - before.y)
        out.path_length = before.path_length = before.path_length + moved if body.steps else 0.0
        before.x, before.y = body.x, body.y
        out.progress = min(max(body.along / course.length, 0.0), 1.0)
        left, is_circle = course.length - body.along, course.goal_radius < ENDLESS
        arrived = (is_circle or left <= 1e-9) and _has_arrived(
            world_at(worlds, index), body, before, homing
        )
        if homing and is_circle:
            left = math.hypot(left, body.offset)
        if body.steps == 0:
            before.ended = before.is_success = before.collision = before.off_course = False
        elif not (latch and before.ended):  # an ending stands, and is paid once
            before.collision = body.collided
            before.off_course = not -course.right_limit <= body.offset <= course.left_limit
            failed = before.collision or before.off_course
            before.is_success, before.ended = arrived and not failed, arrived or failed
            seconds = (2 * course.length / speed + 10.0) * (1 + course.search_time)
            limit = step_limit or seconds / course.period
            out.truncated = body.steps >= limit and not (latch and before.ended)

            squeeze = max(1.0 - body.clearance / COMFORT, 0.0)
            jerk = (body.turn_rate - before.turn_rate) / course.full_turn_rate
            out.reward_progress = before.left - left
            out.reward_clearance = -CLEARANCE_COST * course.period * squeeze**2
            out.reward_steering = -STEERING_COST * jerk**2 * (CONTROL_PERIOD / course.period)
            out.reward_outcome = FAILURE_REWARD if failed else SUCCESS_REWARD * arrived
            out.reward = (
                out.reward_progress
                + out.reward_clearance
                + out.reward_steering
                + out.reward_outcome
            )
        out.terminated, out.is_success = before.ended, before.is_success
        out.collision, out.off_course = before.collision, before.off_course
        before.left, before.turn_rate = left, body.turn_rate


class NavigationTerms:
    """Measures each step of a batch.

    Args:
        count: Of robots.
        speed: Their top speed in m/s, from which the time limit follows.
        homing: Whether they see their goals.
        step_limit: In place of that time limit.
        latch: Whether an ending stands. A user's task decides that for itself.
    """

    def __init__(
        self, count: int, speed: float, homing: bool, step_limit: int | None, latch: bool
    ) -> None:
        self._previous = np.zeros(count, PREVIOUS)
        self._rules = float(speed), homing, step_limit or 0, latch

    def measure(self, worlds: Worlds, bodies: Array, seeds: IntArray, ids: IntArray) -> Array:
        outcomes = np.zeros(len(ids), OUTCOME)
        _measure(worlds[:], bodies, self._previous, seeds, ids, *self._rules, outcomes)
        return outcomes
