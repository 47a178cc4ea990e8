"""Which pairs and triples of columns are worth a model. Nothing here is a verdict."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from scoreline.leakage.guard_questions import Question

# Simple arithmetic between two or three columns.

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


# Which pairs and triples of columns are worth a model. Nothing here is a verdict.

Columns = tuple[int, ...]

# Every pair is tried on this many rows of each answer, of which a few may be exceptions.
_ROWS, _EXCEPTIONS = 48, 2
# The best sets that each way of looking puts forward.
_KEPT = 2
# The columns that tell most alone are tried together, for rules such as "this and that".
_STRONGEST = 4


class Shortlist:
    """`columns` are those to choose from, the most telling first."""

    def __init__(self, question: Question, columns: list[int]) -> None:
        self._question, self._columns = question, np.array(columns)
        numbers, y = question.numbers[columns], question.y
        self._fits = [_LinearFits(numbers, y)]
        if question.kind == "size":
            # Products and ratios are sums of logarithms.
            self._fits.append(_LinearFits(_logarithm(numbers), _logarithm(y)))
        else:
            sides = [np.resize(np.flatnonzero(y == answer), _ROWS) for answer in (0, 1)]
            self._few = question.values[columns][:, np.concatenate(sides)]
        found = [pair for fits in self._fits for pair in fits.best_pairs()]
        self._pairs = list(dict.fromkeys([*found, *self._arithmetic_pairs()]))

    def of_size(self, size: int) -> list[Columns]:
        found = self._pairs if size == 2 else list(self._triples())
        strongest = combinations(range(min(_STRONGEST, len(self._columns))), size)
        named = (sorted({*self._columns[list(one)].tolist()}) for one in [*found, *strongest])
        return list(dict.fromkeys(tuple(one) for one in named if len(one) == size))

    def _arithmetic_pairs(self) -> Iterator[Columns]:
        if self._question.kind == "size":
            return
        count, few = len(self._columns), self._few
        for join in (*OPERATIONS, np.equal):
            scores = np.zeros((count, count))
            for first in range(count - 1):
                scores[first, first + 1 :] = _apart(join(few[first], few[first + 1 :]))
            yield from _best_cells(scores)

    def _triples(self) -> Iterator[Columns]:
        for fits in self._fits:
            yield from ((0, *pair) for pair in fits.given(0).best_pairs())
            yield from ((*pair, fits.best_third(pair)) for pair in self._pairs[: 2 * _KEPT])
        if self._question.kind != "size":
            scores = np.zeros((len(self._pairs), len(self._columns)))
            for place, pair in enumerate(self._pairs):
                terms = terms_of(self._few[list(pair)])
                terms = np.array([*terms, -terms[0], 1 / terms[1]])[:, None]
                scores[place] = np.max(
                    [_apart(join(terms, self._few)) for join in OPERATIONS], (0, 1)
                )
                scores[place, list(pair)] = 0
            yield from ((*self._pairs[place], third) for place, third in _best_cells(scores, 4))


def _apart(terms: np.ndarray) -> np.ndarray:
    """For each term, the most rows of one answer that lie outside the other answer's range."""
    terms = terms.astype(np.float32)
    terms[np.isnan(terms)] = np.inf
    no, yes = np.sort(terms[..., :_ROWS]), np.sort(terms[..., _ROWS:])
    outside = [
        ((own < other[..., [_EXCEPTIONS]]) | (own > other[..., [-1 - _EXCEPTIONS]])).sum(axis=-1)
        for own, other in ((no, yes), (yes, no))
    ]
    return np.maximum(*outside) + np.minimum(*outside) / _ROWS


def _best_cells(scores: np.ndarray, count: int = _KEPT) -> list[Columns]:
    best = np.argsort(-scores, axis=None, kind="stable")[:count]
    return [divmod(int(place), scores.shape[1]) for place in best]


def _logarithm(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(np.where(values == 0, np.nan, values)))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-7)


class _LinearFits:
    """The share of `y` that least squares explains, for all pairs at once."""

    def __init__(self, columns: np.ndarray, y: np.ndarray) -> None:
        both = np.vstack([columns, y])
        known = np.isfinite(both)
        both = np.where(known, both, 0)
        means = both.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        both = _unit(np.where(known, both - means, 0))
        self._x, self._y = both[:-1], both[-1]

    def given(self, column: int) -> "_LinearFits":
        """For what that column leaves unexplained."""
        known = self._x[column]
        return _LinearFits(
            self._x - np.outer(self._x @ known, known), self._y - known * (self._y @ known)
        )

    def best_pairs(self) -> list[Columns]:
        own, shared = self._x @ self._y, self._x @ self._x.T
        explained = own**2 + own[:, None] ** 2 - 2 * np.outer(own, own) * shared
        return _best_cells(np.triu(explained / np.maximum(1 - shared**2, 1e-9), 1))

    def best_third(self, pair: Columns) -> int:
        a, b = self._x[list(pair)]
        basis = np.linalg.qr(np.array([a, b, _unit(a * b - np.mean(a * b))]).T)[0]
        shared = self._x @ basis
        gain = (self._x @ self._y - shared @ (self._y @ basis)) ** 2
        return int(np.argmax(gain / np.maximum(1 - (shared**2).sum(axis=1), 1e-9)))
