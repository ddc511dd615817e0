"""Policies that take the paddle: one goes where it is, and one where it will be."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from taugym.controllers.fitting import Default, Law, Search
from taugym.core.arrays import BoolArray, FloatArray, Observation
from taugym.core.timing import CONTROL_PERIOD
from taugym.robots import arm
from taugym.robots.eye import EYE

_PLACES, _COMMANDS = 24, 20  # of the paddle and to the hand, which the memory holds, newest first
_AGES = np.arange(_PLACES)[:, None] * CONTROL_PERIOD
_MAX_FORECAST_AGE = 0.12  # seconds with no new sample, after which a forecast is out of date


def _length(vectors: FloatArray) -> FloatArray:
    lengths: FloatArray = np.sqrt((vectors**2).sum(axis=-1, keepdims=True)) + 1e-9
    return lengths


def _shortened(vectors: FloatArray, longest: FloatArray | float) -> FloatArray:
    shortened: FloatArray = vectors * np.minimum(longest / _length(vectors), 1)
    return shortened


def _speeds(places: FloatArray, steps: int) -> FloatArray:
    return _length(places[:, :-steps] - places[:, steps:]) / (steps * CONTROL_PERIOD)


def _push(kept: FloatArray, newest: FloatArray) -> None:
    kept[:, 1:], kept[:, 0] = kept[:, :-1].copy(), newest


@dataclass(frozen=True)
class Reactive(Law):
    """Go to where the paddle was last seen, and grasp once it has come to rest in the hand.

    Args:
        gain: m/s for each metre to go.
        standoff_distance: Metres that it stays inside its reach, for a far or fast paddle.
        standoff_speed: m/s at which the paddle counts as fast.
        prediction_time: Seconds for which the paddle's speed is extrapolated to judge that.
        grasp_distance: Metres within which the hand closes.
        grasp_speed: m/s of the hand, below which it may close.
        hold_tolerance: Metres that a paddle which is held out may stray.
        hold_distance: Metres; over the approach's top speed, the time for which it must be held.
        withdrawal_speed: m/s away from the robot, at which it is too late to grasp.
        delay: Seconds before a command takes effect; by default the environment's.
    """

    memory_size = 3 * (_PLACES + _COMMANDS)
    action_size = 4
    needs: ClassVar[tuple[str, ...]] = "target", "hand"
    gain: Annotated[float, Search(2.5, 7.5, published=4.3)] = 4.3
    standoff_distance: Annotated[float, Search(0.05, 0.16, published=0.095)] = 0.095
    standoff_speed: Annotated[float, Search(0.2, 0.55, published=0.33)] = 0.33
    prediction_time: Annotated[float, Search(0.08, 0.32, published=0.16)] = 0.16
    grasp_distance: Annotated[float, Search(0.025, 0.046, published=0.034)] = 0.034
    grasp_speed: Annotated[float, Search(0.15, 0.25, published=0.22)] = 0.22
    hold_tolerance: Annotated[float, Search(0.008, 0.018, published=0.012)] = 0.012
    hold_distance: Annotated[float, Search(0.09, 0.2, published=0.135)] = 0.135
    withdrawal_speed: Annotated[float, Search(0.02, 0.08, published=0.04)] = 0.04
    delay: float = Default(0.1)

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        """Where each hand should go, (n, 3) in metres.

        Args:
            observation: Of n robots.
            paddle: Where it was last seen, (n, 3) in metres.
            hand: Where it will be after the delay, likewise.
        """
        return paddle

    def _after_delay(self, hand: FloatArray, commands: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The hand's place and velocity once it has obeyed the commands that are on their way."""
        place, velocity = hand[:, :3], hand[:, 3:]
        for age in reversed(range(min(math.ceil(self.delay / CONTROL_PERIOD), _COMMANDS))):
            seconds = min(self.delay - age * CONTROL_PERIOD, CONTROL_PERIOD)
            change = _shortened(commands[:, age] - velocity, arm.MAX_ACCELERATION * seconds)
            place, velocity = place + (velocity + change / 2) * seconds, velocity + change
        return place, velocity

    def _held_back(self, goal: FloatArray, places: FloatArray) -> FloatArray:
        """At the edge of its reach, the hand would be hit by a paddle that comes on further."""
        now, _, earlier = _speeds(places[:, :5], 2).swapaxes(0, 1)
        soon = now + (now - earlier) * self.prediction_time / (2 * CONTROL_PERIOD)
        far = (_length(places[:, 0] - arm.SHOULDER) - arm.REACH - 0.02) / 0.045
        standoff_share = np.maximum(far, 1.7 * soon / self.standoff_speed - 0.7).clip(0, 1)
        return (
            _shortened(goal - arm.SHOULDER, arm.REACH - self.standoff_distance * standoff_share)
            + arm.SHOULDER
        )

    def _held_out(self, places: FloatArray) -> BoolArray:
        """A feint turns straight back, though the slower it came, the longer that takes."""
        watched = _AGES <= (
            self.hold_distance / _speeds(places, 3).max(axis=1, keepdims=True)
        ).clip(max=0.7)
        held: BoolArray = (_length(places - places[:, :1]) * watched).max(
            axis=1
        ) < self.hold_tolerance
        away = -np.diff(_length(places[:, :2] - arm.SHOULDER), axis=1)[:, 0] / CONTROL_PERIOD
        return held & (away < self.withdrawal_speed)

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        places, commands = np.split(memory.reshape(len(memory), -1, 3), [_PLACES], axis=1)
        seen, paddle = observation["target"][:, 4:5] > 0, EYE.places(observation["target"])
        new = ~places[:, 0].any(axis=1)
        places[new] = paddle[new, None]
        _push(places, paddle * seen)
        hand, hand_velocity = self._after_delay(observation["hand"], commands)
        goal = self._held_back(self.goal(observation, paddle, hand), places)
        in_hand = (_length(paddle - hand) < self.grasp_distance) & (
            _length(hand_velocity) < self.grasp_speed
        )
        grasp = seen & in_hand & self._held_out(places)
        velocity = _shortened(self.gain * (goal - hand), arm.MAX_SPEED) * (seen & ~grasp)
        _push(commands, velocity)
        return np.hstack([velocity / arm.MAX_SPEED, grasp])


@dataclass(frozen=True)
class Intercept(Reactive):
    """Go to where the forecast has the paddle when the hand can be there, or where it turns.

    Args:
        lead_time: Seconds to look ahead, beyond the delay and the hand's own journey.
        extrapolation_time: Seconds of travel past a forecast that ends too soon.
    """

    needs = (*Reactive.needs, "forecast")
    lead_time: Annotated[float, Search(0.03, 0.2, published=0.08)] = 0.08
    extrapolation_time: Annotated[float, Search(0.02, 0.12, published=0.05)] = 0.05

    def goal(self, observation: Observation, paddle: FloatArray, hand: FloatArray) -> FloatArray:
        forecast, age = observation["forecast"], observation["target"][:, 5:]
        path = np.concatenate([paddle[:, None], places := EYE.places(forecast)], axis=1)
        due = forecast[..., 3:].cumsum(axis=1) - age[:, None]
        in_time = (
            due >= self.delay + self.lead_time + _length(places - hand[:, None]) / arm.MAX_SPEED
        )
        turning = (np.diff(path, axis=1) * (path[:, 3:4] - path[:, 1:2])).sum(axis=2) < 0
        ends = in_time[..., 0] | (turning & (np.arange(places.shape[1]) > 1))
        velocity = (places[:, -1] - places[:, -3]) / (due[:, -1] - due[:, -3] + 1e-3)
        meeting = path[np.arange(len(path)), ends.argmax(axis=1)]
        meeting = np.where(
            ends.any(axis=1, keepdims=True),
            meeting,
            path[:, -1] + self.extrapolation_time * velocity,
        )
        return np.where(age > _MAX_FORECAST_AGE, paddle, meeting)


Intercept.__doc__ = str(Intercept.__doc__).rstrip() + str(Reactive.__doc__).partition("Args:")[2]
