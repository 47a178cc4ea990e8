"""Figures with 95% intervals under weights and groups, and paired tests between two models.

AUC uses DeLong's variance, from each row's influence on it, which extends to weights and groups.
A share uses Wilson's interval. Other metrics use a bootstrap of rows, or of groups where rows have
them: studentised where the metric is a mean, since losses are too skewed for plain percentiles.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np

from scoreline.core.stored import Figure
from scoreline.core.tasks import logit, sigmoid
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

Z_95 = NormalDist().inv_cdf(0.975)
# From this many groups on, Student's t is as good as normal.
_MANY_GROUPS = 300
# Of rows, or of groups where rows have them. The draws are seeded.
_RESAMPLES = 400
# Past this, the spread is measured on a sample and shrunk by the square root of the sizes.
_BOOTSTRAP_ROWS = 10_000
# The events that a sample may have missed. They fade to none at the number that is enough to show
# its own spread. Both were set by the coverage simulation in the tests.
_UNSEEN, _ENOUGH = 2.5, 40

Verdict = Literal["better", "worse", "no measurable difference"]


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval, where it has one. Result files hold it as it is."""

    value: Figure
    low: Figure = np.nan
    high: Figure = np.nan
    standard_error: Figure = np.nan

    def through(self, function: Callable[[float], float]) -> "Estimate":
        """The estimate of a rising or falling function of this figure."""
        low, high = sorted((function(self.low), function(self.high)))
        stretch = (high - low) / (self.high - self.low) if self.high != self.low else 1
        return Estimate(function(self.value), low, high, self.standard_error * stretch)

    def around(self, value: float) -> "Estimate":
        """The same interval about another value: that of pooled rows, about the folds' mean."""
        return self.through(lambda bound: bound - self.value + value)


UNDEFINED = Estimate(np.nan)


def normal_estimate(value: float, influence: np.ndarray, groups: np.ndarray | None) -> Estimate:
    """For a figure whose error is the sum of the rows' `influence`."""
    error = standard_error(influence, groups)
    reach = multiplier(groups) * error
    return Estimate(value, value - reach, value + reach, error)


def mean_estimate(cases: Cases, values: np.ndarray) -> Estimate:
    """The weighted mean of one value a case."""
    if len(values) < 2:
        return Estimate(cases.mean(values))
    units = np.arange(len(values)) if len(values) < _MANY_GROUPS else None
    groups = units if cases.groups is None else cases.groups
    return normal_estimate(cases.mean(values), _mean_influence(cases, values), groups)


def share_estimate(cases: Cases, hits: np.ndarray) -> Estimate:
    """The weighted share of the cases where `hits` is true, with Wilson's interval."""
    if not len(hits):
        return UNDEFINED
    share, rows = min(cases.mean(hits), 1.0), effective_rows(cases, hits)
    pull = np.nan_to_num(multiplier(cases.groups), nan=Z_95) ** 2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    error = (share * (1 - share) / rows) ** 0.5
    return Estimate(share, max(centre - reach, 0), min(centre + reach, 1), error)


def share_ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """The ratio of two independent shares, from their own intervals (the MOVER method)."""
    product = top.value * bottom.value

    def bound(over: float, under: float, sign: int) -> float:
        above, below = over * (2 * top.value - over), under * (2 * bottom.value - under)
        return ratio(product + sign * max(product**2 - above * below, 0) ** 0.5, below)

    low, high = bound(top.low, bottom.high, -1), bound(top.high, bottom.low, 1)
    return Estimate(top.value / bottom.value, max(low, 0), high)


def effective_rows(cases: Cases, values: np.ndarray) -> float:
    """How many independent, equal rows would tell the mean of `values` as well as these do."""
    if values.min() == values.max():
        return independent_rows(cases.weight, cases.groups)
    influence = _mean_influence(cases, values)
    error = max(standard_error(influence), standard_error(influence, cases.groups))
    return cases.mean((values - cases.mean(values)) ** 2) / error**2


def independent_rows(weight: np.ndarray, groups: np.ndarray | None) -> float:
    """Kish's effective size, at its worst: as if the rows of a group were all alike."""
    return ratio(weight.sum() ** 2, np.sum(by_unit(weight, groups) ** 2))


def standard_error(influence: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The standard error of a figure whose error is the sum of the rows' `influence`."""
    return float(np.sqrt(np.sum(by_unit(influence, groups) ** 2)))


def by_unit(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The sum in each group, or each row's own value where there are no groups."""
    if groups is None:
        return values
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def multiplier(groups: np.ndarray | None) -> float:
    """Standard errors to each side. Few groups tell their own spread poorly, and too small."""
    count = _MANY_GROUPS if groups is None else len(np.unique(groups))
    if count >= _MANY_GROUPS:
        return Z_95
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975) * ratio(count, count - 1) ** 0.5)


def _mean_influence(cases: Cases, values: np.ndarray) -> np.ndarray:
    return cases.weight * (values - cases.mean(values)) / cases.weight.sum()


def _studentised(
    tops: np.ndarray, bottoms: np.ndarray, groups: np.ndarray | None, paired: bool = False
) -> Estimate:
    """The bootstrap-t interval of the sum of `tops` over the sum of `bottoms`."""
    value = ratio(tops.sum(), bottoms.sum())
    gaps, sizes = by_unit(tops - value * bottoms, groups), by_unit(bottoms, groups)
    if len(gaps) < 2:
        return Estimate(value)
    error = ratio(standard_error(gaps), sizes.sum())
    if not error > 1e-14 * abs(value):
        return Estimate(value, value, value, 0.0)
    if len(gaps) > _BOOTSTRAP_ROWS:
        # Sums over random bundles are as skewed in total as the units are, and fewer.
        bundles = np.random.default_rng(0).permutation(len(gaps)) % _BOOTSTRAP_ROWS
        gaps, sizes = np.bincount(bundles, gaps), np.bincount(bundles, sizes)
    terms = np.stack([gaps, sizes, gaps**2, gaps * sizes, sizes**2], axis=1)
    gap, size, gap_squares, products, size_squares = (_resample_matrix(len(gaps)) @ terms).T
    shift = gap / np.maximum(size, 1e-300)
    spread = gap_squares - 2 * shift * products + shift**2 * size_squares
    # A resample that misses every unusual row has no spread of its own to divide by.
    t = gap / np.sqrt(np.maximum(spread, np.sum(gaps**2) / 100))
    below, above = np.quantile(t, [0.975, 0.025], method="weibull")
    if paired:
        # A difference's long tail may lie on the side that this sample happened not to show.
        below, above = max(below, multiplier(groups)), min(above, -multiplier(groups))
    low = max(value - below * error, 0 if tops.min() >= 0 and not paired else -np.inf)
    return Estimate(value, float(low), float(value - above * error), error)


def _bootstrap(value: float, metric: str, models: list[Cases]) -> Estimate:
    """The percentile interval of any metric of one model, or of its difference between two."""
    random = np.random.default_rng(0)
    rows, groups = len(models[0].y), models[0].groups
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    total, most = int(units.max(initial=0)) + 1, _rows_to_resample(metric, models[0])
    count = min(total, max(200, total * most // max(rows, 1)))
    units = random.permutation(total)[units]
    kept = units < count
    # Of a few huge groups, some rows of each tell enough.
    kept &= random.random(rows) * kept.sum() < 5 * most
    units, models = units[kept], [cases.take(kept) for cases in models]

    def figure(times: np.ndarray) -> float:
        weight = models[0].weight * times[units]
        first, *second = (measure(metric, cases.reweighted(weight)) for cases in models)
        return first - sum(second)

    draws = np.array([figure(times) for times in _resamples(count, _RESAMPLES)])
    errors = (draws[np.isfinite(draws)] - figure(np.ones(count))) * np.sqrt(count / total)
    if np.isnan(value) or not len(errors) or total < 2:
        return Estimate(value)
    bias = errors.mean()
    errors = (errors - bias) * multiplier(groups) / Z_95
    low, high = value + np.quantile(errors, [0.025, 0.975], method="weibull")
    # A figure that runs high in resamples, as a maximum such as KS does, ran high in the sample.
    # Resamples show only about half of that.
    low, high = low - 2 * max(bias, 0), high - 2 * min(bias, 0)
    if len(models) == 1:
        low, high = np.clip([low, high], *METRICS[metric].bounds)
    return Estimate(value, float(low), float(high), float(errors.std()))


def _rows_to_resample(metric: str, cases: Cases) -> int:
    """More where a binary outcome is rare, so that a sample still holds a few hundred of it."""
    if cases.prediction.ndim == 2 or "binary" not in METRICS[metric].tasks:
        return _BOOTSTRAP_ROWS
    rarer = max(min(cases.y.mean(), 1 - cases.y.mean()), 0.002)
    return max(_BOOTSTRAP_ROWS, int(200 / rarer))


def _resamples(count: int, resamples: int) -> Iterator[np.ndarray]:
    """How often each of `count` units is drawn, resample by resample."""
    random = np.random.default_rng(0)
    for _ in range(resamples):
        yield np.bincount(random.integers(count, size=count), minlength=count)


@lru_cache(maxsize=2)
def _resample_matrix(count: int) -> np.ndarray:
    """Kept, because a leaderboard resamples the same rows for every model."""
    return np.array(list(_resamples(count, 1000 if count < 2000 else _RESAMPLES)), dtype=float)


def _widened(found: Estimate, metric: str, models: list[Cases]) -> Estimate:
    """A wider interval where an outcome is rare: of one model's `metric`, or of its difference.

    A handful of events can all fall alike by chance, and then show far less spread than there is.
    So, much as Agresti and Coull add made-up cases to a share, each side of an interval also allows
    for how far one more event could move the figure.
    """
    cases = models[0]
    task = "binary" if cases.prediction.ndim == 1 else "multiclass"
    classifies = cases.prediction.ndim == 2 or np.isin(cases.y, (0, 1)).all()
    if not (classifies and task in METRICS[metric].tasks and np.isfinite(found.high - found.low)):
        return found
    labels, places = np.unique(cases.y, return_inverse=True)
    totals = np.bincount(places, cases.weight)
    label, total = int(labels[totals.argmin()]), totals.min()
    if len(labels) < 2 or not total:
        return found
    events = effective_rows(cases, 1.0 * (cases.y == label)) * total / totals.sum()
    if not events < _ENOUGH:
        return found
    first, *second = (_ranks(one, label) for one in models)
    order, moves = first - sum(second), [0.0]
    # Two models seldom disagree on an event as much as they do on the row where they differ most.
    unseen = _UNSEEN * (1 - events / _ENOUGH) / len(models)
    for row in (order.argmin(), order.argmax()):
        more = (_with_event(one, row, label, total / max(events, 1)) for one in models)
        figure, *other = (measure(metric, one) for one in more)
        moves.append((figure - sum(other) - found.value) * unseen)
    low = found.value - np.hypot(found.value - found.low, min(moves))
    high = found.value + np.hypot(found.high - found.value, max(moves))
    if len(models) == 1:
        low, high = np.clip([low, high], *METRICS[metric].bounds)
    # A standard error is a quarter of a 95% interval.
    error = max(found.standard_error, (high - low) / 4)
    return Estimate(found.value, float(low), float(high), float(error))


def _ranks(cases: Cases, label: int) -> np.ndarray:
    scores = cases.prediction if cases.prediction.ndim == 1 else cases.prediction[:, label]
    return np.sort(scores).searchsorted(scores)


def _with_event(cases: Cases, row: int, label: int, weight: float) -> Cases:
    """With one more case of the class, which is scored as `row` is."""
    more = cases.take(np.append(np.arange(len(cases.y)), row))
    return replace(more, y=np.append(cases.y, label), weight=np.append(cases.weight, weight))


@dataclass(frozen=True, kw_only=True)
class Difference(Estimate):
    """The first model's figure less the second's. The verdict is on the first."""

    p_value: Figure
    verdict: Verdict

    @classmethod
    def of(cls, metric: str, found: Estimate) -> "Difference":
        verdict: Verdict = "no measurable difference"
        if METRICS[metric].direction and (found.low > 0 or found.high < 0):
            verdict = "better" if found.value * METRICS[metric].direction > 0 else "worse"
        p_value = float(found.value == 0)
        if found.standard_error:
            p_value = 2 * NormalDist().cdf(-abs(found.value) / found.standard_error)
        return cls(**vars(found), p_value=p_value, verdict=verdict)


def estimate(metric: str, cases: Cases) -> Estimate:
    """A metric with its interval."""
    value = measure(metric, cases)
    if np.isnan(value):
        return UNDEFINED
    if metric in ("roc_auc", "gini"):
        auc = _widened(_auc_estimate(cases), "roc_auc", [cases])
        return auc if metric == "roc_auc" else auc.through(lambda x: 2 * x - 1)
    if metric == "rmse":
        return estimate("mse", cases).through(lambda x: max(x, 0) ** 0.5)
    if metric in ("r2", "adjusted_r2"):
        spread = cases.weight * (cases.y - cases.mean(cases.y)) ** 2
        unexplained = _studentised(cases.weight * squared_errors(cases), spread, cases.groups)
        adjustment = ratio(1 - value, unexplained.value)
        return unexplained.through(lambda x: 1 - x * adjustment if x else 1.0)
    if metric == "mape":
        rows, shares = relative_errors(cases)
        return _studentised(rows.weight * shares, rows.weight, rows.groups)
    if metric == "within_10_percent":
        return share_estimate(cases, within_a_tenth(cases))
    if isinstance(mean := METRICS[metric].measure, MeanOf):
        found = _studentised(cases.weight * mean.by_row(cases), cases.weight, cases.groups)
        # Every event adds to a loss, but only a missed one to the cost, and there may be none.
        return _widened(found, metric, [cases]) if metric == "cost" else found
    if metric == "accuracy":
        return share_estimate(cases, cases.y == cases.chosen)
    if metric in ("precision", "recall", "f1") and cases.prediction.ndim == 1:
        event, flagged = cases.y == 1, cases.chosen == 1
        among = {"precision": flagged, "recall": event, "f1": event | flagged}[metric]
        if not among.any():
            return Estimate(value)
        hits = share_estimate(cases.take(among), (event & flagged)[among])
        return hits.through(lambda x: 2 * x / (1 + x)) if metric == "f1" else hits
    return _widened(_bootstrap(value, metric, [cases]), metric, [cases])


def difference(metric: str, first: Cases, second: Cases) -> Difference:
    """A paired test of two sets of predictions for the same rows."""
    one, other, both = measure(metric, first), measure(metric, second), [first, second]
    if metric in ("roc_auc", "gini"):
        influence = (auc_influence(first) - auc_influence(second)) * (1 + (metric == "gini"))
        found = _widened(normal_estimate(one - other, influence, first.groups), metric, both)
    elif isinstance(mean := METRICS["mse" if metric == "rmse" else metric].measure, MeanOf):
        gaps = mean.by_row(first) - mean.by_row(second)
        # The difference of two roots is that of their squares, over their sum.
        gaps = gaps / ((one + other) or 1) if metric == "rmse" else gaps
        found = _studentised(first.weight * gaps, first.weight, first.groups, paired=True)
    else:
        found = _widened(_bootstrap(one - other, metric, both), metric, both)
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
