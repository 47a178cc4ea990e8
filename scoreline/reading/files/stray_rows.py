"""Rows among or below the data that are no cases: empty rows, totals, notes, the header again."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.reading.cells.numbers import parse_number, parse_numbers
from scoreline.reading.cells.spellings import Cells, tidy
from scoreline.reading.files.grid import Batch, joined
from scoreline.reading.files.layout import Layout
from scoreline.reading.files.row_kinds import WORD, kind_of

_TAIL = 40
_TOTAL = (
    "totals?|totale[sn]?|totaal|sum|suma|summe|gesamt|gesamtergebnis|итого|всего|"
    "合计|合計|总计|합계"
)
_SURELY_TOTAL = re.compile(
    rf"(grand |sub-? ?|gran )({_TOTAL})\b.*|({_TOTAL})( general| geral| général)?:.*|total general",
    re.IGNORECASE,
)
_MAYBE_TOTAL = re.compile(rf"({_TOTAL})\b.*|.* total|average|mean|promedio", re.IGNORECASE)
_NOTE = re.compile(r"^[(*`©]|^\D+: |^\d+ (rows?|records?)\b")
# Only rows that start like this are looked at one by one, so "Consumer" and "#1001" must not match.
_SUSPECT = (
    rf"(?i)(^|[^a-z]|sub)({_TOTAL})([^a-z]|$)|^(average|mean|promedio)$"
    r"|^\s*(#[#\s\pZ]|:?[-=]{3}|\x1a|$)"
)


class RowFilter:
    """Drops such rows from a stream of text batches, and counts them in `account`."""

    def __init__(self, layout: Layout, labels: Collection[str], account: dict[str, Any]) -> None:
        self._layout, self._account = layout, account
        self._skipped: Counter[str] = Counter(layout.skipped)
        self._labels = {label for label in labels if label}
        self._cases = 0

    def __call__(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        # The last rows wait for the next batch: only at the end is it known that they are last.
        waiting = next(batches)
        for batch in batches:
            cut = max(len(waiting.rows) - _TAIL, 0)
            if cut:
                yield self._without_strays(waiting.part(0, cut))
            waiting = joined([waiting.part(cut), batch])
        yield self._without_sum(self._without_strays(self._without_foot(waiting)))
        self._account["skipped"] = dict(sorted((+self._skipped).items()))

    def _without_strays(self, batch: Batch) -> Batch:
        columns = batch.cells.columns
        lead = pc.coalesce(*columns) if columns[0].null_count else columns[0]
        name = next(filter(None, self._layout.headers), "")
        suspect = pc.equal(lead, name)
        if not pc.all(pc.ascii_is_decimal(lead)).as_py():
            suspect = pc.or_(suspect, pc.match_substring_regex(lead, _SUSPECT))
        suspects = np.flatnonzero(suspect.fill_null(True))
        keep = np.ones(len(batch.rows), bool)
        rows = _rows(batch.cells.take(suspects)) if len(suspects) else []
        self._note_labels(rows)
        for position, row in zip(suspects, rows, strict=True):
            if reason := self._stray(row):
                self._skipped[reason] += 1
                keep[position] = False
        self._cases += int(keep.sum())
        return batch if keep.all() else Batch(batch.cells.filter(keep), batch.rows[keep])

    def _stray(self, row: list[str]) -> str | None:
        filled = [cell for cell in row if cell]
        if not filled:
            # With one column, an empty line between others is a case with a blank.
            return "empty" if self._layout.width > 1 else None
        if row == self._layout.headers:
            return "header"
        if all(re.fullmatch(r":?[-=+]{3,}:?", cell) for cell in filled) and len(filled) > 1:
            return "rule"
        if len(filled) == 1 < self._layout.width and re.match(r"#[# ]\D", filled[0]):
            return "note"
        return "total" if self._is_total(row, last=False) else None

    def _is_total(self, row: list[str], last: bool) -> bool:
        """A case may be called Total too, but then its other cells are filled like any case's."""
        column, label = _first_filled(row)
        if self._is_label(column, label):
            return False
        if _SURELY_TOTAL.fullmatch(label):
            return True
        worded, valued = self._layout.worded - {column}, self._layout.valued - {column}
        if not _MAYBE_TOTAL.fullmatch(label) or not (worded or valued):
            return False
        if column in self._layout.valued:
            return True
        gaps = {at for at in worded | valued if not kind_of(row[at])}
        if last and re.fullmatch(_TOTAL, label, re.IGNORECASE):
            return not worded or bool(gaps & worded)
        return bool(worded) and worded <= gaps and len(gaps) > 1

    def _is_label(self, column: int, text: str) -> bool:
        return text in self._labels and column not in self._layout.valued

    def _note_labels(self, rows: list[list[str]]) -> None:
        """A label such as "Total loss" that heads one full row heads cases wherever it stands."""
        for row in filter(any, rows):
            column, label = _first_filled(row)
            worded = self._layout.worded
            full = column in worded and len(worded) > 1 and all(kind_of(row[at]) for at in worded)
            if full and _MAYBE_TOTAL.fullmatch(label) and not _SURELY_TOTAL.fullmatch(label):
                self._labels.add(label)

    def _without_foot(self, batch: Batch) -> Batch:
        size = len(batch.rows)
        tail = _rows(batch.cells[max(size - _TAIL, 0) :])
        while tail and (reason := self._foot(tail, batch.part(0, size - 1))):
            self._skipped[reason] += 1
            tail.pop()
            size -= 1
        return batch.part(0, size)

    def _foot(self, tail: list[list[str]], above: Batch) -> str | None:
        row = tail[-1]
        if not any(row):
            return "empty"
        column, text = _first_filled(row)
        reason = None if self._is_label(column, text) else self._total_or_note(tail, above)
        return None if reason and pc.any(pc.equal(above.cells[column], text)).as_py() else reason

    def _total_or_note(self, tail: list[list[str]], above: Batch) -> str | None:
        row = tail[-1]
        if self._is_total(row, last=self._cases + len(above.rows) > 1):
            return "total"
        column, text = _first_filled(row)
        filled = sum(map(bool, row))
        if filled >= self._layout.width or kind_of(text) != WORD:
            return None
        is_note = self._is_note(column, text, tail[:-1]) if filled == 1 else text.endswith(":")
        return "note" if is_note and filled <= 2 else None

    def _is_note(self, column: int, text: str, above: list[list[str]]) -> bool:
        """One cell alone in a last row may also be a case of which only the name is known."""
        first = min(self._layout.valued | self._layout.worded, default=0)
        if _NOTE.search(text) or (column in self._layout.valued and column <= first):
            return True
        words = max((len(row[column].split()) for row in above), default=0)
        apart = any(not any(row) or self._is_total(row, last=True) for row in above[-3:])
        return column <= first and (apart or len(text.split()) > max(3, words + 1))

    def _without_sum(self, batch: Batch) -> Batch:
        """A last row with no label, or an unclear one, whose numbers are their columns' sums."""
        size = len(batch.rows)
        if size != self._cases or size < 4:
            return batch
        (row,) = _rows(batch.cells[size - 1 :])
        filled = [at for at, cell in enumerate(row) if cell]
        if filled and _MAYBE_TOTAL.fullmatch(row[filled[0]]):
            filled = filled[1:]
        elif 0 in filled or sum(len(row[at]) for at in filled) < 4:  # a small sum may be chance
            return batch
        if not filled or not all(_adds_up(batch.cells[at][: size - 1], row[at]) for at in filled):
            return batch
        self._skipped["total"] += 1
        return batch.part(0, size - 1)


def _first_filled(row: list[str]) -> tuple[int, str]:
    return next((at, cell) for at, cell in enumerate(row) if cell)


def _adds_up(column: pa.ChunkedArray, text: str) -> bool:
    total = parse_number(text)
    if total is None:
        return False
    parsed = parse_numbers(Cells(column))
    return any(
        np.count_nonzero(np.nan_to_num(values)) > 2
        and math.isclose(np.nansum(values), figure, rel_tol=1e-5)
        for values, figure in zip(map(parsed.values, parsed.ways), total[:2], strict=True)
    )


def _rows(cells: pa.Table) -> list[list[str]]:
    columns = [[tidy(text or "") for text in column.to_pylist()] for column in cells.columns]
    return [list(row) for row in zip(*columns, strict=True)]
