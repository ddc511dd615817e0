"""Stable-Baselines3 agents. Running an exported one needs only the base install."""

from typing import TYPE_CHECKING, Any

from taugym.core.errors import import_extra

if TYPE_CHECKING:
    from taugym.agents.export import export_agent
    from taugym.agents.network import GridFeatures
    from taugym.agents.seeds import train_seeds
    from taugym.agents.training import resume, train
    from taugym.agents.vec_env import make_vec_env

__all__ = ["GridFeatures", "export_agent", "make_vec_env", "resume", "train", "train_seeds"]

_HOMES = {
    "GridFeatures": "network",
    "export_agent": "export",
    "make_vec_env": "vec_env",
    "resume": "training",
    "train": "training",
    "train_seeds": "seeds",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_extra(f"{__name__}.{_HOMES[name]}", "train"), name)
