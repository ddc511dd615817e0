"""An exported generalist as a policy."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from taugym.controllers.creeping import SEEING_SPEED, creep, is_blind
from taugym.controllers.fitting import Embodiment
from taugym.core.arrays import FloatArray, Observation
from taugym.core.camera import FIELD_OF_VIEW
from taugym.core.errors import UsageError
from taugym.core.grid import COLUMNS, MIN_SPEED, ROWS
from taugym.core.policy import BatchPolicy
from taugym.trained.agents import OnnxPolicy
from taugym.trained.feeding import TrainedPolicy
from taugym.trained.generalist import speed_share
from taugym.trained.generalist.memory import MEMORY, spec_of
from taugym.trained.generalist.surroundings import INPUT, SURROUNDINGS, scan_surroundings

_GRID = ROWS, COLUMNS


class GeneralistPolicy(BatchPolicy, TrainedPolicy):
    """Keeps the memory in its state, and shows that to the network.

    Until it is fitted to an environment, it takes the robot for a default Jackal.

    Args:
        network: The export, whose one input is `SURROUNDINGS`.
    """

    memory_size = MEMORY.itemsize // 8

    def __init__(self, network: OnnxPolicy) -> None:
        self.network, self.path, self.trained_on = network, network.path, network.trained_on
        (self.action_size,) = action = network.shapes["action"]
        self.shapes = {"ttt": _GRID, "confidence": _GRID, "velocity": (2,), "dt": (1,)}
        self.shapes |= {"goal": (2,), "action": action} if action == (2,) else {"action": action}
        self._spec = spec_of(Embodiment(), FIELD_OF_VIEW, 1.0)

    def fitted_to(self, known: Mapping[str, Any]) -> Self:
        own = Embodiment(**{name: known[name] for name in Embodiment._fields if name in known})
        fitted = copy.copy(self)
        fitted._spec = spec_of(own, known.get("fov", FIELD_OF_VIEW), known.get("top_speed", 1.0))
        return fitted

    def act(self, observation: Observation, memory: FloatArray) -> FloatArray:
        seen, count = self.fed(observation)[0], len(memory)
        given = seen["ttt"], seen["velocity"], observation["dt"], seen.get("goal", memory[:, :0])
        tau, velocity, elapsed, goals = (np.ascontiguousarray(each, np.float32) for each in given)
        if not math.isfinite(tau.sum() + velocity.sum() + elapsed.sum() + goals.sum()):
            raise UsageError("The agent needs an observation with no NaN or infinity.")
        own, surroundings = memory.reshape(-1).view(MEMORY), np.empty(count, SURROUNDINGS)
        specs = self._spec.repeat(count)
        if self.action_size == 1:
            specs["top_speed"] = np.maximum(velocity[:, 0], MIN_SPEED)
        scan_surroundings(tau, velocity, elapsed, goals, specs, own, surroundings)
        actions = self.network.predict(surroundings[:, None].view(np.float32))[0]
        actions[blind := is_blind(tau), 0] = 0
        if self.action_size == 1:
            return actions
        # What needs motion to see goes on moving, and what is blind creeps straight on.
        top_speed, creeping = float(self._spec["top_speed"]), own["creeping"]
        least = np.where(creeping["needs_motion"] > 0, min(SEEING_SPEED / top_speed, 1), -1)
        actions[:, 1] = np.maximum(speed_share(actions[:, 1], top_speed), least)
        actions[blind, 1] = 1
        return creep(creeping, observation, blind, actions, top_speed)


def open_agent(path: Path) -> TrainedPolicy:
    """Any exported agent. A generalist's file holds only its network, and gets its memory here."""
    network = OnnxPolicy(path)
    if (inputs := network.trained_on.inputs) not in (None, INPUT):
        raise UsageError(f"{path} reads {inputs!r}, which needs another version of taugym.")
    return GeneralistPolicy(network) if inputs else network
