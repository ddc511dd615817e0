"""The progress bar that all long work shows."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

_hidden = False


def hide_bars() -> None:
    """For a worker process, whose bars would scribble over its parent's."""
    global _hidden
    _hidden = True


@contextlib.contextmanager
def progress_bar(title: str, total: float | None, done: float = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1, note=None)`. The bar is on stderr, and leaves nothing behind."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        disable=_hidden or not (console.is_terminal or console.is_jupyter),
    )
    with bar:
        task = bar.add_task(title, total=total, completed=int(done), note="")

        def advance(amount: float = 1, note: str | None = None) -> None:
            bar.update(task, advance=amount, **({} if note is None else {"note": note}))  # type: ignore[arg-type]

        yield advance
