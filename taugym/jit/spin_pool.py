"""Shares a kernel's rows with helper threads, for work that takes only some tens of microseconds.

Waking a thread, or passing it the GIL, would cost as much as the work. So a helper waits inside
compiled code for a moment after each job, and only then goes to sleep. The caller takes rows too,
and does them all if no helper comes, which makes this safe under fork and from several threads.
"""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from taugym.core.arrays import IntArray
from taugym.jit.compiled import CHECKS_BOUNDS, inline, intrinsic, kernel, subroutine
from taugym.jit.waiting import nanoseconds, nap, spin

if sys.platform != "win32":
    import resource

# Places in a job's state. One cache line holds the job, and another what the caller often reads.
_UNCLAIMED, _FINISHED, _BACK, _WORK, _ARGUMENTS, _SHARES = range(6)
_TAKEN, _AWAKE = 16, 17
_LEAST_ROWS = 3
_LOOK_SECONDS, _PREEMPTIONS_A_SECOND = 0.03, 50  # for each thread, in a busy machine
_LEAST_RUNNING = 0.85  # the share of the time for which the caller runs, in an idle one
_SHORTEST_REST, _LONGEST_REST = 0.06, 4.0  # seconds; a rest grows while the machine stays busy
ALONE: IntArray = np.zeros(0, np.int64)

_WORD = ir.IntType(64)
_PART = ir.FunctionType(ir.IntType(1), [_WORD] * 3)  # it returns whether the rows raised


def _atomic(emit: Callable[..., Any]) -> Callable[..., int]:
    def typer(context: Any, job_state: Any, place: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(job_state)(context, builder, values[0]).data
            return emit(builder, builder.gep(data, [values[1]]), values[2])

        return types.int64(job_state, types.intp, types.int64), lower

    return intrinsic(typer)


_add = _atomic(lambda builder, at, value: builder.atomic_rmw("add", at, value, "seq_cst"))
_swap = _atomic(lambda builder, at, value: builder.atomic_rmw("xchg", at, value, "seq_cst"))
_peek = _atomic(lambda builder, at, _: builder.load_atomic(at, "acquire", 8))


@intrinsic
def _call(context: Any, work: Any, arguments: Any, start: Any, stop: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _PART.as_pointer()), values[1:])

    return types.boolean(*[types.int64] * 4), lower


def shareable(function: Callable[..., None]) -> Callable[..., tuple[int, int]]:
    """Makes `function(start, stop, *arguments)` into `function(*arguments)`, a job for `share`.

    The function must not raise. The job is valid until the kernel that made it returns.
    """
    compiled: Any = subroutine(function)

    def typer(context: Any, *arguments: Any) -> Any:
        packed = types.StarArgTuple.from_types([types.unliteral(each) for each in arguments])
        compiled.compile(inner := (types.int64, types.int64, *packed))
        result = compiled.overloads[inner]

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            stored = cgutils.alloca_once_value(builder, values[0])
            part = ir.Function(builder.module, _PART, builder.module.get_unique_name("part"))
            part.linkage, inside = "internal", ir.IRBuilder(part.append_basic_block())
            given = cgutils.unpack_tuple(
                inside, inside.load(inside.inttoptr(part.args[0], stored.type))
            )
            context.add_linking_libs([result.library])
            status, _ = context.call_internal_no_propagate(
                inside, result.fndesc, result.signature, [*part.args[1:], *given]
            )
            inside.ret(status.is_error)
            addresses = [builder.ptrtoint(each, _WORD) for each in (part, stored)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return types.UniTuple(types.int64, 2)(packed), lower

    return intrinsic(typer)


@inline
def _claim(job_state: IntArray) -> int:
    """Take some rows, fewer as they run out. The job then cannot end until they are done."""
    left = _peek(job_state, _UNCLAIMED, 0)
    if left <= 0:
        return 0
    wanted = max(left // job_state[_SHARES], _LEAST_ROWS)
    return max(min(_add(job_state, _UNCLAIMED, -wanted), wanted), 0)


@inline
def share(job_state: IntArray, rows: int, job: tuple[int, int]) -> None:
    """In compiled code: do a job's rows with the helpers that watch `job_state`.

    The caller works from the first row and helpers from the last, so rows stay in one core's cache.
    """
    if not len(job_state) or _swap(job_state, _TAKEN, 1):
        if _call(job[0], job[1], 0, rows) and CHECKS_BOUNDS:
            raise IndexError("index is out of bounds in a job for `share`")
        return
    job_state[_WORK], job_state[_ARGUMENTS] = job
    job_state[_BACK], job_state[_FINISHED] = rows, 0
    _swap(job_state, _UNCLAIMED, rows)
    front, count = 0, _claim(job_state)
    while count:
        _call(job[0], job[1], front, front + count)
        front, count = front + count, _claim(job_state)
    since = nanoseconds()
    while _peek(job_state, _FINISHED, 0) < rows - front and spin(since):
        pass
    # The scheduler has set a helper aside in mid-row, so it needs this processor to finish.
    while _peek(job_state, _FINISHED, 0) < rows - front:
        nap()
    _swap(job_state, _TAKEN, 0)


@kernel
def _help(job_state: IntArray) -> None:
    since = nanoseconds()
    while spin(since):
        count = _claim(job_state)
        if count:
            stop = _add(job_state, _BACK, -count)
            _call(job_state[_WORK], job_state[_ARGUMENTS], stop - count, stop)
            _add(job_state, _FINISHED, count)
            since = nanoseconds()
    _add(job_state, _AWAKE, -1)


@kernel
def _count_sleepers(job_state: IntArray, helpers: int) -> int:
    """They count as awake from here on."""
    sleepers = helpers - _peek(job_state, _AWAKE, 0)
    _add(job_state, _AWAKE, sleepers)
    return sleepers


def _usage() -> tuple[int, float]:
    """How often the process has lost a core, which Windows does not say; this thread's seconds."""
    lost = 0 if sys.platform == "win32" else resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
    return lost, time.thread_time()


class _SpinPool:
    def __init__(self, helpers: int) -> None:
        room, self.alarm = np.zeros(32, np.int64), threading.Semaphore(0)
        self.job_state = room[-room.ctypes.data % 64 // 8 :]
        self.job_state[_SHARES] = (helpers + 1) * 3 // 2
        _help(np.zeros_like(self.job_state))  # compile it here, and not on each thread
        for _ in range(helpers):
            threading.Thread(target=self._serve, name="taugym-helper", daemon=True).start()
        self._rest = _SHORTEST_REST
        self._most_preemptions = _PREEMPTIONS_A_SECOND * (helpers + 1)
        self._looked, self._used, self._rest_until = time.monotonic(), _usage(), 0.0

    def is_resting(self) -> bool:
        """Where other programs want the cores, a helper would keep the caller waiting."""
        now = time.monotonic()
        if (seconds := now - self._looked) > _LOOK_SECONDS:
            earlier, self._looked, self._used = self._used, now, _usage()
            preemptions, running = np.subtract(self._used, earlier) / seconds
            # Waking a helper may count as a preemption too, but that costs the caller no time.
            if preemptions > self._most_preemptions and running < _LEAST_RUNNING:
                self._rest_until, self._rest = now + self._rest, min(4 * self._rest, _LONGEST_REST)
            elif now > self._rest_until + _LONGEST_REST / 4:
                self._rest = _SHORTEST_REST
        return now < self._rest_until

    def _serve(self) -> None:
        while self.alarm.acquire():
            _help(self.job_state)


@functools.cache
def _spin_pool(process_id: int, helpers: int) -> _SpinPool:
    """One for each process, since a forked child has no helpers, and may inherit half a job."""
    return _SpinPool(helpers)


def job_state_for(threads: int) -> IntArray:
    """The state to pass to `share`, with up to `threads - 1` helpers on their way to it."""
    if threads < 2 or CHECKS_BOUNDS:  # a helper could not report an error
        return ALONE
    pool = _spin_pool(os.getpid(), threads - 1)
    if pool.is_resting():
        return job_state_for(threads // 2)
    state, helpers = pool.job_state, threads - 1
    if state[_AWAKE] < helpers and (sleepers := _count_sleepers(state, helpers)) > 0:
        pool.alarm.release(sleepers)
    return state
