"""Which taugym is running. A build runs this file by itself, so it imports nothing of ours."""

import contextlib
import functools
import importlib.metadata
import json
import os
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STAMP = "taugym/commit.json"  # which a build adds


@dataclass(frozen=True)
class Provenance:
    version: str
    commit: str | None = None  # None if the sources were not in git
    modified: bool | None = None  # whether the package differed from that commit

    def __str__(self) -> str:
        commit = f", commit {self.commit[:12]}" if self.commit else ""
        return f"taugym {self.version}{commit}{' with changes' * bool(self.modified)}"


def commit_of(root: Path) -> dict[str, Any]:
    """Of the package in that folder. A repository that only holds a copy of it does not count."""
    if (root / STAMP).is_file():
        return dict(json.loads((root / STAMP).read_bytes()))

    def git(*words: str) -> str:
        # Under one of a user's hooks, these variables would point git at their repository.
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        command = ["git", "--no-optional-locks", "--git-dir=.git", *words]
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, check=True)
        return done.stdout.decode(errors="replace").strip()

    with contextlib.suppress(OSError, ValueError, KeyError, subprocess.CalledProcessError):
        if tomllib.loads(git("show", "HEAD:pyproject.toml"))["project"]["name"] == "taugym":
            changes = git("status", "--porcelain", "--", "taugym", "pyproject.toml")
            return {"commit": git("rev-parse", "HEAD"), "modified": bool(changes)}
    return {}


@functools.cache
def provenance() -> Provenance:
    version = "unknown"
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        version = importlib.metadata.version("taugym")
    return Provenance(version, **commit_of(Path(__file__).resolve().parents[2]))
