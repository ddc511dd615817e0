"""A hall with cross walls, each with one narrow opening that is off the centre line."""

from taugym.jit.compiled import subroutine
from taugym.jit.rng import either_sign, uniform
from taugym.jit.vectors import upright
from taugym.sim.worlds.build import add_shape, add_standing
from taugym.sim.worlds.layout import Layout
from taugym.sim.worlds.materials import any_obstacle_material
from taugym.sim.worlds.model import Kind, Surface, World

NARROWEST, WIDEST = 0.7, 0.9
_LINTEL = 2.05  # metres, which is above the tallest robot
_JAMB = 0.15  # metres of wall at least, from an opening to the hall's side and to its centre line


@subroutine
def _add_doorways(world: World, length: float) -> None:
    """Openings are on alternate sides. The rooms between leave space for two quarter turns."""
    setting, rng, box = world.setting, world.rng, Kind.BOX.value
    edge, top = setting.width / 2, 2.0 * world.shapes[1].half[2]  # as high as the first side wall
    x, side, corner = uniform(rng, 3.5, 4.5), either_sign(rng), edge
    while x < setting.length - 1.0:
        opening, thickness = uniform(rng, NARROWEST, WIDEST), uniform(rng, 0.1, 0.4)
        inner = uniform(rng, _JAMB, edge - _JAMB - opening)
        surface = Surface.LEFT_WALL.value if side > 0 else Surface.RIGHT_WALL.value
        for low, high, foot in (
            (-edge, inner, 0.0),
            (inner, inner + opening, _LINTEL),
            (inner + opening, edge, 0.0),
        ):
            center = x, side * (low + high) / 2, (foot + top) / 2
            half = thickness / 2, (high - low) / 2, (top - foot) / 2
            add_shape(world, box, center, upright(0.0), half, surface)
        # A crate in a corner that is off the way gives `props` a place where they block nothing.
        size, surface = (0.5, 0.5, uniform(rng, 0.5, 1.2)), any_obstacle_material(rng)
        if corner > 0.7:
            add_standing(world, box, x - 0.5, side * (0.3 - edge), 0.0, size, surface)
        x, side, corner = x + uniform(rng, 2.4, 3.2), -side, edge - inner - opening


DOORWAYS = Layout(
    fill=_add_doorways,
    widths=(4.0, 5.0),
    allowed_widths=(2.4, 6.0),
    gap=lambda width, robot: NARROWEST * (robot.reach <= 0.75),  # it must turn between the walls
    shapes=lambda length, width: int(2.2 * length),
    only_when_named=True,
)
