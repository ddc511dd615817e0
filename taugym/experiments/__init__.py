"""The published experiments, by name. Each imports its work only when it runs."""

import pkgutil
from pathlib import Path

from taugym.core.errors import unknown
from taugym.core.files import new_folder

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
}


def run(name: str, out: Path, seeds: int | None = None, overwrite: bool = False) -> Rows:
    from taugym.evaluation.storage import write_csv

    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    folder, work = (
        new_folder(out, overwrite),
        pkgutil.resolve_name(f"{__name__}.{EXPERIMENTS[name]}"),
    )
    rows: Rows = work(folder) if seeds is None else work(folder, seeds)
    write_csv(folder / "table.csv", rows)
    return rows
