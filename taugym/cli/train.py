"""`taugym train` and `taugym export`."""

from pathlib import Path
from typing import Annotated

import typer

from taugym import agents
from taugym.cli import depth, tracks
from taugym.cli.arguments import (
    DEFAULT_ENV,
    EnvId,
    OutFolder,
    Overwrite,
    RunSeed,
    Settings,
    Steps,
    parse_options,
)
from taugym.core.errors import import_extra, unknown
from taugym.core.files import check_unused

_TRAINERS = {
    "ppo": "taugym.agents.training",
    "sac": "taugym.agents.training",
    "mobilenettt": "taugym.learning.depth.training",
    "events": "taugym.learning.depth.event_training",
    "lstm": "taugym.learning.tracks.training",
    "lstm-3d": "taugym.learning.tracks.training",
}

app = typer.Typer(
    help="Train an agent or a network. Needs the [train] extra.", no_args_is_help=True
)
app.command("mobilenettt")(depth.train)
app.command("events")(depth.train_events)
app.command("lstm", help="Train a forecaster of x, y and time, and export it.")(tracks.train)
app.command("lstm-3d", help="The same, with the radius.")(tracks.train)


@app.command("ppo", help="Train a PPO agent and export it.")
@app.command("sac", help="Train a SAC agent and export it.")
def train_agent(
    context: typer.Context,
    env_id: EnvId = DEFAULT_ENV,
    steps: Steps = None,
    envs: Annotated[
        int | None, typer.Option(min=1, help="Environments that step together.")
    ] = None,
    start: Annotated[
        Path | None, typer.Option("--from", help="Fine-tune a run's folder or its checkpoint.zip.")
    ] = None,
    seed: RunSeed = 0,
    settings: Settings = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    algorithm, options = str(context.info_name), parse_options(settings, env_id)
    policy = agents.train(
        env_id,
        algorithm,
        steps=steps,
        n_envs=envs,
        start=start,
        seed=seed,
        out=out,
        overwrite=overwrite,
        **options,
    )
    print(f"Policy: {policy}")


@app.command()
def resume(
    folder: Annotated[Path, typer.Argument(help="The run's folder.")], steps: Steps = None
) -> None:
    """Go on from a run's last checkpoint."""
    from taugym.learning.runs import RunPlan

    if (kind := RunPlan.read(folder).algorithm) not in _TRAINERS:
        raise unknown(f"algorithm in {folder}:", kind, _TRAINERS)
    print(f"Model: {import_extra(_TRAINERS[kind], 'train').resume(folder, steps)}")


def export(
    model: Annotated[Path, typer.Argument(help="A .zip that Stable-Baselines3 saved.")],
    out: Annotated[Path | None, typer.Option(help="By default, the .onnx beside it.")] = None,
    behind: Annotated[
        str | None,
        typer.Option(
            help="An event network, or a memory's name, through which the agent then sees."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an agent as ONNX, and check the file against the agent."""
    out = out or model.with_suffix(".onnx")
    check_unused(out, overwrite)
    if behind:
        network = Path(behind) if Path(behind).exists() else behind
        error = import_extra("taugym.agents.from_memory", "train").export_from_memory(
            model, network, out
        )
    else:
        error = agents.export_agent(model, out)
    print(f"Wrote {out}; its actions are within {error:.1g} of the agent's.")
