"""95% intervals for metrics, and paired tests between two models on the same rows.

AUC uses DeLong's variance, from each row's influence on it, which extends to weights and groups.
Other metrics use a bootstrap of rows, or of groups where rows have them.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from scoreline.core.metrics import METRICS, Cases, measure
from scoreline.core.tasks import logit, sigmoid

Z_95 = NormalDist().inv_cdf(0.975)
_RESAMPLES = 400
# Past this, the spread is measured on a sample and shrunk by the square root of the sizes.
_BOOTSTRAP_ROWS = 10_000

Verdict = Literal["better", "worse", "no measurable difference"]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    standard_error: float


@dataclass(frozen=True)
class Difference(Estimate):
    """The first model's figure less the second's. The verdict is on the first."""

    p_value: float
    verdict: Verdict


def estimate(metric: str, cases: Cases) -> Estimate:
    """A metric with its interval."""
    value = measure(metric, cases)
    if not _by_delong(metric, cases):
        return _bootstrap(value, metric, [cases])
    if metric == "gini":
        auc = estimate("roc_auc", cases)
        return Estimate(value, 2 * auc.low - 1, 2 * auc.high - 1, 2 * auc.standard_error)
    error = standard_error(auc_influence(cases), cases.groups)
    if not 0 < value < 1:
        return Estimate(value, value, value, error)
    # On the log-odds scale the interval stays inside 0 to 1, and covers better near either.
    reach = Z_95 * error / (value * (1 - value))
    low, high = sigmoid(logit(value) + np.array([-reach, reach]))
    return Estimate(value, float(low), float(high), error)


def difference(metric: str, first: Cases, second: Cases) -> Difference:
    """A paired test of two sets of predictions for the same rows."""
    value = measure(metric, first) - measure(metric, second)
    if _by_delong(metric, first):
        error = standard_error(auc_influence(first) - auc_influence(second), first.groups)
        error *= 2 if metric == "gini" else 1
        found = Estimate(value, value - Z_95 * error, value + Z_95 * error, error)
    else:
        found = _bootstrap(value, metric, [first, second])
    verdict: Verdict = "no measurable difference"
    if METRICS[metric].direction and (found.low > 0 or found.high < 0):
        verdict = "better" if value * METRICS[metric].direction > 0 else "worse"
    p_value = float(value == 0)
    if found.standard_error:
        p_value = 2 * NormalDist().cdf(-abs(value) / found.standard_error)
    return Difference(value, found.low, found.high, found.standard_error, p_value, verdict)


def auc_influence(cases: Cases) -> np.ndarray:
    """Each row's share of the AUC's sampling error: DeLong's placements, centred and scaled."""
    events, others = cases.tallies()
    if not events.sum() or not others.sum():
        return np.full(len(cases.y), np.nan)
    places = cases.ranked()[1]
    events_above = (events.cumsum() - events / 2) / events.sum()
    others_below = 1 - (others.cumsum() - others / 2) / others.sum()
    auc = np.sum(others * events_above) / others.sum()
    is_event = cases.y == 1
    placement = np.where(is_event, others_below[places], events_above[places])
    peers = np.where(is_event, is_event.sum(), (~is_event).sum())
    share = cases.weight / np.where(is_event, events.sum(), others.sum())
    return (placement - auc) * share * np.sqrt(peers / np.maximum(peers - 1, 1))


def standard_error(influence: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The standard error of a figure whose error is the sum of the rows' `influence`."""
    if groups is not None:
        influence = np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    return float(np.sqrt(np.sum(influence**2)))


def _by_delong(metric: str, cases: Cases) -> bool:
    return metric in ("roc_auc", "gini") and cases.prediction.ndim == 1


def _bootstrap(value: float, metric: str, models: list[Cases]) -> Estimate:
    random = np.random.default_rng(0)
    rows, groups = len(models[0].y), models[0].groups
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    total = int(units.max(initial=0)) + 1
    count = min(total, max(200, total * _BOOTSTRAP_ROWS // max(rows, 1)))
    units = random.permutation(total)[units]
    kept = units < count
    units, models = units[kept], [cases.take(kept) for cases in models]

    def figure(times: np.ndarray) -> float:
        weight = models[0].weight * times[units]
        first, *second = (measure(metric, cases.reweighted(weight)) for cases in models)
        return first - sum(second)

    resamples = (random.integers(count, size=count) for _ in range(_RESAMPLES))
    draws = np.array([figure(np.bincount(drawn, minlength=count)) for drawn in resamples])
    errors = (draws[np.isfinite(draws)] - figure(np.ones(count))) * np.sqrt(count / total)
    if np.isnan(value) or not len(errors):
        return Estimate(value, np.nan, np.nan, np.nan)
    low, high = value + np.quantile(errors, [0.025, 0.975], method="median_unbiased")
    return Estimate(value, float(low), float(high), float(errors.std()))
