import pytest

from scoreline.core.schema import Entry
from scoreline.models.fitting import fit_model


def _fit(sample, **params):
    model, details = fit_model(sample, Entry(kind="boosting", params=params), 0)
    assert len(model.parts[0].form.trees) == details["rounds"]
    return details


def test_the_refit_takes_more_and_smaller_steps_than_the_search_for_its_end(make_sample):
    slowed, plain = _fit(make_sample()), _fit(make_sample(), learning_rate=0.1)
    assert slowed["learning_rate"] < plain["learning_rate"] == 0.1
    ground = slowed["learning_rate"] * slowed["rounds"]
    assert ground == pytest.approx(0.1 * plain["rounds"], rel=0.1)


def test_rounds_that_the_user_gives_are_kept(make_sample):
    assert _fit(make_sample(), n_estimators=7)["rounds"] == 7
    assert _fit(make_sample(), n_estimators=7, early_stopping_round=3)["rounds"] <= 7
