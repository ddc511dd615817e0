"""What the perceptions' exported networks have in common."""

import json
from pathlib import Path
from typing import Any, Self

from taugym.core.errors import UsageError
from taugym.io.networks import open_network


def file_version(model: Path | None) -> tuple[int, ...]:
    """What changes when a model's file, or one in its folder, is written anew."""
    files = sorted(model.glob("*.onnx")) or [model] if model else []
    return tuple(each.stat().st_mtime_ns for each in files if each.exists())


class ExportedNetwork:
    """An open ONNX file. It never changes, so copies share it, and a pickle holds only its path."""

    def __init__(self, path: Path, batch: int | None = 1) -> None:
        self.path = path
        self._session, self._metadata = open_network(path, batch)

    def _about(self, key: str, command: str) -> Any:
        """What `taugym train <command>` stored under that key."""
        if key not in self._metadata:
            whose = self._metadata.keys() & {"fused", "mobilenettt"}
            fix = "".join(f' It needs perception="{name}".' for name in whose)
            raise UsageError(f"{self.path} is not a model from `taugym train {command}`.{fix}")
        return json.loads(self._metadata[key])

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)
