"""How each column was read in training. Kept in the model file and replayed when scoring."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from scoreline.core.names import TimeZone, category_key, column_key, find_column, snake_case
from scoreline.core.stored import Result, Stored

ColumnType = Literal["number", "category", "date", "text"]
FIRST_YEAR = 1950


class ColumnRule(Stored):
    name: str
    header: str
    type: ColumnType
    # Categories: each spelling seen, with its label, and the spellings that meant "unknown".
    spellings: dict[str, str] = Field(default_factory=dict)
    blanks: list[str] = Field(default_factory=list)
    # Numbers: the decimal mark. Dates: "day" or "month", whichever comes first. None where
    # the training file did not show it.
    convention: str | None = None
    unit: str = ""
    duration: bool = False  # cells such as 05:25 and 17h 35m are minutes
    thousands: bool = False  # only whole numbers, some large: 4,680 is no fraction here
    # Per cent: the least and greatest size. They never rescale a cell, but may refuse one.
    sizes: tuple[float, float] | None = None
    date_format: str | None = None
    # Dates: a two-digit year is one of the hundred that start here.
    first_year: int = Field(default=FIRST_YEAR, ge=1000, le=9000)
    # Dates: the clock that they are on, and how training's were written (see cells/notations.py).
    timezone: TimeZone = None
    notations: list[str] = Field(default_factory=list)
    blank_unreadable: bool = False  # clean.unreadable: an odd cell is a blank, not an error

    @property
    def labels(self) -> list[str]:
        return sorted(set(self.spellings.values()))


class Reading(Stored):
    columns: list[ColumnRule]
    # Name and header of every column of the training file, in order. Those that a model does
    # not need stay listed, so that none of them is mistaken for one that it does.
    headers: dict[str, str] = Field(default_factory=dict)
    has_header: bool = True
    target: str | None = None
    sheet: str | None = None
    missing: list[str] = Field(default_factory=list)

    @property
    def known(self) -> tuple[tuple[str, str], ...]:
        """The name and header of each column that a new file may have."""
        return tuple((self.headers or {r.name: r.header for r in self.columns}).items())

    @property
    def names_by_header(self) -> dict[str, str]:
        return {rule.header: rule.name for rule in self.columns}

    def only(self, names: Iterable[str]) -> "Reading":
        """The same reading, for those of `names` that are columns of the file."""
        kept = set(names)
        return self.model_copy(update={"columns": [r for r in self.columns if r.name in kept]})

    def rule(self, name: str) -> ColumnRule:
        return next(rule for rule in self.columns if rule.name == name)

    def find(self, name: str, where: str) -> str:
        """The column that the user calls `name` at the params key `where`."""
        aliases = [(rule.header, rule.name) for rule in self.columns]
        return find_column(name, [rule.name for rule in self.columns], where, aliases)


# Names for a file's columns, and which of another file's columns are the same ones.

_UNNAMED = re.compile(r"Unnamed: \d+")  # what pandas calls a column without a header


def unique_names(headers: Sequence[str]) -> list[str]:
    """snake_case names: `column_3` where there is none, and `score_2` for a second `score`."""
    plain = [
        snake_case(_named(header)) or f"column_{position}"
        for position, header in enumerate(headers, 1)
    ]
    reserved = set(plain)
    names: dict[str, None] = {}
    for base in plain:
        name, copy = base, 1
        while name in names or (copy > 1 and name in reserved):
            copy += 1
            name = f"{base}_{copy}"
        names[name] = None
    return list(names)


@lru_cache(maxsize=64)
def match_columns(
    known: tuple[tuple[str, str], ...], found: tuple[str, ...]
) -> dict[str, list[int]]:
    """For each `known` pair of name and header, its position in `found`; several if unclear.

    Exact spellings go first, so that `PROB` and `Prob` stay apart when both are there.
    """
    headers = {name: _named(header) for name, header in known}
    names = {name: name for name in headers}
    left = {position: _named(header) for position, header in enumerate(found)}
    # After a chain of renames one word may be a header and another column's name.
    keys = set(map(column_key, found))
    as_names, as_headers = (set(map(column_key, s.values())) & keys for s in (names, headers))
    by_name = len(as_names) > len(as_headers)
    first, second = (names, headers) if by_name else (headers, names)
    matches: dict[str, list[int]] = {}
    for spell in (str, category_key, column_key):
        for spellings in (first, second):
            unmatched = {name: text for name, text in spellings.items() if name not in matches}
            for name, positions in _pair(unmatched, left, spell).items():
                matches[name] = positions
                left.pop(positions[0])
    return matches


def _pair(
    wanted: dict[str, str], left: dict[int, str], spell: Callable[[str], str]
) -> dict[str, list[int]]:
    names, positions = defaultdict(list), defaultdict(list)
    for name, text in wanted.items():
        names[spell(text)].append(name)
    for position, text in left.items():
        positions[spell(text)].append(position)
    pairs: dict[str, list[int]] = {}
    for key, alike in names.items():
        there = positions[key]
        if not key and spell is column_key:
            continue
        if len(alike) == len(there) or not key:
            pairs |= {name: [position] for name, position in zip(alike, there, strict=False)}
        elif len(alike) == 1 and there:
            pairs[alike[0]] = there
    return pairs


def _named(header: str) -> str:
    return "" if _UNNAMED.fullmatch(header) else header.strip()


# What reading did to a file: its layout, the rows set aside and the changes to each column.


class ColumnAccount(Result):
    type: ColumnType
    missing_share: float
    changed: dict[str, int]  # how many cells, by reason
    special: int | None = None  # cells that hold one of columns.special's codes


class Account(Result):
    rows_read: int
    set_aside: dict[str, int] = {}
    layout: dict[str, Any]  # each format has facts of its own
    columns: dict[str, ColumnAccount]

    def unreadable_note(self) -> str:
        changes = self.columns.items()
        return unreadable_note({name: c.changed.get("unreadable", 0) for name, c in changes})


def unreadable_note(counts: Mapping[str, int]) -> str:
    """A line on the cells that `clean.unreadable` blanked in each column, if there were any."""
    found = [f"{name} ({count:,})" for name, count in counts.items() if count]
    return f"Unreadable cells, taken as blanks: {', '.join(found)}." if found else ""
