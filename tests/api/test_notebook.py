"""`scoreline.study`: a study's results as DataFrames."""

import pytest
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import scoreline
from scoreline.core.errors import UserError
from tests.support import Study, synthetic_table

MEASURES = {
    "binary": ("roc_auc", lambda rows: roc_auc_score(rows.outcome, rows.probability)),
    "regression": ("rmse", lambda rows: root_mean_squared_error(rows.outcome, rows.prediction)),
    "multiclass": (
        "log_loss",
        lambda rows: log_loss(rows.outcome, rows.filter(like="probability_").sort_index(axis=1)),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("task", MEASURES)
def test_the_frames_agree_with_the_metrics_and_the_source(tmp_path, monkeypatch, task):
    study = Study.synthetic(tmp_path / "study", task, rows=300).run("evaluate")
    study.run_stage("validate")
    monkeypatch.chdir(tmp_path)
    results = scoreline.study("study")
    monkeypatch.chdir(tmp_path.parent)
    (metric, measure), summary = MEASURES[task], study.json("metrics/summary.json")
    rows, source = results.predictions(), synthetic_table(task, 300).set_index("id")
    assert sorted(rows.id) == list(source.index)
    assert rows.outcome.tolist() == source.y[rows.id].tolist()
    assert rows.fold.isna().tolist() == (rows.part == "test").tolist()
    assert measure(rows[rows.part == "test"]) == pytest.approx(summary["test"][metric], rel=1e-4)
    board = results.leaderboard()
    assert board.test[board.is_champion].item() == pytest.approx(summary["test"][metric], rel=1e-4)
    tree = results.predictions("tree").query("part == 'test'")
    assert measure(tree) == pytest.approx(board.test["tree"], rel=1e-4)
    checks = study.json("metrics/validation.json")["checks"]
    assert results.checks().status.to_dict() == {key: one["status"] for key, one in checks.items()}
    with pytest.raises(UserError, match="no model forest"):
        results.predictions("forest")


def test_a_folder_without_results_says_what_to_do(tmp_path):
    with pytest.raises(UserError, match="is not a study"):
        scoreline.study(tmp_path)
    Study.synthetic(tmp_path, rows=50)
    with pytest.raises(UserError, match=r"has not run.*dvc repro"):
        scoreline.study(tmp_path)


def test_results_of_another_version_say_what_to_do(tmp_path):
    Study.synthetic(tmp_path, rows=50)
    (tmp_path / "metrics").mkdir(exist_ok=True)
    for name in ("validation", "data"):
        (tmp_path / f"metrics/{name}.json").write_text('{"levels": 6}')
    for read in (scoreline.study(tmp_path).columns, scoreline.study(tmp_path).checks):
        with pytest.raises(UserError, match=r"another version.*scoreline upgrade.*dvc repro"):
            read()
