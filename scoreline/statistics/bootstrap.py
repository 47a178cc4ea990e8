"""Intervals by resampling rows, or groups where rows have them. The draws are seeded."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from scoreline.statistics.estimates import Z_95, Estimate, by_unit, multiplier, standard_error
from scoreline.statistics.metrics import METRICS, Cases, measure, ratio

_RESAMPLES = 400
# Past this, the spread is measured on a sample and shrunk by the square root of the sizes.
_BOOTSTRAP_ROWS = 10_000


def studentised(
    tops: np.ndarray, bottoms: np.ndarray, groups: np.ndarray | None, paired: bool = False
) -> Estimate:
    """The bootstrap-t interval of the sum of `tops` over the sum of `bottoms`."""
    value = ratio(tops.sum(), bottoms.sum())
    gaps, sizes = by_unit(tops - value * bottoms, groups), by_unit(bottoms, groups)
    if len(gaps) < 2:
        return Estimate(value, np.nan, np.nan, np.nan)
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


def bootstrap(value: float, metric: str, models: list[Cases]) -> Estimate:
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
        return Estimate(value, np.nan, np.nan, np.nan)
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
