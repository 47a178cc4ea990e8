from functools import cache

import lightgbm as lgb
import numpy as np
import pytest
import shap
from sklearn import ensemble, tree

from scoreline.kinds.kind import ALL_TASKS, KINDS, load_kind
from scoreline.kinds.lightgbm_shared import from_lightgbm
from scoreline.kinds.sklearn_shared import from_sklearn
from tests.explain.subjects import blend, fitted, loans, sample_of

pytestmark = pytest.mark.slow

QUICK = {
    "mlp": {"epochs": 2, "layers": [8, 8], "early_stopping": False},
    "kernel": {"centres": 30, "steps": 3},
    "forest": {"n_estimators": 8},
    "boosting": {"n_estimators": 60, "num_leaves": 3},
}


@cache
def model_of(kind, task):
    return fitted(loans(task, 300), kind, params=QUICK.get(kind, {}))


def new_values(task):
    """Other rows, with a blank and an extreme value that training never held."""
    values = sample_of(loans(task, 60, seed=1)).values
    debt, region = values["debt"].copy(), values["region"].copy()
    debt[0], debt[1], region[2] = np.nan, 50, np.nan
    return values.replacing({"debt": debt, "region": region})


def assert_adds_up(model, values):
    base, shares = model.contributions(values)
    assert shares.shape == (values.size, len(model.inputs), len(base))
    np.testing.assert_allclose(base + shares.sum(axis=1), model.scores(values), rtol=0, atol=1e-6)


def tasks_of(kind):
    """A kind that does binary does multiclass too, one class against the rest."""
    tasks = load_kind(kind).tasks
    return [t for t in ALL_TASKS if t in tasks or (t == "multiclass" and "binary" in tasks)]


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_add_up_for_every_kind_and_task(kind):
    for task in tasks_of(kind):
        assert_adds_up(model_of(kind, task), new_values(task))


@pytest.mark.parametrize("task", ALL_TASKS)
def test_a_calibrated_blend_of_every_kind_adds_up(task):
    champion = blend(*(model_of(kind, task) for kind in KINDS if task in tasks_of(kind)))
    assert_adds_up(champion, new_values(task).take(slice(0, 60)))


@pytest.mark.parametrize(
    ("task", "kind", "entry"),
    [
        ("regression", "linear", {"log_target": True}),
        ("regression", "tree", {"log_target": True, "bags": 3}),
        ("binary", "logistic", {"bags": 3, "scale": "ramps"}),
        ("multiclass", "tree", {"one_vs_rest": True}),
    ],
)
def test_contributions_add_up_under_an_entrys_options(task, kind, entry):
    assert_adds_up(fitted(loans(task, 300), kind, **entry), new_values(task))


def design_and_outcome(task):
    sample = sample_of(loans(task, 300))
    # scikit-learn and shap both compare in float32.
    design = np.column_stack(list(sample.values.columns.values())).astype(np.float32).astype(float)
    return design, sample.y, sample.task.outputs


def assert_matches_shap(form, estimator, design, outputs):
    explainer = shap.TreeExplainer(estimator)
    expected = explainer.shap_values(design).reshape(*design.shape, -1)[:, :, -outputs:]
    base, shares = form.contributions(design)
    np.testing.assert_allclose(shares, expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(base, np.ravel(explainer.expected_value)[-outputs:], atol=1e-9)


@pytest.mark.parametrize("task", ALL_TASKS)
@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "ExtraTrees"])
def test_tree_and_forest_contributions_match_shap(task, family):
    design, y, outputs = design_and_outcome(task)
    name = family + ("Regressor" if task == "regression" else "Classifier")
    estimator = getattr(tree, name)() if family == "DecisionTree" else getattr(ensemble, name)(6)
    estimator.set_params(max_depth=5, random_state=0).fit(design, y)
    columns = [1] if task == "binary" else list(range(outputs))
    form = from_sklearn(getattr(estimator, "estimators_", [estimator]), design.shape[1], columns)
    assert_matches_shap(form, estimator, design, outputs)


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier")
@pytest.mark.parametrize("task", ALL_TASKS)
def test_boosting_contributions_match_shap(task):
    design, y, outputs = design_and_outcome(task)
    settings = {"objective": task, "num_class": outputs, "num_threads": 1, "verbosity": -1}
    booster = lgb.train(settings, lgb.Dataset(design, y), 15)
    assert_matches_shap(from_lightgbm(booster), booster, design, outputs)
