"""How far the odometry and the camera can be trusted just now. It scales every confidence."""

import math

from taugym.core.arrays import Record
from taugym.core.grid import MIN_SPEED
from taugym.jit.compiled import inline, subroutine

_RECOVERY = 0.4  # seconds
_MISFIT = 60.0  # squared deviations of odometry, at which trust is halved
_STUCK, _REVERSE, _LEAST = 0.75, 0.8, 0.55


@inline
def is_stuck(own: Record, motion: Record) -> bool:
    """Whether the camera repeats a frame although the robot moves."""
    moves = abs(motion.speed) > MIN_SPEED / 2 or abs(motion.turn_rate) > 0.05
    return bool(motion.checksum == own.last.checksum and moves)


@subroutine
def update_trust(own: Record, motion: Record) -> None:
    """It falls at once, and comes back slowly. Only a stuck camera takes all of it."""
    if is_stuck(own, motion):
        own.trust *= _STUCK
        return
    exposure = abs(math.log((motion.brightness + 4) / (own.last.brightness + 4)))
    late = motion.elapsed / own.period - 1 if own.period else 0.0
    doubt = own.misfit / _MISFIT + 2 * max(exposure - 0.1, 0.0) + 0.2 * max(late - 0.3, 0.0)
    # Reversing, the rim of each frame is new, and the robot cannot see where it is going.
    wanted = max((_REVERSE if motion.speed < -MIN_SPEED / 2 else 1.0) / (1 + doubt), _LEAST)
    recovered = wanted + (own.trust - wanted) * math.exp(-motion.elapsed / _RECOVERY)
    own.trust = min(wanted, recovered)
    own.period = min(motion.elapsed, 1.02 * own.period) if own.period else motion.elapsed
