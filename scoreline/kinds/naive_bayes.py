"""Naive Bayes. `distribution` is gaussian, bernoulli or multinomial; each is a sum of terms."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from scoreline.core.errors import UserError, unknown
from scoreline.core.schema import Entry, Scale, TaskName
from scoreline.kinds.encoding import Encoding, encode
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.sklearn_shared import by_output, check_estimator, fit_estimator
from scoreline.model.columns import Bins, Column, Number, design_matrix
from scoreline.model.forms.additive import from_coefficients
from scoreline.model.model import Part

_ESTIMATORS = {"gaussian": GaussianNB, "bernoulli": BernoulliNB, "multinomial": MultinomialNB}


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    distribution = entry.params.get("distribution", "gaussian")
    estimator = _ESTIMATORS[distribution](**without(entry.params, "distribution"))
    # Multinomial counts must not be negative.
    scale: Scale = "minmax" if distribution == "multinomial" else "standard"
    columns, design = encode(sample, entry, Encoding(scale, means_above=None))
    if distribution == "bernoulli" and estimator.binarize is not None:
        columns = [_binarized(column, estimator.binarize) for column in columns]
        design = design_matrix(columns, sample.values)
        estimator.set_params(binarize=None)
    if distribution == "gaussian" and not design.var(axis=0).any():
        raise UserError("Gaussian naive Bayes needs an input that varies within each fold.")
    fit_estimator(estimator, design, sample)
    intercept, weights, factors = _terms(estimator)
    intercept, weights = by_output(intercept, weights, estimator.classes_, sample)
    form = from_coefficients(intercept, weights, design, sample.weight, factors)
    return Fit(Part(columns=columns, form=form), details={"distribution": distribution})


def _binarized(column: Column, cut: float) -> Column:
    """1 above `cut`, which is in the column's scaled units."""
    if not isinstance(column, Number):
        return column
    edge = cut * column.scale + column.centre
    if column.knots is not None:
        edge = float(np.interp(edge, column.knots[1], column.knots[0]))
    filled = int(column.fill is not None and column.fill > edge)
    special = [(code, filled) for code in column.special]
    return Bins(input=column.input, edges=np.array([edge]), blank=filled, special=special)


def _terms(estimator: Any) -> tuple[np.ndarray, np.ndarray, list[list[int]] | None]:
    """Each class's joint log-likelihood as an intercept and weights, terms by classes."""
    if isinstance(estimator, GaussianNB):
        mean, variance = estimator.theta_, estimator.var_
        constant = (np.log(2 * np.pi * variance) + mean**2 / variance).sum(axis=1)
        columns = range(mean.shape[1])
        factors = [[column] for column in columns] + [[column, column] for column in columns]
        weights = np.hstack([mean / variance, -0.5 / variance]).T
        return np.log(estimator.class_prior_) - constant / 2, weights, factors
    present = estimator.feature_log_prob_
    if isinstance(estimator, MultinomialNB):
        return estimator.class_log_prior_, present.T, None
    absent = np.log1p(-np.exp(present))
    return estimator.class_log_prior_ + absent.sum(axis=1), (present - absent).T, None


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    distribution = params.get("distribution", "gaussian")
    if distribution not in list(_ESTIMATORS):
        raise unknown(f"params.yaml: {where}.distribution", distribution, _ESTIMATORS, "value")
    check_estimator(_ESTIMATORS[distribution](), params, where, ("distribution",))


KIND = Kind(fit, check, tasks=("binary", "multiclass"))
