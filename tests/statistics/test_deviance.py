import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

from scoreline.core.errors import UserError
from scoreline.core.tasks import Task, shape_of
from scoreline.statistics.intervals import difference, estimate
from scoreline.statistics.metrics import Cases, measure, metric_names, ranking_metric

DEVIANCES = {"poisson_deviance": 1, "tweedie_deviance": 1.5, "gamma_deviance": 2}
FOR_PRICES = ["median_error", "within_10_percent"]


def prices(rows=300):
    random = np.random.default_rng(0)
    mean = random.lognormal(5, 1, rows)
    return Cases(random.gamma(50, mean / 50), mean, random.integers(1, 4, rows).astype(float))


@pytest.mark.parametrize(("name", "power"), DEVIANCES.items())
def test_deviances_are_scikit_learn_s(name, power):
    cases = prices()
    cases.y[:50] *= power == 2
    expected = mean_tweedie_deviance(
        cases.y, cases.prediction, sample_weight=cases.weight, power=power
    )
    assert measure(name, cases) == pytest.approx(expected)


def test_a_prediction_of_zero_costs_only_where_something_happens():
    y, ones = np.array([0.0, 2]), np.ones(2)
    assert measure("tweedie_deviance", Cases(y, y, ones)) == pytest.approx(0)
    dear = measure("poisson_deviance", Cases(y, 0 * y, ones))
    assert dear == pytest.approx(2 * np.log(2 / 0.001) - 2 + 0.001)


def test_hand_worked_values_for_prices():
    cases = Cases(np.array([100.0, 200, 50, 10]), np.array([110.0, 190, 60, 5]), np.ones(4))
    assert measure("median_error", cases) == pytest.approx(0.15)
    assert measure("within_10_percent", cases) == 0.5
    assert measure("median_error", cases.reweighted(np.array([1.0, 4, 1, 1]))) == pytest.approx(
        0.05
    )


@pytest.mark.parametrize("name", [*DEVIANCES, *FOR_PRICES])
def test_each_has_an_interval_and_a_paired_test(name):
    good = prices()
    found = estimate(name, good)
    assert found.low < measure(name, good) < found.high
    assert (
        difference(name, good, Cases(good.y, good.prediction * 1.4, good.weight)).verdict
        == "better"
    )


@pytest.mark.parametrize(
    ("y", "shown"),
    [
        ([0, 1, 2, 7], ["poisson_deviance", "tweedie_deviance"]),
        ([0, 120, 4000], ["poisson_deviance", "tweedie_deviance"]),
        ([120, 121, 122], ["gamma_deviance", *FOR_PRICES]),
        ([-1, 0, 1], []),
    ],
)
def test_metrics_are_shown_where_they_suit_or_are_chosen(y, shown):
    task = Task(name="regression", target="y", shape=shape_of(np.array(y, dtype=float)))
    assert [name for name in metric_names(task) if name in [*DEVIANCES, *FOR_PRICES]] == shown
    assert "median_error" in metric_names(task, "median_error")


def test_a_metric_with_no_value_cannot_rank():
    with pytest.raises(UserError, match="gamma_deviance has no value for an outcome of 0"):
        ranking_metric("gamma_deviance", "regression", "select.metric", np.array([0.0, 1, 5]))
