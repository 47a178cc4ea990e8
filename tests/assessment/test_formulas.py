import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scoreline.assessment.calibration import probability_slope
from scoreline.assessment.checks import Check, Finding, Limit, judge
from scoreline.assessment.parts import groups_of, periods_of
from scoreline.assessment.quality import Standard
from scoreline.assessment.rivals import benchmark, swap
from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.core.tasks import logit
from scoreline.decision.make_reference import fit_bins
from scoreline.model.reference import Quality
from scoreline.statistics import formulas
from scoreline.statistics.intervals import Estimate
from scoreline.statistics.metrics import Cases
from tests.assessment.simulated import binary_context, two_models


def test_psi_by_hand():
    found = formulas.psi(np.array([0.5, 0.5]), np.array([0.25, 0.75]), 100, 100)
    assert found == pytest.approx(0.25 * np.log(3))
    emptied = formulas.psi(np.array([0.5, 0.5]), np.array([0.0, 1.0]), 100, 50)
    assert emptied == pytest.approx(0.49 * np.log(50) + 0.5 * np.log(2))
    assert formulas.chance_psi(10, 1000, 100) == pytest.approx(0.011 * stats.chi2.ppf(0.95, 9))


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), max_size=8))
def test_psi_is_zero_against_itself_and_the_same_both_ways(pairs):
    counts = np.array([(1, 1), *pairs]).T
    (first, second), sizes = counts / counts.sum(axis=1, keepdims=True), counts.sum(axis=1)
    assert formulas.psi(first, first, *sizes) == 0
    there = formulas.psi(first, second, *sizes)
    assert 0 <= there == pytest.approx(formulas.psi(second, first, *sizes[::-1]))


def test_tests_match_scipy():
    counts = np.array([[300, 500, 200], [20, 45, 35]])
    wanted = max(stats.chi2_contingency(counts, lambda_=power).pvalue for power in (0, 1))
    assert formulas.same_shares(counts[0] / 1000, counts[1] / 100, 1000, 100) == pytest.approx(
        wanted
    )
    assert formulas.jeffreys(0.02, 9, 200) == pytest.approx(stats.beta.cdf(0.02, 9.5, 191.5))
    first, second = np.divmod(np.arange(6), 3)
    found = formulas.association(first, second, counts.ravel(), np.inf)
    assert found == pytest.approx(stats.contingency.association(counts))


def test_concentration_by_hand():
    assert formulas.concentration(np.full(4, 0.25)) == pytest.approx(0)
    assert formulas.concentration(np.array([0.5, 0.5, 0, 0])) == pytest.approx(0.5)
    assert formulas.concentration(np.array([1.0, 0, 0])) == pytest.approx(1)


def test_decay_by_hand():
    before = Quality(
        metric="roc_auc", value=0.8, standard_error=0.03, mean_outcome=0.5, effective_rows=100
    )
    cases = Cases(np.arange(100) % 2.0, np.zeros(100), np.ones(100))
    found = Standard(before, "folds").finding(cases, Estimate(0.7, 0, 1, 0.04))
    assert (found.figure, found.p_value) == pytest.approx((0.1, stats.norm.sf(2)))


def test_calibration_line_matches_statsmodels():
    api = pytest.importorskip("statsmodels.genmod.api")
    cases = two_models(np.random.default_rng(0), 2000)[1]
    slope, log_odds, ones = probability_slope(cases)[0], logit(cases.prediction), np.ones(2000)
    family = api.families.Binomial()
    fit = api.GLM(cases.y, np.c_[ones, log_odds], family).fit(cov_type="HC0")
    assert (slope.low, slope.high) == pytest.approx(fit.conf_int()[1], abs=1e-5)


@pytest.mark.parametrize(
    ("figure", "p_value", "others", "status"),
    [
        (0.3, 1e-4, 0, "fail"),
        (0.3, 1e-4, 99, "watch"),
        (0.3, 0.2, 0, "not_judged"),
        (0.2, 1e-9, 0, "watch"),
        (0.05, 1e-9, 0, "pass"),
    ],
)
def test_a_finding_needs_size_and_corrected_evidence(figure, p_value, others, status):
    limit = Limit(0.1, 0.25)
    checks = [
        Check(str(n), limit, [Finding("", figure=0, p_value=1, error=0)]) for n in range(others)
    ]
    ours = Finding("", figure=figure, p_value=p_value, error=0.01)
    found = judge([*checks, Check("ours", limit, [ours])])
    assert found.status == found.checks["ours"].status == status


def test_bins_keep_ties_codes_and_blanks_apart():
    item = Input(name="x", type="number", special=[98])
    values = np.r_[np.linspace(0, 0.9, 50), np.ones(950), 98, np.nan]
    new = np.array([0.5, 1, 1 + 1e-15, 7, 98, np.nan])
    bins = fit_bins(item, values)
    found = [bins.labels(item)[k] for k in bins.of(item, new, np.isnan(new))]
    assert found == ["up to 0.9", *["over 0.9, up to 1"] * 2, "over 1", "code 98", "blank"]


def test_numbers_are_banded_and_blanks_are_a_group():
    parts = groups_of(pd.Series([*range(20, 70), np.nan, 999]), [999])
    sizes = {label: len(rows) for label, rows in parts}
    assert sizes == {f"{n} to {n + 9}": 10 for n in range(20, 70, 10)} | {"code 999": 1, "blank": 1}


@pytest.mark.parametrize(
    ("step", "count", "unit", "first"),
    [
        ("h", 100, "day", "2024-01-01"),
        ("D", 42, "week", "2024-01-01"),
        ("D", 365, "month", "2024-01"),
        ("MS", 2, "month", "2024-01"),
        ("MS", 60, "quarter", "2024Q1"),
        ("YS", 3, "year", "2024"),
    ],
)
def test_periods_suit_the_dates(step, count, unit, first):
    dates = pd.Series(pd.date_range("2024-01-01", periods=count, freq=step).repeat(50))
    parts = periods_of(pd.concat([dates, pd.Series([pd.NaT], dtype=dates.dtype)]))
    assert (parts.unit, parts.labels[0], parts.places[-1]) == (unit, first, -1)


def test_swap_by_hand_with_a_cut_inside_a_grade():
    y, flagged = np.array([0, 0, 1, 1.0]), np.array([False, False, True, True])
    found = swap(Cases(y, y, np.ones(4), flagged), np.array([0, 1, 1, 2]), binary_context())
    assert dict(found.swapped_in) == {"share": 0.125, "event_rate": 0}
    assert dict(found.swapped_out) == {"share": 0.125, "event_rate": 1}
    assert dict(found.event_rate_approved) == {"champion": 0, "benchmark": 0.25}
    turned = swap(Cases(y, y, np.ones(4), flagged), np.array([0, 1, 1, 2]), binary_context(False))
    assert dict(turned.event_rate_approved) == {"champion": 1, "benchmark": 0.75}


def against(column, ours):
    train, test = ours.take(np.arange(3000)), ours.take(np.arange(3000, 6000))
    table, check = benchmark(pd.Series(column, name="old"), [], train, test, binary_context())
    return table, judge([check]).status


def test_a_benchmark_is_read_in_either_direction_or_as_grades():
    good, noisy = two_models(np.random.default_rng(0), 6000)
    bands = pd.qcut(noisy.prediction, 4, labels=False)
    spellings = [list("ABCD"), list("DCBA"), ["AAA", "AA", "A", "BBB"], ["G1", "G2", "G10", "G11"]]
    columns = [bands * 1.0, 800.0 - bands, *(pd.Categorical(np.array(s)[bands]) for s in spellings)]
    found = [against(column, good) for column in columns]
    assert {status for _, status in found} == {"pass"}
    assert len({round(table.benchmark.value, 9) for table, _ in found}) == 1
    assert against(good.prediction, noisy)[1] == "fail"
    assert against(good.prediction, good)[1] == "watch"


def test_a_benchmark_is_oriented_on_training_rows_and_skips_blanks():
    good, _ = two_models(np.random.default_rng(0), 6000)
    table, _ = against(
        np.r_[good.prediction[:3000], -good.prediction[3000:-10], [np.nan] * 10], good
    )
    assert table.benchmark.value < 0.3
    assert table.rows == 2990
    with pytest.raises(UserError, match="old is blank in all the test rows"):
        against(np.r_[good.prediction[:3000], [np.nan] * 3000], good)
