"""`TTTCorridor-v0`."""

from typing import ClassVar, cast

from taugym.core.arrays import IntArray
from taugym.envs.adapters import SingleEnv, init_with
from taugym.envs.navigation import Navigation
from taugym.envs.navigation_options import NavigationOptions
from taugym.envs.vector import NativeVectorEnv
from taugym.sim.worlds.families import CORRIDORS


class CorridorOptions(NavigationOptions):
    family = CORRIDORS
    REGISTRIES: ClassVar = NavigationOptions.REGISTRIES | {"layout": CORRIDORS.registry}


class Corridor(Navigation):
    options_type = CorridorOptions
    usual_policies: ClassVar[tuple[str, ...]] = (
        "tau-balancing",
        "tau-balancing-fixed",
        "tau-switching",
        "tau-gap",
        "ppo",
        "straight",
    )
    hard_layouts = ("doorways",)
    event_policies = "tau-balancing", "ppo-memory", "straight"
    member_methods = ("person_boxes",)

    def person_boxes(self, index: int) -> IntArray:
        return self.rig.person_boxes(index)


class CorridorEnv(SingleEnv):
    """Drive a Jackal to the end of a corridor, steering by time-to-transit.

    ## Spaces
    The observation holds `ttt` and `confidence` (10, 20), `velocity` (2,), `dt` (1,) and whatever
    `observe` names. The action, in [-1, 1], is a turn rate of up to 1.5 rad/s, positive left.
    `control="turn+speed"` adds a share of `speed` to the action, and the key `goal` (2,).

    ## Reward
    Metres of progress, less small costs for coming within 0.4 m of anything and for changing the
    turn rate; 5 for arriving and -10 for failing. `info` has each term.

    ## Start
    Up to 0.5 m off centre and 0.1 to 0.3 rad off heading (less in a narrow corridor), or at
    `options={"pose": [x, y, heading]}`. At cruise speed, or at rest under `turn+speed`.

    ## End
    Terminated at the goal, on contact, or 3 m from the wall of `single_wall`. Truncated after
    twice the time that the course needs, plus 10 s; in `dead_ends`, after double that.

    ## Arguments
    `help(CorridorEnv)` and `taugym list` give each option with its default.
    """

    batch_type = Corridor

    @init_with(CorridorOptions)
    def __init__(self) -> None: ...

    def person_boxes(self) -> IntArray:
        """Ground truth for the latest image: (left, top, right, bottom) round each visible person.

        Right and bottom are one past the last pixel, so `image[top:bottom, left:right]` is the box.
        """
        return cast(Corridor, self.batch).person_boxes(0)


class CorridorVectorEnv(NativeVectorEnv):
    batch_type = Corridor
