"""Names the layouts that an agent trains on, for its record."""

from collections.abc import Iterable
from typing import Any

from taugym.envs.world_options import WorldOptions
from taugym.sim.worlds.families import CORRIDORS, VINEYARDS

FAMILIES = {"corridor": CORRIDORS, "vineyard": VINEYARDS}


def spelled_out(family: str, names: Iterable[Any]) -> set[str]:
    """The built-in layouts among `names` as "corridor/L", with `mixed` replaced by its members."""
    asked = [name for name in names if isinstance(name, str)]
    return {
        f"{family}/{name}"
        for name, layout in FAMILIES[family].layouts.items()
        if name in asked or (layout.in_mixed and "mixed" in asked)
    }


def layouts_of(options: Any) -> set[str]:
    """The built-in layouts that an environment with these options draws."""
    if isinstance(options, WorldOptions) and options.world is None:
        for name, family in FAMILIES.items():
            if family is options.family:
                return spelled_out(name, options.layout)
    return set()
