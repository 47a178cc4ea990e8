"""What related tables gain: `scoreline init --related`, unedited, against the flat table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.studies import PEERS_PYTHON, ROOT, Row, Setup, init, timed
from scoreline.core.files import read_json
from scoreline.splitting.rows import ROW, read_test
from scoreline.statistics.intervals import difference
from scoreline.statistics.metrics import measure
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Selected

_BOOSTING = "models={boosting: {kind: boosting}}"


@dataclass(frozen=True)
class Task:
    target: str
    settings: tuple[str, ...]
    # The related tables that the flat study has too, though it summarises none; and the others.
    shared: tuple[str, ...]
    more: tuple[str, ...]


TASKS = {
    "coupons": Task(
        "redeemed",
        ("split.test_from=2017-08-15",),
        ("households",),
        ("purchases", "products", "redemptions", "campaigns"),
    ),
    "flights": Task("late", (_BOOSTING,), (), ("planes", "weather")),
    "cdnow": Task(
        "buys",
        ("target.derive=count(purchases.*) > 0", "target.within=90 days", _BOOSTING),
        ("purchases",),
        (),
    ),
}


def gain(name: str, setup: Setup) -> Iterator[Row]:
    task, folder = TASKS[name], setup.scratch
    timed(PEERS_PYTHON, ROOT / "benchmarks/related_tables.py", name, folder)
    flat = _run(folder / "flat", task, task.shared, "history={}")
    related = _run(folder / "related", task, task.shared + task.more)
    before, after = (read_json(one / paths.SUMMARY_METRICS) for one in (flat, related))
    studies = [Study(related), Study(flat)]
    tests = [read_test(study) for study in studies]
    # A study may set aside rows that the other keeps.
    _, *shared = np.intersect1d(tests[0].frame[ROW], tests[1].frame[ROW], return_indices=True)
    ours, theirs = (
        test.cases(Selected(study).scores().test).take(rows)
        for study, test, rows in zip(studies, tests, shared, strict=True)
    )
    gap = difference("roc_auc", ours, theirs)
    yield {
        "task": name,
        "flat": measure("roc_auc", theirs),
        "related": measure("roc_auc", ours),
        "cross_validated": [before["cv"]["roc_auc"], after["cv"]["roc_auc"]],
        "gain": [gap.low, gap.high],
        "summaries": len(studies[0].params.history),
    }


def _run(study: Path, task: Task, tables: tuple[str, ...], *settings: str) -> Path:
    options = [f"--related={name}={study.parent / name}.parquet" for name in tables]
    options += [f"--data={study.parent / 'cases.parquet'}", f"--target={task.target}"]
    init(study, *options, settings=task.settings + settings)
    timed("dvc", "repro", "evaluate", cwd=study)
    return study
