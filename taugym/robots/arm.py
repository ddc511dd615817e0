"""The iCub's right arm: where its joints are, and which angles put the hand somewhere.

Positions are metres from the robot's root, with x forward, y left and z up. The figures are those
of the iCubGazeboV2_5 model.
"""

import math

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, kernel, stack_array, subroutine
from taugym.jit.vectors import Vector, between, cross, dot, moved, read, scaled, write

MAX_SPEED, MAX_ACCELERATION = 0.5, 3.0  # of the hand, though a simulated one may be made quicker
MAX_JOINT_SPEED, MAX_DELAY = 3.0, 1.0
GENTLE_SPEED, GENTLE_JOINT_SPEED = 0.1, 0.5  # the defaults of a real arm
SHOULDER = 0.01062, -0.10939, 0.1748
FOLDED, REACH = 0.25, 0.395  # the least and the greatest distance from it to the hand
CHEST = 0.1  # the hand stays in front of this
REST = 0.25, -0.14, 0.0
GRASPING = 0.5  # the last part of an action closes the hand above this

JOINTS = (
    "r_shoulder_pitch",
    "r_shoulder_roll",
    "r_shoulder_yaw",
    "r_elbow",
    "r_wrist_prosup",
    "r_wrist_pitch",
    "r_wrist_yaw",
)
COUNT = len(JOINTS)
LOWEST = np.radians([-95.5, 0, -37, 15, -60, -80, -20])
HIGHEST = np.radians([10, 160.8, 80, 106, 60, 25, 25])
COMFORTABLE = np.radians([-30.0, 30, 10, 60, 0, 0, 0])
# With every angle at zero: a point on each joint's axis, that axis, and the middle of the fingers.
_PIVOTS = np.array(
    [
        [0.01347, -0.12002, 0.1748],
        [0.02198, -0.10635, 0.1748],
        [0.01062, -0.10939, 0.15171],
        [0.02562, -0.08689, 0.01574],
        [0.01062, -0.10939, -0.02006],
        [0.00817, -0.1094, -0.12656],
        [0.01062, -0.0899, -0.12656],
    ]
)
_SIN, _COS = math.sin(math.radians(15)), math.cos(math.radians(15))
_AXES = np.array(
    [[-_SIN, _COS, 0], [-_COS, -_SIN, 0], [0, 0, 1], [0, -1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]
)
GRIP = 0.00893, -0.08434, -0.22579
_DAMPING, _RELAXING, _LONGEST_STEP, _NUMBERS = 0.03, 0.01, 0.04, 3 * COUNT


@inline
def _turned(vector: Vector, axis: Vector, cos: float, sin: float) -> Vector:
    partly = moved(scaled(vector, cos), cross(axis, vector), sin)
    return moved(partly, axis, dot(axis, vector) * (1.0 - cos))


@subroutine
def _carried(point: Vector, angles: FloatArray, joints: int, effects: FloatArray) -> Vector:
    """Where the first `joints` joints take a point of the arm.

    `effects` gets how far each of them moves it by a radian, unless it is empty.
    """
    for joint in range(joints - 1, -1, -1):
        pivot, axis = read(_PIVOTS[joint]), read(_AXES[joint])
        cos, sin = math.cos(angles[joint]), math.sin(angles[joint])
        lever = _turned(between(pivot, point), axis, cos, sin)
        point = moved(pivot, lever, 1.0)
        if len(effects):
            write(effects[3 * joint :], cross(axis, lever))
            for later in range(3 * joint + 3, 3 * joints, 3):
                write(effects[later:], _turned(read(effects[later:]), axis, cos, sin))
    return point


@kernel
def hand_at(angles: FloatArray) -> Vector:
    return _carried(GRIP, angles, COUNT, angles[:0])


@kernel
def elbow_at(angles: FloatArray) -> Vector:
    return _carried((SHOULDER[0], SHOULDER[1], _PIVOTS[3, 2]), angles, 3, angles[:0])


@inline
def _solved(a: Vector, b: Vector, c: Vector, right: Vector) -> Vector:
    """By Cramer's rule, for a symmetric matrix with rows a, b and c."""
    parts = dot(right, cross(b, c)), dot(right, cross(c, a)), dot(right, cross(a, b))
    return scaled(parts, 1.0 / dot(a, cross(b, c)))


@inline
def _shortened(vector: Vector, longest: float) -> Vector:
    return scaled(vector, min(longest / (math.sqrt(dot(vector, vector)) + 1e-12), 1.0))


@inline
def _push(effects: FloatArray, error: Vector) -> Vector:
    """Each joint's damped least-squares step is its effect, dotted with this."""
    a, b, c = (_DAMPING**2, 0.0, 0.0), (0.0, _DAMPING**2, 0.0), (0.0, 0.0, _DAMPING**2)
    for joint in range(COUNT):
        effect = read(effects[3 * joint :])
        a, b = moved(a, effect, effect[0]), moved(b, effect, effect[1])
        c = moved(c, effect, effect[2])
    return _solved(a, b, c, error)


@inline
def _stop_at_limits(angles: FloatArray, effects: FloatArray, error: Vector) -> tuple[Vector, bool]:
    """Takes a joint that would pass a limit out of the problem. Returns the error that is left."""
    push = _push(effects, error)
    for joint in range(COUNT):
        effect = read(effects[3 * joint :])
        wanted = angles[joint] + dot(effect, push)
        allowed = min(max(wanted, LOWEST[joint]), HIGHEST[joint])
        if allowed != wanted:
            error, angles[joint] = moved(error, effect, angles[joint] - allowed), allowed
            write(effects[3 * joint :], (0.0, 0.0, 0.0))
            return error, True
    return error, False


@kernel
def reach_for(target: Vector, angles: FloatArray, rounds: int) -> None:
    """Move `angles` toward those that put the hand at `target`, by damped least squares.

    They stay within the joints' limits, and what freedom is left leans toward `COMFORTABLE`.
    """
    effects = stack_array(np.float64, _NUMBERS)  # of each joint on the hand
    for _ in range(rounds):
        for joint in range(COUNT):
            angles[joint] += _RELAXING * (COMFORTABLE[joint] - angles[joint])
        hand = _carried(GRIP, angles, COUNT, effects)
        error, stopped = _shortened(between(hand, target), _LONGEST_STEP), True
        while stopped:
            error, stopped = _stop_at_limits(angles, effects, error)
        push = _push(effects, error)
        for joint in range(COUNT):
            angles[joint] += dot(read(effects[3 * joint :]), push)


def posture(target: Vector) -> FloatArray:
    """Angles that put the hand at `target`, or as near as it comes."""
    angles = COMFORTABLE.copy()
    reach_for(target, angles, 60)
    return angles


@kernel
def step_along(
    targets: FloatArray, most: float, lowest: FloatArray, highest: FloatArray, path: FloatArray
) -> None:
    """As `steps_along`, into the rows of `path` after the first, which has the start."""
    for step in range(len(targets)):
        angles, wanted, largest = path[step], path[step + 1], 1e-12
        for joint in range(COUNT):
            wanted[joint] = angles[joint]
        reach_for(read(targets[step]), wanted, 2)
        for joint in range(COUNT):
            wanted[joint] = min(max(wanted[joint], lowest[joint]), highest[joint])
            largest = max(largest, abs(wanted[joint] - angles[joint]))
        share = min(most / largest, 1.0)
        for joint in range(COUNT):
            wanted[joint] = angles[joint] + share * (wanted[joint] - angles[joint])


def steps_along(
    targets: FloatArray,
    angles: FloatArray,
    most: float,
    lowest: FloatArray = LOWEST,
    highest: FloatArray = HIGHEST,
) -> FloatArray:
    """The angles after a step toward each of `targets`, in which none changes by over `most`."""
    path = np.empty((len(targets) + 1, COUNT))
    path[0] = angles
    targets, lowest, highest = map(np.ascontiguousarray, (targets, lowest, highest))
    step_along(targets, most, lowest, highest, path)
    return path[1:]


def joint_speed_for(hand_speed: float) -> float:
    """The joints' limit in rad/s, which falls with the hand's to that of a real arm."""
    speeds = (GENTLE_SPEED, MAX_SPEED), (GENTLE_JOINT_SPEED, MAX_JOINT_SPEED)
    return float(np.interp(hand_speed, *speeds))


def hand_commands(actions: FloatArray, hand_speed: FloatArray | float) -> FloatArray:
    """The hand's velocity in m/s, then the grasp. `hand_speed` is a number or a column."""
    commands = actions.clip(-1, 1)
    velocity = commands[:, :3]
    velocity *= hand_speed / np.sqrt(np.maximum(np.vecdot(velocity, velocity), 1))[:, None]
    return commands


@inline
def _approach(velocity: Vector, outward: Vector, room: float) -> Vector:
    """Slows a velocity toward a boundary, so that the hand can always stop before it."""
    fastest = math.sqrt(MAX_ACCELERATION * room) if room > 0.01 else room * 17.0
    fastest = max(fastest, -0.1 * math.sqrt(dot(velocity, velocity)))  # at rest, it stays at rest
    return moved(velocity, outward, min(fastest - dot(velocity, outward), 0.0))


@kernel
def glide(hand: FloatArray, wanted: Vector, seconds: float) -> None:
    """Move a hand (position, velocity) toward a velocity, within its acceleration and reach."""
    position, velocity = read(hand), read(hand[3:])
    out = between(SHOULDER, position)
    length = math.sqrt(dot(out, out)) + 1e-12
    wanted = _approach(wanted, (-1.0, 0.0, 0.0), position[0] - CHEST)
    wanted = _approach(wanted, scaled(out, -1.0 / length), length - FOLDED)
    wanted = _approach(wanted, scaled(out, 1.0 / length), REACH - length)
    change = _shortened(between(velocity, wanted), MAX_ACCELERATION * seconds)
    write(hand[3:], moved(velocity, change, 1.0))
    write(hand, moved(position, moved(velocity, change, 0.5), seconds))
