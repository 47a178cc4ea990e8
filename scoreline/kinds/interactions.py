"""Design columns made from two inputs, which trees would need many splits to imitate.

They are the outcome's mean for each pair of levels, and ratios, differences and products of
numbers. Only the strongest inputs are paired. Many levels, or pairs of them, are also counted.
"""

from itertools import combinations

import numpy as np

from scoreline.core.inputs import Input
from scoreline.kinds.encoding import outcome_means
from scoreline.kinds.fine_bins import bin_count, fine_bins
from scoreline.kinds.kind import CLOCK, Sample
from scoreline.model.columns import (
    OPERATIONS,
    Arithmetic,
    Bins,
    Column,
    Lookup,
    Number,
    PairLookup,
    applied,
)
from scoreline.statistics.disclosure import fewest_people, people_by_level

_PAIRED_LEVELS, _PAIRED_NUMBERS = 8, 9
# Each output needs a column for each pair of categories, so many classes get fewer pairs.
_MOST_MEANS = 40
# A number with no more values than this is also paired as a category.
_FEW_VALUES = 16
# A category with no more levels than this has a flag for each, so their counts would add nothing.
_FEW_LEVELS = 6
# Among more pairs of levels than this, many are rare, and rarity itself can tell.
_MANY_CELLS = 256

# A stored column, and its values to fit on, of shape (rows,).
Made = tuple[Column, np.ndarray]


def interactions(sample: Sample, strongest: list[str]) -> list[Made]:
    """`strongest` names inputs, best first. A monotone one is left out, to stay monotone."""
    by_name = {item.name: item for item in sample.inputs if item.name != CLOCK}
    inputs = [by_name[name] for name in strongest if name in by_name and not by_name[name].monotone]
    numbers = [
        Number(input=item.name, special=item.special)
        for item in inputs
        if item.type == "number" and _has_more_values(sample.values[item.name], 2)
    ]
    columns: list[Column] = [
        Arithmetic(first=first, second=second, operation=operation)
        for first, second in combinations(numbers[:_PAIRED_NUMBERS], 2)
        for operation in OPERATIONS
    ]
    categories = [item for item in inputs if item.type == "category"]
    columns += [
        _level_counts(item, sample) for item in categories if len(item.levels) > _FEW_LEVELS
    ]
    made = [(column, applied(column, sample.values)) for column in columns]
    return made + _pair_means(inputs, sample)


def _has_more_values(values: np.ndarray, count: int) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > count


def _level_counts(item: Input, sample: Sample) -> Lookup:
    codes = np.nan_to_num(sample.values[item.name], nan=-1).astype(np.intp)
    counts = np.bincount(codes[codes >= 0], minlength=len(item.levels))
    return Lookup(input=item.name, values=counts, blank=0)


def _numbered(item: Input, sample: Sample) -> tuple[Number | Bins, int] | None:
    """A column that numbers the input's levels or few values from 0, and how many there are."""
    values = sample.values[item.name]
    if item.type == "category":
        return Number(input=item.name, fill=len(item.levels)), len(item.levels) + 1
    if item.type != "number" or _has_more_values(values, _FEW_VALUES):
        return None
    bins = fine_bins(item, values, sample.weight, _FEW_VALUES)
    return bins, bin_count(bins)


def _pair_means(inputs: list[Input], sample: Sample) -> list[Made]:
    """A pair of levels that fewer than five people share is scored as average, and as unseen.

    A new case is not among its cell's people, so a training row too is fitted on the others alone.
    """
    numbered = [found for item in inputs if (found := _numbered(item, sample))][:_PAIRED_LEVELS]
    # The strongest inputs' pairs come first.
    pairs = [(one, other) for place, other in enumerate(numbered) for one in numbered[:place]]
    folds, fewest, made = sample.mean_folds(), fewest_people(sample.groups), []
    for (first, _), (second, size) in pairs[: _MOST_MEANS // sample.task.outputs]:
        keys = applied(first, sample.values) * size + applied(second, sample.values)
        cells, codes = np.unique(keys.astype(np.int64), return_inverse=True)
        people = people_by_level(codes, sample.groups)
        shared, others = people >= fewest, people[codes] - 1
        figures = list(outcome_means(codes, len(cells), sample, folds))
        figures += [(people, others)] if len(cells) > _MANY_CELLS else []
        for values, from_others in figures:
            column = PairLookup(
                first=first, second=second, size=size, cells=cells[shared], values=values[shared]
            )
            made.append((column, from_others * (others >= fewest)))
    return list(made)
