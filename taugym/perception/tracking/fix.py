"""What a tracker reports."""

import numpy as np

from taugym.core.arrays import record_type

PERIOD_US = 5_000  # from one fix to the next
CONFIDENT = 0.5  # below this confidence the paddle is in doubt, and no arm may move

FIX = record_type(
    t=np.float64, x=np.float64, y=np.float64, radius=np.float64, confidence=np.float64
)
