"""Runs a policy on a real or recorded rig."""

import contextlib
import itertools
import statistics
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from taugym.api.policies import load_policy
from taugym.core.arrays import Array
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.envs import REAL_IDS
from taugym.envs.adapters import batch_type
from taugym.envs.real import RealBatch
from taugym.evaluation.rollouts import decision_time, drive
from taugym.evaluation.storage import write_csv
from taugym.hardware.rig import Finding

_PARTS = {2: ("speed", "turn_rate"), 4: ("vx", "vy", "vz", "grasp")}


def _open(env_id: str, options: dict[str, Any]) -> "contextlib.closing[RealBatch]":
    if not issubclass(kind := batch_type(env_id), RealBatch):
        raise UsageError(f"{env_id} is simulated: use `taugym run`, or {' or '.join(REAL_IDS)}.")
    return contextlib.closing(kind(1, **options))


def check(env_id: str, options: dict[str, Any]) -> list[Finding]:
    with _open(env_id, options) as batch:
        return batch.check()


class _Status:
    def __init__(self) -> None:
        self._times, self._latencies = deque[float](maxlen=40), deque[float](maxlen=10_000)
        self.steps, self.line = 0, "No step was made."

    def add(self, outcome: Array) -> None:
        self.steps += 1
        self._times.append(time.monotonic())
        self._latencies.append(float(outcome["latency"]))
        rate = (len(self._times) - 1) / max(self._times[-1] - self._times[0], 1e-9)
        verb = "sent" if outcome["sent"] else f"would send ({outcome['stopped_by'] or 'replay'})"
        self.line = (
            f"{verb} {' '.join(f'{part:+.2f}' for part in outcome['command'])} | {rate:.0f} Hz | "
            f"latency {1e3 * self._latencies[-1]:.1f} ms | dropped {outcome['dropped']}"
        )

    def summary(self, dropped: int) -> str:
        waited = 1e3 * statistics.median(self._latencies or [0])
        latency = f", median latency {waited:.1f} ms" if waited else ""
        return f"{self.steps} steps{latency}, {dropped} dropped"


def run(
    env_id: str,
    policy: Any,
    episodes: int,
    seconds: float | None,
    out: Path | None,
    options: dict[str, Any],
) -> tuple[str, bool]:
    """Returns a line on how it went, and whether it ended by an emergency stop."""
    status, ending, problem = _Status(), "", list[BaseException]()

    def steps() -> Iterator[dict[str, Any]]:
        nonlocal ending
        started = None
        for episode in range(episodes):
            for _, (outcome,) in itertools.islice(
                drive(batch, fitted, np.zeros(1, np.int64)), 1, None
            ):
                status.add(outcome)
                advance(1, status.line)
                parts = zip(
                    _PARTS[len(outcome["command"])], outcome["command"].tolist(), strict=True
                )
                yield {
                    "episode": episode,
                    "step": status.steps,
                    **dict(parts),
                    "sent": bool(outcome["sent"]),
                }
                started = started or time.monotonic()
                ending = next(
                    (v for k, v in batch.scorecard.endings.items() if outcome[k]), "Stopped"
                )
                if outcome["emergency_stop"] or time.monotonic() - started > (seconds or np.inf):
                    return

    def kept() -> Iterator[dict[str, Any]]:
        try:
            yield from steps()
        except BaseException as error:  # the table so far is still written
            problem.append(error)
        batch.halt("finished")

    with _open(env_id, options) as batch, progress_bar("Driving", None) as advance:
        fitted = load_policy(policy or batch.usual_policies[0], batch)
        blank = {
            key: np.zeros_like(value) for key, value in batch.observation_space.sample().items()
        }
        decision_time(fitted, blank, 1)  # a policy that cannot run fails before anything moves
        if out:
            write_csv(out, kept())
        else:
            deque(kept(), 0)
        if problem:
            raise problem[0]
        latched = bool(batch.rig.interlock and batch.rig.interlock.latched)
        return f"{ending}: {status.summary(batch.rig.dropped)}. Last: {status.line}", latched
