"""What each kind of run and dataset writes, so that `--overwrite` removes that and nothing else."""

import contextlib
import glob
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from taugym.io.files import find_outputs, new_folder

CONFIG_FILE, PARTS, CHECKPOINT = "run.json", "parts.pkl", "checkpoint.pt"
MANIFEST, RECORDS = "dataset.json", "samples.bin"
TRACKS, TRACK_HEADING = "tracks.json", "t_s,x,y,radius,confidence"

_CURVES = "curve.csv", "curve.png", "tensorboard/events.out.tfevents.*"
_NETWORK = CHECKPOINT, *_CURVES
_AGENT = "policy.onnx", "checkpoint.zip", *_CURVES
_VARIANT = "scores.json", "model.safetensors", *_NETWORK
_BY_ALGORITHM = {
    "ppo": _AGENT,
    "recurrent-ppo": _AGENT,
    "generalist": _AGENT,
    "sac": (*_AGENT, "replay.pkl"),
    "mobilenettt": ("mobilenettt.onnx", "mobilenettt.safetensors", *_NETWORK),
    "fused": ("fused.onnx", *_NETWORK),
    "event-fused": ("event-fused.onnx", *_NETWORK),
    "events": ("events.onnx", "events-attention.onnx", *_NETWORK),
    "lstm": ("forecaster.onnx", *_NETWORK),
    "lstm-3d": ("forecaster.onnx", *_NETWORK),
    "rsnn": ("rsnn.npz", *_NETWORK),
}


def variant_folder(variant: dict[str, Any]) -> str:
    backbone = variant["backbone"].rstrip("/").rpartition("/")[2]
    return f"{backbone}-{variant['representation']}-{variant['memory']}-{variant['seed']}"


def outputs_of(config: dict[str, Any]) -> list[str]:
    """Patterns for the files that a stored config leads to, apart from the config's own."""
    parts = [PARTS] * bool(config.get("pickled"))
    if config["algorithm"] == "seeds":
        seeds = range(config["seed"], config["seed"] + config["count"])
        names = *outputs_of(config["settings"]), CONFIG_FILE, *parts
        return [f"seed-{seed}/{name}" for seed in seeds for name in names] + parts
    if "variants" in config:
        folders = (glob.escape(variant_folder(each)) for each in config["variants"])
        return [f"{folder}/{name}" for folder in folders for name in _VARIANT]
    return [*_BY_ALGORITHM[config["algorithm"]], *parts]


def track_names(seed: int, count: int) -> list[str]:
    return [f"{seed}-{number}.csv" for number in range(count)]


def collected_tracks(folder: Path) -> list[Path]:
    """The tracks that `collect` wrote here, as opposed to the user's own."""
    tables = find_outputs(folder, "#-#.csv")
    if (folder / TRACKS).is_file():
        with contextlib.suppress(ValueError, LookupError, TypeError):
            about = json.loads((folder / TRACKS).read_bytes())
            names = set(track_names(about["seed"], about["count"]))
            return [path for path in tables if path.name in names]
    # Folders from before there was a list: tables with our heading, numbered from 0.
    return [
        path
        for path in tables
        if path.with_name(f"{path.name.partition('-')[0]}-0.csv").exists()
        and path.read_bytes().startswith(TRACK_HEADING.encode())
    ]


def new_dataset(folder: Path, overwrite: bool, writes: Iterable[str]) -> None:
    """Make the folder, and remove any earlier dataset and the files that the new one `writes`."""
    earlier = [path.name for path in collected_tracks(folder)]
    earlier += [TRACKS] if earlier else []
    if (folder / MANIFEST).exists() and (folder / RECORDS).exists():
        earlier += [MANIFEST, RECORDS]
    in_the_way = [name for name in writes if (folder / name).exists()]
    new_folder(folder, overwrite, [*in_the_way, *earlier])
