"""Draw many charts at once. matplotlib holds the interpreter lock, so this takes processes."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor

from scoreline.report.drawing.sheet import Chart, to_svg

_MOST_WORKERS = 4


def draw_all(charts: Iterable[Chart]) -> list[str]:
    """Each chart's SVG, in order."""
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    # Elsewhere forking is unsafe or absent, and a fresh process spends its gain on imports.
    # A worker of the user's own pool, in which `fit` may run, can start no processes.
    if workers == 1 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return [to_svg(chart) for chart in charts]
    with warnings.catch_warnings():
        # The other threads are Arrow's idle readers, and drawing never calls on them.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            return list(pool.map(to_svg, charts))
