"""The BARN Challenge's goal and clock."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from taugym.core.arrays import IntArray, record_type
from taugym.tasks.metrics import Metric
from taugym.tasks.task import Task

START, GOAL, GOAL_RADIUS = (-2.25, 3.0), (-2.25, 13.0), 1.0
TIME_LIMIT = 100.0  # seconds on the clock, and also how long a robot may take to start it
_LEAD_IN, _POLL = 0.1, 0.1  # metres before the clock starts, and seconds between its readings
_STATE = record_type(start=complex, place=complex, time=float, began=float, polls=float)


class Barn(Task):
    """The clock starts 0.1 m from the start, and the referee looks at the robot every 0.1 s.

    Both moments lie between steps, where the robot is taken to move evenly.
    """

    metrics: ClassVar = {"clock": Metric("clock", "last")}

    def __init__(self) -> None:
        self._states = np.zeros(0, _STATE)

    def reset(self, ids: IntArray, seeds: IntArray) -> None:
        self._states = np.resize(self._states, max(len(self._states), ids.max() + 1))

    def evaluate(self, step: Mapping[str, Any]) -> Mapping[str, Any]:
        state, time = self._states[step["ids"]], step["time"]
        place, fresh = step["pose"][:, 0] + 1j * step["pose"][:, 1], time == 0
        if fresh.any():
            state[fresh] = 0, 0, -1.0, np.inf, 0
            state["start"][fresh] = state["place"][fresh] = place[fresh]
        period, was, now = time - state["time"], state["place"], abs(place - state["start"])
        if (leaves := np.isinf(state["began"]) & (now >= _LEAD_IN)).any():
            gained = (now - abs(was - state["start"]))[leaves]
            state["began"][leaves] = (
                time[leaves] - (now - _LEAD_IN)[leaves] / gained * period[leaves]
            )
        running = np.maximum(time - state["began"], 0)
        polls = np.floor(running / _POLL + 1e-9)
        clock = (polls * _POLL).round(6)
        seen = place + (was - place) * (running - clock) / period
        late = np.where(np.isinf(state["began"]), time, clock) >= TIME_LIMIT
        there = (polls > state["polls"]) & (abs(seen - complex(*GOAL)) <= GOAL_RADIUS) & ~late
        state["place"], state["time"], state["polls"] = place, time, polls
        self._states[step["ids"]] = state
        return {"is_success": there, "terminated": there, "truncated": late, "clock": clock}
