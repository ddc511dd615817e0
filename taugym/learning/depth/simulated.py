"""Fresh examples from robots that wander through simulated worlds."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.core.grid import RANGE
from taugym.envs.navigation_options import EVENT_OPTIONS
from taugym.learning.depth.samples import Samples, joined, label
from taugym.learning.simulation import law_for, navigation_source
from taugym.perception.frames import as_planes
from taugym.sim.render.view import LEVEL_LABEL
from taugym.sim.rig import SimulatedRig

CORRIDOR, VINEYARD = "TTTCorridor-v0", "TTTVineyard-v0"
INDOORS = ["mixed"] * 6 + ["clutter", "clutter", "crowd", "crowd", "single_wall"]
Mixture = list[tuple[float, str, dict[str, Any]]]  # shares of the examples, ids and options
_USUAL = {"randomize": True}
_MOUNTED = _USUAL | {"camera_height": (0.15, 1.5), "camera_pitch": (-0.35, 0.35)}
_LOW = _USUAL | {"camera_height": (0.15, 0.6), "camera_pitch": (-0.35, 0.35)}
_CARRIED = _USUAL | {"camera_height": (0.7, 1.5), "camera_pitch": (0.05, 0.65), "motion_blur": 0}
_CARRIED |= {"carried": True, "gloss": 0}
_LANES = ["straight", "mixed", "clutter"] * 2 + ["single_wall"]
_WIDE = _USUAL | {"layout": _LANES, "width": (2.5, 6)}
_FIELD = {"layout": "field", "control": "turn+speed"}
_NOSE_ON = {"randomize": "basic", "close": True, "layout": INDOORS}
_ROOMS = {"layout": ["office", "office", "office", "clutter"]}
# Each part comes with the folders that dress it, where they are given.
_PARTS: list[tuple[float, str, dict[str, Any], tuple[str, ...]]] = [
    (0.125, CORRIDOR, _USUAL | {"layout": INDOORS}, ()),
    (0.0625, CORRIDOR, {"layout": INDOORS, "texture": "plain", "randomize": "basic"}, ()),
    (0.03125, CORRIDOR, _USUAL | {"layout": INDOORS, "texture": "sparse", "speed": 1.5}, ()),
    (0.03125, CORRIDOR, _USUAL | _FIELD, ()),
    (0.09375, VINEYARD, {"randomize": "basic"}, ()),
    (0.0625, CORRIDOR, _USUAL | _ROOMS, ("props",)),
    (0.0625, CORRIDOR, _USUAL | {"layout": [*INDOORS, *["office"] * 8]}, ("textures", "props")),
    (0.125, CORRIDOR, _WIDE, ("textures", "props")),
    (0.015625, CORRIDOR, _USUAL | _FIELD, ("textures", "props")),
    (0.046875, VINEYARD, _USUAL | {"width": (2, 6)}, ("textures", "props")),
    (0.015625, VINEYARD, _MOUNTED, ()),
    (0.03125, CORRIDOR, _LOW | {"layout": [*INDOORS, *["office"] * 4]}, ()),
    (0.0625, CORRIDOR, _MOUNTED | {"layout": [*INDOORS, *["office"] * 4]}, ()),
    (0.03125, CORRIDOR, _MOUNTED | _ROOMS, ("textures", "props")),
    (0.0625, CORRIDOR, _CARRIED | _ROOMS, ("props",)),
    (0.125, CORRIDOR, _CARRIED | _ROOMS, ("textures", "props")),
    (0.015625, CORRIDOR, _CARRIED | _FIELD, ("textures", "props")),
    (0.0625, CORRIDOR, _NOSE_ON, ()),
    (0.03125, CORRIDOR, _NOSE_ON | {"layout": ["office", "mixed"]}, ("textures", "props")),
]
_TOTAL = sum(part[0] for part in _PARTS)
MIXTURE: Mixture = [(share / _TOTAL, name, own) for share, name, own, _ in _PARTS]
GROUPS, _STEPS_APART = 24, 12
_CLOSE = 0.25, 1.0  # metres from a camera to the wall of a close-up
_ASKEW, _GLANCES = (0.12, 1.2), 4  # deviations of a carried camera's roll and yaw, and draws


def move_cameras(rig: SimulatedRig, ids: IntArray, offsets: Array) -> None:
    """Add a roll, a yaw, and metres along x and y, which last until the next reading."""
    rig.viewpoints["roll"][ids] += offsets[:, 0]
    rig.viewpoints["yaw"][ids] += offsets[:, 1]
    rig.viewpoints["position"][ids, :2] += offsets[:, 2:]


def close_up(rig: SimulatedRig, ids: IntArray, rng: np.random.Generator) -> Array:
    """Offsets that bring cameras up to whatever is beside them.

    A wall that hides the floor is rare in a drive, and a network that never met one sees a floor.
    """
    offsets = np.zeros((len(ids), 4))
    offsets[:, 1] = rng.choice((-1.5, 1.5), len(ids)) + rng.normal(0, 0.5, len(ids))
    move_cameras(rig, ids, offsets)
    depth, yaw = rig.photograph(ids, (32, 24), ["depth"])["depth"], rig.viewpoints["yaw"][ids]
    move_cameras(rig, ids, -offsets)
    ahead = depth[:, 8:13, 10:22].min(axis=(1, 2))
    way = (ahead - rng.uniform(*_CLOSE, len(ids))).clip(0) * (ahead < RANGE / 2)
    offsets[:, 2:] = (way * [np.cos(yaw), np.sin(yaw)]).T
    return offsets


class Wanderers:
    """Robots that an analytic law keeps on course while noise pushes them off it.

    They take turns in groups, so that examples which come together are from different worlds.
    Three options come beside an environment's. `still` is the share of examples whose two frames
    are the same. A `carried` camera is rolled and turned anew for each example, and a `close` one
    is brought up to a wall.
    """

    network = "mobilenettt"

    def __init__(
        self,
        env_id: str,
        options: dict[str, Any],
        count: int,
        first_seed: int,
        groups: int = GROUPS,
    ) -> None:
        options = dict(options)
        self._still, self._carried = options.pop("still", 0.05), options.pop("carried", False)
        self._close = options.pop("close", False)
        kind, options = navigation_source(env_id, options, self.network)
        self.options = kind.options_type.checked(options)
        if self.network == "events":  # its own sensor then runs, and only while it is recorded
            options = {k: v for k, v in options.items() if k not in EVENT_OPTIONS}
            options["image_size"] = self.options.sensor_size
        options |= {"perception": "geometric", "observe": [], "threads": 1}
        self._batch = batch = kind(count * groups, **options)
        self.camera = batch.options.camera
        self._policy = law_for(batch, batch.usual_policies[0])
        self._rng = np.random.default_rng(first_seed)
        self._turns = itertools.cycle(batch.everyone.reshape(groups, count))
        batch.reset(batch.everyone, batch.seed(first_seed))
        self._observation, _ = batch.observe(batch.everyone)

    def _advance(self, ids: IntArray, push: Array) -> Array:
        """One step. Returns who began a new episode."""
        batch = self._batch
        action, _ = self._policy.predict({k: v[ids] for k, v in self._observation.items()})
        batch.act(ids, action + push)
        outcomes = self._observe(ids)
        ended: Array = outcomes["terminated"] | outcomes["truncated"]
        if ended.any():
            batch.reset(ids[ended])
            self._observe(ids[ended])
        return ended

    def _observe(self, ids: IntArray) -> Array:
        latest, outcomes = self._batch.observe(ids)
        for key, value in latest.items():
            self._observation[key][ids] = value
        return outcomes

    def _wander(self, steps: int) -> IntArray:
        """Move the next group on, and return its members."""
        ids = next(self._turns)
        self._push = self._rng.normal(0, 0.3, (len(ids), 1))
        for _ in range(steps):
            self._advance(ids, self._push)
        return ids

    def _look_around(self, ids: IntArray) -> Array:
        """The drawn offsets that show the most edges nearby, so furniture and not a bare wall."""
        drawn, edges = self._rng.normal(0, (*_ASKEW, 0, 0), (_GLANCES, len(ids), 4)), []
        for offsets in drawn:
            move_cameras(self._batch.rig, ids, offsets)
            depth = self._batch.rig.photograph(ids, (32, 24), ["depth"])["depth"]
            edges.append(abs(np.diff(1 / depth.clip(0.7), 2, axis=1)).sum(axis=(1, 2)))
            move_cameras(self._batch.rig, ids, -offsets)
        best: Array = drawn[np.argmax(edges, axis=0), range(len(ids))]
        return best

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Samples:
        ids, rig = self._wander(_STEPS_APART), self._batch.rig
        offsets = self._look_around(ids) if self._carried else np.zeros((1, 4))
        offsets = close_up(rig, ids, self._rng) if self._close else offsets
        move_cameras(rig, ids, offsets)
        moving = self._rng.random(len(ids)) >= self._still
        before = rig.frames(ids[moving], ["image"])["image"] if moving.any() else None
        ended = self._advance(ids, self._push)
        move_cameras(rig, ids, offsets)
        later = rig.frames(ids, ["image", "depth", "labels"])
        earlier = later["image"].copy()
        if before is not None:
            earlier[moving & ~ended] = before[~ended[moving]]
        frames = np.stack([*map(as_planes, earlier, later["image"])])
        return label(frames, later["depth"], RANGE, later["labels"] == LEVEL_LABEL)


Robots = TypeVar("Robots", bound=Wanderers)


def mixed_robots(
    kind: type[Robots], mixture: Mixture, count: int, first_seed: int, groups: int = GROUPS
) -> list[Robots]:
    """Robots for each part of a mixture, about `count` in all to a turn."""
    return [
        kind(name, options, max(round(share * count), 1), first_seed + 2**16 * index, groups=groups)
        for index, (share, name, options) in enumerate(mixture)
    ]


def simulate(
    count: int, first_seed: int, groups: int = GROUPS, **folders: Path | None
) -> Iterator[Samples]:
    """Endless batches of about `count`, from the mixture that the shipped network has seen.

    `folders` are `textures` and `props`. They dress only some parts, since bare worlds matter too.
    Most examples repeat one frame, which halves their cost.
    """
    mixture = [
        (share, name, own | {"still": 0.6} | {key: folders.get(key) for key in dress})
        for share, name, own, dress in _PARTS
    ]
    robots = mixed_robots(Wanderers, mixture, count, first_seed, groups)
    return (joined(map(next, robots)) for _ in itertools.count())
