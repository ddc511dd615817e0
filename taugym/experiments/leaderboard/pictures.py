"""The leaderboard's two pictures."""

import math

import numpy as np
from matplotlib.figure import Figure

from taugym.evaluation.report import COLORS
from taugym.experiments.leaderboard.board import Entry
from taugym.experiments.leaderboard.suites import Suite

Rows = dict[str, list[Entry | None]]  # by policy, with a place for each of a suite's columns


def _percent(row: list[Entry | None]) -> list[tuple[float, ...]]:
    return [tuple(100 * x for x in entry.success) if entry else (math.nan,) * 3 for entry in row]


def overview(tables: list[tuple[Suite, Rows]]) -> Figure:
    """Success as shades, with one table above the other."""
    heights = [len(rows) for _, rows in tables]
    size = 2.2 + 1.0 * len(tables[0][0].columns), 0.75 * len(tables) + 0.36 * sum(heights)
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(len(tables), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (suite, rows) in zip(panels, tables, strict=True):
        rates = np.array([*map(_percent, rows.values())])[..., 0]
        axes.imshow(rates, "Blues", vmin=-8, vmax=115, aspect="auto")
        for (row, column), rate in np.ndenumerate(rates):
            entry, ink = [*rows.values()][row][column], "white" if rate > 60 else "black"
            text = f"{rate:.3g}{'†' * entry.familiar}" if entry else ""
            axes.text(column, row, text, ha="center", va="center", color=ink)
        axes.set_xticks(range(rates.shape[1]), [column.name for column in suite.columns])
        axes.set_yticks(range(len(rates)), [name[-24:] for name in rows], parse_math=False)
        axes.set_title(f"{suite.title}: success, %", loc="left", size="medium", weight="bold")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
    return figure


def curves(tables: list[tuple[Suite, Rows]]) -> Figure:
    """Success over each suite's `axis`."""
    across, colors = min(len(tables), 2), dict[str, str]()
    down = -(-len(tables) // across)
    figure = Figure((4.8 * across, 3.6 * down), layout="constrained")
    for index, (suite, rows) in enumerate(tables, 1):
        axes, lines = figure.add_subplot(down, across, index), dict[str, list[Entry | None]]()
        for policy, row in rows.items():
            for column, entry in zip(suite.columns, row, strict=True):
                name = ", ".join([policy, *column.name.split("/")[1:]])
                lines.setdefault(name, []).append(entry)
        for name, line in lines.items():
            color = colors.setdefault(name, COLORS[len(colors) % len(COLORS)])
            value, low, high = np.transpose(_percent(line))
            axes.plot(value, "o-", color=color, label=name.replace("$", r"\$"))
            axes.fill_between(range(len(line)), low, high, color=color, alpha=0.15, linewidth=0)
        values = dict.fromkeys(str(column.options[suite.axis]) for column in suite.columns)
        axes.set_xticks(range(len(values)), [*values])
        axes.set(xlabel=suite.title, ylabel="Success, %", ylim=(-3, 103))
        axes.grid(alpha=0.3)
        axes.legend(
            fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False
        )
    return figure
