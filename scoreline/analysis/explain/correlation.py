"""Which inputs say the same thing: pairs, and groups to shuffle together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from scoreline.analysis.explain.explained import Pair
from scoreline.analysis.explain.subject import Subject, quantities_only
from scoreline.core.inputs import Input
from scoreline.kinds.sample import Sample
from scoreline.statistics.association import cramers_v

LIMIT = 0.7
# A category's rarer levels count as one, which bounds the work and what chance can explain.
_LEVELS, _LEVELS_IN_ALL = 20, 4_000
_MOST_PAIRS = 10_000
# Two columns that share fewer filled rows than this are not compared.
_FEWEST_ROWS = 20
_MEASURES = ("rank correlation", "correlation ratio", "Cramér's V")
_MOST_ROWS, _FEWEST_SAMPLED, _PRODUCTS = 10_000, 500, 4e9


def rows_to_compare(inputs: list[Input]) -> int:
    width = sum(min(len(item.levels), _LEVELS) + 1 for item in inputs)
    return int(np.clip(_PRODUCTS / max(width, 1) ** 2, _FEWEST_SAMPLED, _MOST_ROWS))


@dataclass(frozen=True)
class Associations:
    inputs: list[Input]
    # Inputs by inputs, from -1 to 1. Only two quantities can have a negative one.
    matrix: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Associations":
        inputs = sample.inputs
        is_category = np.array([item.type == "category" for item in inputs], dtype=bool)
        numbers, categories = np.flatnonzero(~is_category), np.flatnonzero(is_category)
        quantities = {place: quantities_only(inputs[place], sample) for place in numbers}
        ranks = pd.DataFrame(quantities, index=range(len(sample))).rank(pct=True).to_numpy(float)
        known = (~np.isnan(ranks)).astype(float)
        ranks = np.nan_to_num(ranks - 0.5)
        matrix = np.zeros((len(inputs), len(inputs)))
        matrix[np.ix_(numbers, numbers)] = _correlations(ranks, known)
        if len(categories):
            most = int(np.clip(_LEVELS_IN_ALL // len(categories), 1, _LEVELS))
            flags = [_level_flags(sample.values[inputs[place].name], most) for place in categories]
            starts = np.cumsum([0, *(block.shape[1] for block in flags[:-1])])
            stacked = np.hstack(flags, dtype=float)
            ratios = _correlation_ratios(stacked, starts, ranks, known)
            matrix[np.ix_(categories, numbers)] = ratios
            matrix[np.ix_(numbers, categories)] = ratios.T
            matrix[np.ix_(categories, categories)] = _category_pairs(stacked, starts)
        return cls(inputs, matrix.clip(-1, 1))

    @property
    def pair_count(self) -> int:
        return int(np.triu(np.abs(self.matrix) > LIMIT, 1).sum())

    def pairs(self, subject: Subject) -> list[Pair]:
        """Those above LIMIT, strongest first."""
        firsts, seconds = np.nonzero(np.triu(np.abs(self.matrix) > LIMIT, 1))
        found = []
        strengths = np.abs(self.matrix[firsts, seconds]).round(9)
        for k in np.argsort(-strengths, kind="stable")[:_MOST_PAIRS]:
            first, second = self.inputs[firsts[k]], self.inputs[seconds[k]]
            found.append(
                Pair(
                    first=first.name,
                    second=second.name,
                    first_label=subject.label(first.name),
                    second_label=subject.label(second.name),
                    value=self.matrix[firsts[k], seconds[k]],
                    measure=_MEASURES[[first.type, second.type].count("category")],
                )
            )
        return found

    def groups(self, names: list[str]) -> list[list[str]]:
        """`names` in groups that are tied above LIMIT on average.

        Joining every such pair would chain unlike inputs into one group through those between.
        """
        if len(names) < 2:
            return [[name] for name in names]
        places = {item.name: place for place, item in enumerate(self.inputs)}
        chosen = [places[name] for name in names]
        distances = squareform(1 - np.abs(self.matrix[np.ix_(chosen, chosen)]), checks=False)
        clusters = fcluster(linkage(distances, "average"), 1 - LIMIT, "distance")
        groups: dict[int, list[str]] = {}
        for name, cluster in zip(names, clusters, strict=True):
            groups.setdefault(cluster, []).append(name)
        return list(groups.values())


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(
        top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 1e-9
    )


def _correlations(ranks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each pair over the rows where both are filled. `ranks` is 0 where `known` is."""
    count, sums = known.T @ known, ranks.T @ known
    squares = ((ranks**2).T @ known - _over(sums**2, count)).clip(0)
    products = ranks.T @ ranks - _over(sums * sums.T, count)
    squares[squares < 1e-9] = 0
    return _over(products, np.sqrt(squares * squares.T)) * (count >= _FEWEST_ROWS)


def _level_flags(values: np.ndarray, most: int) -> np.ndarray:
    """Rows by levels, of which blank is one."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-counts, kind="stable")).clip(max=most)[codes]
    return places[:, None] == np.arange(places.max() + 1)


def _correlation_ratios(
    flags: np.ndarray, starts: np.ndarray, ranks: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The root of the share of each quantity's variance that a category explains, less chance."""
    counts, rows = flags.T @ known, known.sum(axis=0)
    by_levels = np.add.reduceat(_over((flags.T @ ranks) ** 2, counts), starts)
    levels = np.add.reduceat((counts > 0).astype(float), starts)
    squares = (ranks**2).sum(axis=0)
    total = squares - _over(ranks.sum(axis=0) ** 2, rows)
    unexplained = _over(_over(squares - by_levels, rows - levels), _over(total, rows - 1))
    judged = (total > 1e-9) & (rows - levels >= _FEWEST_ROWS)
    return np.sqrt((1 - unexplained).clip(0)) * judged


def _category_pairs(flags: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Cramér's V of every two categories, whose levels' flags begin at `starts`."""
    rows, counts = len(flags), flags.sum(axis=0)
    cells = (flags.T @ flags) ** 2 / np.outer(counts, counts)
    strength = np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1) - 1
    levels = np.diff([*starts, flags.shape[1]])
    return cramers_v(strength, levels[:, None], levels, rows)
