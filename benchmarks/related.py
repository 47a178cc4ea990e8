"""A hundred summaries of synthetic events, each case with its own cut-off."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from ruamel.yaml import YAML

from benchmarks.related_peers import CHECKED, FUNCTIONS, VALUES, WINDOWS
from benchmarks.studies import ROOT, Row, Setup, timed
from scoreline.core.files import read_json
from scoreline.features.history import History
from scoreline.features.related.tables import RelatedRows
from scoreline.studies import paths

PEERS_PYTHON = ROOT / "benchmarks/.related-peers/bin/python"
EVENTS_A_CASE = 50
# Each peer's name, how many times as fast we aim to be, and the cases that it is timed on. The time
# of featuretools is in proportion to its cut-offs, and all of them would take it hours.
_PEERS = {"featuretools": (100, 200), "getML": (2, None)}
_START, _SECONDS = np.datetime64("2022-01-01", "s"), 730 * 86_400
_EVENTS_A_BATCH = 1_000_000
HISTORY = {
    f"{function}_{value}_{days}": f"{function}(events.{value}, '{days} days')"
    for days in WINDOWS
    for value in VALUES
    for function in FUNCTIONS
}


def make_study(folder: Path, cases: int, crowded: float = 0) -> Path:
    """A study up to `clean`. One key holds the share `crowded` of the events, in no order."""
    random = np.random.default_rng(0)

    def times(count: int, earliest: int = 0) -> np.ndarray:
        return _START + random.integers(earliest, _SECONDS, count)

    def events(count: int) -> pa.Table:
        keys = np.where(random.random(count) < crowded, 0, random.integers(0, cases, count))
        values = {name: random.lognormal(3, 1, count).round(2) for name in VALUES}
        return pa.table({"customer": keys, "at": times(count), **values})

    folder.mkdir()
    table = {"customer": np.arange(cases), "applied": times(cases, _SECONDS // 2)}
    pq.write_table(pa.table(table | {"y": random.integers(0, 2, cases)}), folder / "cases.parquet")
    total = cases * EVENTS_A_CASE
    with pq.ParquetWriter(folder / "events.parquet", events(0).schema) as writer:
        for start in range(0, total, _EVENTS_A_BATCH):
            writer.write_table(events(min(_EVENTS_A_BATCH, total - start)))
    related = {"path": "events.parquet", "key": {"customer": "customer"}, "time": "at"}
    params = {name: {} for name in ("clean", "features", "split", "tune", "select", "decision")} | {
        "seed": 1,
        "source": {"path": "cases.parquet"},
        "related": {"events": related},
        "target": {"column": "y"},
        "columns": {"id": "customer", "time": "applied"},
        "history": HISTORY,
        "models": {"tree": {"kind": "tree"}},
    }
    timed("scoreline", "init", folder / "study", "--example", "taiwan")
    for name in ("cases.parquet", "events.parquet"):
        (folder / name).rename(folder / "study" / name)
    YAML().dump(params, folder / "study" / paths.PARAMS)
    for stage in ("probe", "fetch", "clean"):
        timed("python", "-m", f"stages.{stage}", cwd=folder / "study")
    return folder / "study"


def beside(peer: str, cases: int, setup: Setup) -> Iterator[Row]:
    """Both start from DataFrames in memory, and the peer's figures must agree with ours."""
    study = make_study(setup.scratch / "peers", cases)
    timed("python", "-m", "stages.featurize", cwd=study)
    history, table = History.read(study / paths.HISTORY), pd.read_parquet(study / paths.CLEAN_TABLE)
    given = RelatedRows({"events": pd.read_parquet(study / "events.parquet")})
    history.apply(table[:1], given)  # for its imports
    started = time.perf_counter()
    ours = history.apply(table, given)
    seconds = time.perf_counter() - started
    target, most = _PEERS[peer]
    asked = min(most or cases, cases)
    timed(PEERS_PYTHON, ROOT / "benchmarks/related_peers.py", peer, asked, cwd=study)
    found = pd.read_parquet(study / "peer.parquet")
    np.testing.assert_allclose(found[CHECKED], ours[CHECKED][:asked], atol=1e-6)
    theirs = read_json(study / "peer.json")["seconds"] * cases / asked
    yield {
        "what": f"100 summaries of {cases * EVENTS_A_CASE:,} events for {cases:,} cases",
        "ours": seconds,
        "theirs": theirs,
        "unit": "s",
        "against": peer + f", scaled from {asked} cases" * (asked < cases),
        "ratio": theirs / seconds,
        "target": target,
    }


def large(cases: int, crowded: float, setup: Setup) -> Iterator[Row]:
    """The whole `featurize` stage, from Parquet to Parquet."""
    study = make_study(setup.scratch / "large", cases, crowded)
    cost = timed("python", "-m", "stages.featurize", cwd=study)
    yield {
        "events": cases * EVENTS_A_CASE,
        "cases": cases,
        "crowded": crowded,
        "seconds": cost.seconds,
        "peak": cost.gigabytes,
    }
