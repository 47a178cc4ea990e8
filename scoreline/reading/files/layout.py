"""Where the table starts among a file's first rows: titles, header, units, then data."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from scoreline.core.errors import UserError
from scoreline.core.names import column_key
from scoreline.core.schema import Source
from scoreline.reading.cells.spellings import tidy
from scoreline.reading.files.row_kinds import Head

HEAD_ROWS = 120


@dataclass(frozen=True)
class Layout:
    headers: list[str]
    header_row: int | None  # counted from 0, as is `start`
    start: int
    width: int  # up to the last column that holds anything
    valued: frozenset[int]  # the columns of numbers or dates
    worded: frozenset[int]  # those that mostly hold words
    above: dict[int, str]  # the rows skipped before `start`, by their numbers, and why

    def account(self) -> dict[str, Any]:
        row = None if self.header_row is None else self.header_row + 1
        return {"header": row, "columns": self.width, "first_row": self.start + 1}


def find_layout(name: str, rows: list[list[str]], source: Source, known: Collection[str]) -> Layout:
    """`known` are names that the header is expected to hold, if there is one."""
    if not any(tidy(cell) for row in rows for cell in row):
        raise UserError(f"{name} is empty: it has neither a header nor rows. Export it again.")
    head = Head(rows)
    keys = {column_key(text) for text in (*known, *source.names)} - {""}
    at = _header_row(name, head, source, keys)
    if at is None:
        start = next(at for at in range(len(rows)) if at in head.wide or head.is_case(at))
        return _layout(head, [""] * head.size, None, start)
    stated = type(source.header) is int
    lower = not stated and not head.is_units(at + 1) and head.is_lower_header(at + 1)
    if lower and _matches(head.rows[at + 1], keys) >= _matches(head.rows[at], keys):
        at, lower = at + 1, False
    return _layout(head, _headers(head, at), at, at + 1 + (lower or head.is_units(at + 1)))


def _header_row(name: str, head: Head, source: Source, keys: set[str]) -> int | None:
    if source.header is False:
        return None
    if type(source.header) is int:
        if source.header > len(head.rows) or not head.filled[source.header - 1]:
            raise UserError(f"{name}: source.header is {source.header}, but that row is empty.")
        return source.header - 1
    scores = [_matches(row, keys) for row in head.rows[:50]]
    best = scores.index(max(scores))
    if 2 * scores[best] > head.most or scores[best] > 2:
        return best
    if source.names and not head.valued and not source.header:
        return None
    found = head.find_header()
    if found is None and head.names_all_but_figures(head.wide[0] - 1):
        return head.wide[0] - 1
    return head.wide[0] if found is None and source.header else found


def _matches(row: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(column_key, row))) if keys else 0


def _headers(head: Head, at: int) -> list[str]:
    """A name merged over two rows is stored in the upper one."""
    if at == 0 or head.filled[at - 1] < 2 or head.values(at - 1):
        return head.rows[at]
    below = head.rows[at + 1 :]
    return [
        low or (high if any(row[column] for row in below) else "")
        for column, (high, low) in enumerate(zip(*head.rows[at - 1 : at + 1], strict=True))
    ]


def _layout(head: Head, headers: list[str], at: int | None, start: int) -> Layout:
    body = head.rows[start:]
    width = 1 + max(c for c in range(head.size) if headers[c] or any(row[c] for row in body))
    above = {
        row + 1: "empty" if not filled else "title" if at is None or row < at else "units"
        for row, filled in enumerate(head.filled[:start])
        if row != at
    }
    return Layout(headers, at, start, width, frozenset(head.valued), head.worded(start), above)
