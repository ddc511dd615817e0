"""Gives a trained agent what it was trained on, from the observation that there is."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from taugym.controllers.creeping import Creeping
from taugym.controllers.unknown import with_unknown_filled
from taugym.core.arrays import Observation
from taugym.core.errors import UsageError
from taugym.core.grid import TauGrid, overlaps
from taugym.trained.fit import PLAIN, Shapes, TrainedOn, key_misfits, keyed, refuse, shapes_of


def averaged_down(observation: Observation, shape: tuple[int, ...]) -> Observation:
    """A batch's grid in larger cells. One that is part open and part unknown is unknown."""
    tau = observation["ttt"]
    rows, columns = map(overlaps, shape, tau.shape[1:])
    layers = np.stack([tau, observation["confidence"], tau == 0], dtype=np.float32)
    tau, confidence, unknown = rows @ layers @ columns.T
    known = (confidence > 0) | (unknown == 0)
    return observation | {"ttt": known * tau / (1 - unknown).clip(1e-6), "confidence": confidence}


class TrainedPolicy:
    """A base for networks.

    Attributes:
        shapes: Of each key that it reads, and of its `action`.
        recurrent: Whether it carries a state from step to step.
    """

    batched, recurrent = True, False
    shapes: Shapes
    trained_on: TrainedOn

    @functools.cached_property
    def keys(self) -> list[str]:
        return [key for key in self.shapes if key != "action"]

    def _by_key(self, given: Any) -> Mapping[str, Any]:
        return keyed(given, self.keys[0] if len(self.keys) == 1 else PLAIN)

    def misfits(self, observations: Any, actions: Any, adapting: bool = True) -> list[str]:
        """A line for each key that the spaces lack, or have in a shape that it cannot take."""
        offered = shapes_of(self._by_key(observations), actions)
        own, found = self.shapes.get("ttt", ()), offered.get("ttt", ())
        finer = len(own) == len(found) == 2 and own[0] <= found[0] and own[1] <= found[1]
        lines = []
        if adapting and self.trained_on.raw and len(own) == len(found) == 2:
            offered |= dict.fromkeys(TauGrid._fields, own)
            lines = [f"grid_size: it needs {own[::-1]} or finer, not {found[::-1]}"] * (not finer)
        return [*lines, *key_misfits(self.shapes, offered)]

    def fitted_to(self, known: Mapping[str, Any]) -> Any:
        """On an estimated grid, an agent that never met unknown cells is made to creep if blind."""
        untaught = self.trained_on.raw and not (self.trained_on.met_unknown or self.recurrent)
        drives = self.shapes["action"] == (2,) and {"ttt", "velocity", "dt"} <= self.shapes.keys()
        if untaught and drives and not known.get("exact_grid", True):
            return Creeping(self, known["top_speed"])
        return self

    def fed(self, given: Any) -> tuple[Observation, bool]:
        """The network's inputs as a batch, and whether they were one robot's."""
        seen, trained_on = self._by_key(given), self.trained_on
        try:
            inputs = {key: np.asarray(seen[key]) for key in self.keys}
        except KeyError:
            refuse("The agent", [*key_misfits(dict.fromkeys(self.keys), dict(seen))], given)
        first = self.keys[0]
        if single := inputs[first].ndim == len(self.shapes[first]):
            inputs = {key: value[None] for key, value in inputs.items()}
        if trained_on.raw and "ttt" in inputs:
            if (found := inputs["ttt"].shape[1:]) != (own := self.shapes["ttt"]):
                if len(found) != 2 or np.less(found, own).any():
                    raise UsageError(f"The agent needs a grid of {own} or finer, not {found}.")
                inputs = averaged_down(inputs, own)
            if not trained_on.met_unknown:  # it would take such a cell for open space
                inputs = with_unknown_filled(inputs, holes=not trained_on.under_sky)
        if trained_on.raw and "dt" in inputs:
            inputs["dt"] = np.sign(inputs["dt"]) * np.float32(1 / trained_on.rate)
        return inputs, single
