"""`scoreline serve` beside MLflow's server: one process each, one row a request, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import scoreline
from benchmarks.speed import TAIWAN, speed_row
from benchmarks.studies import ROOT, Row, Setup, init, timed
from scoreline.model.forms.trees import Trees
from scoreline.scoring.scorer import Scorer
from scoreline.studies import paths

MLFLOW = ROOT / "benchmarks/.peers/mlflow/bin"
_LOOPBACK = "127.0.0.1"
_REQUESTS, _WARM_UP, _CLIENTS = 2_000, 100, 4
_START_SECONDS, _LIMIT_MS = 120, 20
_SLOWEST = "The 99th percentile of one row over HTTP"
# MLflow starts `uvicorn` by name, and would report its use to its makers.
_MLFLOW_VARIABLES = {
    "PATH": f"{MLFLOW}:{os.environ['PATH']}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
}


class Load(NamedTuple):
    requests_a_second: float  # from several clients at once
    slowest_ms: float  # the 99th percentile, for one client


def like_model(setup: Setup) -> Iterator[Row]:
    """Both score the same columns with as many trees and leaves. Only ours gives a decision."""
    only = ("models={boosting: {kind: boosting}}", "tune={}", "features={}", "columns.labels={}")
    model = _trained(setup.scratch / "study", *only)
    scorer = scoreline.load(model)
    ours, theirs = _ours(model), _mlflow(scorer, setup.scratch)
    what = f"`serve`, `boosting`, {_CLIENTS} clients"
    yield speed_row(
        what, ours.requests_a_second, "MLflow", theirs.requests_a_second, "requests/s", 2
    )
    against = f"the limit (MLflow takes {theirs.slowest_ms:.3g} ms)"
    yield speed_row(f"{_SLOWEST}, `boosting`", ours.slowest_ms, against, _LIMIT_MS, "ms", 1)


def default_model(setup: Setup) -> Iterator[Row]:
    slowest = _ours(_trained(setup.scratch / "study")).slowest_ms
    yield speed_row(f"{_SLOWEST}, the default champion", slowest, "the limit", _LIMIT_MS, "ms", 1)


def _trained(folder: Path, *settings: str) -> Path:
    timed("dvc", "repro", "decide", cwd=init(folder, "--example", "taiwan", settings=settings))
    return folder / paths.MODEL_FILE


def _table(scorer: Scorer) -> pd.DataFrame:
    """The raw columns that the model needs."""
    headers = [rule.header for rule in scorer.reading.only(scorer.required).columns]
    return pd.read_parquet(TAIWAN, columns=headers)


def _bodies(table: pd.DataFrame, key: str) -> list[bytes]:
    return [json.dumps({key: [row]}).encode() for row in table.head(_REQUESTS).to_dict("records")]


def _ours(model: Path) -> Load:
    with _server([sys.executable, "-m", "scoreline", "serve", model], {}) as port:
        return _load(port, "/score", _bodies(_table(scoreline.load(model)), "rows"))


def _mlflow(scorer: Scorer, folder: Path) -> Load:
    forms = [part.form for member in scorer.file.champion.members.values() for part in member.parts]
    leaves = [len(tree.leaf_value) for f in forms if isinstance(f, Trees) for tree in f.trees]
    table, reading = _table(scorer), scorer.file.reading
    outcome = pd.read_parquet(TAIWAN)[reading.headers[scorer.file.task.target]]
    table.assign(outcome=outcome).to_parquet(folder / "train.parquet")
    saving = [MLFLOW / "python", ROOT / "benchmarks/mlflow_model.py"]
    settings = [f"{name}={value}" for name, value in _MLFLOW_VARIABLES.items()]
    timed("env", *settings, *saving, len(leaves), round(np.mean(leaves)), folder, cwd=folder)
    command = [MLFLOW / "mlflow", "models", "serve", "-m", folder / "model", "--env-manager=local"]
    with _server(command, _MLFLOW_VARIABLES, folder) as port:
        return _load(port, "/invocations", _bodies(table, "dataframe_records"))


@contextmanager
def _server(command: list, variables: dict[str, str], cwd: Path | None = None) -> Iterator[int]:
    with socket.create_server((_LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [*command, "--host", _LOOPBACK, "--port", str(port)],
        cwd=cwd,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        _await_start(process, port)
        yield port
    finally:
        if process.poll() is None:
            # MLflow's server is a child of its command.
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()


def _await_start(process: subprocess.Popen, port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex((_LOOPBACK, port)):
                return
        time.sleep(0.2)
    raise RuntimeError(f"{process.args!r} did not start.")


def _load(port: int, path: str, bodies: list[bytes]) -> Load:
    def send(own: list[bytes]) -> list[float]:
        seconds = []
        with closing(HTTPConnection(_LOOPBACK, port)) as connection:
            for body in own:
                started = time.perf_counter()
                connection.request("POST", path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                answer = response.read()
                if response.status != 200:
                    raise RuntimeError(answer.decode())
                seconds.append(time.perf_counter() - started)
        return seconds

    send(bodies[:_WARM_UP])
    slowest = 1000 * float(np.percentile(send(bodies), 99))
    with ThreadPoolExecutor(_CLIENTS) as pool:
        started = time.perf_counter()
        list(pool.map(send, [bodies[first::_CLIENTS] for first in range(_CLIENTS)]))
        return Load(len(bodies) / (time.perf_counter() - started), slowest)
