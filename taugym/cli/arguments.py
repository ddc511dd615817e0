"""Arguments that several commands share."""

import itertools
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from taugym.core.errors import UsageError
from taugym.io.files import fresh_name

DEFAULT_ENV = "TTTCorridor-v0"
PERCEPTIONS = (
    "fused, parallax, mobilenettt, flow, flow-derotated, event-fused, event-parallax, events "
    "or file.py:name."
)
_OWN_ARGUMENTS = {"seed", "sweep", "episodes", "wrappers", "trajectories"}
_JOB_ARGUMENTS = {"jobs", "ray", "out", "overwrite", "resume"}

EnvId = Annotated[
    str,
    typer.Argument(
        metavar="ENV", help="An id from `taugym list`, file.py:Id-v0, or file.py:factory."
    ),
]
Wrappers = Annotated[
    list[str] | None,
    typer.Option("--wrapper", help="file.py:name or module:name. Repeat it, innermost first."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="An environment option. Repeat for more."),
]
OutFolder = Annotated[
    Path | None, typer.Option(help="The folder to write. By default, a new one under runs/.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Steps to train for, in all.")]
RunSeed = Annotated[int, typer.Option(min=0, help="The run's seed.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Examples in a step.")]
LearningRate = Annotated[float | None, typer.Option(help="At its peak.")]
Policies = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        "--policies",
        "-p",
        help="A name, a model file, file.py:name or module:name. Repeat it, or use commas.",
    ),
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the unfinished work in --out.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Local processes to share the work.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A running Ray cluster to share the work.")
]
Model = Annotated[
    Path | None, typer.Option(help="An .onnx file or a run's folder. By default, the shipped one.")
]


def _radians(degrees: float | None) -> float | None:
    if degrees is not None and not 18 <= degrees <= 148:
        raise typer.BadParameter(f"give 18 to 148 degrees, not {degrees:g}")
    return degrees and math.radians(degrees)


FOV = typer.Option(callback=_radians, help="The camera's view from left to right, in degrees.")
Intrinsics = Annotated[
    str | None,
    typer.Option(metavar="FX,FY,CX,CY", help="In the frames' pixels, in place of --fov."),
]


def parse_intrinsics(text: str | None) -> Any:
    """The library checks that they are four numbers."""
    return None if text is None else text.strip("()[] ").replace(",", " ").split()


def _is_path(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 (`Path` raises on a name that is too long)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _unquoted(text: str) -> list[Any]:
    """Splits at the commas outside brackets, for lists whose words a shell has left bare."""
    depths = itertools.accumulate((letter in "[{") - (letter in "]}") for letter in text)
    cuts = [at for at, depth in enumerate(depths) if text[at] == "," and depth == 0]
    parts = (text[a + 1 : b].strip() for a, b in itertools.pairwise([-1, *cuts, len(text)]))
    return [_unquoted(p[1:-1]) if p[:1] + p[-1:] == "[]" else _value(p) for p in parts if text]


def _values(text: str) -> list[Any]:
    """Reads `a,b`, `0.5,1` and `[160,120],[304,240]`."""
    whole = _value(f"[{text}]")
    if isinstance(whole, list):
        return whole
    if _is_path(text):
        return [text]
    found = _unquoted(text)
    return found[0] if len(found) == 1 and isinstance(found[0], list) else found


def job_arguments(context: typer.Context, kind: str) -> dict[str, Any]:
    """Where a long job runs and writes, as the library takes it. `kind` names a new folder."""
    job = {name: context.params[name] for name in _JOB_ARGUMENTS}
    if job["resume"] and job["out"] is None:
        raise UsageError("To resume, give the earlier run's folder as --out.")
    return job | {"jobs": job["jobs"] or 1, "out": Path(job["out"] or fresh_name(kind))}


def parse_names(given: list[str] | None) -> list[str]:
    """From an option that is repeated or has commas. A file's name is left whole."""
    lists = ([each] if _is_path(each) else each.split(",") for each in given or [])
    return [name.strip() for names in lists for name in names]


def parse_lists(pairs: list[str] | None) -> dict[str, list[Any]]:
    found = {}
    for pair in pairs or []:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise UsageError(f"Expected NAME=VALUE, such as layout=L, but got {pair!r}.")
        if name in found:
            raise UsageError(f"{name} is given twice.")
        found[name] = _values(text)
    return found


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    return {name: v[0] if len(v) == 1 else v for name, v in parse_lists(pairs).items()}


def parse_options(pairs: list[str] | None, env_id: str, own: Iterable[str] = ()) -> dict[str, Any]:
    """Options from `--set`, checked so that none can pass for one of the command's arguments."""
    from taugym.envs.sources import env_source

    options = parse_settings(pairs)
    env_source(env_id).options_type.check_names(options)
    # A factory may take any other name.
    for name in options.keys() & {*_OWN_ARGUMENTS, *_JOB_ARGUMENTS, *own}:
        raise UsageError(f"--set is for the environment, and {name} is the command's own.")
    return options
