"""The proof that a row is a total: its figures are the sums, or the means, of other rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from scoreline.reading.cells.numbers import parse_numbers
from scoreline.reading.cells.spellings import Cells
from scoreline.reading.files.grid import Batch

_COLUMNS = 6  # ample as proof, and each one is parsed an extra time
_GROUP = 50  # the most rows in a group that no earlier total sets apart
_TRIES = 50  # a label that fails so often in a row is a name, such as "Total loss"
_SURE_DIGITS = 3  # so many digits agree by chance about once in a thousand tries


def figures(cells: pa.Table, columns: Sequence[int]) -> np.ndarray:
    """By row, column and decimal mark (point or comma). 0 where there is no number."""
    parsed = [parse_numbers(Cells(cells[at])) for at in columns]
    values = np.array([[column.values(way) for way in column.ways] for column in parsed])
    return np.nan_to_num(values, posinf=0, neginf=0).transpose(2, 0, 1)


def telling_columns(row: pa.Table, valued: Sequence[int]) -> list[int]:
    """Those with the row's largest figures, which are likelier to be sums than rates."""
    sizes = np.abs(figures(row, valued)[0]).max(axis=1)
    return [valued[at] for at in np.argsort(-sizes, kind="stable")[:_COLUMNS]]


def outweighs(rows: pa.Table, valued: Sequence[int]) -> bool:
    """Whether the last row could be a total of those above: a quick test that few cases pass."""
    values = figures(rows, telling_columns(rows[-1:], valued))
    own = np.abs(values[-1])
    large = ((own > 0) & (own >= 0.99 * np.abs(values[:-1].sum(axis=0)))).any(axis=1)
    return 2 * large.sum() >= own.any(axis=1).sum() > 0


def proved_totals(
    batches: Iterable[tuple[Batch, np.ndarray]],
    columns: Sequence[int],
    looks_like_one: Callable[[pa.Table], bool],
) -> set[int]:
    """The numbers of the rows that are totals, among those under each batch's mask.

    A row that does not look like a total needs more digits to agree.
    """
    ledger = _Ledger(len(columns))
    failures: Counter[str] = Counter()
    for batch, tested in batches:
        values, done = figures(batch.cells, columns), 0
        labels = batch.leads().filter(tested).to_pylist()
        for at, label in zip(np.flatnonzero(tested).tolist(), labels, strict=True):
            if failures[label] < _TRIES:
                ledger.add(values[done:at])
                called = looks_like_one(batch.cells[at : at + 1])
                is_total = ledger.is_total(int(batch.rows[at]), values[at], called)
                failures[label] = 0 if is_total else failures[label] + 1
                done = at + is_total
        ledger.add(values[done:])
    return ledger.close()


class _Ledger:
    """Running sums of the cases. A tally is the sums, stacked on how many terms each has."""

    def __init__(self, columns: int) -> None:
        self._tally = np.zeros((2, columns, 2))
        self._starts = [self._tally]  # the tally at the first row, and at the latest totals
        self._latest = np.zeros((0, columns, 2))
        self._top: tuple[int, np.ndarray] | None = None
        self._sure: set[int] = set()
        self._likely: set[int] = set()

    def add(self, values: np.ndarray) -> None:
        self._tally = self._tally + _tallies(values).sum(axis=0)
        self._latest = np.concatenate([self._latest, values[-_GROUP:]])[-_GROUP:]

    def is_total(self, number: int, row: np.ndarray, called: bool) -> bool:
        if called and not len(self._latest):
            self._top = number, row
            return False
        spans = self._tally - np.array(self._starts)
        if _adds_up(row, spans, 2 if called else 3, called) or (called and self._is_mean(row)):
            self._sure.add(number)
        elif called and _adds_up(row, _tallies(self._latest[::-1]).cumsum(axis=0), 1, called):
            self._likely.add(number)
        else:
            return False
        self._starts = [self._starts[0], *self._starts[1:][-_GROUP:], self._tally]
        return True

    def _is_mean(self, row: np.ndarray) -> bool:
        """Of all cases so far. A copy of a case may be their mean only because nothing varies."""
        last, digits = np.vectorize(_precision)(row)
        near = _is_near_mean(row, self._tally[0], self._tally[1], last)
        sure = near & (digits > _SURE_DIGITS) & (row != self._latest).all(axis=0)
        return bool(sure.any() and (near.any(axis=1) | ~row.any(axis=1)).all())

    def close(self) -> set[int]:
        if self._top:  # some reports give their total first
            number, row = self._top
            if _adds_up(row, self._tally - _tallies(row[None]), 3, True):
                self._sure.add(number)
        # A row may equal the one above it, or the last few, by chance or as a copy. That is a
        # subtotal only in a file that surely has totals.
        return self._sure | self._likely if self._sure else set()


def _tallies(values: np.ndarray) -> np.ndarray:
    return np.stack([values, values != 0], axis=1)


def _adds_up(row: np.ndarray, tallies: np.ndarray, fewest: int, called: bool) -> bool:
    """Whether one of these tallies, of at least `fewest` terms, gives the row's figures."""
    sums, terms = tallies[:, 0], tallies[:, 1]
    last, digits = np.vectorize(_precision)(row)
    # Each term may have been rounded as the total is shown, and small figures must be exact.
    slack = np.maximum(last / 2 * (last < 1), np.minimum(last * np.sqrt(terms), 1e-3 * abs(row)))
    counted = (row != 0) & (terms >= fewest)
    summed = counted & (abs(sums - row) <= slack)
    averaged = counted & _is_near_mean(row, sums, terms, last) & (last < 1)
    agreeing = (summed | averaged).any(axis=2).sum(axis=1)
    sure_digits = (summed * digits).max(axis=2).sum(axis=1)
    most = 2 * agreeing > row.any(axis=1).sum()
    if fewest == 1:
        return bool(most.any())
    if called:
        return bool(((most & (sure_digits > 0)) | (sure_digits > _SURE_DIGITS)).any())
    return bool((most & (sure_digits >= _SURE_DIGITS)).any())


def _is_near_mean(
    row: np.ndarray, sums: np.ndarray, terms: np.ndarray, last: np.ndarray
) -> np.ndarray:
    return abs(sums / np.maximum(terms, 1) - row) <= last / 2


def _precision(figure: float) -> tuple[float, int]:
    """The worth of a figure's last decimal, and its digits without the zeros at either end."""
    written = np.format_float_positional(abs(figure), 10, fractional=False)
    whole, _, decimals = written.partition(".")
    return 10.0 ** -len(decimals.rstrip("0")), len((whole + decimals).strip("0"))
