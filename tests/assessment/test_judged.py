"""A pass means that it was checked. Seeded simulations of catches and false alarms."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.assessment.calibration import calibration
from scoreline.assessment.checks import Check, Finding, Limit, Scope, judge
from scoreline.assessment.fairness import Audit
from scoreline.assessment.parts import groups_of, periods_of, unfinished
from scoreline.assessment.quality import Skill
from scoreline.assessment.validator import cut_off_check
from scoreline.core.schema import Validate
from scoreline.core.tasks import Task, sigmoid
from scoreline.statistics.metrics import Cases, measure
from tests.assessment.simulated import binary_context, in_words, two_models

CONTEXT, LIMIT = binary_context(), Limit(0.1, 0.2)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def result(*findings):
    return in_words([Check("grades.back_test", LIMIT, list(findings))])["grades.back_test"]


def found(figure, error, part="A"):
    return Finding("slope", {}, Scope("grade", (part,)), figure, p_value=1, error=error)


def skill_check(test, held_out, context, tried):
    return Skill.of(context.task, test).check_with_folds(Skill.of(context.task, held_out), tried)


def test_a_check_that_could_not_run_is_counted_and_one_that_does_not_apply_is_not():
    checks = [
        Check("ran", LIMIT, [found(0, 0.01)]),
        Check("could_not", LIMIT, [Finding("no_outcomes")]),
        Check("no_such", LIMIT, []),
    ]
    judged = judge(checks)
    assert (judged.status, list(judged.checks)) == ("not_judged", ["ran", "could_not"])
    assert judged.counts == {"pass": 1, "watch": 0, "fail": 0, "not_judged": 1}


@given(st.floats(-1, 1), st.floats(0, 1), st.floats(0, 1))
def test_less_evidence_never_turns_a_finding_into_a_pass(figure, error, more):
    if result(found(figure, error + more)).status == "pass":
        assert result(found(figure, error)).status == "pass"
        assert figure <= LIMIT.watch + 1e-9


def test_a_thin_part_is_named_and_blocks_a_pass_only_if_it_looks_bad():
    sound = [found(0, 0.01, "A"), found(0, 0.01, "B")]
    thin = result(*sound, found(0.05, 1, "C"))
    assert (thin.status, thin.parts) == ("pass", {"C": "not_judged"})
    assert thin.sentence.endswith("(1 of 3 could not be judged).")
    for figure, past in ((0.15, "where watching starts"), (0.3, "the limit")):
        doubted = result(*sound, found(figure, 1, "C"))
        assert doubted.status == "not_judged"
        assert f"is past {past} but could be chance" in doubted.sentence
    assert result(sound[0], found(0.05, 1, "C")).status == "not_judged"


def levels(rows, excess, runs=100):
    """How `calibration.level` ends where events are `excess` times as common as predicted."""
    random, ends = np.random.default_rng(rows), Counter()
    for _ in range(runs):
        chance = random.uniform(0.05, 0.35, rows)
        cases = Cases((random.random(rows) < excess * chance) * 1.0, chance, np.ones(rows))
        ends[judge(calibration(cases, CONTEXT)[1]).checks["calibration.level"].status] += 1
    return ends


@pytest.mark.parametrize("rows", [1, 50, 500, 3000])
def test_a_material_breach_seldom_passes_at_any_size(rows):
    assert levels(rows, 1.2)["pass"] <= 8


def test_a_true_model_passes_on_enough_rows_and_is_not_judged_on_few():
    assert levels(3000, 1)["pass"] >= 97
    assert levels(50, 1)["not_judged"] >= 95


def skills(signal, tried, told, runs=100):
    """The champion is the best out of fold of `tried` models, and the check is `told` a number."""
    random, ends = np.random.default_rng(0), Counter()

    def models(rows, count):
        y = random.integers(0, 2, rows) * 1.0
        scores = signal * y + random.normal(size=(count, rows))
        return [Cases(y, sigmoid(score), np.ones(rows)) for score in scores]

    for _ in range(runs):
        best = max(models(320, tried), key=lambda cases: measure("roc_auc", cases))
        ends[judge([skill_check(models(80, 1)[0], best, CONTEXT, told)]).status] += 1
    return ends


def test_the_best_of_many_on_noise_fails_and_a_real_signal_does_not():
    assert skills(0, 30, told=30)["fail"] >= 95
    assert skills(0, 30, told=1)["fail"] <= 80
    assert skills(0.8, 11, told=11, runs=30)["fail"] == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_regressions_baseline_does_not_know_the_mean_of_the_rows_that_it_is_tested_on(seed):
    random, task = np.random.default_rng(seed), Task(name="regression", target="y")
    y, baseline = 150 + random.normal(0, 10, 500), np.full(500, 100.0)
    nearer = Cases(y, np.full(500, 120.0), np.ones(500))
    skill = Skill.of(task, nearer, baseline)
    assert measure("r2", nearer) < 0
    assert skill.found.value == pytest.approx(0.38, abs=0.02)
    assert judge([skill.check()]).status == "pass"
    guessing = Skill.of(task, replace(nearer, prediction=baseline + 1e-3), baseline)
    assert judge([guessing.check()]).status == "fail"


def test_test_rows_that_refute_a_model_fail_it_whatever_the_folds_say():
    sound = two_models(np.random.default_rng(0), 2000)[0]
    backwards = replace(sound, prediction=1 - sound.prediction)
    assert judge([skill_check(backwards, sound, CONTEXT, 1)]).status == "fail"


@pytest.mark.parametrize(
    ("flagged", "status"),
    [
        (lambda cases: cases.prediction > 1, "fail"),
        (lambda cases: cases.prediction > 0, "fail"),
        (lambda cases: (cases.y == 0) & (cases.prediction > 0.5), "fail"),
        (lambda cases: cases.prediction > 0.6, "pass"),
    ],
)
def test_a_cut_off_must_tell_cases_apart(flagged, status):
    for seed in range(10):
        cases = two_models(np.random.default_rng(seed), 2000)[0]
        cases = replace(cases, flagged=flagged(cases))
        assert judge([cut_off_check(cases, cases.take(np.arange(40)), CONTEXT)]).status == status


def impact(rows, approved):
    """Groups of `rows`, with that many approved in each."""
    flagged = np.concatenate([np.arange(size) >= n for size, n in zip(rows, approved, strict=True)])
    cases = Cases(flagged * 1.0, np.full(len(flagged), 0.5), np.ones(len(flagged)), flagged)
    parts = groups_of(pd.Series(np.repeat(["f", "m", "x"][: len(rows)], rows)))
    checks = Audit("sex", True, parts, cases, CONTEXT, Validate()).run(None, [])[1]
    return in_words(checks)["fairness.sex.adverse_impact"]


@pytest.mark.parametrize("best", [250, 350, 700, 950])
def test_a_ratio_of_exactly_four_fifths_passes(best):
    assert impact([1000, 1000], [best * 4 // 5, best]).status == "pass"
    under = impact([1000, 1000], [best * 4 // 5 - 1, best])
    assert under.status in ("watch", "fail")
    assert "0.80 times" not in under.sentence


def test_a_small_group_past_the_limit_stands_in_the_way_of_a_pass():
    assert impact([1000, 1000, 30], [700, 700, 21]).status == "pass"
    doubted = impact([1000, 1000, 30], [700, 700, 3])
    assert (doubted.status, doubted.parts) == ("not_judged", {"x": "not_judged"})
    assert "%" not in doubted.sentence


def test_groups_that_cannot_be_compared_are_not_judged():
    assert impact([30, 1000], [20, 700]).status == "not_judged"
    assert impact([500, 500], [0, 0]).status == "not_judged"


STEADY, FALLING = np.full(12, 0.25), np.linspace(0.32, 0.06, 12)
LATE_FALL = np.r_[STEADY[:9], 0.19, 0.16, 0.1]


@pytest.mark.parametrize(
    ("rates", "sizes", "caught"),
    [
        (STEADY, 1000, False),
        (FALLING, 1000, False),
        (FALLING, 150, False),
        (np.r_[STEADY[:9], [0.125] * 3], 1000, False),
        (np.r_[STEADY[:9], 0.04, 0.25, 0.25], 1000, False),
        (LATE_FALL, [1000] * 11 + [200], False),
        (np.r_[STEADY[:10], 0.04, 0.02], 1000, True),
        (LATE_FALL, [1000] * 9 + [600, 450, 300], True),
    ],
)
def test_a_falling_rate_alone_is_not_called_unfinished(rates, sizes, caught):
    dates = pd.Series(pd.date_range("2024-01-01", periods=12, freq="MS").repeat(sizes))
    chance, periods, random = rates.repeat(sizes), periods_of(dates), np.random.default_rng(0)
    for _ in range(10):
        cases = Cases((random.random(len(dates)) < chance) * 1.0, chance, np.ones(len(dates)))
        check = in_words([unfinished(cases, periods, CONTEXT)])["time.unfinished"]
        assert (check.status in ("watch", "fail")) == ("unfinished" in check.sentence) == caught
