"""Analytic policies."""

from collections.abc import Callable

from taugym.controllers.floors import Random, Straight
from taugym.controllers.laws import (
    SingleWall,
    SteeringLaw,
    TauBalancing,
    TauBalancingFixed,
    TauSwitching,
)
from taugym.controllers.regions import Profile
from taugym.controllers.rows import TauRows
from taugym.core.policy import Policy

__all__ = [
    "CONTROLLERS",
    "Profile",
    "Random",
    "SingleWall",
    "SteeringLaw",
    "Straight",
    "TauBalancing",
    "TauBalancingFixed",
    "TauRows",
    "TauSwitching",
]

CONTROLLERS: dict[str, Callable[..., Policy]] = {
    "tau-balancing": TauBalancing,
    "tau-balancing-fixed": TauBalancingFixed,
    "single-wall": SingleWall,
    "tau-switching": TauSwitching,
    "tau-rows": TauRows,
    "straight": Straight,
    "random": Random,
}
