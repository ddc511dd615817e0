"""Draws a world's light and materials from its seed."""

import math
from enum import IntEnum

from taugym.core.arrays import Record
from taugym.core.compiled import inline, subroutine
from taugym.core.dice import chance, reseed, uniform
from taugym.core.vectors import Vector, oriented, read, scaled, write
from taugym.sim.worlds.model import OBSTACLE_LOOKS, Surface, World

GEOMETRY_STREAM, LOOKS_STREAM, ROBOT_STREAM = range(3)


class Texture(IntEnum):
    RICH = 0
    SPARSE = 1
    PLAIN = 2


@subroutine
def vary(dice: Record, color: Vector, spread: float) -> Vector:
    """A colour with each channel scaled by up to ± `spread`."""
    return (
        color[0] * uniform(dice, 1.0 - spread, 1.0 + spread),
        color[1] * uniform(dice, 1.0 - spread, 1.0 + spread),
        color[2] * uniform(dice, 1.0 - spread, 1.0 + spread),
    )


@subroutine
def paint(dice: Record, material: Record, color: Vector, grain: float, grain_size: float) -> None:
    """A material of one colour, with a grain and no patches."""
    write(material.color, color)
    write(material.accent, color)
    material.grain, material.grain_scale = grain, 1.0 / grain_size
    material.density, material.contrast, material.leafy = 0.0, 0.0, False
    material.salt = int(uniform(dice, 0.0, 2.0**31))


@subroutine
def add_patches(
    material: Record, width: float, height: float, inset: float, jitter: float, density: float
) -> None:
    material.cells_across, material.cells_up = 1.0 / width, 1.0 / height
    material.inset, material.jitter, material.density = inset, jitter, density
    material.stagger = 0.0


@subroutine
def _decorate(dice: Record, material: Record, level: float, hue: float, texture: int) -> None:
    color = vary(dice, (level, level, level), hue)
    grain = uniform(dice, 0.25, 0.5) if texture == Texture.RICH else 0.0
    paint(dice, material, color, grain, uniform(dice, 0.12, 0.35))
    write(material.accent, vary(dice, read(material.color), 0.22))
    size, style = uniform(dice, 0.2, 0.45), uniform(dice, 0.0, 3.0)
    if texture == Texture.PLAIN:
        return
    if texture == Texture.SPARSE:  # a few notes stuck on a bare surface
        add_patches(material, size * 1.5, size * 1.5, 0.2, 0.15, 0.2)
    elif style < 1.0:  # bricks
        add_patches(material, size * 1.3, size * 0.55, 0.04, 0.0, 1.0)
        material.stagger = 0.5
    elif style < 2.0:  # tiles
        add_patches(material, size, size, 0.03, 0.0, 1.0)
    else:  # posters
        add_patches(material, size * 1.2, size * 1.2, 0.03, 0.25, 0.85)
        material.stagger = 0.37
    material.contrast = uniform(dice, 0.35, 0.6)


@subroutine
def shine(setting: Record, lowest_sun: float) -> None:
    """Choose where the light comes from and how strong it is."""
    elevation, azimuth = uniform(setting, lowest_sun, 1.2), uniform(setting, 0.0, math.tau)
    write(setting.sun, oriented(0.0, -elevation, azimuth)[0])
    level = uniform(setting, 0.8, 1.2)
    setting.ambient, setting.sunlight = level * uniform(setting, 0.45, 0.6), level * 0.65
    write(setting.horizon, scaled(vary(setting, (0.8, 0.85, 0.9), 0.03), min(level, 1.05)))
    clear = chance(setting, 0.7)
    write(setting.zenith, vary(setting, (0.3, 0.5, 0.88) if clear else (0.62, 0.66, 0.72), 0.06))


@subroutine
def furnish_indoors(world: World, seed: int, texture: int) -> None:
    dice, materials = world.setting, world.materials
    reseed(dice, seed, LOOKS_STREAM)
    shine(dice, 0.3)
    _decorate(dice, materials[Surface.FLOOR.value], uniform(dice, 0.2, 0.45), 0.12, texture)
    materials[Surface.FLOOR.value].contrast *= 0.5
    for wall in range(Surface.CEILING.value, Surface.OBSTACLE.value):
        _decorate(dice, materials[wall], uniform(dice, 0.5, 0.72), 0.12, texture)
    materials[Surface.CEILING.value].contrast *= 0.3
    for look in range(Surface.OBSTACLE.value, Surface.OBSTACLE.value + OBSTACLE_LOOKS):
        _decorate(dice, materials[look], uniform(dice, 0.3, 0.65), 0.4, texture)


@inline
def any_obstacle_look(dice: Record) -> int:
    return Surface.OBSTACLE.value + int(uniform(dice, 0.0, float(OBSTACLE_LOOKS)))
