"""Sharing rows with helper threads, also when a helper stalls or the process forks."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from taugym.jit import spin_pool
from taugym.jit.compiled import kernel
from taugym.jit.spin_pool import job_state_for, share, shareable
from taugym.jit.waiting import nanoseconds, nap

forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def idle_machine(monkeypatch):
    monkeypatch.setattr(spin_pool, "_usage", lambda: (0, 0))
    spin_pool._spin_pool.cache_clear()
    yield
    spin_pool._spin_pool.cache_clear()


@shareable
def _count_rows(start, stop, visits, gate):
    """With the gate shut, a helper stalls in the last row, and the caller waits for it to come."""
    for row in range(start, stop):
        while gate[0] == 0 and row == 0 and gate[1] == 0:
            nap()
        while gate[0] == 0 and row == len(visits) - 1:
            gate[1] = 1
            nap()
        visits[row] += 1


@kernel
def count(job_state, visits, gate):
    share(job_state, len(visits), _count_rows(visits, gate))


def visited(rows, threads=2):
    count(job_state_for(threads), visits := np.zeros(rows, np.int64), np.ones(2, np.int64))
    return visits.tolist()


@pytest.fixture
def stalled():
    """A job on another thread, whose helper is stuck in mid-row."""
    visited(1)
    visits, gate, state = np.zeros(60, np.int64), np.zeros(2, np.int64), job_state_for(2)
    (caller := threading.Thread(target=count, args=(state, visits, gate))).start()
    while not gate[1]:
        job_state_for(2)
        time.sleep(0.001)
    yield caller
    gate[0] = 1
    caller.join()
    assert visits.tolist() == [1] * 60


def in_a_fork(work):
    (child := multiprocessing.get_context("fork").Process(target=work, daemon=True)).start()
    child.join(60)
    return child.exitcode


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_row_is_done_once(threads):
    assert all(visited(rows, threads) == [1] * rows for rows in range(300))


def test_helpers_rest_while_the_machine_is_busy_and_then_come_back(monkeypatch):
    clock, usage = [0.0], np.zeros(2)
    monkeypatch.setattr(spin_pool, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(spin_pool, "_usage", usage.copy)

    def share_with_helpers(preemptions, running):
        helped = []
        for _ in range(1000):
            clock[0] += 0.01
            usage[:] += preemptions / 100, running / 100
            helped.append(job_state_for(2) is not spin_pool.ALONE)
        return np.mean(helped[500:])

    loads = (20, 0.5), (300, 0.99), (300, 0.6), (20, 1)
    assert [share_with_helpers(*each) for each in loads] == [1, 1, 0, 1]


def test_the_compiled_clock_is_the_systems():
    now = kernel(lambda: nanoseconds())
    now()
    before, read, after = time.time_ns(), now(), time.time_ns()
    assert (read - before) % 10**9 <= after - before


def test_idle_helpers_go_to_sleep():
    state = job_state_for(3)
    for _ in range(3000):
        if state[spin_pool._AWAKE]:
            time.sleep(0.01)
    assert state[spin_pool._AWAKE] == 0


def test_a_caller_gives_up_the_processor_to_a_stalled_helper(stalled):
    def sleeps():
        status = Path(f"/proc/self/task/{stalled.native_id}/status").read_text()
        return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])

    if not Path("/proc/self/task").exists():
        pytest.skip("it reads Linux's count of context switches")
    wanted = sleeps() + 20
    assert any(time.sleep(0.01) or sleeps() > wanted for _ in range(3000))


@forks
def test_a_child_forked_in_mid_job_does_its_own(stalled):
    assert in_a_fork(lambda: sys.exit(visited(50) != [1] * 50)) == 0


@forks
def test_a_child_forked_while_another_thread_compiles_can_compile():
    def compiling():
        with global_compiler_lock:
            held.set()
            time.sleep(0.1)

    held = threading.Event()
    threading.Thread(target=compiling).start()
    held.wait()
    assert in_a_fork(lambda: sys.exit(kernel(lambda: 0)())) == 0


def test_bounds_checks_reach_into_a_shared_job(tmp_path):
    (script := tmp_path / "stray.py").write_text(
        "import numpy as np\n"
        "from taugym.jit import compiled, spin_pool\n"
        "job = spin_pool.shareable(lambda start, stop, out: out.fill(out[stop]))\n"
        "run = compiled.kernel(lambda state, out: spin_pool.share(state, 9, job(out)))\n"
        "print(compiled._CACHE_FOLDER)\n"
        "run(spin_pool.job_state_for(2), np.zeros(9))\n"
    )
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    ended = subprocess.run([sys.executable, script], env=checked, capture_output=True, text=True)
    assert "IndexError: index is out of bounds" in ended.stderr
    assert ended.stdout.strip().endswith("-checked")
