"""Draws a world's light and materials from its seed."""

import math
from enum import IntEnum

from taugym.core.arrays import Record
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import chance, reseed, uniform
from taugym.jit.vectors import Vector, oriented, read, scaled, write
from taugym.sim.worlds.model import CLOTHES, OBSTACLE_MATERIALS, Surface, World

GEOMETRY_STREAM, MATERIALS_STREAM, ROBOT_STREAM, CROWD_STREAM = range(4)  # one for each person
LEAF_SIZE = 0.14


class Texture(IntEnum):
    RICH = 0
    SPARSE = 1
    PLAIN = 2


@subroutine
def vary(rng: Record, color: Vector, spread: float) -> Vector:
    """A colour with each channel scaled by up to ± `spread`."""
    return (
        color[0] * uniform(rng, 1.0 - spread, 1.0 + spread),
        color[1] * uniform(rng, 1.0 - spread, 1.0 + spread),
        color[2] * uniform(rng, 1.0 - spread, 1.0 + spread),
    )


@subroutine
def paint(rng: Record, material: Record, color: Vector, grain: float, grain_size: float) -> None:
    """A material of one colour, with a grain and no patches."""
    write(material.color, color)
    write(material.accent, color)
    material.grain, material.grain_scale = grain, 1.0 / grain_size
    material.density, material.contrast, material.leafy = 0.0, 0.0, False
    material.glow, material.picture = 0.0, 0
    material.salt = int(uniform(rng, 0.0, 2.0**31))


@subroutine
def add_patches(
    material: Record, width: float, height: float, inset: float, jitter: float, density: float
) -> None:
    material.cells_across, material.cells_up = 1.0 / width, 1.0 / height
    material.inset, material.jitter, material.density = inset, jitter, density
    material.stagger = 0.0


@subroutine
def _decorate(rng: Record, material: Record, level: float, hue: float, texture: int) -> None:
    color = vary(rng, (level, level, level), hue)
    grain = uniform(rng, 0.25, 0.5) if texture == Texture.RICH else 0.0
    paint(rng, material, color, grain, uniform(rng, 0.12, 0.35))
    write(material.accent, vary(rng, read(material.color), 0.22))
    size, style = uniform(rng, 0.2, 0.45), uniform(rng, 0.0, 3.0)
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
    material.contrast = uniform(rng, 0.35, 0.6)


@subroutine
def shine(world: World, lowest_sun: float) -> None:
    """Choose where the light comes from and how strong it is."""
    setting, rng = world.setting, world.rng
    elevation, azimuth = uniform(rng, lowest_sun, 1.2), uniform(rng, 0.0, math.tau)
    write(setting.sun, oriented(0.0, -elevation, azimuth)[0])
    level = uniform(rng, 0.8, 1.2)
    setting.ambient, setting.sunlight = level * uniform(rng, 0.45, 0.6), level * 0.65
    write(setting.horizon, scaled(vary(rng, (0.8, 0.85, 0.9), 0.03), min(level, 1.05)))
    clear = chance(rng, 0.7)
    write(setting.zenith, vary(rng, (0.3, 0.5, 0.88) if clear else (0.62, 0.66, 0.72), 0.06))


@subroutine
def lay_floor(world: World, texture: int) -> None:
    rng, floor = world.rng, world.materials[Surface.FLOOR.value]
    _decorate(rng, floor, uniform(rng, 0.2, 0.45), 0.12, texture)
    floor.contrast *= 0.5


@subroutine
def furnish_indoors(world: World, seed: int, texture: int) -> None:
    rng, materials = world.rng, world.materials
    reseed(rng, seed, MATERIALS_STREAM)
    shine(world, 0.3)
    lay_floor(world, texture)
    for wall in range(Surface.CEILING.value, Surface.OBSTACLE.value):
        _decorate(rng, materials[wall], uniform(rng, 0.5, 0.72), 0.12, texture)
    materials[Surface.CEILING.value].contrast *= 0.3
    for row in range(Surface.OBSTACLE.value, Surface.OBSTACLE.value + OBSTACLE_MATERIALS):
        _decorate(rng, materials[row], uniform(rng, 0.3, 0.65), 0.4, texture)


@subroutine
def dress_people(world: World, texture: int) -> None:
    """Call it after `furnish_indoors`. The first half of the clothes are dark, for trousers."""
    rng, materials = world.rng, world.materials
    paint(rng, materials[Surface.HAIR.value], vary(rng, (0.14, 0.1, 0.08), 0.3), 0.0, 1.0)
    for row in range(Surface.SKIN.value, Surface.CLOTHES.value):
        paint(rng, materials[row], scaled((0.85, 0.63, 0.5), uniform(rng, 0.4, 1.0)), 0.0, 1.0)
    for outfit in range(CLOTHES):
        level = uniform(rng, 0.12, 0.3) if outfit < CLOTHES / 2 else uniform(rng, 0.35, 0.6)
        color = vary(rng, (level, level, level), 0.35 if outfit < CLOTHES / 2 else 0.7)
        grain = 0.0 if texture == Texture.PLAIN else 0.35
        paint(rng, materials[Surface.CLOTHES.value + outfit], color, grain, 0.09)


@subroutine
def _grow_leaves(
    rng: Record, material: Record, color: Vector, density: float, detail: float
) -> None:
    paint(rng, material, color, 0.0, 1.0)
    write(material.accent, (color[0] * 1.45, color[1] * 1.15, color[2] * 0.8))
    add_patches(material, LEAF_SIZE, LEAF_SIZE, -0.5, 0.0, density)
    material.leafy, material.contrast = True, 0.4 * detail


@subroutine
def furnish_outdoors(world: World, seed: int, texture: int, winter: bool) -> None:
    rng, materials, detail = world.rng, world.materials, 1.0 - texture / 2
    reseed(rng, seed, MATERIALS_STREAM)
    shine(world, 0.6)
    soil = vary(rng, scaled((0.42, 0.32, 0.23), uniform(rng, 0.8, 1.25)), 0.06)
    grass = vary(rng, (0.36, 0.37, 0.22) if winter else (0.31, 0.41, 0.17), 0.14)
    ground = scaled(soil, 1.15) if chance(rng, 0.25) else grass
    green = (0.42, 0.3, 0.14) if winter else (0.24, 0.43, 0.13)
    if not winter and chance(rng, 0.15):  # autumn
        green = 0.5, 0.45, 0.12
    green, density = vary(rng, green, 0.15), uniform(rng, 0.8, 1.0) * (0.1 if winter else 1.0)
    paint(rng, materials[Surface.FLOOR.value], ground, 0.55 * detail, uniform(rng, 0.1, 0.25))
    paint(rng, materials[Surface.SOIL.value], soil, 0.5 * detail, 0.1)
    bark = vary(rng, (0.25, 0.19, 0.14), 0.1)
    paint(rng, materials[Surface.BARK.value], bark, 0.8 * detail, 0.06)
    post = (0.5, 0.41, 0.31) if chance(rng, 0.6) else (0.58, 0.59, 0.6)
    paint(rng, materials[Surface.POST.value], post, 0.3 * detail, 0.1)
    _grow_leaves(rng, materials[Surface.LEAVES.value], green, density, detail)
    _grow_leaves(rng, materials[Surface.INNER_LEAVES.value], scaled(green, 0.62), density, detail)
    _grow_leaves(rng, materials[Surface.SHADOW.value], scaled(ground, 0.58), 0.8 * density, 0.2)
    write(materials[Surface.SHADOW.value].accent, scaled(ground, 0.58))


@inline
def any_obstacle_material(rng: Record) -> int:
    return Surface.OBSTACLE.value + int(uniform(rng, 0.0, float(OBSTACLE_MATERIALS)))
