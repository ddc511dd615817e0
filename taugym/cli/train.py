"""`taugym train` and `taugym export`."""

from pathlib import Path
from typing import Annotated

import typer

from taugym import agents
from taugym.cli import depth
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
}

app = typer.Typer(
    help="Train an agent or a network. Needs the [train] extra.", no_args_is_help=True
)
app.command("mobilenettt")(depth.train)


@app.command("ppo", help="Train a PPO agent and export it.")
@app.command("sac", help="Train a SAC agent and export it.")
def train_agent(
    context: typer.Context,
    env_id: EnvId = DEFAULT_ENV,
    steps: Steps = None,
    envs: Annotated[
        int | None, typer.Option(min=1, help="Environments that step together.")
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
    overwrite: Overwrite = False,
) -> None:
    """Write an agent as ONNX, and check the file against the agent."""
    out = out or model.with_suffix(".onnx")
    check_unused(out, overwrite)
    print(
        f"Wrote {out}; its actions are within {agents.export_agent(model, out):.1g} of the agent's."
    )
