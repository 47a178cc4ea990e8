"""The strategy table in cases and in money, against sums worked out by hand."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.assessment.series import plot_series
from scoreline.core.errors import UserError
from scoreline.core.schema import Decision
from scoreline.decision.make_policy import draft_policy, make_policy
from scoreline.decision.strategy import describe, lift_table
from scoreline.features.features import Features
from scoreline.model.model import Points
from scoreline.statistics.metrics import Cases
from tests.kinds.readable import rows_of
from tests.support import Study

MONEY = {"amount": "lent", "loss_share": 0.5, "cost_fp": "0.1 * lent", "cost_fn": "0.5 * lent"}
BANDS = {"approve": 0.2, "refer": 0.4, "decline": 1}
RULES = {"big": {"when": "lent > 950", "action": "refer"}}
SCALE = Points(offset=487.1, factor=20 / np.log(2))


def book(seed=0, size=1000):
    random = np.random.default_rng(seed)
    points = random.normal(520, 25, size).round()
    p = 1 / (1 + np.exp((points - SCALE.offset) / SCALE.factor))
    columns = {"lent": random.uniform(100, 1000, size), "w": random.uniform(1, 3, size)}
    return pd.DataFrame(columns).assign(points=points, p=p, y=random.random(size) < p)


def figures(loans, points=None, groups=None, **settings):
    decision = Decision(**settings)
    rows = rows_of(loans[["lent"]], loans.y, weight=loans.w, groups=groups)
    cases = Cases(rows.y, loans.p.to_numpy(), rows.weight, groups=groups)
    draft = draft_policy(decision, rows, Features())
    policy = make_policy(decision, draft, draft.before_score(cases, rows.frame), points)
    return describe(policy, decision, policy.decided(cases, rows.frame), rows, points)


def table(found):
    return pd.DataFrame([line.flat() for line in found.strategy]).set_index("threshold")


@pytest.mark.parametrize("seed", range(3))
def test_every_whole_per_cent_has_its_money(seed):
    loans = book(seed, 20_000)
    lines = table(figures(loans, **MONEY))
    assert {k / 100 for k in range(5, 65)} <= set(lines.index)
    for cut, line in lines.loc[[0.12, 0.33, 0.57]].iterrows():
        own = loans[loans.p <= cut]
        lent = own.w * own.lent
        assert line.approval_rate == pytest.approx(own.w.sum() / loans.w.sum())
        assert line.amount_booked == pytest.approx(lent.sum())
        assert line.expected_loss == pytest.approx(0.5 * lent @ own.p)
        assert line.profit == pytest.approx(lent @ (0.1 * (1 - own.p) - 0.5 * own.p))
        assert line.observed_profit == pytest.approx(lent @ np.where(own.y, -0.5, 0.1))
    # The break-even is 0.1 / 0.6.
    assert lines.profit.idxmax() in (0.16, 0.17)


@pytest.mark.parametrize(
    ("settings", "lost"), [({"loss_share": 0.3}, 0.3), ({"cost_fn": "0.7 * lent"}, 0.7), ({}, 1)]
)
def test_the_loss_has_fallbacks_and_profit_needs_what_a_good_case_earns(settings, lost):
    loans = book(size=5000)
    loans.loc[:9, "lent"] = np.nan
    line, own = table(figures(loans, amount="lent", **settings)).loc[0.3], loans[loans.p <= 0.3]
    assert line.amount_booked == pytest.approx((own.w * own.lent).sum())
    assert line.expected_loss == pytest.approx(lost * (own.w * own.lent * own.p).sum())
    assert "profit" not in line


@pytest.mark.parametrize("sense", ["adverse", "favourable"])
def test_referred_cases_are_shown_apart_and_never_booked(sense):
    loans = book()
    found = figures(loans, **MONEY, bands=BANDS, rules=RULES, actions={"refer": sense})
    lent, big = loans.w * loans.lent, loans.lent > 950
    low, high = (0.3, 0.4) if sense == "adverse" else (0.2, 0.3)
    for line, approve, refer in (
        (found.outcome.flat(), 0.2, 0.4),
        (table(found).loc[0.3], low, high),
    ):
        referred = big | loans.p.between(approve, refer)
        assert line["amount_referred"] == pytest.approx(lent[referred].sum())
        assert line["referred"] == pytest.approx(loans.w[referred].sum() / loans.w.sum())
        assert line["amount_booked"] == pytest.approx(lent[~big & (loans.p <= approve)].sum())
    steps = [*found.rules, *found.bands]
    assert sum(step.money.amount for step in steps) == pytest.approx(lent.sum())


def test_score_bands_hold_every_case_once_and_each_is_a_cut_off():
    loans = book()
    bands = figures(loans, SCALE, **MONEY).score_bands
    assert sum(band.rows for band in bands) == len(loans) and min(b.rows for b in bands) >= 10
    for band in bands:
        lowest, highest = band.lowest or 0, band.highest or 1000
        assert band.rows == loans.points.between(lowest, highest).sum()
        passed = loans[loans.points >= lowest]
        assert band.from_here_up.booked.amount == pytest.approx(passed.w @ passed.lent)
        assert band.from_here_up.flagged_below_points == band.lowest


def test_no_total_is_of_under_five_people():
    loans = book().sort_values("p", ignore_index=True)
    # The safest hundred rows are one person's.
    groups = np.maximum(np.arange(len(loans)) - 99, 0)
    rules = {"huge": {"when": f"lent >= {loans.lent.nlargest(2).min()}", "action": "refer"}}
    found = figures(loans, groups=groups, **MONEY, rules=rules)
    assert table(found).index.min() >= loans.p[103]
    assert np.isnan(found.rules[0].money.amount) and np.isnan(found.outcome.referred.amount)
    lines = table(figures(loans, **MONEY))
    events = np.array([loans.y[loans.p <= cut].sum() for cut in lines.index])
    assert lines.observed_loss[(events > 0) & (events < 5)].isna().all()
    assert lines.observed_loss[events >= 5].notna().any()


@pytest.mark.parametrize("rows_each", [1, 3])
@pytest.mark.parametrize("settings", [{}, {"threshold": 0.205}, {"bands": BANDS, "rules": RULES}])
def test_no_two_totals_differ_by_under_five_people(settings, rows_each):
    loans = book(size=300).assign(p=np.linspace(0.004, 0.9, 300), w=1.0)
    person = np.arange(300) // rows_each
    loans["y"] = np.random.default_rng(0).random(300) < loans.p
    found = figures(loans, groups=person if rows_each > 1 else None, **MONEY, **settings)
    lines = table(found)
    assert {k / 100 for k in range(8, 82)} <= set(lines.index)
    assert lines.approval_rate.notna().all()
    ruled = (loans.lent > 950) & ("rules" in settings)
    for column, counted in (
        ("amount_booked", ~ruled),
        ("expected_loss", ~ruled),
        ("cost", ~ruled),
        ("observed_loss", ~ruled & loans.y),
    ):
        cuts = sorted({*lines[column].dropna().index, found.threshold})
        assert len(cuts) >= 5
        for low, high in pairwise(cuts):
            between = counted & (loans.p > low + 1e-9) & (loans.p <= high + 1e-9)
            assert len(set(person[between])) not in range(1, 5)


def test_the_chart_of_cost_bends_only_at_the_lines_that_are_shown():
    loans = book(size=200).assign(w=1.0)
    found, y, lent = figures(loans, **MONEY), loans.y.to_numpy(float), loans.lent.to_numpy()
    cases = Cases(y, loans.p.to_numpy(), np.ones(200), cost_fn=0.5 * lent, cost_fp=0.1 * lent)
    task = rows_of(loans[["lent"]], loans.y).task
    curve = plot_series(task, {"one": cases}, cases, found.strategy)["threshold"]
    bends = curve.threshold[curve.cost.diff().diff().shift(-1).abs() > 1e-9]
    assert len(bends) and set(bends) <= set(table(found).cost.dropna().index)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"amount": "lent - 500"}, "decision.amount must be at least 0"),
        ({"amount": "lent", "loss_share": "lent"}, "decision.loss_share must be from 0 to 1"),
        ({"amount": "lend"}, "Did you mean lent"),
    ],
)
def test_a_wrong_amount_or_share_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        figures(book(), **settings)


def test_lift_is_by_rate_and_exposure():
    rate, exposure = np.repeat([1.0, 3.0], 10), np.tile([0.1, 3.9], 10)
    y = 2 * rate * exposure
    low, high = lift_table(Cases(y, rate * exposure, np.ones(20)), exposure)
    assert (low.predicted, low.observed, low.share) == pytest.approx((1, 2, 0.5))
    assert (high.predicted, high.observed, high.outcome_share) == pytest.approx((3, 6, 0.75))
    assert lift_table(Cases(y - 1, rate, np.ones(20)), None) == []
    assert min(band.rows for band in lift_table(Cases(y, np.arange(20), np.ones(20)), None)) >= 5


@pytest.mark.slow
def test_a_study_gives_its_strategy_and_its_approvals(tmp_path):
    decision = {"amount": "income", "loss_share": 0.4, "cost_fn": 9000, "cost_fp": 3000}
    study = Study.synthetic(tmp_path, models={"card": {"kind": "scorecard"}}, decision=decision)
    found = scoreline.study(study.run("validate").folder)
    out_of_fold = found.predictions().query("part == 'cv'")
    line = found.strategy().set_index("threshold").loc[0.21]
    assert line.approval_rate == pytest.approx((out_of_fold.probability <= 0.21).mean(), abs=1e-4)
    assert found.strategy(by="points").band_rows.sum() == len(out_of_fold)
    threshold = study.json("metrics/decision.json")["threshold"]
    for part, rows in found.predictions().groupby("part"):
        summary, passed = study.json("metrics/summary.json")[part], rows.probability <= threshold
        assert summary["approval_rate"] == pytest.approx(passed.mean(), abs=1e-4)
        assert summary["event_rate_approved"] == pytest.approx(
            rows.outcome[passed].mean(), abs=1e-4
        )
