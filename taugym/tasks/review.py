"""What only a whole drive shows: how direct it was, and why it failed."""

import math
from typing import Any

import numpy as np

from taugym.core.arrays import Array, FloatArray, Record
from taugym.jit.compiled import kernel
from taugym.sim.footprints import Footprint, _distance, footprints_of
from taugym.sim.worlds.build import ENDLESS
from taugym.sim.worlds.model import Surface, Worlds, shapes_of
from taugym.tasks.shortest_path import Target, shortest_path

ROUND_TRIP = 1.0  # metres beyond the goal's radius, within which a start makes one
_STUCK_SECONDS, _STUCK_SHARE = 5.0, 0.1  # of the way that 1 m/s, or a lower `speed`, then covers
_THIN_WALL, _LONG_WALL, _WALL_RATIO = 0.3, 1.5, 4.0  # metres, metres, and length over thickness
_FENCE = 1e-3  # the radius of a course's limits, in metres


@kernel
def _nearest(footprints: FloatArray, robot: Footprint) -> tuple[float, int]:
    least, nearest = math.inf, 0
    for index in range(len(footprints)):
        x, y, cos, sin, length, width, radius = footprints[index]
        gap = _distance(robot, Footprint(x, y, cos, sin, length, width, radius))
        if gap < least:
            least, nearest = gap, index
    return least, nearest


def _what_was_hit(shapes: Array, fixed: FloatArray, setting: Record, pose: FloatArray) -> str:
    """A mesh's or a map's boxes do not say what they are, so a wall is also told by its shape."""
    (x, y, heading), height = pose.tolist(), setting["robot_height"]
    halves = float(setting["robot_length"] / 2), float(setting["robot_width"] / 2)
    robot = Footprint(x, y, math.cos(heading), math.sin(heading), *halves, 0.0)
    gap, index = _nearest(fixed, robot)
    if _nearest(footprints_of(shapes[shapes["label"] > 0], height), robot)[0] <= gap:
        return "hit_person"
    thickness, length = sorted(2 * fixed[index, 4:6])
    if fixed[index, 6] > 0:
        return "hit_obstacle"
    if length >= max(_LONG_WALL, _WALL_RATIO * thickness):
        return "hit_wall"
    surface = shapes["surface"]
    walls = shapes[(surface == Surface.LEFT_WALL.value) | (surface == Surface.RIGHT_WALL.value)]
    is_piece = thickness <= _THIN_WALL and _nearest(footprints_of(walls, height), robot)[0] <= gap
    return "hit_wall" if is_piece else "hit_obstacle"


def _fences(line: Array, setting: Record) -> list[FloatArray]:
    """The course's limits as footprints, moved out so that they stop the robot's centre."""
    fences = []
    for side, limit in (1j, setting["left_limit"]), (-1j, setting["right_limit"]):
        if limit < ENDLESS:
            ways = np.diff(line) / abs(np.diff(line))
            before, after = np.append(ways[0], ways), np.append(ways, ways[-1])
            mitres = (before + after) / (1 + (after / before).real)
            posts = line + side * mitres * (limit + setting["robot_width"] / 2 + _FENCE)
            middles, halves = (posts[1:] + posts[:-1]) / 2, abs(np.diff(posts)) / 2
            columns = middles.real, middles.imag, ways.real, ways.imag, halves, 0 * halves
            fences.append(np.column_stack([*columns, np.full(len(ways), _FENCE)]))
    return fences


def _shortest_way(
    fixed: FloatArray, route: Array, setting: Record, homing: bool, end: complex | None
) -> float:
    """To where `navigate` ends an episode, or to the `end` of a success that came elsewhere."""
    line, radius = route["x"] + 1j * route["y"], float(setting["goal_radius"])
    way = complex(line[-1] - line[-2]) / abs(line[-1] - line[-2])
    goal = complex(line[-2] + way * (setting["length"] - route["along"][-2]))
    start, body = complex(*setting["start"][:2]), setting["robot_width"] / 2
    if fences := _fences(line, setting):
        fixed = np.vstack([fixed, *fences])
    is_circle = homing and radius < ENDLESS
    arm = radius if radius < ENDLESS else float(setting["width"] / 2)
    target = Target(goal, 0j, radius) if is_circle else Target(goal, complex(1j * way * arm))
    if end is not None:
        own, stride = (end - goal) / way, setting["max_speed"] * setting["period"]
        near = abs(own) <= radius + stride if radius < ENDLESS else abs(own.imag) <= 2 * arm + 3
        if not (near and (is_circle or abs(own.real) <= body + stride)):
            return shortest_path(fixed, body, start, Target(end))[0]
    out = 0.0
    if radius < ENDLESS and (apart := abs(start - goal)) <= radius + ROUND_TRIP:
        in_sight = shortest_path(fixed, 0, start, Target(goal))[0] <= apart + 1e-6
        if setting["search_time"] and not in_sight:
            return shortest_path(fixed, body, start, target)[0]  # the goal is only behind a wall
        if (outing := float(abs(line[1:] - goal).max() - radius)) > apart:
            out, start = shortest_path(fixed, body, start, Target(goal, 0j, outing, False))
        if is_circle and abs(start - goal) <= radius:
            return out
    return out + shortest_path(fixed, body, start, target)[0]


def review_drive(
    worlds: Worlds,
    index: int,
    last: Record,
    path: FloatArray,
    interval: float,
    speed: float,
    homing: bool,
    own_ending: bool,
) -> dict[str, Any]:
    """The metrics of `Navigate` that have no source. A flag that is left out is false.

    Args:
        worlds: As they were when the episode ended.
        index: Which of them.
        last: The episode's last outcome.
        path: The robot's places, from its start.
        interval: Seconds between them.
        speed: The `speed` option, in m/s.
        homing: Whether the robot saw its goal.
        own_ending: Whether a user's task decided on success.
    """
    setting, shapes = worlds.settings[index], shapes_of(worlds, index)
    route = worlds.routes[min(index, len(worlds.routes) - 1), : setting["waypoint_count"]]
    still = shapes[shapes["label"] == 0] if setting["people"] else shapes
    fixed, success = footprints_of(still, setting["robot_height"]), bool(last["is_success"])
    end = complex(*last["pose"][:2]) if success and own_ending else None
    shortest, driven = _shortest_way(fixed, route, setting, homing, end), last["path_length"]
    found: dict[str, Any] = {"shortest_path": shortest, "spl": 0.0}
    if success:
        found["spl"] = 1.0 if driven <= shortest or shortest == 0 else shortest / driven
    elif last["collision"]:
        found[_what_was_hit(shapes, fixed, setting, last["pose"])] = True
    elif last["truncated"]:
        recent = path[-2 - round(_STUCK_SECONDS / interval) :]
        room = _STUCK_SHARE * min(speed, 1.0) * interval * max(len(recent) - 2, 1)
        stuck = np.linalg.norm(recent - recent[-1], axis=1).max() < room
        found["stuck" if stuck else "still_moving"] = True
    return found
