"""Where a forecast pays in a handover: over motion, delay and hand speed, with each law tuned."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from taugym.api import compare
from taugym.api.tuning import tune
from taugym.core.progress import progress_bar
from taugym.evaluation.storage import write_csv
from taugym.experiments import Rows

_ENV = "Handover-v0"
_MOTIONS, _HAND_SPEEDS, _DELAYS = ("varied", "passing"), (0.1, 0.5), (0.1, 0.2, 0.3)
_DRIVERS = {
    "reactive": ("reactive", "none"),
    "none": ("intercept", "none"),
    "lstm-3d": ("intercept", "lstm-3d"),
    "oracle": ("intercept", "oracle"),
}
_CARRYING = "carry_gain", "carry_distance", "carry_slip"
_OFFERING = "gain", "standoff_distance", "grasp_distance", "hold_tolerance", "hold_distance"
_PARAMETERS = {
    ("reactive", "varied"): (*_OFFERING, "grasp_speed", "withdrawal_speed"),
    ("intercept", "varied"): (*_OFFERING, "lead_time", "hold_time", "stay_distance"),
    ("reactive", "passing"): (*_CARRYING, "feedforward"),
    ("intercept", "passing"): (*_CARRYING, "effort"),
}
_STAND_IN: dict[str, Any] = {"tracker": "ideal", "track_noise": 0.4}  # quicker, and errs as much


def _tuned_trial(driver: str, setting: dict[str, Any], seeds: int) -> dict[str, Any]:
    law, forecaster = _DRIVERS[driver]
    options: dict[str, Any] = setting | {"forecaster": forecaster}
    parameters = _PARAMETERS[law, setting["motion"]]
    name = tune(_ENV, law, parameters, episodes=max(seeds // 2, 1), **options, **_STAND_IN).name
    trial = compare(_ENV, [name], seeds, preset="noisy", **options).trials[0]
    rates = {key: trial.mean(key) for key in ("success", "false_grasp", "collision")}
    return options | rates | {"policy": name}


def _draw(rows: Rows, folder: Path) -> None:
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    panels = figure.subplots(1, len(rows) // len(_DELAYS), sharey=True)
    for axes, first in zip(panels, range(0, len(rows), len(_DELAYS)), strict=True):
        own: list[Any] = rows[first : first + len(_DELAYS)]
        for driver in _DRIVERS:
            style = "k:" if driver == "oracle" else "o-"
            axes.plot(_DELAYS, 100 * np.array([row[driver] for row in own]), style, label=driver)
        title = "{motion}, hand at {hand_speed} m/s".format(**own[0])
        axes.set(xlabel="delay, s", xticks=_DELAYS, ylim=(0, 102))
        axes.set_title(title, fontsize="medium")
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="success, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(folder / "figure.png", dpi=90)


def across_settings(folder: Path, seeds: int = 200) -> Rows:
    """Gains are over the better of the two laws that have no forecast."""
    cells = [*itertools.product(_MOTIONS, _HAND_SPEEDS, _DELAYS)]
    rows: Rows = []
    trials: Rows = []
    with progress_bar("Tuning and grasping", len(cells) * len(_DRIVERS)) as advance:
        for cell in cells:
            setting, rates = dict(zip(("motion", "hand_speed", "delay"), cell, strict=True)), {}
            for driver in _DRIVERS:
                trials.append(trial := _tuned_trial(driver, setting, seeds))
                write_csv(folder / "trials.csv", trials)
                rates[driver] = trial["success"]
                advance()
            without = max(rates["reactive"], rates["none"])
            gains = {f"{name} gain": rates[name] - without for name in ("lstm-3d", "oracle")}
            rows.append(setting | rates | gains)
    _draw(rows, folder)
    return rows
