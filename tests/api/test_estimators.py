"""`Classifier` and `Regressor` behave as scikit-learn's own estimators do."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scoreline import Classifier, Regressor, UserError
from tests.support import synthetic_table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
NUMBERS = ["income", "debt", "late"]


def only(kind, **sections):
    return {"models": {kind: {"kind": kind}}, "split": {"folds": 2}} | sections


def test_a_classifier_cross_validates_in_a_pipeline_of_arrays(capsys):
    table = synthetic_table()
    steps = make_pipeline(StandardScaler(), Classifier(only("logistic")))
    scores = cross_val_score(
        steps, table[NUMBERS].to_numpy(), table.y, cv=2, scoring="roc_auc", error_score="raise"
    )
    assert is_classifier(steps) and scores.min() > 0.65
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("task", "params"),
    [("binary", {}), ("binary", {"target": {"positive": "bad"}}), ("multiclass", {})],
)
def test_probabilities_follow_the_classes_and_survive_a_pickle(task, params):
    table = synthetic_table(task)
    X, y = table.drop(columns="y"), table.y.map(lambda one: {0: "good", 1: "bad"}.get(one, one))
    given = Classifier(only("logistic", **params))
    fitted = clone(given).fit(X, y)
    assert fitted.get_params() == given.get_params()
    assert fitted.model_.file.learned.rows == len(X)
    chances = fitted.predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    shares = [(y == label).mean() for label in fitted.classes_]
    np.testing.assert_allclose(chances.mean(axis=0), shares, atol=0.03)
    assert fitted.predict(X).tolist() == fitted.classes_[chances.argmax(axis=1)].tolist()
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.predict_proba(X[X.columns[::-1]]), chances)
    assert fitted.study_ and not hasattr(again, "study_")


def test_a_regressor_takes_weights_and_a_column_with_the_targets_name():
    table = synthetic_table("regression")
    X = table[NUMBERS].rename(columns={"debt": "target"})
    is_spoilt = np.arange(len(X)) % 2 == 0
    y, weights = table.y.to_numpy() + 100 * is_spoilt, np.where(is_spoilt, 0.001, 1)
    fitted = Regressor(only("linear")).fit(X, y, sample_weight=weights)
    assert is_regressor(fitted) and fitted.score(X, table.y) > 0.5
    assert list(X) == list(fitted.feature_names_in_) == ["income", "target", "late"]
    np.testing.assert_array_equal(fitted.predict(X.to_numpy()), fitted.predict(X))
    with pytest.raises(UserError, match="has 2 columns"):
        fitted.predict(X.to_numpy()[:, :2])


def test_mistakes_are_named():
    X = np.zeros((4, 2))
    with pytest.raises(NotFittedError):
        Classifier().predict(X)
    for rows, y, message in [
        (X, [0.5, 1, 2, 3], "Use scoreline.Regressor"),
        (X, [0, 1, None, 1], "one known outcome"),
        (X, [0, 1], "4 rows"),
        (X, [1, 1, 1, 1], "only one class"),
        (X[:, 0], [0, 1, 0, 1], "must be a table"),
    ]:
        with pytest.raises(UserError, match=message):
            Classifier().fit(rows, y)
