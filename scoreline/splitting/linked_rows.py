"""Which rows belong together, and so must not sit on both sides of a split."""

import numpy as np
import pandas as pd

# Equal records are copies unless chance alone would bring at least this many such twins.
_TWINS_BY_CHANCE = 0.05
# A record that fills more of the table than this is a common profile, such as all zeros.
_COMMON_SHARE = 0.02


def codes_of(frame: pd.DataFrame) -> np.ndarray:
    """Equal for rows that agree on every column. A row with only blanks matches no other."""
    codes = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    return np.where(frame.isna().all(axis=1), len(frame) + np.arange(len(frame)), codes)


def copy_codes(records: pd.DataFrame) -> np.ndarray:
    """Equal for copies of one record.

    In a table of a few coarse columns, different cases are bound to look alike. Those are not
    copies, and keeping them together would test on profiles that training never saw.
    """
    codes, size = codes_of(records), len(records)
    copies = np.bincount(codes)[codes]
    repeated = np.flatnonzero((copies > 1) & (copies <= largest_group(size)))
    log_chance = np.full(len(repeated), np.log(size))
    for name in records if len(repeated) else []:
        values = pd.factorize(records[name], use_na_sentinel=False)[0]
        log_chance += np.log(np.bincount(values)[values[repeated]] / size)
    linked = repeated[log_chance < np.log(_TWINS_BY_CHANCE)]
    own = 2 * size + np.arange(size)
    own[linked] = codes[linked]
    return own


def contact_codes(column: pd.Series) -> np.ndarray:
    """Equal for rows with one email or phone. A stand-in such as none@none.com links nobody."""
    codes = codes_of(column.to_frame())
    is_common = np.bincount(codes)[codes] > largest_group(len(codes))
    return np.where(is_common, 2 * len(codes) + np.arange(len(codes)), codes)


def largest_group(rows: int) -> float:
    return max(10, _COMMON_SHARE * rows)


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
