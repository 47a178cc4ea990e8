"""Sums of decision trees. LightGBM gives their TreeSHAP values, and scores a few rows at a time."""

from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from scoreline.core.stored import Stored, require
from scoreline.core.threads import in_threads, slices, threads_per_job
from scoreline.model.forms.tree_arrays import Tree

if TYPE_CHECKING:
    from lightgbm import Booster

    from scoreline.model.forms.tree_bits import TreeBits
    from scoreline.model.forms.tree_paths import Paths

# Fewer rows do not repay the work that bits take whatever their number.
_FEWEST_ROWS_AS_BITS = 256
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
    def _paths(self) -> "Paths":
        from scoreline.model.forms.tree_paths import Paths

        return Paths(self.trees, self.outputs, self.width)

    @cached_property
    def _bits(self) -> "TreeBits | None":
        from scoreline.model.forms.tree_bits import TreeBits, quicker_as_bits

        return TreeBits(self.trees, self.outputs) if quicker_as_bits(self.trees) else None

    def raw(self, design: np.ndarray) -> np.ndarray:
        if len(design) >= _FEWEST_ROWS_AS_BITS and self._bits:
            return self._bits.raw(design)
        return self._predict(design, raw_score=True).reshape(len(design), self.outputs)

    def _predict(self, design: np.ndarray, **options: Any) -> np.ndarray:
        return np.asarray(self.booster.predict(design, num_threads=threads_per_job(), **options))

    def _tree_shap(self, design: np.ndarray) -> np.ndarray:
        # The first call works out the trees' depths, which two threads must not do at once.
        with _FIRST_CALL:
            first = self._predict(design[:1], pred_contrib=True)
        batches = [design[1:][rows] for rows in slices(len(design) - 1, _EXPLAINED_ROWS_A_JOB)]
        return np.vstack([first, *in_threads(partial(self._predict, pred_contrib=True), batches)])

    def contributions(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base by output, and shares by row, design column and output."""
        if self.along_paths:
            leaves = self._predict(design, pred_leaf=True).reshape(len(design), -1)
            return self._paths.base, self._paths.shares(leaves)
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
