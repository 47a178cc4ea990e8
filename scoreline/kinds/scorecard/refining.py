"""Adjust a scorecard's bins together, where inputs overlap in only a part of their range.

One coefficient an input cannot do that. Within an input, bins keep the order of their evidence,
and those too thin to judge stay neutral.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from scoreline.core.tasks import sigmoid
from scoreline.kinds.scorecard.binning import Binned
from scoreline.kinds.scorecard.woe import Outcome

_SWEEPS = 12
# The precision, per squared log-odds or standard deviation, of the belief that no change is due.
_PULL = 40.0
# Each step between bins keeps at least this share of its size.
_KEPT = 0.25


def refined(
    binned: dict[str, Binned], coefficients: dict[str, float], outcome: Outcome
) -> dict[str, np.ndarray]:
    """By input and bin, what it adds to the score. Starts from coefficient times effect."""
    start = {name: weight * binned[name].effects for name, weight in coefficients.items()}
    if not start:
        return start
    values = dict(start)
    scores = np.full(len(outcome.y), outcome.prior)
    for name, weight in coefficients.items():
        scores += weight * binned[name].by_row()
    noise = 1.0 if outcome.binary else np.average((outcome.y - scores) ** 2, weights=outcome.weight)
    pull = _PULL * outcome.dispersion * max(noise, 1e-9)
    # Bins that were judged on other rows would learn their own rows' outcomes here.
    free = [name for name in start if binned[name].crossed is None and not binned[name].thin.all()]
    for _ in range(_SWEEPS):
        predicted = sigmoid(scores) if outcome.binary else scores
        curvature = outcome.weight * (predicted * (1 - predicted) if outcome.binary else 1)
        errors = outcome.weight * (outcome.y - predicted)
        before = scores.copy()
        scores += np.clip(errors.sum() / (curvature.sum() + 1e-9), -1, 1)
        for name in free:
            bins, size = binned[name].bins.astype(np.intp), len(start[name])
            slopes = np.bincount(bins, errors - curvature * (scores - before), size)
            weights = np.bincount(bins, curvature, size) + pull
            step = (slopes - pull * (values[name] - start[name])) / weights
            found, judged = start[name].copy(), ~binned[name].thin
            found[judged] = _in_order((values[name] + step)[judged], weights[judged], found[judged])
            scores += (found - values[name])[bins]
            values[name] = found
    return values


def _in_order(aims: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The values nearest to `aims` that rank, and tie, as `start` does."""
    ranks = np.unique(start, return_inverse=True)[1]
    pooled = np.bincount(ranks, weights)
    rest = np.bincount(ranks, weights * (aims - _KEPT * start)) / pooled
    return _KEPT * start + isotonic_regression(rest, weights=pooled).x[ranks]
