"""Policies that take the paddle: one goes where it is, and one where it will be."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from taugym.controllers.fitting import Law, Search
from taugym.controllers.forecast_path import ForecastPath
from taugym.core.arrays import BoolArray, FloatArray, Observation
from taugym.core.timing import CONTROL_PERIOD
from taugym.robots import arm
from taugym.robots.eye import CONFIDENT, EYE

_PLACES = 24  # of the paddle, which the memory holds, newest first
_AGES = np.arange(_PLACES)[:, None] * CONTROL_PERIOD
_SPAN = 4  # steps over which the paddle's velocity is measured
_AHEAD = np.linspace(0, 1.4, 15)  # seconds past the lead time, at which a meeting is sought
_SLOPE = np.array([-0.06, 0, 0.06])  # seconds round a time, for the forecast's velocity then


def _length(vectors: FloatArray) -> FloatArray:
    lengths: FloatArray = np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9
    return lengths


def _unit(vectors: FloatArray) -> FloatArray:
    return vectors / _length(vectors)


def _shortened(vectors: FloatArray, longest: FloatArray | float) -> FloatArray:
    shortened: FloatArray = vectors * np.minimum(longest / _length(vectors), 1)
    return shortened


def _speeds(places: FloatArray, steps: int) -> FloatArray:
    return _length(places[:, :-steps] - places[:, steps:]) / (steps * CONTROL_PERIOD)


class Seen(NamedTuple):
    """What a law knows of n robots, in metres and seconds."""

    observation: Observation
    places: FloatArray  # (n, steps, 3) of the paddle, newest first
    hand: FloatArray  # (n, 3) after the delay
    delay: FloatArray  # (n, 1)
    hand_speed: FloatArray  # (n, 1)


class Plan(NamedTuple):
    """What a law expects of each paddle once the delay is over."""

    place: FloatArray
    velocity: FloatArray
    held: BoolArray  # whether it will be resting there, and not turning back
    goal: FloatArray  # for the hand, if the paddle is being offered
    meeting: FloatArray  # likewise, if it is being carried past


@dataclass(frozen=True)
class _Reaching(Law):
    """A paddle that has rested lately is being offered, and any other is being carried past.

    Args:
        gain: m/s for each metre to go to an offered paddle.
        standoff_distance: Metres that it stays inside its reach, for a far or fast paddle.
        sidestep: Metres that it keeps to one side of a fast paddle.
        standoff_speed: m/s at which the paddle counts as fast.
        prediction_time: Seconds for which the paddle's speed is extrapolated to judge that.
        grasp_distance: Metres within which the hand closes on an offered paddle.
        grasp_speed: m/s between the hand and it, below which the hand may close.
        hold_tolerance: Metres that a paddle which is held out may stray.
        hold_distance: Metres; over the approach's top speed, the time for which it must be held.
        withdrawal_speed: m/s away from the robot, at which it is too late to grasp.
        rest_speed: m/s below which the paddle is resting.
        rest_time: Seconds after a rest for which it counts as being offered.
        carry_gain: m/s for each metre to go to a paddle that is carried past.
        carry_distance: Metres within which the hand closes on one.
        carry_slip: m/s between the hand and it, below which the hand may close.
        delay: Seconds before a command takes effect; by default the observation's.
    """

    memory_size = 3 * _PLACES + 2
    action_size = 4
    needs: ClassVar[tuple[str, ...]] = "target", "hand_ahead", "limits"
    gain: Annotated[float, Search(2.5, 9)] = 5.0
    standoff_distance: Annotated[float, Search(0.02, 0.16)] = 0.089
    sidestep: Annotated[float, Search(0.01, 0.12)] = 0.033
    standoff_speed: Annotated[float, Search(0.2, 0.55)] = 0.36
    prediction_time: Annotated[float, Search(0.04, 0.25)] = 0.092
    grasp_distance: Annotated[float, Search(0.022, 0.05)] = 0.032
    grasp_speed: Annotated[float, Search(0.15, 0.25)] = 0.216
    hold_tolerance: Annotated[float, Search(0.01, 0.032)] = 0.0195
    hold_distance: Annotated[float, Search(0.07, 0.25)] = 0.122
    withdrawal_speed: Annotated[float, Search(0.02, 0.14)] = 0.066
    rest_speed: float = 0.075
    rest_time: float = 3.0
    carry_gain: Annotated[float, Search(2, 12)] = 5.0
    carry_distance: Annotated[float, Search(0.012, 0.08)] = 0.03
    carry_slip: Annotated[float, Search(0.08, 0.35)] = 0.17
    delay: float | None = None

    @abstractmethod
    def _plan(self, seen: Seen) -> Plan: ...

    def _held_back(self, goal: FloatArray, seen: Seen) -> FloatArray:
        """In its way, or at the edge of its reach, the hand would be hit by a quick paddle."""
        places = seen.places
        now, _, earlier = _speeds(places[:, :5], 2).swapaxes(0, 1)
        soon = now + (now - earlier) * self.prediction_time / (2 * CONTROL_PERIOD)
        far = (_length(places[:, 0] - arm.SHOULDER) - arm.REACH - 0.02) / 0.045
        haste = 1.7 * soon / self.standoff_speed - 0.7
        reach = arm.REACH - self.standoff_distance * np.maximum(far, haste).clip(0, 1)
        goal = _shortened(goal - arm.SHOULDER, reach) + arm.SHOULDER
        way, gap = _unit(places[:, 0] - places[:, _SPAN]), seen.hand - goal
        aside = _unit(gap - way * np.vecdot(gap, way)[:, None])
        goal += self.sidestep * (haste - 0.5).clip(0, 1) * aside
        return goal

    def _held_out(self, places: FloatArray) -> BoolArray:
        """A feint turns straight back, though the slower it came, the longer that takes."""
        seconds = self.hold_distance / _speeds(places, 3).max(axis=1, keepdims=True)
        strayed = (_length(places - places[:, :1]) * (_AGES <= seconds.clip(max=0.7))).max(axis=1)
        away = -np.diff(_length(places[:, :2] - arm.SHOULDER), axis=1)[:, 0] / CONTROL_PERIOD
        held: BoolArray = (strayed < self.hold_tolerance) & (away < self.withdrawal_speed)
        return held

    def _remember(self, target: FloatArray, memory: FloatArray) -> tuple[FloatArray, BoolArray]:
        """The paddle's latest places, and whether it is being offered."""
        places = memory[:, :-2].reshape(len(memory), -1, 3)
        followed, offer_time = memory[:, -2:-1], memory[:, -1:]
        paddle, new = EYE.places(target), followed[:, 0] == 0
        places[new] = paddle[new, None]
        places[:, 1:], places[:, 0] = places[:, :-1].copy(), paddle
        followed[:] = (followed + 1) * (target[:, 4:5] > 0)
        way = (places[:, :2] - places[:, _SPAN : _SPAN + 2]).mean(axis=1)
        resting = (followed > _SPAN + 1) & (_length(way) < self.rest_speed * _SPAN * CONTROL_PERIOD)
        offer_time[:] = np.where(resting, self.rest_time, offer_time - CONTROL_PERIOD)
        return places, (offer_time > 0) | (followed <= _SPAN + 1)

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        target, limits = observation["target"], observation["limits"]
        places, offered = self._remember(target, memory)
        hand, hand_velocity = observation["hand_ahead"][:, :3], observation["hand_ahead"][:, 3:]
        delay = limits[:, :1] if self.delay is None else np.full((len(hand), 1), self.delay)
        hand_speed = limits[:, 1:].clip(min=1e-3)
        plan = self._plan(seen := Seen(observation, places, hand, delay, hand_speed))
        gap, slip = _length(plan.place - hand), _length(plan.velocity - hand_velocity)
        taken = plan.held & (gap < self.grasp_distance) & (slip < self.grasp_speed)
        caught = (gap < self.carry_distance) & (slip < self.carry_slip)
        reach = self.gain * (self._held_back(plan.goal, seen) - hand)
        velocity = np.where(offered, reach, self.carry_gain * (plan.meeting - hand))
        sure = target[:, 4:5] >= CONFIDENT
        grasp = sure & np.where(offered, taken, caught)
        return np.hstack([_shortened(velocity / hand_speed, 1) * (sure & ~grasp), grasp])


@dataclass(frozen=True)
class Reactive(_Reaching):
    """Go to where the paddle was last seen, and grasp once it has come to rest in the hand.

    Args:
        feedforward: The share of a carried paddle's measured velocity that the hand is given.
    """

    carry_gain: Annotated[float, Search(1.5, 12)] = 3.1
    carry_distance: Annotated[float, Search(0.012, 0.1)] = 0.052
    carry_slip: Annotated[float, Search(0.08, 0.35)] = 0.21
    feedforward: Annotated[float, Search(0.3, 1)] = 1.0

    def _plan(self, seen: Seen) -> Plan:
        paddle = seen.places[:, 0]
        velocity = (paddle - seen.places[:, _SPAN]) / (_SPAN * CONTROL_PERIOD)
        meeting = paddle + self.feedforward / self.carry_gain * velocity
        return Plan(paddle, velocity, self._held_out(seen.places), paddle, meeting)


@dataclass(frozen=True)
class Intercept(_Reaching):
    """Go to where the forecast has the paddle when the hand can be there, and match its velocity.

    Args:
        lead_time: Seconds to look ahead of an offered paddle, beyond the delay.
        extrapolation_time: Seconds of its travel past a forecast that ends too soon.
        meeting_speed: m/s toward the robot, to which it must have slowed where the hand waits.
        hold_time: Seconds for which the forecast must have it resting, for a grasp with no wait.
        stay_distance: Metres that it may move in that time, or in the delay after a wait.
        caution: How many of its spreads the forecast's times are shortened by, to judge that.
        effort: The share of its speed that the hand counts on, to meet a carried paddle.
    """

    needs = (*_Reaching.needs, "track", "forecast", "spread")
    lead_time: Annotated[float, Search(0.02, 0.3)] = 0.04
    extrapolation_time: Annotated[float, Search(0.02, 0.3)] = 0.08
    meeting_speed: Annotated[float, Search(0.03, 0.4)] = 0.3
    hold_time: Annotated[float, Search(0.2, 0.8)] = 0.56
    stay_distance: Annotated[float, Search(0.008, 0.04)] = 0.018
    caution: Annotated[float, Search(0.2, 3)] = 2.0
    effort: Annotated[float, Search(0.2, 1.2)] = 0.6

    def _goal(self, seen: Seen, path: ForecastPath) -> FloatArray:
        """Where the paddle slows down or turns back, since in its way the hand would be hit."""
        times = seen.delay + self.lead_time + _AHEAD
        places = path.at(np.minimum(times, path.horizon + self.extrapolation_time))
        nearing = -np.diff(_length(places - arm.SHOULDER)[..., 0]) / _AHEAD[1]
        ends = np.c_[nearing < self.meeting_speed, np.ones(len(places))]
        goal: FloatArray = places[np.arange(len(places)), ends.argmax(axis=1)]
        return goal

    def _meeting(self, seen: Seen, path: ForecastPath) -> FloatArray:
        """Aiming 1 / `carry_gain` seconds ahead gives the hand the paddle's own velocity."""
        spare = 1 / self.carry_gain + _AHEAD
        places = path.at(seen.delay + spare)
        journey = _length(places - seen.hand[:, None])[..., 0]
        late = (journey - self.effort * seen.hand_speed * spare).clip(min=0)
        outside = (_length(places - arm.SHOULDER)[..., 0] - arm.REACH + 0.01).clip(min=0)
        best = (late + 2 * outside + 0.08 * seen.hand_speed * spare).argmin(axis=1)
        meeting: FloatArray = places[np.arange(len(places)), best]
        return meeting

    def _plan(self, seen: Seen) -> Plan:
        track, forecast, spread = (seen.observation[k] for k in ("track", "forecast", "spread"))
        samples = EYE.places(np.concatenate([track[:, -1:], forecast], axis=1))
        age, seconds = seen.observation["target"][:, 5:], forecast[..., 3]
        path = ForecastPath(samples, seconds, age)
        before, place, after = path.at(seen.delay + _SLOPE).swapaxes(0, 1)
        hurried = np.diff(seconds.cumsum(1) * np.exp(-self.caution * spread[..., 3]), prepend=0)
        times = np.linspace(0, self.hold_time, 4) + seen.delay / 2
        coming = ForecastPath(samples, hurried, np.minimum(age, hurried[:, :1])).at(times)
        foretold = _length(coming - coming[:, :1]).max(axis=1) < self.stay_distance
        watched = self._held_out(seen.places) & (
            _length(after - seen.places[:, 0]) < self.stay_distance
        )
        velocity = (after - before) / np.ptp(_SLOPE)
        return Plan(
            place, velocity, foretold | watched, self._goal(seen, path), self._meeting(seen, path)
        )


for _law in Reactive, Intercept:
    _law.__doc__ = str(_law.__doc__).rstrip() + str(_Reaching.__doc__).partition("Args:")[2]
