"""`TTTVineyard-v0`."""

from typing import ClassVar

from taugym.envs.adapters import SingleEnv, init_with
from taugym.envs.navigation import Navigation
from taugym.envs.navigation_options import NavigationOptions
from taugym.envs.vector import NativeVectorEnv
from taugym.sim.worlds.families import VINEYARDS


class VineyardOptions(NavigationOptions):
    family = VINEYARDS
    REGISTRIES: ClassVar = NavigationOptions.REGISTRIES | {"layout": VINEYARDS.registry}


class Vineyard(Navigation):
    options_type = VineyardOptions
    usual_policies: ClassVar[tuple[str, ...]] = "tau-rows", "tau-balancing", "ppo", "straight"
    event_policies = "tau-rows", "ppo", "straight"


class VineyardEnv(SingleEnv):
    """Drive a Jackal to the end of the lane between two rows of vines.

    ## Spaces
    As in `TTTCorridor-v0`. The sky has confidence 0, and the canopy is seen through.

    ## Reward
    As in `TTTCorridor-v0`. Trunks and posts count for clearance, and leaves do not.

    ## Start
    At cruise speed, up to 0.5 m off centre and 0.1 to 0.3 rad off heading, or at
    `options={"pose": [x, y, heading]}`.

    ## End
    Terminated at the goal, on contact with a trunk or post, or when the robot's centre crosses
    either row. Truncated after twice the time that the course needs, plus 10 s. `headland` leads
    round into the next lane, and gives half as long again.

    ## Arguments
    `help(VineyardEnv)` and `taugym list` give each option with its default.
    """

    batch_type = Vineyard

    @init_with(VineyardOptions)
    def __init__(self) -> None: ...


class VineyardVectorEnv(NativeVectorEnv):
    batch_type = Vineyard
