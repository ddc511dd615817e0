"""Whether a rim is there: each sector must fire the pixels that its motion sweeps over."""

import math

import numpy as np

from taugym.core.arrays import Array, Record, record_type
from taugym.jit.compiled import inline, subroutine
from taugym.perception.tracking import rim as rims
from taugym.perception.tracking.rim import OVAL_COS, OVAL_SIN, RADIUS
from taugym.robots.blind_spot import SECTOR_COS, SECTOR_SIN, SECTORS

_MEMORY_PIXELS = 4.0  # evidence fades over this much travel,
_MEMORY_SECONDS = 0.125  # or over this time
_LEAST_YIELD = 0.3  # points for each pixel swept, in a sector that is seen
_LEAST_POINTS = 0.75

_JUST_SECONDS = 0.012  # a second, brief memory notices at once that a quick rim has gone
_SILENT_YIELD = 0.14
_SILENT_POINTS = 1.0

_CLUTTER_DEPTH = 4.0  # tolerances inside the rim
_OUTSIDE_CLUTTER = 0.5  # what a point outside it counts for
_DISTRUST = 1.6  # found points that one of clutter cancels
_TRUST_BASE = 1.8  # points with which every sector is credited

_COVER_SECONDS = 0.4
_COVER_LEVEL = 0.17  # of `cover`, at which a disc counts as half covered
_HIDDEN_COVER = 0.6  # that of a rim which is all in the blind spot

# Each degree of sight needs so many sectors, with such a share of the sweep. Clutter costs points,
# and a blind spot brings relief, except in the whole rim that alone can confirm a track.
_WHOLE_SECTORS = 9.5
_WHOLE_SHARE = 0.75
_MOST_STRAYS = 0.3  # for each point found
_MOST_OVAL = 3.0  # times the usual
_HALF_SECTORS = 8.5
_HALF_SHARE = 0.55
_HALF_COST = 0.3
_HALF_RELIEF = 0.9
_PART_SECTORS = 3.9
_PART_SHARE = 0.3
_PART_COST = 0.3
_PART_RELIEF = 0.35
_ARC_SECTORS = 3.9
_ARC_COST = 0.55

_BY_SECTOR = np.float64, SECTORS
EVIDENCE = record_type(
    swept=_BY_SECTOR,  # pixels
    found=_BY_SECTOR,  # points on the rim
    contrast=_BY_SECTOR,  # those of a bright disc, less those of a dark one
    strays=_BY_SECTOR,  # points on the disc's face, which is plain unless something covers it
    clutter=_BY_SECTOR,  # points near the rim that are not of it
    open=_BY_SECTOR,  # 0 in the blind spot, and else 1
    in_view=np.float64,  # the mean of that
    cover=np.float64,  # edge points on the face lately, for each of its pixels
    just_swept=np.float64,
    just_found=np.float64,
    trust=_BY_SECTOR,  # the weight in a fit
)


@subroutine
def fade(evidence: Record, kept: float) -> None:
    for sector in range(SECTORS):
        evidence.swept[sector] *= kept
        evidence.found[sector] *= kept
        evidence.contrast[sector] *= kept
        evidence.strays[sector] *= kept
        evidence.clutter[sector] *= kept
        found = evidence.found[sector] + _TRUST_BASE
        evidence.trust[sector] = found**2 / (found**2 + (_DISTRUST * evidence.clutter[sector]) ** 2)


@subroutine
def gather(evidence: Record, rim: Record, points: Array, seconds: float) -> None:
    """Add what the points of the last `seconds` say."""
    tolerance, arc = rims.tolerance_of(rim), math.tau * rim.state[RADIUS] / SECTORS
    fade(evidence, math.exp(-seconds * (rims.speed_of(rim) / _MEMORY_PIXELS + 1 / _MEMORY_SECONDS)))
    kept = math.exp(-seconds / _JUST_SECONDS)
    evidence.just_swept, evidence.just_found = (
        kept * evidence.just_swept,
        kept * evidence.just_found,
    )
    for sector in range(SECTORS):
        outward = (
            rims.outward_speed(rim, SECTOR_COS[sector], SECTOR_SIN[sector]) * evidence.open[sector]
        )
        evidence.swept[sector] += abs(outward) * seconds * arc
        evidence.just_swept += abs(outward) * seconds * arc
    evidence.cover *= math.exp(-seconds / _COVER_SECONDS)
    for point in points:
        miss, x, y = rims.locate(rim, point)
        sector = rims.sector_of(x, y)
        if abs(miss) < tolerance and rims.lies_along(point, x, y):
            advances = rims.outward_speed(rim, x, y) > 0.0
            evidence.just_found += 1.0
            evidence.found[sector] += rims.agreement(rim, point, x, y)
            evidence.contrast[sector] += point.polarity if advances else -point.polarity
        else:
            if miss < -tolerance:
                evidence.strays[sector] += 1.0
                evidence.cover += (point.normal_x != 0 or point.normal_y != 0) / (
                    math.pi * rim.state[RADIUS] ** 2
                )
            if miss > -_CLUTTER_DEPTH * tolerance:
                evidence.clutter[sector] += 1.0 if miss < -tolerance else _OUTSIDE_CLUTTER


@subroutine
def covers(
    evidence: Record, points: Array, stray_cost: float, sectors: float, share: float
) -> bool:
    """Whether so many sectors have enough `points`, and they make up this share of the sweep."""
    count, seen, swept = 0, 0.0, 0.0
    for sector in range(SECTORS):
        swept += evidence.swept[sector]
        needed = max(_LEAST_YIELD * evidence.swept[sector], _LEAST_POINTS)
        if abs(points[sector]) > needed + stray_cost * evidence.clutter[sector]:
            count, seen = count + 1, seen + evidence.swept[sector]
    return count >= sectors and seen > share * swept


@inline
def shows_part(evidence: Record) -> bool:
    if evidence.just_found + _SILENT_POINTS < _SILENT_YIELD * evidence.just_swept * (
        1.0 - covered(evidence)
    ):
        return False
    return covers(
        evidence,
        evidence.found,
        _PART_COST,
        _fewer(evidence, _PART_SECTORS, _PART_RELIEF),
        _PART_SHARE * (1.0 - covered(evidence)),
    )


@inline
def covered(evidence: Record) -> float:
    """From 0 to 1, how much it seems that something is in front of the disc."""
    cover = evidence.cover + _HIDDEN_COVER * (1.0 - evidence.in_view)
    return float(cover**2 / (cover**2 + _COVER_LEVEL**2))


@inline
def _fewer(evidence: Record, sectors: float, relief: float) -> float:
    """Less is asked of a rim that is partly in the blind spot."""
    return float(sectors * (1.0 - relief * min(1.0 - evidence.in_view, 0.6)))


@inline
def shade_of(evidence: Record) -> float:
    contrast, found = 0.0, 1e-9
    for sector in range(SECTORS):
        contrast, found = (
            contrast + evidence.contrast[sector],
            found + abs(evidence.contrast[sector]),
        )
    return contrast / found


@subroutine
def shows_whole(evidence: Record, rim: Record) -> bool:
    """A round rim with a plain face, and with one polarity ahead and the other behind."""
    found = strays = 0.0
    for sector in range(SECTORS):
        found, strays = found + evidence.found[sector], strays + evidence.strays[sector]
    return (
        strays < _MOST_STRAYS * found
        and math.hypot(rim.state[OVAL_COS], rim.state[OVAL_SIN]) < _MOST_OVAL * rims.usual_oval(rim)
        and covers(evidence, evidence.contrast, 0.0, _WHOLE_SECTORS, _WHOLE_SHARE)
    )


@inline
def shows_arc(evidence: Record) -> bool:
    return covers(
        evidence, evidence.found, _ARC_COST, _fewer(evidence, _ARC_SECTORS, _PART_RELIEF), 0.0
    )


@inline
def shows_half(evidence: Record) -> bool:
    return covers(
        evidence,
        evidence.contrast,
        _HALF_COST,
        _fewer(evidence, _HALF_SECTORS, _HALF_RELIEF),
        _HALF_SHARE,
    )
