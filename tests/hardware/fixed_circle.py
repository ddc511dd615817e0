"""Stands in for the tracker, so that an arm's tests need no scene."""

import numpy as np

from taugym.perception.tracking.fix import FIX


class FixedCircle:
    def __init__(self, confidence):
        self._fix = np.zeros((1, 1), FIX)
        for name, value in {"x": 150, "y": 120, "radius": 20, "confidence": confidence}.items():
            self._fix[name] = value

    def fixes(self, ids, reading):
        self._fix["t"] += 0.05
        return self._fix, np.ones(1, int)
