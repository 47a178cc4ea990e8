"""Which hundred years a column's two-digit years lie in. Training decides, and scoring replays."""

import numpy as np

from scoreline.reading.cells.spellings import Parsed
from scoreline.reading.rules import FIRST_YEAR

# Stands in for the latest case's year in a study without dates. Today's would change the result.
_PRESENT = 2030
_CLOSE = 10  # years between neighbours in one run of dates
_LONGEST_TERM = 40  # few loans, leases or policies end further ahead


def short_years(dates: Parsed, date_format: str | None) -> np.ndarray:
    """Which spellings give only two digits of their year."""
    # In 450313, six digits in a row hold no whole year.
    whole = r"^[^:]*\b\d{4}\b" if "%y" in (date_format or "") else r"^[^:]*\d{4}"
    return dates.read & ~dates.cells.matching(whole)


def years_of(moments: np.ndarray) -> np.ndarray:
    return moments.astype("datetime64[Y]").astype(int) + 1970


def choose_first_year(years: np.ndarray, births: bool, latest_case: int | None) -> int:
    """For distinct `years`, of which only the last two digits count.

    Nobody is born after the latest case. And a run of years, as from 38 to 99, stays in one piece.
    """
    present = latest_case or _PRESENT
    first = present - 99 if births else FIRST_YEAR
    years = np.sort(first + (years - first) % 100)
    oldest, youngest, gaps = int(years[0]), int(years[-1]), np.diff(years)
    seam = oldest + 100 - youngest
    if seam <= _CLOSE < gaps.max(initial=0):
        oldest, youngest = int(years[gaps.argmax() + 1]) - 100, int(years[gaps.argmax()])
        later = 100 * (not births and youngest + 100 <= present + _LONGEST_TERM)
        first = (oldest + youngest - 99) // 2 + later
    return min(first_birth_year(youngest, latest_case), oldest) if births else first


def first_birth_year(youngest: int, latest_case: int | None) -> int:
    """The hundred years end with the latest case, or later where the study is of infants."""
    return max(latest_case or _PRESENT, youngest + _CLOSE) - 99


def move_years(dates: Parsed, short: np.ndarray, first_year: int) -> None:
    """Put the `short` spellings in the hundred years from `first_year`."""
    for values in dates.ways.values():
        known = short & ~np.isnat(values)
        months = values[known].astype("datetime64[M]")
        centuries = (years_of(months) - first_year) // 100
        values[known] = months - 1200 * centuries + (values[known] - months)
