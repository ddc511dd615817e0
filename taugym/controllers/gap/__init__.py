"""`tau-gap`, a law on the whole grid. Thesis 12.1 asks for one; this one is taugym's own."""

import cmath
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from taugym.controllers.creeping import creep, is_steady
from taugym.controllers.fitting import DEFAULT_FOV, Default, DefaultCount, Law, Search
from taugym.controllers.gap.cost_to_go import fill_by_map, fill_by_view
from taugym.controllers.gap.edges import add_thickness, extend_side_walls, mark_blends
from taugym.controllers.gap.floor import find_obstacles
from taugym.controllers.gap.global_planner import plan_exits
from taugym.controllers.gap.jams import note_jams
from taugym.controllers.gap.local_planner import best_move
from taugym.controllers.gap.moving_obstacles import add_predicted_points, follow_movers, track
from taugym.controllers.gap.occupancy import add_cover, add_view, move
from taugym.controllers.gap.scan import (
    BLIND_DEPTH,
    HIGH_CAMERA,
    LOW_CAMERA,
    Geometry,
    has_even_floor,
    on_default_grid,
    remember,
    scan_plain,
)
from taugym.controllers.gap.state import MEMORY, Weights
from taugym.core.arrays import Array, FloatArray, Observation, Record
from taugym.core.errors import UsageError
from taugym.core.grid import MIN_SPEED, ROWS
from taugym.core.timing import RATE
from taugym.jit.compiled import inline, kernel
from taugym.jit.threads import available_threads, spread

_MAP_STEPS, _WINDOW_STEPS = 8, 2  # between plans across the map, and across the window
_ROBOTS_A_THREAD = 4  # at least, or handing them over takes longer than it saves
_GUESS_STEPS = 4  # between points that are added by guesswork
_SEEING_SPEED = 0.15  # m/s; at less, an estimate has no motion to set its scale
_COURSE_LENGTH, _NEAR_GOAL, _FAR_GOAL = 2.5, 4.0, 12.0  # metres
_MAX_GOAL_ANGLE = 1.0  # radians off the course
_RENEWAL = {True: 0.2, False: 0.05}  # of a closing speed in each step, by whether the grid is exact
_ESTIMATE_CAUTION = 0.25, 0.6  # shares of `crawl_speed` and `speed_gain` on an estimated grid
_LIMITS = dict.fromkeys(["clearance", "mover_clearance"], (0.01, 0.6))
_LIMITS |= {"look_ahead": (0.25, 2.0), "lag": (0.0, 0.5)}
_MOST_WEIGHT = 1000
_LEVEL = {1: 0.28, 2: 0.1}  # slopes, by action size; a robot that can stop may go under more


@inline
def _target(own: Record, goal: FloatArray, yaw: float) -> complex:
    """A far goal may lie behind a wall, so it pulls only so far off the course."""
    distance, bearing = _FAR_GOAL, own.course
    if len(goal):
        pull = (goal[1] - own.course + math.pi) % math.tau - math.pi
        most = math.pi if goal[0] < _NEAR_GOAL else _MAX_GOAL_ANGLE
        distance, bearing = goal[0], own.course + min(max(pull, -most), most)
    return cmath.rect(distance, bearing - yaw)


@inline
def _scan(
    own: Record,
    tau: FloatArray,
    speed: float,
    geometry: Geometry,
    step: tuple[float, float],
    kind: tuple[bool, bool, bool],
) -> None:
    """Add the grid's points. If it is not plain, `find_obstacles` has filled `nearest`."""
    may_slow, is_plain, is_sharp = kind
    if is_plain:
        scan_plain(tau, speed, geometry, is_sharp, own.nearest)
    else:
        mark_blends(own)
    remember(own, own.nearest, geometry, step, BLIND_DEPTH * is_sharp)
    if own.plans % _GUESS_STEPS == 0:
        if not may_slow:
            extend_side_walls(own, geometry.spread)
        elif not is_plain:
            add_thickness(own, geometry.spread)


@kernel
def _steer(
    start: int,
    stop: int,
    tau: FloatArray,
    velocity: FloatArray,
    elapsed: FloatArray,
    goals: FloatArray,
    memory: Array,
    numbers: FloatArray,
    weights: Weights,
    top_speed: float,
    full_turn_rate: float,
    plan_steps: int,
    may_slow: bool,
    is_plain: bool,
) -> None:
    length, width, most, across, yaw, smoothing, height, mast, pitch, up, floor_row = numbers
    geometry = Geometry(
        length, width, most, across, yaw, smoothing, height, mast, pitch, up, int(floor_row)
    )
    has_map = may_slow and goals.shape[1] > 0
    for row in range(start, stop):
        own, speed = memory[row], float(velocity[row, 0])
        travel = float(np.float32(own.travel) + speed * elapsed[row, 0])
        turn = float(np.float32(own.turn) + velocity[row, 1] * elapsed[row, 0])
        seconds = float(np.float32(own.seconds) + elapsed[row, 0])
        if own.wait > 0:
            own.wait, own.travel, own.turn, own.seconds = own.wait - 1, travel, turn, seconds
            continue
        own.wait, own.travel, own.turn, own.seconds = plan_steps - 1, 0.0, 0.0, 0.0
        held = _COURSE_LENGTH * (1 + may_slow)  # a robot that can stop makes longer detours
        own.course = (own.course - turn) * math.exp(-abs(travel) / held)
        own.aim -= turn
        is_sharp = may_slow and is_plain and has_even_floor(tau[row])
        _scan(own, tau[row], speed, geometry, (travel, turn), (may_slow, is_plain, is_sharp))
        top = top_speed if may_slow else max(speed, MIN_SPEED)
        if may_slow:  # otherwise a false alarm in a corner costs more than a true one saves
            track(own, tau[row], speed, geometry, (travel, turn), seconds)
            follow_movers(own, geometry, (travel, turn), seconds, is_plain)
        add_predicted_points(own, top, yaw)
        move(own, (travel, turn))
        if has_map:
            goal = own.place + cmath.rect(goals[row, 0], own.heading + goals[row, 1])
            add_view(own, geometry, is_plain or speed > _SEEING_SPEED)
            if not is_plain or (is_sharp and own.plans % _MAP_STEPS == 0):
                add_cover(own, tau[row], speed, geometry)
            note_jams(own, seconds, top, weights)
            if own.plans % _MAP_STEPS == 0:
                plan_exits(own, goal, weights)
            if own.plans % _WINDOW_STEPS == 0:
                fill_by_map(own, geometry, goal, weights)
        elif own.plans % _WINDOW_STEPS == 0:
            fill_by_view(own, geometry, _target(own, goals[row], yaw), weights)
        own.plans += 1
        rate, speed_share = best_move(
            own, (speed, float(velocity[row, 1])), top, may_slow, geometry, weights
        )
        own.action[0], own.action[1] = rate / full_turn_rate, speed_share


@dataclass(frozen=True)
class TauGap(Law):
    """Steer for space that is wide enough, remember what has left the view, and slow in gaps.

    With a goal and control of its speed, it also maps what it has seen, and plans across that.
    Costs are in metres of detour. A robot that only steers has no use for `unseen_cost`,
    `look_ahead`, the speeds, `patience` and the movers' parameters.

    Args:
        fov: The camera's view, in radians. This and the next two default to the environment's.
        top_speed: m/s at an action of 1.
        action_size: 1 to steer, or 2 to set the speed too.
        clearance: Metres from the robot's outline, within which a move pays for an obstacle.
        proximity_cost: What it pays for a metre right beside one.
        narrow_cost: Added to each planned metre in a gap that the robot only just fits.
        unseen_cost: Added to each planned metre over ground that it has not seen.
        aim_change_cost: For each radian between one move's aim and the next one's.
        turn_cost: The weight of the way lost in turning toward the plan, after a move.
        look_ahead: Metres that a move drives, at a top speed of 1 m/s.
        crawl_speed: m/s with 5 cm of room; a quarter of that on an estimated grid.
        speed_gain: m/s more for each metre of room; 60% of that on an estimated grid.
        lag: Seconds for which it expects the robot to keep its velocity, whatever it commands.
        patience: Seconds without headway before it tries another way.
        mover_cost: For each second in the way of someone who is coming.
        mover_clearance: Metres from their way, within which that cost begins.
    """

    needs = "ttt", "velocity", "dt"
    memory_size = MEMORY.itemsize // 8
    fov: float = DEFAULT_FOV
    top_speed: float = Default(1.0)
    action_size: int = DefaultCount(1)
    clearance: Annotated[float, Search(0.25, 0.55)] = 0.42
    proximity_cost: Annotated[float, Search(2.0, 15.0)] = 4.5
    narrow_cost: Annotated[float, Search(1.0, 8.0)] = 3.9
    unseen_cost: Annotated[float, Search(0.3, 3.0)] = 1.35
    aim_change_cost: Annotated[float, Search(0.08, 0.8)] = 0.35
    turn_cost: Annotated[float, Search(0.5, 3.0)] = 1.7
    look_ahead: Annotated[float, Search(0.4, 0.9)] = 0.63
    crawl_speed: Annotated[float, Search(0.2, 2.0)] = 1.0
    speed_gain: Annotated[float, Search(2.5, 9.0)] = 6.5
    lag: Annotated[float, Search(0.0, 0.12)] = 0.025
    patience: Annotated[float, Search(0.6, 2.5)] = 1.7
    mover_cost: Annotated[float, Search(4.0, 40.0)] = 12.0
    mover_clearance: Annotated[float, Search(0.15, 0.5)] = 0.3

    def __post_init__(self) -> None:
        if not (self.top_speed > 0 and 0 < self.fov < math.pi and self.action_size in (1, 2)):
            raise UsageError(
                "tau-gap steers a wheeled robot, with a top speed above 0 and a view below π. Here "
                f"top_speed is {self.top_speed}, fov {self.fov} and action_size {self.action_size}."
            )
        for name in Weights._fields:
            low, high = _LIMITS.get(name, (0, _MOST_WEIGHT))
            if not low <= (value := getattr(self, name)) <= high:
                raise UsageError(f"The {name} of tau-gap must be {low} to {high}, not {value}.")

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        goals = observation.get("goal", np.empty((len(memory), 0)))
        seen = observation["ttt"], observation["velocity"], observation["dt"], goals
        tau, velocity, elapsed, goals = (np.ascontiguousarray(each, np.float32) for each in seen)
        if not math.isfinite(sum(each.sum() for each in seen)):
            raise UsageError("tau-gap needs an observation with no NaN or infinity.")
        robot, rate, height, yaw, pitch, aspect, exact = self.embodiment
        sees_over_floor = height >= LOW_CAMERA and tau.shape[1] >= ROWS
        # Plans that come more often than by default dither between two ways, and take neither.
        plan_steps = math.ceil(rate / RATE)
        geometry = Geometry(
            robot.length,
            robot.width,
            min(robot.full_turn_rate, robot.max_turn_rate),
            math.tan(self.fov / 2),
            yaw,
            min(_RENEWAL[exact] * (RATE * plan_steps / rate), 1),
            robot.height,
            height,
            pitch,
            aspect * math.tan(self.fov / 2),
            ROWS // 2 + sees_over_floor,
        )
        own, tau = memory.reshape(-1).view(MEMORY), on_default_grid(tau)
        settings = float(self.top_speed), robot.full_turn_rate, plan_steps, self.action_size > 1
        is_plain = exact and pitch == 0 and height <= HIGH_CAMERA
        if not is_plain:
            tau = tau * is_steady(own["creeping"], velocity[:, 0])[:, None, None]
            numbers = Geometry._make(map(float, geometry))
            find_obstacles(tau, velocity, own, numbers, _LEVEL[self.action_size])
        weights = Weights._make(float(getattr(self, name)) for name in Weights._fields)
        if not exact:
            crawl, gain = _ESTIMATE_CAUTION
            weights = weights._replace(
                crawl_speed=crawl * weights.crawl_speed, speed_gain=gain * weights.speed_gain
            )
        inputs = tau, velocity, elapsed, goals, own, np.array(geometry), weights
        threads = min(available_threads(), len(tau) // _ROBOTS_A_THREAD)
        piece = max(len(tau) // (4 * max(threads, 1)), _ROBOTS_A_THREAD)
        spread(_steer, len(tau), threads, *inputs, *settings, is_plain, piece=piece)
        actions = np.asarray(own["action"][:, : self.action_size])
        if exact or self.action_size == 1:
            return actions
        blind = own["nearest"][:, 0] == 0
        return creep(own["creeping"], observation, blind, actions, self.top_speed)
