"""Where a rig's worlds come from."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from taugym.core.arrays import Array, IntArray, record_type
from taugym.core.components import Registry
from taugym.robots.wheeled import JACKAL, Robot
from taugym.sim.worlds.layout import Layout
from taugym.sim.worlds.materials import Texture
from taugym.sim.worlds.model import Worlds, allocate

_LAYOUT = record_type(
    number=np.int64,
    walls=np.int64,
    unused_draws=np.int64,
    is_own=np.bool_,  # whether the kernel that gets this table is the one to build it
    narrowest=np.float64,
    widest=np.float64,
)


class WorldSource(Protocol):
    def allocate(self, count: int) -> Worlds:
        """Room for a batch of worlds."""

    def rebuild(self, worlds: Worlds, ids: IntArray, seeds: IntArray) -> Worlds:
        """Make each of the worlds `ids` the one that its seed names, in new arrays if need be."""


def built_in(registry: Registry) -> dict[str, Layout]:
    """The layouts of a registry that no user has added to yet. Kernels number them in order."""
    return {name: registry.load(name) for name in registry if name != "mixed"}


class WorldGenerator:
    """A family of seeded worlds.

    Args:
        registry: Its layouts, and `mixed`.
        usual_room: How many shapes and waypoints a course of that least length (m) can have.
        generate: The kernel that builds them.
    """

    def __init__(
        self,
        registry: Registry,
        usual_room: Callable[[float], tuple[int, int]],
        generate: Callable[[Worlds, IntArray, IntArray, Array, int, float], None],
    ) -> None:
        self.registry, self.layouts = registry, built_in(registry)
        self._usual_room, self._generate = usual_room, generate

    def source(
        self,
        names: Sequence[str],
        texture: Texture,
        length: float,
        width: tuple[float, float] | None = None,
        robot: Robot = JACKAL,
    ) -> WorldSource:
        """Worlds whose seed draws one of the named layouts, each as likely as the others."""
        mixed = [name for name, layout in self.layouts.items() if layout.in_mixed]
        drawn = [each for n in names for each in (mixed if n == "mixed" else [n] * len(mixed))]
        (shapes, waypoints), extra, rows = self._usual_room(length), 0, []
        for name in drawn:
            layout, number = self.layouts[name], list(self.layouts).index(name)
            layout.check(name, widths := width or layout.widths, robot)
            extra = max(extra, layout.shapes(length, widths[1]))
            rows.append((number, layout.walls, layout.unused_draws, False, *widths))
        used, kernels = [self.layouts[name] for name in drawn], []
        for kernel in sorted({each.kernel for each in used}, reverse=True):
            table = np.array(rows, _LAYOUT)
            table["is_own"] = [each.kernel == kernel for each in used]
            kernels.append((pkgutil.resolve_name(kernel) if kernel else self._generate, table))
        waypoints += max(each.waypoints(length) for each in used)
        room = shapes + extra, waypoints, max(each.surfaces for each in used)
        return Generated(kernels, (int(texture), length), room)


@dataclass(frozen=True)
class Generated:
    kernels: Sequence[tuple[Callable[..., None], Array]]  # each with its table of layouts
    arguments: tuple[Any, ...]
    room: tuple[int, int, int]

    def allocate(self, count: int) -> Worlds:
        return allocate(count, *self.room)

    def rebuild(self, worlds: Worlds, ids: IntArray, seeds: IntArray) -> Worlds:
        for generate, layouts in self.kernels:
            generate(worlds, ids, seeds, layouts, *self.arguments)
        return worlds
