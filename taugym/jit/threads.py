"""Spreads a kernel's rows over threads.

Python threads around GIL-free kernels, unlike Numba's own pools, survive a fork, can be entered
from several threads at once, and never spin beside PyTorch's.
"""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numba


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits its parent's pool but not the threads."""
    return ThreadPoolExecutor(thread_name_prefix="taugym")


def available_threads() -> int:
    """The cores this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


def spread(work: Callable[..., None], rows: int, parts: int, *arguments: Any) -> None:
    """Call `work(start, stop, *arguments)` on at most `parts` ranges that cover the rows."""
    if (parts := min(parts, rows)) <= 1:
        work(0, rows, *arguments)
        return
    first, *rest = itertools.pairwise(rows * part // parts for part in range(parts + 1))
    pool = _pool(os.getpid())
    others = [pool.submit(work, *each, *arguments) for each in rest]
    try:
        work(*first, *arguments)
        for each, other in zip(rest, others, strict=True):
            if other.cancel():  # the other cores are busy
                work(*each, *arguments)
            else:
                other.result()
    except BaseException:
        # After Ctrl-C too, nothing may still be at work on what the caller is about to close.
        wait([other for other in others if not other.cancel()])
        raise


def spread_rows(work: Callable[[int], None], rows: int, threads: int) -> None:
    """Call `work(row)` for each row. A thread takes the next when it is free, as costs differ."""
    waiting = iter(range(rows))

    def take(*_: int) -> None:
        for row in waiting:
            work(row)

    spread(take, rows, threads)
