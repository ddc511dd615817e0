"""Trains the fusion network on simulated films, and exports it for `perception="fused"`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from pydantic import Field

from taugym.core.arrays import FloatArray
from taugym.core.grid import COLUMNS, RANGE, ROWS, overlaps
from taugym.core.progress import progress_bar
from taugym.core.seeds import FIRST_TUNING_SEED, training_seed
from taugym.learning.depth.augment import relight
from taugym.learning.depth.metrics import grid_scores
from taugym.learning.export import export_checked
from taugym.learning.fused.event_films import EventCrew
from taugym.learning.fused.films import Crew, Example, films
from taugym.learning.fused.network import Fusion, loss
from taugym.learning.runs import NetworkConfig
from taugym.learning.trainer import best_device, fit
from taugym.perception.fused import features
from taugym.perception.parallax.state import DEPTH, LOCAL_DEPTH, SUPPORT

MAX_FILMS = 4_000  # of about 3.5 MB each, in memory
_TOLERANCE, _VALIDATION_FILMS = 5e-3, 21
_RELIT_SHARE, _RESCALED_SHARE, _STRANGE_SHARE, _WELL_SEEN = 0.5, 0.3, 0.3, 0.45
_CLOSE, _TOO_FAR = 1.8, 1.7  # metres; times the true depth
_MISS_WEIGHT, _MOST_MISSED = 50.0, 0.1  # on the share of a frame's blocks, up to that share
_CREWS = {"fused": Crew, "event-fused": EventCrew}
Batch = tuple[FloatArray, FloatArray, FloatArray]  # features, true log depths, and their most


class FusedConfig(NetworkConfig):
    films: int = Field(ge=1, le=MAX_FILMS)
    textures: Path | None = None
    props: Path | None = None

    def files(self) -> dict[str, Path]:
        named = {"textures": self.textures, "props": self.props}
        return {name: path for name, path in named.items() if path}


def _filmed(config: FusedConfig, count: int, first_seed: int) -> list[list[Example]]:
    """The examples of each size."""
    sizes: dict[object, list[Example]] = {}
    with progress_bar("Filming", count) as advance:
        for film in itertools.islice(
            films(first_seed, _CREWS[config.algorithm], **config.files()), count
        ):
            sizes.setdefault(film[0].frame.shape, []).extend(film)
            advance()
    return list(sizes.values())


def _is_well_seen(evidence: FloatArray) -> Any:
    return evidence[..., SUPPORT, :, :].mean(axis=(-2, -1), dtype=np.float32) > _WELL_SEEN


def _varied(example: Example, other: Example, rng: np.random.Generator) -> Example:
    """Some well-seen scenes are upended or overlaid with another, so that motion leads."""
    frame, evidence, lens, depth = example
    if rng.random() < _STRANGE_SHARE and _is_well_seen(evidence):
        if rng.random() < 0.35:
            frame, evidence, depth = frame[::-1], evidence[:, ::-1], depth[::-1]
        else:
            share = rng.uniform(0.2, 0.8)
            frame = np.asarray(cv2.addWeighted(frame, 1 - share, other.frame, share, 0))
            frame = np.atleast_3d(frame)
    if rng.random() < 0.5:  # a simulated camera's axis is central, so its lens stays
        frame, evidence, depth = frame[:, ::-1], evidence[..., ::-1], depth[:, ::-1]
    if rng.random() < _RELIT_SHARE and frame.shape[2] == 3:  # light hardly changes events
        relight(planes := frame.transpose(2, 0, 1).copy(), rng)
        frame = planes.transpose(1, 2, 0)
    return Example(frame, evidence, lens, depth)


def _batch(examples: Sequence[Example], rng: np.random.Generator | None = None) -> Batch:
    """With an `rng`, some well-seen scenes are made larger or smaller, as only motion can tell."""
    frames, evidence, lenses, depth = map(np.stack, zip(*examples, strict=True))
    evidence, shift = evidence.astype(np.float32), np.zeros((len(frames), 1, 1, 1), np.float32)
    if rng:
        chosen = _is_well_seen(evidence) & (rng.random(len(frames)) < _RESCALED_SHARE)
        shift[chosen] = rng.uniform(-0.6, 0.5, shift.shape)[chosen]
    evidence[:, [DEPTH, LOCAL_DEPTH]] += shift
    most = math.log(RANGE) + shift.clip(max=0)
    truth = np.minimum(np.log(depth[:, None].astype(np.float32).clip(0.05)) + shift, most)
    return features(frames, evidence, lenses), truth, most


def _chances(examples: Sequence[Example]) -> FloatArray:
    """Those in which motion takes something near for far are rare, and cause the collisions."""
    missed = [
        np.mean((each.depth < _CLOSE) & (np.exp(each.evidence[DEPTH]) > _TOO_FAR * each.depth))
        * _is_well_seen(each.evidence)
        for each in examples
    ]
    weights = 1 + _MISS_WEIGHT * np.minimum(missed, _MOST_MISSED)
    return np.asarray(weights / weights.sum())


def _batches(sizes: list[list[Example]], count: int, seed: int) -> Iterator[Batch]:
    rng, counts = np.random.default_rng(seed), np.array([*map(len, sizes)])
    chances = [*map(_chances, sizes)]
    while True:
        examples = sizes[size := rng.choice(len(sizes), p=counts / counts.sum())]
        rows = rng.choice(len(examples), (count, 2), p=chances[size])
        yield _batch([_varied(examples[own], examples[other], rng) for own, other in rows], rng)


@torch.no_grad()
def _blocks(model: Fusion, described: FloatArray) -> FloatArray:
    found: FloatArray = model(torch.from_numpy(described).to(model.head.weight)).cpu().numpy()
    return found


def _validate(model: Fusion, held_out: Batch) -> dict[str, float]:
    described, truth, _ = held_out
    *_, rows, columns = truth.shape
    found, true = (
        overlaps(ROWS, rows) @ each[:, 0, :rows] @ overlaps(COLUMNS, columns).T
        for each in (_blocks(model, described), np.exp(truth))
    )
    scores = grid_scores(found, true * (true < 0.95 * RANGE))
    return {name: scores[name] for name in ("δ1", "ARE", "near as far")}


def export(model: Fusion, described: FloatArray, path: Path) -> None:
    inputs, expected = {"features": described}, {"blocks": _blocks(model.cpu().eval(), described)}
    export_checked(model, inputs, expected, path, _TOLERANCE, {path.stem: "{}"}, free_axes=(1, 2))


def _learn(config: FusedConfig, folder: Path) -> Path:
    torch.manual_seed(config.seed)
    model, device = Fusion(), best_device()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    config.write(folder)
    count = min(_VALIDATION_FILMS, config.films)
    held_out = _batch(max(_filmed(config, count, FIRST_TUNING_SEED), key=len))
    sizes = _filmed(config, config.films, training_seed(config.seed))

    def loss_of(batch: Batch) -> torch.Tensor:
        described, truth, most = (torch.from_numpy(part).to(device) for part in batch)
        evidence = described[:, None, : truth.shape[2], :, DEPTH]
        return loss(model.estimate(described), evidence, truth, most)

    def batches(done: int) -> Iterator[Batch]:
        return _batches(sizes, config.batch_size, training_seed(config.seed, done))

    fit(model, batches, loss_of, lambda: _validate(model, held_out), config, folder, "muon")
    export(model, held_out[0][:8], path := folder / f"{config.algorithm}.onnx")
    return path


def train(
    *,
    events: bool = False,
    textures: Path | str | None = None,
    props: Path | str | None = None,
    films: int | None = None,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Film simulated drives, and train on them. Returns the exported model's path.

    Args:
        events: Whether it is for `event-fused`, and is filmed by event cameras.
        textures: A folder of pictures for the surfaces of some worlds.
        props: A folder of meshes to stand in some of them.
        films: How many, each of three robots for about two seconds. Each takes 3.5 MB.
        steps: Updates of the weights.
        batch_size: Examples in each step.
        learning_rate: At its peak.
        seed: Of the films and the first weights.
        out: The run's folder.
        overwrite: Replace an earlier run there.
    """
    usual_films, usual_steps = (600, 15_000) if events else (2_240, 35_000)
    config = FusedConfig.checked(
        algorithm="event-fused" if events else "fused",
        films=usual_films if films is None else films,
        steps=usual_steps if steps is None else steps,
        seed=seed,
        batch_size=batch_size,
        learning_rate=4e-3 if learning_rate is None else learning_rate,
        textures=textures and Path(textures).absolute(),
        props=props and Path(props).absolute(),
    )
    return _learn(config, config.begin(out, overwrite))


def resume(folder: Path | str, steps: int | None = None) -> Path:
    """Film the same drives again, and go on from the last checkpoint.

    Args:
        folder: The run's.
        steps: A new total.
    """
    return _learn(FusedConfig.resumed(Path(folder), steps), Path(folder))
