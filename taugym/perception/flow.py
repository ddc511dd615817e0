"""τ = d / ḋ from sparse optical flow (Boretti, Bich, Zhang and Baillieul; thesis 4.1 and 5.1)."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from taugym.core.arrays import Array, ByteArray, FloatArray, IntArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import MIN_SPEED, RANGE, TauGrid
from taugym.jit.compiled import inline, kernel
from taugym.perception.exposure import without_unseen
from taugym.perception.frames import as_grey
from taugym.perception.tau import unknown_grid

_WIDEST = 320  # larger frames are shrunk to this
# Flow is measured from an earlier frame: far enough back to be measurable, within these limits.
_MOST_TRAVEL, _MOST_SECONDS, _MOST_TURN = 0.11, 0.21, 0.07
_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
_MOST_YAW = 1.0
_NOISE = 0.12  # pixels by which a good track may be off
_MOST_MISMATCH = 0.6  # a tracked patch's mean difference, over the frame's deviation
_DOUBT = 0.25  # what each further feature leaves of a cell's lack of confidence


class _Past(NamedTuple):
    grey: ByteArray
    time: float
    travel: float
    heading: float


@inline
def _median(cells: IntArray, values: FloatArray, cell: int, room: FloatArray) -> tuple[float, int]:
    """Of the values that are in a cell, and their count."""
    count = 0
    for index in range(len(cells)):
        if cells[index] == cell:
            at, count = count, count + 1
            while at and room[at - 1] > values[index]:
                room[at], at = room[at - 1], at - 1
            room[at] = values[index]
    return (room[(count - 1) // 2] + room[count // 2]) / 2 if count else 0.0, count


@kernel
def _fill_grid(
    tracks: tuple[Array, Array, Array],
    size: tuple[int, int],
    focus: tuple[float, float],
    motion: tuple[float, float, float],
    scratch: tuple[IntArray, FloatArray],
    grid: FloatArray,
) -> None:
    """Each cell's median τ and its confidence, from the tracks that run out from the `focus`."""
    (points, before, found), (travel, seconds, open_tau) = tracks, motion
    (rows, columns), (cells, taus), count = grid.shape[1:], scratch, 0
    for index in range(len(found)):
        x, y, was_x, was_y = points[index, 0], points[index, 1], before[index, 0], before[index, 1]
        out_x, out_y = was_x - focus[0], was_y - focus[1]
        distance = math.hypot(out_x, out_y) + 1e-9
        along = ((x - was_x) * out_x + (y - was_y) * out_y) / distance
        across = ((x - was_x) * out_y - (y - was_y) * out_x) / distance
        radial = abs(across) < 2 * _NOISE + 0.3 * along and along > -_NOISE
        # Near the focus of expansion, too little flow to measure does not show that a thing is far.
        telling = max(along, distance * travel / RANGE) > _NOISE
        row, column = int((y + 0.5) * rows // size[1]), int((x + 0.5) * columns // size[0])
        cells[count] = row * columns + column
        taus[0, count] = min(distance * seconds / max(along, 1e-9), open_tau)
        count += found[index] and radial and telling
    for cell in cells[:count]:
        row, column = divmod(cell, columns)
        tau, features = _median(cells[:count], taus[0], cell, taus[1])
        grid[0, row, column], grid[1, row, column] = tau, (1 - _DOUBT**features) * (tau < open_tau)


class FlowTau:
    """Finds corners in each frame and tracks them back with pyramidal Lucas-Kanade."""

    channels, _derotate = ("grey",), False
    thread_safe = has_outliers = True

    def __init__(self, camera: Camera) -> None:
        if abs(camera.yaw) > _MOST_YAW:
            raise UsageError(
                f"Flow needs a camera_yaw within ±{_MOST_YAW} rad, to see things loom."
            )
        self._camera = camera.scaled(min(_WIDEST / max(camera.size), 1))
        self._history = deque[_Past](maxlen=64)
        self._spacing = max(self._camera.size[0] / 32, 3)
        self._window = (2 * round(0.8 * self._spacing) + 1,) * 2
        self._time = self._travel = self._heading = 0.0
        (x, y), focal = self._camera.center, self._camera.focal
        self._lens = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
        self._rays = np.linalg.inv(self._lens)

    def estimate(self, frame: ByteArray, elapsed: float, speed: float, turn_rate: float) -> TauGrid:
        history, grey = self._history, as_grey(frame)
        grey = np.asarray(cv2.resize(grey, self._camera.size, interpolation=cv2.INTER_AREA))
        if elapsed == 0 or speed < MIN_SPEED / 2:
            history.clear()
            self._time = self._travel = self._heading = 0.0
        self._time, self._travel = self._time + elapsed, self._travel + elapsed * speed
        self._heading += elapsed * turn_rate * self._derotate
        if history and np.array_equal(grey, history[-1].grey):
            return unknown_grid(self._camera)  # a stuck camera has no flow, which is not open space
        now = _Past(grey, self._time, self._travel, self._heading)
        while len(history) > 1 and (
            now.travel - history[0].travel > _MOST_TRAVEL
            or now.time - history[0].time > _MOST_SECONDS
            or abs(now.heading - history[0].heading) > _MOST_TURN
        ):
            history.popleft()
        earlier = history[0] if history else None
        history.append(now)
        if earlier is None:
            return unknown_grid(self._camera)
        return without_unseen(self._between(earlier, now, max(speed, MIN_SPEED)), frame)

    def _turning_back(self, angle: float) -> FloatArray:
        """The homography from a pixel to where it was before the camera turned left by `angle`."""
        cos, sin = math.cos(angle), math.sin(angle)
        return np.asarray(self._lens @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]] @ self._rays)

    def _tracks(
        self, earlier: ByteArray, grey: ByteArray, turn: float
    ) -> tuple[Array, Array, Array]:
        """Where features are and were, as if the camera had not turned, and which were found."""
        size, margin = self._camera.size, self._window[0] // 2 - 1
        usable = np.zeros_like(grey)
        usable[margin:-margin, margin:-margin] = 255
        if turn:
            back, inverse = self._turning_back(turn), cv2.WARP_INVERSE_MAP
            smooth, edge = inverse | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
            earlier = np.asarray(cv2.warpPerspective(earlier, back, size, None, smooth, edge))
            turned = cv2.warpPerspective(usable, back, size, flags=inverse | cv2.INTER_NEAREST)
            usable &= np.asarray(turned, np.uint8)
        corners = cv2.goodFeaturesToTrack(grey, 0, 0.002, self._spacing, mask=usable)
        if corners is None:
            return (none := np.empty((0, 2), np.float32)), none, np.empty(0, bool)
        before, found, mismatch = cv2.calcOpticalFlowPyrLK(
            grey, earlier, corners, corners.copy(), None, None, self._window, 2, _STOP
        )
        kept = ((found == 1) & (mismatch < _MOST_MISMATCH * cv2.meanStdDev(grey)[1])).ravel()
        return corners.reshape(-1, 2), before.reshape(-1, 2), kept

    def _between(self, then: _Past, now: _Past, speed: float) -> TauGrid:
        camera, turn = self._camera, now.heading - then.heading
        tracks = self._tracks(then.grey, now.grey, turn)
        # Along an arc, the camera has come down the chord, which lags the heading by half the turn.
        x, y = camera.center
        focus = x + camera.focal * math.tan(turn / 2 + camera.yaw), float(y)
        seconds = (now.time - then.time) * math.cos(camera.yaw)  # τ divides by the whole speed
        motion, count = (float(now.travel - then.travel), seconds, RANGE / speed), len(tracks[0])
        grid = np.zeros((2, *camera.grid_size[::-1]), np.float32)
        scratch = np.empty(count, np.int64), np.empty((2, count))
        _fill_grid(tracks, camera.size, focus, motion, scratch, grid)
        return TauGrid(grid[0], grid[1])


class DerotatedFlowTau(FlowTau):
    """First turns the earlier frame by the angle that odometry measured."""

    _derotate = True
