"""A particle filter for a circle in a stream of events, after Glover and Bartolozzi (2017)."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.rng import normal, uniform
from taugym.jit.vectors import Vector, between, dot, moved, read, scaled, write
from taugym.perception.tracking import edge_likelihood
from taugym.perception.tracking.edge_likelihood import BORDER, LEAST_RADIUS, MOST_RADIUS
from taugym.perception.tracking.fix import PERIOD_US

PARTICLES = 64
_PERIOD = PERIOD_US / 1e6
_SEARCH_WHILE_LOST, _SEARCH_WHILE_LOCKED = 4, 20  # updates from one search to the next
# The map fades while the circle moves this many pixels, within these limits in seconds.
_SMEAR, _BRIEFEST, _LONGEST = 1.5, 0.006, 0.05
# Fits, where a whole busy rim gives 1: enough to follow, to trust, to tilt by and to start from.
_VISIBLE, _FAINT, _SURE, _FOUND = 0.07, 0.15, 0.2, 0.25
_RIVAL = 0.15  # by how much another circle must fit better to take over
_SHARPNESS = 12.0  # of the likelihood
_SCATTER, _SPEED_SCATTER, _RADIUS_SCATTER = 0.5, 0.25, 0.4  # pixels, of the drift, of the rest
_AGILITY, _TILTING = 0.15, 0.02  # how quickly the velocity and the tilt follow what is seen
_LAG, _FADE_LAG = 0.006, 0.5  # the pixels', in seconds; and the map's, of its fading time

BELIEF = record_type(
    rng=np.uint64,
    clock=np.int64,  # the end of the last update
    updates=np.int64,
    circle=(np.float64, 3),
    velocity=(np.float64, 3),  # pixels a second
    tilt=(np.float64, 2),
    fit=np.float64,
    confidence=np.float64,
    timeout=np.float64,  # seconds for which the circle may stay unseen
)


class Workspace(NamedTuple):
    heat: FloatArray
    bursts: Array
    coarse: FloatArray
    votes: FloatArray
    particles: FloatArray  # (2, PARTICLES, 3): the set, and room for the next
    weights: FloatArray

    @classmethod
    def of(cls, width: int, height: int) -> "Workspace":
        half = (height + 1) // 2 + BORDER, (width + 1) // 2 + BORDER
        return cls(
            np.zeros((2 * half[0], 2 * half[1]), np.float32),
            np.full((height, width), -(2**62), np.int64),
            np.zeros(half, np.float32),
            np.zeros(width // 2, np.float32),
            np.zeros((2, PARTICLES, 3)),
            np.zeros(PARTICLES),
        )


@inline
def _bounded(circle: Vector, space: Workspace) -> Vector:
    height, width = space.bursts.shape
    x, y = min(max(circle[0], 0.0), width - 1.0), min(max(circle[1], 0.0), height - 1.0)
    return x, y, min(max(circle[2], LEAST_RADIUS), MOST_RADIUS)


@inline
def _speed(belief: Record) -> float:
    return math.hypot(belief.velocity[0], belief.velocity[1]) + abs(belief.velocity[2])  # type: ignore[no-any-return]


@inline
def _tilt(belief: Record) -> tuple[float, float]:
    return belief.tilt[0], belief.tilt[1]


@inline
def _gather(space: Workspace, circle: Vector) -> None:
    for index in range(PARTICLES):
        write(space.particles[0, index], circle)


@subroutine
def _weigh(belief: Record, space: Workspace) -> Vector:
    """Move and score the particles. Returns their weighted mean."""
    drift, best = scaled(read(belief.velocity), _PERIOD), -1.0
    usual = _SCATTER + _SPEED_SCATTER * _speed(belief) * _PERIOD
    for index in range(PARTICLES):
        spread = usual * (3.0 if index % 8 == 0 else 1.0)  # a few leap, to catch a sudden start
        step = normal(belief), normal(belief), normal(belief) * _RADIUS_SCATTER
        circle = moved(moved(read(space.particles[0, index]), drift, 1.0), step, spread)
        circle = _bounded(circle, space)
        write(space.particles[1, index], circle)
        space.weights[index] = edge_likelihood.fit(space.heat, circle, _tilt(belief))
        best = max(best, space.weights[index])
    total, mean = 0.0, (0.0, 0.0, 0.0)
    for index in range(PARTICLES):
        weight = math.exp(_SHARPNESS * (space.weights[index] - best) / max(best, _FAINT))
        total += weight
        space.weights[index], mean = total, moved(mean, read(space.particles[1, index]), weight)
    return scaled(mean, 1.0 / total)


@inline
def _resample(belief: Record, space: Workspace) -> None:
    offset, source = uniform(belief, 0.0, 1.0), 0
    for index in range(PARTICLES):
        mark = (index + offset) / PARTICLES * space.weights[PARTICLES - 1]
        while source < PARTICLES - 1 and space.weights[source] < mark:
            source += 1
        write(space.particles[0, index], read(space.particles[1, source]))


@inline
def _retilt(belief: Record, space: Workspace) -> None:
    """The tilt changes slowly, so one step uphill in each update keeps up with it."""
    circle, (right, down) = read(belief.circle), _tilt(belief)
    for axis in range(2):
        across, along = (1 - axis) * 1.5 / circle[2], axis * 1.5 / circle[2]
        more = edge_likelihood.fit(space.heat, circle, (right + across, down + along))
        less = edge_likelihood.fit(space.heat, circle, (right - across, down - along))
        tilt = 0.995 * belief.tilt[axis] + _TILTING * (more - less) / belief.fit
        belief.tilt[axis] = min(max(tilt, -edge_likelihood.MOST_TILT), edge_likelihood.MOST_TILT)


@subroutine
def _follow(belief: Record, space: Workspace) -> None:
    mean = _weigh(belief, space)
    belief.fit = edge_likelihood.fit(space.heat, mean, _tilt(belief))
    velocity = read(belief.velocity)
    if belief.fit < _VISIBLE:  # a still paddle makes no events, so it stays where it was
        write(belief.velocity, scaled(velocity, 0.85))
        write(belief.circle, _bounded(moved(read(belief.circle), velocity, _PERIOD), space))
        _gather(space, read(belief.circle))
        belief.confidence = max(belief.confidence - _PERIOD / belief.timeout, 0.0)
        return
    _resample(belief, space)
    seen = scaled(between(read(belief.circle), mean), 1.0 / _PERIOD)
    write(belief.velocity, moved(velocity, between(velocity, seen), _AGILITY))
    write(belief.circle, mean)
    if belief.fit > _SURE:
        _retilt(belief, space)
    if belief.fit > _FAINT and edge_likelihood.is_round(space.heat, mean, _tilt(belief)):
        belief.confidence, belief.timeout = 1.0, 3.0 if _speed(belief) < 100.0 else 0.2
    else:
        belief.confidence = max(belief.confidence - _PERIOD / 3.0, 0.0)


@subroutine
def _climb(space: Workspace, circle: Vector, tilt: tuple[float, float]) -> tuple[Vector, float]:
    """The best fit near a circle."""
    best = edge_likelihood.fit(space.heat, circle, tilt)
    for size in (1.5, 1.0, 1.0, 0.5):
        start = circle
        for corner in range(27):
            step = corner % 3 - 1.0, corner // 3 % 3 - 1.0, corner // 9 - 1.0
            near = _bounded(moved(start, step, size), space)
            found = edge_likelihood.fit(space.heat, near, tilt)
            if found > best:
                circle, best = near, found
    return circle, best


@subroutine
def _look_everywhere(belief: Record, space: Workspace) -> None:
    rough = edge_likelihood.search(space.heat, space.coarse, space.votes)
    circle, found = _climb(space, rough, _tilt(belief))
    apart = between(read(belief.circle), circle)
    if belief.confidence > 0.0 and (found < belief.fit + _RIVAL or dot(apart, apart) < 4.0):
        return
    if found > _FOUND and edge_likelihood.is_round(space.heat, circle, _tilt(belief)):
        if belief.confidence == 0.0 or dot(apart, apart) > circle[2] ** 2:
            write(belief.velocity, (0.0, 0.0, 0.0))
        write(belief.circle, circle)
        _gather(space, circle)
        belief.confidence, belief.timeout = 1.0, 0.2


@kernel
def track(beliefs: Array, space: Workspace, events: Array, fixes: Array) -> None:
    """One update for each of `fixes`. Events that come after the last are kept in the map."""
    belief, used = beliefs[0], 0
    for index in range(len(fixes)):
        belief.clock, belief.updates = belief.clock + PERIOD_US, belief.updates + 1
        while used < len(events) and events[used]["t"] <= belief.clock:
            edge_likelihood.add_event(space.heat, space.bursts, events[used])
            used += 1
        if belief.confidence > 0.0:
            _follow(belief, space)
        locked = belief.confidence > 0.0
        if belief.updates % (_SEARCH_WHILE_LOCKED if locked else _SEARCH_WHILE_LOST) == 0:
            _look_everywhere(belief, space)
        speed = _speed(belief) if locked else 60.0
        memory = min(max(_SMEAR / (speed + 1e-9), _BRIEFEST), _LONGEST)
        edge_likelihood.fade(space.heat, math.exp(-_PERIOD / memory))
        # The map and the pixels both show the recent past, so the circle has moved on since.
        lag = _LAG + _FADE_LAG * memory
        fix, now = fixes[index], moved(read(belief.circle), read(belief.velocity), lag)
        fix.x, fix.y, fix.radius = now
        fix.t, fix.confidence = belief.clock / 1e6, belief.confidence
    for rest in range(used, len(events)):
        edge_likelihood.add_event(space.heat, space.bursts, events[rest])
