import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taugym.jit.threads import spread, spread_rows


@given(st.integers(0, 50), st.integers(0, 6), st.none() | st.integers(1, 9))
def test_each_row_is_done_once(rows, threads, piece):
    def visit(start, stop, visits):
        visits[start:stop] += 1

    spread(visit, rows, threads, visits := np.zeros(rows), piece=piece)
    assert visits.tolist() == [1] * rows


@pytest.mark.parametrize("in_caller", [False, True])
def test_an_error_is_raised_once_all_work_has_stopped(in_caller):
    caller, both, ended = threading.current_thread(), threading.Barrier(2, timeout=30), []

    def work(row):
        both.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError(row)
        time.sleep(0.05)
        ended.append(row)

    with pytest.raises(KeyError):
        spread_rows(work, 2, 2)
    assert len(ended) == 1
