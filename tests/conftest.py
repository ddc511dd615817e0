import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from taugym.cli import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers already fill the cores
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data():
    """The folder of outside reference files."""
    if "TAUGYM_TEST_DATA" not in os.environ:
        pytest.skip("TAUGYM_TEST_DATA does not name the folder of reference files")
    return Path(os.environ["TAUGYM_TEST_DATA"])


@pytest.fixture
def world_file(tmp_path):
    """Writes a JSON world with a 20 m route along x, and returns its path."""

    def write(**fields):
        path = tmp_path / "world.json"
        path.write_text(json.dumps({"format": 1, "route": [[0, 0], [20, 0]]} | fields))
        return path

    return write


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a `taugym` command line in an empty folder; returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])  # a policy's folder is added to it

    def run(command):
        monkeypatch.setattr("sys.argv", ["taugym", *shlex.split(command)])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return run
