"""Spreads a kernel's rows over threads.

Python threads around GIL-free kernels, unlike Numba's own pools, survive a fork, can be entered
from several threads at once, and never spin beside PyTorch's.
"""

import functools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits its parent's pool but not the threads."""
    return ThreadPoolExecutor(thread_name_prefix="taugym")


def available_threads() -> int:
    """The cores this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


def spread(
    work: Callable[..., None], rows: int, threads: int, *arguments: Any, piece: int | None = None
) -> None:
    """Call `work(start, stop, *arguments)` on ranges that cover the rows.

    There is one for each thread. Where costs differ, give the rows in a `piece`: each thread then
    takes the next piece when it is free.
    """
    if (threads := min(threads, rows)) <= 1:
        work(0, rows, *arguments)
        return
    size = piece or -(-rows // threads)
    starts, pool = iter(range(0, rows, size)), _pool(os.getpid())

    def take() -> None:
        for start in starts:
            work(start, min(start + size, rows), *arguments)

    others = [pool.submit(take) for _ in range(threads - 1)]
    try:
        take()
    finally:
        # After Ctrl-C too, nothing may still be at work on what the caller is about to close.
        deque(starts, maxlen=0)
        errors = [other.exception() for other in others if not other.cancel()]
    for error in filter(None, errors):
        raise error


def spread_rows(work: Callable[[int], None], rows: int, threads: int) -> None:
    """Call `work(row)` for each row."""

    def each(start: int, stop: int) -> None:
        for row in range(start, stop):
            work(row)

    spread(each, rows, threads, piece=1)
