"""`EventCorridor-v0` and `EventVineyard-v0`."""

from pydantic import Field

from taugym.envs.corridor import Corridor, CorridorEnv, CorridorOptions, CorridorVectorEnv
from taugym.envs.options import FILLS_THE_GRID, PerceptionName
from taugym.envs.vineyard import Vineyard, VineyardEnv, VineyardOptions, VineyardVectorEnv


class EventCorridorOptions(CorridorOptions):
    perception: PerceptionName = Field("events", description=FILLS_THE_GRID)


class EventCorridor(Corridor):
    options_type = EventCorridorOptions
    usual_policies = "tau-balancing", "ppo-memory", "straight"


class EventCorridorEnv(CorridorEnv):
    """`TTTCorridor-v0`, seen with an event camera.

    ## Spaces
    As in `TTTCorridor-v0`, with `memory` (60, 80, C) uint8. A network estimates the τ grid from it.

    ## Reward
    As in `TTTCorridor-v0`.

    ## Start
    As in `TTTCorridor-v0`. No event has come yet, so the memory is empty and the grid unknown.

    ## End
    As in `TTTCorridor-v0`.

    ## Arguments
    The fields of `EventCorridorOptions`, which `taugym list` prints.
    """

    batch_type = EventCorridor


class EventCorridorVectorEnv(CorridorVectorEnv):
    batch_type = EventCorridor


class EventVineyardOptions(VineyardOptions):
    perception: PerceptionName = Field("events", description=FILLS_THE_GRID)


class EventVineyard(Vineyard):
    options_type = EventVineyardOptions
    usual_policies = "tau-rows", "ppo", "straight"


class EventVineyardEnv(VineyardEnv):
    """`TTTVineyard-v0`, seen with an event camera.

    ## Spaces
    As in `EventCorridor-v0`.

    ## Reward
    As in `TTTVineyard-v0`.

    ## Start
    As in `TTTVineyard-v0`. No event has come yet, so the memory is empty and the grid unknown.

    ## End
    As in `TTTVineyard-v0`.

    ## Arguments
    The fields of `EventVineyardOptions`, which `taugym list` prints.
    """

    batch_type = EventVineyard


class EventVineyardVectorEnv(VineyardVectorEnv):
    batch_type = EventVineyard
