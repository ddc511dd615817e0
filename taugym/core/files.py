"""Writing results without losing earlier ones."""

import contextlib
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from taugym.core.errors import UsageError


def fresh_name(kind: str) -> Path:
    """An unused path under `runs`."""
    stem = f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}"
    return Path("runs", f"{stem}-{secrets.token_hex(2)}")


def new_folder(wanted: Path | str, overwrite: bool = False) -> Path:
    """Create the folder for a run's output, unless that would overwrite an earlier one unasked."""
    folder = Path(wanted)
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and the output needs a folder.")
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise UsageError(f"{folder} is not empty. Choose another, or pass --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def check_unused(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise UsageError(f"{path} already exists. Choose another name, or pass --overwrite.")


def check_shared(marker: Path) -> None:
    """For a worker that is about to write beside a file which its parent wrote."""
    if not marker.exists():
        raise UsageError(f"A worker cannot see {marker.parent}. Use a folder that all nodes share.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch name that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
