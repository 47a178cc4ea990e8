"""Run independent jobs on this machine's cores, or on a Dask cluster's workers.

A job's result never depends on where it ran, so the choice is in the environment, not in params.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic

from threadpoolctl import threadpool_limits

from scoreline.core.jobs import SCHEDULER_VARIABLE, Job, Pool, Result, Shared, progress
from scoreline.core.threads import cores


class _Threads(Generic[Shared]):
    def __init__(self, executor: ThreadPoolExecutor, shared: Shared) -> None:
        self.executor, self.shared = executor, shared

    def run(
        self, work: Callable[[Shared, Job], Result], jobs: Sequence[Job], title: str
    ) -> list[Result]:
        results = self.executor.map(lambda job: work(self.shared, job), jobs)
        return progress(results, len(jobs), title)


@contextmanager
def open_pool(shared: Shared) -> Iterator[Pool[Shared]]:
    """Workers that all hold `shared`, such as the training rows."""
    if address := os.environ.get(SCHEDULER_VARIABLE):
        from scoreline.core.cluster import open_cluster

        with open_cluster(address, shared) as cluster:
            yield cluster
        return
    # The libraries release the interpreter lock, so threads share the rows without copying them.
    executor = ThreadPoolExecutor(cores())
    # Sums split over several BLAS threads round differently from one machine size to the next.
    with threadpool_limits(1, user_api="blas"):
        try:
            yield _Threads(executor, shared)
        finally:
            executor.shutdown(cancel_futures=True)
