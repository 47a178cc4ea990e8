"""Run independent jobs on this machine's cores, or on a Dask cluster's workers.

A job's result never depends on where it ran, so the choice is in the environment, not in params.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

SCHEDULER_VARIABLE = "SCORELINE_SCHEDULER"

Shared = TypeVar("Shared")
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


@dataclass(frozen=True)
class Pool(Generic[Shared]):
    """Workers that all hold the same `Shared` value, such as the training rows."""

    # Hands out the jobs, and gives their results in order as they come.
    start: Callable[[Callable[..., Any], Sequence[Any]], Iterable[Any]]

    def run(
        self, work: Callable[[Shared, Job], Result], jobs: Sequence[Job], title: str
    ) -> list[Result]:
        """`work(shared, job)` for each job, in order, with a progress bar."""
        return progress(self.start(work, jobs), len(jobs), title)


def progress(results: Iterable[Result], total: int, title: str) -> list[Result]:
    """Collect results. Work that takes more than a moment shows a bar."""
    from tqdm import tqdm

    # A log keeps every state of the bar, so it gets few.
    logged = not sys.stderr.isatty()
    pace = {"delay": 10, "mininterval": 10} if logged else {"delay": 3, "mininterval": 1}
    return list(tqdm(results, title, total, leave=logged, unit="job", **pace))


@contextmanager
def open_pool(shared: Shared) -> Iterator[Pool[Shared]]:
    if address := os.environ.get(SCHEDULER_VARIABLE):
        from scoreline.core.cluster import open_cluster

        with open_cluster(address, shared) as start:
            yield Pool(start)
        return
    # The libraries release the interpreter lock, so threads share the rows without copying them.
    executor = ThreadPoolExecutor(cores())
    # Sums split over several BLAS threads round differently from one machine size to the next.
    with threadpool_limits(1, user_api="blas"):
        try:
            yield Pool(lambda work, jobs: executor.map(partial(work, shared), jobs))
        finally:
            executor.shutdown(cancel_futures=True)
