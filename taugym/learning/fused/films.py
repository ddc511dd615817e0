"""Examples from short simulated films: a frame, what parallax made of it, and its true depth."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from taugym.core.arrays import Array, BoolArray, ByteArray, FloatArray, Observation
from taugym.core.camera import FIELD_OF_VIEW, MOUNT_HEIGHT, Camera
from taugym.core.timing import CONTROL_PERIOD
from taugym.learning.depth.simulated import CORRIDOR, INDOORS, VINEYARD, close_up, move_cameras
from taugym.learning.simulation import law_for, navigation_source
from taugym.perception.parallax.evidence import Evidence, as_motions
from taugym.perception.parallax.state import BLOCK

SIZES = (160, 120), (320, 96)  # the usual working size, and that of a car's camera
_LEAD_IN = 240  # steps before a film, at most
ROBOTS = 3  # that film together
_OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])  # a level camera's axes, on its robot

DRIVEN = {"randomize": True, "control": "turn+speed", "speed": 1.5}
ANY = [*INDOORS, "field", "field", "office", "office", "office"]
LANES = {"layout": ["straight", "mixed", "clutter", "clutter", "single_wall"], "width": (2.5, 6)}
OFFICES = {"layout": [*ANY, *["office"] * 12]}
# A real camera's frames are sharp and quiet once they are shrunk, and its view is calibrated.
_CLEAN = {"image_noise": (0, 1.5), "blur": 0, "motion_blur": (0, 0.005), "gloss": (0, 0.15)}
_CLEAN |= {"fov": FIELD_OF_VIEW, "odometry_noise": (0, 0.02)}
_STILL = DRIVEN | {"motion_blur": 0}
_WIDE_ROWS = {"randomize": True, "width": (2, 6), "speed": 2}
BOTH = "textures", "props"


class Part(NamedTuple):
    films: int  # in each round
    env_id: str
    options: dict[str, Any]
    dress: tuple[str, ...] = ()  # the folders that dress it, where they are given
    wide: float = 0.02  # shares of its films
    carried: float = 0.12
    stills: bool = False  # close-ups at rest, in place of films


PARTS = [
    Part(6, CORRIDOR, DRIVEN | {"layout": [*ANY, "clutter", "field"]}),
    Part(3, CORRIDOR, DRIVEN | {"layout": ANY, "texture": "plain"}),
    Part(1, CORRIDOR, DRIVEN | {"layout": ANY, "texture": "sparse"}),
    Part(3, VINEYARD, {"randomize": True}),
    # Motion misjudges someone who walks at the camera, so the picture has to show them.
    Part(4, CORRIDOR, DRIVEN | {"layout": "rush"}, carried=0.04),
    Part(6, CORRIDOR, {"layout": "rush", "randomize": "basic"}, carried=0),
    Part(3, CORRIDOR, {"layout": "rush", "randomize": True} | _CLEAN, ("textures",), carried=0.04),
    Part(2, CORRIDOR, DRIVEN | {"layout": ["doorways", "dead_ends"]}, carried=0.04),
    Part(4, CORRIDOR, DRIVEN | OFFICES, BOTH),
    Part(3, CORRIDOR, DRIVEN | LANES | {"speed": 2}, BOTH, wide=0.25),
    Part(1, VINEYARD, _WIDE_ROWS, ("textures",), wide=0.25),
    Part(3, CORRIDOR, DRIVEN | OFFICES | _CLEAN, BOTH, carried=0.55),
    Part(2, CORRIDOR, DRIVEN | LANES | _CLEAN | {"speed": 2}, BOTH, wide=0.5, carried=0.3),
    Part(1, CORRIDOR, _STILL | {"layout": ANY}, stills=True),
    Part(1, CORRIDOR, _STILL | {"layout": INDOORS, "randomize": "basic"}, stills=True),
    Part(1, CORRIDOR, _STILL | {"layout": ANY}, ("textures",), stills=True),
]


Eyes = Callable[[Array], tuple[ByteArray, FloatArray]]  # from motions to pictures and evidence


class Example(NamedTuple):
    """One, or a batch of the same size."""

    frame: ByteArray
    evidence: FloatArray
    lens: FloatArray
    depth: FloatArray  # each block's mean, up to the range


class _Shot(NamedTuple):
    """How one film is taken."""

    camera: Camera
    mounts: FloatArray  # (robots, 4): what is added to the height, the roll, the pitch and the yaw
    sway: float  # rad/s by which a carried camera's angles drift; 0 on a robot
    posed: bool
    steps_a_frame: int
    late: bool  # odometry is a frame behind


def _draw_shot(rng: np.random.Generator, size: tuple[int, int], carried: bool) -> _Shot:
    wide, mounts, fov = size != SIZES[0], np.zeros((ROBOTS, 4)), FIELD_OF_VIEW
    if wide:
        mounts[:, 0], fov = rng.uniform(-0.1, 0.3, ROBOTS), rng.uniform(1.2, 1.7)
    elif carried:
        mounts[:] = rng.uniform((0.3, -0.15, 0.05, -1.5), (1.1, 0.15, 0.65, 1.5), mounts.shape)
        fov = rng.uniform(0.95, 1.5)
    elif rng.random() < 0.57:
        mounts[:, 0] = 0.15 * 10 ** rng.random(ROBOTS) ** 1.2 - MOUNT_HEIGHT
        mounts[:, 2] = rng.uniform(-0.35, 0.35, ROBOTS) * (rng.random(ROBOTS) < 0.65)
        fov = rng.uniform(0.95, 1.9) if rng.random() < 0.4 else fov
    sway = 0.25 * (carried and not wide)
    posed, slow = bool(sway) or rng.random() < 0.1 + 0.4 * wide, rng.random() < 0.15 + 0.6 * wide
    return _Shot(Camera(size, fov), mounts, sway, posed, 1 + slow, rng.random() < 0.1)


def _remount(viewpoints: Array, mounts: FloatArray, poses: Array) -> None:
    """Move each camera until the next reading, and note its pose."""
    viewpoints["position"][:, 2] += mounts[:, 0]
    for view, angles, pose in zip(viewpoints, mounts[:, 1:], poses, strict=True):
        axes = _OPTICAL
        for name, angle, axis in zip(("roll", "pitch", "yaw"), angles, np.eye(3), strict=True):
            view[name] += angle
            axes = axes @ cv2.Rodrigues(axis * view[name])[0].T
        pose["axes"], pose["position"] = axes, view["position"]


class Crew:
    """Robots that a law steers by the true grid, each with a second camera that films.

    They are pushed about, and at times they stop, turn on the spot, reverse or drive into things.
    """

    parts: Sequence[Part] = PARTS
    frames, kept = 36, 14  # of a film; of those
    _observation: Observation
    _state: Any
    _ended: BoolArray
    _push: FloatArray
    _pace: FloatArray  # the share of the law's action that each takes

    def __init__(self, env_id: str, options: dict[str, Any], first_seed: int) -> None:
        kind, options = navigation_source(env_id, options, "fused")
        self._batch = batch = kind(ROBOTS, **options, threads=1)
        self._law = law_for(batch, kind.policies_for(options)[0], 1 + batch.options.sets_speed)
        self._rng = np.random.default_rng(first_seed)
        self._seeds = itertools.count(first_seed, ROBOTS)

    def _step(self, forced: FloatArray | None = None) -> BoolArray:
        """`forced` actions replace the law's, but for their NaNs. Returns who began afresh."""
        batch, ids = self._batch, self._batch.everyone
        actions, self._state = self._law.predict(self._observation, self._state, self._ended)
        self._push += (self._rng.normal(0, 0.8, ROBOTS) - self._push) * 0.08
        actions[:, 0] += self._push
        actions *= self._pace if batch.options.sets_speed else 1
        if forced is not None and batch.options.sets_speed:
            actions = np.where(np.isnan(forced), actions, forced)
        batch.act(ids, actions)
        self._observation, outcomes = batch.observe(ids)
        self._ended = np.asarray(outcomes["terminated"] | outcomes["truncated"], bool)
        if self._ended.any():
            batch.reset(ids[self._ended])
            self._observation, _ = batch.observe(ids)
        return self._ended

    def _lead_in(self) -> None:
        batch, rng = self._batch, self._rng
        batch.reset(batch.everyone, batch.seed(next(self._seeds)))
        self._observation, _ = batch.observe(batch.everyone)
        self._state, self._ended, self._push = None, np.ones(ROBOTS, bool), np.zeros(ROBOTS)
        self._pace = np.ones((ROBOTS, 1))
        for _ in range(rng.integers(-20, _LEAD_IN)):
            self._step()
        self._pace = rng.uniform(0.25, 1, (ROBOTS, 1))

    def _manoeuvres(self) -> FloatArray:
        """(frames, robots, 2) forced actions."""
        forced, rng = np.full((self.frames, ROBOTS, 2), np.nan), self._rng
        for robot in np.flatnonzero(rng.random(ROBOTS) < 0.45):
            turn, first = rng.uniform(-1, 1), rng.integers(-6, self.frames - 6).clip(0)
            kinds = (0, 0), (turn, 0), (turn, 0.1), (turn / 3, -0.3), (0, 0.5), (turn / 2, 0.4)
            forced[first : first + rng.integers(8, 30), robot] = kinds[rng.integers(len(kinds))]
        return forced

    def film(self, size: tuple[int, int], carried: bool) -> Iterator[Example]:
        self._lead_in()
        rig, rng = self._batch.rig, self._rng
        shot, forced = _draw_shot(rng, size, carried), self._manoeuvres()
        look, mounts, drift = self._eyes(shot.camera), shot.mounts, np.zeros((ROBOTS, 3))
        self._pace *= 0.5 if shot.sway else 1
        kept, before = (
            rng.choice(self.frames, self.kept, replace=False),
            self._observation["velocity"],
        )
        fresh = np.ones(ROBOTS, bool)
        seconds, jitter = shot.steps_a_frame * CONTROL_PERIOD, rng.uniform(0, 0.004)
        for frame in range(self.frames):
            for _ in range(shot.steps_a_frame):
                fresh |= self._step(forced[frame])
            velocity = self._observation["velocity"]
            motions = as_motions(seconds * ~fresh[:, None], before if shot.late else velocity)
            drift += (rng.normal(0, 4 * shot.sway, drift.shape) * (0.3, 0.5, 1) - drift) * 0.1
            mounts[:, 1:] += drift * seconds
            _remount(rig.viewpoints, mounts, motions["pose"])
            motions["has_pose"], before = shot.posed, velocity
            motions["pose"]["position"] += rng.normal(0, jitter, (ROBOTS, 3))
            # A camera's true view is a little off its nominal one, unless it comes with poses.
            error = 1 if shot.posed else rig.viewpoints["spread"] / math.tan(FIELD_OF_VIEW / 2)
            rig.viewpoints["spread"] = math.tan(shot.camera.fov / 2) * error
            seen, fresh[:] = look(motions), False
            yield from self._take(shot.camera, *seen) if frame in kept else ()

    def stills(self) -> Iterator[Example]:
        """As a robot sees when it starts with its nose to something."""
        self._lead_in()
        rig, ids, camera = self._batch.rig, self._batch.everyone, Camera()
        look = self._eyes(camera)
        for _ in range(self.kept):
            for _ in range(8):
                self._step()
            move_cameras(rig, ids, close_up(rig, ids, self._rng))
            for frame in range(self._rng.integers(1, 4)):
                seconds = np.full((ROBOTS, 1), CONTROL_PERIOD * bool(frame))
                motions = as_motions(seconds, self._rng.normal(0, 0.01, (ROBOTS, 2)))
                seen = look(motions)
            yield from self._take(camera, *seen)

    def _eyes(self, camera: Camera) -> Eyes:
        rig, ids, parallax = self._batch.rig, self._batch.everyone, Evidence(camera)

        def look(motions: Array) -> tuple[ByteArray, FloatArray]:
            frames = rig.photograph(ids, camera.size, ("image",), flawed=True)["image"]
            rig.randomization.degrade(ids, rig.bodies["steps"], frames)
            return frames, parallax.update(ids, frames, motions)

        return look

    def _take(self, camera: Camera, frames: ByteArray, evidence: FloatArray) -> list[Example]:
        rig, lens = self._batch.rig, np.array(camera.intrinsics, "f4")
        depth = rig.photograph(self._batch.everyone, camera.size, ("depth",))["depth"]
        blocks = depth.reshape(ROBOTS, -1, BLOCK, camera.size[0] // BLOCK, BLOCK)
        depths = blocks.mean(axis=(2, 4)).astype(np.float16)
        return [*map(Example, frames, evidence.astype(np.float16), [lens] * ROBOTS, depths)]


def films(
    first_seed: int, kind: type[Crew] = Crew, **folders: Path | None
) -> Iterator[list[Example]]:
    """Endless films. `folders` are `textures` and `props`."""
    crews, rng = [], np.random.default_rng(first_seed)
    for index, part in enumerate(kind.parts):
        options = part.options | {key: folders.get(key) for key in part.dress}
        crews += [(kind(part.env_id, options, first_seed + 2**16 * index), part)] * part.films
    for crew, part in itertools.cycle(crews):
        size, carried = SIZES[int(rng.random() < part.wide)], rng.random() < part.carried
        if film := list(crew.stills() if part.stills else crew.film(size, carried)):
            yield film
