"""Dates, also where they are written as numbers. Every later case lies beyond those of training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoreline.core.inputs import as_number

# With fewer values, amounts or codes could look like dates by chance.
_FEWEST_DATES, _FEWEST_MOMENTS = 5, 20
# The rest may be stand-ins for "never", such as 99991231.
_MOST = 0.9
# Seconds since 1970, from 1995 to 2039. Amounts that large seldom keep within so narrow a range.
_FIRST_SECOND, _LAST_SECOND = 8e8, 2.2e9
# The rank correlation with the case's date of a column that only restates it, in coarser steps.
_MIRRORS = 0.99


def holds_dates(column: pd.Series, special: Sequence[float] = ()) -> bool:
    """A date column, or numbers such as 20240131, 202401 and Unix time. A bare year is none."""
    if column.dtype.kind not in "fi":
        return column.dtype.kind == "M"
    values = np.setdiff1d(column.dropna().unique(), [0, *special])
    if len(values) < _FEWEST_DATES:
        return False
    forms = [_is_month(values), *(_is_day(values // scale) for scale in (1, 10**4, 10**6))]
    if len(values) >= _FEWEST_MOMENTS:
        forms += [_is_unix_time(values / scale) for scale in (1, 1e3, 1e6, 1e9)]
    is_enough = max(_FEWEST_DATES, _MOST * len(values) - 1)
    return any(form.sum() >= is_enough for form in forms)


def mirrors_time(column: pd.Series, time: pd.Series) -> bool:
    """Such as months on book, which is always 0 for a new case, or the date as 2016.5."""
    if column.dtype.kind not in "fi" or time.dtype.kind not in "fiM":
        return False
    both = pd.DataFrame({"own": as_number(column), "time": as_number(time)}).dropna()
    if both.nunique().min() < _FEWEST_DATES:
        return False
    correlation = both.rank().corr().iloc[0, 1]
    if correlation >= _MIRRORS:
        # Last year's sales may rise nearly as steadily, but they sometimes fall.
        return bool(both.sort_values(["time", "own"])["own"].is_monotonic_increasing)
    return bool(correlation <= -_MIRRORS)


def _is_month(values: np.ndarray) -> np.ndarray:
    return (values > 1900_00) & (values < 2100_00) & np.isin(values % 100, range(1, 13))


def _is_day(values: np.ndarray) -> np.ndarray:
    return _is_month(values // 100) & np.isin(values % 100, range(1, 32))


def _is_unix_time(seconds: np.ndarray) -> np.ndarray:
    # A price is a round thousand, while a moment is so only by chance.
    is_price = (seconds % 1000 == 0).mean() > 0.5
    return (seconds >= _FIRST_SECOND) & (seconds <= _LAST_SECOND) & ~is_price
