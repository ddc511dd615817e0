"""`taugym leaderboard` and `taugym barn`."""

from pathlib import Path
from typing import Annotated

import typer

from taugym.cli.arguments import (
    DEFAULT_ENV,
    Jobs,
    OutFolder,
    Overwrite,
    Policies,
    Ray,
    Resume,
    Settings,
    job_arguments,
    parse_names,
    parse_options,
)
from taugym.cli.tables import print_table
from taugym.experiments.leaderboard.suites import SUITES


def leaderboard(
    context: typer.Context,
    policy: Policies = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="Sections, columns or policies, whose cells are added to any in --out. "
            f"The sections are {', '.join(each.name for each in SUITES)}."
        ),
    ] = None,
    warehouse: Annotated[
        Path | None, typer.Option(help="AWS RoboMaker's small_warehouse.world.")
    ] = None,
    barn: Annotated[Path | None, typer.Option(help="A folder of BARN's worlds.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="By default, as in the docs.")] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Run the policies, and yours, on the hard courses and more, and write a page."""
    from taugym.experiments.leaderboard.running import run

    job = job_arguments(context, "leaderboard")
    job |= {"episodes": episodes, "warehouse": warehouse, "barn": barn}
    page = run(policies=parse_names(policy), only=parse_names(only), **job)
    print(f"Page: {page}")


def barn(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Holds world_N.world and path_N.npy files.")],
    policy: Policies = None,
    episodes: Annotated[int, typer.Option(min=1, help="In each world.")] = 1,
    settings: Settings = None,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Run the BARN Challenge's protocol. A policy gives a turn rate and a speed."""
    from taugym.experiments.barn import run

    options, job = parse_options(settings, DEFAULT_ENV), job_arguments(context, "barn")
    policies = parse_names(policy) or ["tau-gap", "ppo"]
    print_table(run(folder, policies, episodes=episodes, **job, **options))
    print(f"Report: {job['out'] / 'report.html'}")
