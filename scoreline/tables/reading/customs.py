"""What custom says about spellings that no cell of the file settles."""

import numpy as np

from scoreline.tables.reading import dates, numbers
from scoreline.tables.reading.cells import Cells, Parsed


def customary(parsed: Parsed, separator: str | None) -> str | None:
    """The convention, where only one is in real use for cells like these."""
    cells, ambiguous = parsed.cells, parsed.ambiguous
    if not ambiguous.any():
        return None
    if dates.DAY in parsed.ways:
        return dates.DAY if cells.matching(r"\d\. ?\d+\. ?\d")[ambiguous].all() else None
    # 1.234 is a fraction, except in a file with semicolons or beside whole numbers such as 950.
    whole = parsed.read & ~ambiguous & (parsed.ways[numbers.POINT] != 0)
    has_comma = cells.matching(",")[ambiguous].any()
    return None if separator == ";" or has_comma or whole.any() else numbers.POINT


def year_first(cells: Cells) -> str | None:
    """A cell such as 24/01/31, if the column's last parts range more like days than its first."""
    short = cells.matching(r"^\d\d[-/.]\d\d[-/.]\d\d( |$)")
    texts = cells.where(short)
    if not texts:
        return None
    first, middle, last = np.array([[int(t[at : at + 2]) for at in (0, 3, 6)] for t in texts]).T
    possible = middle.max() <= 12 and last.min() >= 1 and last.max() <= 31
    return texts[0] if possible and np.ptp(last) > max(12, np.ptp(first)) else None
