"""The `taugym` command. Each subcommand imports its work only when it runs."""

import importlib.metadata
import os
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from taugym.cli import (
    compare,
    depth,
    events,
    experiment,
    hardware,
    listing,
    run,
    scoring,
    spiking,
    suites,
    tasks,
    terminal,
    tracks,
    train,
    tune,
    video,
)
from taugym.core.errors import UsageError


class _HiddenError(Exception):
    """Carries its cause past Typer, which would take that for the terminal's doing."""


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:
            sys.stdout.flush()  # if this is the broken pipe, as under `| head`, Typer ends quietly
            raise _HiddenError from error


app = typer.Typer(
    cls=_Commands,
    help="Compare, watch and train robots that steer by time-to-transit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("compare")(compare.compare)
app.command("tune")(tune.tune)
app.command("leaderboard")(suites.leaderboard)
app.command("barn")(suites.barn)
app.command("run")(run.run)
app.add_typer(train.app, name="train")
app.command("collect")(depth.collect)
evaluate = typer.Typer(
    cls=scoring.Evaluations,
    help="Score a network, or any perception: evaluate fused --data DIR --intrinsics FX,FY,CX,CY.",
    no_args_is_help=True,
)
app.add_typer(evaluate, name="evaluate")
evaluate.command("perception")(scoring.evaluate)
evaluate.command("mobilenettt")(depth.evaluate)
evaluate.command("events")(depth.evaluate_events)
evaluate.command("forecasters")(tracks.evaluate)
evaluate.command("rsnn")(spiking.evaluate)
for _name, _what in tasks.TASKS.items():
    evaluate.command(_name, help=f"Score {_what}.")(tasks.evaluate)
app.command("video")(video.video)
app.command("experiment")(experiment.experiment)
app.command("export")(train.export)
app.add_typer(events.app, name="events")
app.command("drive")(hardware.drive)
app.command("serve")(hardware.serve)
app.command("list")(listing.show)


def _print_version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("taugym"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version)] = False,
) -> None:
    """Options that come before any command."""


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Stopped."
    if isinstance(error, UsageError | OSError):
        return f"Error: {error}"
    # Most likely a fault in the user's own policy, so the last line outside libraries tells most.
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([each for each in frames if "site-packages" not in each.filename] or frames)[-1]
    # A note gives the line even from a worker, whose traceback is lost.
    placed = isinstance(error, SyntaxError) or ", line " in str(getattr(error, "__notes__", ""))
    place = "" if placed else f" ({frame.filename}, line {frame.lineno})"
    return f"Error: {type(error).__name__}: {error}{place}\nSet TAUGYM_DEBUG=1 for the traceback."


def main() -> None:
    terminal.spell_out_symbols()
    try:
        with terminal.unwinding_on_signals():
            app(prog_name="taugym")
    except BaseException as raised:
        error: BaseException | None = raised
        # Typer hides Ctrl-C behind the first two.
        while isinstance(error, SystemExit | typer.Exit | _HiddenError):
            error = error.__context__
        unhandled = not isinstance(raised, SystemExit) or isinstance(error, KeyboardInterrupt)
        if error is None or not unhandled or os.environ.get("TAUGYM_DEBUG"):
            raise
        print(_explain(error), *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 130) if isinstance(error, KeyboardInterrupt) else 1)
