"""This machine's cores, for work inside one job."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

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
    return max(1, cores() // _FITS)


@cache
def _blas() -> Any:
    """Finding the loaded libraries takes milliseconds, and numpy's is loaded before any work."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def slices(count: int, step: int) -> list[slice]:
    """`count` items, `step` at a time."""
    return [slice(start, start + step) for start in range(0, count, step)]


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that releases the interpreter lock. One item needs no thread."""
    if len(items) < 2:
        return [work(item) for item in items]
    # BLAS's own threads would spin while they wait for the cores that ours hold.
    with _blas().limit(limits=1), ThreadPoolExecutor(cores()) as executor:
        return list(executor.map(work, items))
