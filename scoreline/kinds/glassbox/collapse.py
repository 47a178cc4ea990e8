"""Trees of depth 2 as one- and two-way tables that give exactly the same scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.inputs import Input, Values
from scoreline.kinds.fine_bins import (
    Binning,
    bin_count,
    bin_numbers,
    fine_bins,
    merged,
    without_thin_bins,
)
from scoreline.kinds.kind import Sample
from scoreline.model.columns import Bins, Column, Lookup, applied
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.forms.trees import Tree, Trees
from scoreline.model.model import Part

# A table's one or two inputs, in alphabetical order.
Key = tuple[str, ...]
# A design column, its threshold, and whether a blank goes left.
_Split = tuple[int, float, bool]


@dataclass(frozen=True)
class FineTables:
    """score = intercept + each table's value at the bins of its inputs."""

    intercept: float
    columns: dict[str, Binning]
    values: dict[Key, np.ndarray]

    def bins(self, sample: Sample) -> dict[str, np.ndarray]:
        return {name: bin_numbers(c, sample.values[name]) for name, c in self.columns.items()}

    def shares(self, bins: Mapping[str, np.ndarray], weight: np.ndarray) -> dict[str, np.ndarray]:
        """The share of the rows in each bin of each input."""
        return {
            name: np.bincount(bins[name], weight, bin_count(column)) / weight.sum()
            for name, column in self.columns.items()
        }

    def by_row(self, key: Key, bins: Mapping[str, np.ndarray]) -> np.ndarray:
        table = self.values[key]
        return table.take(cell_numbers([bins[name] for name in key], table.shape))

    def effects(self, bins: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
        """Each row's score, less the intercept."""
        return sum((self.by_row(key, bins) for key in self.values), np.zeros(rows))

    def purified(self, shares: Mapping[str, np.ndarray]) -> Self:
        """The same scores, with each row and column of a table averaging zero over `shares`.

        A one-way table is then the input's whole effect, averaged over the other inputs, and a
        two-way table holds only what neither input does alone.
        """
        values: dict[Key, np.ndarray] = {
            (name,): np.zeros(len(shares[name])) for name in self.columns
        }
        for key, table in self.values.items():
            if len(key) == 1:
                values[key] += table
                continue
            by_row = table @ shares[key[1]]
            by_column = shares[key[0]] @ (table - by_row[:, None])
            values[key] = table - by_row[:, None] - by_column
            values[key[:1]] += by_row
            values[key[1:]] += by_column
        means: dict[Key, float] = {
            (name,): float(shares[name] @ values[name,]) for name in self.columns
        }
        values |= {key: values[key] - mean for key, mean in means.items()}
        return replace(self, intercept=self.intercept + sum(means.values()), values=values)

    def purified_over(self, sample: Sample) -> Self:
        return self.purified(self.shares(self.bins(sample), sample.weight))

    def stored(self, sample: Sample) -> Part:
        """The stored form. A two-way table gets design columns of its own, with fewer bins."""
        bins = self.bins(sample)
        columns: list[Column] = []
        terms = []
        for key in sorted(self.values, key=lambda key: (len(key), key)):
            table = self.values[key]
            for axis, name in enumerate(key):
                opens = _changes(table, axis) if len(key) > 1 else np.ones(len(table), dtype=bool)
                columns.append(merged(self.columns[name], opens.cumsum() - 1))
                table = table.compress(opens, axis)
            mean = np.average(self.by_row(key, bins), weights=sample.weight)
            places = list(range(len(columns) - len(key), len(columns)))
            terms.append(BinTable(columns=places, values=table[..., None], mean=np.array([mean])))
        form = Additive(intercept=np.array([self.intercept]), tables=terms)
        return Part(columns=columns, form=form)


def _changes(table: np.ndarray, axis: int) -> np.ndarray:
    """Whether each row, or column, differs from the one before by more than rounding."""
    steps = np.abs(np.diff(table, axis=axis)).max(axis=1 - axis)
    return np.r_[True, steps > 1e-12 * np.abs(table).max()]


def cell_numbers(bins: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Each row's place in a flattened table."""
    first = bins[0].astype(np.intp)
    return first if len(bins) == 1 else first * shape[1] + bins[1]


def in_fine_bins(sample: Sample, count: int) -> tuple[Sample, dict[str, Bins]]:
    """The sample with each quantity replaced by its bin, so that trees split at round edges."""
    inputs, values, fine = [], {}, {}
    for item in sample.inputs:
        if item.type != "category":
            column = fine_bins(item, sample.values[item.name], sample.weight, count)
            column = without_thin_bins(column, sample.values[item.name], sample.groups)
            stand_ins = _stand_ins(column)
            values[item.name] = stand_ins[column.apply(sample.values[item.name])]
            fine[item.name] = column
            item = item.model_copy(update={"special": stand_ins[stand_ins < 0].tolist()})
        inputs.append(item)
    return replace(sample, inputs=inputs, values=sample.values.replacing(values)), fine


def _stand_ins(column: Bins) -> np.ndarray:
    """What trees see for each bin: its number, a negative for a special code, or a blank."""
    numbers = np.arange(bin_count(column), dtype=float)
    numbers[len(column.edges) + 1 :] *= -1
    if column.blank > len(column.edges):
        numbers[column.blank] = np.nan
    return numbers


def collapse(
    trees: Trees, design: list[Column], inputs: list[Input], fine: Mapping[str, Bins]
) -> FineTables:
    """`trees` must have been fitted on `design`, made from `in_fine_bins`."""
    leaves = [leaf for tree in trees.trees for leaf in _leaves(tree)]
    splits: dict[str, dict[_Split, None]] = {}
    for split, _ in (step for _, path in leaves for step in path):
        splits.setdefault(design[split[0]].input, {})[split] = None
    columns, sides = {}, dict[_Split, np.ndarray]()
    for item in (item for item in inputs if item.name in splits):
        columns[item.name], left = _sides(item, list(splits[item.name]), design, fine)
        sides |= dict(zip(splits[item.name], left, strict=True))
    intercept, values = 0.0, dict[Key, np.ndarray]()
    for value, path in leaves:
        reached: dict[str, np.ndarray] = {}
        for split, goes_left in path:
            name = design[split[0]].input
            reached[name] = (sides[split] == goes_left) & reached.get(name, True)
        key = tuple(sorted(reached))
        if not key:
            intercept += value
            continue
        cells = np.outer(*(reached[name] for name in key)) if len(key) > 1 else reached[key[0]]
        values[key] = values.get(key, 0.0) + value * cells
    return FineTables(intercept, columns, values)


def _leaves(tree: Tree) -> Iterator[tuple[float, list[tuple[_Split, bool]]]]:
    """Each leaf's value, and the splits on the way to it with the side that each takes."""
    waiting: list[tuple[int, list[tuple[_Split, bool]]]] = [(0 if tree.column.size else -1, [])]
    while waiting:
        node, path = waiting.pop()
        if node < 0:
            yield float(tree.leaf_value[-node - 1]), path
            continue
        split = int(tree.column[node]), float(tree.threshold[node]), bool(tree.blank_left[node])
        waiting.append((int(tree.left[node]), [*path, (split, True)]))
        waiting.append((int(tree.right[node]), [*path, (split, False)]))


def _sides(
    item: Input, splits: list[_Split], design: list[Column], fine: Mapping[str, Bins]
) -> tuple[Binning, np.ndarray]:
    """The input's bins and, by split and bin, whether the bin goes left."""
    is_category = item.type == "category"
    seen = np.r_[: len(item.levels), np.nan] if is_category else _stand_ins(fine[item.name])
    left = np.empty((len(splits), len(seen)), dtype=bool)
    for place, (column, threshold, blank_left) in enumerate(splits):
        values = applied(design[column], Values({item.name: seen}, len(seen)))
        left[place] = np.where(np.isnan(values), blank_left, values <= threshold)
    if not is_category:
        return fine[item.name], left
    # Levels that no split tells apart share a bin, so thousands of levels make few bins.
    left, bins = np.unique(left, axis=1, return_inverse=True)
    return Lookup(input=item.name, values=bins[:-1], blank=float(bins[-1])), left
