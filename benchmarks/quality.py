"""A whole study against the peers, on the same training and test rows."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import scoreline
from benchmarks.peers import rows_per_second
from benchmarks.studies import PEERS_PYTHON, ROOT, Row, Setup, init, timed
from benchmarks.tables import TUNED, table_file
from scoreline.core.files import read_json
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, read_test, read_train
from scoreline.statistics.intervals import difference
from scoreline.statistics.metrics import DEFAULT_METRIC, measure
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Selected

# The peers may use every other column, also those that scoreline leaves out.
_WITHHELD = ("id", "exclude", "protected", "benchmark", "weight")


class Contest:
    """A study that has just run, and the peers' turns on its rows."""

    def __init__(self, table: str, study: Path) -> None:
        self.table, self.study = table, study
        self.seconds = timed("dvc", "repro", cwd=study).seconds
        self.train, self.test = read_train(Study(study)), read_test(Study(study))
        self.cases = self.test.cases(Selected(Study(study)).scores().test)
        self.raw = pd.read_parquet(study / paths.CLEAN_TABLE).set_index(ROW)
        roles = Roles.of(Study(study).params, self.train)
        withheld = {roles.target, *(name for key in _WITHHELD for name in roles.listed(key))}
        self.raw_inputs = [name for name in self.raw if name not in withheld]
        self.metric = DEFAULT_METRIC[self.train.task.name]

    def _row(self, contender: str, value: float, **figures: Any) -> Row:
        named = {"table": self.table, "contender": contender, "metric": self.metric}
        return named | {"value": value, **figures}

    def ours(self) -> Row:
        model, rows = (
            scoreline.load(self.study / paths.MODEL_FILE),
            self.raw.loc[self.test.frame[ROW]],
        )
        speed = rows_per_second(model.score, rows)
        value = measure(self.metric, self.cases)
        return self._row("scoreline", value, seconds=self.seconds, rows_per_second=speed)

    def peer(self, name: str, seconds: float = 0) -> Row:
        with tempfile.TemporaryDirectory() as folder:
            for part, rows in (("train", self.train), ("test", self.test)):
                frame = self.raw.loc[rows.frame[ROW], self.raw_inputs].reset_index(drop=True)
                outcome = rows.y.astype(int) if rows.task.classifies else rows.y
                frame.assign(outcome=outcome).to_parquet(Path(folder, f"{part}.parquet"))
            script = ROOT / "benchmarks/peers.py"
            timed(
                PEERS_PYTHON, script, name, self.train.task.name, seconds, folder, cwd=Path(folder)
            )
            figures = read_json(Path(folder, "figures.json"))
            prediction = np.load(Path(folder, "prediction.npy"))
        theirs = replace(self.cases, prediction=prediction)
        gap = difference(self.metric, self.cases, theirs)
        verdict = {"better": "win", "worse": "loss"}.get(gap.verdict, "tie")
        paired = {"low": gap.low, "high": gap.high, "verdict": verdict}
        return self._row(name, measure(self.metric, theirs), **paired, **figures)


def _contest(name: str, setup: Setup, *more: str) -> Contest:
    file, target, settings = table_file(name, setup.data, setup.scratch)
    options = ("--data", file, "--target", target)
    study = init(setup.scratch / "study", *options, settings=(*settings, *more))
    return Contest(name + " (tuned to)" * (name in TUNED), study)


def table(name: str, setup: Setup) -> Iterator[Row]:
    """`scoreline init` with its defaults. AutoGluon gets four times our time."""
    contest = _contest(name, setup)
    yield contest.ours()
    yield contest.peer("AutoGluon", 4 * contest.seconds)
    yield contest.peer("LightGBM")


def card(name: str, setup: Setup) -> Iterator[Row]:
    """The default scorecard beside optbinning's, which keeps every input."""
    contest = _contest(name, setup, "models={scorecard: {kind: scorecard}}")
    yield contest.ours()
    yield contest.peer("optbinning")
