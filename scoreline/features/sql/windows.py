"""Summaries over each id's rows up to this one.

A moment is one id at one time. A row's window holds earlier moments and the row itself, but not
the other rows of its own moment: nothing says which of them came first.
"""

import numpy as np

from scoreline.features.sql.engine import fetch

_SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400}
_MONTHS = {"month": 1, "year": 12}
_LAST_COMMON_DAY = 27  # counted from 0

# Sums are of whole numbers, so they depend neither on the order of rows nor on other ids' rows.
_SCALE = 2**48
_SUM = (
    "CASE WHEN max(abs(x)) OVER span < 1e18 THEN "
    f"CAST(sum(CAST(CASE WHEN abs(x) < 1e18 THEN x * {_SCALE} END AS HUGEINT)) OVER span AS DOUBLE)"
    f" / {_SCALE} END"
)
_SQL = {
    "count": "CAST(count(x) OVER span AS DOUBLE)",
    "sum": _SUM,
    "mean": f"{_SUM} / count(x) OVER span",
    "min": "min(x) OVER span",
    "max": "max(x) OVER span",
    # Cut to seven digits, which hides the order in which its parts were added.
    "stddev": "CAST(NULLIF(TRY_CAST(stddev_samp(x) OVER span AS FLOAT), 'inf') AS DOUBLE)",
    "first": "CASE WHEN back = 0 THEN x ELSE max(x) OVER start END",
    "lag": "CASE WHEN back > 0 THEN max(x) OVER start END",
}


class Timeline:
    """Rows that each have an id and a time, none of them a repeat."""

    def __init__(self, ids: np.ndarray, times: np.ndarray) -> None:
        # Complex numbers sort by the real part and then by the imaginary one.
        moments, self._moment_of_row = np.unique(ids + 1j * times, return_inverse=True)
        self._ids, self._times = moments.real, moments.imag

    def summarise(
        self, summary: str, values: np.ndarray, size: int | None, unit: str
    ) -> np.ndarray:
        """For each row, `summary` of `values` over the last `size` units, or over all so far."""
        earlier = np.arange(len(self._ids)) - np.searchsorted(self._ids, self._ids)
        if size is None:
            back = earlier
        elif summary == "lag":
            back = np.where(earlier >= size, size, 0)
        else:
            back = np.minimum(earlier, size - 1) if unit == "row" else self._within(size, unit)
        rows = self._moment_of_row
        sql = f"""SELECT {_SQL[summary]} FROM given WINDOW
            span AS (ORDER BY moment RANGE BETWEEN back PRECEDING AND CURRENT ROW EXCLUDE TIES),
            start AS (ORDER BY moment RANGE BETWEEN back PRECEDING AND back PRECEDING)
            ORDER BY place"""
        given = {"x": values, "moment": rows, "back": back[rows], "place": np.arange(len(rows))}
        return fetch(sql, given)[0]

    def _within(self, size: int, unit: str) -> np.ndarray:
        """How many earlier moments are less than `size` units before each."""
        if unit in _SECONDS:
            clock, length = self._times, size * _SECONDS[unit]
        else:
            # The 28th to the 31st count as one day, so that six month-ends make six months.
            days = self._times.astype("datetime64[s]").astype("datetime64[D]")
            months = days.astype("datetime64[M]")
            day = np.minimum((days - months).astype(np.int64), _LAST_COMMON_DAY)
            clock, length = months.astype(np.int64) * 31 + day, size * _MONTHS[unit] * 31
        moments = self._ids + 1j * clock
        return np.arange(len(moments)) - np.searchsorted(moments, moments - 1j * length, "right")
