"""Linear regression. `penalty` is ridge, lasso or none; the rest are that estimator's params."""

from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, Ridge, RidgeCV

from scoreline.core.errors import unknown
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import Encoding, directions, encode
from scoreline.kinds.kind import Fit, Kind
from scoreline.kinds.sample import Sample
from scoreline.kinds.sklearn_shared import check_estimator, fit_estimator, fit_with_signs, without
from scoreline.model.forms.additive import from_coefficients
from scoreline.model.model import Part

_PENALTIES = {"ridge": Ridge, "lasso": Lasso, "none": LinearRegression}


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


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    columns, design = encode(sample, entry, Encoding(scale="standard", drop_first=True))
    estimator, weights = fit_with_signs(
        lambda matrix: fit_estimator(regression(entry.params, "ridge"), matrix, sample),
        design,
        directions(columns, sample.inputs),
    )
    form = from_coefficients(np.atleast_1d(estimator.intercept_), weights, design, sample.weight)
    details = {
        "penalty": entry.params.get("penalty", "ridge"),
        "alpha": float(getattr(estimator, "alpha_", getattr(estimator, "alpha", 0))),
    }
    return Fit(Part(columns=columns, form=form), details=details)


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_regression(params, "ridge", where)


KIND = Kind(fit, check, tasks=("regression",), monotone=True)
