import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from scoreline.compare.comparison import (
    Flip,
    NoVerdict,
    Pairs,
    compare_cases,
    require_same_question,
)
from scoreline.core.tasks import Task, sigmoid, softmax
from scoreline.statistics.survival import FollowUp
from scoreline.training.hazards import fit_timing

SIZE = 2000
ROWS = np.arange(1, SIZE + 1)
SIGNAL, NOISE, LUCK = np.random.default_rng(0).normal(size=(3, SIZE))
SAME = "no measurable difference"


def cases(task="binary", noise=0.0, threshold=0.25, fn=3.0, fp=1.0):
    table = pd.DataFrame({"_row": ROWS, "_weight": 1.0, "_fold": ROWS % 5})
    score, truth = SIGNAL + noise * NOISE, SIGNAL + 1.7 * LUCK
    if task == "regression":
        return table.assign(_y=truth, _prediction_0=score)
    if task == "multiclass":
        chances = softmax(np.outer(score, [-0.7, 0, 0.7]))
        columns = {f"_prediction_{k}": chances[:, k] for k in range(3)}
        return table.assign(_y=np.digitize(truth, [-1, 1]) * 1.0, **columns)
    table = table.assign(_y=(truth > 0) * 1.0, _prediction_0=sigmoid(score))
    return table.assign(_flagged=table._prediction_0 > threshold, _cost_fn=fn, _cost_fp=fp)


def compared(before, after, metric="roc_auc", decision_changed=False):
    return compare_cases(before, after, Pairs(ROWS, ROWS, "position"), metric, decision_changed)


@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "roc_auc"), ("multiclass", "log_loss"), ("regression", "rmse")]
)
def test_the_verdict_is_on_the_second_revision(task, metric):
    good, bad = cases(task), cases(task, noise=1)
    assert compared(bad, good, metric).verdict == "better"
    assert compared(good, bad, metric).verdict == "worse"
    assert compared(good, cases(task, noise=0.01), metric).verdict == SAME
    assert compared(good, good[::-1], metric).same_predictions


@pytest.mark.parametrize(
    ("task", "metric", "expected"),
    [("binary", "f1", True), ("binary", "ks", False), ("multiclass", "accuracy", False)],
)
def test_a_metric_of_binary_decisions_is_known_by_what_it_reads(task, metric, expected):
    first, *costs = compared(cases(task, noise=1), cases(task), metric).tests
    assert first.at_half == expected
    assert not any(test.at_half for test in costs)


def test_only_shared_rows_are_measured_and_the_rest_are_counted():
    before, after = cases(noise=1)[:1500], cases()[300:].copy()
    after.loc[300:309, "_y"] = 1 - after._y
    found = compared(before, after)
    counts = found.shared, found.only_before, found.only_after, found.corrected
    assert counts == (1190, 300, 500, 10)
    shared = before[310:]
    assert found.basis.before == pytest.approx(roc_auc_score(shared._y, shared._prediction_0))


def test_flips_are_counted_each_way():
    before = cases().assign(_y=ROWS % 2 * 1.0, _flagged=ROWS <= 3)
    after = before.assign(_flagged=(ROWS >= 3) & (ROWS <= 8))
    assert compared(before, after).flips == [Flip(0, 1, 5, 2, 3), Flip(1, 0, 2, 1, 1)]


def test_a_changed_cut_off_is_judged_by_cost():
    assert compared(cases(), cases(threshold=0.8), decision_changed=True).verdict == "worse"
    found = compared(cases(threshold=0.8), cases(), "f1", decision_changed=True)
    assert (found.verdict, found.basis.metric) == ("better", "cost")


def test_a_better_model_does_not_excuse_a_ruinous_cut_off():
    assert compared(cases(noise=1), cases(threshold=0.9), decision_changed=True).verdict == "worse"


@pytest.mark.parametrize("scale", [0.1, 10])
def test_the_scale_of_the_costs_is_neither_better_nor_worse(scale):
    found = compared(cases(), cases(fn=3 * scale, fp=scale), decision_changed=True)
    assert found.verdict == SAME
    assert all(test.before == test.after for test in found.tests)


def test_a_cut_off_that_follows_new_costs_is_no_gain():
    found = compared(cases(), cases(threshold=0.75, fn=1, fp=3), decision_changed=True)
    assert [test.verdict for test in found.tests] == [SAME, "better", "worse"]
    assert found.verdict == SAME


def test_new_weights_measure_both_revisions():
    found = compared(cases(), cases().assign(_weight=np.exp(NOISE)))
    assert found.reweighted
    assert found.basis.before == found.basis.after


def test_groups_and_other_folds_widen_the_interval():
    def width(before, after):
        test = compared(before, after).basis
        return test.high - test.low

    before, after = cases(), cases(noise=1)
    assert width(before, after.assign(_fold=ROWS % 3)) == pytest.approx(
        width(before, after) * 2**0.5
    )
    old, new = (t.iloc[ROWS // 4].assign(_row=ROWS) for t in (before, after))
    assert width(old.assign(_group=ROWS // 4), new) == pytest.approx(2 * width(old, new), rel=0.01)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (cases()[:1100], cases()[900:], "Too few shared rows: 200 of 1,100 and 1,100"),
        (cases()[:10], cases()[10:], "Too few shared rows: 0 of"),
        (cases(), cases().assign(_y=1 - cases()._y), "outcome differs in 2,000"),
        (cases().query("_y == 1"), cases(), "undefined"),
    ],
)
def test_rows_that_cannot_bear_a_verdict(before, after, reason):
    with pytest.raises(NoVerdict, match=reason):
        compared(before, after)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"name": "regression"}, "task changed"),
        ({"target": "z"}, "target columns"),
        ({"labels": [["1"], ["0"]]}, "event changed"),
    ],
)
def test_another_question_has_no_verdict(change, reason):
    task = Task(name="binary", target="y", labels=[["0"], ["1"]])
    with pytest.raises(NoVerdict, match=reason):
        require_same_question(task, task.model_copy(update=change))


def test_a_revision_that_is_wrong_about_later_horizons_is_worse():
    times = np.random.default_rng(1).exponential(size=(2, SIZE)) * [
        20 / np.exp(SIGNAL),
        40 + 0 * ROWS,
    ]
    seen = FollowUp(times.min(axis=0), 1 * (times[0] < times[1]), np.ones(SIZE))
    table = cases().assign(_y=1.0 * seen.events_by(5), _prediction_0=sigmoid(SIGNAL - 1.3))
    table = table.assign(_duration=seen.duration, _end=seen.end, _weight=seen.weights_at(5))
    right = fit_timing(seen, SIGNAL - 1.3, [5, 30])
    late = right.edges[:, None] > 5
    wrong = right.model_copy(update={"intercepts": right.intercepts - late})
    known, pairs = table[table._weight > 0], Pairs(ROWS, ROWS, "position")
    found = compare_cases(known, known, pairs, "roc_auc", False, [right, wrong])
    assert (found.verdict, found.basis.metric, found.basis.horizon) == ("worse", "brier", 30)
    assert compare_cases(known, known, pairs, "roc_auc", False, [right, right]).verdict == SAME


def test_another_first_horizon_is_another_question():
    task = Task(name="binary", target="y", labels=[["0"], ["1"]], horizons=[12, 24])
    require_same_question(task, task.model_copy(update={"horizons": [12, 36]}))
    with pytest.raises(NoVerdict, match="first horizon"):
        require_same_question(task, task.model_copy(update={"horizons": [6, 24]}))
