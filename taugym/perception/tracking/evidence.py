"""Whether a rim is there: each sector must fire the pixels that its motion sweeps over."""

import math

import numpy as np

from taugym.core.arrays import Array, Record, record_type
from taugym.jit.compiled import inline, subroutine
from taugym.perception.tracking import rim as rims
from taugym.perception.tracking.rim import RADIUS, SECTORS

_ANGLES = (np.arange(SECTORS) + 0.5) * math.tau / SECTORS
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)
_MEMORY_PIXELS, _MEMORY_SECONDS = 4.0, 0.15
_LEAST_YIELD, _LEAST_POINTS = 0.3, 0.8  # of a sector that is seen: for each pixel swept, and in all

EVIDENCE = record_type(
    swept=(np.float64, SECTORS),  # pixels
    found=(np.float64, SECTORS),  # points on the rim
    contrast=(np.float64, SECTORS),  # those of a bright disc, less those of a dark one
    strays=np.float64,  # points on the disc that are not its rim's
)


@inline
def fade(evidence: Record, kept: float) -> None:
    for sector in range(SECTORS):
        evidence.swept[sector] *= kept
        evidence.found[sector] *= kept
        evidence.contrast[sector] *= kept
    evidence.strays *= kept


@subroutine
def gather(evidence: Record, rim: Record, points: Array, seconds: float) -> None:
    """Add what the points of the last `seconds` say."""
    tolerance, arc = rims.tolerance_of(rim), math.tau * rim.state[RADIUS] / SECTORS
    fade(evidence, math.exp(-seconds * (rims.speed_of(rim) / _MEMORY_PIXELS + 1 / _MEMORY_SECONDS)))
    for sector in range(SECTORS):
        outward = rims.outward_speed(rim, _COS[sector], _SIN[sector])
        evidence.swept[sector] += abs(outward) * seconds * arc
    for point in points:
        miss, x, y = rims.locate(rim, point)
        if abs(miss) < tolerance and rims.lies_along(point, x, y):
            sector, advances = rims.sector_of(x, y), rims.outward_speed(rim, x, y) > 0.0
            evidence.found[sector] += 1.0
            evidence.contrast[sector] += point.polarity if advances else -point.polarity
        elif miss < -tolerance:
            evidence.strays += 1.0


@subroutine
def coverage(evidence: Record, points: Array) -> tuple[int, float]:
    """The count of sectors with enough `points`, and their share of the area swept."""
    count, seen, swept = 0, 0.0, 1e-9
    for sector in range(SECTORS):
        swept += evidence.swept[sector]
        if abs(points[sector]) > max(_LEAST_YIELD * evidence.swept[sector], _LEAST_POINTS):
            count, seen = count + 1, seen + evidence.swept[sector]
    return count, seen / swept


@inline
def total(sectors: Array) -> float:
    found = 0.0
    for each in sectors:
        found += each
    return found
