"""`taugym train` and `taugym evaluate` for pupil tracking, classification and detection."""

from pathlib import Path
from typing import Annotated, Any

import typer

from taugym.cli.arguments import Jobs, LearningRate, OutFolder, Overwrite, Ray, RunSeed, Steps
from taugym.cli.events import Labels, StatedSize, parse_size
from taugym.cli.tables import print_table
from taugym.core.errors import import_extra

TASKS = {
    "pupil": "pupil trackers, on 3ET+ or a generated eye",
    "classification": "classifiers, on N-MNIST, N-Caltech101, a tonic dataset or generated digits",
    "detection": "person detectors, on PEDRo or the crowd corridor",
}
SERIES, EVALUATION = "taugym.learning.tasks.series", "taugym.learning.tasks.evaluation"
_SEVERAL = "Use commas for several."

Data = Annotated[Path | None, typer.Option(help="A dataset's folder. By default, generated data.")]
Tonic = Annotated[str | None, typer.Option(help="A tonic dataset's name; --data is its save_to.")]
Memory = Annotated[str, typer.Option(help=f"none, static, memo or mesa. {_SEVERAL}")]
Representation = Annotated[str, typer.Option(help=f"time-surface, voxel or sae. {_SEVERAL}")]
Backbone = Annotated[str | None, typer.Option(help=f"lenet5, a timm model or detr. {_SEVERAL}")]


def print_scores(scores: Any) -> None:
    print_table(scores.table())
    print(f"Models: {scores.folder}")


def train(
    context: typer.Context,
    data: Data = None,
    memory: Memory = "none,static,mesa",
    representation: Representation = "time-surface",
    backbone: Backbone = None,
    window_ms: Annotated[float, typer.Option(help="Δt, the length of a window.")] = 5,
    preset: Annotated[str, typer.Option(help="cpu, or thesis for the published settings.")] = "cpu",
    seeds: Annotated[int, typer.Option(min=1, help="Trainings of each combination.")] = 1,
    seed: RunSeed = 0,
    pretrained: Annotated[bool, typer.Option(help="Start a timm model from its weights.")] = True,
    input_size: Annotated[str | None, typer.Option(help="WIDTHxHEIGHT to shrink to.")] = None,
    tau_ms: Annotated[float | None, typer.Option(help="A time surface's time constant.")] = None,
    steps: Steps = None,
    batch_size: Annotated[int | None, typer.Option(help="Sub-sequences in a step.")] = None,
    learning_rate: LearningRate = None,
    size: StatedSize = None,
    tonic: Tonic = None,
    labels: Labels = None,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    sizes = {"size": parse_size(size), "input_size": parse_size(input_size)}
    print_scores(import_extra(SERIES, "train").train(context.info_name, **context.params | sizes))


def evaluate(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run's folder, or one model in it.")],
    data: Annotated[Path | None, typer.Option(help="By default, what it was trained on.")] = None,
    split: Annotated[str, typer.Option(help="train, val, test or all.")] = "test",
    memory: Memory = "",
    representation: Representation = "",
    backbone: Backbone = None,
    size: StatedSize = None,
    tonic: Tonic = None,
    labels: Labels = None,
) -> None:
    given = context.params | {"size": parse_size(size)}
    print_table(import_extra(EVALUATION, "train").evaluate(context.info_name, **given).table())
