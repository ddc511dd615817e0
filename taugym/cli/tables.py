"""Prints tables."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table


def width() -> int:
    """A pipe or a file gets whole lines, however long."""
    console = Console()
    return console.width if console.is_terminal else 200


def show(table: RenderableType) -> None:
    Console(markup=False, width=width()).print(table)


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        for heading in list(row)[len(table.columns) :]:
            table.add_column(heading, justify="left" if isinstance(row[heading], str) else "right")
        table.add_row(*(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()))
    show(table)
