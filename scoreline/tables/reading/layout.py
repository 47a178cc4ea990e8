"""Where the table starts among a file's first rows: titles, header, units, then data."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from scoreline.core.errors import UserError
from scoreline.core.names import category_key, column_key
from scoreline.core.schema import Source
from scoreline.tables.reading import blanks, units
from scoreline.tables.reading.cells import tidy
from scoreline.tables.reading.dates import parse_date
from scoreline.tables.reading.numbers import parse_number

HEAD_ROWS = 120
_COLUMNS_SEEN = 60
_WORD = "word"
_UNIT = re.compile(r"[(\[].*[)\]]|in \S+|[%#]|[a-z]|[dmy/.-]{6,}|text|date|number|count", re.I)


@dataclass(frozen=True)
class Layout:
    headers: list[str]
    header_row: int | None  # counted from 0, as is `start`
    start: int
    width: int  # up to the last column that holds anything
    valued: frozenset[int]  # the columns of numbers or dates
    worded: frozenset[int]  # those that nearly always hold words
    skipped: dict[str, int]

    def account(self) -> dict[str, Any]:
        row = None if self.header_row is None else self.header_row + 1
        return {"header": row, "columns": self.width, "skipped": dict(self.skipped)}


def kind_of(text: str) -> str:
    """ "" for a blank, "word", "date", or "number" with any unit but money."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return "number"
    if category_key(text) in blanks.unknown_keys():
        return ""
    if number := parse_number(text):
        return "number" + (
            number.unit if number.unit.isalpha() and not units.currency(number.unit.upper()) else ""
        )
    return "date" if any(parse_date(text)) else _WORD


class _Head:
    def __init__(self, rows: list[list[str]]) -> None:
        self.size = max(map(len, rows))
        self.rows = [[tidy(cell) for cell in row] + [""] * (self.size - len(row)) for row in rows]
        self.filled = [sum(map(bool, row)) for row in self.rows]
        most = max(self.filled)
        # An index column has no header, so a row may be wide with its first cell empty.
        self.wide = [
            at
            for at, count in enumerate(self.filled)
            if 2 * count > most or (count and count == most - 1 and not self.rows[at][0])
        ]
        self.kinds = [[kind_of(cell) for cell in row[:_COLUMNS_SEEN]] for row in self.rows]
        below = [at for at in range(self.wide[0] + 1, len(rows)) if self.filled[at]]
        self.body = [at for at in below if at in self.wide or self.has_values(at)] or below
        self.valued = self._valued(self.body[len(self.body) // 4 :])

    def _valued(self, body: list[int]) -> dict[int, str]:
        valued = {}
        for column in range(min(self.size, _COLUMNS_SEEN)):
            counts = Counter(self.kinds[at][column] for at in body)
            words, _ = counts.pop(_WORD, 0), counts.pop("", 0)
            if counts and counts.total() >= words:
                valued[column] = counts.most_common(1)[0][0]
        return valued

    def has_values(self, at: int) -> bool:
        return any(kind not in ("", _WORD) for kind in self.kinds[at])

    def odd(self, at: int) -> int:
        """How many of a row's cells are not of their column's kind."""
        return sum(self.kinds[at][c] not in ("", kind) for c, kind in self.valued.items())

    def recurring(self, at: int) -> int:
        """How many of a row's words come again in their column, as labels do and names do not."""
        row = self.rows[at]
        others = [other for other in self.rows[at + 1 :] if other != row or not self.valued]
        words = [c for c, kind in enumerate(self.kinds[at]) if kind == _WORD]
        return sum(any(other[c] == row[c] for other in others) for c in words)

    def is_header(self, at: int) -> bool:
        if not self.valued:
            mostly_values = 2 * sum(k not in ("", _WORD) for k in self.kinds[at]) > self.filled[at]
            repeated = self.rows[at] in self.rows[at + 2 :] and self.recurring(at + 1) == 0
            if len(self.body) and mostly_values:
                return True
            if not self.body:
                return not self.has_values(at)
            return repeated or 2 * self.recurring(at) < min(self.filled[at], _COLUMNS_SEEN)
        named = sum(bool(self.kinds[at][column]) for column in self.valued)
        if not self.odd(at):
            return self._counts_up(at) or (
                named == 0 and self.recurring(at) == 0 and self._full(at)
            )
        if not self.has_values(at):
            return self.odd(at) > 1 or self.recurring(at) == 0
        return 2 * self.odd(at) > named or (self.recurring(at) == 0 and self._rises(at))

    def _full(self, at: int) -> bool:
        return all(self.rows[at][column].isalpha() for column in self.valued)

    def _numbers(self, at: int) -> list[int]:
        cells = zip(self.rows[at], self.kinds[at], strict=False)
        texts = [text for text, kind in cells if kind == "number"]
        return [int(text) for text in texts] if all(map(str.isdecimal, texts)) else []

    def _rises(self, at: int) -> bool:
        numbers = self._numbers(at)
        return bool(numbers) and numbers == sorted(set(numbers))

    def _counts_up(self, at: int) -> bool:
        """Years as names, or the 0, 1, 2 that pandas writes for a table without any."""
        numbers = self._numbers(at)
        if len(numbers) < 2 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            return False
        if 1900 < numbers[0] < 2100:
            return not any(1900 < n < 2100 for n in self._numbers(self.body[-1]))
        return numbers[0] == 0 and len(numbers) == min(self.filled[at], _COLUMNS_SEEN) > 2

    def is_second_header(self, at: int) -> bool:
        """Names or units, in the row below a header."""
        if at >= len(self.rows) or self.has_values(at) or not self.odd(at) or self.recurring(at):
            return False
        above = [cell for cell in self.rows[at - 1] if cell]
        incomplete = len(set(above)) < self.filled[at]
        return self.odd(at) > 1 or incomplete or self.is_units(at)

    def is_units(self, at: int) -> bool:
        words = [c for c, kind in zip(self.rows[at], self.kinds[at], strict=False) if kind]
        known = [c for c in words if _UNIT.fullmatch(c) or _is_unit(c)]
        return len(known) == len(words) or (
            self.filled[at] < self.filled[at - 1] == max(self.filled)
        )

    def find_header(self) -> int | None:
        first = self.wide[0]
        for at in self.wide[:30]:
            # Pairs such as "Exported: today" are as wide as a narrow table, but stand apart.
            apart = at > first and (
                not self.filled[at - 1]
                or self.filled[at] > max(self.filled[:at])
                or self.rows[at - 1][0].endswith(":")
            )
            if at == first and self.is_header(at) and not self._is_preamble(at):
                return at
            if apart and self.odd(at) and not self.has_values(at) and self.is_header(at):
                return at
        return first if self.is_header(first) else None

    def _is_preamble(self, at: int) -> bool:
        return (
            self.filled[at] < max(self.filled)
            or self.rows[at][0].endswith(":")
            or self.filled[at] == 2
        )


def _is_unit(text: str) -> bool:
    unit = units.unit_of("", text, spaced=True)
    return unit is not None and units.is_optional(unit)


def find_layout(name: str, rows: list[list[str]], source: Source, known: Collection[str]) -> Layout:
    """`known` are names that the header is expected to hold, if there is one."""
    if not any(tidy(cell) for row in rows for cell in row):
        raise UserError(f"{name} is empty: it has neither a header nor rows. Export it again.")
    head = _Head(rows)
    at = _chosen_header(name, head, source, [*known, *source.names])
    if at is None:
        start = next(row for row in range(len(rows)) if row in head.wide or _starts_data(head, row))
        return _layout(head, [""] * head.size, None, start, 0)
    headers, extra = head.rows[at], 0
    if head.is_second_header(at + 1):
        extra = 1
        if not (head.is_units(at + 1) or _matches(headers, known) or type(source.header) is int):
            at, extra = at + 1, 0
            headers = [low or high for low, high in zip(head.rows[at], headers, strict=True)]
    elif (
        at
        and head.filled[at - 1] > 1
        and not head.has_values(at - 1)
        and head.filled[at] < max(head.filled)
    ):
        headers = [low or high for low, high in zip(headers, head.rows[at - 1], strict=True)]
    return _layout(head, headers, at, at + 1 + extra, extra)


def _starts_data(head: _Head, at: int) -> bool:
    return head.has_values(at) and not head.odd(at) and head.filled[at] > 1


def _chosen_header(name: str, head: _Head, source: Source, known: list[str]) -> int | None:
    if source.header is False:
        return None
    if type(source.header) is int:
        if source.header > len(head.rows) or not head.filled[source.header - 1]:
            raise UserError(f"{name}: source.header is {source.header}, but that row is empty.")
        return source.header - 1
    if known:
        scores = [_matches(row, known) for row in head.rows[:50]]
        best = scores.index(max(scores))
        if 2 * scores[best] > head.filled[best] > 1 or scores[best] > 1:
            return best
    if source.names and not head.valued and not source.header:
        return None
    found = head.find_header()
    return head.wide[0] if found is None and source.header else found


def _matches(row: list[str], known: Collection[str]) -> int:
    return len(({*map(column_key, row)} - {""}) & {*map(column_key, known)}) if known else 0


def _layout(head: _Head, headers: list[str], at: int | None, start: int, extra: int) -> Layout:
    body = [row for row in head.rows[start:] if any(row)]
    used = [c for c in range(head.size) if headers[c] or any(row[c] for row in body)]
    worded = {
        c
        for c in used[:_COLUMNS_SEEN]
        if c not in head.valued and 2 * sum(bool(row[c]) for row in body) > len(body)
    }
    above = head.filled[: start if at is None else at]
    skipped = {"title": sum(map(bool, above)), "empty": above.count(0), "units": extra}
    skipped = {reason: count for reason, count in skipped.items() if count}
    valued = frozenset(head.valued)
    return Layout(headers, at, start, used[-1] + 1, valued, frozenset(worded), skipped)
