"""`taugym train` and `taugym evaluate` for trajectory forecasters."""

from pathlib import Path
from typing import Annotated

import typer

from taugym.cli.arguments import BatchSize, LearningRate, OutFolder, Overwrite, RunSeed, Steps
from taugym.cli.events import StatedSize, parse_size
from taugym.cli.tables import print_table
from taugym.core.errors import import_extra

TRAINING = "taugym.learning.tracks.training"

Data = Annotated[
    list[Path],
    typer.Option(
        help="A table of t, x and y, a recording of events, or a folder. Repeat for more."
    ),
]


def train(
    context: typer.Context,
    data: Data,
    size: StatedSize = None,
    w_in: Annotated[int, typer.Option(help="Samples that go in.")] = 5,
    w_out: Annotated[int, typer.Option(help="Samples that come out.")] = 15,
    units: Annotated[int, typer.Option(help="In each of the two layers.")] = 25,
    steps: Steps = None,
    batch_size: BatchSize = 128,
    learning_rate: LearningRate = None,
    seed: RunSeed = 0,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    given = context.params | {"kind": context.info_name, "size": parse_size(size)}
    print(f"Model: {import_extra(TRAINING, 'train').train(**given)}")


def evaluate(
    data: Data,
    forecasters: Annotated[
        list[str] | None,
        typer.Argument(help="Names, runs' folders or .onnx files. By default, the paper's four."),
    ] = None,
    size: StatedSize = None,
) -> None:
    """Score forecasters at the last point that all reach, on all, linear and turning stretches."""
    from taugym.learning.tracks.recordings import read_fixes
    from taugym.learning.tracks.windows import errors_of, tracks_of
    from taugym.perception.tracking.forecasters import PUBLISHED, load_forecaster

    loaded = {name: load_forecaster(name) for name in forecasters or PUBLISHED}
    recordings = [fixes for path in data for fixes in read_fixes(path, parse_size(size))]
    if not all(fixes["radius"].any() for fixes in recordings):
        for name in (name for name, each in loaded.items() if each.with_radius):
            raise typer.BadParameter(f"{name} needs a radius column in every table")
    point = min(each.w_out for each in loaded.values())
    print_table(
        {"forecaster": name}
        | errors_of(each, tracks_of(recordings, each.with_radius), point).summary()
        for name, each in loaded.items()
    )
    print(f"Mean errors at point {point}, in pixels and seconds, on each kind of stretch.")
