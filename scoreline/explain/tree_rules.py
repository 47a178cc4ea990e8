"""A single tree as rules, and as nodes for a diagram."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from scoreline.core.errors import listing
from scoreline.core.inputs import Input, Values
from scoreline.explain.explained import TreeNode, TreeRule, TreeRules
from scoreline.explain.lookup_tables import moment
from scoreline.explain.subject import Subject
from scoreline.model.columns import Flag, Pair, Single
from scoreline.model.forms.trees import Trees
from scoreline.model.model import Model
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import roundest, too_few
from scoreline.statistics.metrics import ratio

MOST_RULES = 2_000
_DIAGRAM_DEPTH = 3
# A split's number, and whether the step is to the left.
Step = tuple[int, bool]


@dataclass(frozen=True)
class Condition:
    """What a path through a tree asks of one input: a range, and some levels or codes."""

    item: Input
    # The distinct quantities of the training rows, of which those from `start` to `stop` pass.
    quantities: np.ndarray
    start: int
    stop: int
    # The training rows' levels, special codes and blank, and which of them pass.
    named: np.ndarray
    passing: np.ndarray

    @classmethod
    def anything(cls, item: Input, values: np.ndarray) -> "Condition":
        distinct = np.unique(values)
        ordered = item.quantities(distinct) & (item.type != "category")
        named = distinct[~ordered]
        return cls(item, distinct[ordered], 0, ordered.sum(), named, np.ones(len(named), bool))

    def after(self, column: Single, threshold: float, blank_left: bool, left: bool) -> "Condition":
        """What still passes on one side of a split."""
        seen = column.apply(self.named).astype(float)
        goes_left = np.where(np.isnan(seen), blank_left, seen <= threshold)
        cut = self._count_left(column, threshold)
        passing = self.passing & (goes_left == left)
        if left:
            return replace(self, stop=min(self.stop, cut), passing=passing)
        return replace(self, start=max(self.start, cut), passing=passing)

    def _count_left(self, column: Single, threshold: float) -> int:
        """Every scale keeps a quantity's order, so the lowest go left."""
        if isinstance(column, Flag):
            return len(self.quantities)
        places = range(len(self.quantities))
        return bisect(places, threshold, key=lambda k: column.apply(self.quantities[k : k + 1])[0])

    def text(self, label: str) -> str:
        inside, outside = (self._names(mask) for mask in (self.passing, ~self.passing))
        is_whole = 0 == self.start < self.stop == len(self.quantities)
        if is_whole or (self.item.type == "category" and len(outside) < len(inside)):
            return f"{label} is not {_either(outside)}"
        if self.start >= self.stop:
            return f"{label} is {_either(inside)}"
        text = self._range(label)
        codes = self.named[~self.passing]
        lowest = self.quantities[self.start - 1] if self.start else -np.inf
        highest = self.quantities[self.stop] if self.stop < len(self.quantities) else np.inf
        # A special code that lies in the range as written, but takes the other branch.
        if len(hidden := codes[(codes > lowest) & (codes < highest)]):
            text += f" but not {_either([self.item.show(code) for code in hidden])}"
        return f"{text} or is {_either(inside)}" if inside else text

    def _names(self, mask: np.ndarray) -> list[str]:
        return [self.item.show(value) for value in self.named[mask].tolist()]

    def _range(self, label: str) -> str:
        if self.start == 0:
            return f"{label} ≤ {self._edge(self.stop)}"
        if self.stop == len(self.quantities):
            return f"{label} > {self._edge(self.start)}"
        return f"{self._edge(self.start)} < {label} ≤ {self._edge(self.stop)}"

    def _edge(self, cut: int) -> str:
        """The shortest number that parts the training rows just as the split does."""
        below, above = self.quantities[cut - 1 : cut + 1].tolist()
        edge = roundest(below, above)
        if self.item.type != "date":
            # A year has no thousands mark.
            return f"{edge:,.15g}" if abs(edge) >= 10_000 else f"{edge:.15g}"
        if below.is_integer() and above.is_integer():
            return self.item.show(edge)
        return moment((below + above) / 2)


def _either(names: list[str]) -> str:
    return " or ".join(names) if len(names) <= 12 else f"one of {listing(names)}"


def is_one_tree(model: Model) -> bool:
    """A multiclass tree is stored as one copy for each class."""
    form = model.parts[0].form
    if len(model.parts) > 1 or not isinstance(form, Trees) or len(form.trees) > form.outputs:
        return False
    if any(isinstance(column, Pair) for column in model.parts[0].columns):
        return False
    keys = ("column", "threshold", "left")
    first = form.trees[0]
    return all(np.array_equal(getattr(t, k), getattr(first, k)) for t in form.trees for k in keys)


class TreeReading:
    """Nodes are numbered as in the stored form: splits from 0 up, and leaves from -1 down."""

    def __init__(self, subject: Subject, model: Model) -> None:
        self.subject, self.model, self.part = subject, model, model.parts[0]
        assert isinstance(self.part.form, Trees)
        trees = self.part.form.trees
        self.tree = trees[0]
        self.leaves = len(self.tree.leaf_value)
        raw = np.column_stack([tree.leaf_value for tree in trees])
        self.predictions = subject.predictions(model.linked(raw))
        self.parents: dict[int, Step] = {
            child: (split, left)
            for left, children in ((True, self.tree.left), (False, self.tree.right))
            for split, child in enumerate(children.tolist())
        }
        inputs, frame = {item.name: item for item in model.inputs}, subject.train.frame
        self._anything = cache(lambda n: Condition.anything(inputs[n], inputs[n].values(frame[n])))

    def describe(self) -> TreeRules:
        rows, weight, outcomes = self._tally(self.subject.train)
        test_rows, test_weight, test_outcomes = self._tally(self.subject.test)
        rules = []
        for leaf in np.argsort(-rows, kind="stable")[:MOST_RULES].tolist():
            output = int(self.predictions[leaf].argmax())
            rule = TreeRule(
                conditions=self._conditions(self._path(~leaf)),
                rows=rows[leaf],
                share=weight[leaf] / weight.sum(),
                prediction=self.predictions[leaf, output],
                class_name=self.subject.class_name(output),
                observed=ratio(outcomes[leaf, output], weight[leaf]),
                test_rows=test_rows[leaf],
                test_observed=ratio(test_outcomes[leaf, output], test_weight[leaf]),
            )
            rules.append(rule)
        totals = np.column_stack([rows, weight, weight[:, None] * self.predictions])
        rules.sort(key=lambda rule: (rule.class_name or "", -rule.prediction))
        root = self._node(self._by_node(totals), 0 if self.leaves > 1 else -1, 0)
        return TreeRules(leaves=self.leaves, rules=rules, root=root)

    def _tally(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By leaf: the rows, their weight, and their weighted outcomes by output, which are NaN
        where too few people are behind them."""
        numbered = self.tree.model_copy(update={"leaf_value": np.arange(float(self.leaves))})
        form = Trees(outputs=1, width=len(self.part.columns), trees=[numbered])
        parts = [self.part.model_copy(update={"form": form})]
        finder = self.model.model_copy(update={"parts": parts, "outputs": 1})
        leaf = finder.raw(Values.of(rows.frame, finder.inputs))[:, 0].astype(np.intp)
        outputs = range(self.model.outputs)
        targets = [rows.y] if len(outputs) == 1 else (rows.y == output for output in outputs)
        outcomes = [np.bincount(leaf, rows.weight * target, self.leaves) for target in targets]
        counts, sums = np.bincount(leaf, minlength=self.leaves), np.column_stack(outcomes)
        sums = np.where(too_few(leaf, rows.groups, self.leaves)[:, None], np.nan, sums)
        return counts, np.bincount(leaf, rows.weight, self.leaves), sums

    def _path(self, node: int) -> list[Step]:
        steps = []
        while node in self.parents:
            steps.append(self.parents[node])
            node = steps[-1][0]
        return steps[::-1]

    def _conditions(self, path: list[Step]) -> list[str]:
        """One for each input on the path, however often it is split on."""
        tree, found = self.tree, dict[str, Condition]()
        for split, left in path:
            column = cast(Single, self.part.columns[tree.column[split]])
            before = found.get(column.input) or self._anything(column.input)
            threshold, blank_left = tree.threshold[split], bool(tree.blank_left[split])
            found[column.input] = before.after(column, threshold, blank_left, left)
        return [one.text(self.subject.label(name)) for name, one in found.items()]

    def _by_node(self, by_leaf: np.ndarray) -> np.ndarray:
        """Sums for the splits and then the leaves in reverse, so that a node's number indexes."""
        sums = np.vstack([np.zeros((self.leaves - 1, by_leaf.shape[1])), by_leaf[::-1]])
        for split in reversed(range(self.leaves - 1)):
            sums[split] = sums[self.tree.left[split]] + sums[self.tree.right[split]]
        return sums

    def _node(self, sums: np.ndarray, node: int, depth: int) -> TreeNode:
        step, is_leaf, (rows, weight) = self.parents.get(node), node < 0, sums[node, :2]
        prediction = self.predictions[~node] if is_leaf else sums[node, 2:] / (weight or np.nan)
        sides = () if is_leaf or depth == _DIAGRAM_DEPTH else (self.tree.left, self.tree.right)
        return TreeNode(
            condition=self._conditions([step])[0] if step else None,
            leaf=is_leaf,
            rows=int(rows),
            prediction=prediction.max(),
            class_name=self.subject.class_name(int(prediction.argmax())),
            children=[self._node(sums, int(side[node]), depth + 1) for side in sides],
        )
