"""Linear regression. `penalty` is ridge, lasso or none; the rest are that estimator's params."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, Ridge, RidgeCV, TweedieRegressor

from scoreline.core.errors import unknown
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import Encoding, directions, encode
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.sklearn_shared import check_estimator, fit_estimator, fit_with_signs
from scoreline.model.forms.additive import from_coefficients
from scoreline.model.model import Part

_PENALTIES = {"ridge": Ridge, "lasso": Lasso, "none": LinearRegression}
# Gives a level with no event, or a column that repeats others, a finite coefficient.
_LEAST_PENALTY = 1e-8


def regression(params: dict[str, Any], default_penalty: str) -> Any:
    """With a penalty and no other params, its strength is cross-validated inside the fit."""
    penalty, rest = params.get("penalty", default_penalty), without(params, "penalty")
    if not rest and penalty == "ridge":
        return RidgeCV(alphas=np.logspace(-2, 4, 13))
    if not rest and penalty == "lasso":
        return LassoCV(alphas=20, cv=3, max_iter=2000)
    return _PENALTIES[penalty](**rest)


def check_regression(params: dict[str, Any], default_penalty: str, where: str, *own: str) -> None:
    penalty = params.get("penalty", default_penalty)
    if penalty not in list(_PENALTIES):
        raise unknown(f"params.yaml: {where}.penalty", penalty, _PENALTIES, "penalty")
    check_estimator(_PENALTIES[penalty](), params, where, ("penalty", *own))


def fit_deviance(design: np.ndarray, sample: Sample, alpha: float = 0.0) -> TweedieRegressor:
    """A generalised linear model with a log link. `alpha` is on the scale of Ridge's."""
    mean = np.average(sample.y, weights=sample.weight)
    estimator = TweedieRegressor(
        power=sample.power,
        link="log",
        alpha=max(alpha / len(sample), _LEAST_PENALTY),
        solver="newton-cholesky",
        tol=1e-7,
    )
    # Around a mean of 1, a penalty means the same whatever the outcome's units.
    fit_estimator(estimator, design, replace(sample, y=sample.y / mean))
    estimator.intercept_ += np.log(mean)
    return estimator


def _estimate(design: np.ndarray, sample: Sample, params: dict[str, Any]) -> Any:
    """A deviance takes the penalty of least squares, which is its own first step."""
    plain = fit_estimator(regression(params, "ridge"), design, sample)
    alpha = float(getattr(plain, "alpha_", getattr(plain, "alpha", 0)))
    estimator = fit_deviance(design, sample, alpha) if sample.power else plain
    estimator.alpha_ = alpha
    return estimator


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    columns, design = encode(sample, entry, Encoding(scale="standard", drop_first=True))
    estimator, weights = fit_with_signs(
        lambda matrix: _estimate(matrix, sample, entry.params),
        design,
        directions(columns, sample.inputs),
    )
    form = from_coefficients(np.atleast_1d(estimator.intercept_), weights, design, sample.weight)
    details = {"penalty": entry.params.get("penalty", "ridge"), "alpha": estimator.alpha_}
    return Fit(Part(columns=columns, form=form), details=details)


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_regression(params, "ridge", where)


def _takes_deviance(params: dict[str, Any]) -> bool:
    return params.get("penalty") != "lasso" and not without(params, "penalty", "alpha")


KIND = Kind(fit, check, tasks=("regression",), monotone=True, takes_deviance=_takes_deviance)
