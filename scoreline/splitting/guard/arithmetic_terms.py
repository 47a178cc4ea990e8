"""Simple arithmetic between two or three columns."""

from collections.abc import Iterator
from itertools import product

import numpy as np

# Amounts that differ by less than this share of their size are equal but for rounding.
_ROUNDING = 1e-12


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    found = a - b
    return np.where(np.abs(found) <= _ROUNDING * np.abs(a), 0, found)


OPERATIONS = (difference, np.divide, np.add, np.multiply)


def terms_of(columns: np.ndarray) -> np.ndarray:
    """Each way to join all of `columns` by the operations, as terms by rows."""
    if len(columns) == 1:
        return columns
    return np.array([join(*sides) for sides in _sides(columns) for join in OPERATIONS])


def differences_of(columns: np.ndarray) -> np.ndarray:
    """The terms that are zero where one column equals another, or what two others make."""
    return np.array([difference(*sides) for sides in _sides(columns)])


def _sides(columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for last in range(len(columns) if len(columns) > 2 else 1):
        others = np.delete(columns, last, axis=0)
        inner = list(terms_of(others))
        if len(others) == 2:
            inner += [-inner[0], 1 / inner[1]]
        yield from ((term, columns[last]) for term in inner)


def products_of(columns: np.ndarray) -> np.ndarray:
    """Each product of the columns and their inverses, 1 among them. Weighted sums of these make
    totals, shares, margins and discounts."""
    powers = [[1.0, x, 1 / x] if (x > 0).all() else [1.0, x] for x in columns]
    ones = np.ones(columns.shape[1])
    return np.array([np.prod(np.broadcast_arrays(ones, *one), axis=0) for one in product(*powers)])
