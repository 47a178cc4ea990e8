"""Keep every number of a fit resting on at least five people.

A kind learns from a `masked` sample, in which nobody stands out by her inputs. Trees can still
corner a few people, so they are stored `without_thin_leaves`.
"""

from dataclasses import replace

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.parallel import slices
from scoreline.kinds.kind import Sample
from scoreline.model.forms.trees import Nodes, Trees
from scoreline.statistics.disclosure import fewest_people, too_few, without_far

# A leaf is one person's if she has more than this share of its weight.
_DOMINANT = 0.8
_LEAVES_AT_ONCE = 2**22


def masked(sample: Sample) -> Sample:
    """Without rows of no weight, and with far values pulled in. A level or special code of too few
    people becomes a blank, and blanks of too few become the typical value."""
    if not sample.weight.all():
        sample = sample.take(np.flatnonzero(sample.weight))
    columns = {i.name: _masked(i, sample) for i in sample.inputs}
    return replace(sample, values=sample.values.replacing(columns))


def _masked(item: Input, sample: Sample) -> np.ndarray:
    """`values` themselves where nothing changes, since a large table has no room for copies."""
    given, groups = sample.values[item.name], sample.groups
    plain = item.quantities(given)
    if item.type != "category":
        values = np.where(plain, without_far(np.where(plain, given, np.nan), groups), given)
    elif sample.is_fold:
        # It stands for the fit on all rows, where each level has its five people.
        values = given.copy()
    else:
        codes = np.where(plain, given, -1).astype(np.intp)
        values = np.where(np.append(too_few(codes, groups), False)[codes], np.nan, given)
    for code in item.special:
        if _are_too_few(values == code, groups):
            values[values == code] = np.nan
    blank, known = np.isnan(values), values[item.quantities(values)]
    if len(known) and _are_too_few(blank, groups):
        is_level = item.type == "category"
        values[blank] = np.bincount(known.astype(int)).argmax() if is_level else np.median(known)
    return given if np.array_equal(values, given, equal_nan=True) else values


def _are_too_few(rows: np.ndarray, groups: np.ndarray | None) -> bool:
    people = rows.sum() if groups is None else len(np.unique(groups[rows]))
    return bool(people and people < fewest_people(groups))


def without_thin_leaves(form: Trees, design: np.ndarray, sample: Sample) -> Trees:
    """Trees in which each leaf learned from five people, and from no one of them above all.

    `design`, of shape (rows, width), is what the trees were fitted on, and they must count each
    row once. A thin leaf gives way to its sibling, and two thin siblings merge.
    """
    if sample.may_hold_rows:
        return form
    people = np.arange(len(sample)) if sample.groups is None else sample.groups
    safe = _safe_rows(people, sample.weight, fewest_people(sample.groups))
    trees = list(form.trees)
    doubtful = [k for k, tree in enumerate(trees) if tree.leaf_rows.min() < safe]
    for some in slices(len(doubtful), max(1, _LEAVES_AT_ONCE // len(sample))):
        own = Trees(outputs=1, width=form.width, trees=[trees[k] for k in doubtful[some]])
        nodes = Nodes(own.trees)
        leaves = own.leaves(design) + nodes.first_leaf
        rows, numbers = np.nonzero(nodes.rows[leaves] < safe)
        thin = _thin_nodes(nodes, leaves[rows, numbers], people[rows], sample.weight[rows], sample)
        if thin.any():
            for place, tree in zip(doubtful[some], nodes.without(thin), strict=True):
                trees[place] = tree
    return Trees(outputs=form.outputs, width=form.width, trees=trees, along_paths=form.along_paths)


def _safe_rows(people: np.ndarray, weight: np.ndarray, fewest: int) -> int:
    """A leaf with this many rows cannot be thin, whichever rows they are."""
    sizes, heaviest = np.sort(np.bincount(people)), np.bincount(people, weight).max()
    to_outweigh = np.sort(weight).cumsum().searchsorted(heaviest * (1 / _DOMINANT - 1)) + 1
    return int(max(sizes[1 - fewest :].sum() + 1, sizes[-1] + to_outweigh))


def _thin_nodes(
    nodes: Nodes, reached: np.ndarray, people: np.ndarray, weight: np.ndarray, sample: Sample
) -> np.ndarray:
    """Whether each node is thin. `reached`, `people` and `weight` describe rows in leaves.

    Bagging hides which rows a tree drew. So a node is thin unless it counted more rows than its
    four largest people have there.
    """
    thin, span = np.zeros(len(nodes.rows), dtype=bool), int(people.max(initial=0)) + 1
    fewest = fewest_people(sample.groups)
    while len(reached):
        pairs, places, sizes = np.unique(
            reached * span + people, return_inverse=True, return_counts=True
        )
        node, weights = pairs // span, np.bincount(places, weight)
        starts = np.flatnonzero(np.diff(node, prepend=-1))
        is_large = np.arange(len(node)) - node.searchsorted(node) < fewest - 1
        of_four = np.add.reduceat(sizes[np.lexsort((-sizes, node))] * is_large, starts)
        share = np.maximum.reduceat(weights, starts) / np.add.reduceat(weights, starts)
        thin[node[starts]] = (nodes.rows[node[starts]] <= of_four) | (share > _DOMINANT)
        # The rows of two thin siblings are judged again, in their parent.
        reached, people, weight = (one[thin[reached]] for one in (reached, people, weight))
        rising = np.append(thin[nodes.children].all(axis=0), False)[nodes.parent[reached]]
        if not rising.any():
            break
        reached = np.where(rising, nodes.parent[reached], reached)
    return thin
