"""Gymnasium environments for robots that steer by time-to-transit.

Importing this registers the environment ids. Everything else loads on first use.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from taugym.envs import ENV_IDS

if TYPE_CHECKING:
    from taugym import agents, controllers, events, perception, testing, wrappers
    from taugym.api import Results, compare, load_policy, load_results
    from taugym.api.registration import register
    from taugym.api.scoring import evaluate_perception
    from taugym.api.tuning import tune
    from taugym.robots.wheeled import Robot
    from taugym.tasks.metrics import Metric
    from taugym.tasks.task import Task

# ONNX Runtime reads this as it loads. Otherwise it stores a device id and reports to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "ENV_IDS",
    "Metric",
    "Results",
    "Robot",
    "Task",
    "agents",
    "compare",
    "controllers",
    "evaluate_perception",
    "events",
    "load_policy",
    "load_results",
    "perception",
    "register",
    "testing",
    "tune",
    "wrappers",
]
_HOMES = dict.fromkeys(["Results", "compare", "load_policy", "load_results"], "api") | {
    "Metric": "tasks.metrics",
    "Robot": "robots.wheeled",
    "Task": "tasks.task",
    "evaluate_perception": "api.scoring",
    "register": "api.registration",
    "tune": "api.tuning",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"taugym.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"taugym.{name}")
    raise AttributeError(f"module 'taugym' has no attribute {name!r}")
