"""Fine bins with round edges, which the readable kinds then merge.

A quantity's bins are numbered in order; then come its special codes, then blanks.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from scoreline.core.inputs import Input
from scoreline.model.columns import Bins, Lookup
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.disclosure import fewest_people, people_by_level, roundest

Binning = Bins | Lookup

_QUANTILE_ROWS = 200_000
# To reach a round number, an edge may move by this share of a bin.
_SLACK = 0.25


def fine_bins(
    item: Input, values: np.ndarray, weight: np.ndarray, count: int, apart: Sequence[float] = ()
) -> Bins:
    """About `count` bins of equal weight, and finer ones in the tails."""
    rows = np.flatnonzero(item.quantities(values) & (weight > 0))
    rows = rows[sample_rows(len(rows), _QUANTILE_ROWS)]
    return bins_at(item, values, weight, _round_edges(values[rows], weight[rows], count), apart)


def bins_at(
    item: Input,
    values: np.ndarray,
    weight: np.ndarray,
    edges: Sequence[float] | np.ndarray,
    apart: Sequence[float] = (),
) -> Bins:
    """Blanks and each special code get a bin of their own, if these rows or `apart` hold any.

    Otherwise a blank goes with the median, and a special code goes with the blanks.
    """
    edges, met = np.asarray(edges, dtype=float), np.r_[values[weight > 0], apart]
    seen = [code for code in item.special if (met == code).any()]
    own = {code: len(edges) + 1 + place for place, code in enumerate(seen)}
    blank = len(edges) + 1 + len(seen)
    if not np.isnan(met).any():
        known = item.quantities(values)
        below = np.bincount(edges.searchsorted(values[known]), weight[known], 1).cumsum()
        blank = int(below.searchsorted(below[-1] / 2))
    special = [(code, own.get(code, blank)) for code in item.special]
    return Bins(input=item.name, edges=edges, blank=blank, special=special)


def without_thin_bins(column: Bins, values: np.ndarray, groups: np.ndarray | None) -> Bins:
    """With neighbouring ranges merged until five people are in each."""
    bins, ranges = column.apply(values), len(column.edges) + 1
    people, fewest = people_by_level(bins, groups, ranges), fewest_people(groups)
    merged_into, start = np.arange(bin_count(column)), 0
    for end in range(ranges):
        merged_into[end], size = start, people[start : end + 1].sum()
        if groups is not None and size >= fewest > people[start : end + 1].max():
            size = len(np.unique(groups[(start <= bins) & (bins <= end)]))
        if size >= fewest:
            start = end + 1
    # What is left over joins the last full range.
    merged_into[start:ranges] = merged_into[max(start - 1, 0)]
    return cast(Bins, merged(column, np.unique(merged_into, return_inverse=True)[1]))


def bin_count(column: Binning) -> int:
    if isinstance(column, Lookup):
        return int(column.values.max(initial=column.blank)) + 1
    return max(len(column.edges), column.blank, *(number for _, number in column.special)) + 1


def bin_numbers(column: Binning, values: np.ndarray) -> np.ndarray:
    """Each value's bin, in the smallest type that holds it."""
    return column.apply(values).astype(np.min_scalar_type(bin_count(column)))


def merged(column: Binning, groups: np.ndarray) -> Binning:
    """The column in which bin i has become `groups[i]`. A quantity's bins must stay in order."""
    if isinstance(column, Lookup):
        values, blank = groups[column.values.astype(np.intp)], groups[int(column.blank)]
        return Lookup(input=column.input, values=values, blank=float(blank))
    return Bins(
        input=column.input,
        edges=column.edges[np.diff(groups[: len(column.edges) + 1]) > 0],
        blank=int(groups[column.blank]),
        special=[(code, int(groups[number])) for code, number in column.special],
    )


def _round_edges(values: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    distinct, places = np.unique(values, return_inverse=True)
    # Gap i lies between distinct values i and i + 1. Each edge may fall in a run of gaps.
    first = last = np.arange(len(distinct) - 1)
    if len(distinct) > count:
        below = np.bincount(places, weight).cumsum()[:-1] / weight.sum()
        aims = np.r_[0.25, 0.5, 1:count, count - 0.5, count - 0.25] / count
        nearest = below[np.unique(((below[:-1] + below[1:]) / 2).searchsorted(aims))]
        slack = _SLACK * np.minimum(1 / count, np.minimum(nearest, 1 - nearest)).clip(0)
        first = below.searchsorted(nearest - slack)
        last = below.searchsorted(nearest + slack, "right") - 1
    edges = np.array(list(map(roundest, distinct[first].tolist(), distinct[last + 1].tolist())))
    return edges[np.unique(distinct.searchsorted(edges, "right"), return_index=True)[1]]
