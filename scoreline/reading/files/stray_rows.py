"""Rows below the header that are no cases: empty rows, the header again, totals and notes."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.reading.cells.spellings import tidy
from scoreline.reading.files import totals
from scoreline.reading.files.grid import Batch, joined
from scoreline.reading.files.layout import Layout
from scoreline.reading.files.row_kinds import WORD, kind_of
from scoreline.reading.files.skipped import Skipped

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

    def __init__(self, layout: Layout, account: dict[str, Any]) -> None:
        self._layout, self._account = layout, account
        self._valued = sorted(layout.valued)
        self._totals: set[int] | None = None

    def __call__(self, read: Callable[[], Iterator[Batch]]) -> Iterator[Batch]:
        """`read` gives all rows below the header. A row that may be a total takes a second pass."""
        skipped = Skipped()
        for row, reason in self._layout.above.items():
            skipped.add(reason, [row])
        for batch, kinds, foot in self._by_looks(read()):
            doubtful = np.flatnonzero(np.isin(kinds, _TO_ADD_UP))
            if len(doubtful) and self._valued:
                proved = self._proved(read, batch.cells[doubtful[0] : doubtful[0] + 1])
                kinds[[at for at in doubtful if batch.rows[at] in proved]] = _TOTALLED
            _end_table(kinds[foot:])
            for kind, reason in _REASONS.items():
                skipped.add(reason, batch.rows[kinds == kind].tolist())
            yield batch.where(~np.isin(kinds, list(_REASONS)))
        self._account.update(skipped.account())

    def _proved(self, read: Callable[[], Iterator[Batch]], example: pa.Table) -> set[int]:
        if self._totals is None:
            marked = (
                (batch, np.isin(kinds, _TO_ADD_UP)) for batch, kinds, _ in self._by_looks(read())
            )
            columns = totals.telling_columns(example, self._valued)
            self._totals = totals.proved_totals(marked, columns, self._looks_like_total)
        return self._totals

    def _by_looks(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, np.ndarray, int]]:
        """Each batch, its rows' kinds, and the position at which the file's foot may start."""
        # The last rows wait for the next batch: only at the end is it known that they are last.
        waiting = next(batches)
        for batch in batches:
            cut = _tail(waiting)[:1].sum()
            if cut:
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
        return not (words and all(words)) or label in self._layout.valued

    def _mark_foot(self, batch: Batch, kinds: np.ndarray) -> int:
        """Marks the rows below the last that is plainly a case, and says where they start."""
        tail = _tail(batch)
        rows = _rows(batch.cells.take(tail))
        kinds[tail[-1] + 1 if len(tail) else 0 :] = _EMPTY
        for at, row in zip(tail[::-1], rows[::-1], strict=True):
            kinds[at] = self._at_foot(row, rows) if any(row) else _EMPTY
            if kinds[at] == _CASE:
                above = batch.cells.take(tail[(tail <= at) & (kinds[tail] == _CASE)])
                if self._valued and totals.outweighs(above, self._valued):
                    kinds[at] = _LARGE
                return at
        return 0

    def _at_foot(self, row: list[str], tail: list[list[str]]) -> int:
        filled = [(at, cell) for at, cell in enumerate(row) if cell]
        column, text = filled[0]
        alone = len(filled) <= 1 + text.endswith(":") and len(filled) < self._layout.width
        first = min(self._layout.valued | self._layout.worded, default=0)
        if self._valued and not alone and re.search(_TOTAL, text.rpartition(":")[0]):
            return _CAPTIONED
        is_label = sum(other[column] == text for other in tail) > 1
        if (kind := self._kind(row)) == _NOTE or not alone or column > first or is_label:
            return kind
        if _FOOTNOTE.match(text):
            return _NOTE
        if kind_of(text) == WORD and column in self._layout.valued:
            return _NOTE if " " in text or text.isalpha() else _CASE
        return _LONE if kind_of(text) == WORD and " " in text else _CASE


def _end_table(foot: np.ndarray) -> None:
    """Under a closing total, "Total: Video" is a part of it, and a lone phrase is a note."""
    totalled = np.maximum.accumulate(foot == _TOTALLED)
    foot[totalled & (foot == _CAPTIONED)] = _TOTALLED
    foot[(totalled | np.maximum.accumulate(foot == _EMPTY)) & (foot == _LONE)] = _NOTE


def _tail(batch: Batch) -> np.ndarray:
    """The positions of the last filled rows."""
    start = max(len(batch.rows) - _TAIL, 0)
    if batch.part(start).leads().null_count:
        return np.flatnonzero(batch.leads().is_valid())[-_TAIL:]
    return np.arange(start, len(batch.rows))


def _rows(cells: pa.Table) -> list[list[str]]:
    columns = [[tidy(text or "") for text in column.to_pylist()] for column in cells.columns]
    return [list(row) for row in zip(*columns, strict=True)]
