"""What a tracker reports."""

import numpy as np

from taugym.core.arrays import record_type
from taugym.robots.eye import CONFIDENT as CONFIDENT  # controllers need it too, a layer apart

PERIOD_US = 5_000  # from one fix to the next

FIX = record_type(
    t=np.float64, x=np.float64, y=np.float64, radius=np.float64, confidence=np.float64
)
