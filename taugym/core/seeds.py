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


def following(seeds: IntArray) -> IntArray:
    """The seeds of the episodes that come next when a reset names none."""
    # Knuth's linear congruential generator has full period modulo 2**62.
    stepped = seeds * np.int64(6364136223846793005) + np.int64(1442695040888963407)
    return stepped & (FIRST_DERIVED_SEED - 1) | FIRST_DERIVED_SEED
