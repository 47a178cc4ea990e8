"""A stored form gives the numbers of the library that fitted it."""

from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from scoreline.core.parallel import threads_per_job
from scoreline.core.schema import Entry
from scoreline.kinds.encoding import Encoding, encode
from scoreline.kinds.lightgbm_shared import from_lightgbm
from scoreline.kinds.sklearn_shared import from_sklearn
from scoreline.model.forms.trees import Tree
from scoreline.training.fitting import fit_model

pytestmark = pytest.mark.slow


@given(st.integers(0, 1000))
def test_a_forest_converts_exactly_even_at_its_split_points(seed):
    random = np.random.default_rng(seed)
    design = random.normal(size=(60, 3)) * 10.0 ** random.integers(-3, 6, 3)
    design[random.random(design.shape) < 0.1] = np.nan
    forest = RandomForestClassifier(3, random_state=seed).fit(design, np.arange(60) % 3)
    form = from_sklearn(forest.estimators_, 3, [0, 1, 2])
    cuts = np.concatenate([tree.threshold for tree in form.trees])
    cuts = cuts[cuts < 1e30]
    near = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    rows = np.vstack([design, random.choice(near, (300, 3))])
    np.testing.assert_allclose(form.raw(rows), forest.predict_proba(rows), rtol=0, atol=1e-15)


def test_boosted_trees_convert_exactly():
    random = np.random.default_rng(0)
    design = random.normal(size=(300, 3))
    design[::7, 0] = np.nan
    booster = lgb.train({"verbose": -1}, lgb.Dataset(design, np.nansum(design, axis=1)), 20)
    design[::5, 1] = np.nan
    np.testing.assert_array_equal(from_lightgbm(booster).raw(design)[:, 0], booster.predict(design))


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("kind", "params", "estimator", "scale"),
    [
        ("logistic", {}, LogisticRegression(max_iter=1000), "standard"),
        ("naive_bayes", {}, GaussianNB(), "standard"),
        ("naive_bayes", {"distribution": "bernoulli"}, BernoulliNB(), "standard"),
        ("naive_bayes", {"distribution": "multinomial"}, MultinomialNB(), "minmax"),
    ],
)
def test_additive_terms_equal_scikit_learn(make_sample, task, kind, params, estimator, scale):
    sample = make_sample(task)
    sample = type(sample)(sample.task, sample.inputs[:5], sample.values, sample.y, sample.weight)
    entry = Entry(kind=kind, params=params, drop_first=True)
    _, design = encode(sample, entry, Encoding(scale))
    expected = estimator.fit(design, sample.y).predict_proba(design)
    found = sample.task.predict(fit_model(sample, entry, 0)[0].scores(sample.values))
    np.testing.assert_allclose(found, expected[:, 1] if task == "binary" else expected, atol=1e-9)


def test_a_blank_where_training_had_none_is_scored_as_the_median(make_sample):
    sample = make_sample()
    model = fit_model(sample, Entry(kind="boosting"), 0)[0]
    median = np.median(sample.values["debt"])
    blank, typical = (sample.values.replacing({"debt": np.full(400, x)}) for x in (np.nan, median))
    np.testing.assert_array_equal(model.scores(blank), model.scores(typical))


def test_a_network_records_its_shape_and_learning_curve(make_sample):
    sample = make_sample()
    sample = type(sample)(sample.task, sample.inputs[1:2], sample.values, sample.y, sample.weight)
    params = {
        "layers": [4, 3],
        "epochs": 5,
        "early_stopping": False,
        "optimizer": "sgd",
        "l2": 0.01,
    }
    _, details = fit_model(sample, Entry(kind="mlp", params=params), 0)
    assert details["layers"] == [1, 4, 3, 1]
    assert details["weight_count"] == (1 + 1) * 4 + (4 + 1) * 3 + (3 + 1) * 1
    assert len(details["learning_curve"]["loss"]) == 5


@pytest.mark.parametrize("change", [{"left": [0]}, {"right": [5]}, {"leaf_rows": [0, 1]}])
def test_a_damaged_tree_never_reaches_lightgbm(change):
    sound = {"column": [0], "threshold": [0.5], "blank_left": [1], "left": [-1], "right": [-2]}
    sound |= {"split_rows": [2], "leaf_rows": [1, 1], "leaf_value": [0.0, 1.0]}
    Tree(**sound)
    with pytest.raises(ValidationError):
        Tree(**sound | change)


def test_every_call_into_lightgbm_gives_the_same_number_of_threads(make_sample, monkeypatch):
    """It keeps one number for the whole process, so two at once can crash it."""
    texts, original = [], lgb.basic._param_dict_to_str
    monkeypatch.setattr(
        lgb.basic, "_param_dict_to_str", lambda p: texts.append(original(p)) or texts[-1]
    )
    sample = make_sample()
    for kind in ("boosting", "glassbox", "tree"):
        model = fit_model(sample, Entry(kind=kind), 0)[0]
        model.contributions(sample.values)
        model.scores(sample.values.take(slice(0, 1)))
    assert len(texts) > 10
    assert [text for text in texts if f"num_threads={threads_per_job()}" not in text.split()] == []


def test_seeds_average_fits_on_all_the_rows_but_a_fold_fits_one(make_sample):
    sample, entry = make_sample("regression"), Entry(kind="boosting", params={"n_estimators": 5})
    alone = [fit_model(sample, entry, seed)[0].raw(sample.values) for seed in (3, 4)]
    entry = entry.model_copy(update={"seeds": 2})
    assert not np.allclose(*alone)
    np.testing.assert_allclose(fit_model(sample, entry, 3)[0].raw(sample.values), np.mean(alone, 0))
    assert len(fit_model(replace(sample, is_fold=True), entry, 3)[0].parts) == 1
