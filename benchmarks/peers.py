"""Fit one peer and predict the test rows. Runs in the peers' environment, without scoreline.

    python benchmarks/peers.py PEER TASK SECONDS FOLDER

FOLDER holds train.parquet and test.parquet, with the outcome in `outcome`. The time recorded is
that of fitting alone: no imports, reading or scoring.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Predict = Callable[[pd.DataFrame], Any]
Fit = Callable[[pd.DataFrame, pd.Series], Predict]
METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
SCORED_ROWS = 100_000


def _fit_of(model: Any, task: str, /, **settings: Any) -> Fit:
    def fit(inputs: pd.DataFrame, y: pd.Series) -> Predict:
        model.fit(inputs, y, **settings)
        return model.predict if task == "regression" else model.predict_proba

    return fit


def autogluon(task: str, seconds: float, folder: str, presets: str = "best_quality") -> Fit:
    from autogluon.tabular import TabularPredictor

    model = TabularPredictor("outcome", task, METRICS[task], path=folder, verbosity=0)

    def fit(inputs: pd.DataFrame, y: pd.Series) -> Predict:
        model.fit(inputs.assign(outcome=y), presets=presets, time_limit=seconds)
        model.persist()
        return model.predict if task == "regression" else model.predict_proba

    return fit


def mljar(task: str, seconds: float, folder: str) -> Fit:
    from supervised.automl import AutoML

    metric = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}[task]
    kind = task if task == "regression" else f"{task}_classification"
    return _fit_of(AutoML(folder, mode="Explain", ml_task=kind, eval_metric=metric), task)


def lightgbm(task: str, seconds: float, folder: str) -> Fit:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return _fit_of((LGBMRegressor if task == "regression" else LGBMClassifier)(verbose=-1), task)


def optbinning(task: str, seconds: float, folder: str) -> Fit:
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    def fit(inputs: pd.DataFrame, y: pd.Series) -> Predict:
        categories = inputs.select_dtypes("category").columns.tolist()
        process = BinningProcess(inputs.columns.tolist(), categorical_variables=categories)
        card = Scorecard(process, LogisticRegression(max_iter=1000))
        return card.fit(inputs, y, metric_missing="empirical").predict_proba

    return fit


PEERS: dict[str, Callable[[str, float, str], Fit]] = {
    "AutoGluon": autogluon,
    "AutoGluon medium": partial(autogluon, presets="medium_quality"),
    "mljar Explain": mljar,
    "LightGBM": lightgbm,
    "optbinning": optbinning,
}


def rows_per_second(predict: Predict, rows: pd.DataFrame) -> float:
    """The best of up to three passes over 100,000 rows, or over fewer for a slow model."""
    started = time.perf_counter()
    predict(rows)
    affordable = int(2 * len(rows) / (time.perf_counter() - started))
    many = rows.iloc[np.arange(min(SCORED_ROWS, affordable)) % len(rows)].reset_index(drop=True)
    passes: list[float] = []
    while len(passes) < 3 and sum(passes) < 3:
        started = time.perf_counter()
        predict(many)
        passes.append(time.perf_counter() - started)
    return len(many) / min(passes)


def _as_taken(peer: str, table: pd.DataFrame) -> pd.DataFrame:
    """AutoGluon finds dates and text for itself. The others get dates as numbers, and no text."""
    if peer.startswith("AutoGluon"):
        labels = table.select_dtypes(["category", "string"])
        return table.astype(dict.fromkeys(labels, object))
    dates = table.select_dtypes("datetime")
    days = {name: (dates[name] - pd.Timestamp(0)) / pd.Timedelta(days=1) for name in dates}
    return table.assign(**days).select_dtypes(["number", "category"])


def main(peer: str, task: str, seconds: str, folder: str) -> None:
    files = (Path(folder, f"{part}.parquet") for part in ("train", "test"))
    train, test = (_as_taken(peer, pd.read_parquet(file)) for file in files)
    y, test = train.pop("outcome"), test.drop(columns="outcome")
    with tempfile.TemporaryDirectory() as scratch:
        fit = PEERS[peer](task, float(seconds), f"{scratch}/peer")
        started = time.perf_counter()
        predict = fit(train, y)
        figures = {"seconds": time.perf_counter() - started}
        prediction = np.asarray(predict(test), dtype=float)
        figures["rows_per_second"] = rows_per_second(predict, test)
    np.save(Path(folder, "prediction.npy"), prediction[:, 1] if task == "binary" else prediction)
    Path(folder, "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
