"""How to read a spelling, such as 1.234 or 01.02.2024, that its own column does not settle."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from scoreline.reading.cells.dates import DAY
from scoreline.reading.cells.numbers import COMMA, POINT, WITH_A_POINT, Numbers, is_money
from scoreline.reading.cells.spellings import Cells, Parsed

Facts = Mapping[str, Any]  # the layout that was found for the file
_MANY = 10  # distinct cells, all with three digits after the mark: too many for chance


def shown_by(proofs: Iterable[Iterable[str]], facts: Facts) -> set[str]:
    """The conventions that a file's columns prove, taken together."""
    shown = {way for ways in proofs for way in ways}
    # A workbook's stored numbers say nothing of how those kept as text were typed.
    return shown - {POINT} if facts.get("format") == "workbook" else shown


def only(ways: Collection[str]) -> str | None:
    return next(iter(ways)) if len(ways) == 1 else None


class Ambiguity:
    """What the looks of a column say of its cells that can be read in two ways."""

    def __init__(self, parsed: Parsed, facts: Facts) -> None:
        self._parsed, self._either = parsed, parsed.ambiguous
        commas = self._matching(COMMA)
        self._has_one_mark = commas.all() or not commas.any()
        # The decimal mark under which these cells are whole numbers.
        self._as_thousands = POINT if commas.any() else COMMA
        # Whether a decimal comma is as likely as a point.
        self._is_continental = facts.get("separator") == ";" or bool(commas.any())
        self._is_as_dollars = commas.all() and self._have_unit(WITH_A_POINT.__contains__)

    def in_training(self, shown: str | None) -> str | None:
        """The way `shown` by the file's other columns, unless these cells speak against it. Or
        else the only one that is in real use for cells like these."""
        if not self._either.any():
            return shown
        if DAY in self._parsed.ways:
            return shown or (DAY if self._matching(r"\d\. ?\d+\. ?\d").all() else None)
        if shown:
            return None if shown != self._as_thousands and self._look_grouped() else shown
        # A price with three decimals keeps them in every cell, so 1.706 € beside 262 € has none.
        is_priced = self._has_one_mark and self._have_unit(is_money) and self._wholes().any()
        if is_priced or self._is_as_dollars:
            return self._as_thousands
        # 1.234 is a fraction, except in a file with semicolons or beside whole numbers such as 950.
        return None if self._is_continental or self._wholes().any() else POINT

    def in_scoring(self, thousands: bool) -> str | None:
        """The way in real use. Other cells may leave it open, but never choose another.

        `thousands`: training had only whole numbers, some of four digits.
        """
        if DAY in self._parsed.ways:
            return self.in_training(None)
        if self._is_as_dollars:
            return POINT
        if not self._is_continental:
            return None if thousands else POINT
        return self._as_thousands if thousands and self._has_one_mark else None

    def may_split_thousands(self, way: str | None) -> bool:
        """Whether `way` makes fractions of cells that may well be whole numbers."""
        return way != self._as_thousands and (self._is_continental or self._look_grouped())

    def _look_grouped(self) -> bool:
        """As 950 and 1,200 do. A program that wrote fractions would have 950,000 or 1,2, and not
        always three decimals."""
        is_telling = self._matching(r"[.,]\d\d0").any() or self._either.sum() >= _MANY
        # A negative whole number, such as -999, may be a code for unknown.
        return bool(is_telling and (self._wholes() > 0).any())

    def _matching(self, pattern: str) -> np.ndarray:
        return self._parsed.cells.matching(pattern)[self._either]

    def _have_unit(self, test: Callable[[str], bool]) -> bool:
        parsed = self._parsed
        return isinstance(parsed, Numbers) and bool(parsed.with_unit(test)[self._either].all())

    def _wholes(self) -> np.ndarray:
        return self._parsed.ways[POINT][self._parsed.read & ~self._either]


def year_first(cells: Cells) -> str | None:
    """A cell such as 24/01/31, if the column's last parts range more like days than its first."""
    texts = cells.where(cells.matching(r"^\d\d[-/.]\d\d[-/.]\d\d( |$)"))
    if not texts:
        return None
    first, middle, last = np.array([[int(t[at : at + 2]) for at in (0, 3, 6)] for t in texts]).T
    possible = middle.max() <= 12 and last.min() >= 1 and last.max() <= 31
    return texts[0] if possible and np.ptp(last) > max(12, np.ptp(first)) else None
