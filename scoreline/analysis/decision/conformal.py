"""Prediction intervals from out-of-fold errors, band by band of the prediction."""

import numpy as np

from scoreline.analysis.decision.decision_figures import RangeCoverage
from scoreline.model.policy import Interval
from scoreline.statistics.metrics import Cases

_ROWS_A_BAND, _MOST_BANDS = 200, 10


def _bands(prediction: np.ndarray, rows_a_band: int) -> list[np.ndarray]:
    """Row masks for bands of about equal size. Equal predictions share a band."""
    count = int(np.clip(len(prediction) // rows_a_band, 1, _MOST_BANDS))
    edges = np.quantile(prediction, np.arange(1, count) / count)
    places = edges.searchsorted(prediction)
    return [places == place for place in np.unique(places)]


def fit_interval(cases: Cases, coverage: float) -> Interval:
    """Each side misses half of what is allowed, so skewed errors give a skewed interval."""
    knots, offsets, never_negative = [], [], cases.y.min() >= 0
    for band in _bands(cases.prediction, _ROWS_A_BAND):
        errors, weight = (cases.y - cases.prediction)[band], cases.weight[band]
        # The conformal rank: a new case is one more among the band's.
        level = min(1, (1 + coverage) / 2 * (1 + 1 / len(errors)))
        low, high = np.quantile(
            np.stack([-errors, errors]), level, axis=1, weights=weight, method="inverted_cdf"
        )
        if never_negative and np.average(cases.y[band] == 0, weights=weight) > 1 - level:
            # Zero is a usual outcome here, so every row's interval must reach it.
            low = max(low, cases.prediction[band].max())
        knots.append(np.median(cases.prediction[band]))
        offsets.append((min(-low, 0), max(high, 0)))
    lower, upper = np.array(offsets).T
    if never_negative and knots[0] > 0:
        # Below the first band, the lower bound shrinks with the prediction.
        knots, lower, upper = [0.0, *knots], np.append(0, lower), np.append(upper[0], upper)
    floor = 0.0 if never_negative else None
    return Interval(coverage=coverage, knots=np.array(knots), lower=lower, upper=upper, floor=floor)


def coverage_table(cases: Cases, interval: Interval) -> RangeCoverage:
    """How often the interval held the outcome: in all, and by band of prediction."""

    def figures(rows: Cases) -> RangeCoverage:
        lower, upper = interval.of(rows.prediction)
        return RangeCoverage(
            start=rows.prediction.min(),
            end=rows.prediction.max(),
            rows=len(rows.y),
            coverage=rows.mean((lower <= rows.y) & (rows.y <= upper)),
            mean_width=rows.mean(upper - lower),
        )

    bands = [figures(cases.take(band)) for band in _bands(cases.prediction, 100)]
    return figures(cases).model_copy(update={"aim": interval.coverage, "by_band": bands})
