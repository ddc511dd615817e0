"""The life of a track: proposed by votes, confirmed by a whole rim, held, doubted and dropped."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.vectors import Vector, read, write
from taugym.perception.tracking import evidence, hough
from taugym.perception.tracking import rim as rims
from taugym.perception.tracking.edges import KEPT, POINT, Edges, add_event, count_down, point_at
from taugym.perception.tracking.fix import CONFIDENT, PERIOD_US
from taugym.perception.tracking.rim import (
    GROWTH,
    OVAL_COS,
    OVAL_SIN,
    RADIUS,
    SPEED_X,
    SPEED_Y,
    X,
    Y,
)

_PERIOD = PERIOD_US / 1e6
_TRACKS, _MOST_POINTS = 4, 2048
_VOTING_UPDATES = 16
_FIRST_SECONDS = 0.08
_FIRST_POINTS = 10.0
_FEWEST = 1.5
_PROOF = 1.5
_HEAD_START = 0.6
_NEW_COST = 0.3
_NEW_SECTORS = 7.5
_NEW_SHARE = 0.55
_STILL_SECONDS = 2.0
_TRIAL_SECONDS = 0.05
_LONGEST_TRIAL = 0.5
_BRAKING = 20.0
_HIDDEN_BRAKING = 2.0
_COAST = 0.4
_HIDDEN_COAST = 2.0
_STOPPING = 1.5
_DEAD = 0.1
_AGAIN_SECONDS = 0.04
_AGAIN_COST = 0.5
_AGAIN_SECTORS = 4.5
_RECOVERY = 3.0
_SLOPE = 0.25
_MARGIN = 0.08
_REACH = 1.5
_LATENCY = 0.003

TRACK = record_type(
    rim=rims.RIM,
    evidence=evidence.EVIDENCE,
    alive=np.bool_,
    confidence=np.float64,  # 0 until the whole rim has been seen
    proof=np.float64,  # pixels that it has moved as a whole
    unseen=np.float64,  # seconds
    pace=np.float64,
    trial=np.float64,
    intent=np.float64,
    origin=(np.float64, 3),
)
CLOCK = record_type(
    now=np.int64,  # the end of the last update, in microseconds
    updates=np.int64,
    used=np.int64,  # edge points
    shown=np.int64,  # the track that fixes report
)


class State(NamedTuple):
    clocks: Array
    tracks: Array  # the last is room for a proposal
    edges: Edges
    votes: hough.Votes
    nearby: Array  # room for the points round one rim
    size: tuple[int, int]

    @classmethod
    def of(cls, size: tuple[int, int]) -> "State":
        records = np.zeros(1, CLOCK), np.zeros(_TRACKS + 1, TRACK)
        room = np.zeros(_MOST_POINTS, POINT)
        return cls(*records, Edges.of(*size), hough.Votes.of(*size), room, size)


@subroutine
def _points_near(state: State, rim: Record, first: int, seconds: float, wanted: float) -> int:
    """The latest points on and round a disc, newest first, until `wanted` lie along its rim."""
    gate, newest, count = rims.gate_of(rim) + 1.5, state.edges.count[0] - 1, 0
    reach = 1.1 * rim.state[RADIUS] + gate + rims.speed_of(rim) * seconds
    for number in range(newest, max(first - 1, newest - KEPT), -1):
        point = point_at(state.edges, number)
        if count == _MOST_POINTS or wanted <= 0.0 or point.t < rim.t - seconds:
            break
        if max(abs(point.x - rim.state[X]), abs(point.y - rim.state[Y])) < reach:
            miss, x, y = rims.locate(rim, point)
            if miss < gate:
                state.nearby[count] = point
                count, wanted = count + 1, wanted - (miss > -gate and rims.lies_along(point, x, y))
    return count


@inline
def _is_plausible(rim: Record, size: tuple[int, int]) -> bool:
    x, y, radius = read(rim.state)
    in_view = (
        -0.5 * radius < x < size[0] + 0.5 * radius and -0.5 * radius < y < size[1] + 0.5 * radius
    )
    return in_view and 0.9 * rims.LEAST_RADIUS < radius < 1.1 * rims.MOST_RADIUS


@inline
def _is_same(rim: Record, circle: Vector) -> bool:
    x, y, radius = read(rim.state)
    return math.hypot(x - circle[0], y - circle[1]) + abs(radius - circle[2]) < 0.5 * radius


@inline
def _is_held(track: Record) -> bool:
    return bool(track.alive and track.confidence >= CONFIDENT)


@subroutine
def _credit(track: Record, travel: float) -> None:
    """The whole rim has moved this many pixels."""
    x, y, radius = read(track.rim.state)
    track.proof += travel
    if track.proof > _PROOF:
        track.confidence = 1.0
    across = abs(x - track.origin[X]) / radius
    rise = abs(y - track.origin[Y]) / radius - _SLOPE * across
    approach = abs(math.log(radius / track.origin[RADIUS])) - 0.08 - 0.02 * across
    track.intent = max(track.intent, rise, 3.0 * approach)


@inline
def _off_axis(rim: Record, size: tuple[int, int]) -> tuple[float, float]:
    half = max(size[0], size[1]) / 2
    return (rim.state[X] - size[0] / 2) / half, (rim.state[Y] - size[1] / 2) / half


@subroutine
def _look_again(state: State, track: Record) -> None:
    state.tracks[_TRACKS] = track
    new = state.tracks[_TRACKS]
    rim, seen = new.rim, new.evidence
    points = state.nearby[
        : _points_near(state, rim, 0, _AGAIN_SECONDS, _FIRST_POINTS * rim.state[RADIUS])
    ]
    if len(points) < 8:
        return
    rims.correct(rim, points, seen.trust, 3)
    evidence.fade(seen, 0.0)
    evidence.gather(seen, rim, points, rim.t - points[-1].t)
    if evidence.covers(seen, seen.found, _AGAIN_COST, _AGAIN_SECTORS, 0.0):
        seen.cover = track.evidence.cover
        track.rim, track.evidence = rim, seen


@subroutine
def _follow(state: State, track: Record, time: float) -> None:
    rim, seen = track.rim, track.evidence
    is_moving = track.unseen == 0.0 or track.confidence == 0.0
    hidden = evidence.hidden(seen)
    x, y = _off_axis(rim, state.size)
    rim.off_axis = math.sqrt(x * x + y * y)
    rims.predict(rim, time, 0.0 if is_moving else _BRAKING + hidden * (_HIDDEN_BRAKING - _BRAKING))
    points = state.nearby[: _points_near(state, rim, state.clocks[0].used, 2 * _PERIOD, math.inf)]
    if is_moving:
        rims.correct(rim, points, seen.trust, 2)
    evidence.gather(seen, rim, points, _PERIOD)
    if not is_moving and state.clocks[0].updates % 2:
        _look_again(state, track)
    track.unseen = 0.0 if evidence.shows_part(seen) else track.unseen + _PERIOD
    if evidence.shows_whole(seen, rim):
        _credit(track, rims.speed_of(rim) * _PERIOD)
        rim.shade += 0.1 * (evidence.shade_of(seen) - rim.shade)
    if track.confidence == 0.0:
        track.trial += _PERIOD
        track.alive = track.unseen < _TRIAL_SECONDS and track.trial < _LONGEST_TRIAL
    elif track.unseen == 0.0:
        track.confidence = min(track.confidence + _PERIOD * _RECOVERY, 1.0)
        track.pace = rims.speed_of(rim) / rim.state[RADIUS]
    else:
        coast = _COAST + hidden * (_HIDDEN_COAST - _COAST)
        lost = _PERIOD / _STILL_SECONDS + _PERIOD * max(track.pace - _STOPPING, 0.0) / coast
        track.confidence -= (1 - CONFIDENT) * lost
        track.alive = track.confidence > _DEAD
    track.alive = track.alive and _is_plausible(rim, state.size)


@subroutine
def _propose(state: State, circle: Vector, time: float) -> None:
    new = state.tracks[_TRACKS]
    rim, seen = new.rim, new.evidence
    rims.start(rim, circle, 0.0, time)
    points = state.nearby[: _points_near(state, rim, 0, _FIRST_SECONDS, _FIRST_POINTS * circle[2])]
    if len(points) < _FEWEST * circle[2]:
        return
    seconds = max(time - points[-1].t, 1e-4)
    x, y = _off_axis(rim, state.size)
    rim.off_axis, seen.cover = math.sqrt(x * x + y * y), 0.0
    rims.start(rim, circle, 4.0 / seconds, time)
    evidence.fade(seen, 0.0)
    rims.correct(rim, points, seen.trust, 5)
    evidence.gather(seen, rim, points, seconds)
    if not (
        evidence.covers(seen, seen.contrast, _NEW_COST, _NEW_SECTORS, _NEW_SHARE)
        and _is_plausible(rim, state.size)
    ):
        return
    new.alive, new.confidence, new.proof, new.unseen, new.intent, new.trial = (
        True,
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
    )
    write(new.origin, read(rim.state))
    rim.shade, new.pace = evidence.shade_of(seen), 0.0
    is_whole = evidence.shows_whole(seen, rim)
    if is_whole:
        _credit(new, min(rims.speed_of(rim) * seconds, _PROOF * _HEAD_START))
    place, least = 0, math.inf
    for index in range(_TRACKS):
        track = state.tracks[index]
        worth = track.alive * (
            1.0
            + 1e3 * track.confidence
            + track.proof / (1 + track.proof)
            + min(track.intent, 1)
            - track.unseen
        )
        if track.alive and _is_same(track.rim, read(rim.state)):
            if (
                track.confidence > 0.0
                and track.unseen > 0.0
                and abs(rim.state[RADIUS] / track.rim.state[RADIUS] - 1) < 0.15
            ):
                _take_over(new, track)
                worth = -1.0
            elif track.unseen == 0.0 and (
                not is_whole or evidence.shows_whole(track.evidence, track.rim)
            ):
                return
        if worth < least:
            place, least = index, worth
    state.tracks[place] = new


@inline
def _take_over(heir: Record, old: Record) -> None:
    heir.intent, heir.confidence = (
        max(heir.intent, old.intent),
        max(heir.confidence, old.confidence),
    )
    heir.proof = max(heir.proof, old.proof)
    write(heir.origin, read(old.origin))
    old.alive = False


@subroutine
def _merge(state: State) -> None:
    clock = state.clocks[0]
    for index in range(_TRACKS):
        heir = state.tracks[index]
        if not (_is_held(heir) and evidence.shows_whole(heir.evidence, heir.rim)):
            continue
        x, y, radius = read(heir.rim.state)
        for other in range(_TRACKS):
            old = state.tracks[other]
            if other == index or not old.alive:
                continue
            apart = math.hypot(x - old.rim.state[X], y - old.rim.state[Y]) / radius
            alike = abs(old.rim.state[RADIUS] / radius - 1) < 0.35
            if _is_same(old.rim, (x, y, radius)) or (
                alike
                and apart < _REACH
                and old.confidence > 0
                and not evidence.shows_whole(old.evidence, old.rim)
                and heir.proof < 2 * radius
                and heir.proof < old.proof
            ):
                _take_over(heir, old)
                if clock.shown == other:
                    clock.shown = index


@subroutine
def _choose(state: State) -> None:
    clock = state.clocks[0]
    _merge(state)
    for index in range(_TRACKS):
        track, shown = state.tracks[index], state.tracks[clock.shown]
        if _is_held(track) and (
            not _is_held(shown) or min(track.intent, 1.5) > shown.intent + _MARGIN
        ):
            clock.shown = index


@subroutine
def _report(state: State, fix: Record) -> None:
    track = state.tracks[state.clocks[0].shown]
    if not track.alive or track.confidence == 0.0:
        return
    own = track.rim.state
    fix.x, fix.y = own[X] + _LATENCY * own[SPEED_X], own[Y] + _LATENCY * own[SPEED_Y]
    x, y = (
        (own[X] - state.size[0] / 2) / state.size[0],
        (own[Y] - state.size[1] / 2) / state.size[0],
    )
    stretch = (own[OVAL_COS] * (x * x - y * y) + own[OVAL_SIN] * 2 * x * y) / (x * x + y * y + 0.01)
    fix.radius = (own[RADIUS] + _LATENCY * own[GROWTH]) * (1.0 - stretch)
    fix.confidence = track.confidence


@subroutine
def _update(state: State, time: float) -> None:
    clock, edges = state.clocks[0], state.edges
    for track in state.tracks[:_TRACKS]:
        if track.alive:
            _follow(state, track, time)
    shown = state.tracks[clock.shown]
    x, y, radius = read(shown.rim.state)
    reach = 1.2 * radius * (_is_held(shown) and evidence.shows_whole(shown.evidence, shown.rim))
    for number in range(max(clock.used, edges.count[0] - KEPT), edges.count[0]):
        point = point_at(edges, number)
        is_known = (point.x - x) ** 2 + (point.y - y) ** 2 < reach**2
        if (point.normal_x or point.normal_y) and not is_known:
            hough.vote(state.votes, point, state.size)
    circle = hough.take_best(state.votes)
    if circle[2]:
        _propose(state, circle, time)
    _choose(state)
    clock.used, clock.updates = edges.count[0], clock.updates + 1
    count_down(edges)
    if clock.updates % _VOTING_UPDATES == 0:
        hough.clear(state.votes)


@kernel
def track(state: State, events: Array, fixes: Array) -> None:
    """One update for each of `fixes`. Events that come after the last count toward the next."""
    clock, used = state.clocks[0], 0
    for index in range(len(fixes) + 1):
        while used < len(events) and events[used].t <= clock.now + PERIOD_US:
            add_event(state.edges, events[used])
            used += 1
        if index < len(fixes):
            clock.now += PERIOD_US
            fixes[index].t = clock.now / 1e6
            _update(state, clock.now / 1e6)
            _report(state, fixes[index])
