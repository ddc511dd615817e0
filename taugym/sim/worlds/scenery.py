"""Where a rig's worlds come from."""

from dataclasses import dataclass
from typing import Protocol

from taugym.core.arrays import IntArray
from taugym.sim.worlds.corridor import Layout, allocate_corridors, generate_corridors
from taugym.sim.worlds.looks import Texture
from taugym.sim.worlds.model import Worlds


class Scenery(Protocol):
    def allocate(self, count: int) -> Worlds:
        """Room for a batch of worlds."""

    def rebuild(self, worlds: Worlds, ids: IntArray, seeds: IntArray) -> None:
        """Make each of the worlds `ids` the one that its seed names."""


@dataclass(frozen=True)
class Corridors:
    layout: Layout = Layout.MIXED
    texture: Texture = Texture.RICH
    length: float = 20.0

    def allocate(self, count: int) -> Worlds:
        return allocate_corridors(count, self.length)

    def rebuild(self, worlds: Worlds, ids: IntArray, seeds: IntArray) -> None:
        generate_corridors(worlds, ids, seeds, int(self.layout), int(self.texture), self.length)
