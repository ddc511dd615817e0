"""A training run's history, as a table and as a picture."""

import contextlib
import csv
import math
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from taugym.core.progress import progress_bar
from taugym.io.files import replacing


class Curve:
    """Rows of named numbers. The first name is the horizontal axis."""

    def __init__(self, folder: Path, until: float = 0) -> None:
        """Takes up the rows that an earlier start of this run wrote, as far as `until`."""
        self._table, self._picture = folder / "curve.csv", folder / "curve.png"
        self.rows: list[dict[str, float]] = []
        if until and self._table.exists():
            with self._table.open(newline="", encoding="utf-8") as file:
                rows = [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]
            self.rows = [row for row in rows if next(iter(row.values())) <= until]

    def save(self) -> None:
        if not self.rows:
            return
        across, *names = self.rows[0]
        with (
            replacing(self._table) as scratch,
            scratch.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.DictWriter(file, [across, *names])
            writer.writeheader()
            writer.writerows(self.rows)
        figure = Figure(figsize=(3.6 * len(names), 3), layout="constrained")
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            axes.plot([row[across] for row in self.rows], [row[name] for row in self.rows])
            axes.set(xlabel=across, title=name)
            axes.grid(alpha=0.3)
            axes.ticklabel_format(axis="x", scilimits=(0, 5))  # six digits would run together
        with replacing(self._picture) as scratch:
            figure.savefig(scratch, dpi=110)


@contextlib.contextmanager
def watching(folders: Sequence[Path], total: int) -> Iterator[None]:
    """One bar for several runs, which may be on other machines, fed by their saved curves."""
    finished = threading.Event()

    def follow() -> None:
        shown = 0.0
        while not finished.wait(2):
            curves = (Curve(folder, until=math.inf).rows for folder in folders)
            done = sum(rows[-1]["steps"] for rows in curves if rows)
            advance(done - shown)
            shown = done

    with progress_bar(f"{len(folders)} to train", total) as advance:
        (watcher := threading.Thread(target=follow)).start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
