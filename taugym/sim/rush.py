"""People who hurry both ways along a hall, and steer round one another.

They make no way for a robot that drives at them, once it has had time to stop or steer. Otherwise
they keep clear of it. Places and velocities are x + iy, and the sign of a person's `pace` is the
way along x that they are bound.
"""

import math
from typing import Any

from taugym.core.arrays import Array, IntArray, Record
from taugym.jit.compiled import inline, kernel, subroutine
from taugym.jit.rng import reseed, uniform
from taugym.jit.spin_pool import share, shareable
from taugym.sim.crowd import is_seen
from taugym.sim.footprints import clearance, clearance_within
from taugym.sim.pedestrians import STRIDE, draw_appearance, pose_pedestrian
from taugym.sim.worlds.materials import CROWD_STREAM
from taugym.sim.worlds.model import World, Worlds, world_at

PACES = 0.8, 1.4  # m/s
APART = 0.65  # metres between two people's middles, at least
STILL = 0.15  # m/s, below which the robot counts as standing
NOTICE = 1.0  # seconds of coming at the robot in its view, before someone takes the right of way
_RADIUS, _WALL_GAP = 0.35, 0.35  # metres from a person's middle to the robot's reach, and to a wall
_FIRST, _BEYOND = 3.0, 4.0  # metres to the first person, and past the goal to where they turn back
_HEADWAY, _FORESIGHT = 0.5, 3.0  # seconds: kept free ahead, and looked ahead when steering
_COMFORT = 0.15  # metres more that they steer to keep
_LAST_GAP = 0.05  # metres; whoever keeps clear moves no limb nearer to the robot than this
_TURN_RATE, _ACCELERATION = 3.0, 2.0
_SWERVES = 0.0, -0.2, 0.2, -0.45, 0.45, -0.8, 0.8, -1.3, 1.3, -1.9, 1.9


@kernel
def gather(worlds: Worlds, people: Array, ids: IntArray, seeds: IntArray) -> None:
    """Fill the places that the generator has kept for people. Half are bound each way."""
    for row in range(len(ids)):
        world = world_at(worlds, ids[row])
        setting = world.setting
        stretch = (setting.length + _BEYOND - _FIRST) / setting.people
        for index in range(setting.people):
            person = people[ids[row], index]
            reseed(person, seeds[row], CROWD_STREAM + index)
            person.x = _FIRST + stretch * index + uniform(person, 0.0, stretch - APART)
            person.y = uniform(person, -1.0, 1.0) * (setting.width / 2 - _WALL_GAP)
            person.speed, person.heading = uniform(person, *PACES), math.pi * (index % 2)
            person.pace = person.speed * math.cos(person.heading)
            person.stride, person.in_view = uniform(person, 0.0, math.tau), 0.0
            draw_appearance(person)
            person.group, person.label = setting.first_pedestrian + index, index + 1
            pose_pedestrian(world, person)


@inline
def _toward(heading: float) -> complex:
    return complex(math.cos(heading), math.sin(heading))


@subroutine
def _time_to_meet(offset: complex, velocity: complex, radius: float) -> float:
    """Until something at that velocity enters a circle at `offset`; 0 if it is in, and closing."""
    closing = offset.real * velocity.real + offset.imag * velocity.imag
    outside = offset.real**2 + offset.imag**2 - radius**2
    root = closing**2 - (velocity.real**2 + velocity.imag**2) * outside
    if closing <= 0.0 or root < 0.0:
        return math.inf
    return max(outside / (closing + math.sqrt(root)), 0.0)


@inline
def _time_to_wall(person: Record, setting: Record, velocity: complex) -> float:
    room = setting.width / 2 - _WALL_GAP - person.y * math.copysign(1.0, velocity.imag)
    return float((max(room, 0.0) + 1e-9) / (abs(velocity.imag) + 1e-12))


@subroutine
def _best_heading(
    person: Record, setting: Record, others: Array, body: Record, shuns: bool
) -> float:
    """The swerve that best trades a detour against the time to the first meeting."""
    here, best, least = complex(person.x, person.y), 0.0, math.inf
    for swerve in _SWERVES:
        heading = swerve + math.pi * (person.pace < 0)
        cost = abs(swerve) + 0.3 * abs(_toward(heading) - _toward(person.heading))  # no dithering
        if cost >= least:
            continue
        velocity = abs(person.pace) * _toward(heading)
        time = min(3 * _time_to_wall(person, setting, velocity), _FORESIGHT)
        for other in others:
            if abs(other.x - person.x) < 2 * PACES[1] * _FORESIGHT:
                offset, own = complex(other.x, other.y) - here, other.speed * _toward(other.heading)
                time = min(time, _time_to_meet(offset, velocity - own, APART + _COMFORT))
        if shuns:
            offset, own = complex(body.x, body.y) - here, body.speed * _toward(body.heading)
            radius = setting.robot_reach + _RADIUS + _COMFORT
            time = min(time, _time_to_meet(offset, velocity - own, radius))
        cost += 1.5 / (time + 0.2)
        if cost < least:
            best, least = heading, cost
    return best


@subroutine
def _free_distance(
    person: Record, setting: Record, others: Array, body: Record, shuns: bool
) -> float:
    """Straight ahead, to a wall, a person, the robot or the ground that it is about to cover."""
    here, ahead = complex(person.x, person.y), _toward(person.heading)
    free = _time_to_wall(person, setting, ahead)
    for other in others:
        free = min(free, _time_to_meet(complex(other.x, other.y) - here, ahead, APART))
    for moment in range(3 * shuns):
        robot = complex(body.x, body.y) + moment * _HEADWAY * body.speed * _toward(body.heading)
        free = min(free, _time_to_meet(robot - here, ahead, setting.robot_reach + _RADIUS))
    return free


@subroutine
def _walk(person: Record, world: World, others: Array, body: Record, spread: float) -> None:
    setting, period = world.setting, world.setting.period
    if person.x < 0.0 if person.pace < 0 else person.x > setting.length + _BEYOND:
        person.pace = -person.pace
    seen = is_seen(person, body, setting.camera_yaw, spread)
    oncoming = seen and math.cos(person.heading - body.heading) < -0.7
    person.in_view = (person.in_view + period) * oncoming
    shuns = person.in_view < NOTICE or body.speed < STILL
    wanted = _best_heading(person, setting, others, body, shuns)
    turn = (wanted - person.heading + math.pi) % math.tau - math.pi
    before = person.x, person.y, person.heading, person.speed, person.stride
    person.heading += min(max(turn, -_TURN_RATE * period), _TURN_RATE * period)
    person.speed = min(
        abs(person.pace) * max(math.cos(turn), 0.0),
        person.speed + _ACCELERATION * period,
        _free_distance(person, setting, others, body, shuns) / _HEADWAY,
    )
    person.x += person.speed * period * math.cos(person.heading)
    person.y += person.speed * period * math.sin(person.heading)
    person.stride += math.tau * person.speed * period / (STRIDE * person.height)
    near = shuns and math.hypot(person.x - body.x, person.y - body.y) < setting.robot_reach + 1.0
    gap = clearance_within(world, body.x, body.y, body.heading, _LAST_GAP) if near else 0.0
    pose_pedestrian(world, person)
    if near and clearance_within(world, body.x, body.y, body.heading, _LAST_GAP) < gap:
        person.x, person.y, person.heading, person.speed, person.stride = before
        pose_pedestrian(world, person)


@shareable
def _walk_rows(start: int, stop: int, worlds: Worlds, scene: Any, ids: IntArray) -> None:
    """Move everyone on by one control period, one after another, so that no two can overlap."""
    people, bodies, viewpoints = scene
    for index in ids[start:stop]:
        world, body = world_at(worlds, index), bodies[index]
        present = people[index, : world.setting.people]
        for person in present:
            _walk(person, world, present, body, viewpoints[index].spread)
        body.clearance = clearance(world, body.x, body.y, body.heading)


@kernel
def walk(job_state: IntArray, worlds: Any, scene: Any, ids: IntArray) -> None:
    share(job_state, len(ids), _walk_rows(Worlds(*worlds), scene, ids))
