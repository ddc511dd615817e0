"""How the person moves the paddle: a sum of minimum-jerk strokes (Flash and Hogan), and tremor."""

import math
from enum import IntEnum

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.jit.compiled import inline, kernel, stack_array, subroutine
from taugym.jit.rng import chance, reseed, uniform
from taugym.jit.vectors import Vector, between, cross, dot, moved, norm, read, scaled, write
from taugym.robots import arm
from taugym.robots.eye import EYE
from taugym.sim.worlds.materials import GEOMETRY_STREAM

# Offers end in this box, wherever the arm can reach and the eye sees the whole paddle.
LOW, HIGH = (0.125, -0.34, -0.15), (0.385, 0.1, 0.27)
CYCLES, _FEINT_CHANCE, _MOST_FEINTS, _HESITATION_CHANCE = 12, 0.36, 3, 0.3
_PEAK = 1.875  # of a minimum-jerk stroke's speed, over its mean
_SLOWEST, _FASTEST, _BRIEFEST = 0.33, 0.95, 0.45
_EYE_AXES, _EYE, _FOCAL, _SIZE = EYE.axes, EYE.position, EYE.camera.focal, EYE.camera.size
_RADIUS, _NEAREST, _JOINTS = EYE.paddle_radius, 0.17, arm.COUNT
_VECTOR = (np.float64, 3)
KNOTS, KNOT_SPACING = 1024, 0.02  # the most of them, and the fewest seconds between two


class Phase(IntEnum):
    WAITING = 0
    FEINT = 1
    APPROACH = 2  # with any hesitation
    HOLD = 3
    WITHDRAWAL = 4


_STROKE = record_type(start=np.float64, seconds=np.float64, shift=_VECTOR, bow=_VECTOR)
_STAGE = record_type(start=np.float64, phase=np.int64)
_TREMOR = record_type(rate=np.float64, phase=np.float64, swing=_VECTOR)
SCRIPT = record_type(
    rng=np.uint64,
    origin=_VECTOR,
    place=_VECTOR,  # where the strokes so far end
    end=np.float64,  # and when
    stroke_count=np.int64,
    stage_count=np.int64,
    strokes=(_STROKE, 3 * CYCLES),
    stages=(_STAGE, 4 * CYCLES),
    tremor=(_TREMOR, 3),
    knot_count=np.int64,  # if there are any, a spline through them stands in for all of the above
    spacing=np.float64,
    knots=(np.float32, (KNOTS, 3)),
)


@inline
def _knot(script: Record, index: int) -> Vector:
    knot = script.knots[index]
    return np.float64(knot[0]), np.float64(knot[1]), np.float64(knot[2])


@inline
def _slope(script: Record, index: int) -> Vector:
    first, last = max(index - 1, 0), min(index + 1, script.knot_count - 1)
    return scaled(between(_knot(script, first), _knot(script, last)), 1.0 / (last - first))


@inline
def _on_spline(script: Record, time: float) -> tuple[Vector, Vector]:
    """Catmull and Rom's, which goes on straight past either end."""
    index = min(max(int(time / script.spacing), 0), script.knot_count - 2)
    share = min(max(time / script.spacing - index, 0.0), 1.0)
    start, first, second = _knot(script, index), _slope(script, index), _slope(script, index + 1)
    chord = between(start, _knot(script, index + 1))
    cubic = moved(moved(first, second, 1.0), chord, -2.0)
    square = moved(between(first, chord), cubic, -1.0)
    place = moved(start, moved(first, moved(square, cubic, share), share), share)
    pace = moved(moved(first, square, 2.0 * share), cubic, 3.0 * share**2)
    past_end = time / script.spacing - index - share
    return moved(place, pace, past_end), scaled(pace, 1.0 / script.spacing)


@subroutine
def paddle_at(script: Record, time: float) -> tuple[Vector, Vector]:
    """The paddle's centre and its velocity."""
    if script.knot_count:
        return _on_spline(script, time)
    place, velocity = read(script.origin), (0.0, 0.0, 0.0)
    for index in range(script.stroke_count):
        stroke = script.strokes[index]
        if time <= stroke.start:
            break
        done = min((time - stroke.start) / stroke.seconds, 1.0)
        along = done**3 * (10.0 - 15.0 * done + 6.0 * done**2)
        pace = 30.0 * (done * (1.0 - done)) ** 2 / stroke.seconds
        shift, bow = read(stroke.shift), read(stroke.bow)
        place = moved(moved(place, shift, along), bow, 4.0 * along * (1.0 - along))
        velocity = moved(moved(velocity, shift, pace), bow, 4.0 * (1.0 - 2.0 * along) * pace)
    for index in range(len(script.tremor)):
        wave = script.tremor[index]
        angle, swing = wave.rate * time + wave.phase, read(wave.swing)
        place = moved(place, swing, math.sin(angle))
        velocity = moved(velocity, swing, wave.rate * math.cos(angle))
    return place, velocity


@subroutine
def stage_at(script: Record, time: float) -> Record:
    index = 0
    while index + 1 < script.stage_count and script.stages[index + 1].start <= time:
        index += 1
    return script.stages[index]


@subroutine
def _near(rng: Record, center: Vector, spread: Vector) -> Vector:
    return (
        center[0] + uniform(rng, -spread[0], spread[0]),
        center[1] + uniform(rng, -spread[1], spread[1]),
        center[2] + uniform(rng, -spread[2], spread[2]),
    )


@inline
def in_view(place: Vector) -> bool:
    offset = between(_EYE, place)
    depth = dot(offset, read(_EYE_AXES[2]))
    across, down = abs(dot(offset, read(_EYE_AXES[0]))), abs(dot(offset, read(_EYE_AXES[1])))
    wide, high = _SIZE[0] / 2 / _FOCAL * depth, _SIZE[1] / 2 / _FOCAL * depth
    return depth > _NEAREST and across + 1.2 * _RADIUS < wide and down + 1.2 * _RADIUS < high


@subroutine
def _reachable(place: Vector) -> bool:
    if not arm.FOLDED + 0.02 < norm(between(arm.SHOULDER, place)) < arm.REACH - 0.008:
        return False
    angles = stack_array(np.float64, _JOINTS)
    for joint in range(_JOINTS):
        angles[joint] = arm.COMFORTABLE[joint]
    arm.reach_for(place, angles, 20)
    return norm(between(arm.hand_at(angles), place)) < 0.005


@subroutine
def end_point(rng: Record) -> Vector:
    """Every distance from the robot is as likely, though few points at the extremes will do."""
    while True:
        x = uniform(rng, LOW[0], HIGH[0])
        for _ in range(200):
            place = x, uniform(rng, LOW[1], HIGH[1]), uniform(rng, LOW[2], HIGH[2])
            if in_view(place) and _reachable(place):
                return place


@inline
def _home(rng: Record) -> Vector:
    return _near(rng, (0.65, -0.1, 0.1), (0.04, 0.16, 0.07))


@subroutine
def _stroke(script: Record, goal: Vector, peak_speed: float) -> float:
    """Move on to `goal`, and return how long that takes."""
    stroke, shift = script.strokes[script.stroke_count], between(read(script.place), goal)
    seconds = max(_PEAK * norm(shift) / peak_speed, _BRIEFEST)
    stroke.start, stroke.seconds = script.end, seconds
    write(stroke.shift, shift)
    write(stroke.bow, cross(shift, _near(script, (0.0, 0.0, 0.0), (0.0, 0.1, 0.1))))
    write(script.place, goal)
    script.stroke_count += 1
    script.end += seconds
    return float(seconds)


@inline
def _begin(script: Record, phase: int) -> None:
    stage = script.stages[script.stage_count]
    stage.start, stage.phase = script.end, phase
    script.stage_count += 1


@inline
def _part_way(script: Record, goal: Vector, low: float, high: float) -> Vector:
    place = read(script.place)
    return moved(place, between(place, goal), uniform(script, low, high))


@subroutine
def _feint(script: Record) -> None:
    """The way back starts before the way out has ended, so the paddle never rests."""
    speed = uniform(script, _SLOWEST, _FASTEST)
    _begin(script, Phase.FEINT.value)
    seconds = _stroke(script, _part_way(script, end_point(script), 0.6, 1.0), speed)
    script.end -= seconds * uniform(script, 0.3, 0.4)
    _stroke(script, _home(script), speed)
    _begin(script, Phase.WAITING.value)
    script.end += uniform(script, 0.1, 0.4)


@subroutine
def _offer(script: Record, goal: Vector, home: Vector, speed: float, hesitant: bool) -> None:
    _begin(script, Phase.APPROACH.value)
    if hesitant:
        _stroke(script, _part_way(script, goal, 0.35, 0.6), speed)
        script.end += uniform(script, 0.0, 0.3)
    _stroke(script, goal, speed)
    _begin(script, Phase.HOLD.value)
    script.end += uniform(script, 0.3, 0.8)
    _begin(script, Phase.WITHDRAWAL.value)
    _stroke(script, home, speed)


@subroutine
def _settle(script: Record) -> None:
    """The paddle is still coming up into view as the episode starts."""
    home = _home(script)
    write(script.origin, _near(script, moved(home, (0.0, 0.0, 1.0), -0.07), (0.02, 0.04, 0.01)))
    write(script.place, read(script.origin))
    script.end, script.stroke_count, script.stage_count, script.knot_count = -0.2, 0, 0, 0
    _begin(script, Phase.WAITING.value)
    _stroke(script, home, uniform(script, 0.18, 0.3))
    script.end += uniform(script, 0.0, 0.3)
    for index in range(len(script.tremor)):
        wave = script.tremor[index]
        hertz = uniform(script, 8.0, 12.0) if index else uniform(script, 0.7, 2.0)
        wave.rate, wave.phase = math.tau * hertz, uniform(script, 0.0, math.tau)
        size = 0.0003 if index else 0.0015
        write(wave.swing, scaled(_near(script, (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)), size))


@subroutine
def _give_and_withdraw(script: Record) -> None:
    """Each person has a habit, from which every repetition strays a little."""
    home, speed = read(script.place), uniform(script, 0.45, 0.8)
    usual = end_point(script)
    for _ in range(CYCLES):
        goal = _near(script, usual, (0.05, 0.05, 0.05))
        if not (in_view(goal) and _reachable(goal)):
            goal = usual
        back = _near(script, home, (0.03, 0.03, 0.03))
        _offer(script, goal, back, speed * uniform(script, 0.82, 1.18), False)


@subroutine
def play_knots(script: Record, count: int, spacing: float) -> None:
    """Make the script's first `count` knots its motion, all of which is an offer."""
    script.end, script.stroke_count, script.stage_count = 0.0, 0, 0
    _begin(script, Phase.APPROACH.value)
    script.knot_count, script.spacing, script.end = count, spacing, (count - 1) * spacing
    script.tremor[0].phase = uniform(script, 0.0, math.tau)  # the scene tilts the paddle by it


@kernel
def write_scripts(scripts: Array, ids: IntArray, seeds: IntArray, periodic: bool) -> None:
    for row in range(len(ids)):
        script = scripts[ids[row]]
        reseed(script, seeds[row], GEOMETRY_STREAM)
        _settle(script)
        if periodic:
            _give_and_withdraw(script)
            continue
        for _ in range(_MOST_FEINTS):
            if not chance(script, _FEINT_CHANCE):
                break
            _feint(script)
        goal, home, speed = end_point(script), _home(script), uniform(script, _SLOWEST, _FASTEST)
        _offer(script, goal, home, speed, chance(script, _HESITATION_CHANCE))


@kernel
def trace(scripts: Array, ids: IntArray, times: FloatArray, places: FloatArray) -> None:
    """Fill `places` (n, m, 3) with where each paddle is at its own row of `times`."""
    for row in range(len(ids)):
        for column in range(times.shape[1]):
            write(places[row, column], paddle_at(scripts[ids[row]], times[row, column])[0])
