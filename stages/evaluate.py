"""Measure every model on the training rows, out of fold and on the test rows."""

import pandas as pd

from scoreline.analysis.evaluation import Evaluator
from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import plain, write_json
from scoreline.core.params import load_params
from scoreline.core.spreadsheet import write_series
from scoreline.model.policy import Policy
from scoreline.splitting.rows import read_folds, read_test, read_train
from scoreline.training.selected import Selected

# dvc.yaml declares these for every task, and DVC warns of a missing file but skips an empty one.
CHARTS = ("roc", "precision_recall", "calibration", "confusion", "threshold", "errors")


def main() -> None:
    policy = Policy.read(paths.POLICY)
    evaluator = Evaluator(
        load_params(), Selected(), policy, read_train(), read_test(), read_folds()
    )
    models, summary = evaluator.all_figures()
    write_json(paths.MODEL_METRICS, models)
    write_json(paths.SUMMARY_METRICS, summary)
    write_json(paths.EVALUATE_PLOTS / "decision.json", evaluator.test_decision())
    blank = dict.fromkeys(CHARTS, pd.DataFrame(columns=["not_for_this_task"]))
    for name, series in (blank | evaluator.series()).items():
        write_series(paths.EVALUATE_PLOTS / f"{name}.csv", series.map(plain))


if __name__ == "__main__":
    run(main)
