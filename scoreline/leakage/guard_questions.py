"""What the leak guard asks of the columns, and on which rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from scoreline.core.inputs import as_number
from scoreline.splitting.rows import Rows

FOLDS = 3
# The rows of each answer. A leak shows in a few hundred, so wide tables get fewer, to bound time.
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 200, 1500, 400_000
_MOST_CLASSES = 40
# Fewer cases of an answer than this prove nothing.
_FEWEST_CASES = 3
# To know an answer that under this share of the rows have may be no more than a fact of nature.
MATERIAL = 0.1

Kind = Literal["either", "class", "size"]
Asked = tuple[Kind, tuple[str, str], float]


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
    commonest = np.argsort(-np.bincount(rows.y.astype(int)), kind="stable")[:_MOST_CLASSES]
    return [("class", (f"not {classes[k]}", classes[k]), k) for k in commonest]


def _independent(rows: Rows, random: np.random.Generator) -> np.ndarray:
    """Where a person's rows mostly share their outcome, they are one piece of evidence."""
    if rows.groups is not None:
        # Not her first row of each outcome: that of the rarer is then later, and any column that
        # grows with time would seem to tell it.
        pairs = pd.DataFrame({"group": rows.groups, "y": rows.y}).take(
            random.permutation(len(rows))
        )
        chosen = np.sort(pairs.drop_duplicates().index)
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
