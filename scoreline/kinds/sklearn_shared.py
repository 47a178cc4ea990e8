"""What the kinds that are built on scikit-learn have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from scoreline.core.errors import UserError, unknown
from scoreline.core.schema import Entry
from scoreline.kinds.anonymity import without_thin_leaves
from scoreline.kinds.encoding import Encoding, directions, encode, shares_by_input
from scoreline.kinds.kind import Fit, Sample
from scoreline.kinds.tree_import import from_sklearn
from scoreline.model.model import LARGEST_LOG_ODDS, Link, Part

# Set by scoreline, or at odds with a stored form.
_RESERVED = {"monotonic_cst", "n_jobs", "verbose", "warm_start", "oob_score"}


def check_estimator(
    estimator: BaseEstimator, params: dict[str, Any], where: str, own: tuple[str, ...] = ()
) -> None:
    """Check names and values against the estimator's. `own` names the kind's own parameters."""
    allowed = [*own, *sorted(set(estimator.get_params()) - _RESERVED)]
    for name in params:
        if name not in allowed:
            raise unknown(f"params.yaml: {where}.{name}", name, allowed, "parameter")
    try:
        estimator.set_params(**without(params, *own))._validate_params()
    except ValueError as error:
        raise UserError(f"params.yaml: {where}: {error}") from None


def without(params: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key not in names}


def fit_estimator(estimator: Any, design: np.ndarray, sample: Sample) -> Any:
    y = sample.y.astype(int) if sample.task.classifies else sample.y
    try:
        return estimator.fit(design, y, sample_weight=sample.sample_weight)
    except ValueError as error:
        name = type(estimator).__name__
        raise UserError(f"params.yaml: {name} refused its params for these rows: {error}") from None


def by_output(
    intercept: np.ndarray, weights: np.ndarray, classes: np.ndarray, sample: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """From logits for the classes that a fold held (terms by classes) to the task's outputs."""
    if sample.task.name == "binary":
        return intercept[1:] - intercept[:1], weights[:, 1:] - weights[:, :1]
    all_intercepts = np.full(sample.task.outputs, intercept.min() - LARGEST_LOG_ODDS)
    all_weights = np.tile(weights.mean(axis=1, keepdims=True), sample.task.outputs)
    all_intercepts[classes], all_weights[:, classes] = intercept, weights
    return all_intercepts, all_weights


def fit_with_signs(
    fit: Callable[[np.ndarray], Any], design: np.ndarray, signs: np.ndarray
) -> tuple[Any, np.ndarray]:
    """A linear estimator and its weights (columns by rows of `coef_`), none against its sign.

    The column furthest on the wrong side is blanked and the rest refitted, until none is left.
    """
    active = np.ones(design.shape[1])
    while True:
        estimator = fit(design if active.all() else design * active)
        weights = np.atleast_2d(estimator.coef_).T * active[:, None]
        wrong = -signs * weights[:, 0] * (design.std(axis=0) if signs.any() else 0)
        if wrong.max() <= 0:
            return estimator, weights
        active[wrong.argmax()] = 0


def smallest_leaf(params: dict[str, Any]) -> float | None:
    return params.get("min_samples_leaf")


def fit_trees(estimator: Any, sample: Sample, entry: Entry, encoding: Encoding) -> Fit:
    """Fit a tree or a forest, and store it."""
    columns, design = encode(sample, entry, encoding)
    signs = directions(columns, sample.inputs)
    if signs.any():
        estimator.set_params(monotonic_cst=signs)
    fit_estimator(estimator, design, sample)
    link: Link = "identity"
    outputs: list[int | None] = [0]
    if sample.task.classifies:
        held = estimator.classes_.tolist()
        wanted = [1] if sample.task.name == "binary" else range(sample.task.outputs)
        outputs = [held.index(label) if label in held else None for label in wanted]
        link = "logit" if sample.task.name == "binary" else "log"
    trees = getattr(estimator, "estimators_", [estimator])
    # Where each row is a person of equal weight, `min_samples_leaf` leaves no leaf thin.
    is_plain = sample.groups is None and sample.sample_weight is None
    form = from_sklearn(trees, len(columns), outputs, with_repeats=is_plain)
    form = without_thin_leaves(form, design, sample)
    details = {"impurity_importance": shares_by_input(columns, estimator.feature_importances_)}
    return Fit(Part(columns=columns, form=form), link, details)
