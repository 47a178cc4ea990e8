"""The speed targets. Each row sets one of our figures beside what it is measured against."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import scoreline
from benchmarks.peers import rows_per_second
from benchmarks.quality import Contest
from benchmarks.scale import write_synthetic
from benchmarks.studies import PEERS_PYTHON, ROOT, Row, Setup, init, timed
from scoreline.core.files import read_json
from scoreline.core.inputs import Inputs, Values
from scoreline.core.schema import Entry
from scoreline.kinds.encoding import Encoding, encode
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Selected
from scoreline.training.cross_validation import Problem
from scoreline.training.fitting import fit_model
from scoreline.training.train import read_problem

TAIWAN = ROOT / "data/bundled/taiwan.parquet"
_AUTOGLUON_SECONDS = 300


def speed_row(what: str, ours: float, against: str, theirs: float, unit: str, target: float) -> Row:
    """`ratio` is how many times faster we are, and `target` the least that it should be."""
    ratio = ours / theirs if unit.endswith("/s") else theirs / ours
    figures = {"ours": ours, "against": against, "theirs": theirs, "unit": unit}
    return {"what": what, **figures, "ratio": ratio, "target": target}


def _seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _taiwan(folder: Path, *settings: str) -> Path:
    return init(folder, "--example", "taiwan", settings=settings)


def runs(setup: Setup) -> Iterator[Row]:
    only = ("models={boosting: {kind: boosting}}", "tune={}")
    one = Contest("", _taiwan(setup.scratch / "one", *only))
    ours, mljar = one.ours(), one.peer("mljar Explain")
    what = f"A one-model study with its report (test AUC {ours['value']:.4f})"
    yield speed_row(
        what, one.seconds, f"mljar Explain ({mljar['value']:.4f})", mljar["seconds"], "s", 2
    )
    study = _taiwan(setup.scratch / "default")
    whole = timed("dvc", "repro", cwd=study).seconds
    drawing = timed("python", "-m", "stages.report", cwd=study).seconds
    yield speed_row("Drawing the default report", drawing, "the default run", whole, "s", 10)


def python(setup: Setup) -> Iterator[Row]:
    """Both tables are synthetic, with 30 inputs."""
    small = write_synthetic(setup.scratch / "small.csv", 1000, 30)
    study = init(setup.scratch / "study", "--data", small, "--target", "y")
    # In a new process, so that its imports and its guesses count. `folder` asks for every result.
    program = (
        f"import pandas, scoreline; scoreline.fit(pandas.read_csv({str(small)!r}), 'y').folder"
    )
    ours, theirs = timed(sys.executable, "-c", program), timed("dvc", "repro", cwd=study)
    what = "`scoreline.fit` on 1,000 rows, with the default models and the report"
    yield speed_row(what, ours.seconds, "`dvc repro`", theirs.seconds, "s", 2)

    table = pd.read_csv(write_synthetic(setup.scratch / "large.csv", 100_000, 30))
    table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
    theirs_to_fit = table.drop(columns="id").rename(columns={"y": "outcome"})
    for part, rows in (("train", theirs_to_fit), ("test", theirs_to_fit[:1000])):
        rows.to_parquet(setup.scratch / f"{part}.parquet")
    timed(PEERS_PYTHON, ROOT / "benchmarks/peers.py", "optbinning", "binary", 0, setup.scratch)
    card = {"models": {"scorecard": {"kind": "scorecard"}}}
    # The peer's time leaves out its imports, so a small fit loads ours first.
    scoreline.fit(table[:1000], "y", card)
    seconds = _seconds(lambda: scoreline.fit(table, "y", card).model)
    peer = read_json(setup.scratch / "figures.json")["seconds"]
    what = "A scorecard from `scoreline.fit` on 100,000 rows, with its five folds"
    yield speed_row(what, seconds, "optbinning's one fit", peer, "s", 1)


def scoring(setup: Setup) -> Iterator[Row]:
    contest, rows = Contest("", _taiwan(setup.scratch / "study")), pd.read_parquet(TAIWAN)
    study, ours = contest.study, contest.ours()["rows_per_second"]
    theirs = contest.peer("AutoGluon medium", _AUTOGLUON_SECONDS)["rows_per_second"]
    yield speed_row("The default champion scores", ours, "AutoGluon medium", theirs, "rows/s", 2)
    model = scoreline.load(study / paths.MODEL_FILE)
    single = [rows.iloc[[number]] for number in range(300)]
    latency = 1000 * median(_seconds(lambda row=row: model.score(row)) for row in single)  # type: ignore[misc]
    yield speed_row("One row through Python", latency, "the limit", 5, "ms", 1)
    yield from _readable_models(contest, rows)


def _readable_models(contest: Contest, rows: pd.DataFrame) -> Iterator[Row]:
    only = ("models={scorecard: {kind: scorecard}}", "tune={}", "features={}", "columns.labels={}")
    card = Contest("", _taiwan(contest.study.with_name("card"), *only))
    ours, theirs = (row["rows_per_second"] for row in (card.ours(), card.peer("optbinning")))
    yield speed_row("`scorecard` scores raw columns", ours, "optbinning", theirs, "rows/s", 2)
    timed("dvc", "exp", "run", "-S", "select.champion=glassbox", "decide", cwd=contest.study)
    glassbox = scoreline.load(contest.study / paths.MODEL_FILE)
    boosting = Selected(Study(contest.study)).candidates["boosting"].model
    shap = rows_per_second(
        lambda frame: boosting.contributions(Values.of(frame, boosting.inputs)), contest.test.frame
    )
    ours = rows_per_second(lambda frame: glassbox.score(frame, reasons=True), rows)
    yield speed_row("`glassbox` gives reasons", ours, "TreeSHAP on `boosting`", shap, "rows/s", 100)


def _textbook(setup: Setup, choose: Callable[[Entry], bool]) -> tuple[Path, str, Any, Problem]:
    study = init(setup.scratch / "study", "--example", "taiwan-textbook")
    timed("dvc", "repro", "check", cwd=study)
    params = Study(study).params
    name, entry = next(pair for pair in params.candidates.items() if choose(pair[1]))
    inputs = Inputs.read(study / paths.INPUTS).chosen(entry.columns, name)
    return study, name, entry, read_problem(Study(study), inputs, params.seed)


def grid(setup: Setup) -> Iterator[Row]:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GridSearchCV

    study, name, entry, problem = _textbook(setup, lambda entry: hasattr(entry, "space"))
    ours = timed("python", "-m", "stages.train", name, cwd=study).seconds
    trials = read_json(study / paths.CANDIDATES / name / "details.json")["search"]["trials"]
    best = max(trial["mean"]["roc_auc"] for trial in trials if not trial["cut_short"])
    forest = RandomForestClassifier(**entry.params)
    peer = GridSearchCV(forest, entry.space, scoring="roc_auc", n_jobs=-1)
    design = encode(problem.sample, entry, Encoding())[1]
    theirs = _seconds(lambda: peer.fit(design, problem.sample.y))
    what = f"The textbook's forest grid (best CV AUC {best:.5f})"
    yield speed_row(what, ours, f"`GridSearchCV` ({peer.best_score_:.5f})", theirs, "s", 10)


def network(setup: Setup) -> Iterator[Row]:
    _, _, entry, problem = _textbook(setup, lambda entry: entry.params.get("epochs") == 150)
    # Through our module, so that both sides run under the same TensorFlow settings.
    from scoreline.kinds.mlp.network import keras

    ours = _seconds(lambda: fit_model(problem.sample, entry, 0))
    design = encode(problem.sample, entry, Encoding())[1]
    layers = [keras.layers.Dense(units, "relu") for units in entry.params["layers"]]
    model = keras.Sequential([*layers, keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")
    schedule = {key: entry.params[key] for key in ("epochs", "batch_size")}
    theirs = _seconds(lambda: model.fit(design, problem.sample.y, verbose=0, **schedule))
    yield speed_row(
        "The textbook's 5 × 64 network, 150 epochs", ours, "Keras `fit`", theirs, "s", 10
    )


def reading(setup: Setup) -> Iterator[Row]:
    from scoreline.reading.table import read_table

    path = write_synthetic(setup.scratch / "tidy.csv", 5_000_000, 30)
    passes = [
        (_seconds(lambda: read_table(path)), _seconds(lambda: pd.read_csv(path))) for _ in range(2)
    ]
    ours, theirs = np.min(passes, axis=0)
    what = f"Reading and typing a tidy {path.stat().st_size / 1e9:.1f} GB CSV"
    yield speed_row(what, ours, "`pandas.read_csv`", theirs, "s", 1)
