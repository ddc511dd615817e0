"""Turns sensor readings into τ grids. Each name loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taugym.perception.estimators import TauEstimator
    from taugym.perception.memory import EventMemory
    from taugym.perception.representations import counts, sae, time_surface, voxel_grid
    from taugym.perception.rsnn import Rsnn
    from taugym.perception.spikes import spike_grid
    from taugym.perception.tracking.forecasters import load_forecaster
    from taugym.perception.tracking.sampling import sampled
    from taugym.perception.tracking.tracker import CircleTracker

__all__ = [
    "CircleTracker",
    "EventMemory",
    "Rsnn",
    "TauEstimator",
    "counts",
    "load_forecaster",
    "sae",
    "sampled",
    "spike_grid",
    "time_surface",
    "voxel_grid",
]

_HOMES = dict.fromkeys(__all__, "representations") | {
    "CircleTracker": "tracking.tracker",
    "EventMemory": "memory",
    "Rsnn": "rsnn",
    "spike_grid": "spikes",
    "TauEstimator": "estimators",
    "load_forecaster": "tracking.forecasters",
    "sampled": "tracking.sampling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
