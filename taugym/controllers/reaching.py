"""Policies that take the paddle: one goes where it is, and one where it will be."""

from dataclasses import dataclass

import numpy as np

from taugym.core import arm
from taugym.core.arrays import BoolArray, FloatArray, Observation
from taugym.core.eye import EYE
from taugym.core.policy import BatchPolicy
from taugym.core.robot import CONTROL_PERIOD

_PLACES, _COMMANDS = 24, 8  # of the paddle and to the hand, which the memory holds, newest first
_AGES = np.arange(_PLACES)[:, None] * CONTROL_PERIOD


def _length(vectors: FloatArray) -> FloatArray:
    lengths: FloatArray = np.sqrt((vectors**2).sum(axis=-1, keepdims=True)) + 1e-9
    return lengths


def _dot(first: FloatArray, second: FloatArray) -> FloatArray:
    products: FloatArray = (first * second).sum(axis=-1, keepdims=True)
    return products


def _push(kept: FloatArray, newest: FloatArray) -> None:
    kept[:, 1:], kept[:, 0] = kept[:, :-1].copy(), newest


@dataclass(frozen=True)
class Reactive(BatchPolicy):
    """Go to where the paddle was last seen, and grasp once it has come to rest in the hand."""

    memory_size = 3 * (_PLACES + _COMMANDS)
    action_size = 4
    gain: float = 5.0  # m/s for each metre to go
    berth: float = 0.1  # metres to stand aside from the way of a quick paddle
    quick: float = 0.4  # m/s of the paddle from which the hand stands aside
    shyness: float = 0.12  # metres inside its reach that the hand waits for a distant paddle
    closing: float = 2.0  # m/s more at which the two may close, for each metre between them
    grip: float = 0.03  # metres within which the hand closes
    stillness: float = 0.018  # metres that a held paddle may stray
    patience: float = 0.15  # metres; over the approach's top speed, how long it must be held
    antic: float = 1.5
    farw: float = 0.1
    q0: float = 0.25
    q1: float = 0.3
    touch: float = 0.3
    calm: float = 0.25
    lo: float = 0.11
    hi: float = 0.6
    ff: float = 0.1
    delay: float = 0.1  # of the commands, which it allows for

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        return paddle

    def _clear_of(self, goal: FloatArray, hand: FloatArray, places: FloatArray) -> FloatArray:
        """Within reach, and to the side of a paddle that will soon be too quick to meet."""
        paddle, out = places[:, 0], goal - arm.SHOULDER
        motion, earlier = (places[:, [0, 2]] - places[:, [2, 4]]).swapaxes(0, 1) / (
            2 * CONTROL_PERIOD
        )
        way, soon = (
            motion / _length(motion),
            _length(motion) + self.antic * (_length(motion) - _length(earlier)),
        )
        far = (_length(paddle - arm.SHOULDER) - arm.REACH - 0.02) / self.farw
        wary = np.maximum(far, (soon - self.q0) / self.q1).clip(0, 1)
        goal = arm.SHOULDER + out * np.minimum((arm.REACH - self.shyness * wary) / _length(out), 1)
        aside = hand - paddle - way * _dot(hand - paddle, way)
        aside /= _length(aside)
        haste = (soon / self.quick * 3 - 2).clip(0, 1) * (_dot(hand - paddle, way) > 0)
        cleared: FloatArray = goal + haste * aside * np.maximum(
            self.berth - _dot(goal - paddle, aside), 0
        )
        return cleared

    def _gently(
        self, velocity: FloatArray, hand: FloatArray, paddle: FloatArray, motion: FloatArray
    ) -> FloatArray:
        gap = paddle + motion * self.delay / 2 - hand
        way, allowed = (
            gap / _length(gap),
            self.touch + self.closing * np.maximum(_length(gap) - 0.06, 0),
        )
        velocity = velocity * np.minimum(arm.MAX_SPEED / _length(velocity), 1)
        velocity -= way * np.maximum(_dot(velocity - motion, way) - allowed, 0)
        gentle: FloatArray = velocity * np.minimum(arm.MAX_SPEED / _length(velocity), 1)
        return gentle

    def held_out(self, observation: Observation, places: FloatArray) -> BoolArray:
        """A feint turns straight back, though the slower it came, the longer that takes."""
        top_speed = _length(places[:, 3:] - places[:, :-3]).max(axis=1) / (3 * CONTROL_PERIOD)
        watched = _AGES <= (self.patience / top_speed).clip(self.lo, self.hi)[:, None]
        held: BoolArray = (_length(places - places[:, :1]) * watched).max(axis=1) < self.stillness
        return held

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        kept = memory.reshape(len(memory), -1, 3)
        places, commands = kept[:, :_PLACES], kept[:, _PLACES:]
        seen, paddle = observation["target"][:, 4:5] > 0, EYE.places(observation["target"])
        new = ~places[:, 0].any(axis=1)
        places[new] = paddle[new, None]
        _push(places, paddle * seen)
        motion = (places[:, 0] - places[:, 2]) / (2 * CONTROL_PERIOD)
        waiting = np.clip(self.delay / CONTROL_PERIOD - np.arange(_COMMANDS), 0, 1)[:, None]
        hand = observation["hand"][:, :3] + (commands * waiting).sum(axis=1) * CONTROL_PERIOD
        goal = self._clear_of(self.goal(observation, paddle, hand), hand, places)
        velocity = (
            self._gently(self.gain * (goal - hand) + self.ff * motion, hand, paddle, motion) * seen
        )
        close = (_length(paddle - hand) < self.grip) & (_length(commands[:, 0]) < self.calm)
        grasp = seen & close & self.held_out(observation, places)
        _push(commands, velocity)
        return np.hstack([velocity * ~grasp / arm.MAX_SPEED, grasp])


@dataclass(frozen=True)
class Intercept(Reactive):
    """Go to where the forecast has the paddle when the hand can be there, or where it turns."""

    lead: float = 0.1  # seconds to look ahead, beyond the delay and the hand's own journey
    run_out: float = 0.1  # seconds of travel past a forecast that ends too soon
    dwell: float = 0.4  # seconds for which a forecast must keep the paddle in the hand
    slow: float = 0.15  # m/s

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        forecast, rows = observation["forecast"], np.arange(len(paddle))
        places = EYE.places(forecast)
        due = forecast[..., 3:].cumsum(axis=1) - observation["target"][:, 5:, None]
        # A forecast starts at the last sample, so one that is overdue says that the paddle rests.
        needed = self.delay + self.lead + _length(places - hand[:, None]) / arm.MAX_SPEED
        coming = _dot(
            places[:, 2:3] - places[:, :1], np.diff(places, axis=1, prepend=paddle[:, None])
        )
        ends = (due >= needed) | (coming < 0)
        ends[:, :2] = (due >= needed)[:, :2]
        first = ends[..., 0].argmax(axis=1)
        before = np.concatenate([paddle[:, None], places], axis=1)[rows, first]
        pace = (places[:, -1] - places[:, -3]) / (due[:, -1] - due[:, -3] + 1e-3)
        meeting = np.where(ends.any(axis=1), before, places[:, -1] + self.run_out * pace)
        return np.where(observation["target"][:, 5:] > 0.12, paddle, meeting)

    def held_out(self, observation: Observation, places: FloatArray) -> BoolArray:
        """It need not wait to see a hold that the forecast foretells."""
        forecast = observation["forecast"]
        left = _length(EYE.places(forecast) - places[:, :1]) > self.grip
        stays = (forecast[..., 3:] * (left.cumsum(axis=1) == 0)).sum(axis=1)
        slow = _length(places[:, 0] - places[:, 2]) < self.slow * 2 * CONTROL_PERIOD
        held: BoolArray = (slow & (stays > self.dwell)) | super().held_out(observation, places)
        return held
