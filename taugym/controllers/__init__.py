"""Analytic policies."""

from collections.abc import Callable

from taugym.controllers.baselines import Random, Still, Straight
from taugym.controllers.dwa import Dwa
from taugym.controllers.fitting import Search
from taugym.controllers.gap import TauGap
from taugym.controllers.laws import (
    SingleWall,
    SteeringLaw,
    TauBalancing,
    TauBalancingFixed,
    TauSwitching,
)
from taugym.controllers.reaching import Intercept, Reactive
from taugym.controllers.regions import Profile
from taugym.controllers.rows import TauRows
from taugym.controllers.sense_act import SenseAct
from taugym.core.policy import Policy

__all__ = [
    "CONTROLLERS",
    "Dwa",
    "Intercept",
    "Profile",
    "Random",
    "Reactive",
    "Search",
    "SenseAct",
    "SingleWall",
    "SteeringLaw",
    "Still",
    "Straight",
    "TauBalancing",
    "TauBalancingFixed",
    "TauGap",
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
    "tau-gap": TauGap,
    "dwa": Dwa,
    "straight": Straight,
    "reactive": Reactive,
    "intercept": Intercept,
    "still": Still,
    "random": Random,
}
