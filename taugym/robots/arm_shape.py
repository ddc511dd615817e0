"""The shape of the iCub's right forearm and open hand, which can hide the paddle from its eye."""

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.jit.compiled import inline, kernel
from taugym.jit.vectors import Axes, Vector, between, cross, joint_between, moved, read, unit, write
from taugym.robots.arm import SHOULDER

_UPPER_ARM, _ELBOW_TO_GRIP = 0.159, 0.242
_ELBOW_WAY = -0.3, -0.45, -1.0  # down and outward, as `arm.posture` has it

# From the grip, which is in the hollow of the hand: along the forearm, out of the palm, and
# toward the thumb. Each capsule is its start, its end and its radius.
FOREARM = [(-0.242, 0, 0, -0.15, -0.018, 0, 0.034), (-0.15, -0.018, 0, -0.1, -0.025, 0, 0.024)]
THUMB = [(-0.07, -0.015, 0.028, -0.05, 0.012, 0.045, 0.009)]
THUMB += [(-0.05, 0.012, 0.045, -0.022, 0.026, 0.045, 0.008)]
_MITTEN = [
    segment
    for up in (-0.023, 0, 0.023)
    for segment in (
        (-0.085, -0.025, up, 0.01, -0.022, up, 0.013),
        (0.01, -0.022, up, 0.04, -0.006, 1.1 * up, 0.01),
    )
]
_OUTLINE = np.array([*FOREARM, *THUMB, *_MITTEN])
OUTLINE_RADII = _OUTLINE[:, None, 6:] + 0.004  # metres, with a margin for a hand that lags


@inline
def elbow_and_axes(grip: Vector) -> tuple[Vector, Axes]:
    """The wrist is straight, and the palm faces inward, as for a handshake."""
    elbow = joint_between(SHOULDER, grip, _UPPER_ARM, _ELBOW_TO_GRIP, _ELBOW_WAY)
    along = unit(between(elbow, grip))
    inward = unit(cross((-0.5, 0.0, 1.0), along))  # steady for a raised forearm
    return elbow, (along, inward, cross(along, inward))


@inline
def from_grip(grip: Vector, axes: Axes, offset: Vector) -> Vector:
    return moved(moved(moved(grip, axes[0], offset[0]), axes[1], offset[1]), axes[2], offset[2])


@kernel
def _place_outlines(grips: FloatArray, ends: FloatArray) -> None:
    for row in range(len(grips)):
        grip = read(grips[row])
        axes = elbow_and_axes(grip)[1]
        for part in range(len(_OUTLINE)):
            for end in range(2):
                write(ends[row, part, end], from_grip(grip, axes, read(_OUTLINE[part, 3 * end :])))


def outlines(hands: FloatArray) -> FloatArray:
    """The (n, capsules, 2, 3) ends of capsules of `OUTLINE_RADII` round each of n arms."""
    ends = np.empty((len(hands), len(_OUTLINE), 2, 3))
    _place_outlines(hands[:, :3].astype(float, order="C"), ends)
    return ends
