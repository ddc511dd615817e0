"""Reads a paddle's tracks from motion capture, in metres in the robot's root frame."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.errors import UsageError
from taugym.events.columns import field_of, seconds_from_start
from taugym.io.delimited import Line, find_header
from taugym.io.pictures import pictures_in
from taugym.robots import arm

SUFFIXES = ".csv", ".tsv", ".txt", ".tum", ".npy"
MAX_BYTES, MAX_SECONDS, MAX_GAP, MAX_SPEED = 2**28, 60.0, 0.5, 10.0
_BEFORE, _AFTER = 3.0, 1.0  # seconds that are kept round each visit, of a track that is too long
_ROOM = 10.0  # metres, beyond which no person stands who hands something over
_METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
_AXIS = re.compile(rf"(?:.*(?:pos|position|translation)|[pt]|paddle)?([xyz])({'|'.join(_METRES)})?")
_TRACK_NAMES = "track", "trackid", "trial", "take", "episode"
_UNSEEN = "", "nan", "na", "n/a", "#n/a"
_FRAME = "Positions are metres from the robot's root, with x forward, y left and z up."


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _field(heading: str) -> str | None:
    if axis := _AXIS.fullmatch(_letters(heading)):
        return axis[1]
    return "track" if _letters(heading) in _TRACK_NAMES else "t" * (field_of(heading) == "t")


def _from_table(lines: Iterator[Line]) -> list[FloatArray]:
    wanted = "t, x, y and z, in seconds and metres"
    layout = find_header(lines, lambda names: set("txyz") <= set(map(_field, names)), wanted)
    headings = layout.headings or []
    fields = [*map(_field, headings)]
    for name in (name for name in "txyz" if fields.count(name) > 1):
        raise UsageError(f"Two of its columns are named {name}. Keep only the paddle's position.")
    used, by_name = [*map(fields.index, "txyz")], dict[str, list[Line]]()
    for line in lines:
        cells = layout.cells(line[1]) + [""] * len(headings)
        if not any(cells[index].casefold() in _UNSEEN for index in used):
            name = cells[fields.index("track")] if "track" in fields else ""
            by_name.setdefault(name, []).append(line)
    axes = (_AXIS.fullmatch(_letters(headings[index])) for index in used[1:])
    scales, tracks = [_METRES[axis[2] or "m"] for axis in axes if axis], []
    for own in by_name.values():
        for rows in layout.batches(iter(own), used, len(own), "a row of numbers"):
            tracks.append(_timed(rows[:, 0], headings[used[0]], rows[:, 1:] * scales))
    return tracks


def _timed(times: FloatArray, heading: str, places: FloatArray) -> FloatArray:
    """Systems write a marker that they cannot see as zeros, or as not a number."""
    seen = np.isfinite(times) & np.isfinite(places).all(axis=1) & places.any(axis=1)
    if seen.sum() < 2:
        raise UsageError("A track needs at least two rows with a position.")
    track: FloatArray = np.c_[seconds_from_start(times[seen], heading), places[seen]]
    return track


def _from_array(path: Path) -> list[FloatArray]:
    try:
        rows = np.load(path)
    except (ValueError, EOFError):
        raise UsageError("It is not an array of numbers from `numpy.save`.") from None
    if rows.ndim not in (2, 3) or rows.shape[-1] != 4 or rows.dtype.kind not in "iuf":
        raise UsageError(f"Expected rows of t, x, y and z, but its shape is {rows.shape}.")
    return [_timed(each[:, 0], "t", each[:, 1:]) for each in (rows if rows.ndim == 3 else [rows])]


def _outside(places: FloatArray) -> FloatArray:
    """Metres by which each place is out of the workspace, or at most 0 within it."""
    reach = np.linalg.norm(places - arm.SHOULDER, axis=1)
    gaps: FloatArray = np.max([reach - arm.REACH, arm.FOLDED - reach, arm.CHEST - places[:, 0]], 0)
    return gaps


def _check_place(places: FloatArray) -> None:
    if (nearest := _outside(places).min()) <= 0:
        return
    if (usual := np.median(np.linalg.norm(places, axis=1))) > _ROOM:
        name, unit = ("centimetres", "cm") if usual < 15 * _ROOM else ("millimetres", "mm")
        raise UsageError(
            f"It seems to be in {name}: the paddle is {usual:,.0f} from the robot. Give metres, "
            f"or name the unit in the header, as in x_{unit}."
        )
    raise UsageError(
        f"The paddle never enters the workspace, {arm.FOLDED} to {arm.REACH} m from the shoulder "
        f"at {arm.SHOULDER}, and comes within {nearest:.2f} m of it. {_FRAME}"
    )


def _visits(track: FloatArray) -> list[FloatArray]:
    """The whole of a short track, or else the stretch round each visit to the workspace."""
    times = track[:, 0]
    if times[-1] <= MAX_SECONDS:
        return [track]
    inside = times[_outside(track[:, 1:]) <= 0]
    visits = np.split(inside, np.flatnonzero(np.diff(inside) > _BEFORE) + 1)
    spans = (times.searchsorted([each[0] - _BEFORE, each[-1] + _AFTER]) for each in visits)
    return [track[first:stop] for first, stop in spans]


def _check_time(track: FloatArray) -> None:
    times, steps = track[:, 0], np.diff(track, axis=0)
    if (seconds := np.ptp(times)) > MAX_SECONDS or not seconds:
        raise UsageError(
            f"The visit at {times[0]:.1f} s lasts {seconds:.0f} s; the limit is {MAX_SECONDS:g}."
        )
    if steps[at := steps[:, 0].argmax(), 0] > MAX_GAP + 1e-6:
        raise UsageError(
            f"The paddle is unseen for {steps[at, 0]:.2f} s from {times[at]:.2f} s on. Gaps of up "
            f"to {MAX_GAP} s are filled; cut the track there."
        )
    speeds = np.linalg.norm(steps[:, 1:], axis=1) / np.maximum(steps[:, 0], 0.005)
    if speeds[at := speeds.argmax()] > MAX_SPEED:
        raise UsageError(
            f"The paddle leaps at {speeds[at]:.0f} m/s, {times[at]:.2f} s in. Were markers swapped?"
        )


def _read(path: Path) -> list[FloatArray]:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"It is past the limit of {MAX_BYTES >> 20} MB; split it.")
    if path.suffix.lower() == ".npy":
        tracks = _from_array(path)
    else:
        with path.open(encoding="utf-8-sig") as file:
            tracks = _from_table(enumerate(file, 1))
    if not tracks:
        raise UsageError("It has no row with a position.")
    kept = []
    for number, track in enumerate(tracks, 1):
        try:
            _check_place(track[:, 1:])
            kept += (visits := _visits(track))
            for each in visits:
                _check_time(each)
        except UsageError as error:
            raise UsageError(f"Track {number}: " * (len(tracks) > 1) + str(error)) from None
    return kept


def read_tracks(path: Path) -> list[FloatArray]:
    """Rows of (t, x, y, z) for each track in a file, or in a folder of them."""
    files = pictures_in(path, SUFFIXES) if path.is_dir() else [path]
    if not files or files[0].suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path} holds no tracks. Save them as {', '.join(SUFFIXES)}.")
    tracks = []
    for file in files:
        try:
            tracks += _read(file)
        except UnicodeDecodeError:
            raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
    return tracks
