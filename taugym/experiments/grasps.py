"""Every handover policy on the event tracker: across delays, in both physics, and as on an iCub."""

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
from taugym.robots import arm
from taugym.robots.eye import CONFIDENT, EYE

_DELAYS, _POLICIES = (0.0, 0.1, 0.2, 0.3), ("reactive", "intercept", "ppo")
_USUAL = {
    "forecaster": "lstm-3d",
    "motion": "varied",
    "physics": "kinematic",
    "hand_speed": arm.MAX_SPEED,
    "delay": 0.1,
}
_PASSING = {"motion": "passing", "delay": 0.2}
_BRIDGE = {"physics": "bullet", "hand_speed": arm.GENTLE_SPEED}
_SWEPT = [
    (policy, {"physics": physics, "delay": delay})
    for physics, policies in (("kinematic", _POLICIES), ("bullet", _POLICIES[1:]))
    for policy in policies
    for delay in _DELAYS
]
_CASES: list[tuple[str, Any]] = [
    *_SWEPT,
    *(("intercept", {"forecaster": "oracle", "physics": "bullet", "delay": d}) for d in _DELAYS),
    *((policy, _PASSING) for policy in _POLICIES),
    *(("intercept", _PASSING | {"forecaster": name}) for name in PUBLISHED),
    *((policy, _BRIDGE | {"motion": m}) for m in ("varied", "passing") for policy in _POLICIES[1:]),
]


def tracker_scores(runs: Sequence[Tracked]) -> dict[str, float]:
    """It is locked while it is confident, and its centre is within half a radius of the truth.

    Only moments at which the whole paddle is within the image count.
    """
    fixes, truth, is_early = (np.concatenate(part) for part in zip(*runs, strict=True))
    centers, radii = truth[:, :2], truth[:, 2:]
    shown = ((centers > radii) & (centers + radii < EYE.camera.size)).all(axis=1)
    fixes, truth = fixes[shown], truth[shown]
    apart = np.hypot(fixes["x"] - truth[:, 0], fixes["y"] - truth[:, 1])
    locked = (fixes["confidence"] >= CONFIDENT) & (apart < truth[:, 2] / 2)
    return {
        "median centre error, px": float(np.median(apart)),
        "95th percentile, px": float(np.percentile(apart, 95)),
        "median radius error, px": float(np.median(np.abs(fixes["radius"] - truth[:, 2]))),
        "locked": float(locked.mean()),
        "locked before a grasp": float(locked[is_early[shown]].mean()),
    }


def _draw(rows: Rows, folder: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("success", "false_grasp"), strict=True):
        for first in range(0, len(_SWEPT), len(_DELAYS)):
            own: list[Any] = rows[first : first + len(_DELAYS)]
            policy, physics = own[0]["policy"], own[0]["physics"]
            style = f"C{_POLICIES.index(policy)}o{'--' if physics == 'bullet' else '-'}"
            rates = [100 * row[name] for row in own]
            axes.plot(_DELAYS, rates, style, label=f"{policy}, {physics}")
        axes.set(xlabel="delay, s", xticks=_DELAYS, ylabel=f"{name.replace('_', ' ')}, %")
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(folder / "figure.png", dpi=90)


def across_delays(folder: Path, seeds: int = 200) -> Rows:
    scores = (
        {"motion": motion, **tracker_scores([*watch(range(seeds), preset="noisy", motion=motion)])}
        for motion in ("varied", "passing")
    )
    write_csv(folder / "tracker.csv", [*scores])
    rows: Rows = []
    with progress_bar("Grasping", len(_CASES)) as advance:
        for policy, changes in _CASES:
            options = _USUAL | changes
            trial = compare("Handover-v0", [policy], seeds, preset="noisy", **options).trials[0]
            names = "success", "false_grasp", "collision", "time_to_grasp"
            rows.append({"policy": policy, **options, **{name: trial.mean(name) for name in names}})
            advance()
    _draw(rows, folder)
    return rows
