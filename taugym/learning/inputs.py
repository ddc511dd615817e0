"""The files that a run or a dataset is made from, by content, so that resuming notices a change."""

import importlib.util
import os
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taugym.core.components import Component, is_code
from taugym.core.errors import UsageError
from taugym.envs.handover import MOTIONS
from taugym.envs.navigation_options import NavigationOptions
from taugym.envs.sources import findable
from taugym.evaluation.conditions import file_digests
from taugym.events.files import SUFFIXES
from taugym.events.presets import NAMES as PRESET_NAMES
from taugym.io.digests import digest
from taugym.io.pictures import pictures_in
from taugym.learning.outputs import CONFIG_FILE

_OPTIONS = "world", "model"
_NAMES = {"preset": PRESET_NAMES, "motion": MOTIONS}  # any other value of these is a path


def each_value(values: Iterable[Any]) -> list[Any]:
    """With the members of lists in place of the lists."""
    return [each for v in values for each in (v if isinstance(v, list | tuple) else [v])]


def _code_file(text: str) -> Path | None:
    """The user's own file behind `file.py:name` or `module:name`."""
    source = text if text.endswith(".py") else text.rpartition(":")[0]
    if source.endswith(".py"):
        return Path(source)
    if not source or source.partition(".")[0] == "taugym":
        return None
    try:
        origin = getattr(importlib.util.find_spec(source), "origin", None)
    except (ImportError, ValueError):
        return None
    installed = not origin or origin.startswith(sysconfig.get_path("purelib"))
    return None if installed else Path(str(origin))


def option_files(options: Mapping[str, Any]) -> dict[str, Path]:
    """The worlds, the model, the preset, the tracks and the user's code that the options name."""
    found: dict[str, Path | None] = {}
    for name, given in options.items():
        for index, value in enumerate(each_value([given])):
            label = f"{name} {index + 1}" if index else name
            is_file = value not in _NAMES.get(name, [value]) and Path(str(value)).exists()
            if is_file or (name in _OPTIONS and _is_path(value)):
                found[label] = Path(value)
            elif isinstance(value, str):
                found[f"code of {label}"] = _code_file(findable(value) or "")
    return {name: path for name, path in found.items() if path}


def _is_path(value: Any) -> bool:
    is_part = isinstance(value, Component) or is_code(str(value))
    return isinstance(value, str | Path) and not is_part


def _files_in(folder: Path) -> dict[str, Path]:
    """Through links, and without hidden files or training runs that are kept among the data."""
    found = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        visible = (name for name in folders if name[0] != ".")
        folders[:] = [name for name in visible if not Path(parent, name, CONFIG_FILE).exists()]
        for path in (Path(parent, name) for name in names if name[0] != "."):
            if path.is_file():
                found[path.relative_to(folder).as_posix()] = path
    return found


def _digest_of(name: str, path: Path) -> str:
    if not path.exists():
        raise UsageError(f"{path} ({name}) does not exist.")
    if (option := name.split()[0]) in _OPTIONS:
        alone: dict[str, Any] = {option: path}
        return file_digests(NavigationOptions.model_construct(**alone))[option]
    if not path.is_dir():
        return digest(path)
    return digest(pictures_in(path, SUFFIXES) if name.startswith("tracks") else _files_in(path))


def identify(files: Mapping[str, Path], earlier: Mapping[str, str]) -> dict[str, str]:
    """A digest for each of the named files, which must agree with the `earlier` one, if any."""
    found = {name: _digest_of(name, path) for name, path in files.items()}
    for name in (name for name in found if earlier.get(name, found[name]) != found[name]):
        raise UsageError(
            f"{files[name]} ({name}) has changed since this began. Put it back, or start anew."
        )
    return {**earlier, **found}
