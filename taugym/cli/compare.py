"""`taugym compare`."""

from pathlib import Path
from typing import Annotated

import typer

from taugym.cli.arguments import (
    DEFAULT_ENV,
    EnvId,
    OutFolder,
    Overwrite,
    Settings,
    parse_lists,
    parse_options,
)
from taugym.cli.tables import show
from taugym.core.files import fresh_name


def compare(
    env_id: EnvId = DEFAULT_ENV,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            "--policies",
            "-p",
            help="A name, a model file, file.py:name or module:name. Repeat it, or use commas. "
            "The first is the baseline.",
        ),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="For each policy and setting.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    settings: Settings = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Values to try. By default, each layout."),
    ] = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Run policies on the same seeds, print a table and write a report."""
    from taugym import api
    from taugym.envs.adapters import batch_type

    options, swept = parse_options(settings, env_id), parse_lists(sweep)
    if not swept and (layouts := batch_type(env_id).options_type.layouts_left_open(options)):
        swept = {"layout": layouts}
    policies = [
        name.strip()
        for given in policy or batch_type(env_id).usual_policies
        for name in ([given] if Path(given).exists() else given.split(","))
    ]
    out = out or fresh_name("compare")
    results = api.compare(
        env_id, policies, episodes, seed=seed, sweep=swept, out=out, overwrite=overwrite, **options
    )
    show(results.table())
    print(f"Report: {out / 'report.html'}")
