"""`tau-gap`, a law on the whole grid. Thesis 12.1 asks for one; this one is taugym's own."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from taugym.controllers.creeping import CREEPING, creep, is_steady
from taugym.controllers.fitting import DEFAULT_FOV, Default, DefaultCount, Law
from taugym.controllers.gap.cost_to_go import CELLS, fill_cost_to_go
from taugym.controllers.gap.floor import find_obstacles
from taugym.controllers.gap.global_planner import (
    MAP_CELLS,
    REPLAN_STEPS,
    add_cover,
    add_view,
    plan_lead,
)
from taugym.controllers.gap.local_planner import best_move
from taugym.controllers.gap.moving_obstacles import PREDICTED_POINTS, add_predicted_points, track
from taugym.controllers.gap.scan import (
    BLIND_DEPTH,
    POINTS,
    Geometry,
    add_low_obstacles,
    add_overhangs,
    has_even_floor,
    nearest_in_columns,
    on_default_grid,
    remember,
)
from taugym.core.arrays import Array, FloatArray, Observation, Record, record_type
from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS
from taugym.core.timing import RATE
from taugym.jit.compiled import inline, kernel, stack_array

_MEMORY = record_type(
    count=np.float64,  # of remembered points
    total=np.float64,  # with the foreseen ones
    course=np.float64,  # the direction of the last few metres, from the present heading
    aim=np.float64,  # of the last move
    wait=np.float64,  # steps until the next plan
    action=(np.float64, 2),  # which stands until then
    travel=np.float64,  # metres since the last plan
    turn=np.float64,  # radians, likewise
    seconds=np.float64,
    x=(np.float64, POINTS + PREDICTED_POINTS),
    y=(np.float64, POINTS + PREDICTED_POINTS),
    hidden=(np.float32, POINTS),  # metres within which each is under the view
    nearest=(np.float64, COLUMNS),  # metres to each column's obstacle; all 0 if the robot is blind
    hidden_within=(np.float32, COLUMNS),
    is_guess=(np.int8, COLUMNS),  # the column itself shows nothing
    unconfirmed=(np.float64, COLUMNS),  # `nearest`, as the last grid alone had it
    tilt=np.float64,  # radians by which the floor shows the camera to be pitched further down
    log_height=np.float64,  # of the camera over the floor in the grid, against its nominal height
    floor_error=np.float64,  # the mean error of the floor's log depth
    doubt=np.float64,  # by how much that is more than a sound grid's
    creeping=CREEPING,
    last_x=(np.float64, COLUMNS),
    last_y=(np.float64, COLUMNS),
    closing=(np.float64, COLUMNS),
    plans=np.float64,  # so far
    place=np.complex128,  # on the map, as x + iy
    heading=np.float64,
    lead=np.complex128,  # the place on it to make for
    evidence=(np.int8, MAP_CELLS),  # 0 where it has not looked, 1 if free, and more if not
    covered=(np.int8, MAP_CELLS),
)
_COURSE_LENGTH, _NEAR_GOAL, _FAR_GOAL = 2.5, 4.0, 12.0  # metres
_MAX_GOAL_ANGLE = 1.0  # radians off the course
_LOW_CAMERA = 0.25  # metres; a lower one has near floor just below the horizon
_HIGH_CAMERA = 0.5  # metres; a higher one looks over too much for its level rows to do
_RENEWAL = {True: 0.2, False: 0.05}  # of a closing speed in each step, by whether the grid is exact
_LEVEL = {1: 0.28, 2: 0.1}  # slopes, by action size; a robot that can stop may go under more


@inline
def _target(own: Record, goal: FloatArray, yaw: float) -> tuple[float, float]:
    """A far goal may lie behind a wall, so it pulls only so far off the course."""
    distance, bearing = _FAR_GOAL, own.course
    if len(goal):
        pull = (goal[1] - own.course + math.pi) % math.tau - math.pi
        most = math.pi if goal[0] < _NEAR_GOAL else _MAX_GOAL_ANGLE
        distance, bearing = goal[0], own.course + min(max(pull, -most), most)
    return distance * math.cos(bearing - yaw), distance * math.sin(bearing - yaw)


@kernel
def _steer(
    tau: FloatArray,
    velocity: FloatArray,
    elapsed: FloatArray,
    goals: FloatArray,
    memory: Array,
    numbers: FloatArray,
    top_speed: float,
    full_turn_rate: float,
    plan_steps: int,
    may_slow: bool,
    is_plain: bool,
) -> None:
    costs = stack_array(np.float32, CELLS)
    length, width, most, spread, yaw, smoothing, height, mast, pitch, up, floor_row = numbers
    geometry = Geometry(
        length, width, most, spread, yaw, smoothing, height, mast, pitch, up, int(floor_row)
    )
    has_map = may_slow and goals.shape[1] > 0
    for row in range(len(tau)):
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
        rows, nearest = (ROWS // 2 - 2 + is_sharp, geometry.first_floor_row), own.nearest
        if is_plain:
            nearest_in_columns(tau[row], speed, rows, nearest)
        if is_sharp:
            add_low_obstacles(tau[row], speed, mast, nearest)
            add_overhangs(tau[row], speed, geometry, nearest)
        top = top_speed if may_slow else max(speed, MIN_SPEED)
        remember(own, nearest, geometry, (travel, turn), BLIND_DEPTH * is_sharp)
        if may_slow:  # otherwise a false alarm in a corner costs more than a true one saves
            track(own, nearest, geometry, (travel, turn), seconds)
        add_predicted_points(own, top, yaw)
        if has_map:
            add_view(own, nearest, geometry, (travel, turn))
            if not is_plain or (is_sharp and own.plans % REPLAN_STEPS == 0):
                add_cover(own, tau[row], speed, geometry)
            if own.plans % REPLAN_STEPS == 0:
                plan_lead(own, own.place + cmath.rect(goals[row, 0], own.heading + goals[row, 1]))
            lead = (own.lead - own.place) * cmath.rect(1.0, -own.heading - yaw)
            own.plans, target = own.plans + 1, (lead.real, lead.imag)
        else:
            target = _target(own, goals[row], yaw)
        fill_cost_to_go(own, nearest, geometry, target, has_map, costs)
        rate, speed_share = best_move(own, costs, top, may_slow, geometry)
        own.action[0], own.action[1] = rate / full_turn_rate, speed_share


@dataclass(frozen=True)
class TauGap(Law):
    """Steer for space that is wide enough, remember what has left the view, and slow in gaps.

    With a goal and control of its speed, it also maps what it has seen, and plans across that.

    Args:
        fov: The camera's view, in radians. This and the others default to the environment's.
        top_speed: m/s at an action of 1.
        action_size: 1 to steer, or 2 to set the speed too.
    """

    needs = "ttt", "velocity", "dt"
    memory_size = _MEMORY.itemsize // 8
    fov: float = DEFAULT_FOV
    top_speed: float = Default(1.0)
    action_size: int = DefaultCount(1)

    def __post_init__(self) -> None:
        if not (self.top_speed > 0 and 0 < self.fov < math.pi and self.action_size in (1, 2)):
            raise UsageError(
                "tau-gap steers a wheeled robot, with a top speed above 0 and a view below π."
            )

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        goals = observation.get("goal", np.empty((len(memory), 0)))
        seen = observation["ttt"], observation["velocity"], observation["dt"], goals
        tau, velocity, elapsed, goals = (np.ascontiguousarray(each, np.float32) for each in seen)
        if not math.isfinite(sum(each.sum() for each in seen)):
            raise UsageError("tau-gap needs an observation with no NaN or infinity.")
        robot, rate, height, yaw, pitch, aspect, exact = self.embodiment
        sees_over_floor = height >= _LOW_CAMERA and tau.shape[1] >= ROWS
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
        own, tau = memory.reshape(-1).view(_MEMORY), on_default_grid(tau)
        settings = float(self.top_speed), robot.full_turn_rate, plan_steps, self.action_size > 1
        is_plain = exact and pitch == 0 and height <= _HIGH_CAMERA
        if not is_plain:
            tau = tau * is_steady(own["creeping"], velocity[:, 0])[:, None, None]
            numbers = Geometry._make(map(float, geometry))
            find_obstacles(tau, velocity, own, numbers, _LEVEL[self.action_size])
        _steer(tau, velocity, elapsed, goals, own, np.array(geometry), *settings, is_plain)
        actions = np.asarray(own["action"][:, : self.action_size])
        if exact or self.action_size == 1:
            return actions
        blind = own["nearest"][:, 0] == 0
        return creep(own["creeping"], observation, blind, actions, self.top_speed)
