"""The robot's own right arm and open hand, as its eye sees them."""

import numpy as np

from taugym.core.arrays import Record
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import uniform
from taugym.jit.vectors import Vector, between, moved, read, scaled
from taugym.robots import arm
from taugym.robots.arm_shape import FOREARM, THUMB, elbow_and_axes, from_grip
from taugym.sim.handover.layout import ROBOT_ARM, ROOT_HEIGHT, Label, Paint
from taugym.sim.worlds.build import place, place_limb
from taugym.sim.worlds.materials import paint, vary
from taugym.sim.worlds.model import GROUP_SIZE, Kind, World

_FIRST = ROBOT_ARM * GROUP_SIZE
_SHOULDER = arm.SHOULDER[0], arm.SHOULDER[1], arm.SHOULDER[2] + ROOT_HEIGHT
_UP = 0.0, 0.0, 1.0
_PALM, _PALM_HALF = (-0.055, -0.025, 0.0), (0.035, 0.012, 0.034)
_FINGERS = [
    segment
    for up, tip in ((0.026, 0.04), (0.009, 0.045), (-0.009, 0.04), (-0.026, 0.03))
    for segment in (
        (-0.02, -0.025, up, 0.01, -0.022, 1.1 * up, 0.0075),
        (0.01, -0.022, 1.1 * up, tip, -0.006, 1.2 * up, 0.007),
    )
]
_CAPSULES = np.array([*FOREARM, *THUMB, *_FINGERS])
_COVERED, _PARTS = 1 + len(FOREARM), 2 + len(_CAPSULES)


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


@subroutine
def pose_robot_arm(world: World, hand: Vector) -> None:
    """`hand` is from the robot's root."""
    elbow, axes = elbow_and_axes(hand)
    grip, elbow, inward = moved(hand, _UP, ROOT_HEIGHT), moved(elbow, _UP, ROOT_HEIGHT), axes[1]
    place_limb(world.shapes[_FIRST], _SHOULDER, elbow, 0.04, inward)
    for part in range(len(_CAPSULES)):
        capsule = _CAPSULES[part]
        start, end = (
            from_grip(grip, axes, read(capsule)),
            from_grip(grip, axes, read(capsule[3:])),
        )
        place_limb(world.shapes[_FIRST + 1 + part], start, end, capsule[6], inward)
    palm = from_grip(grip, axes, _PALM)
    place(world.shapes[_FIRST + _PARTS - 1], Kind.BOX.value, palm, axes, _PALM_HALF)
