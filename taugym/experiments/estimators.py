"""How near the frame estimators come to the true τ."""

from pathlib import Path

import numpy as np

from taugym.controllers.regions import CENTER
from taugym.experiments import Rows
from taugym.experiments.trials import Recorded, record

_STEPS, _SETTLING, _TURN_RATE = 30, 4, 0.3


def _drive(perception: str, turn_rate: float, seeds: int) -> Recorded:
    """1.5 s at 1 m/s. A turn starts to the right of the corridor's line and ends to its left."""
    recorded = record(perception, [turn_rate] * _STEPS, seeds, heading=-0.75 * turn_rate)
    return Recorded._make(part[_SETTLING:] for part in recorded)


def flow_error(folder: Path, seeds: int = 100) -> Rows:
    """The median error on confident wall cells, and how many side-region wall cells those are."""
    rows: Rows = []
    for perception, turn_rate in (
        ("flow", 0.0),
        ("flow", _TURN_RATE),
        ("flow-derotated", _TURN_RATE),
    ):
        tau, confidence, true_tau, wall = _drive(perception, turn_rate, seeds)
        confident = confidence >= 0.5
        rows.append(
            {
                "perception": perception,
                "rad/s": turn_rate,
                "median error": float(np.median(abs(tau / true_tau - 1)[confident & wall])),
                "confident": float(confident[wall & ~CENTER].mean()),
            }
        )
    return rows


def _column_errors(recorded: Recorded) -> dict[str, object]:
    """Mean ± deviation over seeds, from each column's mean τ over the cells that have one."""
    unknown = recorded.tau == 0
    found, truth = (
        np.ma.masked_array(tau, unknown).mean(axis=2) for tau in (recorded.tau, recorded.true_tau)
    )
    # Between two samples of one size, the Wasserstein distance is that of their sorted values.
    gaps = {
        "MSE": (found - truth) ** 2,
        "Wasserstein": abs(np.ma.sort(found, axis=-1) - np.ma.sort(truth, axis=-1)),
    }
    by_seed = {name: gap.mean(axis=-1).mean(axis=0) for name, gap in gaps.items()}
    return {name: f"{each.mean():.2f} ± {each.std():.2f}" for name, each in by_seed.items()}


def table(folder: Path, seeds: int = 30) -> Rows:
    """Table 6.3 of the thesis."""
    return [
        {
            "rad/s": turn_rate,
            "perception": perception,
            **_column_errors(_drive(perception, turn_rate, seeds)),
        }
        for turn_rate in (0.0, _TURN_RATE)
        for perception in ("flow", "flow-derotated", "mobilenettt")
    ]
