import numpy as np
import pytest

from scoreline.core.tasks import sigmoid
from scoreline.statistics.intervals import difference, estimate
from scoreline.statistics.metrics import Cases, measure


def two_models(random, rows, events, shift, seen):
    """Only the share `seen` of the events score any higher than the other cases."""
    y = np.arange(rows) < events
    scores = random.normal(size=rows) + shift * y * (random.random(rows) < seen)
    return [
        Cases(1.0 * y, sigmoid(x - 4), np.ones(rows), x > 0.8, cost_fn=50.0)
        for x in (scores, scores + 0.7 * random.normal(size=rows))
    ]


@pytest.mark.parametrize("events", [3, 6, 15])
@pytest.mark.parametrize(("shift", "seen"), [(1.1, 1), (2.3, 1), (3.5, 0.65)])
def test_the_auc_and_its_differences_are_covered_with_few_events(events, shift, seen):
    random = np.random.default_rng(0)
    good, noisy = (
        measure("roc_auc", one) for one in two_models(random, 40_000, 20_000, shift, seen)
    )
    held, widths = [], []
    for _ in range(100):
        models = two_models(random, 200, events, shift, seen)
        own, gap = estimate("roc_auc", models[0]), difference("roc_auc", *models)
        held.append([own.low <= good <= own.high, gap.low <= good - noisy <= gap.high])
        widths.append(own.high - own.low)
    assert np.mean(held, axis=0).min() >= 0.91
    assert np.mean(widths) < 1.5 / events**0.5


@pytest.mark.parametrize("metric", ["roc_auc", "ks", "pr_auc", "cost"])
def test_six_events_that_happen_to_score_alike_prove_little(metric):
    scores = np.r_[np.full(6, 0.99), np.linspace(0, 1, 300)]
    found = estimate(
        metric, Cases(1.0 * (np.arange(306) < 6), scores, np.ones(306), scores > 0.98, 100.0)
    )
    assert found.high - found.low > 0.25 and found.low >= 0
