"""A world from above, as plain arrays for drawing maps."""

from typing import NamedTuple

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.sim.footprints import outlines
from taugym.sim.worlds.model import Worlds


class PlanView(NamedTuple):
    obstacles: FloatArray  # (polygons, points, 2)
    route: FloatArray  # (points, 2), from the start to the goal
    margin: float = 2.5  # metres to show round the route

    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """The corners of a rectangle round the route."""
        return self.route.min(axis=0) - self.margin, self.route.max(axis=0) + self.margin


def plan_view(worlds: Worlds, index: int) -> PlanView:
    setting = worlds.settings[index]
    line = worlds.routes[min(index, len(worlds.routes) - 1), : setting["waypoint_count"]]
    stations = np.unique(line["along"].clip(0, setting["length"]))
    route = np.stack([np.interp(stations, line["along"], line[axis]) for axis in "xy"], axis=-1)
    return PlanView(outlines(worlds, index), route)
