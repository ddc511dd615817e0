"""Users' own worlds. Each reader gives a `Plan`, and `PlannedScenery` builds it."""

from pathlib import Path

from taugym.core.errors import UsageError
from taugym.sim.worlds.files.native import read_json
from taugym.sim.worlds.files.plan import Plan, PlannedScenery, Point

__all__ = ["Plan", "PlannedScenery", "Point", "read_world"]

MAX_FILE_BYTES = 64 * 2**20
_READERS = {".json": read_json}


def read_world(path: Path) -> Plan:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise UsageError(f"{path}: a world file's name must end in {', '.join(_READERS)}.")
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise UsageError(
                f"{path} is {size / 2**20:.0f} MiB; the limit is {MAX_FILE_BYTES // 2**20} MiB."
            )
        return reader(path)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
