"""A law for lanes between rows of plants, where τ Balancing would steer into every gap."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from taugym.controllers.fitting import DEFAULT_FOV, Law, Search
from taugym.controllers.regions import column_rays
from taugym.controllers.unknown import fill_unknown
from taugym.core.arrays import FloatArray, Observation
from taugym.core.grid import MIN_SPEED, RANGE

# The candidate lines, by how far left of the robot each passes and by its slope.
_OFFSETS, _SLOPES = (
    each.ravel().astype(np.float32)
    for each in np.meshgrid(np.linspace(-0.6, 0.6, 5), np.linspace(-0.6, 0.6, 13))
)
_BENDING = _SLOPES**2 + 0.3 * _OFFSETS**2
_LOOK_AHEAD, _SOFTNESS = 1.5, 0.1
# The rest is for an estimated grid.
_SKY, _OPEN_SIDES = 9.5, 2.4  # metres: to open space; to sides that are seen through
_NARROWING = 0.6  # of the clearance, for far plants
_HOLD, _SIDES_TIME, _SETTLING = 0.8, 4.0, 2.0  # seconds over which each is learned
_OFF_LANE, _OFF_CENTER = 3.5, 0.25  # costs of a line's squared slope from the lane, and offset


@dataclass(frozen=True)
class TauRows(Law):
    """Steer for the straight line that keeps furthest from everything above the horizon.

    Args:
        gain: rad/s for each radian to the line.
        clearance: Metres within which a plant counts against a line.
        turn_cost: For each squared unit of a line's slope. It carries the robot past gaps.
        fov: The camera's view, in radians; by default the environment's.
    """

    memory_size = 3
    gain: Annotated[float, Search(0.5, 5, published=1.5)] = 1.5
    clearance: Annotated[float, Search(0.25, 1, published=0.5)] = 0.5
    turn_cost: Annotated[float, Search(0.04, 1, published=0.2)] = 0.2
    fov: float = DEFAULT_FOV

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        speed = np.maximum(observation["velocity"][:, :1, None], MIN_SPEED)
        above = slice(observation["ttt"].shape[1] // 2)
        tau, confidence = observation["ttt"][:, above], observation["confidence"][:, above]
        filled, exact = fill_unknown(tau, speed.ravel()), self.embodiment.exact_grid
        # A cell's depth blends what fills a share of it with the open space round that. Only the
        # true grid's confidence gives that share.
        depth, share = (
            filled * speed,
            np.maximum(confidence if exact else confidence > 0, filled > tau),
        )
        plants = ((depth - (1.0 - share) * RANGE) / np.maximum(share, 1e-3)).clip(0.3, RANGE)
        bearing, _ = self._line(plants, share * (1 / plants - 1 / RANGE), self.clearance, _BENDING)
        if not exact:
            bearing = self._held_to_lane(bearing, depth, observation["velocity"][:, 1], memory)
        action: FloatArray = self.gain * bearing[:, None] / self.embodiment.robot.full_turn_rate
        return action

    def _held_to_lane(
        self, bearing: FloatArray, depth: FloatArray, turn_rate: FloatArray, memory: FloatArray
    ) -> FloatArray:
        """Where the sides can be seen through, trust far plants, and keep the lane's direction."""
        (slope, sides, age), period = memory.T, 1 / self.embodiment.rate
        age += period
        edge = depth.shape[2] // 6
        seen = np.minimum(depth[:, -1, :edge], depth[:, -1, -edge:]).mean(axis=1)
        sides += (seen - sides) * period / np.minimum(age, _SIDES_TIME)
        slope -= turn_rate * period
        off_lane = _OFF_LANE * np.minimum(age / _SETTLING, 1)[:, None]
        bending = off_lane * (_SLOPES - slope[:, None]) ** 2 + _OFF_CENTER * _OFFSETS**2
        weight = depth * (1 - depth / _SKY).clip(0)
        along, found = self._line(depth, weight, _NARROWING * self.clearance, bending)
        slope += (found - slope) * period / np.minimum(age, _HOLD)
        return np.where(sides > _OPEN_SIDES, along, bearing)

    def _line(
        self, depth: FloatArray, weight: FloatArray, clearance: float, bending: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The bearing to the best line, and its slope."""
        weight = weight.reshape(len(depth), -1, 1)
        weight /= weight.sum(axis=1, keepdims=True) + 1e-6
        rays = column_rays(self.fov, depth.shape[2], self.embodiment.camera_yaw)
        ahead, left = ((depth * ray).reshape(weight.shape) for ray in rays)
        apart = np.square((left - _OFFSETS - _SLOPES * ahead) / clearance)
        cost = (weight / (1 + apart * apart)).sum(axis=1) + self.turn_cost * bending
        excess = cost - cost.min(axis=1, keepdims=True)
        vote = np.exp(-excess / (_SOFTNESS * cost.mean(axis=1, keepdims=True) + 1e-6))
        vote /= vote.sum(axis=1, keepdims=True)
        slope, offset = ((vote * each).sum(axis=1) for each in (_SLOPES, _OFFSETS))
        return slope + offset / _LOOK_AHEAD, slope
