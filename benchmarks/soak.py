"""`make soak` runs every environment for long, and fails on a NaN or on growing memory."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.timing import Row, report
from taugym.core.progress import progress_bar
from taugym.envs import SIMULATED_IDS

STEPS, SECONDS, MOST_GROWTH_MB = 1_000_000, 600, 8
_FRAMES = {"perception": "mobilenettt", "observe": ["image", "depth"], "randomize": True}
_EVENTS = {"preset": "noisy", "observe": ["spikes"], "randomize": True}
FASTEST = {"Handover-v0": {"tracker": "ideal"}}
SLOWEST = {
    "TTTCorridor-v0": _FRAMES | {"layout": ["crowd", "field"], "control": "turn+speed"},
    "TTTVineyard-v0": _FRAMES,
    "EventCorridor-v0": _EVENTS | {"layout": "crowd"},
    "EventVineyard-v0": _EVENTS,
    "Handover-v0": {"preset": "noisy", "memory": "mesa"},
}


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def soak(case):
    """The first half warms up; growth is the rise of the median over the second half's quarters."""
    env_id, slow = case
    options = SLOWEST[env_id] | {"physics": "bullet"} if slow else FASTEST.get(env_id)
    options = {"perception": "geometric"} if options is None else options
    envs = gym.make_vec(env_id, 1 if slow else 64, threads=1, **options)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    steps = episodes = bad = 0
    started, sizes = time.monotonic(), [[] for _ in range(8)]
    while (share := (time.monotonic() - started) / SECONDS if slow else steps / STEPS) < 1:
        actions = envs.action_space.sample()
        actions[:, 3:] *= 0.52  # or every handover would end in a grasp at once
        observation, reward, terminated, truncated, _ = envs.step(actions)
        bad += sum(not np.isfinite(each).all() for each in (reward, *observation.values()))
        steps, episodes = steps + envs.num_envs, episodes + int((terminated | truncated).sum())
        if steps // envs.num_envs % 20 == 0:
            sizes[int(share * 8)].append(resident_mb())
    envs.close()
    growth = np.median(sizes[-1]) - np.median(sizes[4])
    work = f"{env_id}, {'slowest' if slow else 'fastest'}: {steps:,} steps, {episodes:,} episodes"
    target, met = f"0, ≤ {MOST_GROWTH_MB} MB", bool(not bad and growth <= MOST_GROWTH_MB)
    return Row(work, f"{bad} NaN, {growth:+.1f} MB", target=target, met=met)


if __name__ == "__main__":
    cases, rows = [(env_id, slow) for slow in (True, False) for env_id in SIMULATED_IDS], []
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(len(SIMULATED_IDS), spawn, max_tasks_per_child=1) as pool,
        progress_bar("Soaking", len(cases)) as advance,
    ):
        for row in pool.map(soak, cases):
            rows.append(row)
            advance()
    report(rows)
