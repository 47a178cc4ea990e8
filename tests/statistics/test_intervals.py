import numpy as np
import pytest
from scipy import stats

from scoreline.core.tasks import Task
from scoreline.statistics.intervals import difference, effective_rows, estimate, share_estimate
from scoreline.statistics.metrics import METRICS, Cases, Metric, measure, metric_names
from tests.assessment.simulated import two_models

pytestmark = pytest.mark.slow

SETTINGS = {
    "plain": (300, {}),
    "weighted": (400, {"weighted": True}),
    "twenty groups": (600, {"group_size": 30}),
}
QUICK = {
    "binary": ["roc_auc", "log_loss", "cost", "recall", "f1"],
    "regression": ["rmse", "mae", "r2"],
    "multiclass": ["roc_auc", "log_loss"],
}


def coverage(task, rows, setting, metrics, samples, paired=False):
    random = np.random.default_rng(1)
    good, noisy = two_models(random, 300_000, task, **setting)
    truths = {m: measure(m, good) - paired * measure(m, noisy) for m in metrics}
    held = dict.fromkeys(metrics, 0)
    for _ in range(samples):
        first, second = two_models(random, rows, task, **setting)
        for metric, truth in truths.items():
            found = difference(metric, first, second) if paired else estimate(metric, first)
            held[metric] += (found.low <= truth <= found.high) / samples
    return held


@pytest.mark.parametrize("task", QUICK)
@pytest.mark.parametrize("setting", SETTINGS)
def test_intervals_cover_about_95_percent(task, setting):
    own = coverage(task, *SETTINGS[setting], QUICK[task], 300)
    paired = coverage(task, *SETTINGS[setting], QUICK[task][:2], 300, paired=True)
    for held in (own, paired):
        assert held == pytest.approx(dict.fromkeys(held, 0.95), abs=0.04)


def test_resampled_intervals_cover_about_95_percent():
    held = coverage("binary", 300, {}, ["ks", "pr_auc"], 150)
    assert held == pytest.approx({"ks": 0.95, "pr_auc": 0.95}, abs=0.045)


def test_delong_matches_the_pairwise_definition():
    models = two_models(np.random.default_rng(0), 200)
    placements = []
    for cases in models:
        scores = cases.prediction
        wins = (1 + np.sign(scores[cases.y == 1, None] - scores[cases.y == 0])) / 2
        placements.append((wins.mean(axis=1), wins.mean(axis=0)))

    def error(sides):
        return sum(side.var(ddof=1) / len(side) for side in sides) ** 0.5

    assert estimate("roc_auc", models[0]).standard_error == pytest.approx(error(placements[0]))
    gaps = [first - second for first, second in zip(*placements, strict=True)]
    assert difference("roc_auc", *models).standard_error == pytest.approx(error(gaps))


@pytest.mark.parametrize("hits", [0, 3, 25, 50])
def test_a_share_has_wilsons_interval(hits):
    found = share_estimate(Cases(np.zeros(50), np.zeros(50), np.ones(50)), np.arange(50) < hits)
    wanted = stats.binomtest(hits, 50).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wanted, abs=1e-12)


def test_copies_of_a_row_in_one_group_add_no_evidence():
    y = np.repeat(np.arange(400) % 4 == 0, 5).astype(float)
    cases = Cases(y, y, np.ones(2000), groups=np.arange(2000) // 5)
    assert effective_rows(cases, y) == pytest.approx(400)


@pytest.mark.parametrize("task", QUICK)
def test_every_interval_holds_its_metric_and_ignores_the_scale_of_weights(task):
    cases, _ = two_models(np.random.default_rng(2), 150, task, weighted=True)
    for metric in metric_names(Task(name=task, target="y")):
        found, scaled = (
            estimate(metric, cases),
            estimate(metric, cases.reweighted(cases.weight / 8)),
        )
        assert found.value == pytest.approx(measure(metric, cases))
        assert found.low < found.value < found.high
        assert (scaled.low, scaled.high) == pytest.approx((found.low, found.high))


@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "roc_auc"), ("binary", "pr_auc"), ("regression", "rmse")]
)
def test_verdicts(task, metric):
    good, noisy = two_models(np.random.default_rng(3), 12_000, task)
    found = difference(metric, good, noisy)
    assert found.value == pytest.approx(measure(metric, good) - measure(metric, noisy))
    assert (found.verdict, difference(metric, noisy, good).verdict) == ("better", "worse")
    assert difference(metric, good, good).verdict == "no measurable difference"


def test_a_new_metric_has_an_interval_on_its_own_scale(monkeypatch):
    hundreds = Metric("", ("regression",), -1, lambda cases: 100 + cases.mean(cases.y))
    monkeypatch.setitem(METRICS, "new", hundreds)
    found = estimate("new", two_models(np.random.default_rng(0), 200, "regression")[0])
    assert 1 < found.low < found.value < found.high
