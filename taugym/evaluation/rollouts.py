"""Drives a policy through seeded episodes and measures each one."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import Array, BoolArray, FloatArray, IntArray, Observation, record_type
from taugym.core.errors import UsageError
from taugym.core.policy import Policy
from taugym.core.robot import CONTROL_PERIOD
from taugym.envs.batch import Batch

EPISODE = record_type(
    seed=np.int64,
    success=np.bool_,
    collision=np.bool_,
    off_course=np.bool_,
    timeout=np.bool_,
    seconds=np.float64,
    progress=np.float64,
    min_clearance=np.float64,  # metres
    centring_error=np.float64,  # root mean square distance from the route, in metres
    steering_change=np.float64,  # root mean square rate of change of the turn rate, in rad/s²
    reward=np.float64,
)
_PATH_STRIDE = 4  # steps between the points of a recorded path


def _predict(
    policy: Policy, observation: Observation, state: Any, starts: BoolArray, batch: Batch
) -> tuple[Array, Any]:
    batched = getattr(policy, "batched", False)
    given = observation if batched else {key: value[0] for key, value in observation.items()}
    answer = policy.predict(given, state=state, episode_start=starts, deterministic=True)
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise UsageError(f"predict must return (action, state), not {answer!r:.60}.")
    return batch.checked(answer[0], (len(starts),) if batched else ()), answer[1]


def drive(batch: Batch, policy: Policy, seeds: IntArray) -> Iterator[tuple[IntArray, Array]]:
    """One episode for each seed. Yields the members still running, and their outcomes."""
    running = batch.everyone[: len(seeds)]
    batch.reset(running, seeds)
    observation, outcomes = batch.observe(running)
    yield running, outcomes
    # A policy's state is opaque, so its batch keeps its size while episodes end.
    state, starts = None, np.ones(len(seeds), bool)
    while len(running):
        actions, state = _predict(policy, observation, state, starts, batch)
        starts = np.zeros(len(seeds), bool)
        batch.act(running, actions[running])
        latest, outcomes = batch.observe(running)
        if len(running) == len(seeds):
            observation = latest
        else:
            for key, value in latest.items():
                observation[key][running] = value
        yield running, outcomes
        running = running[~(outcomes["terminated"] | outcomes["truncated"])]


def measure(
    batch: Batch, policy: Policy, seeds: IntArray, on_finished: Callable[[int], None]
) -> tuple[Array, list[FloatArray]]:
    """An EPISODE and a path for each seed."""
    steps = drive(batch, policy, seeds)
    last = next(steps)[1].copy()
    counts, offsets, changes, rewards = np.zeros((4, len(seeds)))
    least, points = last["clearance"].copy(), [last["pose"][:, :2].astype(np.float32)]
    for step, (running, outcomes) in enumerate(steps, 1):
        rows = slice(None) if len(running) == len(seeds) else running
        counts[rows] = step
        offsets[rows] += outcomes["offset"] ** 2
        changes[rows] += (outcomes["turn_rate"] - last["turn_rate"][rows]) ** 2
        rewards[rows] += outcomes["reward"]
        least[rows] = np.minimum(least[rows], outcomes["clearance"])
        last.view(f"V{last.itemsize}")[rows] = outcomes.view(f"V{last.itemsize}")  # a plain copy
        if step % _PATH_STRIDE == 0:
            points.append(last["pose"][:, :2].astype(np.float32))
        if ended := np.count_nonzero(outcomes["terminated"] | outcomes["truncated"]):
            on_finished(int(ended))

    episodes = np.zeros(len(seeds), EPISODE)
    for name in ("seed", "collision", "off_course", "progress"):
        episodes[name] = last[name]
    episodes["success"], episodes["timeout"] = last["is_success"], last["truncated"]
    episodes["seconds"], episodes["min_clearance"] = counts * CONTROL_PERIOD, least
    episodes["centring_error"], episodes["reward"] = np.sqrt(offsets / counts), rewards
    episodes["steering_change"] = np.sqrt(changes / counts) / CONTROL_PERIOD
    paths = np.stack([*points, last["pose"][:, :2].astype(np.float32)], axis=1)
    lengths = counts.astype(int) // _PATH_STRIDE + 2
    return episodes, [path[:length].copy() for path, length in zip(paths, lengths, strict=True)]


def decision_time(batch: Batch, policy: Policy, seed: int, repeats: int = 25) -> float:
    """Median seconds to answer one observation, which is what a robot would wait."""
    first = batch.everyone[:1]
    batch.reset(first, np.array([seed]))
    observation = {key: value[0] for key, value in batch.observe(first)[0].items()}
    state, times = None, []
    for repeat in range(repeats):
        starts, started = np.array([repeat == 0]), time.perf_counter()
        _, state = policy.predict(
            observation, state=state, episode_start=starts, deterministic=True
        )
        times.append(time.perf_counter() - started)
    return float(np.median(times))
