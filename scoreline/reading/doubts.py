"""What the reader will not guess, in words that say where it is and which key settles it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.reading.cells.spellings import Parsed

_CHARACTERS_SHOWN = 60
_DOUBTS_SHOWN = 10
CONVENTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "day": "the day first",
    "month": "the month first",
}


@dataclass(frozen=True)
class Doubt:
    """Until it is settled, the column is kept as text."""

    column: str | None  # None if it is about the whole file
    key: str
    problem: str
    remedy: str
    choices: tuple[str, ...] = ()
    may_be_labels: bool = False  # it is also settled by making the column a category

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"


def first_doubts(doubts: Sequence[Doubt], worded: Callable[[Doubt], str] = str) -> str:
    """One message with as many as a person will read, and where to find the rest."""
    more = len(doubts) - _DOUBTS_SHOWN
    rest = [f"And {more} more: scoreline inspect lists them all."] if more > 0 else []
    return "\n\n".join([*map(worded, doubts[:_DOUBTS_SHOWN]), *rest])


@dataclass(frozen=True)
class Place:
    """A column of a file. `rows` are the numbers that a spreadsheet shows beside its cells."""

    file: str
    header: str
    rows: np.ndarray

    def unreadable(self, parsed: Parsed, expected: str, odd: np.ndarray | None = None) -> str:
        odd = parsed.bad if odd is None else odd
        position, text = parsed.cells.first(odd)
        count = parsed.cells.count(odd)
        others = f" (first of {count:,} such cells)" if count > 1 else ""
        return f"{self.at(position)}: expected {expected}, found {quoted(text)}{others}."

    def ambiguous(self, parsed: Parsed, proofs: Mapping[str, str]) -> str:
        position, text = parsed.cells.first(parsed.ambiguous)
        ways = " or ".join(CONVENTIONS[way] for way in parsed.ways)
        shown = [f"{quoted(cell)} has {CONVENTIONS[way]}" for way, cell in proofs.items()]
        why = f"has both: {' and '.join(shown)}" if shown else "does not show which"
        if len(shown) == 1:
            why = f"is not written as in training: {shown[0]}"
        return f"{self.at(position)}: {quoted(text)} may have {ways}, and the column {why}."

    @property
    def column(self) -> str:
        return f"{self.file}, column {quoted(self.header)}"

    def at(self, position: int) -> str:
        return f"{self.file}, row {self.rows[position]}, column {quoted(self.header)}"


def quoted(text: str) -> str:
    """Cut short, and without control characters, which a terminal would obey."""
    return f'"{printable(text[:_CHARACTERS_SHOWN])}{"..." * (len(text) > _CHARACTERS_SHOWN)}"'


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def expected_number(unit: str) -> str:
    return f"a number in {unit}" if unit else "a number"
