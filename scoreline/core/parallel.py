"""Run independent jobs on this machine's cores, or on a Dask cluster's workers.

A job's result never depends on where it ran, so the choice is in the environment, not in params.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

SCHEDULER_VARIABLE = "SCORELINE_SCHEDULER"

Shared = TypeVar("Shared")
Shared_co = TypeVar("Shared_co", covariant=True)
Job = TypeVar("Job")
Result = TypeVar("Result")
_FITS = 6


@cache
def cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def threads_per_job() -> int:
    """Cores left over for each fit, once the usual five folds and the refit each have one.

    Every call into LightGBM must give this same number. It keeps the last one for the whole
    process, and a call that sized its buffers for fewer threads then writes past their end.
    """
    return max(1, cores() // _FITS)


@cache
def _blas() -> Any:
    """Finding the loaded libraries takes milliseconds, and numpy's is loaded before any work."""
    return ThreadpoolController().select(user_api="blas")


def slices(count: int, step: int) -> list[slice]:
    """`count` items, `step` at a time."""
    return [slice(start, start + step) for start in range(0, count, step)]


def in_threads(work: Callable[[Job], Result], items: Sequence[Job]) -> list[Result]:
    """For work that releases the interpreter lock. One item needs no thread."""
    if len(items) < 2:
        return [work(item) for item in items]
    # BLAS's own threads would spin while they wait for the cores that ours hold.
    with _blas().limit(limits=1), ThreadPoolExecutor(cores()) as executor:
        return list(executor.map(work, items))


# Independent jobs, such as folds and trials.


class Pool(Protocol[Shared_co]):
    def run(
        self, work: Callable[[Shared_co, Job], Result], jobs: Sequence[Job], title: str
    ) -> list[Result]:
        """`work(shared, job)` for each job, in order, with a progress bar."""


def progress(results: Iterable[Result], total: int, title: str) -> list[Result]:
    """Collect results. Work that takes more than a moment shows a bar."""
    from tqdm import tqdm

    # A log keeps every state of the bar, so it gets few.
    logged = not sys.stderr.isatty()
    pace = {"delay": 10, "mininterval": 10} if logged else {"delay": 3, "mininterval": 1}
    return list(tqdm(results, title, total, leave=logged, unit="job", **pace))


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
