"""Sums of decision trees. LightGBM scores them, and gives their TreeSHAP values."""

from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from scoreline.core.parallel import in_threads, slices, threads_per_job
from scoreline.core.stored import Stored, require
from scoreline.model.forms.tree_arrays import Nodes, Tree

if TYPE_CHECKING:
    from lightgbm import Booster

_EXPLAINED_ROWS_A_JOB = 32
_FIRST_CALL = Lock()


class Trees(Stored):
    """Tree number i adds to output `i % outputs`."""

    form: Literal["trees"] = "trees"
    outputs: int = Field(ge=1)
    width: int = Field(ge=1, le=10**6)
    trees: list[Tree] = Field(min_length=1)
    # Trees too large for TreeSHAP are explained along each row's paths.
    along_paths: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        used = np.concatenate([tree.column for tree in self.trees])
        require(((used >= 0) & (used < self.width)).all(), "a split names no column")
        require(len(self.trees) % self.outputs == 0, "outputs have unequal numbers of trees")
        return self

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


def _joined(arrays: list[np.ndarray]) -> list[str]:
    """Each array as numbers between spaces, exact for float64. Arrow is far quicker than repr."""
    offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    words = pa.array(np.concatenate(arrays)).cast(pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ").to_pylist()


def _lightgbm_text(form: Trees) -> str:
    trees = form.trees
    fields = {
        "split_feature": [tree.column for tree in trees],
        "threshold": [tree.threshold for tree in trees],
        # LightGBM's bits: 8 says that NaN is the missing value, and 2 that it goes left.
        "decision_type": [8 + 2 * (tree.blank_left != 0) for tree in trees],
        "left_child": [tree.left for tree in trees],
        "right_child": [tree.right for tree in trees],
        "leaf_value": [tree.leaf_value for tree in trees],
        "leaf_count": [tree.leaf_rows for tree in trees],
        "internal_count": [tree.split_rows for tree in trees],
    }
    texts = {key: _joined(arrays) for key, arrays in fields.items()}
    lines = [
        "tree\nversion=v4",
        f"num_class={form.outputs}\nnum_tree_per_iteration={form.outputs}\nlabel_index=0",
        f"max_feature_idx={form.width - 1}",
        "feature_names=" + " ".join(f"c{position}" for position in range(form.width)),
        "feature_infos=" + " ".join(["none"] * form.width) + "\n",
    ]
    for number, tree in enumerate(trees):
        lines.append(f"Tree={number}\nnum_leaves={len(tree.leaf_value)}\nnum_cat=0")
        lines.extend(f"{key}={text[number]}" for key, text in texts.items())
        lines.append("shrinkage=1\n\n")
    return "\n".join([*lines, "end of trees\n"])
