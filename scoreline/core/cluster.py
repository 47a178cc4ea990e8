"""The Dask side of `parallel.open_pool`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError
from distributed.versions import VersionMismatchWarning
from threadpoolctl import threadpool_limits

from scoreline.core.errors import UserError
from scoreline.core.startup import set_up_process
from scoreline.core.versions import LIBRARY, code_versions

_WAIT_SECONDS = 10
# Time for a dead worker to be started again.
_RESTART_SECONDS = 60
_REMEDY = "Install the study's requirements.txt on every machine, and restart Dask there."


@cache
def _job_code() -> dict[str, str | None]:
    """Workers fit and score."""
    return code_versions(*(LIBRARY / folder for folder in ("kinds", "training", "scoring")))


def _start(
    client: Client, shared: Future, work: Callable[..., Any], jobs: Sequence[Any]
) -> Iterator[Any]:
    # Bound, since Dask takes an argument that is a dataclass or a list apart to look for tasks.
    calls = (partial(_work, _job_code(), work, job) for job in jobs)
    for future in [client.submit(call, shared, pure=False) for call in calls]:
        # Dask itself would wait for ever once the last worker is gone.
        while not future.done():
            try:
                future.exception(timeout=_WAIT_SECONDS)
            except TimeoutError:
                _require_workers(client, _RESTART_SECONDS)
        yield future.result()


def _work(expected: dict[str, Any], work: Callable[..., Any], job: Any, shared: Any) -> Any:
    # Checked with each job, since a worker can join at any time.
    _require_same(expected, _job_code(), "A worker")
    threadpool_limits(1, user_api="blas")
    set_up_process()
    return work(shared, job)


def _require_same(here: dict[str, Any], there: dict[str, Any], machine: str) -> None:
    for name, version in here.items():
        if there.get(name) != version:
            raise UserError(
                f"{machine} has {name} {there.get(name)}, but this one has {version}. {_REMEDY}"
            )


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}. Start it, or unset SCORELINE_SCHEDULER to "
            "run on this machine."
        ) from None


def _require_workers(client: Client, seconds: int) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise UserError(
            f"The Dask scheduler at {client.scheduler.address} has no workers. Start one."
        ) from None


def _check_code(client: Client) -> None:
    try:
        # The scheduler unpickles every job, so it needs the code too.
        found = {"The scheduler": client.run_on_scheduler(_job_code)}
        workers = client.run(_job_code)
    except ImportError:
        raise UserError(f"The scheduler or a worker cannot import scoreline. {_REMEDY}") from None
    found |= {f"The worker at {address}": versions for address, versions in workers.items()}
    for machine, versions in found.items():
        _require_same(_job_code(), versions, machine)


@contextmanager
def open_cluster(address: str, shared: object) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yields a `Pool.start`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        with _connect(address) as client:
            try:
                _require_workers(client, _WAIT_SECONDS)
                _check_code(client)
                # A task, not scattered data: the scheduler can then resend it when a worker dies.
                yield partial(_start, client, client.submit(lambda: shared, pure=False))
            except KilledWorker:
                raise UserError(
                    "One job killed several workers in turn. Each worker needs the memory to hold "
                    "the training rows and one fit a thread; see docs/scale.md."
                ) from None
            except (CancelledError, CommClosedError):
                raise UserError(
                    f"The Dask scheduler at {address} was lost. Start it and run again."
                ) from None
