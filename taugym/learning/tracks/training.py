"""Trains a trajectory forecaster, and exports it for `Handover-v0`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field

from taugym.core.arrays import Array, FloatArray
from taugym.core.errors import UsageError
from taugym.learning.export import export_checked
from taugym.learning.runs import NetworkConfig
from taugym.learning.tracks.network import UNITS, TrackLstm
from taugym.learning.tracks.recordings import read_fixes
from taugym.learning.tracks.windows import Windows, tracks_of
from taugym.learning.trainer import fit
from taugym.perception.tracking.forecasters import ABOUT_KEY, RUN_FILE
from taugym.perception.tracking.sampling import HISTORY

_VALIDATION_SIZE = 4096


class ForecasterConfig(NetworkConfig):
    data: list[Path]
    size: str | tuple[int, int] | None
    w_in: int = Field(ge=1, le=HISTORY)
    w_out: int = Field(ge=3, le=HISTORY)
    units: int = Field(default=UNITS, ge=1, le=512)
    with_spread: bool = False
    batch_size: int = Field(ge=1, le=65536)

    def files(self) -> dict[str, Path]:
        return {f"tracks {number}": path for number, path in enumerate(self.data, 1)}


def split(recordings: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """Every fifth recording is for validation, or of fewer than five, the last fifth of each."""
    if len(recordings) >= 5:
        return [each for i, each in enumerate(recordings) if i % 5 != 4], list(recordings[4::5])
    parts = [np.split(each, [len(each) * 4 // 5]) for each in recordings]
    return [first for first, _ in parts], [last for _, last in parts]


def _examples(config: ForecasterConfig) -> tuple[Windows, Windows]:
    recordings = [fixes for path in config.data for fixes in read_fixes(path, config.size)]
    with_radius = config.algorithm == "lstm-3d"
    if with_radius and not all(fixes["radius"].any() for fixes in recordings):
        raise UsageError("lstm-3d needs a radius column in every table. Without it, train lstm.")
    taught, held_out = (tracks_of(part, with_radius) for part in split(recordings))
    return Windows(taught, config.w_in, config.w_out), Windows(held_out, config.w_in, config.w_out)


def export(model: TrackLstm, tracks: FloatArray, with_radius: bool, path: Path) -> None:
    with torch.no_grad():
        outputs = (each.numpy() for each in model(torch.from_numpy(tracks)))
    expected = dict(zip(("forecast", "spread"), outputs, strict=False))
    about = {ABOUT_KEY: json.dumps({"with_radius": with_radius})}
    export_checked(model, {"track": np.ascontiguousarray(tracks)}, expected, path, 5e-3, about)


def _learn(config: ForecasterConfig, taught: Windows, held_out: Windows, folder: Path) -> Path:
    torch.manual_seed(config.seed)
    with_radius = config.algorithm == "lstm-3d"
    model = TrackLstm(config.w_out, with_radius, config.units, config.with_spread)
    circles = torch.from_numpy(taught.take(slice(None, None, 10))[1][..., :3]).flatten(0, 1)
    model.middle[:], model.spread[:] = circles.mean(dim=0), circles.std(dim=0) + 1
    past, future = held_out.take(np.linspace(0, len(held_out) - 1, _VALIDATION_SIZE).astype(int))

    def batches(done: int) -> Iterator[tuple[FloatArray, FloatArray]]:
        rng = np.random.default_rng([config.seed, done])
        while True:
            yield taught.take(rng.integers(len(taught), size=config.batch_size))

    def loss_of(examples: tuple[FloatArray, FloatArray]) -> torch.Tensor:
        return model.loss(*map(torch.from_numpy, examples))

    @torch.no_grad()
    def validate() -> dict[str, float]:
        apart = model(torch.from_numpy(past))[0].numpy() - future
        spatial, temporal = np.hypot(*apart[:, -1, :2].T), np.abs(apart[..., 3].sum(axis=1))
        return {"pixels": float(spatial.mean()), "seconds": float(temporal.mean())}

    config.write(folder)
    fit(model, batches, loss_of, validate, config, folder)
    export(model, past[::64], with_radius, folder / RUN_FILE)
    return folder / RUN_FILE


def train(
    data: Sequence[Path | str],
    kind: str = "lstm",
    *,
    size: str | tuple[int, int] | None = None,
    w_in: int = 5,
    w_out: int = 15,
    units: int = UNITS,
    steps: int | None = None,
    batch_size: int = 128,
    learning_rate: float | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train `lstm` or `lstm-3d` on tables or event recordings. Returns the exported model."""
    config = ForecasterConfig.checked(
        algorithm=kind,
        steps=20_000 if steps is None else steps,
        seed=seed,
        data=[Path(each).absolute() for each in data],
        size=size,
        w_in=w_in,
        w_out=w_out,
        units=units,
        with_spread=kind == "lstm-3d",
        batch_size=batch_size,
        learning_rate=1e-2 if learning_rate is None else learning_rate,
    )
    return _learn(config, *_examples(config), config.begin(out, overwrite))


def resume(folder: Path, steps: int | None = None) -> Path:
    config = ForecasterConfig.resumed(folder, steps)
    return _learn(config, *_examples(config), folder)
