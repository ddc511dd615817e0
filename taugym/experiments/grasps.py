"""Every handover policy and forecaster on the event tracker, across command delays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from taugym.api import compare
from taugym.core.progress import progress_bar
from taugym.evaluation.storage import write_csv
from taugym.experiments import Rows
from taugym.learning.tracks.simulated import Tracked, watch
from taugym.perception.tracking.forecasters import PUBLISHED
from taugym.robots.eye import CONFIDENT, EYE

_DELAYS = 0.0, 0.1, 0.2, 0.3
_DRIVERS = [
    ("reactive", "none"),
    *(("intercept", f) for f in ("lstm-3d", *PUBLISHED)),
    ("ppo", "lstm-3d"),
]


def tracker_scores(runs: Sequence[Tracked]) -> dict[str, float]:
    """It is locked while it is confident, and its centre is within half a radius of the truth.

    Only moments at which the whole paddle is within the image count.
    """
    fixes, truth = (np.concatenate(part) for part in zip(*runs, strict=True))
    centers, radii = truth[:, :2], truth[:, 2:]
    shown = ((centers > radii) & (centers + radii < EYE.camera.size)).all(axis=1)
    fixes, truth = fixes[shown], truth[shown]
    apart = np.hypot(fixes["x"] - truth[:, 0], fixes["y"] - truth[:, 1])
    return {
        "median centre error, px": float(np.median(apart)),
        "95th percentile, px": float(np.percentile(apart, 95)),
        "median radius error, px": float(np.median(np.abs(fixes["radius"] - truth[:, 2]))),
        "locked": float(np.mean((fixes["confidence"] >= CONFIDENT) & (apart < truth[:, 2] / 2))),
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
            trial = compare("Handover-v0", [policy], seeds, preset="noisy", **options).trials[0]
            names = "success", "false_grasp", "collision", "time_to_grasp"
            rows.append({"policy": policy, **options, **{name: trial.mean(name) for name in names}})
            advance()
    _draw(rows, folder)
    return rows
