"""The life of one track: on trial, confirmed by a whole rim, held through cover, doubted, lost."""

import math
from typing import NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record, record_type
from taugym.jit.compiled import inline, subroutine
from taugym.jit.vectors import Vector, read, write
from taugym.perception.tracking import evidence
from taugym.perception.tracking import rim as rims
from taugym.perception.tracking.edges import KEPT, Edges, point_at
from taugym.perception.tracking.fix import CONFIDENT, PERIOD_US
from taugym.perception.tracking.rim import RADIUS, X, Y
from taugym.robots.blind_spot import SECTORS, mark_open

_PERIOD = PERIOD_US / 1e6
_FIRST_SECONDS = 0.08  # of points, for a new track's fit
_FIRST_POINTS = 10.0  # enough of them, for each pixel of radius
_FEWEST_POINTS = 1.4
_FIRST_PIXELS = 4.0  # that it may have moved meanwhile
_AGAIN_SECONDS = 0.045  # of points, for a rim that has gone out of sight

_PROOF = 1.5  # pixels that a whole rim must move, to be confirmed
_HEAD_START = 0.9  # the most of that which its first fit can give
_TRIAL_SECONDS = 0.05  # for which half of it may be missing until then

_BRAKING = 25.0  # a second, of a rim that falls silent: it has probably stopped,
_COVERED_BRAKING = 6.5  # though less so if it is covered
_COVERED_DEPTH = 0.5  # of the radius's freedom, since an arc hardly tells it

# An unseen paddle comes into doubt after a time, or after the radii that it would have coasted.
_STILL_SECONDS = 2.0
_PART_SECONDS = 2.0  # if under half of it is seen
_STOPPING = 1.5  # radii a second, from which it can simply have stopped
_COAST = 0.6
_COVERED_COAST = 2.0
_HIDDEN_COAST = 14.0
_RECOVERY = 3.0  # confidence a second
_LOST_SECONDS = 1.0  # for which a track with none may still be found again

_SLOPE = 0.25  # of a level path, as perspective may show it
_RADIUS_SLACK = 0.08
_APPROACH = 3.0  # radii of rise that count as much as a growth by e

TRACK = record_type(
    rim=rims.RIM,
    evidence=evidence.EVIDENCE,
    is_alive=np.bool_,
    is_whole=np.bool_,
    confidence=np.float64,
    proof=np.float64,  # pixels that it has moved as a whole
    age=np.float64,  # seconds
    unseen=np.float64,  # seconds since a part of the rim was seen
    obscured=np.float64,  # seconds since half of it was
    lost=np.float64,  # seconds since its confidence ran out
    pace=np.float64,  # radii a second, when it was last seen
    origin=(np.float64, 3),  # its first circle
    intent=np.float64,  # radii by which it has strayed from a level path at one distance
)


class Sight(NamedTuple):
    edges: Edges
    nearby: Array  # room for the points round one rim
    size: tuple[int, int]
    blind_spot: FloatArray


@inline
def is_confirmed(track: Record) -> bool:
    return bool(track.is_alive and track.proof > _PROOF)


@inline
def is_confident(track: Record) -> bool:
    return bool(track.is_alive and track.confidence >= CONFIDENT)


@subroutine
def _collect(sight: Sight, rim: Record, first: int, seconds: float) -> int:
    """Fill `nearby` with the latest points on and round a disc, newest first. Returns their count.

    It stops once the rim has enough of them, which takes less time the faster the disc is.
    """
    (x, y, radius), gate = read(rim.state), rims.gate_of(rim) + 1.5
    newest, count, wanted = sight.edges.added[0] - 1, 0, _FIRST_POINTS * radius
    reach = 1.1 * radius + gate + rims.speed_of(rim) * seconds
    for number in range(newest, max(first - 1, newest - KEPT), -1):
        point = point_at(sight.edges, number)
        if count == len(sight.nearby) or point.t < rim.t - seconds:
            break
        if max(abs(point.x - x), abs(point.y - y)) < reach:
            miss, out_x, out_y = rims.locate(rim, point)
            if miss < gate:
                sight.nearby[count], count = point, count + 1
                wanted -= miss > -gate and rims.lies_along(point, out_x, out_y)
                if wanted <= 0.0 and first == 0:
                    break
    return count


@inline
def _is_plausible(rim: Record, size: tuple[int, int]) -> bool:
    x, y, radius = read(rim.state)
    outside = max(-x, -y, x - size[0], y - size[1])
    return outside < radius / 2 and 0.9 * rims.LEAST_RADIUS < radius < 1.1 * rims.MOST_RADIUS


@subroutine
def _credit(track: Record, pixels: float) -> None:
    """The whole rim has moved this far.

    An offer is raised, lowered or brought nearer, while a ball or a walker's load crosses level.
    """
    x, y, radius = read(track.rim.state)
    track.proof += pixels
    if track.proof > _PROOF:
        track.confidence = 1.0
    across = abs(x - track.origin[X]) / radius
    rise = abs(y - track.origin[Y]) / radius - _SLOPE * across
    approach = abs(math.log(radius / track.origin[RADIUS])) - _RADIUS_SLACK * (
        1.0 + _SLOPE * across
    )
    track.intent = max(track.intent, rise, _APPROACH * approach)


@subroutine
def begin(track: Record, sight: Sight, circle: Vector, time: float) -> bool:
    """Fit a new track near a rough circle. Returns whether half of a rim is there."""
    rim, seen = track.rim, track.evidence
    rims.start(rim, circle, 0.0, time, sight.size)
    points = sight.nearby[: _collect(sight, rim, 0, _FIRST_SECONDS)]
    if len(points) < _FEWEST_POINTS * circle[RADIUS]:
        return False
    seconds = max(time - points[-1].t, 1e-4)
    rims.start(rim, circle, _FIRST_PIXELS / seconds, time, sight.size)
    evidence.fade(seen, 0.0)
    rims.correct(rim, points, seen.trust, 4)
    seen.in_view = mark_open(sight.blind_spot, read(rim.state), seen.open)
    evidence.gather(seen, rim, points, seconds)
    rim.shade, seen.cover = evidence.shade_of(seen), 0.0
    track.confidence = track.proof = track.intent = track.pace = 0.0
    track.age = track.unseen = track.obscured = track.lost = 0.0
    track.is_alive, track.is_whole = True, evidence.shows_whole(seen, rim)
    write(track.origin, read(rim.state))
    if track.is_whole:
        _credit(track, min(rims.speed_of(rim) * seconds, _HEAD_START))
    return evidence.shows_half(seen) and _is_plausible(rim, sight.size)


@subroutine
def _look_again(track: Record, spare: Record, sight: Sight) -> None:
    """Take a fit to the last few updates' points, if that finds an arc."""
    points = sight.nearby[: _collect(sight, track.rim, 0, _AGAIN_SECONDS)]
    if len(points) < SECTORS / 2:
        return
    spare.rim, spare.evidence = track.rim, track.evidence
    rims.correct(spare.rim, points, spare.evidence.trust, 3)
    evidence.fade(spare.evidence, 0.0)
    evidence.gather(spare.evidence, spare.rim, points, track.rim.t - points[-1].t)
    if evidence.shows_arc(spare.evidence):
        spare.evidence.cover = track.evidence.cover
        track.rim, track.evidence = spare.rim, spare.evidence


@inline
def _judge(track: Record) -> None:
    """A still paddle makes no events and may stay unseen. A quick one cannot stop at once."""
    if track.unseen == 0.0:
        most = 1.0 - (1.0 - CONFIDENT) * track.obscured / _PART_SECONDS
        confidence = min(track.confidence + _RECOVERY * _PERIOD, most)
        track.pace = rims.speed_of(track.rim) / track.rim.state[RADIUS]
    else:
        coast = _COAST + evidence.covered(track.evidence) * (_COVERED_COAST - _COAST)
        coast += _HIDDEN_COAST * (1.0 - track.evidence.in_view)
        rate = 1.0 / _STILL_SECONDS + max(track.pace - _STOPPING, 0.0) / coast
        confidence = track.confidence - (1.0 - CONFIDENT) * rate * _PERIOD
    track.confidence = max(confidence, 0.0)


@subroutine
def follow(track: Record, spare: Record, sight: Sight, first: int, time: float) -> None:
    """One update, with the edge points from number `first` on."""
    rim, seen, on_trial = track.rim, track.evidence, not is_confirmed(track)
    # With too little of the rim in sight, a fit would follow whatever passes over it.
    is_fitted = on_trial or track.unseen == 0.0
    braking = _BRAKING + evidence.covered(seen) * (_COVERED_BRAKING - _BRAKING)
    depth = 1.0 + evidence.covered(seen) * (_COVERED_DEPTH - 1.0)
    rims.predict(rim, time, 0.0 if is_fitted else braking, depth, sight.size)
    points = sight.nearby[: _collect(sight, rim, first, 2 * _PERIOD)]
    if is_fitted and len(points):
        rims.correct(rim, points, seen.trust, 2)
    seen.in_view = mark_open(sight.blind_spot, read(rim.state), seen.open)
    evidence.gather(seen, rim, points, _PERIOD)
    if not is_fitted and track.confidence > 0.0 and round(track.age / _PERIOD) % 2:
        _look_again(track, spare, sight)
    track.age += _PERIOD
    track.unseen = 0.0 if evidence.shows_part(seen) else track.unseen + _PERIOD
    track.obscured = 0.0 if evidence.shows_half(seen) else track.obscured + _PERIOD
    track.is_whole = evidence.shows_whole(seen, rim)
    if track.confidence > 0.0:
        _judge(track)
    if track.is_whole:
        _credit(track, rims.speed_of(rim) * _PERIOD)
        rim.shade += 0.1 * (evidence.shade_of(seen) - rim.shade)
    track.lost = 0.0 if track.confidence else track.lost + _PERIOD
    is_over = track.lost > _LOST_SECONDS or (on_trial and track.obscured > _TRIAL_SECONDS)
    track.is_alive = _is_plausible(rim, sight.size) and not is_over


@inline
def take_over(heir: Record, old: Record) -> None:
    heir.confidence = max(heir.confidence, old.confidence)
    heir.proof, heir.intent = max(heir.proof, old.proof), max(heir.intent, old.intent)
    if old.age > heir.age:
        heir.age = old.age
        write(heir.origin, read(old.origin))
    old.is_alive = False
