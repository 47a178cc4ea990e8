"""Time and memory by stage on large synthetic tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.studies import ROOT, Row, Setup, init, timed
from scoreline.core.tasks import sigmoid
from scoreline.studies import paths

SHAPES = {
    "300k": (300_000, 30),
    "3m": (3_000_000, 30),
    "5m": (5_000_000, 30),
    "wide": (20_000, 1000),
}
_STAGES = (
    "probe fetch clean featurize split check train select decide evaluate explain validate report"
)
_CATEGORIES = 3


def _synthetic(first: int, rows: int, columns: int) -> pa.Table:
    random = np.random.default_rng(first)
    x = random.normal(size=(columns - _CATEGORIES, rows)).round(4)
    levels = random.integers(0, 8, (_CATEGORIES, rows))
    log_odds = x[0] + x[1] * x[2] + np.abs(x[3]) + 0.2 * levels[0] + 0.1 * x[4:14].sum(axis=0) - 3
    names = np.array([f"type {letter}" for letter in "abcdefgh"])
    table = {"id": np.arange(first, first + rows)}
    table |= {f"x{number}v": column for number, column in enumerate(x)}
    table |= {f"c{number}v": names[column] for number, column in enumerate(levels)}
    return pa.table(table | {"y": (random.random(rows) < sigmoid(log_odds)).astype(int)})


def _write_csv(path: Path, tables: Iterator[pa.Table]) -> Path:
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            options = pyarrow.csv.WriteOptions(include_header=number == 0, quoting_style="none")
            pyarrow.csv.write_csv(table, file, options)
    return path


def write_synthetic(path: Path, rows: int, columns: int) -> Path:
    step = 3_000_000 // columns
    starts = range(0, rows, step)
    return _write_csv(path, (_synthetic(at, min(step, rows - at), columns) for at in starts))


def stages(shape: str, setup: Setup) -> Iterator[Row]:
    """A study of one boosting model, stage by stage."""
    rows, columns = SHAPES[shape]
    file = write_synthetic(setup.scratch / "large.csv", rows, columns)
    small = write_synthetic(setup.scratch / "small.csv", 2000, columns)
    only = ("models={boosting: {kind: boosting}}",)
    study = init(setup.scratch / "study", "--data", small, "--target", "y", settings=only)
    params = study / paths.PARAMS
    params.write_text(params.read_text().replace("data/raw/small.csv", str(file)))
    for stage in _STAGES.split():
        arguments = ["boosting"] * (stage == "train")
        cost = timed("python", "-m", f"stages.{stage}", *arguments, cwd=study)
        yield {"size": f"{rows:,} × {columns:,}", "stage": stage, **vars(cost)}


def scoring(setup: Setup) -> Iterator[Row]:
    study = init(setup.scratch / "study", "--example", "taiwan")
    timed("dvc", "repro", "decide", cwd=study)
    table = pq.read_table(ROOT / "data/bundled/taiwan.parquet")
    file = _write_csv(setup.scratch / "many.csv", iter([table] * 334))
    cost = timed(
        "scoreline", "score", study / paths.MODEL_FILE, file, "-o", setup.scratch / "out.csv"
    )
    assert len(pd.read_csv(setup.scratch / "out.csv", usecols=["id"])) == 334 * len(table)
    yield {"size": "10,020,000 Taiwan rows", "stage": "`scoreline score`", **vars(cost)}
