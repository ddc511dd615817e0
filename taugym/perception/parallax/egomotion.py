"""The camera's pose from the anchor: a two-view bundle adjustment that odometry holds to scale."""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record
from taugym.jit.compiled import inline, stack_array, subroutine
from taugym.jit.vectors import Vector, between, dot, moved, norm, scaled, within
from taugym.perception.parallax.odometry import forward
from taugym.perception.parallax.rigid import (
    ORIGIN,
    Pose,
    composed,
    placed,
    read_pose,
    relative,
    rotation,
    turn_of,
    write_pose,
)
from taugym.perception.parallax.state import LEVELS, Lens, Workspace
from taugym.perception.parallax.tracks import track_patches

_ROW = 9  # the normal equations: six unknowns, the right side, and two that ask for variances
_ROOM = 6 * _ROW
_OUTLIER = 30.0, 8.0, 3.0  # squared deviations at which a track has half its weight, in each round
_SCALE_DOUBT = 0.1  # of a travel that is measured against well-known depths


@inline
def _add_track(sums: FloatArray, track: Record, back: Pose, outlier: float) -> None:
    """Its depth is fitted, and then eliminated. The unknowns move the camera in its own frame."""
    xx, xy, yy = track.information[0], track.information[1], track.information[2]
    x, y, z = placed(back, track.ray[0], track.ray[1], track.nearness)
    z = 1 / max(z, 0.1)
    x, y, shift = x * z, y * z, back[1]
    du, dv = (shift[0] - x * shift[2]) * z, (shift[1] - y * shift[2]) * z  # along the epipolar line
    fitted = track.nearness - track.expected
    u, v = track.x - x + du * fitted, track.y - y + dv * fitted
    a, b = xx * du + xy * dv, xy * du + yy * dv
    freedom = 1 / (a * du + b * dv + 1 / track.variance)
    nearness = track.expected + (a * u + b * v) * freedom
    track.nearness = max(nearness, 0.0)
    xx, xy, yy = xx - a * a * freedom, xy - a * b * freedom, yy - b * b * freedom
    weight = 1 / (1 + (xx * u * u + 2 * xy * u * v + yy * v * v) / outlier)
    near = track.nearness * z
    across = x * y, -1 - x * x, y, -near, 0.0, near * x, u
    down = 1 + y * y, -x * y, -x, 0.0, -near, near * y, v
    for row in range(6):
        a = weight * (across[row] * xx + down[row] * xy)
        b = weight * (across[row] * xy + down[row] * yy)
        for column in range(7):
            sums[row * _ROW + column] += a * across[column] + b * down[column]


@subroutine
def _solve(sums: FloatArray) -> None:
    """Gauss-Jordan, which leaves the answers in the right sides."""
    for pivot in range(6):
        scale = 1 / sums[pivot * _ROW + pivot]
        for column in range(_ROW):
            sums[pivot * _ROW + column] *= scale
        for row in range(6):
            factor = sums[row * _ROW + pivot] * (row != pivot)
            for column in range(_ROW):
                sums[row * _ROW + column] -= factor * sums[pivot * _ROW + column]


@inline
def _column(sums: FloatArray, first: int, column: int) -> Vector:
    at = first * _ROW + column
    return sums[at], sums[at + _ROW], sums[at + 2 * _ROW]


@subroutine
def _improve(
    own: Record, tracks: Array, pose: Pose, way: Vector, outlier: float, posed: bool
) -> tuple[Pose, float, float]:
    """One Gauss-Newton step. Also returns the variances of the travel and of the height."""
    sums, back = stack_array(np.float64, _ROOM), relative(pose, ORIGIN)
    for at in range(_ROOM):
        sums[at] = 0.0
    for track in tracks:
        _add_track(sums, track, back, outlier)
    wanted = relative(pose, read_pose(own.odometry))
    turn, travel, way = turn_of(wanted[0]), norm(read_pose(own.odometry)[1]), within(pose[0], way)
    # Odometry holds the direction of travel here, but hardly its length, which is weighed later.
    loose = 1 / (0.02 + 2 * travel) ** 2
    for row in range(3):
        sums[row * _ROW + row] += 1 / own.variance[row]
        sums[row * _ROW + 6] += turn[row] / own.variance[row]
        sums[(3 + row) * _ROW + 7], sums[(3 + row) * _ROW + 8] = way[row], row == 1
        for column in range(3):
            weight = loose * way[row] * way[column]
            for axis in range(3):
                variance = own.variance[3 + axis if posed else 3 + axis % 2]
                variance += own.pitch_variance * travel**2 * (axis > 0 and not posed)
                across = ((row == axis) - way[row] * way[axis]) / variance
                weight += across * ((column == axis) - way[column] * way[axis])
            sums[(3 + row) * _ROW + 3 + column] += weight
            sums[(3 + row) * _ROW + 6] += weight * wanted[1][column]
    _solve(sums)
    step = rotation(_column(sums, 0, 6)), _column(sums, 3, 6)
    return composed(pose, step), dot(way, _column(sums, 3, 7)), sums[4 * _ROW + 8]


@inline
def learn_pitch(own: Record, pose: Pose, variance: float) -> None:
    """The camera is pitched by as much as its way of travel lies above its axis."""
    reckoned = read_pose(own.odometry)[1]
    travel = dot(reckoned, forward(own))
    prior = own.variance[4] + own.pitch_variance * travel**2
    if abs(travel) > 1e-3 and dot(pose[1], reckoned) > 0.25 * travel**2:
        found = scaled(pose[1], norm(reckoned) / norm(pose[1]))
        above = 0.0, -math.cos(own.pitch), -math.sin(own.pitch)
        share = own.pitch_variance * travel**2 / prior
        own.pitch += share * dot(between(reckoned, found), above) / travel
        own.pitch_variance *= 1 - 0.5 * share * max(1 - variance / prior, 0.0)
        own.pitch_variance += 1e-5


@subroutine
def locate(
    own: Record, work: Workspace, anchor: FloatArray, evidence: FloatArray, lens: Lens, posed: bool
) -> tuple[float, float]:
    """Correct the pose by the frames. Returns odometry's misfit in deviations², and a variance."""
    pose, reckoned = read_pose(own.pose), read_pose(own.odometry)
    travel, variance, height_variance = norm(reckoned[1]), 0.0, 0.0
    way = scaled(reckoned[1], 1 / travel) if travel > 1e-6 else forward(own)
    for level in range(LEVELS - 1, -1, -1):
        back = relative(pose, ORIGIN)
        count = track_patches(work, anchor, evidence, own.nearness, level, lens, back)
        for outlier in _OUTLIER:
            found = _improve(own, work.tracks[:count], pose, way, outlier, posed)
            pose, variance, height_variance = found
    seen = dot(pose[1], way)
    doubt = _SCALE_DOUBT + 3 * max(1 - own.known / 0.3, 0.0)
    variance = 4 * variance + (seen * doubt) ** 2
    length = travel + (seen - travel) * own.variance[5] / (own.variance[5] + variance)
    # A travel that the frames hardly show has no direction of its own to stretch.
    stretch = min(max(length / seen, 0.0), 4.0) if seen > 1e-4 else 1.0
    position = moved(scaled(pose[1], stretch), way, length - seen * stretch)
    write_pose(own.pose, (pose[0], position))
    turn = turn_of(relative(reckoned, pose)[0])
    misfit = (seen - travel) ** 2 / (own.variance[5] + variance)
    for axis in range(3):
        misfit += turn[axis] ** 2 / own.variance[axis]
    return misfit, height_variance
