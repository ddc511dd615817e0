"""Steering laws on time-to-transit, after Boretti, Bich, Zhang and Baillieul."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from taugym.controllers.fitting import DEFAULT_FOV, DefaultGain, Law, Search
from taugym.controllers.regions import HORIZON, UPPER, Profile, column_rays
from taugym.core.arrays import FloatArray, Observation


def _as_action(turn_rate: FloatArray, law: Law) -> FloatArray:
    full_turn_rate = law.embodiment.robot.full_turn_rate
    return np.where(np.isnan(turn_rate), 0.0, turn_rate)[:, None] / full_turn_rate


class SteeringLaw(Law):
    """A policy that needs only `turn_rate`."""

    shrinks = False  # a user's law may keep something of each robot for itself
    rows: ClassVar[slice] = UPPER  # of a grid of ten; that band is averaged into its profile
    guesses: ClassVar[bool] = True  # as for `Profile.of`

    @abstractmethod
    def turn_rate(self, profile: Profile) -> FloatArray:
        """rad/s for each robot, positive to the left. NaN, for no cues, holds the course.

        Args:
            profile: τ in each column, in seconds.
        """

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        return _as_action(self.turn_rate(Profile.of(observation, self.rows, self.guesses)), self)


def _imbalance(profile: Profile) -> FloatArray:
    """Seconds by which the left dynamic region's τ exceeds the right one's."""
    left, right = profile.dynamic_regions()
    return profile.mean_tau(left) - profile.mean_tau(right)


def _wall_error(profile: Profile, distance: float, fov: float, yaw: float) -> FloatArray:
    """Seconds of τ by which the robot is too far to the right, as the nearer wall shows."""
    columns, regions = profile.tau.shape[1], profile.regions
    aside = column_rays(fov, columns, yaw)[1]
    # A parallel wall appears in each column at its distance over how far aside that column looks.
    excess = profile.tau - distance / np.maximum(np.abs(aside), 1e-6) / profile.speed[:, None]
    sides = regions.far_left, regions.far_right
    if yaw:  # a column that is turned toward the way ahead no longer shows its side's wall
        looks_aside = aside * (level := column_rays(fov, columns, 0.0)[1]) > level**2 / 5
        sides = sides[0] & looks_aside, sides[1] & looks_aside
    left, right = (
        np.where(profile.has_cues(side), profile.mean_of(excess, side), np.nan) for side in sides
    )
    return np.where(np.isnan(right) | (left < right), left, -right)


@dataclass(frozen=True)
class TauBalancing(SteeringLaw):
    """Turn toward the side that takes longer to pass: u = k (τ_left - τ_right), dynamic regions.

    Args:
        gain: rad/s for each second of difference. On a robot that cannot reach 1 m/s, this and
            the other laws' default gains on τ fall with the square of its `max_speed`.
    """

    gain: Annotated[float, Search(0.1, 10, published=1.0)] = DefaultGain(1.0)

    def turn_rate(self, profile: Profile) -> FloatArray:
        return float(self.gain) * _imbalance(profile)


@dataclass(frozen=True)
class TauBalancingFixed(SteeringLaw):
    """Balance five fixed regions: u = k_f (τ_fl - τ_fr) + k_m (τ_l - τ_r).

    Args:
        far_gain: rad/s for each second between the outer regions.
        middle_gain: Likewise, between those beside the centre.
    """

    guesses = False  # a turn blinds raw flow on one side, and a guess there would tighten the turn
    far_gain: Annotated[float, Search(0.05, 5, published=0.5)] = DefaultGain(0.5)
    middle_gain: Annotated[float, Search(0.02, 2, published=0.2)] = DefaultGain(0.2)

    def turn_rate(self, profile: Profile) -> FloatArray:
        far_left, left, _, right, far_right = profile.regions
        far = np.nan_to_num(profile.mean_tau(far_left) - profile.mean_tau(far_right))
        middle = np.nan_to_num(profile.mean_tau(left) - profile.mean_tau(right))
        return float(self.far_gain) * far + float(self.middle_gain) * middle


@dataclass(frozen=True)
class SingleWall(SteeringLaw):
    """Keep a distance from the nearer wall: u = ± k (τ_x - c).

    Args:
        distance: Metres from the camera to the wall.
        gain: rad/s for each second of error. The default falls toward 1 below 1 m/s.
        fov: The camera's view, in radians; by default the environment's.
    """

    rows = HORIZON
    distance: float = 1.0
    gain: Annotated[float, Search(0.1, 10, published=1.0)] = DefaultGain(2.96, least=1.0)
    fov: float = DEFAULT_FOV

    def turn_rate(self, profile: Profile) -> FloatArray:
        yaw = self.embodiment.camera_yaw
        return float(self.gain) * _wall_error(profile, self.distance, self.fov, yaw)


@dataclass(frozen=True)
class TauSwitching(Law):
    """Tau Balancing while both sides give cues, and Single Wall while only one does.

    Args:
        distance: Metres from the camera to a single wall.
        balancing_gain: rad/s for each second of difference between the sides.
        wall_gain: rad/s for each second of error at a single wall.
        fov: The camera's view, in radians; by default the environment's.
    """

    shorthands: ClassVar = {"gain": ("balancing_gain", "wall_gain")}
    distance: float = SingleWall.distance
    balancing_gain: Annotated[float, Search(0.1, 10, published=1.0)] = DefaultGain(1.0)
    wall_gain: Annotated[float, Search(0.1, 10, published=1.0)] = DefaultGain(1.0)
    fov: float = DEFAULT_FOV

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        low, yaw = Profile.of(observation, HORIZON), self.embodiment.camera_yaw
        turn_rate = np.where(
            low.has_cues(low.regions.far_left) != low.has_cues(low.regions.far_right),
            float(self.wall_gain) * _wall_error(low, self.distance, self.fov, yaw),
            float(self.balancing_gain) * _imbalance(Profile.of(observation)),
        )
        return _as_action(turn_rate, self)
