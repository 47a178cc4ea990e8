"""Logistic regression: scikit-learn's LogisticRegression, multinomial for many classes."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.encoding import Encoding, directions, encode
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.kinds.sklearn_shared import by_output, check_estimator, fit_estimator, fit_with_signs
from scoreline.model.forms.additive import from_coefficients
from scoreline.model.model import Part


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    columns, design = encode(sample, entry, Encoding(scale="standard", drop_first=True))
    params = {"max_iter": 1000, "random_state": seed} | entry.params
    estimator, weights = fit_with_signs(
        lambda matrix: fit_estimator(LogisticRegression(**params), matrix, sample),
        design,
        directions(columns, sample.inputs),
    )
    intercept = np.atleast_1d(estimator.intercept_)
    if len(estimator.classes_) == 2:
        # scikit-learn gives the second class's log-odds alone; the first class's logit is zero.
        intercept, weights = np.append(0, intercept), np.insert(weights, 0, 0, axis=1)
    intercept, weights = by_output(intercept, weights, estimator.classes_, sample)
    form = from_coefficients(intercept, weights, design, sample.weight)
    details = {"C": estimator.C, "converged": bool(estimator.n_iter_.max() < estimator.max_iter)}
    return Fit(Part(columns=columns, form=form), details=details)


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_estimator(LogisticRegression(), params, where)


KIND = Kind(fit, check, tasks=("binary", "multiclass"), monotone=True)
