from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.errors import UserError
from scoreline.core.tasks import sigmoid
from scoreline.kinds.fine_bins import roundest
from scoreline.kinds.scorecard.binning import (
    Response,
    best_partition,
    information_values,
    weight_of_evidence,
)
from scoreline.kinds.scorecard.fit import KIND
from tests.kinds.readable import events, fitted, rows_of, sample_of, scores
from tests.support import Study

ROWS = 4000
X, Z, NOISE = np.random.default_rng(1).normal(size=(3, ROWS))
GRID = np.linspace(-3, 3, 200)


def card(columns, y, options=None, **params):
    return fitted("scorecard", sample_of(rows_of(columns, y), **(options or {})), **params)


def causes(details):
    return {row["input"]: row["cause"] for row in details["dropped"]}


def test_weight_of_evidence_and_information_value_by_hand():
    rows, bad = np.array([100.0, 100.0]), np.array([10.0, 30.0])
    woe = np.log([(90 / 160) / (10 / 40), (70 / 160) / (30 / 40)])
    assert weight_of_evidence(rows, bad, 0.2) == pytest.approx(woe)
    assert information_values(rows, bad).sum() == pytest.approx(0.3125 * (woe[0] - woe[1]))
    # A bin with no events gains half an event and two non-events.
    assert weight_of_evidence(rows[:1], np.zeros(1), 0.2) == pytest.approx(np.log(102 / 0.5 / 4))


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True))
def test_a_round_edge_stays_in_its_gap(ends):
    assert min(ends) <= roundest(min(ends), max(ends)) < max(ends)


@given(st.integers(0, 10_000), st.sampled_from([-1, 0, 1]))
def test_the_partition_is_the_best_of_all(seed, direction):
    random = np.random.default_rng(seed)
    rows = random.integers(5, 80, 6).astype(float)
    sums = random.binomial(rows.astype(int), random.uniform(0.1, 0.7, 6)).astype(float)
    outcome = Response(np.zeros(0), np.zeros(0), True, sums.sum() / rows.sum(), 1.0, 1.0)

    def worth(groups):
        sizes, totals = np.bincount(groups, rows), np.bincount(groups, sums)
        signs = np.sign(np.diff(outcome.effects(sizes, totals)))
        if sizes.min() < 25 or (signs == 0).any() or (signs * direction < 0).any():
            return -np.inf
        turns = np.count_nonzero(np.diff(signs))
        return outcome.gains(sizes, totals).sum() - len(sizes) - 4 * turns

    found = best_partition(outcome, rows, sums, smallest=25, price=1, turn=4, direction=direction)
    best = max(worth(np.cumsum([0, *cuts])) for cuts in product([0, 1], repeat=5))
    assert worth(found) == pytest.approx(best)


def test_points_are_whole_and_mean_the_stated_odds():
    columns, y = {"x": X, "z": Z}, events(X + Z - 1)
    model, _ = card(columns, y, base_score=500, base_odds=10, points_to_double=40)
    found = scores(model, columns)
    points = model.points.of(found[:, None])
    assert 1 / sigmoid(found) - 1 == pytest.approx(10 * 2 ** ((points - 500) / 40), rel=1e-9)
    assert sigmoid(found).mean() == pytest.approx(y.mean(), abs=0.003)


def test_bins_are_monotone_unless_the_data_clearly_turn():
    y = events(0.7 * X + 0.8 * Z**2 - 1)
    model, _ = card({"x": X, "z": Z}, y)
    assert (np.diff(scores(model, {"x": GRID, "z": 0.0})) >= 0).all()
    low, middle, high = scores(model, {"x": 0.0, "z": [-2.0, 0.0, 2.0]})
    assert min(low, high) > middle + 1


@pytest.mark.parametrize("params", [{}, {"edges": {"z": [-2, -1, 0, 1, 1.5, 2, 50]}}])
def test_a_monotone_input_never_turns(params):
    model, _ = card({"z": Z}, events(Z**2 + Z - 1), {"z": {"monotone": 1}}, **params)
    steps = np.diff(scores(model, {"z": [*GRID, 100]}))
    assert steps.min() >= 0
    assert steps.max() > 0


def test_bins_keep_their_least_share():
    model, _ = card({"x": X}, events(2 * X), min_bin_share=0.15)
    counts = np.bincount(model.parts[0].columns[0].apply(X))
    assert len(counts) > 3
    assert counts.min() >= 0.15 * ROWS


def test_blanks_and_special_codes_have_bins_of_their_own():
    x = np.select([NOISE > 1.3, NOISE < -1.3], [np.nan, 98], X)
    y = events(np.select([np.isnan(x), x == 98], [2.5, -3], 0.5 * X))
    model, _ = card({"x": x}, y, {"x": {"special": [96, 98], "monotone": 1}})
    blank, code, unseen_code, top, bottom = scores(model, {"x": [np.nan, 98, 96, 97, -9]})
    assert code < bottom < top < blank == unseen_code


def test_a_blank_that_training_lacked_is_scored_as_the_typical_value():
    job = np.where(Z > 0.5, "rare", "usual")
    model, _ = card({"x": X, "job": job}, events(X + (job == "rare")))
    found = scores(model, {"x": [np.median(X), np.nan, np.nan], "job": ["usual", None, "new"]})
    assert len(model.inputs) == 2
    assert np.ptp(found) == 0


def test_each_dropped_input_says_why():
    echo = X + 0.6 * Z
    columns = {"x": X, "copy": 2 * X + 0.01 * NOISE, "echo": echo, "same": 1.0, "noise": NOISE}
    model, details = card(columns, events(2.2 * X - echo))
    found = causes(details)
    (kept,) = (item.name for item in model.inputs)
    assert found.pop({"x": "copy", "copy": "x"}[kept]) == "redundant"
    assert found.pop("noise") in ("weak", "one_bin")
    assert found == {"echo": "wrong_sign", "same": "one_bin"}
    assert any(row["reason"].endswith(f"same as {kept}.") for row in details["dropped"])


def test_a_cap_keeps_the_strongest_and_the_forced():
    columns, y = {"x": X, "z": Z, "noise": NOISE}, events(1.5 * X + 0.7 * Z)
    assert list(card(columns, y, max_inputs=1)[1]["card"]) == ["x"]
    model, details = card(columns, y, max_inputs=2, force=["Noise"])
    assert [item.name for item in model.inputs] == ["x", "noise"]
    assert causes(details) == {"z": "capped"}


@pytest.mark.parametrize("monotone", [0, 1])
def test_a_forced_input_shows_its_wrong_sign_and_follows_it_unless_monotone(monotone):
    columns = {"x": X, "echo": X + 0.6 * Z}
    y = events(2.2 * X - columns["echo"])
    model, details = card(columns, y, {"echo": {"monotone": monotone}}, force="echo")
    facts = details["card"]["echo"]
    assert facts["coefficient"] < -3 * facts["standard_error"]
    low, high = scores(model, {"x": 0.0, "echo": [-2.0, 2.0]})
    assert high == low if monotone else high < low


def test_coefficients_errors_and_inflation_are_those_of_statsmodels():
    import statsmodels.api as sm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    columns, y = {"x": X, "echo": X + Z, "other": NOISE}, events(2 * X + Z + NOISE)
    model, details = card(columns, y)
    facts, design = list(details["card"].values()), [np.ones(ROWS)]
    for own, column in zip(facts, model.parts[0].columns, strict=True):
        design.append(-np.array(own["weight_of_evidence"])[column.apply(columns[column.input])])
    theirs = sm.Logit(y, np.column_stack(design)).fit(disp=False)
    inflation = [variance_inflation_factor(np.column_stack(design), k) for k in (1, 2, 3)]
    assert [own["coefficient"] for own in facts] == pytest.approx(theirs.params[1:], rel=0.01)
    assert [own["standard_error"] for own in facts] == pytest.approx(theirs.bse[1:], rel=0.01)
    assert [own["variance_inflation"] for own in facts] == pytest.approx(inflation)


def test_fixed_edges_and_groups_are_kept():
    job = np.array(["Clerk", "Cook", "Nurse", "Pilot"])[np.digitize(Z, [-1, 0, 1])]
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta((NOISE * 99).round(), "D")
    model, _ = card(
        {"x": X, "job": job, "day": day},
        events(X + 2 * (job == "Pilot") + NOISE),
        edges={"X": [-0.5, 0.25], "day": ["2020-01-31"]},
        groups={"job": [["clerk", "PILOT"]]},
    )
    columns = {column.input: column for column in model.parts[0].columns}
    assert columns["x"].edges.tolist() == [-0.5, 0.25]
    assert columns["day"].edges.tolist() == [50 * 365 + 12 + 30]
    assert (columns["job"].values == 0).tolist() == [True, False, False, True]


def test_points_rank_as_the_evidence_does_and_without_refining_are_in_proportion():
    columns, y = {"x": X, "z": X + Z}, events(np.abs(X) + X + Z)
    for refine in (True, False):
        model, details = card(columns, y, refine=refine, points_to_double=1e6)
        for table, facts in zip(model.parts[0].form.tables, details["card"].values(), strict=True):
            woe, values = np.array(facts["weight_of_evidence"]), table.values[:, 0]
            assert (np.diff(values[woe.argsort()]) < 0).all()
            assert np.allclose(values, -facts["coefficient"] * woe, atol=1e-5) != refine


def test_weights_decide_what_is_learned():
    counted = NOISE > 0
    rows = rows_of({"x": X}, events(np.where(counted, 2 * X, -2 * X)), weight=1.0 * counted)
    low, high = scores(fitted("scorecard", sample_of(rows))[0], {"x": [-2.0, 2.0]})
    assert high > low + 4


def test_copies_within_a_group_are_not_more_evidence():
    people = np.repeat(np.arange(200), 20)
    columns = {f"noise_{k}": np.roll(NOISE, 200 * k)[people] for k in range(10)}
    y = events(np.zeros(200))[people]
    alone = fitted("scorecard", sample_of(rows_of(columns, y)))[0]
    grouped = fitted("scorecard", sample_of(rows_of(columns, y, groups=people)))[0]
    assert len(grouped.inputs) <= 2 < 8 <= len(alone.inputs)


def test_a_category_of_many_levels_stays_only_if_it_holds_on_other_rows():
    random = np.random.default_rng(0)
    shop, lucky = random.integers(0, 100, (2, ROWS))
    columns = {"shop": shop.astype(str), "lucky": lucky.astype(str)}
    model, _ = card(columns | {"serial": np.arange(ROWS).astype(str)}, events(2 * (shop % 2) - 1))
    assert [item.name for item in model.inputs] == ["shop"]


def test_regression_has_no_points_and_fits_in_the_outcomes_units():
    y = 1e6 + 1e5 * (X + 2 * (Z > 0) + 0.3 * NOISE)
    model, _ = fitted("scorecard", sample_of(rows_of({"x": X, "z": Z}, y, "regression")))
    assert model.points is None
    assert np.std(y - scores(model, {"x": X, "z": Z})) < 0.38e5


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pdo": 20}, "not a known key"),
        ({"edges": {"x": [2, 1]}}, "must rise"),
        ({"groups": {"job": [["a", "b"], ["A"]]}}, "no level named twice"),
        ({"points_to_double": 0}, "points_to_double"),
        ({"force": ["x", "z"], "max_inputs": 1}, "`force` and `points` name 2 inputs"),
    ],
)
def test_bad_params_are_refused_without_data(params, message):
    with pytest.raises(UserError, match=message):
        KIND.check(params, "binary", "models.card.params")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"edges": {"job": [1]}}, "job is a category"),
        ({"edges": {"x": ["2020-01-01"]}}, "must be a number"),
        ({"groups": {"x": [[1]]}}, "x is a number"),
        ({"groups": {"job": [["cok"]]}}, "Did you mean cook"),
    ],
)
def test_params_that_do_not_suit_the_column_are_refused(params, message):
    with pytest.raises(UserError, match=message):
        card({"x": X, "job": np.where(Z > 0, "cook", "nurse")}, events(X), **params)


def test_a_misspelt_column_stops_the_study_before_training(tmp_path):
    models = {"card": {"kind": "scorecard", "params": {"edges": {"incom": [1]}}}}
    with pytest.raises(UserError, match="Did you mean income"):
        Study.synthetic(tmp_path, models=models).run("check")


def test_the_default_card_has_fifteen_inputs_unless_she_lifts_the_limit():
    many = np.random.default_rng(2).normal(size=(20, ROWS))
    columns, y = {f"x{k}": one for k, one in enumerate(many)}, events(many.sum(axis=0) / 2)
    model, details = card(columns, y)
    assert len(model.inputs) == 15 and set(causes(details).values()) == {"capped"}
    assert len(card(columns, y, max_inputs=None)[0].inputs) == 20
    assert len(card(columns, y, force=list(columns)[:17])[0].inputs) == 17


@pytest.mark.parametrize("alike", ["pair", "sum"])
def test_inputs_that_repeat_each_other_are_not_all_kept(alike):
    x, z, noise = np.random.default_rng(3).normal(size=(3, 20_000))
    third = {"pair": x + 0.35 * noise, "sum": x + z + 0.45 * noise}[alike]
    columns, y = {"x": x, "z": z, "third": third}, events((x + z + third) / 2)
    assert len(card(columns, y, max_variance_inflation=None)[0].inputs) == 3
    details = card(columns, y)[1]
    (left_out,) = details["dropped"]
    assert left_out["cause"] == "redundant" and left_out["other"] in details["card"]
    assert max(facts["variance_inflation"] for facts in details["card"].values()) < 5
