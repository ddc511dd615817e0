"""`taugym train rsnn` and `taugym evaluate rsnn`."""

from typing import Annotated

import typer

from taugym.cli.arguments import (
    LearningRate,
    OutFolder,
    Overwrite,
    RunSeed,
    Settings,
    Steps,
    parse_options,
)
from taugym.cli.events import StatedSize, parse_size
from taugym.cli.tables import print_table
from taugym.cli.tasks import Data, Tonic
from taugym.core.errors import import_extra

TRAINING = "taugym.learning.spiking.training"


def train(
    context: typer.Context,
    env_id: Annotated[
        str | None, typer.Argument(metavar="[ENV]", help="Such as EventCorridor-v0, for a driver.")
    ] = None,
    data: Data = None,
    size: StatedSize = None,
    tonic: Tonic = None,
    options: Settings = None,
    teacher: Annotated[str | None, typer.Option(help="The τ policy that a driver copies.")] = None,
    sparsity: Annotated[float | None, typer.Option(help="The sparsity term's weight.")] = None,
    quantised: Annotated[
        bool, typer.Option("--quantised/--float", help="Train with 8-bit weights.")
    ] = True,
    steps: Steps = None,
    batch_size: Annotated[int | None, typer.Option(help="Sequences in a step.")] = None,
    learning_rate: LearningRate = None,
    seed: RunSeed = 0,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Train the recurrent spiking network to classify recordings, or to steer."""
    given = {
        "size": parse_size(size),
        "options": parse_options(options, env_id) if env_id else options,
    }
    print(f"Model: {import_extra(TRAINING, 'train').train(**context.params | given)}")


def evaluate(
    model: Annotated[str, typer.Argument(help="A run's folder or its file.")] = "rsnn-digits",
    data: Data = None,
    size: StatedSize = None,
    tonic: Tonic = None,
) -> None:
    """Score a spiking classifier, in integers, on a dataset's test recordings."""
    scoring = import_extra("taugym.learning.spiking.scoring", "train")
    print_table(
        [{"model": model} | scoring.evaluate(model, data, size=parse_size(size), tonic=tonic)]
    )
