"""`taugym collect`, and `train` and `evaluate` for MobileNeTTT."""

from pathlib import Path
from typing import Annotated

import typer

from taugym.cli.arguments import (
    DEFAULT_ENV,
    FOV,
    BatchSize,
    EnvId,
    LearningRate,
    Model,
    OutFolder,
    Overwrite,
    RunSeed,
    Settings,
    Steps,
    parse_options,
)
from taugym.cli.tables import print_table
from taugym.core.errors import import_extra
from taugym.core.files import fresh_name

Data = Annotated[
    Path | None,
    typer.Option(help="From `collect`, TUM RGB-D, KITTI depth, or folders rgb and depth."),
]


def collect(
    env_id: EnvId = DEFAULT_ENV,
    samples: Annotated[int, typer.Option(min=1, help="About 116 kB each at 160×120.")] = 2000,
    seed: RunSeed = 0,
    settings: Settings = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Write pairs of frames with their true depth grids, to train on."""
    from taugym.learning.depth import collected

    options, out = parse_options(settings, env_id), out or fresh_name("dataset")
    collected.collect(env_id, samples, out, seed=seed, overwrite=overwrite, **options)
    print(f"Dataset: {out}")


def train(
    data: Data = None,
    fov: Annotated[float | None, FOV] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="Fine-tune `shipped`, a run's folder or a .safetensors file."),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="mobilenetv3-small, mobilenetv3-large, mobilevit-xs or resnet-50."),
    ] = None,
    steps: Steps = None,
    batch_size: BatchSize = 32,
    learning_rate: LearningRate = None,
    seed: RunSeed = 0,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Train the depth network on a dataset, or on fresh simulated frames, and export it."""
    model = import_extra("taugym.learning.depth.training", "train").train(
        data=data,
        fov=fov,
        start=start,
        backbone=backbone,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        out=out,
        overwrite=overwrite,
    )
    print(f"Model: {model}")


def evaluate(
    env_id: Annotated[str | None, typer.Argument(metavar="[ENV]")] = None,
    data: Data = None,
    fov: Annotated[float | None, FOV] = None,
    model: Model = None,
    settings: Settings = None,
) -> None:
    """Score the depth network on a dataset, or on each layout of an environment."""
    from taugym.envs.adapters import batch_type
    from taugym.learning.depth.evaluation import evaluate_dataset, evaluate_simulated

    if (env_id or settings) if data else fov:
        raise typer.BadParameter("--fov goes with --data, and ENV and --set go without it")
    if data:
        found = {data.name: evaluate_dataset(data, model, fov)}
    else:
        options = parse_options(settings, env_id := env_id or DEFAULT_ENV)
        layouts = batch_type(env_id).options_type.layouts_left_open(options)
        cases = {name: {"layout": name} for name in layouts} or {env_id: {}}
        found = {k: evaluate_simulated(env_id, model, **options | v) for k, v in cases.items()}
    print_table(
        {"data": name, "cells": cells} | scores
        for name, rows in found.items()
        for cells, scores in rows.items()
    )
