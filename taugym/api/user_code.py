"""Policies that users wrote themselves."""

import importlib
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from taugym.core.arrays import Array, BoolArray, Observation
from taugym.core.errors import UsageError, unknown
from taugym.core.policy import is_single


@dataclass(frozen=True)
class FunctionPolicy:
    """A function from one observation to its action, which may be a bare number."""

    function: Callable[[Observation], Any]

    def predict(
        self,
        observation: Observation,
        state: None = None,
        episode_start: BoolArray | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, None]:
        if is_single(observation):
            return np.atleast_1d(self.function(observation)), None
        rows = zip(*observation.values(), strict=True)
        return np.stack(
            [self.predict(dict(zip(observation, r, strict=True)))[0] for r in rows]
        ), None


def is_code(name: str) -> bool:
    return name.endswith(".py") or (":" in name and name.rpartition(":")[2].isidentifier())


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def import_object(name: str) -> Any:
    """The object that `module:name` or `file.py:name` names. A bare file means its `policy`."""
    source, _, attribute = (f"{name}:policy" if name.endswith(".py") else name).rpartition(":")
    if source.endswith(".py"):
        path = Path(source).expanduser()
        if not path.is_file():
            raise UsageError(f"There is no policy file {source}.")
        _search_also(path.absolute().parent)
        found = runpy.run_path(str(path))
    else:
        _search_also(Path.cwd())
        try:
            found = vars(importlib.import_module(source))
        except (ModuleNotFoundError, ValueError, TypeError) as error:
            raise UsageError(f"Cannot import {source!r} for the policy {name}: {error}.") from error
    if attribute not in found:
        raise unknown(f"name in {source}:", attribute, (n for n in found if n[0] != "_"))
    return found[attribute]
