"""The sense-act cycle of thesis 5.1.1, for estimators that are wrong while the robot turns."""

from dataclasses import dataclass

import numpy as np

from taugym.controllers.laws import SingleWall, TauSwitching
from taugym.core.arrays import FloatArray, Observation, record_type
from taugym.core.camera import FIELD_OF_VIEW
from taugym.core.grid import COLUMNS, ROWS
from taugym.core.policy import BatchPolicy

_GRID = np.float64, (ROWS, COLUMNS)
_CYCLE = record_type(clock=np.float64, action=np.float64, tau=_GRID, known=_GRID, confidence=_GRID)
_SLACK = 1e-4  # seconds; sums of `dt` are inexact


@dataclass(frozen=True)
class SenseAct(BatchPolicy):
    """Drive straight while measuring, then steer blind, by Tau Balancing or Single Wall."""

    sense_time: float = 0.4
    act_time: float = 0.25
    distance: float = SingleWall.distance
    balancing_gain: float = 0.6
    wall_gain: float = 0.6
    fov: float = FIELD_OF_VIEW

    memory_size = _CYCLE.itemsize // 8

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        cycle = memory.view(_CYCLE)[:, 0]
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
            cycle["action"][deciding] = law.act(sensed, memory)[deciding, 0]
        memory[cycle["clock"] >= self.sense_time + self.act_time - _SLACK] = 0
        action: FloatArray = cycle["action"][:, None]
        return action
