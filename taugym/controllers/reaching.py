"""Policies that take the paddle: one goes where it is, and one where it will be."""

from dataclasses import dataclass

import numpy as np

from taugym.core import arm
from taugym.core.arrays import BoolArray, FloatArray, Observation
from taugym.core.eye import EYE
from taugym.core.policy import BatchPolicy
from taugym.core.robot import CONTROL_PERIOD

_KEPT = 3  # earlier places of the paddle that the memory holds, before the earlier commands
_COMMANDS = 8


def _length(vectors: FloatArray) -> FloatArray:
    lengths: FloatArray = np.sqrt((vectors**2).sum(axis=-1, keepdims=True))
    return lengths


@dataclass(frozen=True)
class Reactive(BatchPolicy):
    """Go to where the paddle was last seen, and grasp once it has come to rest in the hand."""

    memory_size = 3 * (_KEPT + _COMMANDS)
    action_size = 4
    gain: float = 7.0  # m/s for each metre to go
    stillness: float = 0.1  # m/s below which the paddle counts as held out
    grip: float = 0.03  # metres within which the hand closes
    delay: float = 0.1  # of the commands, which it allows for

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        return paddle

    def _hand_after_delay(self, observation: Observation, commands: FloatArray) -> FloatArray:
        waiting = np.clip(self.delay / CONTROL_PERIOD - np.arange(_COMMANDS), 0, 1)[:, None]
        hand: FloatArray = observation["hand"][:, :3] + (commands * waiting).sum(1) * CONTROL_PERIOD
        return hand

    def _at_rest(self, paddle: FloatArray, earlier: FloatArray) -> BoolArray:
        """A feint turns straight back, so it never stays in one place this long."""
        strayed = _length(earlier - paddle[:, None]).max(axis=1)
        still: BoolArray = strayed < self.stillness * _KEPT * CONTROL_PERIOD
        return still

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        kept = memory.reshape(len(memory), -1, 3)
        earlier, commands = kept[:, :_KEPT], kept[:, _KEPT:]
        seen, paddle = observation["target"][:, 4:5] > 0, EYE.places(observation["target"])
        hand = self._hand_after_delay(observation, commands)
        velocity = self.gain * (self.goal(observation, paddle, hand) - hand) * seen
        velocity *= np.minimum(arm.MAX_SPEED / (_length(velocity) + 1e-9), 1)
        close = (_length(paddle - hand) < self.grip) & (_length(velocity) < 0.2)
        grasp = seen & close & self._at_rest(paddle, earlier)
        earlier[:] = np.concatenate([(paddle * seen)[:, None], earlier[:, :-1]], axis=1)
        commands[:] = np.concatenate([velocity[:, None], commands[:, :-1]], axis=1)
        return np.hstack([velocity / arm.MAX_SPEED, grasp])


@dataclass(frozen=True)
class Intercept(Reactive):
    """Go to the first point of the forecast that the hand can meet slowly and in time."""

    gentle: float = 0.15  # m/s of the paddle at which it may be met
    run_out: float = 0.2  # seconds of travel past a forecast that ends before the paddle slows

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        forecast, age = observation["forecast"], observation["target"][:, 5:6, None]
        places, rows = EYE.places(forecast), np.arange(len(paddle))
        times = forecast[..., 3:].cumsum(axis=1)
        # The path starts at the paddle, and leaves out what should have happened already.
        places = np.where(times > age, places, paddle[:, None])
        places = np.concatenate([paddle[:, None], places], axis=1)
        times = np.concatenate([0 * age, np.maximum(times - age, 0)], axis=1)
        waited = np.where(times[:, :1] == times[:, :-2], age, 0)
        velocities = (places[:, 2:] - places[:, :-2]) / (
            times[:, 2:] - times[:, :-2] + waited + 1e-3
        )
        ahead = np.where(times[:, 2:] > 0, _length(velocities), 0)
        spare = np.maximum(times[:, :-2] - self.delay, 0) * arm.MAX_SPEED
        late = np.maximum(_length(places[:, :-2] - hand[:, None]) - spare, 0)
        distance = _length(places - arm.SHOULDER)
        turned = distance[:, :-2] <= distance[:, 2:]  # from here on it goes away again
        meets = ((ahead < self.gentle) | turned)[..., 0]
        first = (meets / (1 + np.arange(meets.shape[1]) + 10 * late[..., 0])).argmax(axis=1)
        beyond = places[:, -1] + self.run_out * velocities[:, -1]
        return np.where(meets.any(axis=1, keepdims=True), places[rows, first], beyond)
