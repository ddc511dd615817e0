"""`taugym tune`."""

import re
import sys
from typing import Annotated, Any

import typer

from taugym.cli.arguments import (
    DEFAULT_ENV,
    Jobs,
    OutFolder,
    Overwrite,
    Ray,
    Resume,
    Settings,
    Wrappers,
    job_arguments,
    parse_lists,
    parse_options,
)
from taugym.core.errors import UsageError
from taugym.core.seeds import FIRST_TUNING_SEED

_ENV_ID = re.compile(r"-v\d+$")
_RANGE = re.compile(r"=\s*([-+.\de]+?)(?::|\.\.)([-+.\de]+)$")


def _parameters(given: list[str]) -> dict[str, Any]:
    """Reads `gain`, `gain,distance`, `gain=0.1:10` and `side=left,right`."""
    names = (name.strip() for each in given if "=" not in each for name in each.split(","))
    ranges = parse_lists([_RANGE.sub(r"=\1,\2", each) for each in given if "=" in each])
    for values in ranges.values():  # JSON lacks `.5`
        values[:] = [float(v) if re.fullmatch(r"-?\.\d+", str(v)) else v for v in values]
    return dict.fromkeys(names) | {k: v[0] if len(v) == 1 else v for k, v in ranges.items()}


def _policy_and_env(words: list[str], policy: str | None) -> tuple[str, str]:
    """`tune ENV -p POLICY` works too, as it does for `compare`."""
    words = [policy, *words] if policy else words
    if len(words) == 2 and _ENV_ID.search(words[0]):
        words = words[::-1]
    if len(words) not in (1, 2) or _ENV_ID.search(words[0]):
        raise UsageError("Name one policy, as in: taugym tune tau-rows TTTVineyard-v0")
    return words[0], (*words, DEFAULT_ENV)[1]


def tune(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="POLICY [ENV]",
            help=f"A law, file.py:name or module:name. ENV is {DEFAULT_ENV} by default.",
        ),
    ] = None,
    policy: Annotated[str | None, typer.Option("--policy", "-p", hidden=True)] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME[=LOW:HIGH]",
            help="A parameter to search, with its range or its choices (A,B,C). Repeat for more. "
            "By default, the policy's usual ones.",
        ),
    ] = None,
    trials: Annotated[int, typer.Option(help="How many sets of values to try.")] = 48,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, help="For each trial and setting. By default the settings share 96."),
    ] = None,
    tie_break: Annotated[
        str, typer.Option(help="What ranks equal success: time or reward.")
    ] = "time",
    seed: Annotated[int, typer.Option(help="The first, from 1000000 up.")] = FIRST_TUNING_SEED,
    settings: Settings = None,
    wrapper: Wrappers = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B", help="An option's values to tune for. By default, each layout."
        ),
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Search for a policy's best parameters, and print a name that has them."""
    from taugym.api import tuning
    from taugym.api.tuning.log import PICTURE
    from taugym.envs.sources import simulated_source

    policy, env_id = _policy_and_env(words or [], policy)
    own = "env_id", "policy", "parameters", "trials", "tie_break"
    options, swept = parse_options(settings, env_id, own), parse_lists(sweep)
    source = simulated_source(env_id, wrapper or ())
    if not swept and (layouts := source.options_type.layouts_left_open(source.defaults | options)):
        swept = {"layout": layouts}
    how: dict[str, Any] = job_arguments(context, "tune") | {"seed": seed, "sweep": swept}
    how.update(trials=trials, episodes=episodes, tie_break=tie_break)
    found = tuning.tune(source, policy, _parameters(param or []), **how, **options)
    print(f"Picture: {how['out'] / PICTURE}", file=sys.stderr)
    print(found)
