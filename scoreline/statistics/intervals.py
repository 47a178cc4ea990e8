"""95% intervals for metrics, and paired tests between two models on the same rows.

AUC uses DeLong's variance, from each row's influence on it, which extends to weights and groups.
A share uses Wilson's interval. Other metrics use a bootstrap of rows, or of groups where rows have
them: studentised where the metric is a mean, since losses are too skewed for plain percentiles.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from scoreline.core.tasks import logit, sigmoid
from scoreline.statistics.bootstrap import bootstrap, studentised
from scoreline.statistics.estimates import (
    UNDEFINED,
    Estimate,
    normal_estimate,
    share_estimate,
)
from scoreline.statistics.few_events import widened
from scoreline.statistics.metrics import (
    METRICS,
    Cases,
    MeanOf,
    measure,
    ratio,
    relative_errors,
    squared_errors,
    within_a_tenth,
)

Verdict = Literal["better", "worse", "no measurable difference"]


@dataclass(frozen=True)
class Difference(Estimate):
    """The first model's figure less the second's. The verdict is on the first."""

    p_value: float
    verdict: Verdict

    @classmethod
    def of(cls, metric: str, found: Estimate) -> "Difference":
        verdict: Verdict = "no measurable difference"
        if METRICS[metric].direction and (found.low > 0 or found.high < 0):
            verdict = "better" if found.value * METRICS[metric].direction > 0 else "worse"
        p_value = float(found.value == 0)
        if found.standard_error:
            p_value = 2 * NormalDist().cdf(-abs(found.value) / found.standard_error)
        return cls(found.value, found.low, found.high, found.standard_error, p_value, verdict)


def estimate(metric: str, cases: Cases) -> Estimate:
    """A metric with its interval."""
    value = measure(metric, cases)
    if np.isnan(value):
        return UNDEFINED
    if metric in ("roc_auc", "gini"):
        auc = widened(_auc_estimate(cases), "roc_auc", [cases])
        return auc if metric == "roc_auc" else auc.through(lambda x: 2 * x - 1)
    if metric == "rmse":
        return estimate("mse", cases).through(lambda x: max(x, 0) ** 0.5)
    if metric in ("r2", "adjusted_r2"):
        spread = cases.weight * (cases.y - cases.mean(cases.y)) ** 2
        unexplained = studentised(cases.weight * squared_errors(cases), spread, cases.groups)
        return unexplained.through(
            lambda x: 1 - x * (ratio(1 - value, unexplained.value) if x else 0)
        )
    if metric == "mape":
        rows, shares = relative_errors(cases)
        return studentised(rows.weight * shares, rows.weight, rows.groups)
    if metric == "within_10_percent":
        return share_estimate(cases, within_a_tenth(cases))
    if isinstance(mean := METRICS[metric].measure, MeanOf):
        found = studentised(cases.weight * mean.by_row(cases), cases.weight, cases.groups)
        # Every event adds to a loss, but only a missed one to the cost, and there may be none.
        return widened(found, metric, [cases]) if metric == "cost" else found
    if metric == "accuracy":
        return share_estimate(cases, cases.y == cases.chosen)
    if metric in ("precision", "recall", "f1") and cases.prediction.ndim == 1:
        event, flagged = cases.y == 1, cases.chosen == 1
        among = {"precision": flagged, "recall": event, "f1": event | flagged}[metric]
        if not among.any():
            return Estimate(value, np.nan, np.nan, np.nan)
        hits = share_estimate(cases.take(among), (event & flagged)[among])
        return hits.through(lambda x: 2 * x / (1 + x)) if metric == "f1" else hits
    return widened(bootstrap(value, metric, [cases]), metric, [cases])


def difference(metric: str, first: Cases, second: Cases) -> Difference:
    """A paired test of two sets of predictions for the same rows."""
    one, other = measure(metric, first), measure(metric, second)
    if metric in ("roc_auc", "gini"):
        influence = (auc_influence(first) - auc_influence(second)) * (1 + (metric == "gini"))
        found = normal_estimate(one - other, influence, first.groups)
        found = widened(found, metric, [first, second])
    elif isinstance(mean := METRICS["mse" if metric == "rmse" else metric].measure, MeanOf):
        gaps = mean.by_row(first) - mean.by_row(second)
        # The difference of two roots is that of their squares, over their sum.
        gaps = gaps / ((one + other) or 1) if metric == "rmse" else gaps
        found = studentised(first.weight * gaps, first.weight, first.groups, paired=True)
    else:
        found = widened(bootstrap(one - other, metric, [first, second]), metric, [first, second])
    return Difference.of(metric, found)


def auc_influence(cases: Cases) -> np.ndarray:
    """Each row's share of the AUC's sampling error: DeLong's placements, centred and scaled."""
    labels = cases.judged_classes
    return sum(_class_influence(cases, label) for label in labels) / np.array(len(labels))


def _class_influence(cases: Cases, label: int) -> np.ndarray:
    events, others = cases.tallies(label)
    if not events.sum() or not others.sum():
        return np.full(len(cases.y), np.nan)
    places = cases.ranked(label)[1]
    events_above = (events.cumsum() - events / 2) / events.sum()
    others_below = 1 - (others.cumsum() - others / 2) / others.sum()
    auc = np.sum(others * events_above) / others.sum()
    is_event = cases.y == label
    placement = np.where(is_event, others_below[places], events_above[places])
    peers = np.where(is_event, is_event.sum(), (~is_event).sum())
    share = cases.weight / np.where(is_event, events.sum(), others.sum())
    return (placement - auc) * share * np.sqrt(peers / np.maximum(peers - 1, 1))


def _auc_estimate(cases: Cases) -> Estimate:
    found = normal_estimate(measure("roc_auc", cases), auc_influence(cases), cases.groups)
    value = found.value
    if not 1e-12 < value < 1 - 1e-12:
        # A perfect order shows no spread, yet one more case of the rarer class could break it.
        rarer = np.unique(cases.y, return_counts=True)[1].min()
        return Estimate(value, max(value - 1 / rarer, 0), min(value + 1 / rarer, 1), 0.0)
    # On the log-odds scale the interval stays inside 0 to 1, and covers better near either.
    reach = (found.high - value) / (value * (1 - value))
    low, high = sigmoid(logit(value) + np.array([-reach, reach]))
    return Estimate(value, float(low), float(high), found.standard_error)
