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
from taugym.perception.tracking.rim import GROWTH, OVAL_COS, OVAL_SIN, RADIUS, SPEED_X, SPEED_Y, X, Y

_PERIOD = PERIOD_US / 1e6
_TRACKS, _MOST_POINTS = 4, 2048
_VOTING_UPDATES, _FIRST_SECONDS, _FIRST_POINTS = 16, 0.08, 10.0
_WHOLE_SECTORS, _WHOLE_SHARE, _MOST_STRAYS, _MOST_OVAL, _PROOF = 10, 0.75, 0.3, 0.08, 1.5
_PART_SECTORS, _PART_SHARE = 5, 0.3
_STILL_SECONDS, _TRIAL_SECONDS, _BRAKING = 2.0, 0.1, 0.85
_LATENCY = 0.003

TRACK = record_type(
    rim=rims.RIM,
    evidence=evidence.EVIDENCE,
    alive=np.bool_,
    confidence=np.float64,  # 0 until the whole rim has been seen
    proof=np.float64,  # pixels that it has moved as a whole
    unseen=np.float64,  # seconds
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
    gate, newest, count = 1.3 * rims.gate_of(rim), state.edges.count[0] - 1, 0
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
    in_view = -0.5 * radius < x < size[0] + 0.5 * radius and -0.5 * radius < y < size[1] + 0.5 * radius
    return in_view and 0.9 * rims.LEAST_RADIUS < radius < 1.1 * rims.MOST_RADIUS


@inline
def _is_same(rim: Record, circle: Vector) -> bool:
    x, y, radius = read(rim.state)
    return math.hypot(x - circle[0], y - circle[1]) + abs(radius - circle[2]) < 0.5 * radius


@subroutine
def _is_whole(track: Record) -> bool:
    seen, state = track.evidence, track.rim.state
    sectors, share = evidence.coverage(seen, seen.contrast)
    is_plain = seen.strays < _MOST_STRAYS * evidence.total(seen.found)
    is_round = math.hypot(state[OVAL_COS], state[OVAL_SIN]) < _MOST_OVAL
    return sectors >= _WHOLE_SECTORS and share > _WHOLE_SHARE and is_plain and is_round


@subroutine
def _follow(state: State, track: Record, time: float) -> None:
    rim, seen = track.rim, track.evidence
    rims.predict(rim, time, _BRAKING if track.unseen > 0.0 else 1.0)
    points = state.nearby[: _points_near(state, rim, state.clocks[0].used, 2 * _PERIOD, math.inf)]
    rims.correct(rim, points, 2)
    evidence.gather(seen, rim, points, _PERIOD)
    sectors, share = evidence.coverage(seen, seen.found)
    travel = rims.speed_of(rim) * _PERIOD
    is_seen = sectors >= _PART_SECTORS and share > _PART_SHARE
    track.unseen = 0.0 if is_seen else track.unseen + _PERIOD
    if _is_whole(track):
        track.proof += travel
        if track.proof > _PROOF:
            track.confidence = 1.0
    if track.confidence == 0.0:
        track.alive = track.unseen < _TRIAL_SECONDS
    elif is_seen:
        track.confidence = 1.0
    else:
        track.confidence -= (1 - CONFIDENT) * (_PERIOD / _STILL_SECONDS + travel / (0.5 * rim.state[RADIUS]))
        track.alive = track.confidence > 0.3
    track.alive = track.alive and _is_plausible(rim, state.size)


@subroutine
def _propose(state: State, circle: Vector, time: float) -> None:
    new = state.tracks[_TRACKS]
    rims.start(new.rim, circle, 0.0, time)
    points = state.nearby[: _points_near(state, new.rim, 0, _FIRST_SECONDS, _FIRST_POINTS * circle[2])]
    if len(points) < 2 * circle[2]:
        return
    seconds = max(time - points[-1].t, 1e-4)
    rims.start(new.rim, circle, 4.0 / seconds, time)
    rims.correct(new.rim, points, 5)
    evidence.fade(new.evidence, 0.0)
    evidence.gather(new.evidence, new.rim, points, seconds)
    sectors, share = evidence.coverage(new.evidence, new.evidence.contrast)
    if sectors < 8 or share < 0.55 or not _is_plausible(new.rim, state.size):
        return
    new.alive, new.confidence, new.proof, new.unseen = True, 0.0, 0.0, 0.0
    place, least = 0, math.inf
    for index in range(_TRACKS):
        track = state.tracks[index]
        if track.alive and track.unseen == 0.0 and _is_same(track.rim, read(new.rim.state)):
            return
        worth = track.alive * (1.0 + 1e6 * track.confidence + track.proof)
        if worth < least:
            place, least = index, worth
    state.tracks[place] = new


@subroutine
def _choose(state: State) -> None:
    clock = state.clocks[0]
    for index in range(_TRACKS):
        track, shown = state.tracks[index], state.tracks[clock.shown]
        if index == clock.shown or not (track.alive and track.confidence >= CONFIDENT):
            continue
        if not (shown.alive and shown.confidence >= CONFIDENT):
            clock.shown = index
        elif _is_same(shown.rim, read(track.rim.state)):
            if track.unseen < shown.unseen:
                shown.alive, clock.shown = False, index
            else:
                track.alive = False
        elif track.unseen == 0.0 and track.rim.state[RADIUS] > 1.2 * shown.rim.state[RADIUS]:
            clock.shown = index


@subroutine
def _report(state: State, fix: Record) -> None:
    track = state.tracks[state.clocks[0].shown]
    if not track.alive or track.confidence == 0.0:
        return
    own = track.rim.state
    fix.x, fix.y = own[X] + _LATENCY * own[SPEED_X], own[Y] + _LATENCY * own[SPEED_Y]
    x, y = (own[X] - state.size[0] / 2) / state.size[0], (own[Y] - state.size[1] / 2) / state.size[0]
    stretch = (own[OVAL_COS] * (x * x - y * y) + own[OVAL_SIN] * 2 * x * y) / (x * x + y * y + 0.01)
    fix.radius = (own[RADIUS] + _LATENCY * own[GROWTH]) * (1.0 - stretch)
    fix.confidence = track.confidence


@subroutine
def _update(state: State, time: float) -> None:
    clock, edges = state.clocks[0], state.edges
    for track in state.tracks[:_TRACKS]:
        if track.alive:
            _follow(state, track, time)
    for number in range(max(clock.used, edges.count[0] - KEPT), edges.count[0]):
        point = point_at(edges, number)
        if point.normal_x or point.normal_y:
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
