"""What a pool of workers offers, whether they are threads or a cluster's."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from tqdm import tqdm

SCHEDULER_VARIABLE = "SCORELINE_SCHEDULER"

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")
Shared_co = TypeVar("Shared_co", covariant=True)


class Pool(Protocol[Shared_co]):
    def run(
        self, work: Callable[[Shared_co, Job], Result], jobs: Sequence[Job], title: str
    ) -> list[Result]:
        """`work(shared, job)` for each job, in order, with a progress bar."""


def progress(results: Iterable[Result], total: int, title: str) -> list[Result]:
    """Collect results. Work that takes more than a moment shows a bar."""
    # A log keeps every state of the bar, so it gets few.
    logged = not sys.stderr.isatty()
    pace = {"delay": 10, "mininterval": 10} if logged else {"delay": 3, "mininterval": 1}
    return list(tqdm(results, title, total, leave=logged, unit="job", **pace))
