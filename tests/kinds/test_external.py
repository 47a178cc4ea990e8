"""An estimator from another package is measured like any model, and never chosen."""

import numpy as np
import pytest
import sklearn

from scoreline.core.errors import UserError
from scoreline.training.candidates import Selected
from tests.pipeline.repository import Repository
from tests.support import Study

pytestmark = pytest.mark.slow

LOGISTIC = "sklearn.linear_model.LogisticRegression"


def external(estimator, **params):
    return {"kind": "external", "params": {"estimator": estimator, **params}}


@pytest.mark.slow
def test_it_is_tuned_and_judged_but_never_wins_and_the_report_gives_the_cost(tmp_path):
    stump = {"kind": "tree", "params": {"max_depth": 1}}
    search = external("sklearn.neighbors.KNeighborsClassifier") | {
        "space": {"n_neighbors": [1, 40]}
    }
    models = {"stump": stump, "outside": external(LOGISTIC)}
    study = Study.synthetic(tmp_path, models=models, tune={"near": search}).run("report")
    selected = Selected(study.files)
    assert (selected.champion, list(selected.mix("blend").weights)) == ("stump", ["stump"])
    assert selected.candidates["near"].details.search.winner == {"n_neighbors": 40}
    assert not (tmp_path / "models/candidates/outside/model.json").exists()
    page = (tmp_path / "reports/report.html").read_text()
    assert "outside cannot be the champion, since it cannot be stored" in page
    assert "measurably better than the champion" in page and "costs that much" in page
    assert sklearn.__version__ in str(
        study.json("data/probe/candidates/outside.json")["brought_in"]
    )


def test_lightgbms_own_wrapper_trains_in_a_stages_process(tmp_path):
    study = Repository(tmp_path)
    wrapper = external("lightgbm.LGBMClassifier", n_estimators=20, verbosity=-1)
    study.change(models={"wrapper": wrapper, "boosting": {"kind": "boosting"}})
    log = study.run("check").shell("python -m stages.train wrapper")
    assert float(log.split()[-1]) > 0.6


@pytest.mark.parametrize(
    ("task", "kind", "entry"),
    [
        ("binary", "tree", "DecisionTreeClassifier"),
        ("multiclass", "tree", "DecisionTreeClassifier"),
        ("regression", "tree", "DecisionTreeRegressor"),
    ],
)
def test_it_scores_as_the_same_estimator_does_as_a_kind(tmp_path, task, kind, entry):
    models = {
        "ours": {"kind": kind, "params": {"max_depth": 2}, "scale": "standard"},
        "theirs": external(f"sklearn.tree.{entry}", max_depth=2, min_samples_leaf=5),
    }
    study = Study.synthetic(tmp_path, task, rows=300, models=models).run("train")
    for part in ("cv", "test"):
        ours, theirs = (study.parquet(f"models/candidates/{n}/{part}.parquet") for n in models)
        np.testing.assert_allclose(theirs, ours, atol=1e-6)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"x": external("no_such_package.Model")}, "no_such_package cannot be imported"),
        ({"x": external("math.sqrt")}, "math.sqrt is no estimator"),
        ({"x": external("LogisticRegression")}, "must name a class with its module"),
        ({"x": {"kind": "external"}}, "must name a class with its module"),
        ({"x": external(LOGISTIC[:-1])}, "Did you mean.*LogisticRegression"),
        ({"x": external(LOGISTIC, max_itr=3)}, "Did you mean.*max_iter"),
        ({"x": external(LOGISTIC, C=-1)}, "'C' parameter"),
        ({"x": external("sklearn.svm.LinearSVC")}, "needs a classifier with predict_proba"),
    ],
)
def test_a_bad_entry_stops_the_run_before_training(tmp_path, sections, message):
    with pytest.raises(UserError, match=message):
        Study.synthetic(tmp_path, rows=50, models=sections).run("check")


def test_it_cannot_be_named_as_the_champion(tmp_path):
    study = Study.synthetic(tmp_path, models={"x": external(LOGISTIC)}, select={"champion": "x"})
    with pytest.raises(UserError, match="never stored"):
        study.run("probe")
