"""The plain data behind the charts: the training rows' profile, and the test rows' series."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.assessment import profile as profiling
from scoreline.assessment.profile import Profile, group_rows
from scoreline.assessment.series import plot_series
from scoreline.core.inputs import Input
from scoreline.core.tasks import Task
from scoreline.splitting.rows import Rows
from scoreline.statistics.metrics import Cases

BINARY = Task(name="binary", target="y", labels=[["0"], ["1"]])
X = Input(name="x", type="number", special=[99])


def profile_of(x, y, weight=1.0):
    frame = pd.DataFrame({"x": np.array(x, float), "_y": np.array(y, float), "_weight": weight})
    return Profile(Rows(frame, BINARY), [X], [], extremes=True)


def test_summaries_and_rates_honour_weights_and_leave_out_codes():
    profile = profile_of([1, 1, 5, 99, np.nan], [0, 1, 1, 0, 1], [1.0, 3, 4, 1, 1])
    summary = profile.summary("x")
    assert (summary.missing, summary.mean, summary.sd) == pytest.approx((0.2, 3, 2))
    assert summary.quartiles == [1, 1, 1, 5, 5]
    groups = profile.groups("x", 5)
    assert groups.labels == ["1", "5", "99", "blank"]
    assert profile.means(groups).tolist() == [0.75, 1, 0, 1]
    assert profile.crossed(groups).tolist() == [[1, 3], [0, 4], [1, 0], [0, 1]]


@given(st.lists(st.sampled_from([*range(12), 99, np.nan]), min_size=1), st.integers(2, 6))
def test_every_row_is_in_one_group_and_no_group_is_empty(values, most):
    groups = group_rows(X, np.array(values, float), most)
    assert len(set(groups.labels)) == len(groups.labels) <= most + 2
    assert set(groups.places) == set(range(len(groups.labels)))


def test_rare_categories_share_a_group():
    item = Input(name="x", type="category", levels=list("abcd"))
    groups = group_rows(item, np.array([0, 1, 1, 1, 2, 2, 3.0]), 3)
    assert groups.labels == ["b", "c", "2 others"]
    assert groups.places.tolist() == [2, 0, 0, 0, 1, 1, 2]


def test_a_density_follows_its_rows_and_ignores_a_wild_value():
    y = np.arange(20_000) % 2
    x = np.random.default_rng(0).normal(2 * y)
    x[0] = 1e9
    profile = profile_of(x, y)
    for mean, spread in zip((0, 2), profile.spreads("x", profile.outcomes.masks()), strict=True):
        normal = np.exp(-0.5 * (spread.x - mean) ** 2) / np.sqrt(2 * np.pi)
        assert spread.y == pytest.approx(normal, abs=0.03)
        assert spread.box[2] == pytest.approx(mean, abs=0.05)
        assert spread.x.max() < 6


def test_a_large_table_is_sampled_the_same_way_each_time(monkeypatch):
    monkeypatch.setattr(profiling, "_MOST_ROWS", 100)
    first, second = (profile_of(np.arange(1000), np.arange(1000) % 2) for _ in range(2))
    assert (len(first.rows), first.of_rows) == (100, 1000)
    assert first.summary("x") == second.summary("x")


def test_histograms_and_plain_costs_by_hand():
    y, probability = np.array([0.0, 0, 1, 1]), np.array([0.05, 0.55, 0.55, 0.95])
    cases = Cases(y, probability, np.array([3.0, 1, 1, 1]), cost_fn=6.0)
    series = plot_series(BINARY, {"tree": cases}, cases)
    table = series["probabilities"].query("model == 'champion'")
    assert table["others"].tolist() == [0.75, 0, 0, 0, 0, 0.25, 0, 0, 0, 0]
    assert table["events"].tolist() == [0, 0, 0, 0, 0, 0.5, 0, 0, 0, 0.5]
    assert series["without_model"]["cost"].tolist() == pytest.approx([12 / 6, 4 / 6])


def test_normal_errors_lie_on_the_diagonal_of_the_qq_plot():
    y = np.random.default_rng(0).normal(5, 2, 50_000)
    cases = Cases(y, np.zeros(len(y)), np.ones(len(y)))
    series = plot_series(Task(name="regression", target="y"), {"linear": cases}, cases)
    table = series["error_quantiles"]
    assert table["error"].to_numpy() == pytest.approx(table["normal"].to_numpy(), abs=0.15)
    assert series["error_histogram"]["share"].sum() == pytest.approx(1)
