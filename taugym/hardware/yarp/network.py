"""The YARP bindings, and its name server."""

import functools
import importlib
import itertools
import os
import sys
from pathlib import Path
from typing import Any

from taugym.core.errors import MissingExtraError
from taugym.hardware.interlock import RigError

_NUMBERS = itertools.count()


@functools.cache
def bindings() -> Any:
    os.environ.setdefault("YARP_QUIET", "1")
    if (plugins := Path(sys.prefix, "share", "yarp")).is_dir():  # in a conda environment
        os.environ.setdefault("YARP_DATA_DIRS", str(plugins))
    try:
        yarp = importlib.import_module("yarp")
    except ImportError as error:
        raise MissingExtraError(
            f"YARP's Python bindings cannot be imported ({error}). conda-forge has them as "
            "yarp-python; the package yarp that pip finds is something else."
        ) from error
    yarp.Network.init()
    return yarp


def connected(timeout: float) -> Any:
    """The bindings, once a name server has answered."""
    yarp = bindings()
    known = yarp.Network.getNameServerContact().isValid()
    if not (known and yarp.Network.checkNetwork(float(timeout))):
        raise RigError("No YARP name server answers. Start yarpserver, or run `yarp conf`.")
    return yarp


def own_name(last: str) -> str:
    """A port name that no other rig uses."""
    return f"/taugym/{os.getpid()}-{next(_NUMBERS)}/{last}"
