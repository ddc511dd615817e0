"""The leaderboard as Markdown."""

from collections.abc import Callable, Iterator
from pathlib import Path

from matplotlib.figure import Figure

from taugym.evaluation.tables import Table, as_markdown
from taugym.experiments.leaderboard.board import Board, Entry
from taugym.experiments.leaderboard.pictures import Rows, curves, overview
from taugym.experiments.leaderboard.suites import BARN, SUITES, WAREHOUSE, Suite
from taugym.io.files import replacing, write_text

PAGE_FILES = (
    "leaderboard.md",
    "images/leaderboard-overview.png",
    "images/leaderboard-robustness.png",
)
_INTRODUCTION = """# Leaderboard

`taugym leaderboard` writes this page, and `-p mine.py` adds your own policy to it. A cell is
success in %, with Wilson's 95% interval, and policies are in the order of their total. A † marks
an agent that [trained on that layout](#what-the-agents-trained-on), from other seeds.
"""
_COURSES = """\
On the hard courses, the control is `turn+speed`. The four layouts and the warehouse are driven at
up to 1 m/s, and each seed draws the warehouse's start and goal. BARN follows the challenge's
protocol at up to 2 m/s under `physics=bullet`, and its best possible score is 0.5.
"""


def _rows(suite: Suite, board: Board) -> Rows:
    def merit(policy: str) -> tuple[float, float]:
        own = [entry for entry in rows[policy] if entry]
        return -round(sum(e.success.value for e in own), 9), -sum(e.spl or 0 for e in own)

    policies = dict.fromkeys(policy for section, _, policy in board if section == suite.name)
    rows = {p: [board.get((suite.name, c.name, p)) for c in suite.columns] for p in policies}
    return {policy: rows[policy] for policy in sorted(rows, key=merit) if any(rows[policy])}


def _success(entry: Entry) -> str:
    percent = (100 * each for each in entry.success)
    return "{:.3g} [{:.0f}, {:.0f}]".format(*percent) + " †" * entry.familiar


def _efficiency(entry: Entry) -> str:
    spl = "no SPL" if entry.spl is None else f"{entry.spl:.2f}"
    return spl if entry.seconds is None else f"{spl}, {entry.seconds:.1f} s"


def _table(suite: Suite, rows: Rows, text: Callable[[Entry], str], scores: bool = False) -> str:
    """A column that nobody has run is left out."""
    shown = [
        (i, c.name, text) for i, c in enumerate(suite.columns) if any(r[i] for r in rows.values())
    ]
    if scores:
        shown += [(i, "barn score", lambda e: f"{e.score:.4f}") for i, n, _ in shown if n == BARN]
    lines = [
        [policy, *(show(entry) if (entry := row[i]) else "" for i, _, show in shown)]
        for policy, row in rows.items()
    ]
    return Table(["Policy", *(name for _, name, _ in shown)], {"": lines}).markdown()


def _method(suite: Suite, rows: Rows) -> str:
    counts, lacking = dict[str, list[str]](), []
    for column, entries in zip(suite.columns, zip(*rows.values(), strict=True), strict=True):
        if entry := next(filter(None, entries), None):
            many = f"{entry.runs} runs" if column.name == BARN else f"seeds 0 to {entry.runs - 1}"
            counts.setdefault(many, []).append(f"`{column.name}`")
        elif column.name in (WAREHOUSE, BARN):
            lacking.append(f"`{column.name}` is left out; it needs `--{column.name} PATH`.")
    usual, *others = counts
    rest = "".join(f", and {many} in {', '.join(counts[many])}" for many in others)
    return " ".join([suite.method, f"A cell is {usual}{rest}.", *lacking])


def _section(suite: Suite, rows: Rows) -> Iterator[str]:
    yield f"## {suite.title}\n\n{_method(suite, rows)}\n"
    yield _table(suite, rows, _success, scores=True)
    if suite.leads:
        yield "SPL, and the mean time of the episodes that succeeded:\n"
        yield _table(suite, rows, _efficiency)


def _layouts(names: tuple[str, ...]) -> str:
    families: dict[str, list[str]] = {}
    for family, _, name in (each.partition("/") for each in names):
        families.setdefault(family, []).append(name)
    groups = (f"{family}: {', '.join(own)}" for family, own in families.items())
    return "; ".join(each.removesuffix(": ") for each in groups)


def _training(tables: list[tuple[Suite, Rows]]) -> Iterator[str]:
    """One name, such as `ppo`, loads another agent for another control."""
    agents: dict[tuple[str, tuple[str, ...]], dict[str, None]] = {}
    for suite, rows in tables:
        for entry in (entry for row in rows.values() for entry in row if entry):
            if entry.trained_on is not None:
                agents.setdefault((entry.key[2], (*entry.trained_on,)), {})[suite.name] = None
    lines = [
        [policy, ", ".join(sections), _layouts(layouts) or "not recorded, so no cell is marked"]
        for (policy, layouts), sections in agents.items()
    ]
    yield "## What the agents trained on\n"
    yield (
        "No shipped policy was trained or tuned on the warehouse or on BARN's worlds. The laws\n"
        "were tuned, and the network in `fused` was trained, on other seeds of the built-in "
        "layouts.\n"
    )
    if lines:
        table = "\n".join(f"| {' | '.join(map(as_markdown, line))} |" for line in lines)
        yield f"| Agent | In the sections | Layouts, by its own record |\n|---|---|---|\n{table}\n"


def _versions(board: Board) -> str:
    found = dict.fromkeys(str(entry.provenance) for entry in board.values() if entry.provenance)
    return as_markdown(f"These cells were measured by {'; '.join(found)}.") + "\n"


def _picture(figure: Figure, folder: Path, name: str) -> str:
    with replacing(folder / name) as scratch:
        figure.savefig(scratch, dpi=100)
    return f"![Success in %]({name})\n"


def write_page(folder: Path, board: Board) -> Path:
    measured = [(suite, rows) for suite in SUITES if (rows := _rows(suite, board))]
    tables, lines = [each for each in measured if not each[0].axis], [_INTRODUCTION]
    leading = [each for each in tables if each[0].leads]
    if tables:
        lines.append(_picture(overview(leading or tables[:1]), folder, PAGE_FILES[1]))
    lines += [_COURSES] * bool(leading)
    lines += [line for each in tables for line in _section(*each)]
    if drawn := [each for each in measured if each[0].axis]:
        lines += ["## Robustness\n", _picture(curves(drawn), folder, PAGE_FILES[2])]
        lines.append("".join(f"- {s.title}: {_method(s, rows)}\n" for s, rows in drawn))
    lines += [*_training(measured), _versions(board)]
    write_text(page := folder / PAGE_FILES[0], "\n".join(lines))
    return page
