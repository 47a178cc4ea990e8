"""LightGBM's and scikit-learn's fitted trees, turned into the stored form without loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scoreline.model.forms.trees import Tree, Trees

_LARGEST = 1e300
# Past both, in all and on average, TreeSHAP explains only tens of rows a second.
_MANY_LEAVES, _MANY_LEAVES_A_TREE = 40_000, 256


def _too_large_for_shap(leaves: list[int]) -> bool:
    return bool(sum(leaves) > max(_MANY_LEAVES, _MANY_LEAVES_A_TREE * len(leaves)))


def from_lightgbm(booster: Any) -> Trees:
    """Needs a booster with numeric splits only, whose missing value is NaN."""
    text = booster.model_to_string().partition("end of trees")[0]
    trees = [_lightgbm_tree(block) for block in text.split("\nTree=")[1:]]
    return Trees(
        outputs=booster.num_model_per_iteration(),
        width=booster.num_feature(),
        trees=trees,
        along_paths=_too_large_for_shap([len(tree.leaf_value) for tree in trees]),
    )


def _lightgbm_tree(block: str) -> Tree:
    fields = dict(line.split("=") for line in block.splitlines()[1:] if line)

    def numbers(key: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(fields[key].split(), dtype=dtype)

    threshold = numbers("threshold", np.float64).clip(-_LARGEST, _LARGEST)
    decision = numbers("decision_type")
    # Where training had no NaN, LightGBM reads one as zero.
    blank_left = np.where(decision & 8, decision & 2 > 0, threshold >= 0)
    return Tree(
        column=numbers("split_feature"),
        threshold=threshold,
        blank_left=blank_left,
        left=numbers("left_child"),
        right=numbers("right_child"),
        split_rows=numbers("internal_count").clip(1),
        leaf_rows=numbers("leaf_count").clip(1),
        leaf_value=numbers("leaf_value", np.float64),
    )


def from_sklearn(
    estimators: list[Any], width: int, outputs: list[int | None], with_repeats: bool = True
) -> Trees:
    """The mean of scikit-learn's trees.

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
    large = _too_large_for_shap(
        [estimator.tree_.n_leaves for estimator in estimators] * len(outputs)
    )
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
    return np.where(thresholds > top, _LARGEST, middle)
