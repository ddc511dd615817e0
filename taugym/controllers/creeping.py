"""Keeps a robot seeing, if its perception needs motion, and stops it if it is simply blind."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from taugym.controllers.unknown import fill_unknown
from taugym.core.arrays import Array, BoolArray, FloatArray, Observation, record_type
from taugym.core.grid import MIN_SPEED, RANGE
from taugym.core.policy import BatchPolicy

CREEP_SPEED = 0.25  # m/s
CREEP_DISTANCE = 0.4  # metres that it drives blind; it has stopped before the guard would stop it
_SPEED_GROWTH = 2.0  # the share by which the speed may change in a second
_LEAST_KNOWN = 0.1  # of the cells, for an agent to see
SEEING_SPEED = 0.5  # m/s; below it, flow is too noisy for an agent

CREEPING = record_type(
    needs_motion=np.float64,  # 1 once it has been blind at rest
    blind_distance=np.float64,  # metres since it last saw anything
    speed=np.float64,  # as last commanded, in m/s
    recent_speed=np.float64,  # as measured, over the last few steps
)


def is_blind(tau: FloatArray) -> BoolArray:
    """Which grids of a batch show too little for an agent to go by."""
    return np.asarray(np.count_nonzero(tau, axis=(1, 2)) < _LEAST_KNOWN * tau[0].size)


def is_steady(own: Array, speed: FloatArray) -> BoolArray:
    """Which robots can believe their grids: flow misjudges depth while the speed drops."""
    own["recent_speed"] += 0.4 * (speed - own["recent_speed"])
    return np.asarray((own["needs_motion"] == 0) | (speed > 0.8 * own["recent_speed"]))


def creep(
    own: Array, observation: Observation, blind: BoolArray, actions: FloatArray, top_speed: float
) -> FloatArray:
    """Actions on the same arcs, slow while blind. Flow misjudges depth when the speed leaps.

    Args:
        own: A `CREEPING` record for each robot, which is updated.
        observation: Of the batch.
        blind: Which robots see nothing.
        actions: (n, 2), as a policy wants them.
        top_speed: m/s at an action of 1.
    """
    speed, seconds = observation["velocity"][:, 0], observation["dt"][:, 0]
    own["needs_motion"][(speed < MIN_SPEED) & ~observation["ttt"].any(axis=(1, 2))] = 1
    own["blind_distance"] = (own["blind_distance"] + speed * seconds) * blind
    growth = np.where(blind, -_SPEED_GROWTH, _SPEED_GROWTH)
    most = np.maximum(own["speed"] * (1 + growth * seconds), CREEP_SPEED)
    most[~blind & (own["needs_motion"] == 0)] = top_speed
    share = most / np.maximum(np.abs(actions[:, 1]) * top_speed, most)
    slowed: FloatArray = actions * (share * (own["blind_distance"] < CREEP_DISTANCE))[:, None]
    own["speed"] = slowed[:, 1] * top_speed
    return slowed


def _cleaned(observation: Observation) -> Observation:
    """With no holes or specks, each of which an agent would take for an obstacle."""
    speed = np.maximum(observation["velocity"][:, 0], MIN_SPEED)
    padded = np.pad(fill_unknown(observation["ttt"], speed), [(0, 0), (0, 0), (2, 2)], "edge")
    tau = np.median(sliding_window_view(padded, 5, axis=2), axis=3)
    surface = (tau > 0) & (tau * speed[:, None, None] < 0.99 * RANGE)
    return observation | {"ttt": tau, "confidence": surface.astype(np.float32)}


class Creeping(BatchPolicy):
    """An agent that sets its speed, and has only met grids that need no motion.

    While it is blind it creeps straight on. Once it has been blind at rest, it keeps moving.
    """

    action_size, memory_size = 2, CREEPING.itemsize // 8

    def __init__(self, agent: Any, top_speed: float) -> None:
        self.agent, self._top_speed = agent, top_speed

    @property
    def trained_on(self) -> Any:
        return self.agent.trained_on

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        own, actions = memory.reshape(-1).view(CREEPING), self.agent.predict(observation)[0]
        if (moving := own["needs_motion"] > 0).any():
            actions[moving] = self.agent.predict(_cleaned(observation))[0][moving]
            actions[moving, 1] = actions[moving, 1].clip(min(SEEING_SPEED / self._top_speed, 1))
        blind = is_blind(observation["ttt"])
        actions[blind] = 0, 1
        return creep(own, observation, blind, actions, self._top_speed)
