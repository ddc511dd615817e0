"""Which of a handover world's shapes, materials and labels belong to what."""

from enum import IntEnum

from taugym.sim.worlds.model import GROUP_SIZE
from taugym.sim.worlds.office.finishes import WINDOW

ROOT_HEIGHT = 1.0  # the robot stands on a pedestal
WALKERS = 2

# The groups that move come first. `THINGS` has the paddle, the ball and what walkers carry.
GIVER, ROBOT_ARM, THINGS, FIRST_WALKER = range(4)
BLADE = THINGS * GROUP_SIZE  # then its handle, and the fist round that
BALL, FIRST_CARRIED = BLADE + 3, BLADE + 4
MOVING = (FIRST_WALKER + WALKERS) * GROUP_SIZE
SHAPES = MOVING + 16 * GROUP_SIZE


class Paint(IntEnum):
    """Rows of the material table, after an office's."""

    PADDLE = WINDOW + 1
    COVERS = WINDOW + 2  # of the robot's arm
    FINGERS = WINDOW + 3


class Label(IntEnum):
    GIVER = 1
    BLADE = 2
    ROBOT = 3
    DISTRACTOR = 4  # a round thing that moves
    WALKER = 5  # and the next ones
