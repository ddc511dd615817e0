"""Where the robot's own account puts the camera, and how far that may be off."""

import math

from taugym.core.arrays import Record
from taugym.jit.compiled import inline, subroutine
from taugym.jit.vectors import Vector, between, norm, read, scaled, write
from taugym.perception.parallax.rigid import (
    Pose,
    composed,
    outside,
    read_pose,
    relative,
    rotation,
    turn_of,
    write_pose,
)

_NOISE = 0.04  # m/s and rad/s, in each reading
_SWAY, _UNMEASURED = 0.1, 1.0  # rad/s of pitch and roll; of any turn that nothing measures
_POSE_TURN, _MOST_JITTER = 0.003, 0.03  # radians; metres
_SLIP = 0.02  # radians between the heading and the way of travel
_LEVER = 0.3  # metres from the middle of a turn to the camera, which the turn swings sideways


@inline
def forward(own: Record) -> Vector:
    """The robot's heading, in the camera's frame."""
    level = math.cos(own.yaw)
    return math.sin(own.yaw), -math.sin(own.pitch) * level, math.cos(own.pitch) * level


@inline
def _add_doubt(own: Record, turn: Vector, travel: Vector) -> None:
    for axis in range(3):
        own.variance[axis] += turn[axis] ** 2
        own.variance[3 + axis] += travel[axis] ** 2


@subroutine
def _step_by_poses(own: Record, motion: Record) -> Pose:
    step = relative(read_pose(own.last.pose), read_pose(motion.pose))
    velocity = scaled(step[1], 1 / motion.elapsed)
    change = norm(between(read(own.velocity), velocity)) * motion.elapsed
    own.jitter += (min(change, _MOST_JITTER) ** 2 - own.jitter) * 0.1
    write(own.velocity, velocity)
    first = own.anchor_age == 0  # given poses jitter more than they drift
    turn = _POSE_TURN * first + 0.05 * norm(turn_of(step[0]))
    travel = (0.001 + math.sqrt(own.jitter)) * first + 0.03 * norm(step[1])
    _add_doubt(own, (turn, turn, turn), (travel, travel, travel))
    return step


@subroutine
def _step_by_wheels(own: Record, motion: Record) -> Pose:
    seconds, travel = motion.elapsed, motion.speed * motion.elapsed
    if math.isnan(motion.turn_rate):
        turn, sway, slip = scaled(read(own.spin), seconds), _UNMEASURED * seconds, 5 * _SLIP
        swerve = sway
    else:
        up = 0.0, -math.cos(own.pitch), -math.sin(own.pitch)
        turn, slip = scaled(up, motion.turn_rate * seconds), _SLIP
        # Odometry that is late is off by as much as it changes.
        change = abs(motion.turn_rate - own.last.turn_rate) if own.last.turn_rate < math.inf else 0
        swerve = (_NOISE + 0.1 * abs(motion.turn_rate) + change) * seconds
        sway = _SWAY * seconds + norm(turn) * math.sqrt(own.pitch_variance)
    ahead = (_NOISE + abs(motion.speed - own.last.speed) / 2) * seconds + 0.02 * abs(travel)
    aside = 1e-4 + slip * abs(travel)
    _add_doubt(own, (sway, swerve, sway), (aside + _LEVER * norm(turn), aside, ahead))
    return rotation(turn), outside(rotation(scaled(turn, 0.5)), scaled(forward(own), travel))


@subroutine
def dead_reckon(own: Record, motion: Record, posed: bool) -> None:
    """Move the camera on from the anchor."""
    step = _step_by_poses(own, motion) if posed else _step_by_wheels(own, motion)
    write_pose(own.pose, composed(read_pose(own.pose), step))
    write_pose(own.odometry, composed(read_pose(own.odometry), step))
