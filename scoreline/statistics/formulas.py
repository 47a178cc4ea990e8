"""The statistics behind the checks. docs/methods.md states them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, chdtrc, chdtri, ndtr, xlogy


def psi(expected: np.ndarray, actual: np.ndarray, before: float, now: float) -> float:
    """The population stability index of two sets of shares, from samples of those sizes.

    An empty bin counts as half a row, but never as more than the other sample has there.
    """
    old = np.where(expected > 0, expected, np.minimum(0.5 / before, actual))
    new = np.where(actual > 0, actual, np.minimum(0.5 / now, expected))
    used = old > 0
    return float(np.sum((new - old)[used] * np.log(new[used] / old[used])))


def chance_psi(bins: int, before: float, now: float) -> float:
    """The index that chance alone passes one time in twenty."""
    return (1 / before + 1 / now) * float(chdtri(bins - 1, 0.05)) if bins > 1 else 0.0


def same_shares(expected: np.ndarray, actual: np.ndarray, before: float, now: float) -> float:
    """The p-value that two samples share one distribution: the larger of two tests'.

    In a small sample a row in a rare bin misleads Pearson's test, and an empty bin the G-test.
    """
    used = expected + actual > 0
    if used.sum() < 2:
        return 1.0
    counts = np.stack([expected[used] * before, actual[used] * now])
    pooled = np.outer([before, now], counts.sum(axis=0) / (before + now))
    g, pearson = 2 * xlogy(counts, counts / pooled).sum(), ((counts - pooled) ** 2 / pooled).sum()
    return float(chdtrc(used.sum() - 1, max(min(g, pearson), 0)))


def same_share(expected: float, actual: float, before: float, now: float) -> float:
    old, new = (np.clip([share, 1 - share], 0, 1) for share in (expected, actual))
    return same_shares(old, new, before, now)


def share_error(share: float, breach: float, rows: float) -> float:
    """The standard error of a share that may have moved by `breach`.

    At the share itself, a rare event would seem to be known from a handful of rows.
    """
    rarer = min(min(share, 1 - share) + breach, 0.5)
    return (rarer * (1 - rarer) / rows) ** 0.5


def together(first: float, second: float) -> float:
    """The rows that a comparison of two samples is worth: the chance in both adds up."""
    return 1 / (1 / first + 1 / second)


def jeffreys(probability: float, events: float, rows: float) -> float:
    """Small where `probability` is too low for that many events, and near 1 where too high."""
    return float(betainc(events + 0.5, rows - events + 0.5, min(probability, 1)))


def either_way(probability: float, rate: float, rows: float) -> float:
    """Jeffreys' p-value that `probability` is too low or too high."""
    too_low = jeffreys(probability, rate * rows, rows)
    too_high = jeffreys(max(1 - probability, 0), (1 - rate) * rows, rows)
    return 2 * min(too_low, too_high)


def chance_above(gap: float, standard_error: float) -> float:
    """The p-value of a normal figure that lies `gap` above its expected value."""
    return float(ndtr(-gap / standard_error)) if standard_error else float(gap <= 0)


def concentration(shares: np.ndarray) -> float:
    """0 where all grades are as full, and 1 where one holds every case."""
    count = len(shares)
    if count == 1:
        return 1.0
    variation = count * np.sum((shares - 1 / count) ** 2)
    return float(1 + np.log((variation + 1) / count) / np.log(count))


def cramers_v(
    contingency: ArrayLike, first: ArrayLike, second: ArrayLike, rows: float
) -> np.ndarray:
    """From 0 to 1, less what chance gives, which grows with the number of levels.

    `contingency` is Pearson's chi-squared over the rows, of a table with `first` by `second`
    levels. Arrays give one figure a table.
    """
    free = np.subtract(first, 1), np.subtract(second, 1)
    chance = free[0] * free[1] / max(rows - 1, 1)
    found, most = np.maximum(contingency - chance, 0), np.minimum(*free) - chance
    return np.sqrt(np.where(most > 1e-9, found / np.maximum(most, 1e-9), 0)).clip(max=1)


def association(first: np.ndarray, second: np.ndarray, weight: np.ndarray, rows: float) -> float:
    """Cramér's V of two sets of codes, which are worth that many independent `rows`."""
    width = second.max() + 1
    cells = np.bincount(first * width + second, weight, (first.max() + 1) * width)
    table = cells.reshape(-1, width) / weight.sum()
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    independent = np.outer(table.sum(axis=1), table.sum(axis=0))
    contingency = np.sum((table - independent) ** 2 / independent)
    return float(cramers_v(contingency, table.shape[0], table.shape[1], rows))
