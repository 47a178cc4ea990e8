"""The parts of the case's date that come round again: the hour, the weekday and the season."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scoreline.core.names import category_key
from scoreline.new_study.survey import Survey, is_date

# A weekday is learned from several of each. Among monthly dates it would only name the month.
_FEWEST_DAYS, _USUAL_GAP = 21, 3
# Midnight lies at two hours of UTC, in summer and in winter.
_FEWEST_HOURS = 3
# A fifth of a year, as the test leaves of one year's rows. With more unseen, later rows suffer.
_UNSEEN_DAYS = 76
# Trees do best with the day itself. A line needs a measure that makes no jump at New Year; unlike a
# cosine this one is a whole number, and so the same in every database.
_SEASON = (
    ("day_of_year", "dayofyear({})"),
    ("days_from_midyear", "abs(dayofyear({}) - 183)"),
)


def date_parts(survey: Survey) -> Iterator[tuple[str, str]]:
    """Each name, plain enough to need no label, and its SQL with {} for the date."""
    time = survey.roles.time
    if time is None or time not in survey.frame or not is_date(survey.frame[time]):
        return
    times = _training_times(survey, survey.frame[time]).dropna()
    days = pd.Series(times.dt.floor("D").unique()).sort_values()
    if times.dt.hour.nunique() >= _FEWEST_HOURS and len(days) > 1:
        yield "hour_of_day", "hour({})"
    if len(days) >= _FEWEST_DAYS and days.diff().dt.days.median() <= _USUAL_GAP:
        yield "day_of_week", "isodow({})"
    seen = np.unique(days.dt.day_of_year)
    if len(seen) and np.diff(seen, append=seen[0] + 365).max() <= _UNSEEN_DAYS:
        yield from _SEASON


def _training_times(survey: Survey, times: pd.Series) -> pd.Series:
    """Near enough those that `split` will train on, which runs only once the features are known."""
    split = survey.params.split
    if split.method == "column" and survey.roles.split_column in survey.frame:
        sides = survey.frame[survey.roles.split_column].astype("str")
        return times[~sides.isin([one for one in sides.unique() if category_key(one) == "test"])]
    if split.method != "time":
        return times
    share = split.test_size if split.test_size < 1 else min(1, split.test_size / len(times))
    given = pd.to_datetime(split.test_from or "", errors="coerce", format="ISO8601")
    start = times.quantile(1 - share) if pd.isna(given) else given.tz_localize(None)
    return times[times < start - pd.Timedelta(days=split.gap)]
