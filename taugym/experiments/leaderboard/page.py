"""The leaderboard as Markdown, with its two pictures."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from taugym.evaluation.report import COLORS
from taugym.evaluation.results import Results, describe
from taugym.evaluation.trial import Trial
from taugym.experiments.leaderboard.suites import Suite
from taugym.io.files import replacing, write_text

PAGE_FILES = (
    "leaderboard.md",
    "images/leaderboard-overview.png",
    "images/leaderboard-robustness.png",
)
Finished = Sequence[tuple[Suite, Results]]
_INTRODUCTION = """# Leaderboard

`taugym leaderboard` writes this page, and `-p mine.py` adds your own policy to it. Each cell is
success in %, with Wilson's 95% interval. Policies are in the order of their mean.
"""


def _as_text(name: str) -> str:
    if re.fullmatch(r"[a-z\d-]+", name):
        return name
    return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(name.split()))


def _ranked(results: Results) -> dict[str, list[Trial]]:
    trials: dict[str, list[Trial]] = {}
    for trial in results.trials:
        trials.setdefault(trial.policy, []).append(trial)
    return dict(sorted(trials.items(), key=lambda each: -sum(t.success.value for t in each[1])))


def _heading(trial: Trial) -> str:
    return ", ".join(map(str, trial.setting.values())) or "success"


def _method(results: Results) -> str:
    options = describe({k: v for k, v in results.options.items() if k != "observe"})
    seeds = f"seeds 0 to {len(results.trials[0].episodes) - 1}"
    return ", ".join(filter(None, [f"`{results.env_id}`", options, seeds])) + "."


def _table(results: Results) -> Iterator[str]:
    ranked = _ranked(results)
    headings = [*map(_heading, next(iter(ranked.values())))]
    yield f"| Policy | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}"
    for policy, trials in ranked.items():
        cells = (
            "{:g} [{:.0f}, {:.0f}]".format(*np.multiply(t.success, 100).round(1)) for t in trials
        )
        yield f"| {_as_text(policy)} | {' | '.join(cells)} |"


def _overview(results: Results) -> Figure:
    ranked = _ranked(results)
    rates = np.array([[100 * trial.success.value for trial in row] for row in ranked.values()])
    figure = Figure((2.2 + 0.85 * rates.shape[1], 0.6 + 0.36 * len(rates)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(rates, "Blues", vmin=0, vmax=115, aspect="auto")
    for (row, column), rate in np.ndenumerate(rates):
        ink = "white" if rate > 60 else "black"
        axes.text(column, row, f"{rate:.3g}", ha="center", va="center", color=ink)
    axes.set_xticks(range(rates.shape[1]), map(_heading, next(iter(ranked.values()))))
    axes.set_yticks(range(len(rates)), list(ranked), parse_math=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def _curves(finished: Finished) -> Figure:
    columns, names = min(len(finished), 2), dict[str, str]()
    rows = -(-len(finished) // columns)
    figure = Figure((4.8 * columns, 3.6 * rows), layout="constrained")
    for index, (suite, results) in enumerate(finished, 1):
        axes, lines = figure.add_subplot(rows, columns, index), dict[str, list[Trial]]()
        for trial in results.trials:
            others = (str(value) for name, value in trial.setting.items() if name != suite.axis)
            lines.setdefault(", ".join([trial.policy, *others]), []).append(trial)
        for name, trials in lines.items():
            color = names.setdefault(name, COLORS[len(names) % len(COLORS)])
            value, low, high = 100 * np.array([trial.success for trial in trials]).T
            axes.plot(value, "o-", color=color, label=name.replace("$", r"\$"))
            axes.fill_between(range(len(trials)), low, high, color=color, alpha=0.15, linewidth=0)
        axes.set_xticks(range(len(values := suite.sweep[suite.axis])), map(str, values))
        axes.set(xlabel=suite.title, ylabel="Success, %", ylim=(-3, 103))
        axes.grid(alpha=0.3)
        axes.legend(
            fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False
        )
    return figure


def _picture(figure: Figure, folder: Path, name: str) -> str:
    with replacing(folder / "images" / f"leaderboard-{name}.png") as scratch:
        figure.savefig(scratch, dpi=100)
    return f"![Success in %](images/leaderboard-{name}.png)\n"


def write_page(folder: Path, finished: Finished) -> Path:
    lines = [_INTRODUCTION]
    for index, (suite, results) in enumerate(each for each in finished if not each[0].axis):
        lines += [f"## {suite.title}\n", f"{_method(results)}\n"]
        if not index:
            lines.append(_picture(_overview(results), folder, "overview"))
        lines += [*_table(results), ""]
    if curves := [each for each in finished if each[0].axis]:
        picture = _picture(_curves(curves), folder, "robustness")
        lines += ["## Robustness\n", picture]
        lines += [f"- {suite.title}: {_method(results)}" for suite, results in curves]
    write_text(page := folder / PAGE_FILES[0], "\n".join(lines).rstrip() + "\n")
    return page
