"""A whole study against the peers, on the same training and test rows."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import scoreline
from benchmarks.peers import rows_per_second
from benchmarks.studies import PEERS_PYTHON, ROOT, Row, Setup, init, timed
from benchmarks.tables import HELD_OUT, table_file
from scoreline.core.files import read_json
from scoreline.core.inputs import Inputs
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, read_test, read_train
from scoreline.statistics.intervals import difference
from scoreline.statistics.metrics import DEFAULT_METRIC, Cases, measure
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.selected import Selected

TAIWAN_SECONDS = 300
_WITH_FEATURES = ", our features"
_PEERS = ("AutoGluon", "LightGBM", "FLAML", "mljar Explain", "EBM", "optbinning")
# A readable peer is set against our own candidate of its kind.
_COUNTERPARTS = {"EBM": "glassbox", "optbinning": "scorecard"}
SKIPPABLE = [name + ending for ending in ("", _WITH_FEATURES) for name in _PEERS]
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
        inputs = Inputs.read(study / paths.INPUTS)
        self.features = [item.name for item in inputs.usable]
        roles = Roles.of(Study(study).params, self.train)
        withheld = {roles.target, *(name for key in _WITHHELD for name in roles.listed(key))}
        self.raw_inputs = [name for name in self.raw if name not in withheld]
        self.metric = DEFAULT_METRIC[self.train.task.name]

    def _row(self, contender: str, value: float, **figures: Any) -> Row:
        named = {"table": self.table, "contender": contender, "metric": self.metric}
        return named | {"value": value, **figures}

    def ours(self, contender: str = "scoreline") -> Row:
        model, rows = (
            scoreline.load(self.study / paths.MODEL_FILE),
            self.raw.loc[self.test.frame[ROW]],
        )
        speed = rows_per_second(model.score, rows)
        value = measure(self.metric, self.cases)
        return self._row(contender, value, seconds=self.seconds, rows_per_second=speed)

    def peer(self, name: str, seconds: float, with_features: bool = False) -> Row:
        with tempfile.TemporaryDirectory() as folder:
            for part, rows in (("train", self.train), ("test", self.test)):
                raw = self.raw.loc[rows.frame[ROW], self.raw_inputs]
                frame = (rows.frame[self.features] if with_features else raw).reset_index(drop=True)
                outcome = rows.y.astype(int) if rows.task.classifies else rows.y
                frame.assign(outcome=outcome).to_parquet(Path(folder, f"{part}.parquet"))
            script = ROOT / "benchmarks/peers.py"
            timed(
                PEERS_PYTHON, script, name, self.train.task.name, seconds, folder, cwd=Path(folder)
            )
            figures = read_json(Path(folder, "figures.json"))
            prediction = np.load(Path(folder, "prediction.npy"))
        label, ours = name + _WITH_FEATURES * with_features, self.cases
        if (own := _COUNTERPARTS.get(name, "")) in self._readable:
            label, ours = f"{label}, against our `{own}`", self._readable[own]
        return self._against(label, replace(self.cases, prediction=prediction), ours) | figures

    def _against(self, contender: str, theirs: Cases, ours: Cases) -> Row:
        gap = difference(self.metric, ours, theirs)
        verdict = {"better": "win", "worse": "loss"}.get(gap.verdict, "tie")
        paired = {"low": gap.low, "high": gap.high, "verdict": verdict}
        return self._row(contender, measure(self.metric, theirs), **paired)

    @cached_property
    def _readable(self) -> dict[str, Cases]:
        candidates = Selected(Study(self.study)).candidates
        names = [name for name in _COUNTERPARTS.values() if name in candidates]
        return {name: self.test.cases(candidates[name].scores.test) for name in names}

    def readable(self) -> Iterator[Row]:
        for name, cases in self._readable.items():
            yield self._against(f"our `{name}`", cases, self.cases)

    def peers(self, budget: float, skipped: list[str], features: bool = False) -> Iterator[Row]:
        """AutoGluon gets `budget`, and FLAML our time. The others take no budget."""
        left_out = {*skipped} if self.train.task.name == "binary" else {*skipped, "optbinning"}
        for name in _PEERS:
            if not {name, name + _WITH_FEATURES * features} & left_out:
                yield self.peer(name, budget if name == "AutoGluon" else self.seconds, features)


def taiwan(seed: int, setup: Setup) -> Iterator[Row]:
    study = init(setup.scratch / "study", "--example", "taiwan", settings=(f"seed={seed}",))
    contest = Contest(f"Taiwan, seed {seed}", study)
    # The peers may use sex and marriage, which the study protects.
    contest.raw_inputs = [name for name in contest.raw if name not in ("id", "default")]
    yield contest.ours()
    yield from contest.readable()
    for with_features in (False, True):
        yield from contest.peers(TAIWAN_SECONDS, setup.skipped, with_features)


def table(name: str, setup: Setup) -> Iterator[Row]:
    """`scoreline init` with its defaults."""
    file, target, settings = table_file(name, setup.data, setup.scratch)
    study = init(setup.scratch / "study", "--data", file, "--target", target, settings=settings)
    contest = Contest(name + " (not tuned to)" * (name in HELD_OUT), study)
    yield contest.ours()
    yield from contest.readable()
    yield from contest.peers(4 * contest.seconds, setup.skipped)
