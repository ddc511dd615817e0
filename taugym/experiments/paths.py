"""Figures 6.6 and 6.7 of the thesis: paths on optical flow and on MobileNeTTT."""

from pathlib import Path
from typing import Any

from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from taugym.api import compare
from taugym.experiments import Rows

_CORRIDOR, _VINEYARD = "TTTCorridor-v0", "TTTVineyard-v0"
_COLORS = "#009988", "#ee7733", "#0077bb"
_PUBLISHED = [("sense-act", "flow", 0.5), ("tau-balancing", "mobilenettt", 1.0)]


def _panel(
    axes: Any,
    title: str,
    env_id: str,
    drivers: list[tuple[str, str, float]],
    seeds: int,
    **options: Any,
) -> Rows:
    """Draws seed 0, and returns metrics over all seeds."""
    rows: Rows = []
    for color, (policy, perception, speed) in zip(_COLORS, drivers, strict=False):
        law = f"{policy}@published=true"
        results = compare(env_id, [law], seeds, perception=perception, speed=speed, **options)
        trial, name = results.trials[0], f"{policy} on {perception}"
        axes.plot(*trial.paths[0].T, color=color, label=name)
        if 0 in trial.failing_seeds:
            axes.plot(*trial.paths[0][-1], "x", color=color, markersize=9, markeredgewidth=2)
        metrics = {"success": trial.success.value, "centring error": trial.mean("centring_error")}
        rows.append({"course": title, "driver": name, **metrics})
    view = results.maps[""][0]
    (left, bottom), (right, top) = view.bounds()
    axes.add_collection(PolyCollection(list(view.obstacles), color="#343a42"))
    axes.plot(*trial.paths[0][0], "k*", markersize=11)
    axes.set(title=title, aspect="equal", xlim=(left, right), ylim=(bottom, top), xlabel="m")
    return rows


def _save(figure: Figure, folder: Path) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(folder / "figure.png", dpi=90)


def in_the_l(folder: Path, seeds: int = 10) -> Rows:
    figure = Figure(figsize=(6, 6), layout="constrained")
    rows = _panel(figure.subplots(), "L", _CORRIDOR, _PUBLISHED, seeds, layout="L")
    _save(figure, folder)
    return rows


def where_flow_fails(folder: Path, seeds: int = 10) -> Rows:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    (upper, lower), drivers = figure.subplots(2), [*_PUBLISHED, ("tau-rows", "mobilenettt", 1.0)]
    rows = _panel(upper, "vineyard", _VINEYARD, drivers, seeds, layout="straight")
    plain = {"layout": "zigzag", "texture": "plain"}
    rows += _panel(lower, "featureless zigzag", _CORRIDOR, _PUBLISHED, seeds, **plain)
    _save(figure, folder)
    return rows
