"""What a generated layout declares."""

from collections.abc import Callable
from typing import Any, NamedTuple

from taugym.core.arrays import Array, Record
from taugym.core.errors import UsageError
from taugym.jit.compiled import inline
from taugym.jit.rng import reseed, uniform
from taugym.robots.wheeled import Robot
from taugym.sim.worlds.materials import GEOMETRY_STREAM
from taugym.sim.worlds.model import SURFACES, World


@inline
def draw_layout(world: World, seed: int, layouts: Array) -> Record:
    """One of the layouts. The world gets its number and a width."""
    setting, rng = world.setting, world.rng
    reseed(rng, seed, GEOMETRY_STREAM)
    layout = layouts[int(uniform(rng, 0.0, float(len(layouts))))]
    setting.layout = layout.number
    for _ in range(layout.unused_draws):
        uniform(rng, 0.0, 1.0)
    setting.width = uniform(rng, layout.narrowest, layout.widest)
    return layout


@inline
def _no_bends(world: World, side: float) -> float:
    return 0.0


@inline
def _nothing(world: World, length: float) -> None:
    pass


class Layout(NamedTuple):
    """One kind of course. A line in `families.py` gives it its name. Sizes are in metres."""

    # Compiled functions. The first gets a side (±1), lays the bends, and returns the last heading.
    bend: Callable[[World, float], float] = _no_bends
    # This gets the least length and adds obstacles. A vineyard's returns (gap_chance, winter).
    fill: Callable[[World, float], Any] = _nothing
    walls: int = 2  # that a corridor has along its route
    unused_draws: int = 0  # before the width; stored results depend on the draws after them
    widths: tuple[float, float] = (2.0, 3.2)  # drawn from, unless `width` is given
    allowed_widths: tuple[float, float] = (0.0, 20.0)
    gap: Callable[[float, Robot], float] = lambda width, robot: width  # the narrowest on the way
    # Room for shapes beyond its family's usual, by the least length and the greatest width.
    shapes: Callable[[float, float], int] = lambda length, width: 0
    waypoints: Callable[[float], int] = lambda length: 0  # likewise, by the least length
    surfaces: int = SURFACES  # rows of materials
    kernel: str = ""  # `module:name` of one that builds it in place of its family's, when needed
    in_mixed: bool = False
    only_when_named: bool = False  # a comparison leaves it out: it is hard, or slow to compile
    needs_speed_control: bool = False
    brings_speed_control: bool = False  # which is then the default

    def check(self, name: str, widths: tuple[float, float], robot: Robot) -> None:
        if (gap := max(self.gap(widths[0], robot), 0)) <= robot.width:
            raise UsageError(
                f"The layout {name!r} is too narrow for {robot.name}, which is {robot.width:g} m "
                f"wide: at a width of {widths[0]:g} m, its narrowest gap is {gap:.3g} m. "
                "Choose another layout or width."
            )
        low, high = self.allowed_widths
        for width in widths:
            if not low <= width <= high:
                bound = f"at least {low:g}" if width < low else f"at most {high:g}"
                raise UsageError(f"The layout {name!r} needs a width of {bound} m, not {width:g}.")
