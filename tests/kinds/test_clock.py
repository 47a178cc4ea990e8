from dataclasses import replace

import numpy as np
import pytest

from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task
from scoreline.kinds.clock import stopped, with_clock
from scoreline.kinds.kind import CLOCK, KINDS, Sample, load_kind
from scoreline.model.columns import design_matrix
from scoreline.model.model import Model
from scoreline.training.fitting import fit_model

FOLLOWING = [
    pytest.param(name, marks=[pytest.mark.slow] * (name == "mlp"))
    for name in KINDS
    if load_kind(name).follows_trend
]
INPUTS = [Input(name="size", type="number"), Input(name="town", type="category", levels=["a", "b"])]


def prices(size, town, time):
    """They rise by half in town b, and stay as they are in town a."""
    return 20 + 10 * size + 12 * town * time


def drifting(rows=1_000, seed=0):
    random = np.random.default_rng(seed)
    size, town = random.random(rows), random.integers(2, size=rows).astype(float)
    times = np.sort(random.random(rows))
    y = prices(size, town, times) + random.normal(0, 0.5, rows)
    values, task = Values({"size": size, "town": town}, rows), Task(name="regression", target="y")
    return Sample(task, INPUTS, values, y, np.ones(rows), in_time_order=True, times=times)


def error_today(model, sample):
    today = prices(sample.values["size"], sample.values["town"], 1)
    return np.sqrt(np.mean((model.scores(sample.values)[:, 0] - today) ** 2))


@pytest.mark.parametrize("kind", FOLLOWING)
@pytest.mark.slow
def test_a_model_predicts_at_the_latest_level_and_needs_no_date(kind):
    sample = drifting()
    model, details = fit_model(sample, Entry(kind=kind), 0)
    steady, _ = fit_model(sample, Entry(kind=kind, follow_trend=False), 0)
    assert error_today(model, sample) < 0.5 * error_today(steady, sample)
    assert model.inputs == INPUTS and details["follows_trend"]
    assert CLOCK not in model.model_dump_json() + str(details)
    stored = Model.model_validate_json(model.model_dump_json())
    base, shares = stored.contributions(sample.values)
    np.testing.assert_allclose(base + shares.sum(axis=1), model.scores(sample.values), atol=1e-6)
    # The base is a typical case of today, so no input is credited with the drift itself.
    assert np.abs(shares.mean(axis=0)).max() < 1


@pytest.mark.parametrize("options", [{"log_target": True}, {"loss": "gamma"}, {"bags": 2}])
@pytest.mark.parametrize("kind", ["glassbox", "boosting"])
@pytest.mark.slow
def test_scaling_to_the_training_mean_does_not_undo_the_trend(kind, options):
    sample = drifting()
    assert error_today(fit_model(sample, Entry(kind=kind, **options), 0)[0], sample) < 1.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", FOLLOWING)
@pytest.mark.slow
def test_a_stopped_clock_gives_the_scores_of_its_step(kind, seed):
    sample = with_clock(drifting(300, seed))
    params = {"n_estimators": 5} if kind == "forest" else {}
    fit = load_kind(kind).fit(sample, Entry(kind=kind, params=params, scale="ramps"), seed)
    part = stopped(fit.part, sample, -seed)
    latest = sample.values.replacing({CLOCK: np.full(len(sample), -seed)})
    np.testing.assert_allclose(
        part.form.raw(design_matrix(part.columns, sample.values)),
        fit.part.form.raw(design_matrix(fit.part.columns, latest)),
        atol=1e-6,
    )


@pytest.mark.parametrize("kind", ["tree", "glassbox", "boosting", "forest"])
def test_a_short_promotion_on_top_of_a_trend_is_not_taken_for_the_level(kind):
    sample = drifting()
    sample = replace(sample, y=sample.y + 15 * (sample.times > 0.95))
    assert error_today(fit_model(sample, Entry(kind=kind), 0)[0], sample) < 2.5


def test_rows_of_one_date_share_a_step_and_the_latest_step_is_never_thin():
    times = np.repeat([1.0, 2.0, 3.0, 4.0], [300, 300, 399, 1])
    clock = with_clock(replace(drifting(), times=times)).values[CLOCK]
    assert [len(set(clock[times == time])) for time in (1, 2, 3)] == [1, 1, 1]
    assert (clock == 0).sum() == 400 and (np.diff(clock) >= 0).all()


def test_a_drift_that_is_all_there_is_to_learn_leaves_a_constant():
    sample = drifting()
    flat = sample.values.replacing({"size": np.ones(len(sample)), "town": np.zeros(len(sample))})
    sample = replace(sample, values=flat, y=100 * sample.times)
    for kind in ("tree", "glassbox", "kernel"):
        scores = fit_model(sample, Entry(kind=kind), 0)[0].scores(flat)
        assert np.ptp(scores) < 1e-9 and 90 < scores[0, 0] < 100


@pytest.mark.parametrize("times", [None, np.ones(1_000)])
def test_without_several_times_there_is_no_clock(times):
    assert with_clock(replace(drifting(), times=times)).inputs == INPUTS
