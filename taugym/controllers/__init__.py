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
from taugym.controllers.sense_act import SenseAct
from taugym.core.policy import Policy

__all__ = [
    "CONTROLLERS",
    "Profile",
    "Random",
    "SenseAct",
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
    "sense-act": SenseAct,
    "tau-rows": TauRows,
    "straight": Straight,
    "random": Random,
}
