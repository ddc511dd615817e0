"""Write a steering law, and set it against the published one on the same seeds."""

from dataclasses import dataclass

import numpy as np

import taugym
from taugym.controllers import Profile, SteeringLaw


@dataclass(frozen=True)
class TowardTheLongestView(SteeringLaw):
    """Steer for the columns that take longest to reach."""

    gain: float = 4.0

    def turn_rate(self, profile: Profile):
        weights = profile.tau**2
        leftward = np.linspace(1, -1, profile.tau.shape[1])
        return self.gain * (weights @ leftward) / weights.sum(axis=1)


results = taugym.compare(
    "TTTCorridor-v0",
    ["tau-balancing", TowardTheLongestView()],
    episodes=50,
    sweep={"layout": ["L", "clutter"]},
    out="runs/own-controller",
    overwrite=True,
)
print(results)
