"""Which seeds are for what, so that training cannot meet an evaluation episode."""

import numpy as np

from taugym.core.arrays import IntArray

FIRST_TUNING_SEED = 1_000_000  # evaluation uses the seeds below this
FIRST_TRAINING_SEED = 2**40
FIRST_DERIVED_SEED = 2**62
MAX_SEED = 2**63 - 1
MAX_RUN_SEED = 2**29


def training_seed(run_seed: int, done: int = 0) -> int:
    """The first episode seed of a training run, or the first after `done` steps of it."""
    return FIRST_TRAINING_SEED + run_seed * 2**32 + done


_FACTOR, _TERM = np.array(6364136223846793005), np.array(1442695040888963407)
_LOW_BITS, _MARK = np.array(FIRST_DERIVED_SEED - 1), np.array(FIRST_DERIVED_SEED)


def following(seeds: IntArray) -> IntArray:
    """The seeds of the episodes that come next when a reset names none."""
    # Knuth's linear congruential generator has full period modulo 2**62.
    return np.asarray((seeds * _FACTOR + _TERM) & _LOW_BITS | _MARK)
