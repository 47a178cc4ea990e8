"""What the kinds that are built on scikit-learn have in common."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry
from scoreline.kinds.anonymity import without_thin_leaves
from scoreline.kinds.encoding import Encoding, directions, encode, shares_by_input
from scoreline.kinds.kind import Fit, Sample, refuse_unknown, without
from scoreline.model.forms.trees import LARGEST_THRESHOLD, Tree, Trees, too_large_for_shap
from scoreline.model.model import LARGEST_LOG_ODDS, Link, Part

# Set by scoreline, or at odds with a stored form.
_RESERVED = {"monotonic_cst", "n_jobs", "verbose", "warm_start", "oob_score"}


def check_estimator(
    estimator: BaseEstimator, params: dict[str, Any], where: str, own: tuple[str, ...] = ()
) -> None:
    """Check names and values against the estimator's. `own` names the kind's own parameters."""
    refuse_unknown(params, [*own, *sorted(set(estimator.get_params()) - _RESERVED)], where)
    check_values(estimator.set_params(**without(params, *own)), where)


def check_values(estimator: BaseEstimator, where: str) -> None:
    try:
        estimator._validate_params()
    except ValueError as error:
        raise UserError(f"params.yaml: {where}: {error}") from None


def fit_estimator(estimator: Any, design: np.ndarray, sample: Sample) -> Any:
    y = sample.y.astype(int) if sample.task.classifies else sample.y
    weights = {} if sample.sample_weight is None else {"sample_weight": sample.weight}
    try:
        estimator.fit(design, y, **weights)
    except ValueError as error:
        name = type(estimator).__name__
        raise UserError(f"params.yaml: {name} refused its params for these rows: {error}") from None
    return estimator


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


def from_sklearn(
    estimators: list[Any], width: int, outputs: list[int | None], with_repeats: bool = True
) -> Trees:
    """The mean of scikit-learn's trees, in the stored form and without loss.

    `outputs` gives, for each output, its column in the trees' values, or None for a class that
    the training rows did not hold. `with_repeats` counts a row as often as a bootstrap drew it.
    """
    # A lone tree is also read as rules, so its classes must keep the same shape.
    trimmed = len(estimators) > 1 and len(outputs) > 1
    trees: list[Tree] = []
    for estimator in estimators:
        nodes = estimator.tree_
        by_output = [
            np.zeros(nodes.node_count) if column is None else nodes.value[:, 0, column]
            for column in outputs
        ]
        rows = _rows_with_repeats(nodes) if with_repeats else nodes.n_node_samples
        trees += _sklearn_trees(nodes, rows, np.array(by_output) / len(estimators), trimmed)
    large = too_large_for_shap([one.tree_.n_leaves for one in estimators] * len(outputs))
    return Trees(outputs=len(outputs), width=width, trees=trees, along_paths=large)


def _sklearn_trees(
    nodes: Any, rows: np.ndarray, by_output: np.ndarray, trimmed: bool
) -> Iterator[Tree]:
    """One tree for each output, from the values of all its nodes.

    Below a node with no row of a class, every leaf gives that class 0, so a `trimmed` tree ends
    there. With many classes, that is most of it.
    """
    thresholds = _float64_thresholds(nodes.threshold)
    left, right = nodes.children_left, nodes.children_right
    for values in by_output:
        splits = (left >= 0) & (values > 0) if trimmed else left >= 0
        leaves = np.zeros_like(splits)
        leaves[np.concatenate([[0], left[splits], right[splits]])] = True
        leaves &= ~splits
        number = np.where(leaves, -leaves.cumsum(), splits.cumsum() - 1)
        yield Tree(
            column=nodes.feature[splits],
            threshold=thresholds[splits],
            blank_left=nodes.missing_go_to_left[splits],
            left=number[left[splits]],
            right=number[right[splits]],
            split_rows=rows[splits],
            leaf_rows=rows[leaves],
            leaf_value=values[leaves],
        )


def _rows_with_repeats(nodes: Any) -> np.ndarray:
    """Rows by node, counting a bootstrap's repeats. They must be whole and add up for TreeSHAP."""
    weighted = nodes.weighted_n_node_samples
    whole = (weighted == np.round(weighted)).all() and weighted.min() >= 1
    return weighted.astype(np.int64) if whole else nodes.n_node_samples


def _float64_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """scikit-learn rounds a value to float32 before comparing it; these make the same splits."""
    top = np.finfo(np.float32).max / 2
    below = np.minimum(thresholds, top).astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    middle = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.where(thresholds > top, LARGEST_THRESHOLD, middle)
