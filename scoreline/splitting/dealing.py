"""Deal rows into parts that are alike in outcome, keeping each group whole.

scikit-learn's StratifiedGroupKFold loops over groups in Python, and refuses a class with fewer
rows than folds.
"""

import numpy as np

from scoreline.core.tasks import Task

_BANDS = 10


def strata_of(y: np.ndarray, task: Task) -> np.ndarray:
    """The class, or for a number its band, with at least 20 rows a band."""
    if task.classifies:
        return y.astype(np.int64)
    bands = int(np.clip(len(y) // 20, 1, _BANDS))
    return np.searchsorted(np.quantile(y, np.arange(1, bands) / bands), y)


def _units(strata: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each row's unit, and each unit's size and stratum: that of its row of the rarest stratum."""
    if groups is None:
        return np.arange(len(strata)), np.ones(len(strata), dtype=int), strata
    _, units, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))[strata]
    unit_strata = np.zeros(len(sizes), dtype=np.int64)
    np.maximum.at(unit_strata, units, rarity)
    return units, sizes, unit_strata


def deal_test(strata: np.ndarray, groups: np.ndarray | None, share: float, seed: int) -> np.ndarray:
    """A mask of about `share` of each stratum's rows."""
    units, sizes, unit_strata = _units(strata, groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    position = np.empty(len(sizes))
    for stratum in np.unique(unit_strata):
        members = shuffled[unit_strata[shuffled] == stratum]
        position[members] = (sizes[members].cumsum() - sizes[members] / 2) / sizes[members].sum()
    order = np.argsort(position, kind="stable")
    middles = sizes[order].cumsum() - sizes[order] / 2
    in_test = np.zeros(len(sizes), dtype=bool)
    in_test[order[: max(1, np.searchsorted(middles, share * len(strata)))]] = True
    return in_test[units]


def deal_folds(strata: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Dealing units in turn, by stratum and size, evens out both."""
    units, sizes, unit_strata = _units(strata, groups)
    shuffle = np.random.default_rng(seed).permutation(len(sizes))
    fold = np.empty(len(sizes), dtype=np.int64)
    fold[np.lexsort((shuffle, -sizes, unit_strata))] = np.arange(len(sizes)) % count
    return fold[units]
