import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from tests.support import Study

pytestmark = pytest.mark.slow

INPUTS = ["debt", "late", "noise"]
GRID = {"max_depth": [1, 3, 12], "max_features": [1, 3], "n_estimators": [25, 40, 60]}


def auc(forest, design, y):
    """Equal votes are a tie, however the last bit of their sum was rounded."""
    return roc_auc_score(y, forest.predict_proba(design)[:, 1].round(12))


def searched(folder, **search):
    study = Study.synthetic(folder, models={}, tune={"t": {"columns": INPUTS, **search}})
    return study.run("train"), study.json("models/candidates/t/details.json")["search"]


def test_an_exhaustive_grid_gives_grid_search_cvs_figures_and_a_quick_one_its_winner(tmp_path):
    forest = {"kind": "forest", "params": {"random_state": 3}, "space": GRID}
    study, full = searched(tmp_path / "full", **forest, exhaustive=True)
    train, parts = (
        study.parquet("data/split/train.parquet"),
        study.parquet("data/split/folds.parquet"),
    )
    folds = [(np.flatnonzero(parts[k] == 1), np.flatnonzero(parts[k] == 2)) for k in parts]
    estimator = RandomForestClassifier(random_state=3, min_samples_leaf=5)
    peer = GridSearchCV(estimator, GRID, scoring=auc, cv=folds)
    results = peer.fit(train[INPUTS].to_numpy(), train._y).cv_results_
    assert [trial["params"] for trial in full["trials"]] == results["params"]
    for figure in ("mean", "std"):
        found = [trial[figure]["roc_auc"] for trial in full["trials"]]
        assert found == pytest.approx(results[f"{figure}_test_score"], abs=1e-6)
    assert full["winner"] == peer.best_params_

    _, quick = searched(tmp_path / "quick", **forest)
    assert sum(trial["cut_short"] for trial in quick["trials"]) == 9
    for trial, complete in zip(quick["trials"], full["trials"], strict=True):
        assert trial["cut_short"] or trial == complete


def test_a_list_of_grids_is_searched_in_turn(tmp_path):
    space = [{"max_depth": [1, 2]}, {"min_samples_leaf": [50], "criterion": ["entropy"]}]
    _, search = searched(tmp_path, kind="tree", space=space, metric="log_loss")
    assert [list(trial["params"].values()) for trial in search["trials"]] == [
        [1],
        [2],
        [50, "entropy"],
    ]
    assert search["winner"] == min(search["trials"], key=lambda t: t["mean"]["log_loss"])["params"]


@pytest.mark.parametrize("method", ["random", "tpe"])
def test_drawn_trials_stay_in_their_ranges_and_repeat(tmp_path, method):
    space = {
        "max_depth": {"low": 1, "high": 6},
        "ccp_alpha": {"low": 1e-4, "high": 0.1, "log": True},
    }
    settings = {"kind": "tree", "search": method, "trials": 7, "space": space}
    (_, first), (_, second) = (searched(tmp_path / name, **settings) for name in "ab")
    assert first == second and len(first["trials"]) == 7
    for trial in first["trials"]:
        assert trial["params"]["max_depth"] in range(1, 7)
        assert 1e-4 <= trial["params"]["ccp_alpha"] <= 0.1
