from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as sk

from scoreline.core.tasks import Task
from scoreline.statistics.metrics import Cases, measure, metric_names

seeds = st.integers(0, 10_000)


def cases_for(task, seed, rows=80):
    random = np.random.default_rng(seed)
    weight = random.integers(1, 4, rows).astype(float)
    if task == "regression":
        return Cases(random.normal(5, 2, rows), random.normal(5, 1, rows), weight)
    if task == "binary":
        return Cases(np.arange(rows) % 2.0, random.uniform(0.1, 0.9, rows).round(1), weight)
    return Cases(np.arange(rows) % 3.0, random.dirichlet([1, 1, 1], rows), weight)


@given(seeds)
def test_binary_metrics_equal_scikit_learns(seed):
    cases = cases_for("binary", seed)
    by_probability = {
        "roc_auc": sk.roc_auc_score,
        "pr_auc": sk.average_precision_score,
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
    }
    by_decision = {
        "accuracy": sk.accuracy_score,
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
    }
    for functions, given_ in ((by_probability, cases.prediction), (by_decision, cases.chosen)):
        for name, function in functions.items():
            expected = function(cases.y, given_, sample_weight=cases.weight)
            assert measure(name, cases) == pytest.approx(expected)
    assert measure("gini", cases) == pytest.approx(2 * measure("roc_auc", cases) - 1)
    sides = cases.prediction[cases.y == 1], cases.prediction[cases.y == 0]
    assert measure("ks", cases.reweighted(np.ones(80))) == pytest.approx(ks_2samp(*sides).statistic)


@given(seeds)
def test_multiclass_and_regression_metrics_equal_scikit_learns(seed):
    many, number = cases_for("multiclass", seed), cases_for("regression", seed)
    weighted = {"sample_weight": many.weight}
    expected = {
        "roc_auc": sk.roc_auc_score(many.y, many.prediction, multi_class="ovr", **weighted),
        "log_loss": sk.log_loss(many.y, many.prediction, **weighted),
        "f1": sk.f1_score(many.y, many.chosen, average="macro", **weighted),
    }
    assert {name: measure(name, many) for name in expected} == pytest.approx(expected)
    for name, function in {
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "mape": sk.mean_absolute_percentage_error,
        "r2": sk.r2_score,
    }.items():
        expected = function(number.y, number.prediction, sample_weight=number.weight)
        assert measure(name, number) == pytest.approx(expected)


@given(seeds, st.sampled_from(["binary", "multiclass", "regression"]))
def test_a_weight_counts_as_repeats_in_any_order(seed, task):
    cases = cases_for(task, seed)
    rows = np.random.default_rng(seed).permutation(
        np.repeat(np.arange(80), cases.weight.astype(int))
    )
    repeated = cases.take(rows).reweighted(np.ones(len(rows)))
    for name in metric_names(Task(name=task, target="y")):
        assert measure(name, repeated) == pytest.approx(measure(name, cases))


def test_hand_worked_values():
    y, ones = np.array([0.0, 2, 4, 6]), np.ones(4)
    number = Cases(y, np.array([1.0, 1, 5, 6]), ones, input_count=1)
    assert measure("mean_error", number) == -0.25
    assert measure("mape", number) == pytest.approx((0.5 + 0.25 + 0) / 3)
    assert measure("adjusted_r2", number) == pytest.approx(1 - (3 / 20) * 3 / 2)
    binary = Cases(np.array([1.0, 1, 0, 0]), np.array([0.9, 0.1, 0.8, 0.2]), ones, cost_fn=3.0)
    assert measure("cost", binary) == (3 + 1) / 4
    assert np.isnan(measure("roc_auc", binary.take(np.array([0, 1]))))


def test_cases_with_other_predictions_are_ranked_afresh():
    cases = Cases(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4]), np.ones(4))
    assert measure("roc_auc", cases) == 1
    assert measure("roc_auc", replace(cases, prediction=1 - cases.prediction)) == 0
    assert cases.reweighted(np.arange(4.0)).ranked() is cases.ranked()
