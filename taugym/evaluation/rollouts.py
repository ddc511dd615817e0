"""Drives a policy through seeded episodes and measures each one."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from taugym.core.arrays import Array, BoolArray, FloatArray, IntArray, Observation, extended
from taugym.core.components import blame
from taugym.core.errors import UsageError
from taugym.core.policy import Policy
from taugym.envs.batch import BatchedEnv
from taugym.envs.wrapped import map_leaves
from taugym.jit.threads import spread_rows

_PATH_STRIDE = 4  # steps between the points of a recorded path
_EXTREMES = {"least": np.minimum, "most": np.maximum}


def first_row(observation: Any) -> Any:
    return map_leaves(lambda rows: rows[0], observation)


def _predict(
    policy: Policy, observation: Any, state: Any, starts: BoolArray, batch: BatchedEnv
) -> tuple[Array, Any]:
    batched = getattr(policy, "batched", False)
    given = observation if batched else first_row(observation)
    answer = policy.predict(given, state=state, episode_start=starts, deterministic=True)
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise UsageError(f"predict must return (action, state), not {answer!r:.60}.")
    return batch.checked(np.atleast_1d(answer[0]), (len(starts),) if batched else ()), answer[1]


def try_once(policy: Policy, observation: Any, batch: BatchedEnv) -> None:
    """Raises what the policy would at its first step, on the observation of a batch of one."""
    _predict(policy, observation, None, np.ones(1, bool), batch)


def drive(
    batch: BatchedEnv, policy: Policy, seeds: IntArray, with_actions: bool = False
) -> Iterator[tuple[IntArray, Array]]:
    """One episode for each seed. Yields the members still running, and their outcomes.

    `with_actions` adds to each outcome the `action` that led to it, which is 0 at the start.
    """
    running = batch.everyone[: len(seeds)]
    batch.reset(running, seeds)
    observation, outcomes = batch.observe(running)
    if with_actions:
        outcomes = extended(outcomes, {"action": np.zeros((len(seeds), *batch.action_space.shape))})
    yield running, outcomes
    # Most policies' state is opaque, so their batch keeps its size while episodes end.
    state, starts, asked = None, np.ones(len(seeds), bool), running
    actions: Array = np.zeros(0)
    while len(running):
        try:
            if len(running) < len(seeds) and getattr(policy, "shrinks", False):
                if state and len(running) < len(asked):
                    state, asked = (state[0][np.isin(asked, running)],), running
                seen = map_leaves(lambda rows, at=running: rows[at], observation)
                actions[running], state = _predict(policy, seen, state, starts[running], batch)
            else:
                actions, state = _predict(policy, observation, state, starts, batch)
        except Exception as error:
            blame(error, "the policy", () if batch.is_real else seeds[running])
            raise
        starts = np.zeros(len(seeds), bool)
        batch.act(running, actions[running])
        latest, outcomes = batch.observe(running)
        if len(running) == len(seeds):
            observation = latest
        else:
            map_leaves(lambda old, new, at=running: old.__setitem__(at, new), observation, latest)
        if with_actions:
            outcomes = extended(outcomes, {"action": actions[running].astype(float)})
        yield running, outcomes
        running = running[~(outcomes["terminated"] | outcomes["truncated"])]


def _trajectories(batch: BatchedEnv, steps: list[tuple[IntArray, Array]]) -> list[Array]:
    """Each member's outcomes, with the `time` of each."""
    members, outcomes = map(np.concatenate, zip(*steps, strict=True))
    outcomes = np.array(outcomes[members.argsort(kind="stable")], steps[0][1].dtype)
    found = []
    for own in np.split(outcomes, np.bincount(members).cumsum()[:-1]):
        lasted = np.broadcast_to(batch.metrics.seconds(own, batch.period), len(own))[1:]
        found.append(extended(own, {"time": np.append(0, lasted.cumsum()).round(9)}))
    return found


def measure(
    batch: BatchedEnv,
    policy: Policy,
    seeds: IntArray,
    on_finished: Callable[[int], None],
    trajectories: list[Array] | None = None,
) -> tuple[Array, list[FloatArray]]:
    """A record of the batch's metrics for each seed, and a path if the task has one.

    Each episode's steps are added to `trajectories`, if that is given.
    """
    steps, metrics = drive(batch, policy, seeds, trajectories is not None), batch.metrics
    if trajectories is not None:
        steps, kept = itertools.tee(steps)
    last, episodes = next(steps)[1].copy(), np.zeros(len(seeds), metrics.episode)
    stepwise = {name: each for name, each in metrics.measures.items() if each.source}
    for name in (name for name, each in stepwise.items() if last[each.source].ndim > 1):
        raise UsageError(f"The metric {name} needs one number at each step, and gets several.")

    def places() -> Array:
        return last[metrics.path][:, :2].astype("f4") if metrics.path else np.zeros((len(seeds), 2))

    counts, points = np.zeros(len(seeds)), [places()]
    totals = {
        name: last[each.source].astype(float) if each.kind in _EXTREMES else np.zeros(len(seeds))
        for name, each in stepwise.items()
        if each.kind not in ("flag", "last")
    }
    for step, (running, outcomes) in enumerate(steps, 1):
        rows = slice(None) if len(running) == len(seeds) else running
        counts[rows], seconds = step, metrics.seconds(outcomes, batch.period)
        episodes["reward"][rows] += outcomes["reward"]
        if metrics.duration:
            episodes["seconds"][rows] += seconds
        for name, total in totals.items():
            source, kind, *_ = metrics.measures[name]
            values = outcomes[source]
            if kind in _EXTREMES:
                total[rows] = _EXTREMES[kind](total[rows], values)
            elif kind == "change":
                total[rows] += (np.subtract(values, last[source][rows], dtype=float) / seconds) ** 2
            else:
                total[rows] += values**2 if kind == "rms" else values
        last.view(f"V{last.itemsize}")[rows] = outcomes.view(f"V{last.itemsize}")  # a plain copy
        if step % _PATH_STRIDE == 0:
            points.append(places())
        if ended := np.count_nonzero(outcomes["terminated"] | outcomes["truncated"]):
            on_finished(int(ended))

    episodes["seed"], episodes["success"] = seeds, last["is_success"]
    if not metrics.duration:
        episodes["seconds"] = counts * batch.period
    for name, (source, kind, *_) in stepwise.items():
        found = totals.get(name, last[source])
        found = found / counts if kind in ("mean", "rms", "change") else found
        episodes[name] = np.sqrt(found) if kind in ("rms", "change") else found
    paths, lengths = np.stack([*points, places()], axis=1), counts.astype(int) // _PATH_STRIDE + 2
    driven = [path[:length].copy() for path, length in zip(paths, lengths, strict=True)]
    intervals = _PATH_STRIDE * episodes["seconds"] / counts

    def review(row: int) -> None:
        for name, value in batch.review(row, last[row], driven[row], intervals[row]).items():
            if name not in stepwise:  # a user's metric may have that name
                episodes[name][row] = value

    if len(stepwise) < len(metrics.measures):
        spread_rows(review, len(driven), batch.review_threads)
    if trajectories is not None:
        trajectories += _trajectories(batch, [*kept])
    return episodes, driven if metrics.path else []


def decision_time(policy: Policy, observation: Observation, repeats: int = 25) -> float:
    """Median seconds to answer one observation, which is what a robot would wait."""
    state, times = None, []
    for repeat in range(repeats):
        starts, started = np.array([repeat == 0]), time.perf_counter()
        _, state = policy.predict(
            observation, state=state, episode_start=starts, deterministic=True
        )
        times.append(time.perf_counter() - started)
    return float(np.median(times))
