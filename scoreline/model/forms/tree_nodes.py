"""Many trees as one set of arrays."""

import numpy as np

from scoreline.model.forms.tree_arrays import Tree


class Nodes:
    """The nodes of all trees in one numbering: the splits, then the leaves."""

    def __init__(self, trees: list[Tree]) -> None:
        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees])

        sizes = np.array([len(tree.column) for tree in trees])
        self.splits, first_split = int(sizes.sum()), sizes.cumsum() - sizes
        self.count = 2 * self.splits + len(trees)
        self.first_leaf = self.splits + first_split + np.arange(len(trees))
        self.roots = np.where(sizes > 0, first_split, self.first_leaf)
        own = np.stack([joined("left"), joined("right")])
        # By side and split.
        self.children = np.where(
            own < 0, self.first_leaf.repeat(sizes) - own - 1, first_split.repeat(sizes) + own
        )
        self.column, self.threshold = joined("column"), joined("threshold")
        self.blank_left = joined("blank_left") != 0
        self.leaf_value, self.leaf_rows = joined("leaf_value"), joined("leaf_rows").clip(1)
        self.tree = np.tile(np.arange(len(trees)), 2).repeat(np.append(sizes, sizes + 1))

    def levels(self) -> list[np.ndarray]:
        """The splits at each depth."""
        levels, nodes = [], self.roots
        while len(nodes := nodes[nodes < self.splits]):
            levels.append(nodes)
            nodes = self.children[:, nodes].T.ravel()
        return levels
