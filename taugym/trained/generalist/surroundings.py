"""Shows a generalist's memory to its network, as scans round the robot. It chooses no way."""

import cmath
import math

import numpy as np

from taugym.controllers.gap.scan import MAX_DEPTH, POINTS, ray_of, sideways
from taugym.controllers.unknown import fill_row
from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.core.grid import COLUMNS, MIN_SPEED, RANGE, ROWS
from taugym.jit import simd
from taugym.jit.compiled import inline, kernel, stack_array, subroutine
from taugym.trained.generalist.memory import (
    MARKS,
    SECTORS,
    VIEWS,
    geometry_of,
    is_plain,
    note_goal,
    update,
)

BEAMS, _PROBES = 36, 12
_EDGES = np.linspace(1, -1, BEAMS + 1)
_EDGES = np.pi * (0.42 * _EDGES + 0.58 * _EDGES**3)  # from the left, and finest ahead
_DIRECTIONS = np.exp(1j * (_EDGES[:-1] + _EDGES[1:]) / 2)
_HALF_SECTORS = np.tan((_EDGES[:-1] - _EDGES[1:]) / 2)
_PROBE_DIRECTIONS = np.exp(1j * np.pi * (1 - (2 * np.arange(_PROBES) + 1) / _PROBES))
_REACH, _MARGINS = 4.0, (0.03, 0.22)  # metres: of a beam, and by which it is wider than the robot
_CANOPY_SLOPE = 0.25  # of the row that shows bodies and leaves, where those below show only legs
_LAGS = 3, 7  # views back
_FAR_GOAL, _CAPACITY = 12.0, POINTS + simd.WIDTH

# In a mirrored scene, each array is reversed and each `odd` number changes its sign.
SURROUNDINGS = record_type(
    tight=(np.float32, BEAMS),  # nearness along beams as wide as the robot
    roomy=(np.float32, BEAMS),  # and along wider ones
    gaps=(np.float32, BEAMS),  # nearness to its outline, by sector
    goalward=(np.float32, BEAMS),  # each tight beam's length, projected on the goal's bearing
    level=(np.float32, COLUMNS),  # nearness in the present view
    canopy=(np.float32, COLUMNS),
    moved_lately=(np.float32, COLUMNS),  # how much nearer that is than an earlier view had it
    moved=(np.float32, COLUMNS),
    trail_near=(np.float32, _PROBES),  # how much it has been there
    trail_far=(np.float32, _PROBES),
    looked=(np.float32, _PROBES),  # how lately it has looked that way
    even=(np.float32, 14),
    odd=(np.float32, 6),
)
SIZE = SURROUNDINGS.itemsize // 4
INPUT = "surroundings-1"  # in an export's record. Whatever changes these values needs a new number


@inline
def _nearness(metres: float, half: float) -> float:
    return 2 * half / (max(metres, 0.0) + half)


@subroutine
def _scan(own: Record, spec: Record, goal: complex, out: Record) -> None:
    xs, ys = stack_array(np.float32, _CAPACITY), stack_array(np.float32, _CAPACITY)
    count, toward = int(own.count), goal.conjugate() / max(abs(goal), 1e-6)
    for index in range(count):
        xs[index], ys[index] = own.x[index], own.y[index]
    simd.store(xs, count, 1e3)
    simd.store(ys, count, 1e3)
    narrow, wide = spec.width / 2 + _MARGINS[0], spec.width / 2 + _MARGINS[1]
    for beam in range(BEAMS):
        cos, sin = _DIRECTIONS[beam].real, _DIRECTIONS[beam].imag
        tight = roomy = sector = simd.splat(_REACH)
        for at in range(0, count, simd.WIDTH):
            x, y = simd.load(xs, at), simd.load(ys, at)
            along, across = x * cos + y * sin, abs(y * cos - x * sin)
            # A beam's front is pointed, so that it slides past what is beside the robot.
            ahead, squared = simd.where(along > 0.0, along, _REACH), across * across
            tight = min(tight, simd.where(across < narrow, ahead + squared * (1 / narrow), _REACH))
            roomy = min(roomy, simd.where(across < wide, ahead + squared * (1 / wide), _REACH))
            sector = min(sector, simd.where(across < along * _HALF_SECTORS[beam], along, _REACH))
        free, outline = simd.lowest(tight), min(spec.length / abs(cos), spec.width / abs(sin)) / 2
        out.tight[beam] = _nearness(free - narrow, 0.8) - 0.8
        out.roomy[beam] = _nearness(simd.lowest(roomy) - narrow, 0.8) - 0.9
        out.gaps[beam] = 1.5 * _nearness(simd.lowest(sector) - outline, 0.15) - 0.4
        out.goalward[beam] = 0.4 * min(free, abs(goal)) * (_DIRECTIONS[beam] * toward).real


@subroutine
def _view(own: Record, tau: FloatArray, speed: float, spec: Record, out: Record) -> None:
    row, geometry, canopy = 0, geometry_of(spec), stack_array(np.float32, COLUMNS)
    while row < ROWS - 1 and ray_of(row, geometry)[1] > _CANOPY_SLOPE + spec.spread_up / ROWS:
        row += 1
    scale = max(speed, MIN_SPEED)
    fill_row(tau[row], RANGE / scale, canopy)
    for column in range(COLUMNS):
        out.level[column] = 1.5 * _nearness(own.nearest[column], 1.0) - 1
        out.canopy[column] = 1.5 * _nearness(canopy[column] * scale, 1.5) - 1


@subroutine
def _compare(own: Record, lag: int, spread: float, out: FloatArray) -> None:
    """Put what is in view now into an earlier view. What stands still has the same depth there."""
    slot = max(own.views - 1 - lag, 0) % VIEWS
    depths, back = own.view_depths[slot * COLUMNS :], cmath.rect(1.0, -own.view_headings[slot])
    shift, turn = (own.place - own.view_places[slot]) * back, cmath.rect(1.0, own.heading) * back
    for column in range(COLUMNS):
        depth, out[column] = own.nearest[column], 0.0
        then = shift + turn * complex(depth, sideways(own.nearest, column, spread))
        at = (1 - then.imag / (max(then.real, 1e-3) * spread)) * COLUMNS / 2 - 0.5
        if depth > 0.0 and 0.0 <= at < COLUMNS - 1 and depths[0] > 0.0:
            seen = depths[int(at)] + (depths[int(at) + 1] - depths[int(at)]) * (at - int(at))
            nearer = min(seen, MAX_DEPTH + 1) - min(then.real, MAX_DEPTH + 1)
            out[column] = 2 * nearer / (abs(nearer) + 0.08 * lag + 0.2)


@subroutine
def _trail_within(own: Record, radius: float, out: FloatArray) -> None:
    for probe in range(_PROBES):
        place = own.place + _PROBE_DIRECTIONS[probe] * cmath.rect(radius, own.heading)
        total, sharpness = 0.0, (0.7 * radius) ** -2
        for mark in own.trail[: min(own.marks, MARKS)]:
            apart = mark - place
            total += max(1 - (apart.real**2 + apart.imag**2) * sharpness, 0.0)
        out[probe] = 2 * total / (total + 4 * radius)


@inline
def _looks(own: Record, out: FloatArray) -> None:
    for probe in range(_PROBES):
        at = (own.heading / math.tau + 0.5 - (probe + 0.5) / _PROBES) % 1.0 * SECTORS
        right, left = own.looked[int(at) % SECTORS], own.looked[(int(at) + 1) % SECTORS]
        out[probe] = 1.5 * (right + (left - right) * (at % 1.0)) - 0.5


@inline
def _own_state(own: Record, velocity: FloatArray, spec: Record, goal: complex, out: Record) -> None:
    bearing = cmath.phase(goal)
    short, long = own.courses[0] - own.heading, own.courses[1] - own.heading
    even = (
        2.0 * velocity[0] - 1.5,
        2.0 * spec.top_speed - 2,
        2 * math.cos(bearing) - 1,
        2 * _nearness(abs(goal), 2.0) - 1,
        2 * math.cos(short) - 1,
        2 * math.cos(long) - 1,
        2 * _nearness(own.age, 0.3),
        2 * _nearness(abs(own.place - own.recent_place), 0.5) - 1,
        2 - _nearness(own.stalled, 4.0),
        2 - _nearness(abs(goal) - own.least_distance, 1.5),
        1.0 - spec.exact_grid,
        1.0 - is_plain(spec),
        2 * (spec.camera_height - 0.4),
        3 * (spec.spread - 0.95),
    )
    odd = (
        1.5 * velocity[1],
        2 * math.sin(bearing),
        bearing,
        2 * math.sin(short),
        2 * math.sin(long),
        3 * own.recent_turn_rate,
    )
    for index, value in enumerate(even):
        out.even[index] = value
    for index, value in enumerate(odd):
        out.odd[index] = value


@kernel
def scan_surroundings(
    tau: FloatArray,
    velocity: FloatArray,
    elapsed: FloatArray,
    goals: FloatArray,
    specs: Array,
    memory: Array,
    surroundings: Array,
) -> None:
    """Update each robot's memory, and fill its `SURROUNDINGS`.

    Where `goals` has no columns, a far point on the recent course stands in for the goal.
    """
    for row in range(len(tau)):
        own, spec, out = memory[row], specs[row], surroundings[row]
        seconds = float(elapsed[row, 0])
        update(memory[row : row + 1], tau[row : row + 1], velocity[row : row + 1], seconds, spec)
        goal = cmath.rect(_FAR_GOAL, own.courses[0] - own.heading)
        if goals.shape[1]:
            goal = cmath.rect(float(goals[row, 0]), float(goals[row, 1]))
        note_goal(own, abs(goal), seconds * (goals.shape[1] > 0))
        _looks(own, out.looked)
        _scan(own, spec, goal, out)
        _view(own, tau[row], float(velocity[row, 0]), spec, out)
        _compare(own, _LAGS[0], spec.spread, out.moved_lately)
        _compare(own, _LAGS[1], spec.spread, out.moved)
        _trail_within(own, 1.0, out.trail_near)
        _trail_within(own, 2.5, out.trail_far)
        _own_state(own, velocity[row], spec, goal, out)
