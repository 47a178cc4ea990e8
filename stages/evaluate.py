"""Measure every model on the training rows, out of fold and on the test rows."""

import pandas as pd

from scoreline.assessment.evaluation import Evaluator
from scoreline.assessment.series import plot_series
from scoreline.core.escaping import write_series
from scoreline.core.files import plain, write_json
from scoreline.decision.strategy import CutOffFigures, describe
from scoreline.model.policy import Policy
from scoreline.splitting.rows import read_folds, read_test, read_train
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage
from scoreline.training.candidates import Selected

# dvc.yaml declares these for every task, and DVC warns of a missing file but skips an empty one.
CHARTS = ("roc", "precision_recall", "calibration", "confusion", "threshold", "errors")


def main(study: Study) -> None:
    policy, selected, test = Policy.read(study / paths.POLICY), Selected(study), read_test(study)
    train, folds = read_train(study), read_folds(study)
    evaluator = Evaluator(study.params, selected, policy, train, test, folds)
    models, summary = evaluator.all_figures()
    write_json(study / paths.MODEL_METRICS, models)
    write_json(study / paths.SUMMARY_METRICS, summary)
    champion = evaluator.champion.test
    decided = describe(policy, study.params.decision, champion, test)
    write_json(study / paths.EVALUATE_PLOTS / "decision.json", decided)
    tested = {name: evaluator.scored(name).test for name in selected.names}
    strategy = decided.strategy if isinstance(decided, CutOffFigures) else []
    tables = plot_series(test.task, tested, champion, strategy)
    blank = dict.fromkeys(CHARTS, pd.DataFrame(columns=["not_for_this_task"]))
    for name, series in (blank | tables).items():
        write_series(study / paths.EVALUATE_PLOTS / f"{name}.csv", series.map(plain))


if __name__ == "__main__":
    run_stage(main)
