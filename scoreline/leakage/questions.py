"""What the leak guard asks of the columns, on which rows, and of which pairs and triples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd

from scoreline.core.inputs import as_number
from scoreline.splitting.rows import Rows

FOLDS = 3
# The rows of each answer. A leak shows in a few hundred, so wide tables get fewer, to bound time.
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 200, 1500, 400_000
MOST_CLASSES = 40
# Fewer cases of an answer than this prove nothing.
_FEWEST_CASES = 3
# To know an answer that under this share of the rows have may be no more than a fact of nature.
MATERIAL = 0.1

Kind = Literal["either", "class", "size"]
Asked = tuple[Kind, tuple[str, str], float]
# Amounts that differ by less than this share of their size are equal but for rounding.
_ROUNDING = 1e-12
# Every pair is tried on this many rows of each answer, of which a few may be exceptions.
_ROWS, _EXCEPTIONS = 48, 2
# The best sets that each way of looking puts forward.
_KEPT = 2
# The columns that tell most alone are tried together, for rules such as "this and that".
_STRONGEST = 4

Columns = tuple[int, ...]


@dataclass(frozen=True)
class Question:
    """Which of two outcomes it is, whether it is one class of many, or how large a number is."""

    kind: Kind
    # The words for the answers no and yes.
    answers: tuple[str, str]
    y: np.ndarray
    # How many of the study's rows each of these stands for.
    weight: np.ndarray
    fold: np.ndarray
    # Columns by rows. Labels are codes that all columns share, so equal labels stay equal.
    values: np.ndarray
    is_label: np.ndarray

    @cached_property
    def rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))

    def cell_means(self, cells: np.ndarray) -> np.ndarray:
        """The mean answer in each row's cell, from the other folds. `cells` count from 0."""
        places, size = cells * FOLDS + self.fold, cells.max() + 1
        totals, sums = (
            np.bincount(places, weight, size * FOLDS).reshape(size, FOLDS)
            for weight in (self.weight, self.weight * self.y)
        )
        totals, sums = (part.sum(axis=1, keepdims=True) - part for part in (totals, sums))
        means = np.full(totals.shape, self.rate)
        return np.divide(sums, totals, out=means, where=totals > 1e-9).ravel()[places]

    @cached_property
    def numbers(self) -> np.ndarray:
        """`values`, with each label as its mean answer, so that it has an order."""
        numbers = self.values.copy()
        for column in np.flatnonzero(self.is_label):
            numbers[column] = self.cell_means(label_cells(self.values[column]))
        return numbers


def label_cells(codes: np.ndarray) -> np.ndarray:
    """Labels that are too rare to learn from share a cell, which is not that of blanks."""
    _, cells, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return np.where((sizes[cells] < _FEWEST_CASES) & ~np.isnan(codes), len(sizes), cells)


def questions_of(
    rows: Rows, columns: pd.DataFrame, special: Mapping[str, Sequence[float]]
) -> Iterator[Question]:
    """`columns` holds the same rows as `rows`."""
    random = np.random.default_rng(0)
    order = random.permutation(_independent(rows, random))
    y, asked = rows.y[order], _asked(rows)
    most = int(np.clip(_CELLS // (len(asked) * columns.shape[1]), _FEWEST_ROWS, _MOST_ROWS))
    samples = []
    for kind, answers, value in asked:
        sides = [order[y != value]] + [order[y == value]] * (kind != "size")
        if min(map(len, sides)) >= _FEWEST_CASES:
            taken = np.concatenate([side[:most] for side in sides])
            weight = np.concatenate([np.full(len(s[:most]), len(s) / len(s[:most])) for s in sides])
            samples.append((kind, answers, value, taken, weight))
    if not samples:
        return
    used = np.unique(np.concatenate([sample[3] for sample in samples]))
    values, is_label = _as_numbers(columns.iloc[used])
    for kind, answers, value, taken, weight in samples:
        own, truth = values[:, used.searchsorted(taken)], rows.y[taken].astype(float)
        if kind == "size":
            for column, name in zip(own, columns, strict=True):
                column[np.isin(column, special.get(str(name), []))] = np.nan
        else:
            truth = (truth == value).astype(float)
        yield Question(kind, answers, truth, weight, _folds(rows, taken), own, is_label)


def _asked(rows: Rows) -> list[Asked]:
    """Each question with the outcome that means yes. Size is asked of the others."""
    classes = [f'"{name}"' for name in rows.task.classes]
    if rows.task.name == "binary":
        return [("either", (classes[0], classes[1]), 1)]
    if rows.task.name == "regression":
        # A few zeros, as where nothing was ordered, have a plain cause and flatter no figure.
        is_often_zero = (rows.y == 0).mean() >= MATERIAL
        zero_or_not: Asked = ("either", ("not zero", "zero"), 0)
        return [zero_or_not, ("size", ("", ""), 0)] if is_often_zero else [("size", ("", ""), 0)]
    commonest = np.argsort(-np.bincount(rows.y.astype(int)), kind="stable")[:MOST_CLASSES]
    return [("class", (f"not {classes[k]}", classes[k]), k) for k in commonest]


def _independent(rows: Rows, random: np.random.Generator) -> np.ndarray:
    """Where a person's rows mostly share their outcome, they are one piece of evidence."""
    if rows.groups is not None:
        # Not her first row of each outcome: that of the rarer is then later, and any column that
        # grows with time would seem to tell it.
        pairs = pd.DataFrame({"group": rows.groups, "y": rows.y})
        chosen = np.sort(pairs.take(random.permutation(len(rows))).drop_duplicates().index)
        if len(chosen) <= 1.5 * len(pd.unique(rows.groups)):
            return chosen
    return np.arange(len(rows))


def _folds(rows: Rows, taken: np.ndarray) -> np.ndarray:
    """Dealt in turn, so each answer is in every fold. A person's rows stay together."""
    owners = pd.factorize(taken if rows.groups is None else rows.groups[taken])[0]
    return (owners if owners.max() >= FOLDS else np.arange(len(taken))) % FOLDS


def _as_numbers(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    values, codes = np.empty(frame.shape[::-1]), dict[str, int]()
    is_label = np.array([dtype.kind not in "fiubM" for dtype in frame.dtypes])
    for place, (_, column) in enumerate(frame.items()):
        if is_label[place]:
            found, labels = pd.factorize(column)
            shared = [codes.setdefault(label, len(codes) + 1) for label in labels]
            values[place] = np.array([*shared, np.nan])[found]
        else:
            values[place] = as_number(column)
    values[np.isinf(values)] = np.nan
    return values, is_label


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
        yield from ((term, columns[last]) for term in _either_way(others))


def _either_way(columns: np.ndarray) -> np.ndarray:
    """The terms of one column or of two, with the difference and the ratio turned round too."""
    terms = terms_of(columns)
    return terms if len(columns) == 1 else np.array([*terms, -terms[0], 1 / terms[1]])


def products_of(columns: np.ndarray) -> np.ndarray:
    """Each product of the columns and their inverses, 1 among them. Weighted sums of these make
    totals, shares, margins and discounts."""
    powers = [[1.0, x, 1 / x] if (x > 0).all() else [1.0, x] for x in columns]
    ones = np.ones(columns.shape[1])
    return np.array([np.prod(np.broadcast_arrays(ones, *one), axis=0) for one in product(*powers)])


class Shortlist:
    """Which pairs and triples of columns are worth a model. Nothing here is a verdict.

    `columns` are those to choose from, the most telling first.
    """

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
                terms = _either_way(self._few[list(pair)])[:, None]
                apart = [_apart(join(terms, self._few)) for join in OPERATIONS]
                scores[place] = np.max(apart, (0, 1))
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
        left = self._x - np.outer(self._x @ known, known)
        return _LinearFits(left, self._y - known * (self._y @ known))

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
