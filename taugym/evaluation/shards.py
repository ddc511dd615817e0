"""The pieces that a comparison is cut into."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray
from taugym.core.policy import Policy
from taugym.envs.batch import BatchedEnv
from taugym.envs.sources import EnvSource
from taugym.evaluation.rollouts import decision_time, first_row, measure

# Policies are made for each setting, since options such as the field of view can change them.
PolicyMaker = Callable[[BatchedEnv], Policy]


class Shard(NamedTuple):
    """Some seeds of one trial. They are the same however the work is shared, and so are results."""

    title: str
    source: EnvSource
    options: dict[str, Any]
    make: PolicyMaker
    seeds: IntArray
    timed: bool
    traced: bool
    recorded: bool = False  # whether to keep every step


class Measured(NamedTuple):
    episodes: Array
    decision_time: float
    paths: list[FloatArray]
    trajectories: list[Array] | None = None


def _first_sight(batch: BatchedEnv, seed: IntArray) -> Any:
    only, space = batch.everyone[:1], batch.action_space
    batch.reset(only, seed)
    for _ in range(5):  # some perceptions show nothing at first
        observation, [outcome] = batch.observe(only)
        if outcome["terminated"] or outcome["truncated"]:
            break
        batch.act(only, batch.checked(np.zeros(space.shape) + getattr(space, "start", 0), ()))
    return first_row(observation)


def run_shard(shard: Shard, on_finished: Callable[[int], None] = lambda _: None) -> Measured:
    # Separate environments take turns, since they may share one object of the user's.
    seeds, count = shard.seeds, len(shard.seeds) if shard.source.is_native else 1
    kept: list[Array] | None = [] if shard.recorded else None
    try:
        with contextlib.closing(shard.source(count, **shard.options)) as batch:
            policy = shard.make(batch)
            size = count if getattr(policy, "batched", False) else 1
            turns = seeds.reshape(-1, size)
            found = [measure(batch, policy, some, on_finished, kept) for some in turns]
            waited = decision_time(policy, _first_sight(batch, seeds[:1])) if shard.timed else 0.0
    except Exception as error:
        error.add_note(f"This happened while running {shard.title}.")
        raise
    paths = [path for _, driven in found for path in driven] if shard.traced else []
    return Measured(np.concatenate([episodes for episodes, _ in found]), waited, paths, kept)
