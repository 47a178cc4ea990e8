"""A figure with its 95% interval: of a mean or a share, under weights and groups."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from scoreline.statistics.metrics import Cases, ratio

Z_95 = NormalDist().inv_cdf(0.975)
# From this many groups on, Student's t is as good as normal.
_MANY_GROUPS = 300


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    standard_error: float

    def through(self, function: Callable[[float], float]) -> "Estimate":
        """The estimate of a rising or falling function of this figure."""
        low, high = sorted((function(self.low), function(self.high)))
        stretch = (high - low) / (self.high - self.low) if self.high != self.low else 1
        return Estimate(function(self.value), low, high, self.standard_error * stretch)

    def around(self, value: float) -> "Estimate":
        """The same interval about another value: that of pooled rows, about the folds' mean."""
        return self.through(lambda bound: bound - self.value + value)


UNDEFINED = Estimate(np.nan, np.nan, np.nan, np.nan)


def normal_estimate(value: float, influence: np.ndarray, groups: np.ndarray | None) -> Estimate:
    """For a figure whose error is the sum of the rows' `influence`."""
    error = standard_error(influence, groups)
    reach = multiplier(groups) * error
    return Estimate(value, value - reach, value + reach, error)


def mean_estimate(cases: Cases, values: np.ndarray) -> Estimate:
    """The weighted mean of one value a case."""
    if len(values) < 2:
        return Estimate(cases.mean(values), np.nan, np.nan, np.nan)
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
    return Estimate(top.value / bottom.value, max(low, 0), high, np.nan)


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
