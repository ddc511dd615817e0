"""Every handover policy and forecaster on the event tracker, across command delays."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from taugym.api import load_policy
from taugym.core.arrays import Array, IntArray
from taugym.core.progress import progress_bar
from taugym.core.rig import Reading
from taugym.envs.handover import Handover
from taugym.evaluation.rollouts import measure
from taugym.evaluation.storage import write_csv
from taugym.evaluation.trial import Trial
from taugym.experiments import Rows
from taugym.learning.tracks.simulated import Tracked, watch
from taugym.perception.tracking.forecasters import PUBLISHED
from taugym.sim.handover.rig import SUBSTEPS

_DELAYS = 0.0, 0.1, 0.2, 0.3
_DRIVERS = [
    ("reactive", "none"),
    *(("intercept", f) for f in ("lstm-3d", *PUBLISHED)),
    ("ppo", "lstm-3d"),
]


class _Remembered:
    """The eye does not see the arm, so one run of the tracker serves every policy."""

    def __init__(self, batch: Handover, by_seed: dict[int, Tracked]) -> None:
        self._batch, self._by_seed = batch, by_seed

    def fixes(self, ids: IntArray, reading: Reading) -> Iterator[tuple[slice, Array]]:
        steps = self._batch.rig.robots["steps"][ids].tolist()
        for row, (seed, step) in enumerate(
            zip(self._batch.seeds[ids].tolist(), steps, strict=True)
        ):
            fixes = self._by_seed[seed].fixes[: step * SUBSTEPS]
            yield slice(row, row + 1), fixes[None, -SUBSTEPS:]


def replayed_trial(by_seed: dict[int, Tracked], policy: Any, **options: Any) -> Trial:
    """What `compare` finds with `tracker="events"`, from the fixes that `watch` gave."""
    with contextlib.closing(Handover(min(len(by_seed), 50), tracker="ideal", **options)) as batch:
        batch.perception.tracker, fitted = _Remembered(batch, by_seed), load_policy(policy, batch)
        groups = np.array_split(np.array([*by_seed]), -(-len(by_seed) // batch.count))
        parts = [measure(batch, fitted, seeds, lambda _: None)[0] for seeds in groups]
    return Trial(str(policy), options, np.concatenate(parts), 0.0, batch.metrics)


def tracker_scores(runs: Sequence[Tracked]) -> dict[str, float]:
    """It is locked while it is confident, and its centre is within half a radius of the truth."""
    fixes, truth = (np.concatenate(part) for part in zip(*runs, strict=True))
    apart = np.hypot(fixes["x"] - truth[:, 0], fixes["y"] - truth[:, 1])
    return {
        "median centre error, px": float(np.median(apart)),
        "95th percentile, px": float(np.percentile(apart, 95)),
        "median radius error, px": float(np.median(np.abs(fixes["radius"] - truth[:, 2]))),
        "locked": float(np.mean((fixes["confidence"] > 0) & (apart < truth[:, 2] / 2))),
    }


def _draw(rows: Rows, folder: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("success", "time_to_grasp"), strict=True):
        for index, (policy, forecaster) in enumerate(_DRIVERS):
            values: Any = [row[name] for row in rows[index * len(_DELAYS) :][: len(_DELAYS)]]
            axes.plot(np.multiply(_DELAYS, 1000), values, "o-", label=f"{policy}, {forecaster}")
        axes.set(xlabel="command delay, ms", ylabel=name.replace("_", " "))
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(folder / "figure.png", dpi=90)


def across_delays(folder: Path, seeds: int = 200) -> Rows:
    by_seed = dict(enumerate(watch(range(seeds), preset="noisy")))
    write_csv(folder / "tracker.csv", [tracker_scores([*by_seed.values()])])
    cases = [(*driver, delay, "kinematic") for driver in _DRIVERS for delay in _DELAYS]
    cases += [(policy, "lstm-3d", 0.1, "bullet") for policy in ("intercept", "ppo")]
    cases += [(policy, "none", 0.1, "kinematic") for policy in ("still", "random")]
    rows: Rows = []
    with progress_bar("Grasping", len(cases)) as advance:
        for policy, *values in cases:
            options = dict(zip(("forecaster", "delay", "physics"), values, strict=True))
            trial = replayed_trial(by_seed, policy, **options)
            names = "success", "false_grasp", "collision", "time_to_grasp"
            rows.append({"policy": policy, **options, **{name: trial.mean(name) for name in names}})
            advance()
    _draw(rows, folder)
    return rows
