from dataclasses import replace

import numpy as np
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry
from scoreline.kinds import boosting
from scoreline.training.entries import check_entry
from scoreline.training.fitting import fit_model
from tests.kinds.readable import auc, events, fitted, rows_of, sample_of, scores

pytestmark = pytest.mark.slow


def _fit(sample, **params):
    model, details = fit_model(sample, Entry(kind="boosting", params=params), 0)
    assert len(model.parts[0].form.trees) == details["rounds"] * sample.task.outputs
    return details


def test_the_refit_takes_more_and_smaller_steps_than_the_search_for_its_end(make_sample):
    slowed, plain = _fit(make_sample()), _fit(make_sample(), learning_rate=0.1)
    assert slowed["learning_rate"] < plain["learning_rate"] == 0.1
    ground = slowed["learning_rate"] * slowed["rounds"]
    assert ground == pytest.approx(0.1 * plain["rounds"], rel=0.1)


def test_a_large_table_slows_down_less(make_sample):
    assert _fit(make_sample())["learning_rate"] == 0.02
    assert _fit(make_sample(rows=20_000))["learning_rate"] == 0.04


def test_many_classes_get_a_lighter_penalty_and_no_slower_refit(make_sample):
    few, many = (boosting.defaults(1000, 10, classes) for classes in (3, 30))
    assert many["lambda_l2"] == pytest.approx(few["lambda_l2"] / 10)
    sample = make_sample("multiclass", 600)
    task = sample.task.model_copy(update={"labels": [[f"c{n}"] for n in range(30)]})
    y = np.argsort(np.argsort(np.nan_to_num(sample.values["debt"]))) // 20
    details = _fit(replace(sample, task=task, y=y.astype(float)))
    assert details["rounds"] * 30 < 2_500 or details["learning_rate"] == 0.1


def test_rounds_that_the_user_gives_are_kept(make_sample):
    assert _fit(make_sample(), n_estimators=7)["rounds"] == 7
    assert _fit(make_sample(), n_estimators=7, early_stopping_round=3)["rounds"] <= 7


def test_goss_replaces_the_default_bagging(make_sample):
    assert _fit(make_sample(), data_sample_strategy="goss", n_estimators=20)["rounds"] == 20


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"interaction_constraints": [[0, 99]]}, "not a known parameter"),
        ({"input_model": "other.txt"}, "not a known parameter"),
        ({"subsample": 0.5, "bagging_fraction": 0.9}, "under two of its names"),
        ({"boosting": "dart"}, "dart cannot stop early"),
    ],
)
def test_params_that_lightgbm_would_ignore_or_crash_on_are_refused(params, message):
    with pytest.raises(UserError, match=message):
        check_entry("trees", Entry(kind="boosting", params=params), "binary")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"use_quantized_grad": True}, "not a known parameter"),
        ({"monotone_constraints_method": "advanced"}, "not a known value"),
        ({"data_sample_strategy": "goss", "subsample": 0.5, "subsample_freq": 1}, "GOSS"),
        ({"data_sample_strategy": "goss", "top_rate": 0.7, "other_rate": 0.5}, "top_rate"),
        ({"is_unbalance": True, "scale_pos_weight": 3}, "at the same time"),
    ],
)
def test_settings_that_break_are_refused_before_any_training(params, message):
    with pytest.raises(UserError, match=message):
        check_entry("trees", Entry(kind="boosting", params=params), "binary")


X = np.random.default_rng(0).normal(size=(4, 600))


@pytest.mark.parametrize("kind", ["boosting", "glassbox"])
@pytest.mark.parametrize(
    "params",
    [
        *({"objective": name} for name in ("huber", "fair", "mape")),
        {"max_delta_step": 1, "lambda_l1": 1, "min_gain_to_split": 0.1, "cegb_penalty_split": 1e-4},
        {"boosting": "dart", "learning_rate": 0.3},
    ],
)
def test_settings_work_whatever_the_outcomes_units(kind, params):
    columns, y = {"a": X[0], "b": X[1]}, 50 + X[0] + X[1]
    for unit in (1e-7, 1e8):
        sample = sample_of(rows_of(columns, unit * y, "regression"))
        model, _ = fitted(kind, sample, n_estimators=80, **params)
        assert np.mean((scores(model, columns) / unit - y) ** 2) < 0.2 * y.var()


def test_an_objective_that_cannot_be_monotone_says_so():
    sample = sample_of(rows_of({"a": X[0]}, X[0], "regression"), a={"monotone": 1})
    with pytest.raises(UserError, match=r"quantile cannot honour columns\.monotone"):
        fitted("boosting", sample, objective="quantile")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["boosting", "glassbox"])
@pytest.mark.parametrize("seed", range(3))
def test_the_one_telling_column_among_hundreds_is_found(kind, seed):
    values = np.random.default_rng(seed).normal(size=(400, 3000)).round(1)
    y = events(1.2 * values[0] - 1, seed)
    train, test = ({f"v{k}": v for k, v in enumerate(part)} for part in np.hsplit(values, [800]))
    model, _ = fit_model(sample_of(rows_of(train, y[:800])), Entry(kind=kind), seed)
    assert auc(y[800:], scores(model, test)) > auc(y[800:], test["v0"]) - 0.04
