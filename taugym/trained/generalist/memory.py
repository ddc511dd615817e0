"""What a generalist keeps between steps. Odometry moves it all, and nothing in it is learned."""

import cmath
import math

import numpy as np

from taugym.controllers.creeping import CREEPING
from taugym.controllers.fitting import Embodiment
from taugym.controllers.gap.floor import FLOOR_FIELDS, find_obstacles
from taugym.controllers.gap.scan import (
    BLIND_DEPTH,
    HIGH_CAMERA,
    LOW_CAMERA,
    MAX_DEPTH,
    POINTS,
    Geometry,
    column_at,
    has_even_floor,
    moved_back,
    scan_plain,
    sideways,
)
from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.core.grid import COLUMNS, ROWS
from taugym.jit.compiled import inline, stack_array, subroutine

VIEWS, VIEW_PERIOD, MARKS = 9, 0.1, 64  # past views, seconds between them, and marks on the trail
SECTORS, _LOOK_LENGTH = 24, 1.5  # round the compass, and metres in which a look that way goes stale
_COURSE_LENGTHS = 2.5, 10.0  # metres over which the direction of travel is averaged
_MARK_SPACING, _MARK_PERIOD = 0.4, 2.0  # metres or seconds, so that lingering shows too
_RECENT = 3.0  # seconds over which its own motion is averaged
_DETOUR = 8.0  # metres away from the goal, at most
_RADIUS, _SPACING = 5.0, 0.06  # metres: within which points are kept, and between them
_BEYOND = 0.1  # metres by which the view must pass a point to clear it
_RIM = 0.96  # the share of the view's width beyond which a point is leaving it
_LEVEL = 0.1  # the slope below which whatever a ray meets is in the way

MEMORY = record_type(
    age=np.float64,  # seconds
    place=np.complex128,  # since the start, as x + iy
    heading=np.float64,
    courses=(np.float64, 2),  # as headings
    recent_place=np.complex128,
    recent_turn_rate=np.float64,
    views=np.int64,  # so far
    view_times=(np.float64, VIEWS),
    view_places=(np.complex128, VIEWS),
    view_headings=(np.float64, VIEWS),
    view_depths=(np.float32, VIEWS * COLUMNS),
    marks=np.int64,  # so far
    mark_time=np.float64,
    trail=(np.complex64, MARKS),
    looked=(np.float32, SECTORS),  # 1 for a heading that is in view, and then less and less
    least_distance=np.float64,  # to the goal, so far
    stalled=np.float64,  # seconds spent without lessening that
    creeping=CREEPING,
    count=np.float64,  # of the points, which are in the robot's frame
    x=(np.float32, POINTS),
    y=(np.float32, POINTS),
    hidden=(np.float32, POINTS),  # the depth within which each is under the view
    **FLOOR_FIELDS,
)
# What a robot knows of itself. Sizes are in metres, and the rest is as in `Geometry`.
ROBOT_SPEC = record_type(
    length=np.float64,
    width=np.float64,
    height=np.float64,
    camera_height=np.float64,
    pitch=np.float64,
    spread=np.float64,
    spread_up=np.float64,
    top_speed=np.float64,
    exact_grid=np.bool_,
)


def spec_of(own: Embodiment, fov: float, top_speed: float) -> Array:
    """One `ROBOT_SPEC` record."""
    sizes, spread = (own.robot.length, own.robot.width, own.robot.height), math.tan(fov / 2)
    camera = own.camera_height, own.camera_pitch, spread, own.aspect * spread
    return np.array((*sizes, *camera, top_speed, own.exact_grid), ROBOT_SPEC)


@inline
def geometry_of(spec: Record) -> Geometry:
    floor_row = ROWS // 2 + (spec.camera_height >= LOW_CAMERA)
    mount = spec.height, spec.camera_height, spec.pitch, spec.spread_up, floor_row
    return Geometry(spec.length, spec.width, 0.0, spec.spread, 0.0, 0.0, *mount)


@inline
def is_plain(spec: Record) -> bool:
    """Whether the level rows show the obstacles, with no need to fit the floor."""
    return bool(spec.exact_grid and spec.pitch == 0.0 and spec.camera_height <= HIGH_CAMERA)


@inline
def _move(own: Record, travel: float, turn: float, seconds: float) -> None:
    own.place += cmath.rect(travel, own.heading + turn / 2)
    own.heading, own.age = own.heading + turn, own.age + seconds
    for index, length in enumerate(_COURSE_LENGTHS):
        off = (own.heading - own.courses[index] + math.pi) % math.tau - math.pi
        own.courses[index] += off * min(abs(travel) / length, 1.0)
    span = max(_RECENT, seconds)  # a real robot's step can be long
    own.recent_place += (own.place - own.recent_place) * seconds / span
    own.recent_turn_rate += (turn - own.recent_turn_rate * seconds) / span


@subroutine
def _remember(own: Record, spread: float, step: tuple[float, float], blind: float) -> None:
    """Move the points by the last step, drop those that the view corrects, and add what it shows.

    In the outer columns an old point stands, and the new one is left out. Otherwise a short step
    would never carry a point out of the view, and the memory would depend on the control rate.
    """
    kept, nearest, is_new = 0, own.nearest, stack_array(np.int8, COLUMNS)
    for column in range(COLUMNS):
        is_new[column] = 0.0 < nearest[column] < MAX_DEPTH
    for index in range(max(int(own.count) + COLUMNS - POINTS, 0), int(own.count)):
        x, y = moved_back(own.x[index], own.y[index], step, 0.0)
        hidden, stays = own.hidden[index], x * x + y * y < _RADIUS**2
        column = column_at(x, y, spread)
        if column >= 0:
            depth, apart = nearest[column], abs(y - sideways(nearest, column, spread))
            beside = min(nearest[max(column - 1, 0)], nearest[min(column + 1, COLUMNS - 1)])
            if max(blind, hidden) <= x < min(depth, beside + 0.25) - _BEYOND:
                stays &= abs(y) > _RIM * x * spread
            elif not 0 < column < COLUMNS - 1:
                is_new[column] &= abs(x - depth) + apart > _SPACING * (1 + depth)
            elif abs(x - depth) < _SPACING + 0.1 * depth:
                stays &= depth < 1.2 and apart > _SPACING
        own.x[kept], own.y[kept], own.hidden[kept] = x, y, hidden
        kept += stays
    for column in range(COLUMNS):
        own.x[kept], own.y[kept] = nearest[column], sideways(nearest, column, spread)
        own.hidden[kept] = own.hidden_within[column]
        kept += is_new[column]
    own.count = kept


@inline
def _keep_history(own: Record) -> None:
    if not own.views or own.age - own.view_times[(own.views - 1) % VIEWS] > 0.9 * VIEW_PERIOD:
        slot, own.views = own.views % VIEWS, own.views + 1
        own.view_times[slot], own.view_places[slot] = own.age, own.place
        own.view_headings[slot] = own.heading
        for column in range(COLUMNS):
            own.view_depths[slot * COLUMNS + column] = own.nearest[column]
    away = abs(own.place - own.trail[(own.marks - 1) % MARKS])
    if away > _MARK_SPACING or own.age - own.mark_time > _MARK_PERIOD:
        own.trail[own.marks % MARKS], own.mark_time = own.place, own.age
        own.marks += 1


@inline
def _note_look(own: Record, travel: float, spread: float) -> None:
    kept, half_view = math.exp(-abs(travel) / _LOOK_LENGTH), math.atan(spread)
    for sector in range(SECTORS):
        off = abs((sector * math.tau / SECTORS - own.heading + math.pi) % math.tau - math.pi)
        in_view = min((half_view - off) * SECTORS / math.tau + 0.5, 1.0) * (own.nearest[0] > 0.0)
        own.looked[sector] = max(own.looked[sector] * kept, in_view)


@inline
def note_goal(own: Record, distance: float, seconds: float) -> None:
    """Getting nearer than ever wears a stall off. So does a goal far further off, which is new."""
    own.stalled += seconds
    if not own.least_distance or not 0.0 < distance - own.least_distance < _DETOUR:
        own.stalled = max(own.stalled - seconds - 10 * abs(own.least_distance - distance), 0.0)
        own.least_distance = distance


@subroutine
def update(
    memory: Array, tau: FloatArray, velocity: FloatArray, seconds: float, spec: Record
) -> None:
    """Take in one robot's step. The arrays are batches that hold only that robot."""
    own, speed, geometry = memory[0], float(velocity[0, 0]), geometry_of(spec)
    step = speed * seconds, velocity[0, 1] * seconds
    is_sharp = is_plain(spec) and has_even_floor(tau[0])
    if is_plain(spec):
        scan_plain(tau[0], speed, geometry, is_sharp, own.nearest)
    else:
        find_obstacles(tau, velocity, memory, geometry, _LEVEL)
    _remember(own, spec.spread, step, BLIND_DEPTH * is_sharp)
    _move(own, step[0], step[1], seconds)
    _keep_history(own)
    _note_look(own, step[0], spec.spread)
