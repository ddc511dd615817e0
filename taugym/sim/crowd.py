"""People who walk along a hall, cross it and stand. They never step aside for the robot."""

import math
from typing import Any

from taugym.core.arrays import Array, IntArray, Record
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.rng import chance, either_sign, reseed, uniform
from taugym.jit.spin_pool import share, shareable
from taugym.robots.wheeled import JACKAL
from taugym.sim.footprints import clearance
from taugym.sim.pedestrians import STRIDE, draw_appearance, pose_pedestrian
from taugym.sim.worlds.course import LEAD_IN, RUN_OUT
from taugym.sim.worlds.materials import CROWD_STREAM
from taugym.sim.worlds.model import World, Worlds, world_at

FASTEST_WALK = 1.2
_WALL_GAP, _PERSONAL_SPACE = 0.45, 0.75
# Someone whom the camera cannot see stops this far from the robot's centre, which leaves room for
# their stride and for the robot's corners.
_UNSEEN_DISTANCE = 1.3
_REACH = JACKAL.reach
_TURN_RATE, _ACCELERATION = 3.0, 2.0


@inline
def _draw_person(person: Record, world: World, index: int) -> None:
    setting = world.setting
    # One to each stretch of the hall, so that nobody starts inside anybody else.
    stretch = (setting.length + RUN_OUT / 2 - 4.0) / setting.people
    person.x = 4.0 + stretch * index + uniform(person, 0.0, stretch - _PERSONAL_SPACE)
    person.y = uniform(person, -1.0, 1.0) * (setting.width / 2 - _WALL_GAP)
    role = (index + setting.people) % 4  # stands, walks, crosses, walks
    person.pace = 0.0 if role == 0 else uniform(person, 0.4, 0.8 if role == 2 else FASTEST_WALK)
    person.heading = math.pi if chance(person, 0.6) else 0.0
    if role == 0:
        person.heading = uniform(person, 0.0, math.tau)
    elif role == 2:
        person.heading = either_sign(person) * math.pi / 2
    person.speed, person.turn_left, person.stride = person.pace, 0.0, uniform(person, 0.0, math.tau)
    draw_appearance(person)
    person.group, person.label = setting.first_pedestrian + index, index + 1


@kernel
def gather(worlds: Worlds, people: Array, ids: IntArray, seeds: IntArray) -> None:
    """Fill the places that the generator has kept for people."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        for index in range(world.setting.people):
            person = people[ids[row], index]
            reseed(person, seeds[row], CROWD_STREAM + index)
            _draw_person(person, world, index)
            pose_pedestrian(world, person)


@inline
def _approaches(person: Record, x: float, y: float, within: float) -> bool:
    dx, dy = x - person.x, y - person.y
    ahead = dx * math.cos(person.heading) + dy * math.sin(person.heading)
    return bool(ahead > 0.0 and dx * dx + dy * dy < within * within)


@inline
def _is_blocked(person: Record, setting: Record, others: Array) -> bool:
    x = person.x + _WALL_GAP * math.cos(person.heading)
    y = person.y + _WALL_GAP * math.sin(person.heading)
    blocked = abs(y) > setting.width / 2 - 0.15 or not 0.5 - LEAD_IN < x < setting.length + RUN_OUT
    for other in others:
        blocked |= _approaches(person, other.x, other.y, _PERSONAL_SPACE)
    return bool(blocked)


@inline
def is_seen(person: Record, body: Record, yaw: float, spread: float) -> bool:
    dx, dy = person.x - body.x, person.y - body.y
    cos, sin = math.cos(body.heading + yaw), math.sin(body.heading + yaw)
    return bool(abs(dy * cos - dx * sin) < spread * (dx * cos + dy * sin))


@subroutine
def _walk(person: Record, world: World, others: Array, body: Record, spread: float) -> None:
    period = world.setting.period
    unseen_distance = _UNSEEN_DISTANCE + max(world.setting.robot_reach - _REACH, 0.0)
    seen = is_seen(person, body, world.setting.camera_yaw, spread)
    if not seen and _approaches(person, body.x, body.y, unseen_distance):
        person.speed = 0.0
        return
    if person.turn_left == 0.0 and _is_blocked(person, world.setting, others):
        person.turn_left = math.pi
    wanted = 0.0 if person.turn_left > 0.0 else person.pace
    change = _ACCELERATION * period
    person.speed = min(max(wanted, person.speed - 3 * change), person.speed + change)
    if person.speed == 0.0:
        turn = min(person.turn_left, _TURN_RATE * period)
        person.heading, person.turn_left = person.heading + turn, person.turn_left - turn
    person.x += person.speed * period * math.cos(person.heading)
    person.y += person.speed * period * math.sin(person.heading)
    person.stride += math.tau * person.speed * period / (STRIDE * person.height)
    pose_pedestrian(world, person)


@shareable
def _walk_rows(start: int, stop: int, worlds: Worlds, scene: Any, ids: IntArray) -> None:
    """Move everyone on by one control period, and see whether that has touched the robot."""
    people, bodies, viewpoints = scene
    for index in ids[start:stop]:
        world, body = world_at(worlds, index), bodies[index]
        present = people[index, : world.setting.people]
        for person in present:
            if person.pace > 0.0:
                _walk(person, world, present, body, viewpoints[index].spread)
        if len(present):
            body.clearance = clearance(world, body.x, body.y, body.heading)


@kernel
def walk(job_state: IntArray, worlds: Any, scene: Any, ids: IntArray) -> None:
    share(job_state, len(ids), _walk_rows(Worlds(*worlds), scene, ids))
