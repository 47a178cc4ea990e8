"""Awkward tables, on which both readable kinds must still give a sound model."""

import numpy as np
import pytest

from scoreline.core.tasks import sigmoid
from tests.kinds.readable import auc, events, fitted, rows_of, sample_of, scores

pytestmark = pytest.mark.parametrize("kind", ["scorecard", "glassbox"])
X = np.random.default_rng(3).normal(size=60)
USELESS = {"same": 1.0, "empty": np.nan, "one_level": "a", "code": 98.0}


def test_sixty_rows_with_useless_columns(kind):
    columns, y = {"x": X, "huge": X[::-1] * 1e200, **USELESS}, events(4 * X)
    model, _ = fitted(kind, sample_of(rows_of(columns, y), code={"special": [98]}))
    assert not {item.name for item in model.inputs} & set(USELESS)
    assert auc(y, scores(model, columns)) > 0.85


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_with_nothing_to_learn_every_case_is_average(kind, task):
    y = 1.0 * (np.arange(60) < 15)
    model, _ = fitted(kind, sample_of(rows_of(USELESS | {"flat": 0 * X}, y, task)))
    assert model.inputs == []
    predicted = rows_of({"x": X}, y, task).task.predict(scores(model, {"x": X})[:, None])
    assert predicted == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("value", [0, 1])
def test_an_outcome_that_never_varies(kind, task, value):
    forced = {"force": "x"} if kind == "scorecard" else {}
    model, _ = fitted(kind, sample_of(rows_of({"x": X}, np.full(60, value), task)), **forced)
    found = scores(model, {"x": X})
    assert (sigmoid(found) if task == "binary" else found) == pytest.approx(value, abs=1e-3)


def test_a_perfect_split(kind):
    x = np.arange(500.0) % 10
    model, _ = fitted(kind, sample_of(rows_of({"x": x}, x > 6)))
    found = scores(model, {"x": x})
    assert found[x <= 6].max() < -2
    assert 2 < found[x > 6].min() < 30


def test_a_class_that_the_rows_lack_is_never_predicted(kind):
    sample = sample_of(rows_of({"x": X}, 2 * (X > 0), "multiclass"))
    predicted = sample.task.predict(fitted(kind, sample)[0].scores(sample.values))
    assert predicted[:, 1].max() < 0.001
    assert (predicted.argmax(axis=1) == sample.y).mean() > 0.9


@pytest.mark.slow
def test_thousands_of_levels_become_a_few_bins(kind):
    shop = np.random.default_rng(0).integers(0, 3000, 30_000)
    truth, columns = 3.0 * (shop % 2) - 1.5, {"shop": shop.astype(str)}
    model, _ = fitted(kind, sample_of(rows_of(columns, events(truth))))
    assert len(model.parts[0].form.tables[0].values) <= 24
    assert auc(events(truth, seed=1), scores(model, columns)) > 0.77
