"""What a robot knows of its own hand: where the commands that are on their way will take it."""

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, record_type
from taugym.core.timing import CONTROL_PERIOD
from taugym.jit.compiled import kernel, stack_array
from taugym.jit.vectors import read
from taugym.robots import arm

_KEPT, _SUBSTEPS = round(arm.MAX_DELAY / CONTROL_PERIOD) + 1, 10

COMMANDS = record_type(count=np.int64, velocities=(np.float64, (_KEPT, 3)))


@kernel
def remember(commands: Array, ids: IntArray, velocities: FloatArray) -> None:
    for row in range(len(ids)):
        own = commands[ids[row]]
        for axis in range(3):
            own.velocities[own.count % _KEPT, axis] = velocities[row, axis]
        own.count += 1


@kernel
def hands_ahead(commands: Array, ids: IntArray, limits: FloatArray, hands: FloatArray) -> None:
    """Move `hands` on by each one's delay, which is the first of its `limits`."""
    hand = stack_array(np.float64, 6)
    for row in range(len(ids)):
        own, delay = commands[ids[row]], limits[row, 0]
        for part in range(6):
            hand[part] = hands[row, part]
        for age in range(int(delay / CONTROL_PERIOD), -1, -1):
            seconds, step = min(delay - age * CONTROL_PERIOD, CONTROL_PERIOD), own.count - 1 - age
            wanted = read(own.velocities[step % _KEPT]) if step >= 0 else (0.0, 0.0, 0.0)
            for _ in range(_SUBSTEPS):
                arm.glide(hand, wanted, seconds / _SUBSTEPS)
        for part in range(6):
            hands[row, part] = hand[part]
