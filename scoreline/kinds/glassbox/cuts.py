"""Where to cut a table of fine cells so that a few coarse ones lose little.

`weights` and `sums` hold, by fine cell, the rows' weight and their weighted sum of what is to be
fitted. A cut at i parts cells i - 1 and i. Gains and prices are in weighted squared error.
A `ridge` is weight added to each coarse cell, which keeps a thin one near zero.
"""

import numpy as np

Cuts = list[int]


def groups_of(cuts: Cuts, size: int) -> np.ndarray:
    """The coarse bin of each fine one."""
    return np.searchsorted(cuts, np.arange(size), "right")


def pooled(amounts: np.ndarray, cuts: list[Cuts]) -> np.ndarray:
    for axis, along in enumerate(cuts):
        amounts = np.add.reduceat(amounts, [0, *along], axis=axis)
    return amounts


def cut_line(
    weights: np.ndarray, sums: np.ndarray, fixed: Cuts, price: float, ridge: float, most: int
) -> tuple[Cuts, float]:
    """`fixed` and each further cut worth its price, up to `most`; and their gain less prices."""
    cuts = list(fixed)
    while len(cuts) < min(most, len(weights) - 1):
        gains = _cut_gains(weights[:, None], sums[:, None], cuts, ridge)
        if gains.max() <= price:
            break
        cuts = sorted([*cuts, int(gains.argmax())])
    gain = _gain(pooled(weights, [cuts]), pooled(sums, [cuts]), ridge).sum()
    return cuts, float(gain - _gain(weights.sum(), sums.sum(), ridge) - price * len(cuts))


def cut_grid(
    weights: np.ndarray,
    sums: np.ndarray,
    tolls: list[np.ndarray],
    price: float,
    ridge: float,
    most: int,
) -> tuple[list[Cuts], float]:
    """Up to `most` cuts an axis, and their gain less prices. `tolls` are extra prices, by cut."""
    # An interaction shows along neither axis alone, so the first two cuts are found together.
    corners = zip(_corners(weights), _corners(sums), strict=True)
    first = np.sum([_gain(*corner, ridge) for corner in corners], axis=0)
    first -= tolls[0][1:, None] + tolls[1][1:] + 4 * price
    cuts = [[int(place) + 1] for place in np.unravel_index(first.argmax(), first.shape)]
    worth = float(first.max())
    while True:
        offers = []
        for axis in (axis for axis in (0, 1) if len(cuts[axis]) < most):
            across = cuts[1 - axis]
            strips = [np.add.reduceat(a.T if axis else a, [0, *across], 1) for a in (weights, sums)]
            gains = _cut_gains(strips[0], strips[1], cuts[axis], ridge) - tolls[axis]
            offers.append((gains.max() - price * (len(across) + 1), axis, int(gains.argmax())))
        gain, axis, cut = max(offers, default=(0, 0, 0))
        if gain <= 0:
            return cuts, worth
        cuts[axis], worth = sorted([*cuts[axis], cut]), worth + gain


def _gain(weights: np.ndarray, sums: np.ndarray, ridge: float) -> np.ndarray:
    return sums**2 / (np.maximum(weights, 0) + ridge)


def _corners(amounts: np.ndarray) -> list[np.ndarray]:
    """The four quarters' totals, for each pair of cuts."""
    totals = amounts.cumsum(0).cumsum(1)
    both, rows, columns = totals[:-1, :-1], totals[:-1, -1:], totals[-1:, :-1]
    return [both, rows - both, columns - both, totals[-1, -1] - rows - columns + both]


def _cut_gains(weights: np.ndarray, sums: np.ndarray, cuts: Cuts, ridge: float) -> np.ndarray:
    """What one more cut along the first axis would gain, at each place."""
    size = len(weights)
    bounds, groups = np.array([0, *cuts, size]), groups_of(cuts, size)
    totals = np.zeros((2, size + 1, weights.shape[1]))
    totals[0, 1:], totals[1, 1:] = weights.cumsum(0), sums.cumsum(0)
    before = totals[:, :-1] - totals[:, bounds[groups]]
    after = totals[:, bounds[groups + 1]] - totals[:, :-1]
    kept, left, right = (_gain(part[0], part[1], ridge) for part in (before + after, before, after))
    gains = (left + right - kept).sum(axis=1)
    gains[bounds[:-1]] = -np.inf
    return gains
