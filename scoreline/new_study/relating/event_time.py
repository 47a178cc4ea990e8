"""Which column says when a related table's row became known."""

import pandas as pd

from scoreline.core.names import column_key
from scoreline.new_study import vocabulary
from scoreline.new_study.case_time import trails
from scoreline.new_study.survey import is_date, is_whole


def possible_times(rows: pd.DataFrame, case_times: pd.Series | None) -> list[str]:
    """The best of the table's columns. Where there are several, nothing tells them apart."""
    if case_times is not None and not is_date(case_times):
        periods = [name for name in rows if is_whole(rows[name])]
        same = [name for name in periods if column_key(name) == column_key(str(case_times.name))]
        return same or [name for name in periods if vocabulary.PERIOD.fullmatch(name)]
    dates = [name for name in rows if is_date(rows[name]) and not vocabulary.BIRTH.search(name)]
    # The day of the export is the same in every row.
    dates = [name for name in dates if rows[name].nunique() > 1]
    dates = [name for name in dates if not vocabulary.OTHER_DATE.search(name)] or dates
    # A row is whole only at its last step: an order's, once it is shipped.
    return [one for one in dates if not any(trails(rows[other], rows[one]) for other in dates)]


def written_later(rows: pd.DataFrame, time: str) -> list[str]:
    """Dates, such as a loan's closing, which show that rows were added to after their time."""
    if not is_date(rows[time]):
        return []
    dates = [name for name in rows if is_date(rows[name]) and rows[name].nunique() > 1]
    later = [name for name in dates if (rows[name].dt.floor("D") > rows[time]).mean() > 0.01]
    return [name for name in later if not vocabulary.PLANNED.search(name)]


def stands_for_months(times: pd.Series) -> bool:
    """Whether each is the first of a month. Such a row tells of the month that only starts then."""
    days = times.dropna()
    return is_date(days) and days.nunique() > 2 and bool(days.dt.is_month_start.all())
