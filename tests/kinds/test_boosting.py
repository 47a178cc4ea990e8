from dataclasses import replace

import numpy as np
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry
from scoreline.kinds.boosting import fit as boosting
from scoreline.training.entries import check_entry
from scoreline.training.fitting import fit_model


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
