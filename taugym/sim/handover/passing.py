"""A giver who never stops, but carries the paddle once through the workspace on a curved path."""

import math

import numpy as np

from taugym.core.arrays import Array, IntArray, Record
from taugym.jit.compiled import inline, kernel, stack_array, subroutine
from taugym.jit.rng import either_sign, reseed, uniform
from taugym.jit.vectors import Vector, between, moved, norm, read, write
from taugym.robots import arm
from taugym.sim.handover.gestures import KNOT_SPACING, KNOTS, end_point, in_view, play_knots
from taugym.sim.worlds.materials import GEOMETRY_STREAM

SLOWEST, FASTEST = 0.15, 0.4  # m/s
TIGHTEST, WIDEST = 0.25, 0.7  # the path's radius as seen from above, in metres
LEAST_VISIT = 0.15  # metres of the path that lie within the hand's reach
_BEFORE, _AFTER = 0.25, 0.1  # metres beyond that reach at which it starts and ends
_LOW, _HIGH = (0.12, -0.6, -0.2), (0.8, 0.5, 0.35)  # where a person can hold it
_SPEED, _BEND, _CLIMB = 0, 4, 8  # waves along the path: middle, swing, radians a metre and phase
_MIDDLE = KNOTS // 2


@inline
def _draw_wave(rng: Record, wave: Array, low: float, high: float, most_swing: float) -> None:
    wave[0] = uniform(rng, low, high)
    wave[1] = min(uniform(rng, 0.0, most_swing), wave[0] - low, high - wave[0])
    wave[2], wave[3] = math.tau / uniform(rng, 0.5, 1.5), uniform(rng, 0.0, math.tau)


@inline
def _wave_at(wave: Array, along: float) -> float:
    return float(wave[0] + wave[1] * math.sin(wave[2] * along + wave[3]))


@inline
def _can_be_held(place: Vector) -> bool:
    for axis in range(3):
        if not _LOW[axis] <= place[axis] <= _HIGH[axis]:
            return False
    return norm(between(arm.SHOULDER, place)) > arm.FOLDED


@subroutine
def _march(script: Record, waves: Array, aim: Vector, way: int) -> tuple[int, float]:
    """Lay knots from the middle one, forward or back in time, until the paddle is well away.

    `aim` is the yaw and the pitch at the middle, and the side to which the path bends. Returns the
    number of knots, or 0 if the path will not do, and the metres of it that are within reach.
    """
    place, (yaw, pitch, side) = read(script.knots[_MIDDLE]), aim
    along, visit, left = 0.0, 0.0, False
    for count in range(1, _MIDDLE):
        step = way * KNOT_SPACING * _wave_at(waves[_SPEED:], along)
        heading = math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)
        place, along = moved(place, heading, step), along + step
        yaw += side * step * _wave_at(waves[_BEND:], along)
        pitch += step * _wave_at(waves[_CLIMB:], along)
        write(script.knots[_MIDDLE + way * count], place)
        beyond = norm(between(arm.SHOULDER, place)) - arm.REACH
        must_show = way < 0 or beyond < 0.0
        if not _can_be_held(place) or (must_show and not in_view(place)) or (left and beyond < 0.0):
            break
        left |= beyond >= 0.0
        visit += abs(step) * (not left)
        if beyond > (_BEFORE if way < 0 else _AFTER):
            return count, visit
    return 0, 0.0


@subroutine
def _try_path(script: Record, waves: Array) -> int:
    """Returns the number of knots, or 0 if the path will not do."""
    _draw_wave(script, waves[_BEND:], 1.0 / WIDEST, 1.0 / TIGHTEST, 1.0)
    _draw_wave(script, waves[_CLIMB:], -1.5, 1.5, 1.0)
    yaw = either_sign(script) * (math.pi / 2 + uniform(script, -0.6, 0.9))
    aim = yaw, uniform(script, -0.4, 0.4), either_sign(script)
    before, first_part = _march(script, waves, aim, -1)
    if not before:
        return 0
    after, second_part = _march(script, waves, aim, 1)
    if not after or first_part + second_part < LEAST_VISIT:
        return 0
    for index in range(before + 1 + after):
        write(script.knots[index], read(script.knots[_MIDDLE - before + index]))
    return before + 1 + after


@kernel
def write_passes(scripts: Array, ids: IntArray, seeds: IntArray) -> None:
    """The speed is drawn first, so that throwing paths away favours none."""
    waves = stack_array(np.float64, 12)
    for row in range(len(ids)):
        script, count, tries = scripts[ids[row]], 0, 0
        reseed(script, seeds[row], GEOMETRY_STREAM)
        _draw_wave(script, waves[_SPEED:], SLOWEST, FASTEST, 0.05)
        while not count:
            if tries % 20 == 0:
                write(script.knots[_MIDDLE], end_point(script))
            count, tries = _try_path(script, waves), tries + 1
        play_knots(script, count, KNOT_SPACING)
