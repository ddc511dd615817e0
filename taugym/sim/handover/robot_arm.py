"""The robot's own right arm and open hand, as its eye sees them."""

import numpy as np

from taugym.core.arrays import Record
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import uniform
from taugym.jit.vectors import Axes, Vector, between, cross, moved, read, scaled, unit
from taugym.robots import arm
from taugym.sim.handover.layout import ROBOT_ARM, ROOT_HEIGHT, Label, Paint
from taugym.sim.worlds.build import joint_between, place, place_limb
from taugym.sim.worlds.materials import paint, vary
from taugym.sim.worlds.model import GROUP_SIZE, Kind, World

_FIRST, _UP = ROBOT_ARM * GROUP_SIZE, (0.0, 0.0, 1.0)
_SHOULDER = arm.SHOULDER[0], arm.SHOULDER[1], arm.SHOULDER[2] + ROOT_HEIGHT
_UPPER_ARM, _ELBOW_TO_GRIP = 0.159, 0.242
_ELBOW_WAY = -0.3, -0.45, -1.0  # down and outward, as `arm.posture` has it

# From the grip, which is in the hollow of the hand: along the forearm, out of the palm, and
# toward the thumb. Each capsule is its start, its end and its radius.
_PALM, _PALM_HALF = (-0.055, -0.025, 0.0), (0.035, 0.012, 0.034)
_FOREARM = [(-0.242, 0, 0, -0.15, -0.018, 0, 0.034), (-0.15, -0.018, 0, -0.1, -0.025, 0, 0.024)]
_THUMB = [(-0.07, -0.015, 0.028, -0.05, 0.012, 0.045, 0.009)]
_THUMB += [(-0.05, 0.012, 0.045, -0.022, 0.026, 0.045, 0.008)]
_FINGERS = [
    segment
    for up, tip in ((0.026, 0.04), (0.009, 0.045), (-0.009, 0.04), (-0.026, 0.03))
    for segment in (
        (-0.02, -0.025, up, 0.01, -0.022, 1.1 * up, 0.0075),
        (0.01, -0.022, 1.1 * up, tip, -0.006, 1.2 * up, 0.007),
    )
]
_CAPSULES = np.array([*_FOREARM, *_THUMB, *_FINGERS])
_COVERED, _PARTS = 1 + len(_FOREARM), 2 + len(_CAPSULES)


@subroutine
def draw_robot_arm(world: World) -> None:
    rng = world.rng
    for row, low, high in ((Paint.COVERS.value, 0.45, 0.85), (Paint.FINGERS.value, 0.12, 0.55)):
        color = scaled(vary(rng, (1.0, 1.0, 1.0), 0.03), uniform(rng, low, high))
        paint(rng, world.materials[row], color, 0.0, 1.0)
    for part in range(_PARTS):
        shape = world.shapes[_FIRST + part]
        shape.surface = Paint.COVERS.value if part < _COVERED else Paint.FINGERS.value
        shape.label = Label.ROBOT.value


@inline
def hand_at(robot: Record, time: float) -> Vector:
    """Between the substeps of the robot's last step. Outside that step, it is at an end of it."""
    count = len(robot.hand)
    at = min(max((time / CONTROL_PERIOD - robot.steps + 1.0) * count - 1.0, -1.0), count - 1.0)
    substep = min(max(int(at), 0), count - 2)
    place = read(robot.hand[substep])
    return moved(place, between(place, read(robot.hand[substep + 1])), at - substep)


@inline
def _from_grip(grip: Vector, axes: Axes, offset: Vector) -> Vector:
    return moved(moved(moved(grip, axes[0], offset[0]), axes[1], offset[1]), axes[2], offset[2])


@subroutine
def pose_robot_arm(world: World, grip: Vector) -> None:
    """The wrist is straight, and the palm faces inward, as for a handshake."""
    elbow = joint_between(_SHOULDER, grip, _UPPER_ARM, _ELBOW_TO_GRIP, _ELBOW_WAY)
    along = unit(between(elbow, grip))
    inward = unit(cross(moved(_UP, (1.0, 0.0, 0.0), -0.5), along))  # steady for a raised forearm
    axes = along, inward, cross(along, inward)
    place_limb(world.shapes[_FIRST], _SHOULDER, elbow, 0.04, inward)
    for part in range(len(_CAPSULES)):
        capsule = _CAPSULES[part]
        start, end = (
            _from_grip(grip, axes, read(capsule)),
            _from_grip(grip, axes, read(capsule[3:])),
        )
        place_limb(world.shapes[_FIRST + 1 + part], start, end, capsule[6], inward)
    palm = _from_grip(grip, axes, _PALM)
    place(world.shapes[_FIRST + _PARTS - 1], Kind.BOX.value, palm, axes, _PALM_HALF)
