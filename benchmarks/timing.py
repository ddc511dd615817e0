"""What the benchmarks share: a clock, a row of the table, and poses to look from."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

import taugym

RELEASE, ROOT = "1ddbeaf", Path(__file__).parents[1]
SEEDS = range(500, 506)  # worlds that no setting was tuned on


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def versus(work, ours, peer_name, peer, target=None):
    """A row for two rates, each in calls a second."""
    ratio = ours / peer
    figures = f"{ours:,.0f}/s", f"{peer_name} {peer:,.1f}/s", f"{ratio:.{1 + (ratio < 3)}f}×"
    return Row(work, *figures, *((f"≥ {target}×", bool(ratio >= target)) if target else ()))


def at_most(work, value, unit, limit):
    return Row(
        work,
        f"{float(f'{value:.3g}'):g} {unit}",
        target=f"≤ {limit} {unit}",
        met=bool(value <= limit),
    )


def at_least(work, value, unit, least=None):
    figure = (
        f"{value:,.0f}{unit}" if value >= 100 or isinstance(value, int) else f"{value:.1f}{unit}"
    )
    return Row(
        work, figure, target=f"≥ {least:,}" if least else "", met=least and bool(value >= least)
    )


def rows_of(group):
    return list(group())


def report(rows):
    """Prints a Markdown table, and exits non-zero if a target is missed."""
    print("| Work | taugym | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for *cells, target, met in rows:
        print("|", " | ".join([*cells, f"{target}, missed" if met is False else target]), "|")
    sys.exit(any(row.met is False for row in rows))


def rate(call, arguments=((),), seconds=1.0):
    """Calls a second: the median of five spells, each a whole number of passes over `arguments`."""
    call(*arguments[0])
    rates = []
    for _ in range(5):
        calls, started = 0, time.perf_counter()
        while (spent := time.perf_counter() - started) < seconds / 5:
            for each in arguments:
                call(*each)
            calls += len(arguments)
        rates.append(calls / spent)
    return statistics.median(rates)


@contextlib.contextmanager
def one_core():
    """Threads that start inside the block are held to that core too."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def release_tree():
    """A folder with the last release's files."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        yield folder


def in_new_process(*arguments, **environment):
    """Seconds that a new Python takes, and what it prints."""
    started = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, check=True
    )
    return time.perf_counter() - started, finished.stdout.decode()


def tour(env_id, seed, count=8, **options):
    """An environment in that seed's world, and poses from a drive through it."""
    env = gym.make(env_id, threads=1, **options)
    policy, poses = taugym.load_policy("ppo", env), []
    observation, info = env.reset(seed=seed)
    ended = False
    while not ended:
        poses.append(info["pose"].tolist())
        observation, _, terminated, truncated, info = env.step(policy.predict(observation)[0])
        ended = terminated or truncated
    return env, poses[:: -(-len(poses) // count)]
