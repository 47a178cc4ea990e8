import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance as reference_importance
from sklearn.linear_model import LinearRegression

from scoreline.core.schema import Explain
from scoreline.explain import importance as module
from scoreline.explain.effects import direction, effect_curves
from scoreline.explain.importance import (
    Associations,
    permutation_importance,
)
from scoreline.explain.subject import stratified_sample
from scoreline.statistics.intervals import normal_estimate
from tests.explain.subjects import (
    alone,
    fitted,
    loans,
    sample_of,
    subject_of,
)


def normal_columns(names, rows=1000, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(names))), columns=names)


def importance_of(subject, model, **settings):
    associations = Associations.of(sample_of(subject))
    return permutation_importance(subject, alone(model), associations, Explain(**settings))


def twins():
    """`a` and its near copy drive the outcome, `b` less so, and the rest not at all."""
    frame = normal_columns(["a", "twin", "b", "c", "d", "error"])
    frame["twin"] = frame.a + 0.05 * frame.twin
    return subject_of(frame, 1.2 * frame.a + 0.8 * frame.b + frame.pop("error"), "regression")


def test_importance_agrees_with_scikit_learn():
    subject = twins()
    model = fitted(subject, "linear", params={"penalty": "none"})
    found = {r.input: r for r in importance_of(subject, model, repeats=30).inputs}
    frame, y = subject.train.frame[["a", "twin", "b", "c", "d"]], subject.train.y
    expected = reference_importance(
        LinearRegression().fit(frame, y),
        frame,
        y,
        scoring="neg_root_mean_squared_error",
        n_repeats=30,
        random_state=0,
    )
    means, spreads = ([getattr(found[name], key) for name in frame] for key in ("mean", "spread"))
    np.testing.assert_allclose(means, expected.importances_mean, atol=0.02)
    np.testing.assert_allclose(spreads, expected.importances_std, atol=0.01)


def test_redundant_inputs_are_judged_together_and_lead_the_drivers_once():
    subject = twins()
    found = importance_of(subject, fitted(subject, "linear", params={"alpha": 100}))
    assert found.inputs[0].input == "b"
    assert sorted(found.groups[0].inputs) == ["a", "twin"]
    assert [group.matters for group in found.groups] == [True, True, False, False]
    assert [one.input for one in found.ranking[:2]] == [found.groups[0].inputs[0], "b"]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_an_input_that_is_used_but_useless_seldom_seems_to_matter(task):
    def subject(seed):
        frame = normal_columns(["signal", "error", *"abcdefghij"], 300, seed)
        y = frame.signal + frame.pop("error")
        return subject_of(frame, y > 0 if task == "binary" else y, task)

    model = fitted(subject(0), "logistic" if task == "binary" else "linear")
    found = pd.DataFrame(
        dict(r) for s in range(1, 21) for r in importance_of(subject(s), model).inputs
    )
    useless = found[found.input != "signal"]
    assert found.matters[found.input == "signal"].all()
    assert ((useless.low <= 0) & (useless.high >= 0)).mean() > 0.92


def test_few_groups_widen_an_interval():
    found = normal_estimate(0, np.array([1.0, -1, 1, -1]), np.arange(4))
    # Student's t on 3 degrees, times the root of 4 / 3, times a standard error of 2.
    assert (found.low, found.high) == pytest.approx((-7.3496, 7.3496), abs=1e-3)


def test_a_wide_model_is_screened_and_says_so(monkeypatch):
    monkeypatch.setattr(module, "MOST_INPUTS", 3)
    subject = twins()
    found = importance_of(subject, fitted(subject, "linear"), rows=200)
    assert {record.input for record in found.inputs} == {"a", "twin", "b"}
    assert (found.not_measured, found.rows, found.of_rows) == (2, 200, 1000)


def test_a_sample_keeps_rare_events_and_weighs_them_back():
    subject = subject_of(pd.DataFrame({"x": np.arange(10_000.0)}), np.arange(10_000) < 30)
    rows = stratified_sample(subject.train, 200, 0)
    assert (len(rows), rows.y.sum()) == (200, 30)
    assert np.average(rows.y, weights=rows.weight) == pytest.approx(0.003)


def test_pairs_cover_quantities_and_categories():
    frame = normal_columns(["x", "down", "other"])
    frame["down"] = -np.exp(frame.x + 0.3 * frame.down)
    frame["band"] = pd.qcut(frame.other, 4, labels=list("dacb")).astype(str)
    frame["code"] = frame.band.str.upper()
    frame["unique"], frame["constant"] = [f"id{n}" for n in range(1000)], 1.0
    frame.loc[::2, "x"] = np.nan
    subject = subject_of(frame, frame.other > 0)
    listed = Associations.of(sample_of(subject)).correlated(subject)
    pairs = {(pair["first"], pair["second"]): pair for pair in listed}
    assert {pair: found["measure"] for pair, found in pairs.items()} == {
        ("band", "code"): "Cramér's V",
        ("other", "band"): "correlation ratio",
        ("other", "code"): "correlation ratio",
        ("x", "down"): "rank correlation",
    }
    expected = spearmanr(frame.x, frame.down, nan_policy="omit").statistic
    assert pairs["x", "down"]["value"] == pytest.approx(expected, abs=0.002)


def test_a_shared_special_code_is_no_correlation():
    frame = normal_columns(["a", "b"])
    frame.iloc[:600] = 98.0
    sample = sample_of(subject_of(frame, frame.index % 2), a=[98], b=[98])
    assert abs(Associations.of(sample).matrix[0, 1]) < 0.15


@pytest.mark.parametrize(
    ("y", "expected"),
    [([1, 3, 2.9, 5], "rising"), ([5, 3, 1], "falling"), ([3, 1, 4], "mixed"), ([2, 2], "flat")],
)
def test_direction(y, expected):
    assert direction(np.array(y), True, 0) == expected


def test_effect_curves_follow_the_planted_shapes():
    frame = normal_columns(["up", "bowl", "rare"])
    frame["rare"] = (frame.index < 5).astype(float)
    y = 2 * frame.up + frame.bowl**2 - 3 * frame.rare
    frame.loc[::10, "up"] = np.nan
    subject = subject_of(frame, y, "regression")
    model = fitted(subject, "polynomial")
    drivers = dict.fromkeys(["up", "bowl", "rare"], True)
    up, bowl, rare = effect_curves(subject, alone(model), drivers).curves
    assert [c.direction for c in (up, bowl, rare)] == ["rising", "mixed", "falling"]
    assert np.polyfit(up.x, up.y, 1)[0] == pytest.approx(2, abs=0.05)
    assert list(up.others) == ["blank"]


def test_a_category_names_its_highest_level():
    subject = loans()
    (curve,) = effect_curves(subject, alone(fitted(subject, "logistic")), {"region": True}).curves
    assert (curve.direction, curve.highest) == ("mixed", "South")
