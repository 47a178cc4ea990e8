"""Bins whose points the evidence does not decide: thin ones, and those that a modeller sets."""

import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry
from scoreline.training.entries import check_entry
from tests.kinds.readable import events, fitted, rows_of, sample_of, scores

ROWS = 3000
X, Z, U = np.random.default_rng(2).normal(size=(3, ROWS))
JOB = np.array(["Clerk", "Cook", "Pilot"], dtype=object)[np.digitize(Z, [-0.5, 0.5])]
COLUMNS = {"x": X, "job": JOB}
Y = events(X + Z - 1.5)


def card(columns=COLUMNS, y=Y, options=None, task="binary", **params):
    return fitted("scorecard", sample_of(rows_of(columns, y, task), **(options or {})), **params)


def points(model, name, values):
    """Of one input alone."""
    part, item = model.parts[0], next(item for item in model.inputs if item.name == name)
    place = [column.input for column in part.columns].index(name)
    bins = part.columns[place].apply(item.values(pd.Series(values))).astype(int)
    found = part.form.tables[place].values[bins, 0]
    return np.rint(-model.points.factor * found).tolist() if model.points else found.tolist()


def totals(model, columns=COLUMNS):
    return model.points.of(scores(model, columns)[:, None])


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("count", [1, 4, 9])
def test_a_few_blanks_or_codes_are_neutral_whatever_befell_them(count, outcome):
    x, job, rows = X.copy(), JOB.copy(), np.flatnonzero(outcome == Y)
    x[rows[:count]], x[rows[-count:]], job[rows[:count]] = np.nan, 99, None
    model, details = card({"x": x, "job": job}, options={"x": {"special": [99]}})
    assert points(model, "x", [np.nan, 99]) + points(model, "job", [None, "new"]) == [0] * 4
    assert points(model, "x", [-3.0])[0] > 0 > points(model, "x", [3.0])[0]
    assert details["card"]["x"]["notes"][-1] == "neutral: too few rows to judge"


def test_where_events_are_rare_many_rows_without_one_still_say_nothing():
    y, x = events(1.5 * X - 5), X.copy()
    x[np.flatnonzero(y == 0)[:60]] = np.nan
    assert points(card({"x": x}, y)[0], "x", [np.nan]) == [0]


def test_a_small_bin_with_plain_evidence_keeps_its_points():
    x = X.copy()
    x[np.flatnonzero(Y)[:15]] = np.nan
    assert points(card({"x": x})[0], "x", [np.nan])[0] < -30


def test_thin_bins_are_neutral_in_a_regression_and_among_fixed_edges():
    x, y = X.copy(), X + U
    x[y.argmax()] = np.nan
    model, _ = card({"x": x}, y, task="regression", edges={"x": [-1, 0, 1, np.nanmax(x) - 1e-6]})
    assert points(model, "x", [np.nan, 9]) == [0, 0]


def test_setting_a_bins_points_moves_no_other_case():
    edges = {"x": [-1, 0, 1]}
    before, _ = card(edges=edges)
    after, details = card(edges=edges, points={"X": {0.5: 7}, "job": {"pilot": -99}})
    assert points(after, "x", [0.01, 1.0]) + points(after, "job", ["Pilot"]) == [7, 7, -99]
    moved = (7 - points(before, "x", [0.5])[0]) * ((X > 0) & (X <= 1))
    moved += (-99 - points(before, "job", ["Pilot"])[0]) * (JOB == "Pilot")
    assert (totals(after) - totals(before) == moved).all()
    assert details["card"]["x"]["notes"] == ["", "", "set by hand", ""]


def test_points_keep_an_input_that_the_evidence_would_drop():
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta((U * 99).round(), "D")
    given = {"edges": {"day": ["2020-01-31"]}, "points": {"day": {"2021-01-01": -5}}}
    model, _ = card(COLUMNS | {"day": day}, **given)
    assert points(model, "day", pd.to_datetime(["2020-02-01"])) == [-5]


def test_a_blank_code_or_level_that_training_lacked_gets_its_points_alone():
    sample = sample_of(rows_of(COLUMNS, Y), x={"special": [99]}).take(np.flatnonzero(JOB != "Cook"))
    given = {"x": {"blank": -11, "99": -22}, "job": {"Cook": -33, "blank": -44}}
    before, after = fitted("scorecard", sample)[0], fitted("scorecard", sample, points=given)[0]
    found = points(after, "x", [np.nan, 99]) + points(after, "job", ["Cook", None])
    assert found == [-11, -22, -33, -44]
    assert (totals(after) == totals(before))[JOB != "Cook"].all()


@pytest.mark.parametrize("had_blanks", [False, True])
def test_blanks_go_to_the_worst_or_a_neutral_bin(had_blanks):
    blank = had_blanks & (Y == 0) & (U > 0.5)
    columns = {"x": np.where(blank, np.nan, X), "job": np.where(blank, None, JOB)}
    # The two inputs share their blanks, and so say much the same.
    both = {"max_variance_inflation": None}
    own, worst = card(columns, **both)[0], card(columns, blanks="worst", **both)[0]
    assert points(worst, "x", [np.nan]) == [min(points(own, "x", X))]
    assert points(worst, "job", [None, "new"]) == [min(points(own, "job", JOB))] * 2
    assert (totals(worst, columns) == totals(own, columns))[~blank].all()
    neutral = card(columns, blanks={"x": "neutral"}, **both)[0]
    assert points(neutral, "x", [np.nan]) == [0]
    assert points(neutral, "job", [None]) == points(own, "job", [None])


def test_neighbours_give_way_so_that_a_monotone_input_stays_so():
    given = {"options": {"x": {"monotone": 1}}, "edges": {"x": [-1, 0, 1]}}
    model, details = card(**given, points={"x": {0.5: 25}})
    found = points(model, "x", [-2.0, -0.5, 0.5, 2])
    assert found[0] > found[1] == found[2] == 25 > found[3]
    assert details["card"]["x"]["notes"][1] == "moved to keep the input monotone"
    with pytest.raises(UserError, match="may only fall"):
        card(**given, points={"x": {-2: 0, 2: 5}})


def test_a_dropped_input_is_listed_with_that_cause():
    model, details = card(drop="X")
    assert [item.name for item in model.inputs] == ["job"]
    assert [(row["input"], row["cause"]) for row in details["dropped"]] == [("x", "by_hand")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": {8: 1, 9: 2}}, "8 and 9 fall in one bin"),
        ({"x": {"2 to 3": 1}}, "name a bin by one number in it"),
        ({"job": {"Cok": 1}}, "Did you mean Cook"),
    ],
)
def test_points_that_name_no_one_bin_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        card(points=given)


@pytest.mark.parametrize(
    ("task", "params", "message"),
    [
        ("binary", {"points": {"x": {1: 2.5}}}, "points.x"),
        ("binary", {"points": {"x": {2: 1, "blank": 0}}}, 'in quotes, as in "2"'),
        ("binary", {"blanks": "wurst"}, "Did you mean worst"),
        ("binary", {"blanks": {"x": "wurst"}}, "blanks.x.*Did you mean worst"),
        ("binary", {"drop": ["x"], "force": ["X"]}, "x is under `drop`"),
        ("regression", {"blanks": {"x": "worst"}}, "only a binary scorecard"),
        ("multiclass", {"points": {"x": {1: 2}}}, "only a binary scorecard"),
    ],
)
def test_overrides_that_cannot_hold_are_refused_without_data(task, params, message):
    with pytest.raises(UserError, match=message):
        check_entry("card", Entry(kind="scorecard", params=params), task)
