"""The Dask side of `parallel.open_pool`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic

from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning
from threadpoolctl import threadpool_limits

from scoreline.core.errors import UserError
from scoreline.core.parallel import SCHEDULER_VARIABLE, Job, Result, Shared, progress
from scoreline.core.versions import code_versions

_WAIT_SECONDS = 10
_LAYER = "scoring"


class _Cluster(Generic[Shared]):
    def __init__(self, client: Client, shared: Shared) -> None:
        self.client = client
        self.versions = code_versions(_LAYER)
        # A task, not scattered data: the scheduler can then resend it when a worker dies.
        self.shared = client.submit(_unwrap, _Whole(shared), pure=False)

    def run(
        self, work: Callable[[Shared, Job], Result], jobs: Sequence[Job], title: str
    ) -> list[Result]:
        futures = [
            self.client.submit(_work, self.versions, work, self.shared, _Whole(job), pure=False)
            for job in jobs
        ]
        try:
            return progress((future.result() for future in futures), len(jobs), title)
        except KilledWorker:
            raise UserError(
                f"{title}: one job killed several workers in turn. Each worker needs the memory "
                "to hold the training rows and one fit a thread; see docs/scale.md."
            ) from None


class _Whole:
    """Keeps Dask from taking a dataclass or a list apart to look for tasks inside it."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unwrap(whole: _Whole) -> Any:
    return whole.content


def _work(expected: dict[str, Any], work: Callable[..., Any], shared: Any, job: _Whole) -> Any:
    # Checked with each job, since a worker can join at any time.
    _require_same(expected, code_versions(_LAYER), "A worker")
    threadpool_limits(1, user_api="blas")
    return work(shared, job.content)


def _require_same(here: dict[str, Any], there: dict[str, Any], worker: str) -> None:
    for name, version in here.items():
        if there.get(name) != version:
            raise UserError(
                f"{worker} has {name} {there.get(name)}, but this machine has {version}. "
                "Install the study's requirements.txt on every worker and restart them."
            )


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}. Start it, or unset {SCHEDULER_VARIABLE} to "
            "run on this machine."
        ) from None


def _check_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        found = client.run(code_versions, _LAYER)
    except TimeoutError:
        raise UserError(f"The Dask scheduler at {address} has no workers.") from None
    except ImportError:
        raise UserError(f"A worker of {address} does not have scoreline installed.") from None
    for worker, versions in found.items():
        _require_same(code_versions(_LAYER), versions, f"The worker at {worker}")


@contextmanager
def open_cluster(address: str, shared: Shared) -> Iterator[_Cluster[Shared]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        with _connect(address) as client:
            _check_workers(client, address)
            yield _Cluster(client, shared)
