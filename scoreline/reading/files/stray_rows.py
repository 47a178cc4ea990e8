"""Rows below the header that are no cases: empty rows, the header again, totals and notes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.reading.cells.numbers import parse_numbers
from scoreline.reading.cells.spellings import Cells, tidy
from scoreline.reading.files.grid import Batch, joined, numbered, skipped_account, text_table
from scoreline.reading.files.layout import WORD, Layout, kind_of

# The proof that a row is a total: its figures are the sums, or the means, of other rows.

_COLUMNS = 6  # ample as proof, and each one is parsed an extra time
_GROUP = 50  # the most rows in a group that no earlier total sets apart
_TRIES = 50  # a label that fails so much oftener than it adds up is a name, such as "Total loss"
_SURE_DIGITS = 3  # so many digits agree by chance about once in a thousand tries


def _figures(cells: pa.Table, columns: Sequence[int]) -> np.ndarray:
    """By row, column and decimal mark (point or comma). 0 where there is no number."""
    parsed = [parse_numbers(Cells(cells[at])) for at in columns]
    values = np.array([[column.values(way) for way in column.ways] for column in parsed])
    return np.nan_to_num(values, posinf=0, neginf=0).transpose(2, 0, 1)


def _largest_columns(row: pa.Table, valued: Sequence[int]) -> list[int]:
    """Those with the row's largest figures, which are likelier to be sums than rates."""
    sizes = np.abs(_figures(row, valued)[0]).max(axis=1)
    return [valued[at] for at in np.argsort(-sizes, kind="stable")[:_COLUMNS]]


def _outweighs(rows: pa.Table, valued: Sequence[int]) -> bool:
    """Whether the last row could be a total of those above: a quick test that few cases pass."""
    values = _figures(rows, _largest_columns(rows[-1:], valued))
    own = np.abs(values[-1])
    large = ((own > 0) & (own >= 0.99 * np.abs(values[:-1].sum(axis=0)))).any(axis=1)
    return 2 * large.sum() >= own.any(axis=1).sum() > 0


class _Ledger:
    """Running sums of the cases. A tally is the sums, stacked on how many terms each has."""

    def __init__(self, columns: int) -> None:
        self._tally = np.zeros((2, columns, 2))
        self._starts = [self._tally]  # the tally at the first row, and at the latest totals
        self._latest = np.zeros((0, columns, 2))
        self._top: tuple[int, np.ndarray] | None = None
        self._sure: list[int] = []
        self._likely: list[int] = []

    def add(self, values: np.ndarray) -> None:
        self._tally = self._tally + _tallies(values).sum(axis=0)
        self._latest = np.concatenate([self._latest, values[-_GROUP:]])[-_GROUP:]

    def is_total(self, number: int, row: np.ndarray, called: bool) -> bool:
        """A row that is not `called` a total needs more digits to agree."""
        if called and not len(self._latest):
            self._top = number, row
            return False
        spans = self._tally - np.array(self._starts)
        if _adds_up(row, spans, 2 if called else 3, called) or (called and self._is_mean(row)):
            self._sure.append(number)
        elif called and _adds_up(row, _tallies(self._latest[::-1]).cumsum(axis=0), 1, called):
            self._likely.append(number)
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

    def close(self) -> list[int]:
        if self._top:  # some reports give their total first
            number, row = self._top
            if _adds_up(row, self._tally - _tallies(row[None]), 3, True):
                self._sure.append(number)
        # A row may equal the one above it, or the last few, by chance or as a copy. That is a
        # subtotal only in a file that surely has totals.
        return self._sure + self._likely if self._sure else []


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


# What a row is by its looks.

_TAIL = 20  # filled rows, among which the totals and notes at the foot are looked for
# A name only says which rows are worth adding up.
_TOTAL = (
    r"(?i)(^|[^a-z]|sub)(totals?|totale[sn]?|totaal|sum|suma|summe|gesamt|gesamtergebnis|"
    r"итого|всего|合计|合計|总计|합계)([^a-z]|$)|^(average|mean|promedio)$"
)
# Only rows that start like this are looked at one by one, so "#1001" must not match.
_SUSPECT = r"^\s*(#[#\s\pZ]|:?[-=]{3}|\x1a|$)"
_FOOTNOTE = re.compile(r"[*©`]|\(?\d+ (rows?|records?)\b|\D+:( |$)")

# What a row is. The last four are cases, unless their figures or their place say otherwise.
_CASE, _EMPTY, _HEADER, _NOTE, _TOTALLED, _CALLED_TOTAL, _CAPTIONED, _LARGE, _LONE = range(9)
_TO_ADD_UP = (_CALLED_TOTAL, _CAPTIONED, _LARGE)
_REASONS = {_EMPTY: "empty", _HEADER: "header", _NOTE: "note", _TOTALLED: "total"}


class RowFilter:
    """Drops such rows from a file's batches of text, and names them in `account`."""

    def __init__(
        self, layout: Layout, read: Callable[[], Iterable[pa.Table]], **facts: Any
    ) -> None:
        """`read` gives all rows below the header. A row that may be a total takes a second pass."""
        self._layout, self._read = layout, read
        header = None if layout.header_row is None else layout.header_row + 1
        self.account = dict(facts, header=header, columns=layout.width, first_row=layout.start + 1)
        self._valued = layout.valued
        self._totals: list[int] | None = None

    def batches(self, positions: list[int]) -> Iterator[Batch]:
        skipped: dict[str, list[int]] = defaultdict(list)
        for row, reason in self._layout.above.items():
            skipped[reason].append(row)
        for batch, kinds, foot in self._by_looks():
            doubtful = np.flatnonzero(np.isin(kinds, _TO_ADD_UP))
            if len(doubtful) and self._valued:
                if self._totals is None:
                    self._totals = self._proved_totals(batch.cells.slice(doubtful[0], 1))
                kinds[np.isin(batch.rows, self._totals)] = _TOTALLED
            _end_table(kinds[foot:])
            for kind, reason in _REASONS.items():
                skipped[reason] += batch.rows[kinds == kind].tolist()
            yield batch.only(positions).where(~np.isin(kinds, list(_REASONS)))
        self.account.update(skipped_account(skipped))

    def _proved_totals(self, example: pa.Table) -> list[int]:
        """The numbers of the rows that are totals. `example` is the first that may be one."""
        columns = _largest_columns(example, self._valued)
        ledger = _Ledger(len(columns))
        failures: Counter[str] = Counter()
        for batch, kinds, _ in self._by_looks():
            values, done = _figures(batch.cells, columns), 0
            tested = np.flatnonzero(np.isin(kinds, _TO_ADD_UP))
            labels = batch.leads().take(tested).to_pylist()
            for at, label in zip(tested.tolist(), labels, strict=True):
                if failures[label] < _TRIES:
                    ledger.add(values[done:at])
                    called = self._looks_like_total(batch.cells.slice(at, 1))
                    is_total = ledger.is_total(int(batch.rows[at]), values[at], called)
                    failures[label] = max(failures[label] + (-1 if is_total else 1), 0)
                    done = at + is_total
            ledger.add(values[done:])
        return ledger.close()

    def _by_looks(self) -> Iterator[tuple[Batch, np.ndarray, int]]:
        """Each batch, its rows' kinds, and the position at which the file's foot may start."""
        batches = numbered(self._read(), self._layout.start + 1)
        # The last rows wait for the next batch: only at the end is it known that they are last.
        waiting = next(batches, None) or Batch(
            text_table([], len(self._layout.headers)), np.arange(0)
        )
        for batch in batches:
            if cut := _tail(waiting)[:1].sum():
                yield (part := waiting.part(0, cut)), self._kinds(part), cut
            waiting = joined([waiting.part(cut), batch])
        kinds = self._kinds(waiting)
        yield waiting, kinds, self._mark_foot(waiting, kinds)

    def _kinds(self, batch: Batch) -> np.ndarray:
        lead = batch.leads()
        kinds = np.full(len(lead), _CASE, np.int8)
        if lead.null_count and self._layout.width > 1:
            kinds[lead.is_null().to_numpy()] = _EMPTY
        suspect = pc.equal(lead, next(filter(None, self._layout.headers), ""))
        if not pc.all(pc.ascii_is_decimal(lead)).as_py():
            marked = pc.match_substring_regex(lead, f"{_TOTAL}|{_SUSPECT}").fill_null(False)
            if pc.any(marked).as_py():
                kinds[marked.to_numpy()] = _CALLED_TOTAL
                suspect = pc.or_(suspect, pc.match_substring_regex(lead, _SUSPECT))
        if len(suspects := np.flatnonzero(suspect.fill_null(False))):
            kinds[suspects] = list(map(self._kind, _rows(batch.cells.take(suspects))))
        return kinds

    def _kind(self, row: list[str]) -> int:
        filled = [cell for cell in row if cell]
        if not filled:
            # With one column, an empty line between others is a case with a blank.
            return _EMPTY if self._layout.width > 1 else _CASE
        if row == self._layout.headers:
            return _HEADER
        if len(filled) > 1 and all(re.fullmatch(r":?[-=+]{3,}:?", cell) for cell in filled):
            return _EMPTY
        if len(filled) == 1 < self._layout.width and re.match(r"#[# ]\D", filled[0]):
            return _NOTE
        return _CALLED_TOTAL if any(re.search(_TOTAL, cell) for cell in filled) else _CASE

    def _looks_like_total(self, cells: pa.Table) -> bool:
        """Whether a row is called a total, and lacks some of the words that describe a case."""
        (row,) = _rows(cells)
        label = next((at for at, cell in enumerate(row) if re.search(_TOTAL, cell)), None)
        if label is None:
            return False
        words = [row[at] != row[label] and kind_of(row[at]) for at in self._layout.worded - {label}]
        return not (words and all(words)) or label in self._valued

    def _mark_foot(self, batch: Batch, kinds: np.ndarray) -> int:
        """Marks the rows below the last that is plainly a case, and says where they start."""
        tail = _tail(batch)
        rows = _rows(batch.cells.take(tail))
        kinds[tail[-1] + 1 if len(tail) else 0 :] = _EMPTY
        for at, row in zip(tail[::-1], rows[::-1], strict=True):
            kinds[at] = self._at_foot(row, rows) if any(row) else _EMPTY
            if kinds[at] == _CASE:
                above = batch.cells.take(tail[(tail <= at) & (kinds[tail] == _CASE)])
                if self._valued and _outweighs(above, self._valued):
                    kinds[at] = _LARGE
                return at
        return 0

    def _at_foot(self, row: list[str], tail: list[list[str]]) -> int:
        filled = [(at, cell) for at, cell in enumerate(row) if cell]
        column, text = filled[0]
        alone = len(filled) <= 1 + text.endswith(":") and len(filled) < self._layout.width
        first = min([*self._valued, *self._layout.worded], default=0)
        if self._valued and not alone and re.search(_TOTAL, text.rpartition(":")[0]):
            return _CAPTIONED
        is_label = sum(other[column] == text for other in tail) > 1
        if (kind := self._kind(row)) == _NOTE or not alone or column > first or is_label:
            return kind
        if _FOOTNOTE.match(text):
            return _NOTE
        if kind_of(text) == WORD and column in self._valued:
            return _NOTE if " " in text or text.isalpha() else _CASE
        return _LONE if kind_of(text) == WORD and " " in text else _CASE


def _end_table(foot: np.ndarray) -> None:
    """Under a closing total, "Total: Video" is a part of it, and a lone phrase is a note."""
    totalled = np.maximum.accumulate(foot == _TOTALLED)
    foot[totalled & (foot == _CAPTIONED)] = _TOTALLED
    foot[(totalled | np.maximum.accumulate(foot == _EMPTY)) & (foot == _LONE)] = _NOTE


def _tail(batch: Batch) -> np.ndarray:
    """The positions of the last filled rows."""
    return np.flatnonzero(batch.leads().is_valid())[-_TAIL:]


def _rows(cells: pa.Table) -> list[list[str]]:
    columns = [[tidy(text or "") for text in column.to_pylist()] for column in cells.columns]
    return [list(row) for row in zip(*columns, strict=True)]
