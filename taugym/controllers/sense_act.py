"""The sense-act cycle of thesis 5.1.1, for estimators that are wrong while the robot turns."""

import functools
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from taugym.controllers.fitting import DEFAULT_FOV, DefaultGain, Law, Search
from taugym.controllers.laws import SingleWall, TauSwitching
from taugym.core.arrays import FloatArray, Observation, record_type

_SLACK = 1e-4  # seconds; sums of `dt` are inexact


@functools.cache
def _cycle_type(shape: tuple[int, ...]) -> np.dtype[np.void]:
    grid = np.float64, shape
    return record_type(clock=np.float64, action=np.float64, tau=grid, known=grid, confidence=grid)


@dataclass(frozen=True)
class SenseAct(Law):
    """Drive straight while measuring, then steer blind, by Tau Balancing or Single Wall.

    Args:
        sense_time: Seconds of driving straight.
        act_time: Seconds of steering.
        distance: Metres from the camera to a single wall.
        balancing_gain: rad/s for each second of difference between the sides.
        wall_gain: rad/s for each second of error at a single wall.
        fov: The camera's view, in radians; by default the environment's.
    """

    needs = (*Law.needs, "dt")
    shorthands = TauSwitching.shorthands
    sense_time: float = 0.4
    act_time: float = 0.25
    distance: float = SingleWall.distance
    balancing_gain: Annotated[float, Search(0.1, 10, published=0.6)] = DefaultGain(1.84, least=0.6)
    wall_gain: Annotated[float, Search(0.1, 10, published=0.6)] = DefaultGain(0.81, least=0.6)
    fov: float = DEFAULT_FOV

    def blank_memory(self, observation: Observation) -> FloatArray:
        tau = observation["ttt"]
        return np.zeros((len(tau), _cycle_type(tau.shape[1:]).itemsize // 8))

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        cycle = memory.view(_cycle_type(observation["ttt"].shape[1:]))[:, 0]
        was_sensing = cycle["clock"] < self.sense_time - _SLACK
        cycle["clock"] += observation["dt"][:, 0]
        # In the first half of the phase, the frames that flow compares still span the last turn.
        settled = was_sensing & (cycle["clock"] > self.sense_time / 2 - _SLACK)
        tau, confidence = observation["ttt"][settled], observation["confidence"][settled]
        cycle["tau"][settled] += tau
        cycle["known"][settled] += tau > 0
        cycle["confidence"][settled] = np.maximum(cycle["confidence"][settled], confidence)

        deciding = was_sensing & (cycle["clock"] >= self.sense_time - _SLACK)
        if deciding.any():
            mean = cycle["tau"] / np.maximum(cycle["known"], 1)
            sensed = observation | {"ttt": mean, "confidence": cycle["confidence"]}
            law = TauSwitching(self.distance, self.balancing_gain, self.wall_gain, self.fov)
            vars(law)["embodiment"] = self.embodiment
            cycle["action"][deciding] = law.act(sensed, memory)[deciding, 0]
        memory[cycle["clock"] >= self.sense_time + self.act_time - _SLACK] = 0
        action: FloatArray = cycle["action"][:, None]
        return action
