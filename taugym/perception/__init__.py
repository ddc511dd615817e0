"""Turns sensor readings into τ grids. Each name loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taugym.perception.estimators import TauEstimator
    from taugym.perception.representations import counts, sae, time_surface, voxel_grid

__all__ = ["TauEstimator", "counts", "sae", "time_surface", "voxel_grid"]

_HOMES = dict.fromkeys(__all__, "representations") | {"TauEstimator": "estimators"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
