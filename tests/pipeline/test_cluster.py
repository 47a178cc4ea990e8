"""A real Dask scheduler and worker processes, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pandas as pd
import pytest
from distributed import Client

from scoreline.core import cluster, parallel
from scoreline.core.errors import UserError
from scoreline.core.parallel import SCHEDULER_VARIABLE, open_pool
from scoreline.core.schema import Source
from scoreline.scoring.score_files import Request, score_folder
from scoreline.scoring.scorer import Scorer
from tests.support import ROOT, Study, synthetic_table

SECTIONS = {
    "models": {"boosting": {"kind": "boosting"}},
    "tune": {
        "forest": {"kind": "forest", "space": {"n_estimators": [30, 60], "max_depth": [3, 5, 8]}}
    },
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(*arguments, cwd=ROOT):
    line = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    line += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(line, cwd=cwd, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(address, cwd=ROOT):
    return running("worker", address, "--nthreads", "1", "--no-nanny", cwd=cwd)


def wait_for(address, workers):
    with Client(address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(workers, timeout=60)


@pytest.fixture(scope="module")
def scheduler():
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(running("scheduler", "--port", str(port)))
        workers = [stack.enter_context(worker(address)) for _ in range(2)]
        wait_for(address, 2)
        yield address, workers


def test_a_cluster_gives_local_results_even_when_a_worker_dies(scheduler, tmp_path, monkeypatch):
    address, workers = scheduler
    local = Study.synthetic(tmp_path / "local", **SECTIONS).run("decide")
    monkeypatch.setenv(SCHEDULER_VARIABLE, address)
    collect = parallel.progress

    def kill_one_midway(results, total, title):
        first = next(results)
        if title.startswith("tune") and workers[0].poll() is None:
            os.kill(workers[0].pid, signal.SIGKILL)
        return [first, *collect(results, total, title)]

    monkeypatch.setattr(parallel, "progress", kill_one_midway)
    remote = Study.synthetic(tmp_path / "remote", **SECTIONS).run("decide")
    assert workers[0].wait(60) == -signal.SIGKILL
    assert remote.model_path.read_bytes() == local.model_path.read_bytes()
    for name in ("boosting/cv.parquet", "forest/cv.parquet", "forest/details.json"):
        found, expected = (s.folder / "models/candidates" / name for s in (remote, local))
        assert found.read_bytes() == expected.read_bytes()

    scorer, table = Scorer.open(local.model_path), synthetic_table()
    (tmp_path / "parts").mkdir()
    for number in range(3):
        table[number * 200 :][:200].to_parquet(tmp_path / f"parts/{number}.parquet")
    assert (
        score_folder(scorer, Request(Source(path=str(tmp_path / "parts")), tmp_path / "out")).rows
        == 600
    )
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), scorer.score(table))


def test_a_worker_with_other_code_is_refused(scheduler, tmp_path, monkeypatch):
    address, workers = scheduler
    shutil.copytree(ROOT / "scoreline", tmp_path / "scoreline")
    with (tmp_path / "scoreline/kinds/tree.py").open("a") as file:
        file.write("# edited\n")
    monkeypatch.setenv(SCHEDULER_VARIABLE, address)
    with worker(address, cwd=tmp_path):
        wait_for(address, 1 + sum(process.poll() is None for process in workers))
        with pytest.raises(UserError, match=r"worker at .* has kinds"), open_pool(None):
            pass


@pytest.mark.parametrize(("victim", "message"), [(0, "was lost"), (1, "has no workers")])
def test_losing_the_scheduler_or_the_last_worker_is_a_clear_error(monkeypatch, victim, message):
    def kill_midway(_, process):
        os.kill(process, signal.SIGKILL)
        time.sleep(60)

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    monkeypatch.setenv(SCHEDULER_VARIABLE, address)
    with running("scheduler", "--port", str(port)) as first, worker(address) as second:
        wait_for(address, 1)
        with pytest.raises(UserError, match=message), open_pool(None) as pool:
            if victim:  # only a lost worker is found by waiting
                monkeypatch.setattr(cluster, "_WAIT_SECONDS", 1)
                monkeypatch.setattr(cluster, "_RESTART_SECONDS", 1)
            pool.run(kill_midway, [[first, second][victim].pid], "kill")


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setenv(SCHEDULER_VARIABLE, f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setattr(cluster, "_WAIT_SECONDS", 1)
    with pytest.raises(UserError, match="No Dask scheduler answers"), open_pool(None):
        pass
