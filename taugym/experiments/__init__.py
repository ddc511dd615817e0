"""The published experiments, by name. Each imports its work only when it runs."""

import pkgutil
from pathlib import Path

from taugym.core.errors import import_extra, unknown
from taugym.io.files import new_folder

Rows = list[dict[str, object]]

# Each takes a folder for its figures and a number of seeds, and returns a table.
EXPERIMENTS = {
    "fig-5.2": "perceived_tau:against_geometric",
    "table-6.3": "estimators:table",
    "fig-6.6": "paths:in_the_l",
    "fig-6.7": "paths:where_flow_fails",
    "flow-error": "estimators:flow_error",
    "handover-paper": "forecasts:paper",
    "handover-delays": "grasps:across_delays",
    "handover-forecasts": "forecast_gains:across_settings",
}
_TABLE, _FIGURE = "table.csv", "figure.png"
_BESIDE_THE_TABLE = {
    **dict.fromkeys(["fig-5.2", "fig-6.6", "fig-6.7"], (_FIGURE,)),
    "handover-paper": ("fig-5.png", "fig-7.png", "fig-8.png", "sizes.csv"),
    "handover-delays": (_FIGURE, "tracker.csv"),
    "handover-forecasts": (_FIGURE, "trials.csv"),
}


def run(name: str, out: Path, seeds: int | None = None, overwrite: bool = False) -> Rows:
    from taugym.evaluation.storage import write_csv

    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    work = pkgutil.resolve_name(f"{__name__}.{EXPERIMENTS[name]}")
    if name == "handover-paper":
        import_extra("torch", "train")  # it trains last, long after the old results have gone
    # The folder may hold another experiment's figures, but only if it holds a table.
    earlier = EXPERIMENTS if (out / _TABLE).exists() else [name]
    figures = [file for each in earlier for file in _BESIDE_THE_TABLE.get(each, ())]
    folder = new_folder(out, overwrite, [_TABLE, *figures])
    rows: Rows = work(folder) if seeds is None else work(folder, seeds)
    write_csv(folder / _TABLE, rows)
    return rows
