"""Join rows into groups, and deal them into parts that are alike in outcome, each group whole.

scikit-learn's StratifiedGroupKFold loops over groups in Python, and refuses a class with fewer
rows than folds.
"""

import numpy as np
import pandas as pd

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


def codes_of(frame: pd.DataFrame) -> np.ndarray:
    """Equal for rows that agree on every column. A row with only blanks matches no other."""
    codes = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    return np.where(frame.isna().all(axis=1), len(frame) + np.arange(len(frame)), codes)


def join_groups(codings: list[np.ndarray]) -> np.ndarray | None:
    """Groups in which rows that share a code in any coding meet; None where all stand alone."""
    codings = [codes for codes in codings if not pd.Index(codes).is_unique]
    if not codings:
        return None
    size = len(codings[0])
    firsts = [np.unique(codes, return_index=True, return_inverse=True) for codes in codings]
    partners = np.concatenate([first[inverse] for _, first, inverse in firsts])
    return linked_groups(np.tile(np.arange(size), len(codings)), partners, size)


def linked_groups(rows: np.ndarray, partners: np.ndarray, size: int) -> np.ndarray:
    """A group for each of `size` rows, where each of `rows` shares that of its partner."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(rows), dtype=bool), (rows, partners)), shape=(size, size))
    return connected_components(links, directed=False)[1]
