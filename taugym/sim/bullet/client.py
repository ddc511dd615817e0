"""A private, silent connection to PyBullet."""

import functools
import os
import sys
import weakref
from types import ModuleType
from typing import Any

from taugym.core.errors import import_extra


@functools.cache
def _pybullet() -> ModuleType:
    """It prints its build date from C on import, which only moving the descriptor can hide."""
    sys.stderr.flush()
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        return import_extra("pybullet", "physics")
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


class Client:
    """The `pybullet` module, with every function bound to a simulation of its own."""

    def __init__(self) -> None:
        self._module = _pybullet()
        self._id = self._module.connect(self._module.DIRECT)
        self.close = weakref.finalize(self, self._module.disconnect, self._id)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._module, name)
        if callable(found):
            found = functools.partial(found, physicsClientId=self._id)
        setattr(self, name, found)
        return found
