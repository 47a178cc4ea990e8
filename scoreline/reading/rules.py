"""How each column was read in training. Kept in the model file and replayed when scoring."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from scoreline.core.names import TimeZone, find_column
from scoreline.core.stored import Stored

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
