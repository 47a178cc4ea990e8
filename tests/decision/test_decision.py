from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.cutoffs import Sweep, aimed_threshold, least_cost_threshold
from scoreline.decision.make_policy import fit_interval, make_grades
from scoreline.decision.strategy import coverage_table
from scoreline.statistics.metrics import Cases, measure
from tests.support import Study, study_params, synthetic_table

pytestmark = pytest.mark.slow

seeds = st.integers(0, 10_000)


def true_cases(seed, rows=3000):
    random = np.random.default_rng(seed)
    probability = sigmoid(random.normal(-1.3, 1.3, rows))
    y = (random.random(rows) < probability).astype(float)
    return Cases(y, probability, np.ones(rows), cost_fn=3.0)


def test_true_probabilities_keep_the_break_even_threshold_despite_noise():
    thresholds = [least_cost_threshold(true_cases(seed)) for seed in range(60)]
    assert thresholds.count(0.25) >= 58


def test_a_miscalibrated_model_gets_the_threshold_that_it_needs():
    cases = true_cases(0, 20_000)
    shifted = Cases(cases.y, sigmoid(logit(cases.prediction) + 1.5), cases.weight, cost_fn=3.0)
    assert least_cost_threshold(shifted) == pytest.approx(sigmoid(logit(0.25) + 1.5), abs=0.05)


@given(seeds, st.floats(0.02, 0.9))
def test_the_sweep_agrees_with_the_metrics_at_any_threshold(seed, threshold):
    cases = true_cases(seed, 200)
    sweep, cut = Sweep.of(cases), replace(cases, flagged=cases.prediction > threshold)
    place = sweep.at(threshold, cases)
    assert sweep.cost[place] == pytest.approx(measure("cost", cut))
    assert sweep.recall[place] == pytest.approx(measure("recall", cut))


@given(seeds, st.floats(0.3, 0.6))
def test_an_aim_is_met(seed, aim):
    cases = true_cases(seed)

    def at(rule):
        return replace(cases, flagged=cases.prediction > aimed_threshold(cases, rule, aim))

    assert at("flagged").flagged.mean() == pytest.approx(aim, abs=1e-3)
    assert aim <= measure("recall", at("recall")) < aim + 0.01
    assert measure("precision", at("precision")) >= aim


@given(seeds, st.integers(2, 12), st.sampled_from([40, 300, 3000]))
def test_grades_have_rising_event_rates(seed, count, rows):
    cases = true_cases(seed, rows)
    grades = make_grades(cases, count)
    places = grades.of(cases.prediction)
    assert len(set(places)) == len(grades.names) <= count
    assert (np.diff(np.bincount(places, cases.y) / np.bincount(places)) > 0).all()


def test_intervals_widen_with_the_case_and_cover_in_every_band():
    def cases(seed):
        random = np.random.default_rng(seed)
        prediction = random.uniform(10, 100, 20_000)
        return Cases(prediction * random.lognormal(0, 0.2, 20_000), prediction, np.ones(20_000))

    bands = coverage_table(cases(1), fit_interval(cases(0), 0.9)).by_band
    assert [band.coverage for band in bands] == pytest.approx([0.9] * 10, abs=0.03)
    assert bands[-1].mean_width > 4 * bands[0].mean_width


def test_decision_params_reach_the_scored_file(tmp_path):
    study, table = Study.synthetic(tmp_path).run("select"), synthetic_table()

    def scored(**decision):
        study.write_params(study.params | {"decision": decision})
        return scoreline.load(study.run(start="decide").model_path).score(table)

    fixed = scored(threshold=0.4, grades={"low": 0.2, "high": 1})
    assert (fixed.prediction == (fixed.probability > 0.4)).all()
    assert ((fixed.grade == "low") == (fixed.probability <= 0.2)).all()

    per_case = scored(cost_fn="0.2 * income", cost_fp=2000)[table.income.notna()]
    assert (
        per_case.prediction == (per_case.probability > 2000 / (2000 + 0.2 * table.income.dropna()))
    ).all()

    assert scored(aim={"flagged": 0.1}).prediction.mean() == pytest.approx(0.1, abs=0.04)
    with pytest.raises(UserError, match="needs a scorecard"):
        scored(aim={"points": 600})


def test_an_amount_that_is_never_negative_gets_no_negative_bound():
    random = np.random.default_rng(0)
    prediction = random.lognormal(5, 1.5, 600)
    interval = fit_interval(
        Cases(prediction * random.lognormal(0, 0.5, 600), prediction, np.ones(600)), 0.9
    )
    assert interval.of(np.geomspace(1e-3, 1e6, 200))[0].min() >= -1e-9


def test_points_decide_and_equal_points_give_one_probability(tmp_path):
    card = {"models": {"card": {"kind": "scorecard"}}, "decision": {"aim": {"points": 510}}}
    study = Study.synthetic(tmp_path, **card).run("report")
    scored = scoreline.load(study.model_path).score(synthetic_table())
    assert (scored.prediction == (scored.points < 510)).all()
    assert scored.groupby("points").probability.nunique().max() == 1
    assert study.json("metrics/decision.json")["flagged_below_points"] == 510
    assert "Under points" in (tmp_path / "reports/report.html").read_text()
    study.write_params(study.params | {"decision": {"aim": {"points": 5100}}})
    with pytest.raises(UserError, match="the same decision"):
        study.run_stage("decide")


def rare_events(rate, rows=2500):
    """Synthetic. `debt` ranks the cases, yet hardly any leans towards the rarer outcome."""
    table = synthetic_table(rows=rows)
    chance = sigmoid(logit(np.array(rate)) + 4 * (table.debt - table.debt.mean()))
    return table.assign(y=(np.random.default_rng(1).random(rows) < chance).astype(int))


def without_costs(folder, table, **sections):
    params = study_params(models={"logistic": {"kind": "logistic"}}, **sections)
    return Study(folder, params | {"decision": {}}, table)


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.97])
def test_unset_costs_put_the_cut_off_at_the_event_rate(tmp_path, rate):
    study = without_costs(tmp_path, rare_events(rate)).run("decide")
    found, counts = study.json("metrics/decision.json"), study.json("metrics/data.json")
    others, events = counts["training_outcomes"].values()
    assert found["threshold"] == pytest.approx(events / (events + others), rel=0.05)
    assert 0.2 < found["outcome"]["flagged"] < found["outcome"]["recall"] < 0.9


def test_unset_costs_follow_the_population_and_not_the_sample(tmp_path):
    study = without_costs(tmp_path, rare_events(0.3, 600), target={"population_rate": 0.02})
    costs = study.run("decide").json("data/decide/policy.json")["costs"]
    assert (costs["fn"], costs["fp"]) == (pytest.approx(49, abs=1), 1)


def test_one_cost_that_is_set_leaves_the_other_at_one(tmp_path):
    study = without_costs(tmp_path, rare_events(0.02))
    study.write_params(study.params | {"decision": {"cost_fn": 1}})
    assert study.run("decide").json("metrics/decision.json")["threshold"] == 0.5


@pytest.mark.slow
def test_the_report_and_the_terminal_name_the_costs_that_were_assumed(tmp_path, capsys):
    study = without_costs(tmp_path, rare_events(0.02)).run("report")
    cost = study.json("data/decide/policy.json")["costs"]["fn"]
    said = f"weigh the same in all: a missed event costs {cost:g} and a false alarm 1."
    assert said in capsys.readouterr().out
    assert said in (tmp_path / "reports/report.html").read_text(encoding="utf-8")
