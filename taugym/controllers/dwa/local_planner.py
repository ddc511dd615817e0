"""The dynamic window: the arcs that the robot can reach in one step, and still stop on."""

import cmath
import math

import numpy as np

from taugym.controllers.dwa.state import MAX_MARKS, PATH_POINTS, PATH_STEP, Config
from taugym.core.arrays import Array, FloatArray, Record
from taugym.core.lidar import MAX_BEAMS
from taugym.jit.compiled import inline, stack_array, subroutine

_SPEEDS, _TURN_RATES, _POSES = 5, 19, 12  # samples
_ARCS, _MAX_POINTS = _SPEEDS * _TURN_RATES, MAX_BEAMS + MAX_MARKS
_REACTION = 0.15  # seconds before braking starts
_COMFORT = 0.3  # metres of clearance, beyond which more is worth nothing
_CREEPING = 0.3  # m/s in a recovery
_INADMISSIBLE = 1000.0  # the cost of each second by which an arc is too short to stop on


@inline
def _nearby_points(
    own: Record, scan: FloatArray, angles: FloatArray, config: Config, reach: float, points: Array
) -> int:
    """In the robot's frame: the scan, thinned out, and the marks where the lidar cannot look."""
    count, last, back = 0, complex(math.inf), cmath.rect(1.0, -own.heading)
    for beam in range(len(scan)):
        if 0.0 < scan[beam] < min(reach, 0.999 * config.lidar_range):
            point = cmath.rect(scan[beam], angles[beam])
            is_edge = abs(scan[min(beam + 1, len(scan) - 1)] - scan[beam]) > 0.1
            step = point - last
            if is_edge or step.real**2 + step.imag**2 > (0.04 * scan[beam]) ** 2:
                points[count], last = point, point
                count += 1
    for mark in range(own.mark_count):
        point = (own.marks[mark] - own.place) * back
        if point.real**2 + point.imag**2 < reach**2 and abs(cmath.phase(point)) > angles[-1]:
            points[count] = point
            count += 1
    return count


@inline
def _along_arc(speed: float, turn_rate: float, time: float) -> tuple[complex, complex]:
    """The place, and the unit vector of the heading."""
    half = turn_rate * time / 2
    toward = complex(math.cos(half), math.sin(half))
    return speed * time * (toward.imag / half if half else 1.0) * toward, toward * toward


@inline
def _nearest_on(path: Array, place: complex, first: int, metres: float) -> int:
    """Only within `metres` of the point `first`, since the path may come back behind a wall."""
    best, least = first, math.inf
    for point in range(first, min(first + int(metres / PATH_STEP) + 2, PATH_POINTS - 1)):
        apart = path[point] - place
        squared = apart.real**2 + apart.imag**2
        if squared < least:
            best, least = point, squared
    return best


@inline
def _path_cost(path: Array, first: int, place: complex, facing: complex, config: Config) -> float:
    """Of ending an arc there: less for metres along the path, and more for being or facing off."""
    point = _nearest_on(path, place, first, 1.5 * abs(place) + 0.2)
    step = path[point + 1] - path[point]
    local = (place - path[point]) * step.conjugate() / (abs(step) + 1e-9)
    along = point * PATH_STEP + min(max(local.real, -PATH_STEP), PATH_STEP)
    ahead = min(max(along + config.look_ahead, 0.0) / PATH_STEP, PATH_POINTS - 1.001)
    target = path[int(ahead)] + (path[int(ahead) + 1] - path[int(ahead)]) * (ahead % 1.0)
    askew = abs(cmath.phase((target - place) * facing.conjugate()))
    off = abs(place - path[point] - step * (along / PATH_STEP - point))
    return float(config.path_weight * off + config.heading_weight * askew - along)


@inline
def _sample(now: float, change: float, limits: tuple[float, float], at: int, count: int) -> float:
    """One of `count` values across what a step can reach. The nearest to 0 is 0, so it can stop."""
    least = min(max(now - change, limits[0]), now + change)
    step = (max(min(now + change, limits[1]), now - change) - least) / (count - 1)
    value = least + at * step
    return 0.0 if abs(value) <= step / 2 and abs(now) <= change else value


@inline
def _fill_window(own: Record, config: Config, held: float, speeds: Array, rates: Array) -> int:
    """Returns the number of arcs. `held` is the speed of a robot that only steers, or else NaN."""
    count, creeping = _ARCS if math.isnan(held) else _TURN_RATES, min(_CREEPING, config.top_speed)
    ahead = (-creeping, creeping) if own.recovering > 0 else (0.0, config.top_speed)
    around = -config.top_turn_rate, config.top_turn_rate
    faster, sharper = config.acceleration * config.period, config.turn_acceleration * config.period
    for arc in range(count):
        speed = _sample(own.speed, faster, ahead, arc // _TURN_RATES, _SPEEDS)
        speeds[arc] = speed if math.isnan(held) else held
        rates[arc] = _sample(own.turn_rate, sharper, around, arc % _TURN_RATES, _TURN_RATES)
    return count


@inline
def _room_at(place: complex, points: Array, most: float) -> float:
    for point in points:
        most = min(most, abs(point - place))
    return most


@inline
def _margin(config: Config) -> float:
    """Metres from the robot's middle, beyond which an obstacle costs nothing."""
    return math.hypot(config.half_length, config.half_width) + _COMFORT + config.padding


@inline
def _fill_gaps(
    points: Array, speeds: Array, rates: Array, time: float, config: Config, gaps: Array
) -> None:
    """Metres from the footprint to the nearest point, at that time on each arc."""
    xs, ys = stack_array(np.float32, _ARCS), stack_array(np.float32, _ARCS)
    cosines, sines = stack_array(np.float32, _ARCS), stack_array(np.float32, _ARCS)
    length, width = np.float32(config.half_length), np.float32(config.half_width)
    reach, zero = max(abs(speeds[0]), abs(speeds[-1])) * time + _margin(config), np.float32(0)
    for arc in range(len(speeds)):
        place, facing = _along_arc(speeds[arc], rates[arc], time)
        xs[arc], ys[arc], gaps[arc] = place.real, place.imag, reach**2
        cosines[arc], sines[arc] = facing.real, facing.imag
    for point in points:
        if point.real**2 + point.imag**2 < reach**2:
            for arc in range(len(speeds)):
                dx, dy = point.real - xs[arc], point.imag - ys[arc]
                ahead = max(abs(dx * cosines[arc] + dy * sines[arc]) - length, zero)
                aside = max(abs(dy * cosines[arc] - dx * sines[arc]) - width, zero)
                gaps[arc] = min(gaps[arc], ahead * ahead + aside * aside)
    for arc in range(len(speeds)):
        gaps[arc] = math.sqrt(gaps[arc])


@inline
def _follow_arcs(
    points: Array,
    speeds: Array,
    rates: Array,
    horizon: float,
    config: Config,
    free: Array,
    tightness: Array,
) -> None:
    """Each arc's seconds until it comes too close, and those weighted by how close it is."""
    gaps, present, before = stack_array(np.float32, _ARCS), 0.0, 0.0
    for arc in range(len(speeds)):
        free[arc] = tightness[arc] = 0.0
    for pose in range(_POSES + 1):
        time = horizon * (pose / _POSES) ** 1.5  # closer together where they matter most
        _fill_gaps(points, speeds, rates, time, config, gaps)
        present = present if pose else float(gaps[0])
        for arc in range(len(speeds)):
            # A robot that is already within its padding may move on, if it gets no closer.
            least = min(config.padding + config.speed_padding * abs(speeds[arc]), present - 1e-5)
            if free[arc] == before and gaps[arc] > max(least, 0.0):
                free[arc] = time
                tightness[arc] += max(1 - gaps[arc] / _COMFORT, 0.0) ** 2 * (time - before)
        before = time


@subroutine
def choose_velocity(
    own: Record, scan: FloatArray, angles: FloatArray, config: Config, held: float
) -> None:
    """Set the speed and turn rate of the best arc."""
    speeds, rates = stack_array(np.float64, _ARCS), stack_array(np.float64, _ARCS)
    free, tightness = stack_array(np.float64, _ARCS), stack_array(np.float64, _ARCS)
    points, path = stack_array(np.complex64, _MAX_POINTS), stack_array(np.complex128, PATH_POINTS)
    count = _fill_window(own, config, held, speeds, rates)
    fastest = max(abs(speeds[0]), abs(speeds[count - 1]))
    braking = 0.5 / config.acceleration  # seconds at full speed that a stop covers, for each m/s
    horizon, margin = max(config.sim_time, _REACTION + braking * fastest), _margin(config)
    near = points[: _nearby_points(own, scan, angles, config, fastest * horizon + margin, points)]
    _follow_arcs(near, speeds[:count], rates, horizon, config, free, tightness)
    back = cmath.rect(1.0, -own.heading)
    for point in range(PATH_POINTS):
        path[point] = (own.path[point] - own.place) * back
    first, best, least = _nearest_on(path, 0j, 0, config.top_speed), 0, math.inf
    for arc in range(count):
        speed, (place, facing) = abs(speeds[arc]), _along_arc(speeds[arc], rates[arc], free[arc])
        cost = _INADMISSIBLE * max(_REACTION + braking * speed - free[arc], 0.0)
        if own.recovering > 0:  # it makes for room to turn in, and otherwise backs up
            cost += 0.1 * place.real - _room_at(place, near, margin)
        else:
            cost += _path_cost(path, first, place, facing, config)
            cost += config.obstacle_weight * speed * (tightness[arc] + horizon - free[arc])
        if cost < least:
            best, least = arc, cost
    own.speed, own.turn_rate = speeds[best], rates[best]
