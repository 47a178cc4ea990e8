"""Where the table starts among a file's first rows: titles, header, units, then data."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from statistics import mode

from scoreline.core.errors import UserError
from scoreline.core.names import category_key, column_key
from scoreline.reading.cells.dates import parse_date
from scoreline.reading.cells.numbers import is_money, parse_number, unit_key
from scoreline.reading.cells.spellings import tidy, unknown_keys
from scoreline.reading.files.content import Content
from scoreline.reading.files.grid import check_width

_HEAD_ROWS = 120
WORD = "word"
_COLUMNS_SEEN = 60
_HEADER_WITHIN = 50
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# Below a header there is no number beside a unit, so only its spelling tells it from a name.
_UNIT = re.compile(
    r"[(\[].*[)\]]|in \S+|[%#]|[dmy/.-]{6,}|text|date|number|count|([km]?g|lb|oz|[ck]m|mi|mile|"
    r"[ck]?m[23]|sqft|m?l|km/h|mph|kwh?|°[cf]?|[kmgt]b|sec|min|hr|hour|day|week|month|year|yr|día|"
    r"mes|meses|año|unit|pc|item)s?\.?",
    re.IGNORECASE,
)


def kind_of(text: str) -> str:
    """Nothing for a blank; else WORD, "date", or "number" with any unit that is a word."""
    if _PLAIN_NUMBER.fullmatch(text):
        return "number"
    if category_key(text) in unknown_keys():
        return ""
    if number := parse_number(text):
        unit = number.unit
        if is_money(unit) or not any(map(str.isalpha, unit)):
            return "number"
        # Alone, "30DaysLate" is as likely a name, and "4 rows affected" a note.
        is_value = _UNIT.fullmatch(unit) or (unit.isalpha() and " " in text)
        return f"number {unit_key(unit)}" if is_value else WORD
    return "date" if any(parse_date(text)) else WORD


class Head:
    """A file's first rows, each known by its position, `at`. A value is a number or a date."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.size = max(map(len, rows))
        self.lengths = list(map(len, rows))
        seen = cache(tidy)
        self.rows = [[*map(seen, row), *[""] * (self.size - len(row))] for row in rows]
        self.filled = [sum(map(bool, row)) for row in self.rows]
        self.most = max(self.filled)
        kind = cache(kind_of)  # labels recur, and a word is known only by failing every parser
        self.kinds = [list(map(kind, row[:_COLUMNS_SEEN])) for row in self.rows]
        self.wide = [at for at in range(len(rows)) if self._is_wide(at)]
        below = [at for at in range(self.wide[0] + 1, len(rows)) if self.filled[at]]
        self._body = [at for at in below if at in self.wide or self.values(at)] or below
        self.valued = self._valued_columns(self._body[len(self._body) // 4 :])

    def _is_wide(self, at: int) -> bool:
        # An index column has no header, so a narrow table's header may start with a gap.
        gap = self.most - self.filled[at]
        after_gap = self.filled[at] > 0 and gap <= 2 and all(self.rows[at][gap : self.most])
        return 2 * self.filled[at] > self.most or after_gap

    def _valued_columns(self, body: list[int]) -> dict[int, str]:
        valued = {}
        for column in range(min(self.size, _COLUMNS_SEEN)):
            counts = Counter(self.kinds[at][column] for at in body if self.kinds[at][column])
            words = counts.pop(WORD, 0)
            if counts and counts.total() >= words:
                valued[column] = counts.most_common(1)[0][0]
        return valued

    def values(self, at: int) -> int:
        return sum(kind not in ("", WORD) for kind in self.kinds[at])

    def misfits(self, at: int) -> int:
        """How many of a row's cells are not of their column's kind."""
        return sum(self.kinds[at][c] not in ("", kind) for c, kind in self.valued.items())

    def _recurring(self, at: int) -> int:
        """How many of a row's words come again in their column, as labels do and names do not."""
        row = self.rows[at]
        below = [other for other in self.rows[at + 1 :] if other != row or self.most < 3]
        words = [column for column, kind in enumerate(self.kinds[at]) if kind == WORD]
        return sum(any(other[column] == row[column] for other in below) for column in words)

    def find_header(self) -> int | None:
        first = self.wide[0]
        if self._is_header(first) and not self._may_be_preamble(first):
            return first
        for at in self.wide[1:_HEADER_WITHIN]:
            named = self.misfits(at) and not self.values(at)
            if named and self._stands_apart(at) and self._is_header(at):
                return at
        return first if self._is_header(first) else None

    def names_all_but_figures(self, at: int) -> bool:
        """A chart's export leaves the figures unnamed, but unlike a title has a cell for each."""
        if at < 0 or not self.filled[at] or self.values(at) or self.lengths[at] < self.most:
            return False
        kinds = [self.valued.get(column, WORD) for column in range(len(self.kinds[at]))]
        pairs = zip(self.rows[at], kinds, strict=False)
        return all(bool(cell) != kind.startswith("number") for cell, kind in pairs)

    def _may_be_preamble(self, at: int) -> bool:
        """Pairs such as "Exported, today" are as wide as a narrow table."""
        narrower = self.filled[at] < self.most
        return narrower or self.filled[at] == 2 or self.rows[at][0].endswith(":")

    def _stands_apart(self, at: int) -> bool:
        """Whether a table starts here, rather than goes on with a row of faulty cells."""
        if self.filled[at] > max(self.filled[:at]) or self.rows[at - 1][0].endswith(":"):
            return True
        after_gap = not self.filled[at - 1] and self.filled[at] == self.most
        return after_gap and not any(map(self.is_case, range(at)))

    def is_case(self, at: int) -> bool:
        return self.filled[at] >= min(2, self.most) and self.values(at) > 0 and not self.misfits(at)

    def _is_header(self, at: int) -> bool:
        if not self._body:
            return not self.values(at)
        if not self.valued:
            return 2 * self._recurring(at) < min(self.filled[at], _COLUMNS_SEEN)
        misfits, unique = self.misfits(at), not self._recurring(at)
        if not self.values(at):
            # Names such as "unknown" or "none" read as blanks.
            named = all(self.rows[at][column].isalpha() for column in self.valued)
            return misfits > 1 or (unique and (misfits == 1 or named))
        if not misfits:
            return self._counts_up(at)
        known = sum(bool(self.kinds[at][column]) for column in self.valued)
        return 2 * misfits > known or (unique and self._rises(at))

    def _whole_numbers(self, at: int) -> list[int]:
        cells = zip(self.rows[at], self.kinds[at], strict=False)
        texts = [text for text, kind in cells if kind == "number"]
        return [int(text) for text in texts] if all(map(str.isdecimal, texts)) else []

    def _rises(self, at: int) -> bool:
        numbers = self._whole_numbers(at)
        return bool(numbers) and numbers == sorted(set(numbers))

    def _counts_up(self, at: int) -> bool:
        """Years as names, or the 0, 1, 2 that pandas writes for a table without any."""
        numbers = self._whole_numbers(at)
        if len(numbers) < 2 or not self._rises(at):
            return False
        if numbers[0] > 1900 and numbers[-1] < 2100:
            return not any(1900 < number < 2100 for number in self._whole_numbers(self._body[-1]))
        return len(numbers) > 2 and numbers == list(range(min(self.filled[at], _COLUMNS_SEEN)))

    def is_units(self, at: int) -> bool:
        """Whether the row below a header holds units, or dashes where a column has none."""
        if at >= len(self.rows) - 1 or not self.filled[at] or self.values(at):
            return False
        cells = [cell for cell in self.rows[at] if cell.strip("-–—")]
        if not cells:
            return True
        known = all(_UNIT.fullmatch(cell) or is_money(cell) for cell in cells)
        sparse = self.misfits(at) > 1 and len(cells) < self.filled[at - 1] == self.most
        return bool(self.misfits(at)) and not self._recurring(at) and (known or sparse)

    def is_lower_header(self, at: int) -> bool:
        """Whether the row below a header holds the real names, under groups or codes."""
        if at >= len(self.rows) or self.values(at) or self._recurring(at):
            return False
        groups = len(set(self.rows[at - 1]) - {""}) < self.filled[at]
        return self.misfits(at) > (0 if groups else 1)


@dataclass(frozen=True)
class Layout:
    headers: list[str]
    header_row: int | None  # counted from 0, as is `start`
    start: int
    width: int  # up to the last column that holds anything
    valued: list[int]  # the columns of numbers or dates
    worded: set[int]  # those that mostly hold words
    above: dict[int, str]  # the rows skipped before `start`, by their numbers, and why


def head_rows(content: Content) -> int:
    """How many of a file's rows `find_layout` needs."""
    return _HEAD_ROWS + int(content.source.header or 0)


def find_layout(content: Content, rows: list[list[str]]) -> Layout:
    check_width(content.name, max(map(len, rows), default=0))
    if not any(tidy(cell) for row in rows for cell in row):
        raise UserError(
            f"{content.name} is empty: it has neither a header nor rows. Export it again."
        )
    head, source = Head(rows), content.source
    keys = {column_key(text) for text in (*content.expected.headers, *source.names)} - {""}
    known = [len(keys.intersection(map(column_key, row))) if keys else 0 for row in head.rows]
    at = _header_row(content, head, known)
    if at is None:
        start = next(at for at in range(len(rows)) if at in head.wide or head.is_case(at))
        return _layout(head, None, start)
    stated = type(source.header) is int
    lower = not stated and not head.is_units(at + 1) and head.is_lower_header(at + 1)
    if lower and known[at + 1] >= known[at]:
        at, lower = at + 1, False
    return _layout(head, at, at + 1 + (lower or head.is_units(at + 1)))


def _header_row(content: Content, head: Head, known: list[int]) -> int | None:
    """`known` counts, for each row, the cells that are names which the header should hold."""
    name, source = content.name, content.source
    if source.header is False:
        return None
    if type(source.header) is int:
        if source.header > len(head.rows) or not head.filled[source.header - 1]:
            raise UserError(f"{name}: source.header is {source.header}, but that row is empty.")
        return source.header - 1
    best = known.index(max(known[:_HEADER_WITHIN]))
    if 2 * known[best] > head.most or known[best] > 2:
        return best
    if source.names and not head.valued and not source.header:
        return None
    found = head.find_header()
    if found is None and head.names_all_but_figures(head.wide[0] - 1):
        return head.wide[0] - 1
    return head.wide[0] if found is None and source.header else found


def _headers(head: Head, at: int) -> list[str]:
    """A name merged over two rows is stored in the upper one."""
    if at == 0 or head.filled[at - 1] < 2 or head.values(at - 1):
        return head.rows[at]
    below = head.rows[at + 1 :]
    return [
        low or (high if any(row[column] for row in below) else "")
        for column, (high, low) in enumerate(zip(*head.rows[at - 1 : at + 1], strict=True))
    ]


def _layout(head: Head, at: int | None, start: int) -> Layout:
    """The table is as wide as its header, or without one as most of its rows."""
    body = [row for row in range(start, len(head.rows)) if head.filled[row]]
    if at is None:
        headers = [""] * mode(head.lengths[row] for row in body)
    else:
        headers = _headers(head, at)[: head.lengths[at]]
    used = [c for c, name in enumerate(headers) if name or any(head.rows[row][c] for row in body)]
    width = 1 + max(used, default=0)
    valued = [column for column in head.valued if column < width]
    cases = [kinds for kinds in head.kinds[start:] if any(kinds)]
    others = set(range(min(width, _COLUMNS_SEEN))) - set(valued)
    worded = {c for c in others if 2 * sum(bool(kinds[c]) for kinds in cases) > len(cases)}
    above = {
        row + 1: "empty" if not filled else "title" if at is None or row < at else "units"
        for row, filled in enumerate(head.filled[:start])
        if row != at
    }
    return Layout(headers, at, start, width, valued, worded, above)
