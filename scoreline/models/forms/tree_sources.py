"""LightGBM's and scikit-learn's fitted trees, turned into the stored form without loss."""

from typing import Any

import numpy as np

from scoreline.models.forms.trees import Tree, Trees

_LARGEST = 1e300


def from_lightgbm(booster: Any) -> Trees:
    """Needs a booster with numeric splits only, whose missing value is NaN."""
    text = booster.model_to_string().partition("end of trees")[0]
    trees = [_lightgbm_tree(block) for block in text.split("\nTree=")[1:]]
    return Trees(
        outputs=booster.num_model_per_iteration(), width=booster.num_feature(), trees=trees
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


def from_sklearn(estimators: list[Any], width: int, outputs: list[int | None]) -> Trees:
    """The mean of scikit-learn's trees.

    `outputs` gives, for each output, its column in the trees' values, or None for a class that
    the training rows did not hold.
    """
    trees = []
    for estimator in estimators:
        nodes = estimator.tree_
        is_leaf = nodes.children_left < 0
        number = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1)
        values = nodes.value[is_leaf, 0] / len(estimators)
        rows = _row_counts(nodes)
        shape = Tree(
            column=nodes.feature[~is_leaf],
            threshold=_float64_thresholds(nodes.threshold[~is_leaf]),
            blank_left=nodes.missing_go_to_left[~is_leaf],
            left=number[nodes.children_left[~is_leaf]],
            right=number[nodes.children_right[~is_leaf]],
            split_rows=rows[~is_leaf],
            leaf_rows=rows[is_leaf],
            leaf_value=np.zeros(len(values)),
        )
        trees += [
            shape if column is None else shape.model_copy(update={"leaf_value": values[:, column]})
            for column in outputs
        ]
    return Trees(outputs=len(outputs), width=width, trees=trees)


def _row_counts(nodes: Any) -> np.ndarray:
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
