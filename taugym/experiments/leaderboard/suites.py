"""What the leaderboard runs."""

import itertools
from typing import Any, NamedTuple

CORRIDOR, VINEYARD = "TTTCorridor-v0", "TTTVineyard-v0"
EVENTS, HANDOVER = "EventCorridor-v0", "Handover-v0"
WAREHOUSE, BARN = "warehouse", "barn"  # the columns whose worlds the user brings
HARD, QUICK, SLOW = 100, 200, 30  # seeds: on the hard courses; where a step is cheap; and where not

_BEST = "tau-gap", "ppo"
_LEADING = *_BEST, "tau-balancing"
_PUBLISHED = "tau-balancing-fixed", "sense-act"
_STEERING = *_LEADING, *_PUBLISHED, "tau-switching", "single-wall", "tau-rows", "straight"
_SEEN = ["mobilenettt", "flow-derotated", "events"]


class Column(NamedTuple):
    name: str
    env_id: str
    options: dict[str, Any]


class Suite(NamedTuple):
    """One section of the page, with a cell for each policy in each column."""

    name: str
    title: str
    policies: tuple[str, ...]
    seeds: int
    columns: list[Column]
    method: str  # in words
    axis: str = ""  # the option over which it is drawn as curves, in place of a table
    leads: bool = False  # whether it is in the first picture, and also shows SPL and time


def _suite(name: str, title: str, policies: tuple[str, ...], seeds: int, **given: Any) -> Suite:
    """In the corridor, unless `env_id` is given. An option with a list of values is swept."""
    env_id = given.pop("env_id", CORRIDOR)
    sweep = {option: value for option, value in given.items() if isinstance(value, list)}
    columns = [
        Column("/".join(map(str, each)), env_id, given | dict(zip(sweep, each, strict=True)))
        for each in itertools.product(*sweep.values())
    ]
    fixed = (f", {option}={value}" for option, value in given.items() if option not in sweep)
    method = f"`{env_id}`{''.join(fixed)}."
    return Suite(name, title, policies, seeds, columns, method, name if name in sweep else "")


def _hard(name: str, title: str, policies: tuple[str, ...], method: str, **given: Any) -> Suite:
    driving = {"control": "turn+speed", **given}
    layouts = dict.fromkeys(["doorways", "dead_ends", "rush"], CORRIDOR) | {"headland": VINEYARD}
    columns = [Column(each, env, driving | {"layout": each}) for each, env in layouts.items()]
    columns.append(Column(WAREHOUSE, CORRIDOR, driving))
    columns.append(Column(BARN, CORRIDOR, {"speed": 2, "physics": "bullet", **given}))
    return Suite(name, title, policies, HARD, columns, method, leads=True)


_MIXED = {"layout": "mixed"}
_ROBUST = {"layout": "mixed", "perception": _SEEN}
SUITES = [
    _hard(
        "true-grid",
        "Hard courses, from the true grid",
        (*_LEADING, "tau-rows", "dwa"),
        "**The true grid is a depth sensor.** Each of its 20×10 cells is the simulator's exact "
        "depth divided by the speed, so this table tests control, and says nothing of vision. "
        "`dwa` reads a 270° lidar in its place.",
    ),
    _hard(
        "camera",
        "Hard courses, from one camera",
        _BEST,
        "The grid is estimated from one camera's frames and the odometry, by `perception=fused`.",
        perception="fused",
    ),
    _suite(
        "corridors",
        "Corridors, on the true grid",
        _STEERING,
        QUICK,
        layout=["L", "U", "clutter", "single_wall", "crowd"],
    ),
    _suite(
        "turn-and-speed",
        "With control of the speed",
        (*_LEADING, "dwa"),
        QUICK,
        control="turn+speed",
        layout=["crowd", "field"],
    ),
    _suite(
        "vineyards",
        "Vineyards, on the true grid",
        (*_LEADING, "tau-rows"),
        QUICK,
        env_id=VINEYARD,
        layout=["curved", "gaps", "sparse"],
    ),
    _suite(
        "perceptions",
        "Perception",
        _LEADING + _PUBLISHED,
        SLOW,
        perception=["flow", *_SEEN],
        **_MIXED,
    ),
    _suite(
        "direct",
        "Events without a τ grid",
        ("ppo-memory", "rsnn"),
        SLOW,
        env_id=EVENTS,
        layout=["mixed"],
    ),
    _suite("wheels", "Physics", _LEADING, SLOW, physics=["kinematic", "bullet"], **_MIXED),
    _suite(
        "handovers",
        "Handovers",
        ("intercept", "reactive", "ppo"),
        SLOW,
        env_id=HANDOVER,
        tracker=["ideal", "events"],
        physics=["kinematic", "bullet"],
    ),
    _suite("speed", "Speed, m/s", _LEADING, QUICK, speed=[0.5, 1, 1.5, 2], **_MIXED),
    _suite("delay", "Delay, s", _LEADING, QUICK, delay=[0, 0.1, 0.3, 0.5], **_MIXED),
    _suite("light", "Light", ("ppo",), SLOW, light=[0.1, 1, 3], **_ROBUST),
    _suite("texture", "Texture", ("ppo",), SLOW, texture=["rich", "sparse", "plain"], **_ROBUST),
]
