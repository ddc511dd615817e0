"""Trains or evaluates several memories, backbones and seeds, for a table like the thesis's 10.1."""

import contextlib
import functools
import itertools
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taugym.core.errors import UsageError, unknown
from taugym.core.files import check_shared, fresh_name, new_folder
from taugym.core.threads import available_threads
from taugym.core.workers import Workers
from taugym.events.types import Size, sensor_size
from taugym.learning.curves import watching
from taugym.learning.runs import PLAN, resumable
from taugym.learning.tasks import loader, plans
from taugym.learning.tasks.catalogue import open_dataset, task_named
from taugym.learning.tasks.generated import generate
from taugym.learning.tasks.model import FILE, Model, load_model, read_plan
from taugym.learning.tasks.plans import Series, Variant
from taugym.learning.tasks.recordings import SPLITS, Dataset, Source
from taugym.learning.tasks.training import SCORES, train_variant
from taugym.learning.trainer import CHECKPOINT, best_device, one_thread
from taugym.perception.memory import WINDOW_US, check_memory

GENERATED = Path("runs", "data")
_PRETRAINED_RATE = 2e-4  # for DETR, which the CPU preset's rate would wreck
Names = str | Sequence[str]


class Scores(NamedTuple):
    folder: Path
    variants: list[tuple[Variant, dict[str, float]]]

    def table(self) -> list[dict[str, str]]:
        """A column for each memory, with the mean and standard deviation over seeds."""
        cells: dict[tuple[str, ...], dict[str, list[float]]] = {}
        for plan, scores in self.variants:
            for metric, value in scores.items():
                row = plan.backbone, plan.representation, f"{plan.window_us / 1e3:g} ms", metric
                cells.setdefault(row, {}).setdefault(plan.memory, []).append(value)
        memories = dict.fromkeys(plan.memory for plan, _ in self.variants)
        return [
            dict(zip(("backbone", "representation", "Δt", "metric"), row, strict=True))
            | {
                memory: _spread(own.get(memory, []), 3 if "mAP" in row[3] else 2)
                for memory in memories
            }
            for row, own in cells.items()
        ]


def _spread(values: list[float], digits: int) -> str:
    figures = [statistics.fmean(values)] if values else []
    figures += [float(np.std(values, ddof=1))] if len(values) > 1 else []
    return " ± ".join(f"{figure:.{digits}f}" for figure in figures)


def _names(given: Names) -> list[str]:
    parts = given.split(",") if isinstance(given, str) else given
    return list(dict.fromkeys(part.strip() for part in parts))


def source_of(task: str, data: Path | str | None, workers: Workers, **said: Any) -> Source:
    """The user's dataset, or else the generated one, which is made once."""
    if data is None:
        if any(said.values()):
            raise UsageError("A sensor size, a tonic dataset or a label format needs data.")
        data = generate(task, GENERATED / task, jobs=workers.jobs, ray=workers.ray)
    size = said.pop("size", None)
    return Source(Path(data).absolute(), size and sensor_size(size), **said)


def usual_workers(jobs: int | None, ray: str | None) -> Workers:
    """By default a process for each core, or one that has the GPU to itself."""
    alone = ray or best_device().type != "cpu"
    return Workers((1 if alone else available_threads()) if jobs is None else jobs, ray)


def _input_size(task: str, preset: str, sensor: Size, given: Size | None) -> Size:
    if given and (given[0] > sensor[0] or given[1] > sensor[1]):
        raise UsageError(f"The input size {given} is past the sensor's, {sensor}.")
    most = given or (
        task_named(task).largest_input if preset == "cpu" or task == "pupil" else sensor
    )
    return min(sensor[0], most[0]), min(sensor[1], most[1])


def _steps_for(dataset: Dataset, settings: dict[str, Any], window_us: int) -> int:
    """An epoch has as many sub-sequences as the training recordings can be cut into."""
    recordings = dataset.splits["train"]
    some = recordings[:: len(recordings) // 200 + 1]
    windows = statistics.fmean(each.duration_us / window_us for each in some) * len(recordings)
    pieces = windows / (settings["sequence"] - settings.pop("overlap", 0))
    return max(round(settings.pop("epochs") * pieces / settings["batch_size"]), 1)


def _train_one(folder: Path, alone: bool, plan: Variant) -> dict[str, float]:
    check_shared(folder / PLAN)
    with contextlib.nullcontext() if alone else one_thread():
        return train_variant(plan, folder / plan.name)


def _run(series: Series, folder: Path, workers: Workers) -> Scores:
    variants, folder = series.variants, folder.absolute()
    work = functools.partial(_train_one, folder, len(variants) == 1)
    folders, total = [folder / each.name for each in variants], sum(v.steps for v in variants)
    with resumable(folder, lambda: series.write(folder)), watching(folders, total):
        found = dict(workers.run(work, variants))
    return Scores(folder, [(plan, found[index]) for index, plan in enumerate(variants)])


def train(
    task: str,
    data: Path | str | None = None,
    *,
    memory: Names = ("none", "static", "mesa"),
    representation: Names = "time-surface",
    backbone: Names | None = None,
    window_ms: float = WINDOW_US / 1e3,
    preset: str = "cpu",
    seed: int = 0,
    seeds: int = 1,
    pretrained: bool = True,
    input_size: Size | None = None,
    tau_ms: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    **said: Any,
) -> Scores:
    """Train every combination, from `seeds` seeds each, and score it on the test recordings.

    `said` describes the data: `size`, `tonic` or `labels`. Without `data` they are generated.
    """
    if preset not in plans.PRESETS:
        raise unknown("preset", preset, plans.PRESETS)
    if not (0.1 <= window_ms <= 1e4 and 1e-3 <= (tau_ms or 1) <= 1e6):
        raise UsageError("A window lasts 0.1 to 10,000 ms, and a time constant up to 1,000 s.")
    if not 1 <= seeds <= plans.MAX_VARIANTS:
        raise UsageError(f"seeds must be 1 to {plans.MAX_VARIANTS}, not {seeds}.")
    backbones, window_us = _names(backbone or task_named(task).backbone), round(window_ms * 1e3)
    kinds = list(itertools.product(backbones, _names(representation), _names(memory)))
    for _, painted, kept in kinds:
        check_memory(kept, painted)
    workers = usual_workers(jobs, ray)
    source = source_of(task, data, workers, **said)
    dataset = open_dataset(task, source)
    for split in (name for name in SPLITS if not loader.usable(dataset.splits[name], window_us)):
        raise UsageError(f"{source.folder} has no recordings left for {split}; it needs three.")
    given = {"steps": steps, "batch_size": batch_size, "learning_rate": learning_rate}
    shared: dict[str, Any] = {"algorithm": task, "source": source, "classes": dataset.classes}
    shared |= {"pretrained": pretrained, "window_us": window_us}
    shared["input_size"] = _input_size(task, preset, dataset.splits["train"][0].size, input_size)
    variants = []
    for (net, painted, kept), number in itertools.product(kinds, range(seed, seed + seeds)):
        own = plans.preset_settings(preset, task, painted, window_us)
        if preset == "cpu" and "detr" in net.lower():
            own["learning_rate"] = _PRETRAINED_RATE
        own |= {name: value for name, value in given.items() if value is not None}
        if "epochs" in own:
            own = {"steps": _steps_for(dataset, own, window_us)} | own
        own["tau_us"] = round(tau_ms * 1e3) if tau_ms else plans.usual_tau_us(kept, window_us)
        own |= {"backbone": net, "representation": painted, "memory": kept, "seed": number}
        variants.append(Variant.checked(**shared, **own))
    for plan in {each.backbone: each for each in variants}.values():
        Model(plan, pretrained)  # a bad name shows now, and weights are downloaded once
    series = Series.checked(algorithm=task, steps=variants[0].steps, seed=seed, variants=variants)
    folder = new_folder(out or fresh_name(task), overwrite)
    for plan, name in itertools.product(variants, (SCORES, CHECKPOINT, "curve.csv")):
        (folder / plan.name / name).unlink(missing_ok=True)
    return _run(series, folder, workers)


def resume(
    folder: Path, steps: int | None = None, jobs: int | None = None, ray: str | None = None
) -> Scores:
    series = Series.read(folder)
    for plan in [series, *series.variants]:
        plan.extend(steps)
    return _run(series, folder, usual_workers(jobs, ray))


def model_files(path: Path) -> list[Path]:
    """Those of a whole run, of one of its folders, or the file itself."""
    if (path / PLAN).is_file():
        found: Iterable[Path] = (path / plan.name / FILE for plan in Series.read(path).variants)
    else:
        found = [path / FILE if path.is_dir() else path]
    if not (files := [each for each in found if each.is_file()]):
        raise UsageError(f"{path} holds no trained {FILE}.")
    return files


def evaluate(
    task: str,
    run: Path | str,
    data: Path | str | None = None,
    *,
    split: str = "test",
    memory: Names | None = None,
    representation: Names | None = None,
    backbone: Names | None = None,
    **said: Any,
) -> Scores:
    """Score a run's models, or those that are named, on one `split` or on `"all"`.

    By default the data are those that they were trained on.
    """
    if split not in (*SPLITS, "all"):
        raise unknown("split", split, (*SPLITS, "all"))
    wanted = {"memory": memory, "representation": representation, "backbone": backbone}
    found = {path: read_plan(path) for path in model_files(Path(run))}
    for field, names in wanted.items():
        held = {getattr(plan, field) for plan in found.values()}
        for name in set(_names(names or ())) - held:
            raise UsageError(f"{run} has no {field} {name!r}, only {', '.join(sorted(held))}.")
        found = {p: v for p, v in found.items() if getattr(v, field) in _names(names or [*held])}
    first = next(iter(found.values()))
    if first.algorithm != task:
        raise UsageError(f"{run} was trained for {first.algorithm}, not for {task}.")
    source = source_of(task, data or first.source.folder, Workers(), **said)
    dataset = open_dataset(task, source if data or any(said.values()) else first.source)
    if list(dataset.classes) != first.classes:
        raise UsageError(f"{source.folder} has other classes than those that {run} knows.")
    recordings = [
        r for name, part in dataset.splits.items() for r in part if split in (name, "all")
    ]
    if not recordings:
        raise UsageError(f"{source.folder} has no {split} recordings. Try --split all.")
    scores = [(plan, load_model(path).score(recordings)) for path, plan in found.items()]
    return Scores(Path(run), scores)
