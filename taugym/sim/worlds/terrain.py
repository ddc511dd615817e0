"""The height of the ground in worlds that bring their own.

Physics stays on level ground at z = 0, among solids that were placed by their height above it.
"""

import cmath
import math
from typing import Any, NamedTuple

from taugym.core.arrays import Array, IntArray
from taugym.core.errors import UsageError
from taugym.io.digests import digest
from taugym.jit.compiled import kernel
from taugym.sim.worlds.grid import Grid, interpolated


class Terrain(NamedTuple):
    heights: Grid
    barred: Grid  # inside a closed solid, or off the ground; an outline fences these in


def off_limits(name: str, place: complex) -> UsageError:
    return UsageError(
        f"{name} at ({place.real:g}, {place.imag:g}) is inside an obstacle, or off the floor, "
        "and so unreachable."
    )


@kernel
def _lift(settings: Array, bodies: Array, ids: IntArray, number: int, heights: Any) -> None:
    for index in ids:
        body, own = bodies[index], settings[index]
        if own.terrain == number:
            forward = cmath.rect(1.0, body.heading)
            base, track = own.robot_length / 3, own.robot_width / 2
            rise_ahead = rise_left = 0.0
            for ahead in (-base, base):
                for left in (-track, track):
                    wheel = complex(body.x, body.y) + forward * complex(ahead, left)
                    share = interpolated(Grid(*heights), wheel) / 4
                    body.z += share
                    rise_ahead, rise_left = rise_ahead + share / ahead, rise_left + share / left
            body.pitch -= math.atan(rise_ahead)
            body.roll += math.atan(rise_left)


class Terrains:
    """Those of a library's worlds. Like the library it only grows."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._terrains: dict[int, Terrain] = {}

    def number(self, terrain: Terrain) -> int:
        """For a setting's `terrain`, from 1."""
        name = digest([(g.values.tobytes(), g.values.shape, str(g[1:])) for g in terrain])
        number = self._numbers.setdefault(name, len(self._numbers) + 1)
        self._terrains.setdefault(number, terrain)
        return number

    def lift(self, settings: Array, bodies: Array, ids: IntArray) -> None:
        """Raise and tilt robots that have just been moved on level ground."""
        many = len(self._terrains) > 1
        for number in set(settings["terrain"][ids].tolist()) - {0} if many else self._terrains:
            _lift(settings, bodies, ids, number, self._terrains[number].heights[:])

    def check_starts(self, settings: Array) -> None:
        for own in settings[settings["terrain"] > 0]:
            if self._terrains[own["terrain"]].barred.at(place := complex(*own["start"][:2])):
                raise off_limits("The pose", place)
