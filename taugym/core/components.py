"""Finds the perceptions, sensors, tasks, layouts and robots that options name, ours or a user's."""

import functools
import importlib
import linecache
import os
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from taugym.core.errors import UsageError, unknown

_LIBRARIES = f"{Path(__file__).parents[1]}{os.sep}", *map(sysconfig.get_path, ("stdlib", "purelib"))
NO_SEED = -1  # in place of a real robot's, so that its errors name none


def is_code(name: str) -> bool:
    return name.endswith(".py") or (":" in name and name.rpartition(":")[2].isidentifier())


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@functools.lru_cache(32)
def _names_in(path: Path, source: bytes) -> dict[str, Any]:
    """A file runs once, and again only when it has changed."""
    return runpy.run_path(str(path))


def import_names(source: str, kind: str) -> Mapping[str, Any]:
    """What a module or a `.py` file defines. `kind` is what it is wanted for."""
    if source.endswith(".py"):
        if not (path := Path(source).expanduser().absolute()).is_file():
            raise UsageError(f"There is no {kind} file {source}.")
        _search_also(path.parent)
        return _names_in(path, path.read_bytes())
    _search_also(Path.cwd())
    try:
        return vars(importlib.import_module(source))
    except (ModuleNotFoundError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot import {source!r} for the {kind}: {error}.") from error


def import_object(name: str, kind: str) -> Any:
    """The object that `module:name` or `file.py:name` names. A bare file means its `kind`."""
    source, _, attribute = (f"{name}:{kind}" if name.endswith(".py") else name).rpartition(":")
    if attribute not in (found := import_names(source, kind)):
        error = unknown(f"name in {source}:", attribute, (n for n in found if n[0] != "_"))
        raise UsageError(f"{error} Choose one as {source}:name.") if name == source else error
    return found[attribute]


class Component(str):
    """The text by which a user's object is stored and shown, with the `value` that it stands for.

    It is a `str`, so options stay JSON; and it pickles with its value, so workers get the object.

    Attributes:
        importable: Whether the text alone finds the value again, from any folder.
    """

    value: Any
    importable: bool

    def __new__(cls, text: str, value: Any = None, importable: bool = False) -> Self:
        made = super().__new__(cls, text)
        made.value, made.importable = value, importable
        return made

    @classmethod
    def of(cls, given: Any, kind: str) -> "Component":
        """From an object, `module:name` or `file.py:name`."""
        if isinstance(given, Component):
            return given
        if not isinstance(given, str | Path):
            text = type(given).__name__ if " at 0x" in repr(given) else repr(given)
            return cls(getattr(given, "__name__", text), given)
        source, suffix, name = str(given).rpartition(".py")
        is_file = suffix and name[:1] in ("", ":")
        text = f"{Path(source + suffix).expanduser().absolute()}{name}" if is_file else str(given)
        return cls(text, import_object(str(given), kind), importable=True)


class Registry:
    """Things of one kind, by name.

    Args:
        kind: What errors call them.
        built_in: Each is the thing, or its `module:name`, which is imported on first use.
    """

    def __init__(self, kind: str, built_in: dict[str, Any]) -> None:
        self.kind, self._entries, self._built_in = kind, dict(built_in), set(built_in)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def register(self, name: str, entry: Any) -> None:
        if name in self._built_in or not isinstance(name, str) or is_code(name):
            raise UsageError(f"{name!r} cannot name a new {self.kind}; choose another name.")
        self._entries[name] = entry

    def resolve(self, given: Any) -> str:
        """A built-in name as it is, and anything else as a `Component`."""
        if isinstance(given, Component) or (isinstance(given, str) and given in self._built_in):
            return given
        if isinstance(given, str) and given in self._entries:
            return Component(given, Component.of(self._entries[given], self.kind).value)
        if isinstance(given, str) and not is_code(given):
            error = unknown(self.kind, given, self._entries)
            raise UsageError(f"{error} Or give your own, as file.py:name or module:name.")
        return Component.of(given, self.kind)

    def load(self, given: Any) -> Any:
        if isinstance(name := self.resolve(given), Component):
            return name.value
        if not isinstance(entry := self._entries[name], str):
            return entry
        module, _, attribute = entry.partition(":")
        return getattr(importlib.import_module(module), attribute)


def on_seeds(seeds: Iterable[int]) -> str:
    listed = [str(seed) for seed in seeds if seed != NO_SEED]
    more = f" and {len(listed) - 5} more" * (len(listed) > 5)
    return f" on seed{'s' * (len(listed) > 1)} {', '.join(listed[:5])}{more}" * bool(listed)


def blame(error: BaseException, what: str, seeds: Iterable[int] = ()) -> None:
    """Note the user's own line and the seed on an error. A note also survives a worker process."""
    lines = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        if (file := frame.f_code.co_filename) == "<dynamic-code>":  # as it was pickled for a worker
            file = frame.f_globals.get("__file__", file)
        if not file.startswith(_LIBRARIES):
            lines = f"\n  {file}, line {number}: {linecache.getline(file, number).strip()}"
    error.add_note(f"This happened in {what}{on_seeds(seeds)}.{lines}")
