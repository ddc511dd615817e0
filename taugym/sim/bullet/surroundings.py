"""Keeps the part of a world that is near the robot in PyBullet, so that size costs nothing."""

import math

import numpy as np

from taugym.sim.bullet.client import Client
from taugym.sim.bullet.scene import add_body
from taugym.sim.footprints import list_blocking
from taugym.sim.worlds.ground import sample_ground
from taugym.sim.worlds.model import Worlds, shapes_of

_LEASH = 1.5  # metres that the robot may go before more of the world is loaded
_FASTEST_LIMB = 3.0  # m/s
_GROUND_CELL = 0.1


class Surroundings:
    def __init__(self, client: Client, worlds: Worlds, index: int) -> None:
        self._client, self._index = client, index
        shapes, setting = shapes_of(worlds, index), worlds.settings[index]
        closing = (setting["max_speed"] + _FASTEST_LIMB) * setting["period"]  # metres in a step
        self._margin = float(setting["robot_reach"] + max(closing, 0.3))
        self._pedestrians = np.flatnonzero(shapes["label"])
        list_blocking(shapes, setting["robot_height"], blocking := np.empty(len(shapes), bool))
        self._waiting = blocking & (shapes["label"] == 0)
        self._movers: list[int] = []
        self.anchor = math.inf, math.inf
        self._uneven = setting["bumps"] > 0
        self.ground = client.add_body(client.add_shape("Plane", np.array([0.0, 0, 1]), 0.0))
        client.set_friction(self.ground, -1, 1.0)

    @property
    def leash(self) -> float:
        """Within that many metres of the `anchor`, a robot need not be followed."""
        return -1.0 if len(self._pedestrians) else _LEASH

    def follow(self, worlds: Worlds, x: float, y: float) -> None:
        """It keeps no `worlds`, since the rig may move them to larger arrays."""
        client = self._client
        if math.dist((x, y), self.anchor) > _LEASH:
            self.anchor, shapes = (x, y), shapes_of(worlds, self._index)
            gaps = np.hypot(*(shapes["center"][:, :2] - (x, y)).T) - shapes["reach"]
            arrived = self._waiting & (gaps < _LEASH + self._margin)
            self._waiting &= ~arrived
            for shape in shapes[arrived]:
                add_body(client, shape)
            if self._uneven:
                self._lay_ground(worlds, x, y)
        if len(self._pedestrians):
            for body in self._movers:
                client.remove(body)
            limbs = shapes_of(worlds, self._index)[self._pedestrians]
            gaps = np.linalg.norm(limbs["center"] - (x, y, 0.2), axis=1) - limbs["reach"]
            self._movers = [add_body(client, limb) for limb in limbs[gaps < self._margin]]

    def _lay_ground(self, worlds: Worlds, x: float, y: float) -> None:
        """Patches share one lattice, so the surface under the wheels does not change."""
        cells = math.ceil((_LEASH + self._margin) / _GROUND_CELL)
        client, steps = self._client, np.arange(-cells, cells + 1)
        xs, ys = ((round(middle / _GROUND_CELL) + steps) * _GROUND_CELL for middle in (x, y))
        heights = np.empty((len(ys), len(xs)))
        sample_ground(worlds, self._index, xs, ys, heights)
        patch = client.add_terrain(heights, _GROUND_CELL)
        client.remove(self.ground)
        middle = xs.mean(), ys.mean(), (heights.min() + heights.max()) / 2
        self.ground = client.add_body(patch, middle)
        client.set_friction(self.ground, -1, 1.0)
