"""The line of outcomes on predictions: log-odds for a probability, least squares for a number."""

from dataclasses import dataclass

import numpy as np

from scoreline.core.tasks import logit
from scoreline.statistics.estimates import (
    UNDEFINED,
    Estimate,
    mean_estimate,
    normal_estimate,
    standard_error,
)
from scoreline.statistics.logistic_solver import fit_logistic
from scoreline.statistics.metrics import Cases, ratio

_FEWEST_OF_EACH, _FEWEST_NUMBERS = 5, 30
_SUREST = 1e-6


@dataclass(frozen=True)
class Line:
    # With the slope held at 1.
    intercept: Estimate = UNDEFINED
    slope: Estimate = UNDEFINED
    # How many standard errors the slope lies from 1.
    surprise: float = np.nan


def number_line(cases: Cases) -> Line:
    errors = cases.y - cases.prediction
    intercept = mean_estimate(cases, errors)
    centred = cases.prediction - cases.mean(cases.prediction)
    if len(errors) < _FEWEST_NUMBERS or _is_constant(cases.prediction):
        return Line(intercept)
    pull = cases.weight * centred / np.sum(cases.weight * centred**2)
    tilt = float(pull @ errors)
    # A row that pulls the line to itself hides its own error, which this restores (HC3).
    leverage = np.minimum(pull * centred + cases.weight / cases.weight.sum(), 0.99)
    left = (errors - intercept.value - tilt * centred) / (1 - leverage)
    slope = normal_estimate(1 + tilt, pull * left, cases.groups)
    untilted = standard_error(pull * (errors - intercept.value), cases.groups)
    return Line(intercept, slope, ratio(abs(tilt), max(slope.standard_error, untilted)))


def probability_line(cases: Cases) -> Line:
    if min(cases.y.sum(), (1 - cases.y).sum()) < _FEWEST_OF_EACH:
        return Line()
    log_odds = logit(cases.prediction.clip(_SUREST, 1 - _SUREST))
    design = np.stack([np.ones(len(log_odds)), log_odds - cases.mean(log_odds)], axis=1)
    level = _Fit.of(cases, log_odds, design[:, :1])
    if level is None:
        return Line()
    intercept = normal_estimate(level.coefficient, level.influence, cases.groups)
    line = None if _is_constant(log_odds) else _Fit.of(cases, log_odds, design)
    if line is None:
        return Line(intercept)
    slope = normal_estimate(1 + line.coefficient, line.influence, cases.groups)
    # A likelihood ratio holds with few events, where a test by the standard error does not.
    statistic = 2 * max(level.loss - line.loss, 0) * line.plain_variance
    error = max(slope.standard_error, line.weighted_variance**0.5)
    return Line(intercept, slope, ratio(statistic**0.5, error))


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-9 * np.abs(values).max())


@dataclass(frozen=True)
class _Fit:
    """A logistic regression on top of given log-odds. The figures are of its last coefficient."""

    coefficient: float
    influence: np.ndarray
    loss: float
    # If the fit is right: were weights counts of rows, and as the sample weights that they are.
    plain_variance: float
    weighted_variance: float

    @classmethod
    def of(cls, cases: Cases, offset: np.ndarray, design: np.ndarray) -> "_Fit | None":
        """None where the outcomes are separated, so that no best fit exists."""
        y, weight = cases.y, cases.weight / cases.weight.mean()
        fit = fit_logistic(design, y[:, None], weight, offset=offset)
        if not fit.settled:
            return None
        fitted, last = fit.chances[:, 0], np.linalg.inv(fit.information)[-1]
        pull = weight * (design @ last)
        weighted_variance = float(pull**2 @ (fitted * (1 - fitted)))
        influence = pull * (y - fitted)
        return cls(fit.coefficients[-1, 0], influence, fit.loss, last[-1], weighted_variance)
