"""Sums of decision trees, kept as arrays. LightGBM scores them, and gives their TreeSHAP values."""

from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.parallel import in_threads, slices, threads_per_job
from scoreline.core.stored import Floats, Integers, Stored, require

if TYPE_CHECKING:
    from lightgbm import Booster

LARGEST_THRESHOLD = 1e300
# Past both, in all and on average, TreeSHAP explains only tens of rows a second.
_MANY_LEAVES, _MANY_LEAVES_A_TREE = 40_000, 256
_EXPLAINED_ROWS_A_JOB = 32
_FIRST_CALL = Lock()


class Tree(Stored):
    """Arrays by split, with the root first. A child below zero is leaf number `-child - 1`.

    A row goes left where its value is at most the threshold; a NaN goes where `blank_left` says.
    """

    column: Integers
    threshold: Floats
    blank_left: Integers
    left: Integers
    right: Integers
    # Training rows through each split and in each leaf. TreeSHAP weighs branches by them.
    split_rows: Integers
    leaf_rows: Integers
    leaf_value: Floats

    def model_post_init(self, _: object) -> None:
        """LightGBM trusts its input, so a damaged tree must never reach it."""
        splits = self.column.size
        by_split = (self.column, self.threshold, self.blank_left, self.left, self.right)
        require(all(a.shape == (splits,) for a in (*by_split, self.split_rows)), "uneven splits")
        require(self.leaf_value.shape == self.leaf_rows.shape == (splits + 1,), "uneven leaves")
        if splits:
            children = np.stack([self.left, self.right])
            expected = np.delete(np.arange(-splits - 1, splits), splits + 1)
            require(np.array_equal(np.sort(children, axis=None), expected), "not a tree")
            require(((children < 0) | (children > np.arange(splits))).all(), "not a tree")
            rows = np.concatenate([self.split_rows, self.leaf_rows])
            require(rows.min() > 0 and rows.max() < 2**31, "bad row counts")
        if splits > limits.TREE_DEPTH:
            self._check_depth()

    @property
    def mean_depth(self) -> float:
        """The splits that a training row passes."""
        return float(self.split_rows.sum() / self.split_rows[0]) if len(self.column) else 0.0

    def _check_depth(self) -> None:
        """TreeSHAP recurses once a level, and its memory grows with the square of the depth."""
        level = np.array([0])
        for _ in range(limits.TREE_DEPTH):
            children = np.concatenate([self.left[level], self.right[level]])
            if not len(level := children[children > 0]):
                return
        raise UserError(
            f"A tree of this model is more than {limits.TREE_DEPTH:,} levels deep. "
            "Train it with a max_depth under its params."
        )


class Nodes:
    """The nodes of many trees in one numbering: all splits first, then all leaves.

    `column`, `threshold` and `blank_left` have shape (splits,), `children` has (2, splits), and
    `parent`, `rows` and `value` have (nodes,). A root's parent is -1, and a split's value is 0.
    """

    def __init__(self, trees: list[Tree]) -> None:
        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees])

        sizes = np.array([len(tree.column) for tree in trees])
        self.splits, first_split = int(sizes.sum()), sizes.cumsum() - sizes
        self.first_leaf = self.splits + first_split + np.arange(len(trees))
        self.roots = np.where(sizes > 0, first_split, self.first_leaf)
        own = np.stack([joined("left"), joined("right")])
        self.children = np.where(
            own < 0, self.first_leaf.repeat(sizes) - own - 1, first_split.repeat(sizes) + own
        )
        self.column, self.threshold = joined("column"), joined("threshold")
        self.blank_left = joined("blank_left")
        self.rows = np.r_[joined("split_rows"), joined("leaf_rows").clip(1)]
        self.value = np.pad(joined("leaf_value"), (self.splits, 0))
        self.tree = np.tile(np.arange(len(trees)), 2).repeat(np.append(sizes, sizes + 1))
        self.parent = np.full(len(self.rows), -1)
        self.parent[self.children] = np.arange(self.splits)

    def levels(self, stands_for: np.ndarray | None = None) -> list[np.ndarray]:
        """The splits at each depth, once each node is replaced by the one that `stands_for` it."""
        stands_for = np.arange(len(self.rows)) if stands_for is None else stands_for
        levels, nodes = [], stands_for[self.roots]
        while len(nodes := nodes[nodes < self.splits]):
            levels.append(nodes)
            nodes = stands_for[self.children[:, nodes].ravel()]
        return levels

    def totals(self, by_node: np.ndarray, stands_for: np.ndarray | None = None) -> np.ndarray:
        """Each node's sum of `by_node` over the leaves below it."""
        totals = by_node.copy()
        children = self.children if stands_for is None else stands_for[self.children]
        for level in reversed(self.levels(stands_for)):
            totals[level] = totals[children[:, level]].sum(axis=0)
        return totals

    def means(self) -> np.ndarray:
        """Each node's mean value over its training rows."""
        means = self.totals(self.rows * self.value) / self.totals(self.rows)
        return np.r_[means[: self.splits], self.value[self.splits :]]

    def without(self, unwanted: np.ndarray) -> list[Tree]:
        """The trees in which each unwanted node gives way to its sibling. A split between two
        unwanted nodes becomes a leaf, with their mean."""
        (left, right), values = unwanted[self.children], self.means()
        for level in self.levels():
            merged = level[left[level] & right[level]]
            values[self.children[:, merged]] = values[merged]
        stands_for, skipped = np.arange(len(self.rows)), np.flatnonzero(left | right)
        stands_for[skipped] = self.children[left[skipped].astype(int), skipped]
        return self.pruned(stands_for, values)

    def pruned(self, stands_for: np.ndarray, values: np.ndarray) -> list[Tree]:
        """The trees with each node replaced by the one that `stands_for` it: itself, or a node
        below it, which then takes over all its rows. `values` are by node."""
        while (stands_for[stands_for] != stands_for).any():
            stands_for = stands_for[stands_for]
        children, rows = stands_for[self.children], np.zeros(len(self.rows))
        rows[stands_for[self.roots]] = self.rows[self.roots]
        for level in self.levels(stands_for):
            shares = self.rows[self.children[:, level]] / self.rows[level]
            rows[children[:, level]] = rows[level] * shares
        kept = np.flatnonzero(rows)
        kept = kept[self.tree[kept].argsort(kind="stable")]
        # TreeSHAP needs whole counts that add up.
        rows = self.totals(np.rint(rows).clip(1).astype(np.int64), stands_for)
        numbers, trees = np.zeros(len(rows), dtype=np.int64), []
        for own in np.split(kept, np.flatnonzero(np.diff(self.tree[kept])) + 1):
            splits, leaves = own[own < self.splits], own[own >= self.splits]
            numbers[splits], numbers[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
            tree = Tree(
                column=self.column[splits],
                threshold=self.threshold[splits],
                blank_left=self.blank_left[splits],
                left=numbers[children[0, splits]],
                right=numbers[children[1, splits]],
                split_rows=rows[splits],
                leaf_rows=rows[leaves],
                leaf_value=values[leaves],
            )
            trees.append(tree)
        return trees


class Trees(Stored):
    """Tree number i adds to output `i % outputs`."""

    form: Literal["trees"] = "trees"
    outputs: int = Field(ge=1)
    width: int = Field(ge=1, le=10**6)
    trees: list[Tree] = Field(min_length=1)
    # Trees too large for TreeSHAP are explained along each row's paths.
    along_paths: bool = False

    def model_post_init(self, _: object) -> None:
        used = np.concatenate([tree.column for tree in self.trees])
        require(((used >= 0) & (used < self.width)).all(), "a split names no column")
        require(len(self.trees) % self.outputs == 0, "outputs have unequal numbers of trees")

    @cached_property
    def booster(self) -> "Booster":
        from lightgbm import Booster

        return Booster(model_str=_lightgbm_text(self))

    @cached_property
    def _nodes(self) -> tuple[Nodes, np.ndarray]:
        nodes = Nodes(self.trees)
        return nodes, nodes.means()

    def raw(self, design: np.ndarray) -> np.ndarray:
        """From a design of shape (rows, width), the sums, of shape (rows, outputs)."""
        return self._predict(design, raw_score=True).reshape(len(design), self.outputs)

    def leaves(self, design: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        return self._predict(design, pred_leaf=True).reshape(len(design), len(self.trees))

    def _predict(self, design: np.ndarray, **options: Any) -> np.ndarray:
        return np.asarray(self.booster.predict(design, num_threads=threads_per_job(), **options))

    def _tree_shap(self, design: np.ndarray) -> np.ndarray:
        # The first call works out the trees' depths, which two threads must not do at once.
        with _FIRST_CALL:
            first = self._predict(design[:1], pred_contrib=True)
        batches = [design[1:][rows] for rows in slices(len(design) - 1, _EXPLAINED_ROWS_A_JOB)]
        return np.vstack([first, *in_threads(partial(self._predict, pred_contrib=True), batches)])

    def _path_contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Saabas's method: each split's column gets the change in the mean from its node to the
        child that the row takes. That costs a row its depth, where TreeSHAP visits every leaf."""
        nodes, means = self._nodes
        shares = np.zeros((len(design), self.width, self.outputs))
        reached = (self.leaves(design) + nodes.first_leaf).ravel()
        places = np.arange(len(reached))
        while (going := nodes.parent[reached] >= 0).any():
            places, children = places[going], reached[going]
            reached = nodes.parent[children]
            cells = (places // len(self.trees) * self.width + nodes.column[reached]) * self.outputs
            changes = means[children] - means[reached]
            np.add.at(shares.reshape(-1), cells + places % self.outputs, changes)
        return means[nodes.roots].reshape(-1, self.outputs).sum(axis=0), shares

    def contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base, of shape (outputs,), and shares of shape (rows, width, outputs)."""
        if self.along_paths:
            return self._path_contributions(design)
        found = self._tree_shap(design).reshape(len(design), self.outputs, self.width + 1)
        base, shares = found[0, :, -1], found[:, :, :-1].transpose(0, 2, 1)
        # On paths through dozens of columns TreeSHAP loses digits; the gap is shared out by size.
        gap, sizes = self.raw(design) - base - shares.sum(axis=1), np.abs(shares)
        return base, shares + sizes * (gap / np.maximum(sizes.sum(axis=1), 1e-12))[:, None]


def too_large_for_shap(leaves: list[int]) -> bool:
    """From each tree's number of leaves."""
    return bool(sum(leaves) > max(_MANY_LEAVES, _MANY_LEAVES_A_TREE * len(leaves)))


def _lightgbm_text(form: Trees) -> str:
    lines = [
        "tree\nversion=v4",
        f"num_class={form.outputs}\nnum_tree_per_iteration={form.outputs}\nlabel_index=0",
        f"max_feature_idx={form.width - 1}",
        "feature_names=" + " ".join(f"c{position}" for position in range(form.width)),
        "feature_infos=" + " ".join(["none"] * form.width) + "\n",
    ]
    for number, tree in enumerate(form.trees):
        fields = {
            "split_feature": tree.column,
            "threshold": tree.threshold,
            # LightGBM's bits: 8 says that NaN is the missing value, and 2 that it goes left.
            "decision_type": 8 + 2 * (tree.blank_left != 0),
            "left_child": tree.left,
            "right_child": tree.right,
            "leaf_value": tree.leaf_value,
            "leaf_count": tree.leaf_rows,
            "internal_count": tree.split_rows,
        }
        lines.append(f"Tree={number}\nnum_leaves={len(tree.leaf_value)}\nnum_cat=0")
        lines.extend(f"{key}={' '.join(map(repr, one.tolist()))}" for key, one in fields.items())
        lines.append("shrinkage=1\n\n")
    return "\n".join([*lines, "end of trees\n"])
