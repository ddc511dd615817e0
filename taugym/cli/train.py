"""`taugym train` and `taugym export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from taugym import agents
from taugym.cli import depth, spiking, tasks, tracks
from taugym.cli.arguments import (
    DEFAULT_ENV,
    EnvId,
    Jobs,
    OutFolder,
    Overwrite,
    Ray,
    RunSeed,
    Settings,
    Steps,
    Wrappers,
    parse_options,
)
from taugym.core.errors import UsageError, import_extra, unknown
from taugym.io.files import check_unused, fresh_name

_GENERALIST = "taugym.agents.generalist.training"
_TRAINERS = {
    **dict.fromkeys(["ppo", "recurrent-ppo", "sac"], "taugym.agents.training"),
    "generalist": _GENERALIST,
    "mobilenettt": depth.TRAINING,
    **dict.fromkeys(["fused", "event-fused"], depth.FUSED_TRAINING),
    "events": depth.EVENT_TRAINING,
    **dict.fromkeys(["lstm", "lstm-3d"], tracks.TRAINING),
    "rsnn": spiking.TRAINING,
}

app = typer.Typer(
    help="Train an agent or a network. Needs the [train] extra.", no_args_is_help=True
)
app.command("mobilenettt")(depth.train)
app.command("fused")(depth.train_fused)
app.command("event-fused", help="The same, on events.")(depth.train_fused)
app.command("events")(depth.train_events)
app.command("lstm", help="Train a forecaster of x, y and time, and export it.")(tracks.train)
app.command("lstm-3d", help="The same, with the radius and a spread.")(tracks.train)
app.command("rsnn")(spiking.train)
for _name, _what in tasks.TASKS.items():
    app.command(_name, help=f"Compare event memories in {_what}.")(tasks.train)


@app.command("ppo", help="Train a PPO agent and export it.")
@app.command("recurrent-ppo", help="Train a PPO agent with an LSTM and export it.")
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
    seeds: Annotated[int, typer.Option(min=1, help="Agents to train, from --seed up.")] = 1,
    settings: Settings = None,
    wrappers: Wrappers = None,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    given: dict[str, Any] = {"algorithm": context.info_name, "steps": steps, "n_envs": envs}
    given |= {"start": start, "seed": seed, "out": out, "overwrite": overwrite}
    given |= parse_options(settings, env_id, own=given) | {"wrappers": wrappers or ()}
    if seeds == 1 and not ray:
        _print_policies([agents.train(env_id, **given)])
    else:
        _print_policies(agents.train_seeds(env_id, seeds=seeds, jobs=jobs or 1, ray=ray, **given))


@app.command()
def generalist(
    steps: Steps = None,
    envs: Annotated[int, typer.Option(min=1, help="About how many robots step together.")] = 512,
    start: Annotated[
        Path | None, typer.Option("--from", help="Start from another generalist's run.")
    ] = None,
    seed: RunSeed = 0,
    settings: Settings = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Train an agent like `ppo`, across layouts, speeds and mounts. --set takes only control."""
    options = parse_options(settings, DEFAULT_ENV)
    for name in options.keys() - {"control"}:
        raise UsageError(f"A generalist draws its own conditions. Set only control, not {name}.")
    options |= {"steps": steps, "n_envs": envs, "start": start, "seed": seed, "out": out}
    _print_policies([import_extra(_GENERALIST, "train").train(overwrite=overwrite, **options)])


def _print_policies(paths: list[Path]) -> None:
    print(*(f"Policy: {path}" for path in paths), sep="\n")


@app.command()
def resume(
    folder: Annotated[Path, typer.Argument(help="The run's folder.")],
    steps: Steps = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Go on from a run's last checkpoint."""
    from taugym.learning.runs import RunConfig

    if (kind := RunConfig.read(folder).algorithm) in tasks.TASKS:
        tasks.print_scores(import_extra(tasks.SERIES, "train").resume(folder, steps, jobs, ray))
    elif kind == "seeds":
        _print_policies(
            import_extra("taugym.agents.seeds", "train").resume(folder, steps, jobs, ray)
        )
    elif kind in _TRAINERS:
        print(f"Model: {import_extra(_TRAINERS[kind], 'train').resume(folder, steps)}")
    else:
        raise unknown(f"algorithm in {folder}:", kind, _TRAINERS)


def export(
    model: Annotated[Path, typer.Argument(help="An agent's .zip, or a spiking network.")],
    target: Annotated[
        str | None, typer.Option(help="onnx or c. By default, onnx for a .zip and c for others.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="By default, the .onnx beside it, or a folder under runs/.")
    ] = None,
    behind: Annotated[
        str | None,
        typer.Option(
            help="An event network, or a memory's name, through which the agent then sees."
        ),
    ] = None,
    vec_normalize: Annotated[
        Path | None,
        typer.Option(help="VecNormalize's .pkl. By default, the agent's own beside the .zip."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an agent as ONNX and check the file, or write a spiking network as C."""
    target = target or ("onnx" if model.suffix.lower() == ".zip" else "c")
    if target.lower() not in ("onnx", "c"):
        raise unknown("target", target, ["onnx", "c"])
    if target.lower() == "c":
        if behind or vec_normalize:
            raise typer.BadParameter("--behind and --vec-normalize are for an agent's .zip")
        from taugym.perception.rsnn import Rsnn
        from taugym.tools.c_export import export_c

        size = export_c(Rsnn.load(model), out := out or fresh_name("rsnn-c"), overwrite)
        print(f"Wrote rsnn.c and rsnn.h to {out}; the weights take {size:,} bytes.")
        return
    out = out or model.with_suffix(".onnx")
    check_unused(out, overwrite, [model])
    if behind:
        network = Path(behind) if Path(behind).exists() else behind
        error = import_extra("taugym.agents.from_memory", "train").export_from_memory(
            model, network, out, vec_normalize
        )
    else:
        error = agents.export_agent(model, out, vec_normalize)
    print(f"Wrote {out}; its actions are within {error:.1g} of the agent's.")
