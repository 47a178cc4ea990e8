"""How to read a spelling, such as 1.234 or 01.02.2024, that its own column does not settle."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from scoreline.reading.cells import units
from scoreline.reading.cells.dates import DAY
from scoreline.reading.cells.numbers import COMMA, POINT, Numbers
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


def customary(parsed: Parsed, facts: Facts) -> str | None:
    """The convention, where only one is in real use for cells like these."""
    cells, ambiguous = parsed.cells, parsed.ambiguous
    if not ambiguous.any():
        return None
    if DAY in parsed.ways:
        return DAY if cells.matching(r"\d\. ?\d+\. ?\d")[ambiguous].all() else None
    if _is_grouped_money(parsed):
        return as_thousands(parsed)
    # 1.234 is a fraction, except in a file with semicolons or beside whole numbers such as 950.
    return None if is_continental(parsed, facts) or _wholes(parsed).any() else POINT


def _is_grouped_money(parsed: Parsed) -> bool:
    """A price with three decimals keeps them in every cell, so 1.706 € beside 262 € has none."""
    if not isinstance(parsed, Numbers) or _has_both_marks(parsed):
        return False
    is_money = parsed.with_unit(units.is_money)[parsed.ambiguous].all()
    return bool(is_money and _wholes(parsed).any()) or _is_as_dollars(parsed)


def _is_as_dollars(parsed: Parsed) -> bool:
    """Whether each ambiguous cell is like $1,706."""
    if not isinstance(parsed, Numbers):
        return False
    alike = parsed.with_unit(units.WITH_A_POINT.__contains__) & parsed.cells.matching(COMMA)
    return bool(alike[parsed.ambiguous].all())


def _has_both_marks(parsed: Parsed) -> bool:
    commas = parsed.cells.matching(COMMA)[parsed.ambiguous]
    return bool(commas.any() and not commas.all())


def looks_grouped(parsed: Parsed) -> bool:
    """Whether a column that proves no decimal mark speaks for thousands, as 950 and 1,200 do.

    A program that wrote fractions would have 950,000 or 1,2, and not always three decimals.
    """
    ambiguous = parsed.ambiguous
    padded = parsed.cells.matching(r"[.,]\d\d0")[ambiguous].any()
    # A negative whole number, such as -999, may be a code for unknown.
    return bool(padded or ambiguous.sum() >= _MANY) and bool((_wholes(parsed) > 0).any())


def _wholes(parsed: Parsed) -> np.ndarray:
    return parsed.ways[POINT][parsed.read & ~parsed.ambiguous]


def customary_again(parsed: Parsed, facts: Facts, thousands: bool) -> str | None:
    """The same when scoring. Other cells may leave it open, but never choose another way.

    `thousands`: training had only whole numbers, some of four digits.
    """
    if DAY in parsed.ways:
        return customary(parsed, facts)
    if _is_as_dollars(parsed):
        return POINT
    if not is_continental(parsed, facts):
        return None if thousands else POINT
    return as_thousands(parsed) if thousands and not _has_both_marks(parsed) else None


def as_thousands(parsed: Parsed) -> str:
    """The decimal mark under which the ambiguous cells are whole numbers."""
    return POINT if parsed.cells.matching(COMMA)[parsed.ambiguous].any() else COMMA


def is_continental(parsed: Parsed, facts: Facts) -> bool:
    """Whether a decimal comma is as likely as a point."""
    return facts.get("separator") == ";" or parsed.cells.matching(COMMA)[parsed.ambiguous].any()


def year_first(cells: Cells) -> str | None:
    """A cell such as 24/01/31, if the column's last parts range more like days than its first."""
    texts = cells.where(cells.matching(r"^\d\d[-/.]\d\d[-/.]\d\d( |$)"))
    if not texts:
        return None
    first, middle, last = np.array([[int(t[at : at + 2]) for at in (0, 3, 6)] for t in texts]).T
    possible = middle.max() <= 12 and last.min() >= 1 and last.max() <= 31
    return texts[0] if possible and np.ptp(last) > max(12, np.ptp(first)) else None
