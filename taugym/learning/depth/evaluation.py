"""Scores an exported MobileNeTTT on simulated worlds or on a dataset."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from taugym.core.arrays import ByteArray, FloatArray
from taugym.core.camera import Camera
from taugym.core.progress import progress_bar
from taugym.learning.depth.datasets import in_order, open_dataset
from taugym.learning.depth.metrics import Scores, score
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.simulated import GROUPS, Wanderers
from taugym.perception.mobilenettt import DepthNetwork
from taugym.perception.reframing import Reframing

_ROBOTS, _ROUNDS = 4, 30  # 96 worlds, each followed for about as long as an episode lasts


def _score(
    network: DepthNetwork, camera: Camera, batches: Iterable[Samples], count: int
) -> dict[str, Scores]:
    reframing = Reframing(camera, network.view)

    def estimate(frames: ByteArray) -> tuple[FloatArray, FloatArray]:
        pairs = frames.reshape(len(frames), 2, 3, *frames.shape[2:]).transpose(0, 1, 3, 4, 2).copy()
        found = np.array([network(*map(reframing.frame, pair)) for pair in pairs])
        advance(len(frames))
        return reframing.grids(found[:, 0], found[:, 1])

    with progress_bar("Scoring", count) as advance:
        return score(estimate, batches, reframing.seen)


def evaluate_simulated(
    env_id: str, model: Path | None = None, seed: int = 0, rounds: int = _ROUNDS, **options: Any
) -> dict[str, Scores]:
    """Scores on the worlds from `seed` up, which training never sees."""
    network, robots = DepthNetwork(model), Wanderers(env_id, options, _ROBOTS, seed)
    batches = itertools.islice(robots, rounds * GROUPS)
    return _score(network, robots.camera, batches, rounds * GROUPS * _ROBOTS)


def evaluate_dataset(
    folder: Path, model: Path | None = None, fov: float | None = None
) -> dict[str, Scores]:
    network = DepthNetwork(model)
    dataset = open_dataset(folder, fov, network.depth_range)
    return _score(network, dataset.camera, in_order(dataset, range(len(dataset))), len(dataset))
