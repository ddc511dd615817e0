"""`taugym compare`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from taugym.cli.arguments import (
    DEFAULT_ENV,
    EnvId,
    Jobs,
    OutFolder,
    Overwrite,
    Policies,
    Ray,
    Resume,
    Settings,
    Wrappers,
    job_arguments,
    parse_lists,
    parse_names,
    parse_options,
)
from taugym.cli.tables import show, width


class Format(enum.StrEnum):
    text = enum.auto()
    markdown = enum.auto()
    latex = enum.auto()


def compare(
    context: typer.Context,
    env_id: EnvId = DEFAULT_ENV,
    policy: Policies = None,
    episodes: Annotated[int, typer.Option(min=1, help="For each policy and setting.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    settings: Settings = None,
    wrapper: Wrappers = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="Values of an option, or of a policy's parameter. By default, each layout.",
        ),
    ] = None,
    min_success: Annotated[
        float | None, typer.Option(help="Fail if a policy's success is below this share.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Fail on a significant drop from this saved comparison.")
    ] = None,
    trajectories: Annotated[
        bool, typer.Option("--trajectories", help="Store every step of every episode.")
    ] = False,
    form: Annotated[Format, typer.Option("--format", help="Of the printed tables.")] = Format.text,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Run policies on the same seeds, print a table and write a report."""
    from taugym.api.comparing import Request, usual_policies
    from taugym.api.sweeps import split_sweep
    from taugym.controllers import CONTROLLERS
    from taugym.envs.sources import simulated_source
    from taugym.evaluation.comparison import combinations
    from taugym.evaluation.gates import Gate

    options, swept = parse_options(settings, env_id), parse_lists(sweep)
    source = simulated_source(env_id, wrapper or ())
    if not swept and (layouts := source.options_type.layouts_left_open(source.defaults | options)):
        # A named policy gets no hard layout, which would fail its user's floors and baselines.
        hard = () if policy else source.batch_type.hard_layouts
        swept = {"layout": [*layouts, *hard]}
    if not (policies := parse_names(policy)):
        tried = combinations(split_sweep(swept, source, CONTROLLERS)[0], options)
        policies = usual_policies(source, (options | each for each in tried))
    job = job_arguments(context, "compare")
    job["trajectories"] = trajectories
    request = Request(source, policies, episodes, seed=seed, sweep=swept, **job, **options)
    gate = Gate(request.comparison, min_success, baseline, job["out"])
    results = request.run()
    if piped := form != Format.text:  # then the tables alone go to stdout
        print(results.to_latex() if form == Format.latex else results.to_markdown(), end="")
    else:
        show(results.table(width()))
    typer.echo(f"Report: {job['out'] / 'report.html'}", err=piped)
    found = list(gate.verdicts(results))
    for text, seeds, replay in found:
        typer.echo(f"{'Failed' if seeds else 'Passed'}: {text}{replay}", err=piped or bool(seeds))
    if any(each.seeds for each in found):
        raise typer.Exit(1)
