import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from scoreline.core.parallel import in_threads


def blas_threads(_=None):
    np.eye(2) @ np.eye(2)
    return [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]


def test_a_host_gets_its_blas_threads_back_after_work_that_overlaps_or_fails():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        inside = in_threads(lambda _: in_threads(blas_threads, range(2))[0], range(4))
        assert all(min(threads, default=1) == 1 for threads in inside)
        with pytest.raises(ZeroDivisionError):
            in_threads(lambda number: 1 / number, range(2))
        assert blas_threads() == before
