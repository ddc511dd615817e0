"""The person who holds the paddle, and the paddle."""

import math

from taugym.core.arrays import Record
from taugym.jit.compiled import subroutine
from taugym.jit.rng import chance, uniform
from taugym.jit.vectors import Vector, cross, moved, read, scaled, unit, upright
from taugym.robots.eye import EYE
from taugym.sim.handover.layout import BLADE, GIVER, Label, Paint
from taugym.sim.pedestrians import STRIDE, draw_appearance, pose_pedestrian, reach_right_arm
from taugym.sim.worlds.build import place, place_limb
from taugym.sim.worlds.materials import paint, vary
from taugym.sim.worlds.model import Kind, Surface, World

_EYE_AXES, _RADIUS, _HANDLE, _MOST_TILT = EYE.axes, EYE.paddle_radius, 0.14, 0.15


@subroutine
def draw_giver(world: World, person: Record) -> None:
    rng = world.rng
    color = (0.95, 0.95, 0.9) if chance(rng, 0.5) else (0.1, 0.04, 0.04)
    paint(rng, world.materials[Paint.PADDLE.value], vary(rng, color, 0.05), 0.0, 1.0)
    person.rng, person.group, person.label = rng.rng, GIVER, Label.GIVER.value
    draw_appearance(person)
    person.heading, person.speed = math.pi + uniform(person, -0.25, 0.25), 0.5
    rng.rng = person.rng
    blade, handle, fist = world.shapes[BLADE], world.shapes[BLADE + 1], world.shapes[BLADE + 2]
    blade.surface, blade.label = Paint.PADDLE.value, Label.BLADE.value
    handle.surface = fist.surface = Surface.SKIN.value + person.label % 2


@subroutine
def _hold_paddle(world: World, center: Vector, wobble: float) -> Vector:
    """It faces the eye, with its handle upward in the image. Returns where the wrist is."""
    right, down, into = read(_EYE_AXES[0]), read(_EYE_AXES[1]), read(_EYE_AXES[2])
    normal = moved(into, right, _MOST_TILT * math.sin(wobble))
    normal = unit(moved(normal, down, _MOST_TILT * math.cos(1.7 * wobble)))
    across = unit(cross(down, normal))
    axes = across, cross(normal, across), normal
    place(world.shapes[BLADE], Kind.CYLINDER.value, center, axes, (_RADIUS, _RADIUS, 0.001))
    outward, behind, left = scaled(axes[1], -1.0), moved(center, normal, 0.012), upright(0.0)[1]
    wrist = moved(moved(behind, outward, _HANDLE), normal, 0.04)
    fist = moved(moved(behind, outward, 0.7 * _HANDLE), normal, 0.025)
    place_limb(world.shapes[BLADE + 1], behind, fist, 0.01, left)
    place_limb(world.shapes[BLADE + 2], fist, wrist, 0.034, left)
    return wrist


@subroutine
def pose_giver(world: World, person: Record, paddle: Vector, habit: float) -> None:
    """They step after the paddle, and lean over the table. `habit` is the phase of its tilt."""
    wrist = _hold_paddle(world, paddle, habit + 4.0 * paddle[0])
    person.x, person.y = 0.8 + 0.55 * paddle[0], -0.18 + 0.75 * paddle[1]
    person.stride = math.tau * (0.6 * person.y - person.x) / (STRIDE * person.height)
    pose_pedestrian(world, person)
    reach_right_arm(world, person, wrist)
