"""This machine's cores, for work inside one job."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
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
    if (os.cpu_count() or 1) < 2 * _FITS:
        # `cores` is never more, and importing joblib to ask it is a tenth of a short scoring run.
        return 1
    return max(1, cores() // _FITS)


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that releases the interpreter lock. One item needs no thread."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(cores()) as executor:
        return list(executor.map(work, items))
