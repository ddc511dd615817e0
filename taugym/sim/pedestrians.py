"""An articulated person, made of one group of capsules."""

import math

import numpy as np

from taugym.core.arrays import Record, record_type
from taugym.jit.compiled import inline, subroutine
from taugym.jit.rng import uniform
from taugym.jit.vectors import (
    Axes,
    Vector,
    between,
    dot,
    joint_between,
    moved,
    oriented,
    read,
    scaled,
    upright,
    within,
)
from taugym.sim.worlds.build import enclose, limb_end, place_limb
from taugym.sim.worlds.model import CLOTHES, GROUP_SIZE, Surface, World

STRIDE = 0.75  # for two steps, in body heights, like every length here
_THIGH, _SHIN, _UPPER_ARM, _FOREARM = 0.245, 0.245, 0.17, 0.19
_RIGHT_ARM = 9  # the upper arm's place in the group; the forearm follows it
_PELVIS, _ABOVE_HIPS = 12, (3, 4, 5, 9, 10, 11, 13, 14, 15)


PERSON = record_type(
    rng=np.uint64,
    x=np.float64,
    y=np.float64,
    heading=np.float64,
    speed=np.float64,
    pace=np.float64,  # the speed that they like; 0 for someone who stands
    turn_left=np.float64,  # radians still to turn on the spot
    in_view=np.float64,  # seconds for which the robot has had them coming at it, in a rush
    stride=np.float64,
    height=np.float64,
    girth=np.float64,
    group=np.int64,
    shirt=np.int64,
    trousers=np.int64,
    label=np.int64,
)


@inline
def draw_appearance(person: Record) -> None:
    person.height, person.girth = uniform(person, 1.55, 1.9), uniform(person, 0.92, 1.12)
    person.shirt = Surface.CLOTHES.value + int(uniform(person, 0.0, float(CLOTHES)))
    person.trousers = Surface.CLOTHES.value + int(uniform(person, 0.0, CLOTHES / 2))


@inline
def _hung(joint: Vector, angle: float, length: float) -> Vector:
    """The far end of a limb that is swung forward by `angle`."""
    return joint[0] + length * math.sin(angle), joint[1], joint[2] - length * math.cos(angle)


@subroutine
def _put(
    world: World, person: Record, part: int, start: Vector, end: Vector, radius: float, surface: int
) -> None:
    """Place one capsule, given in the person's frame: x forward, y left, z up."""
    ahead, left, up = upright(person.heading)
    origin = person.x, person.y, 0.0
    start, end = scaled(start, person.height), scaled(end, person.height)
    start = moved(moved(moved(origin, ahead, start[0]), left, start[1]), up, start[2])
    end = moved(moved(moved(origin, ahead, end[0]), left, end[1]), up, end[2])
    shape = world.shapes[person.group * GROUP_SIZE + part]
    place_limb(shape, start, end, radius * person.height * person.girth, left)
    shape.surface, shape.label = surface, person.label


@subroutine
def pose_pedestrian(world: World, person: Record) -> None:
    """Arrange a person's limbs for their place, heading and point in the stride."""
    skin, swing = Surface.SKIN.value + person.label % 2, min(person.speed, 1.0) * 0.42
    shirt, trousers = person.shirt + 0, person.trousers + 0
    hips = 0.03 + (_THIGH + _SHIN) * math.cos(swing * math.sin(person.stride))
    neck = hips + 0.3
    for index in range(2):
        side, part = 1.0 - 2.0 * index, 6 * index
        phase = person.stride + math.pi * index
        thigh, bend = swing * math.sin(phase), 2.0 * swing * max(math.cos(phase), 0.0)
        hip, shoulder = (0.0, side * 0.05, hips), (0.0, side * 0.115, neck - 0.015)
        knee, elbow = _hung(hip, thigh, _THIGH), _hung(shoulder, -0.8 * thigh, _UPPER_ARM)
        ankle, hand = _hung(knee, thigh - bend, _SHIN), _hung(elbow, 0.3 - 0.8 * thigh, _FOREARM)
        toe = _hung(ankle, math.pi / 2 + 0.4 * (thigh - bend), 0.085)
        _put(world, person, part, hip, knee, 0.046, trousers)
        _put(world, person, part + 1, knee, ankle, 0.034, trousers)
        _put(world, person, part + 2, ankle, toe, 0.026, Surface.HAIR.value)
        _put(world, person, part + 3, shoulder, elbow, 0.029, shirt)
        _put(world, person, part + 4, elbow, hand, 0.022, skin)
        chest = 0.0, side * 0.045, neck - 0.04
        _put(world, person, part + 5, (0.0, side * 0.032, hips + 0.07), chest, 0.062, shirt)
    _put(world, person, 12, (0.0, -0.04, hips + 0.015), (0.0, 0.04, hips + 0.015), 0.058, trousers)
    _put(world, person, 13, (0.0, 0.0, neck), (0.005, 0.0, neck + 0.08), 0.027, skin)
    _put(world, person, 14, (0.012, 0.0, neck + 0.1), (0.008, 0.0, neck + 0.12), 0.052, skin)
    crown = -0.004, 0.0, neck + 0.128
    _put(world, person, 15, crown, crown, 0.055, Surface.HAIR.value)
    enclose(world, person.group)


@inline
def _part(world: World, person: Record, part: int) -> Record:
    return world.shapes[person.group * GROUP_SIZE + part]


@inline
def right_hand(world: World, person: Record) -> Vector:
    return limb_end(_part(world, person, _RIGHT_ARM + 1), 1.0)


@inline
def _lean_needed(torso: float, arm: float, hand: Vector) -> float:
    """Radians at the hips that bring `hand` within reach. It is (ahead, aside, up) from them."""
    far = math.hypot(hand[0], hand[2])
    cos = (torso**2 + dot(hand, hand) - arm**2) / (2 * torso * far)
    lacking = math.atan2(hand[0], hand[2]) - math.acos(min(max(cos, -1.0), 1.0))
    return (lacking + math.hypot(lacking, 0.15)) / 2  # a smooth max(lacking, 0)


@inline
def _leaned(point: Vector, hips: Vector, upright_axes: Axes, axes: Axes) -> Vector:
    ahead, left, up = within(upright_axes, between(hips, point))
    return moved(moved(moved(hips, axes[0], ahead), axes[1], left), axes[2], up)


@subroutine
def reach_right_arm(world: World, person: Record, hand: Vector) -> None:
    """After `pose_pedestrian`, end the right arm at `hand`, with a low elbow and enough lean."""
    upper, lower = _part(world, person, _RIGHT_ARM), _part(world, person, _RIGHT_ARM + 1)
    hips, axes = read(_part(world, person, _PELVIS).center), upright(person.heading)
    bone, left = (_UPPER_ARM + _FOREARM) / 2 * person.height, axes[1]
    _, aside, torso = within(axes, between(hips, limb_end(upper, -1.0)))
    offset = moved(within(axes, between(hips, hand)), (0.0, 1.0, 0.0), -aside)
    leaning = oriented(0.0, _lean_needed(torso, 1.9 * bone, offset), person.heading)
    for part in _ABOVE_HIPS:
        limb = _part(world, person, part)
        start = _leaned(limb_end(limb, -1.0), hips, axes, leaning)
        end = _leaned(limb_end(limb, 1.0), hips, axes, leaning)
        place_limb(limb, start, end, limb.half[0] + 0.0, left)
    shoulder = limb_end(upper, -1.0)
    elbow = joint_between(shoulder, hand, bone, bone, moved((0.0, 0.0, -1.0), left, -0.6))
    place_limb(upper, shoulder, elbow, upper.half[0] + 0.0, left)
    place_limb(lower, elbow, hand, lower.half[0] + 0.0, left)
    enclose(world, person.group)
