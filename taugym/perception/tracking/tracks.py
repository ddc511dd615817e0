"""Several tracks at once, so that the paddle is still found while something else that is round
is followed, and the choice among them."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.vectors import read
from taugym.perception.tracking import hough
from taugym.perception.tracking import rim as rims
from taugym.perception.tracking.edges import KEPT, POINT, Edges, add_event, count_down, point_at
from taugym.perception.tracking.fix import PERIOD_US
from taugym.perception.tracking.track import (
    TRACK,
    Sight,
    begin,
    follow,
    is_confident,
    is_confirmed,
    take_over,
)
from taugym.robots.blind_spot import NOTHING

_TRACKS, _MOST_POINTS = 4, 2048
_VOTING_UPDATES = 16
# Distances between tracks are in radii, and differences of size are shares.
_SAME = 0.5  # both together
_NEAR = 1.1  # for a new arc to carry on a track that is obscured
_ALIKE = 0.23
_WHOLE_NEAR = 2.0  # and for a whole rim to do so
_WHOLE_ALIKE = 0.35
_WANDERING = 6.0  # added to that distance for each second that the track has been obscured
_MARGIN = 0.06  # of intent, by which a rival must lead
_CLEAR_INTENT = 1.0
_SOME_INTENT = 0.3

CLOCK = record_type(
    now=np.int64,  # the end of the last update, in microseconds
    updates=np.int64,
    used=np.int64,  # edge points
    shown=np.int64,  # the track that fixes report
)


class State(NamedTuple):
    clocks: Array
    tracks: Array  # the last is room to try a fit
    sight: Sight
    votes: hough.Votes

    @classmethod
    def of(cls, size: tuple[int, int]) -> "State":
        sight = Sight(Edges.of(*size), np.zeros(_MOST_POINTS, POINT), size, NOTHING)
        return cls(np.zeros(1, CLOCK), np.zeros(_TRACKS + 1, TRACK), sight, hough.Votes.of(*size))


@inline
def _apart(one: Record, other: Record) -> tuple[float, float]:
    """In centre and in radius, both as shares of the first one's radius."""
    (x, y, radius), (to_x, to_y, to_radius) = read(one.rim.state), read(other.rim.state)
    return math.hypot(to_x - x, to_y - y) / radius, abs(to_radius / radius - 1.0)


@subroutine
def _succeeds(heir: Record, old: Record) -> bool:
    """Whether a track has a better hold on what another was following."""
    distance, unlike = _apart(heir, old)
    if heir.is_whole and distance + unlike < _SAME:
        return heir.age > old.age or not old.is_whole
    if not is_confirmed(old):
        return False
    if is_confirmed(heir):
        is_later = heir.age < old.obscured + 0.1
        is_near = distance < _WHOLE_NEAR + _WANDERING * old.obscured and unlike < _WHOLE_ALIKE
        return bool(heir.is_whole and not old.is_whole and is_later and is_near)
    return bool(heir.age == 0.0 and old.obscured > 0.0 and distance < _NEAR and unlike < _ALIKE)


@subroutine
def _admit(state: State, new: Record) -> None:
    """Put a new track in the place of the least promising, unless its rim is followed already."""
    place, least = 0, math.inf
    for index in range(_TRACKS):
        old = state.tracks[index]
        distance, unlike = _apart(new, old)
        is_as_good = old.is_alive and old.obscured == 0.0 and old.is_whole >= new.is_whole
        if is_as_good and distance + unlike < _SAME:
            return
        worth = old.is_alive * (
            1.0 + old.confidence + old.is_whole + min(old.intent, 1.0) - old.obscured / 4
        )
        if worth < least and not (index == state.clocks[0].shown and is_confirmed(old)):
            place, least = index, worth
    state.tracks[place] = new


@subroutine
def _search(state: State, time: float) -> None:
    clock, edges = state.clocks[0], state.sight.edges
    shown, new = state.tracks[clock.shown], state.tracks[_TRACKS]
    x, y, radius = read(shown.rim.state)
    reach = 1.2 * radius * (is_confident(shown) and shown.is_whole)  # or it would win every vote
    for number in range(max(clock.used, edges.added[0] - KEPT), edges.added[0]):
        point = point_at(edges, number)
        if (point.x - x) ** 2 + (point.y - y) ** 2 >= reach**2:
            hough.vote(state.votes, point, state.sight.size)
    circle = hough.take_best(state.votes)
    if circle[rims.RADIUS] and begin(new, state.sight, circle, time):
        _admit(state, new)
    if clock.updates % _VOTING_UPDATES == 0:
        hough.clear(state.votes)


@subroutine
def _merge(state: State) -> None:
    clock = state.clocks[0]
    for index in range(_TRACKS):
        for turn in range(_TRACKS):
            other = (clock.shown + turn) % _TRACKS  # an heir to a distractor is too old for more
            heir, old = state.tracks[index], state.tracks[other]
            if index != other and heir.is_alive and old.is_alive and _succeeds(heir, old):
                take_over(heir, old)
                clock.shown = index if clock.shown == other else clock.shown


@inline
def _displaces(rival: Record, shown: Record) -> bool:
    """While the paddle is in doubt, what was in view beside it does not stand in for it."""
    if not is_confirmed(shown) or min(rival.intent, _CLEAR_INTENT) > shown.intent + _MARGIN:
        return True
    is_later = rival.age < shown.obscured
    return bool(
        not is_confident(shown)
        and is_later
        and rival.intent > min(shown.intent - _MARGIN, _SOME_INTENT)
    )


@subroutine
def _update(state: State, time: float) -> None:
    clock = state.clocks[0]
    clock.updates += 1
    for track in state.tracks[:_TRACKS]:
        if track.is_alive:
            follow(track, state.tracks[_TRACKS], state.sight, clock.used, time)
    _search(state, time)
    _merge(state)
    for index in range(_TRACKS):
        rival = state.tracks[index]
        if is_confident(rival) and _displaces(rival, state.tracks[clock.shown]):
            clock.shown = index
    clock.used = state.sight.edges.added[0]
    count_down(state.sight.edges)


@inline
def _report(state: State, fix: Record) -> None:
    shown = state.tracks[state.clocks[0].shown]
    if is_confirmed(shown):
        fix.x, fix.y, fix.radius = rims.circle_of(shown.rim, state.sight.size)
        fix.confidence = shown.confidence


@kernel
def track_events(state: State, events: Array, last_spot: FloatArray, fixes: Array) -> None:
    """One update for each of `fixes`. Events that come after the last count toward the next.

    The blind spot moves steadily to `last_spot`.
    """
    clock, used, spot = state.clocks[0], 0, state.sight.blind_spot
    for index in range(len(fixes) + 1):
        for at in range(spot.size):
            spot.flat[at] += (last_spot.flat[at] - spot.flat[at]) / max(len(fixes) - index, 1)
        while used < len(events) and events[used].t <= clock.now + PERIOD_US:
            add_event(state.sight.edges, events[used], spot)
            used += 1
        if index < len(fixes):
            clock.now += PERIOD_US
            fixes[index].t = clock.now / 1e6
            _update(state, clock.now / 1e6)
            _report(state, fixes[index])
