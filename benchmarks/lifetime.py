"""Lifetime risk: against a known truth, against the survival libraries, and at scale.

    python -m benchmarks.lifetime truth|tables|speed|scale [--rows N]

`tables` and `speed` need the peers: make benchmarks/.lifetime-peers/.installed
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import scoreline
from benchmarks.lifetime_peers import FOLDS, PEERS, TABLES, horizons
from benchmarks.loan_book import TARGET, loan_book
from benchmarks.studies import ROOT
from scoreline.core.files import read_json
from scoreline.core.inputs import Input
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.kinds.kind import Sample
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.scorer import Scorer
from scoreline.splitting.rows import OUTCOME, WEIGHT, Rows
from scoreline.statistics.intervals import Z_95
from scoreline.statistics.survival import EVENT, EXIT, OPEN, FollowUp
from scoreline.training.fitting import fit_model
from scoreline.training.hazards import AtRisk, fit_timing

PEERS_PYTHON = ROOT / "benchmarks/.lifetime-peers/bin/python"
_KINDS = {kind: {"kind": kind} for kind in ("logistic", "scorecard", "glassbox", "boosting")}
_BY_DATE: dict[str, Any] = {
    "columns": {"id": ["id"], "time": "issued"},
    "split": {"method": "stratified", "folds": 3},
    "features": {},
}


def _fitted(table: pd.DataFrame, target: str, params: dict[str, Any]) -> Scorer:
    with redirect_stdout(sys.stderr):
        return scoreline.fit(table, target, params).model


def truth(rows: int, folder: Path) -> Iterator[str]:
    """Mean probability over the truth, for new loans in each of the lifetime model's grades."""
    (table, _), (new, chances) = loan_book(rows), loan_book(100_000, seed=1)
    params = _BY_DATE | {"models": _KINDS}
    found = _fitted(table, "status", params | {"target": TARGET}).score(new)
    grades = sorted(found.grade.unique())
    yield f"| Horizon | Way | {' | '.join(grades)} |\n|---|---|{'---|' * len(grades)}"
    for horizon in TARGET["horizons"]:
        bad = (table.status == "Charged Off") & (table.months_on_book <= horizon)
        plain = table.drop(columns=["status", "months_on_book"]).assign(bad=1 * bad)
        ways = {"`target.duration`": found[f"probability_within_{horizon}"]}
        for way, kept in (("set aside", plain[table.status != "Current"]), ("as good", plain)):
            model = _fitted(kept, "bad", params | {"target": {"positive": 1}})
            ways[f"Open loans {way}"] = model.score(new).probability
        true = pd.Series(chances[:, horizon - 1]).groupby(found.grade).mean()
        for way, chance in ways.items():
            ratios = chance.groupby(found.grade).mean() / true
            yield f"| {horizon} | {way} | {' | '.join(f'{one:.2f}' for one in ratios)} |"


def tables(rows: int, folder: Path) -> Iterator[str]:
    """The integrated Brier score out of fold, with the models that `init` proposes."""
    _run_peers("tables", folder)
    header = ["Table", "Rows", "scoreline", *PEERS, "Ours less the best, 95%"]
    yield f"| {' | '.join(header)} |\n|{'---|' * len(header)}"
    for name in TABLES:
        table, theirs = pd.read_parquet(folder / f"{name}.parquet"), np.load(folder / f"{name}.npy")
        times, ours = horizons(table).tolist(), np.zeros(theirs.shape[1:])
        target = {"positive": 1, "duration": "duration", "horizons": times}
        # The peers see every column and learn from every row, so the study does too.
        params = {"target": target, "columns": {"protected": []}, "select": {"refit": True}}
        for fold in range(FOLDS):
            study = folder / f"{name}-{fold}"
            with redirect_stdout(sys.stderr):
                known = table[table.fold != fold].drop(columns="fold")
                scoreline.fit(known, "event", params, folder=study)
            scored = scoreline.load(study / "models/final.zip").score(table[table.fold == fold])
            ours[table.fold == fold] = scored.filter(like="probability_within_")
        seen = FollowUp(table.duration.to_numpy(), table.event.to_numpy(), np.ones(len(table)))
        weights = np.column_stack([seen.weights_at(one) for one in times])
        outcomes = np.column_stack([seen.events_by(one) for one in times])
        own, *others = [(weights * (outcomes - one) ** 2).mean(axis=1) for one in (ours, *theirs)]
        gaps = own - min(others, key=np.mean)
        low, high = gaps.mean() + Z_95 * np.array([-1, 1]) * gaps.std() / len(gaps) ** 0.5
        figures = " | ".join(f"{one.mean():.4f}" for one in (own, *others))
        yield f"| {name} | {len(table):,} | {figures} | {low:+.4f} to {high:+.4f} |"


def speed(rows: int, folder: Path) -> Iterator[str]:
    """One boosting model with its pilot and its table of hazards, in CPU seconds."""
    table = loan_book(rows)[0]
    ends = table.status.map({"Current": OPEN, "Charged Off": EVENT, "Fully Paid": EXIT}).to_numpy()
    seen = FollowUp(table.months_on_book.to_numpy(), ends, np.ones(rows))
    design = table.drop(columns=["id", "issued", "status", "months_on_book"])
    design.assign(event=ends, duration=seen.duration).to_parquet(folder / "book.parquet")
    task = Task(name="binary", target="", labels=[["0"], ["1"]], horizons=TARGET["horizons"])
    frame = design.assign(**{OUTCOME: 1.0 * seen.events_by(task.horizons[0]), WEIGHT: 1.0})
    started = time.process_time()
    sample = Sample.of(Rows(frame, task), [Input(name=name, type="number") for name in design])
    taught = AtRisk.of(sample, seen, np.arange(rows)).taught()
    model = fit_model(taught, Entry(kind="boosting"), 0)[0]
    fit_timing(seen, model.scores(sample.values)[:, 0], task.horizons)
    ours = time.process_time() - started
    yield f"scoreline: {ours:.1f} CPU seconds"
    _run_peers("speed", folder)
    for peer, seconds in read_json(folder / "speed.json").items():
        yield f"{peer}: {seconds:.1f} CPU seconds, {seconds / ours:.1f} times as long"


def scale(rows: int, folder: Path) -> Iterator[str]:
    """A whole study of loans that run for 60 months, from the table to the report."""
    money = {"amount": "loan_amount", "loss_share": 0.6, "term": "term_months", "rate": 0.01}
    models = {kind: _KINDS[kind] for kind in ("logistic", "boosting")}
    params = _BY_DATE | {"target": TARGET, "models": models, "decision": money}
    with redirect_stdout(sys.stderr):
        scoreline.fit(loan_book(rows)[0], "status", params).file("reports/report.html")
    used = resource.getrusage(resource.RUSAGE_SELF)
    yield f"{rows:,} loans: {time.process_time():.0f} CPU seconds, {used.ru_maxrss / 2**20:.1f} GB"


def _run_peers(part: str, folder: Path) -> None:
    script = ROOT / "benchmarks/lifetime_peers.py"
    subprocess.run([PEERS_PYTHON, script, part], cwd=folder, check=True)


def main() -> None:
    parts = {truth: 100_000, tables: 0, speed: 100_000, scale: 1_000_000}
    parser = argparse.ArgumentParser(description="Benchmarks of lifetime risk.")
    parser.add_argument("part", choices=[part.__name__ for part in parts])
    parser.add_argument("--rows", type=int, help="the number of synthetic loans")
    arguments = parser.parse_args()
    part = next(part for part in parts if part.__name__ == arguments.part)
    warnings.simplefilter("ignore", UnseenValuesWarning)
    with tempfile.TemporaryDirectory() as folder:
        for line in part(arguments.rows or parts[part], Path(folder)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
