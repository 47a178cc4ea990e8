from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from scoreline.core.schema import Entry
from scoreline.explain import coefficients as module
from scoreline.explain.coefficients import coefficients, regress, terms_of
from scoreline.kinds.kind import Sample
from scoreline.training.fitting import fit_model
from tests.explain.subjects import fitted, loans, subject_of
from tests.kinds.readable import rows_of, sample_of

FREE = {"C": 1e9, "tol": 1e-10}
NO_PENALTY = {"penalty": "none"}


def table_of(subject, kind, **entry):
    found = coefficients(subject, fitted(subject, kind, **entry))
    return pd.DataFrame(term.content() for term in found.terms).set_index("term"), found


def natural_design(subject):
    frame = subject.train.frame
    columns = {
        "income": frame.income.fillna(frame.income.median()),
        "income: blank": frame.income.isna(),
        "debt": frame.debt,
        "late": frame.late,
        "region: North": frame.region == "North",
        "region: South": frame.region == "South",
        "noise": frame.noise,
    }
    return sm.add_constant(pd.DataFrame(columns).astype(float))


def in_natural_units(table):
    columns = {"per_unit": "coefficient", "per_unit_low": "low", "per_unit_high": "high"}
    natural = table[list(columns)].rename(columns=columns)
    return natural.fillna(table[list(columns.values())]).to_numpy()


def assert_matches(table, result):
    expected = np.column_stack([result.params, result.conf_int()])[1:]
    np.testing.assert_allclose(in_natural_units(table)[:, 0], expected[:, 0], rtol=1e-4)
    np.testing.assert_allclose(in_natural_units(table)[:, 1:], expected[:, 1:], rtol=1e-5)
    np.testing.assert_allclose(table.p_value, np.asarray(result.pvalues)[1:], atol=1e-6)


@pytest.mark.parametrize(
    "entry", [{}, {"scale": "minmax"}, {"drop_first": False}], ids=lambda entry: str(entry)
)
def test_logistic_intervals_match_statsmodels_whatever_the_coding(entry):
    subject = loans()
    table, found = table_of(subject, "logistic", params=FREE, **entry)
    assert_matches(table, sm.Logit(subject.train.y, natural_design(subject)).fit(disp=0))
    assert found.ratio_name == "odds ratio"
    assert table.base["region: South"] == "Bogotá"
    debt = table.loc["debt"]
    assert debt.sd == pytest.approx(subject.train.frame.debt.std(ddof=0))
    assert debt.coefficient == pytest.approx(debt.per_unit * debt.sd)
    assert debt.ratio_low == pytest.approx(np.exp(debt.low))
    assert debt.per_unit_ratio == pytest.approx(np.exp(debt.per_unit))


@pytest.mark.parametrize("logged", [False, True])
def test_linear_intervals_match_statsmodels(logged):
    subject = loans("regression")
    table, found = table_of(subject, "linear", params=NO_PENALTY, log_target=logged)
    y = np.log(subject.train.y) if logged else subject.train.y
    assert_matches(table, sm.OLS(y, natural_design(subject)).fit())
    assert found.ratio_name == ("factor" if logged else None)


def test_weights_get_the_sandwich():
    weight = np.random.default_rng(0).uniform(0.5, 3, 600)
    subject = loans("regression", weight=weight)
    expected = sm.WLS(subject.train.y, natural_design(subject), weight).fit(cov_type="HC1", use_t=1)
    assert_matches(table_of(subject, "linear", params=NO_PENALTY)[0], expected)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_groups_get_clustered_errors(task):
    groups = np.arange(600) % 40
    subject = loans(task, groups=groups)
    kind, params, reference = {
        "binary": ("logistic", FREE, lambda *data: sm.GLM(*data, sm.families.Binomial())),
        "regression": ("linear", NO_PENALTY, sm.OLS),
    }[task]
    expected = reference(subject.train.y, natural_design(subject)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    assert_matches(table_of(subject, kind, params=params)[0], expected)


def test_each_class_is_set_against_the_commonest():
    subject = loans("multiclass")
    table, found = table_of(subject, "logistic", params=FREE)
    y = subject.train.y.astype(int)
    base = np.bincount(y).argmax()
    assert found.base_class == f"c{base}"
    result = sm.MNLogit(np.where(y == base, -1, y), natural_design(subject)).fit(disp=0)
    for k, (_, own) in enumerate(table.groupby("class")):
        np.testing.assert_allclose(in_natural_units(own)[:, 0], result.params[k][1:], rtol=1e-3)
        bounds = result.conf_int().to_numpy().reshape(2, -1, 2)[k, 1:]
        np.testing.assert_allclose(in_natural_units(own)[:, 1:], bounds, rtol=1e-4)


def test_one_vs_rest_is_a_binary_fit_for_each_class():
    subject = loans("multiclass")
    table, found = table_of(subject, "logistic", params=FREE, one_vs_rest=True)
    expected = sm.Logit(subject.train.y == 2, natural_design(subject)).fit(disp=0)
    assert_matches(table[table["class"] == "c2"], expected)
    assert found.base_class == "the rest"


def test_the_table_reproduces_a_bagged_models_score():
    frame = loans().train.frame
    subject = subject_of(frame[["debt", "region"]], frame._y)
    model = fitted(subject, "logistic", bags=4, base={"region": "South"})
    found = coefficients(subject, model)
    debt, bogota, north = found.terms
    assert north.base == "South"
    by_hand = (
        found.intercepts[0]
        + debt.per_unit * (frame.debt - frame.debt.mean())
        + bogota.coefficient * (frame.region == "Bogotá")
        + north.coefficient * (frame.region == "North")
    )
    values = Sample.of(subject.train, model.inputs).values
    np.testing.assert_allclose(by_hand, model.scores(values)[:, 0], atol=1e-9)


def test_a_penalty_shrinks_the_coefficient_but_not_its_interval():
    free, shrunk = (table_of(loans(), "logistic", params={"C": c})[0] for c in (1e9, 1e-4))
    np.testing.assert_allclose(shrunk[["low", "high"]], free[["low", "high"]])
    assert shrunk.coefficient["debt"] < shrunk.low["debt"]
    assert "penalty" in shrunk.note["debt"]


def test_bent_scales_claim_no_single_slope():
    ranked = table_of(loans(), "logistic", scale="rank")[0].loc["debt: by rank"]
    assert ranked.low > 0
    assert np.isnan(ranked.per_unit)
    x = np.linspace(0, 10, 2_000)
    subject = subject_of(pd.DataFrame({"x": x}), np.abs(x - 5), "regression")
    pieces = table_of(subject, "linear", scale="ramps", params=NO_PENALTY)[0]
    assert pieces.index[3].endswith("to 5")
    np.testing.assert_allclose(pieces.per_unit, [-1] * 4 + [1] * 4, atol=0.01)


def test_only_the_terms_in_an_exact_sum_lose_their_intervals():
    plain = loans()
    frame = plain.train.frame
    subject = subject_of(frame.assign(total=frame.debt + frame.late), frame._y)
    table, expected = table_of(subject, "logistic")[0], table_of(plain, "logistic")[0]
    assert list(table.index[table.low.isna()]) == ["debt", "late", "total"]
    assert "sum of other terms" in table.note["total"]
    np.testing.assert_allclose(table.low.dropna(), expected.low.drop(["debt", "late"]), rtol=1e-6)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 2])
def test_a_level_with_no_events_has_no_interval(groups):
    frame = loans().train.frame
    frame.loc[frame.index[frame._y == 0][:30], "region"] = "West"
    table = table_of(subject_of(frame, frame._y, groups=groups), "logistic")[0]
    assert list(table.index[table.low.isna()]) == ["region: West"]


def test_more_terms_than_rows_give_coefficients_without_intervals():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(20, 25))).add_prefix("x")
    table, found = table_of(subject_of(frame, frame.x0, "regression"), "linear")
    assert table.low.isna().all()
    assert table.coefficient.idxmax() == "x0"
    assert "no intervals" in found.method


def test_too_few_events_for_many_terms_give_no_intervals():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 30))).add_prefix("x")
    assert table_of(subject_of(frame, frame.index < 100), "logistic")[0].low.isna().all()
    assert table_of(subject_of(frame, frame.index < 200), "logistic")[0].low.notna().all()


def test_many_levels_are_set_against_one_named_level():
    random = np.random.default_rng(0)
    shops = pd.DataFrame({"shop": [f"s{n:02d}" for n in random.integers(70, size=3000)]})
    y = 5.0 * (shops.shop == shops.shop.mode()[0]) + random.normal(size=3000)
    table = table_of(subject_of(shops, y, "regression"), "linear")[0]
    assert set(table.base) == {shops.shop.mode()[0]}
    assert table.index[-1] == "shop: 20 rarer levels"
    assert table.coefficient.between(-6, -4).all()


def test_a_sign_that_another_input_turns_round_is_listed():
    random = np.random.default_rng(0)
    size = random.normal(size=500)
    frame = pd.DataFrame({"size": size, "rooms": size + random.normal(0, 0.5, 500)})
    y = 3 * size - frame.rooms + random.normal(size=500)
    (flip,) = table_of(subject_of(frame, y, "regression"), "linear")[1].flips
    assert flip.input == "rooms"
    assert flip.coefficient < 0 < flip.alone


def test_a_sample_of_a_large_table_says_so_and_keeps_the_coefficients(monkeypatch):
    subject = loans(rows=3000)
    whole = table_of(subject, "logistic")[0]
    monkeypatch.setattr(module, "_MOST_ROWS", 1000)
    table, found = table_of(subject, "logistic")
    assert "a sample of 1,000 of the 3,000" in found.method
    np.testing.assert_allclose(in_natural_units(table)[:, 0], in_natural_units(whole)[:, 0])


@pytest.mark.parametrize("rows_are", ["independent", "weighted", "grouped"])
@pytest.mark.slow
def test_intervals_cover_the_truth_95_times_in_100(rows_are):
    random, covered = np.random.default_rng(0), []
    groups = np.arange(600) // 4 if rows_are == "grouped" else None
    for _ in range(1000):
        x = random.normal(size=(600, 2))
        y = x @ [0.8, 0] + random.logistic(size=600) > 0
        weight = random.lognormal(0, 0.5, 600) if rows_are == "weighted" else np.ones(600)
        rows = np.arange(600) if groups is None else groups
        found = regress(x[rows], y[rows, None].astype(float), weight, groups, logistic=True)
        covered.append((found.low[1:, 0] < [0.8, 0]) & (found.high[1:, 0] > [0.8, 0]))
    assert 0.935 < np.mean(covered) < 0.965


def test_robust_errors_stay_sound_beside_classes_that_are_separated():
    random = np.random.default_rng(0)
    y = np.arange(3000) % 6
    x = np.array([0, 1, 2, 3, 4, 12])[y] + 0.4 * random.normal(size=3000)
    ramps = np.column_stack(
        [((x - a) / (b - a)).clip(0, 1) for a, b in pairwise(np.quantile(x, np.linspace(0, 1, 9)))]
    )

    def widths(order):
        found = regress(ramps[order], np.eye(6)[y[order], 1:], np.ones(3000), order, True)
        return (found.high - found.low)[1:]

    first, second = widths(np.arange(3000)), widths(random.permutation(3000))
    assert np.isfinite(first).sum() >= 4
    np.testing.assert_allclose(first, second, rtol=0.01)


@pytest.mark.parametrize(("entry", "base"), [({}, "usual"), ({"drop_first": True}, "a few")])
def test_the_base_level_is_the_commonest_unless_she_asks_for_the_first(entry, base):
    levels = np.repeat(["a few", "some", "usual"], [6, 100, 200])
    sample = sample_of(rows_of({"kind": levels}, np.arange(306) % 3 == 0))
    model = fit_model(sample, Entry(kind="logistic", **entry), 0)[0]
    terms = terms_of(model.inputs[0], model.parts[0].columns, sample.values["kind"], sample.weight)
    assert {term.base for term in terms} == {base}
