"""Lengths of time, and the moments that lie so far before or after a case.

Times are seconds since 1970, or the plain numbers of a time column that holds no dates.
"""

import re
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scoreline.core.errors import UserError
from scoreline.core.stored import Stored

# No unit: so much of a time column that holds numbers.
Unit = Literal["hour", "day", "week", "month", "year", ""]
DAY = 86_400
SECONDS = {"hour": 3600, "day": DAY, "week": 7 * DAY, "": 1}
MONTHS = {"month": 1, "year": 12}
# The 28th to the 31st count as one day, so that six month-ends make six months.
LAST_COMMON_DAY = 28
_SPAN = re.compile(r"([0-9]{1,6})\s*(?:(hour|day|week|month|year)s?)?")


class Span(Stored):
    size: Annotated[int, Field(ge=0, lt=10**6)]
    unit: Unit

    @classmethod
    def parse(cls, written: str, where: str, has_dates: bool) -> "Span":
        found = _SPAN.fullmatch(written.strip().lower())
        if found is None or (bool(found[2]) != has_dates and int(found[1])):
            form = (
                "a whole number of hours, days, weeks, months or years, such as 90 days"
                if has_dates
                else "a whole number, since columns.time holds numbers"
            )
            raise UserError(f'params.yaml: {where} must be {form}, but it is "{written}".')
        return cls.model_validate({"size": int(found[1]), "unit": found[2] or ""})

    def __str__(self) -> str:
        return f"{self.size} {self.unit}{'s' * (self.size != 1)}" if self.unit else str(self.size)

    @property
    def months(self) -> int:
        return self.size * MONTHS.get(self.unit, 0)

    @property
    def length(self) -> int:
        """In seconds, or in the time column's own unit. For months, the longest they can be."""
        if not self.months:
            return self.size * SECONDS.get(self.unit, 0)
        starts = np.arange(48).astype("datetime64[M]")
        return int((_seconds(starts + self.months) - _seconds(starts)).max())

    def before(self, times: np.ndarray) -> np.ndarray:
        """So long before each time. Months go back to the start of a day."""
        if not self.months:
            return times - self.length
        months, days = _calendar(times)
        return _seconds(months - self.months) + np.minimum(days, LAST_COMMON_DAY - 1) * DAY

    def just_after_start(self, times: np.ndarray) -> np.ndarray:
        """The first time that is less than so long before each."""
        if not self.months:
            return just_after(self.before(times))
        months, days = _calendar(times)
        next_month = _seconds(months - self.months + 1)
        return np.where(days >= LAST_COMMON_DAY - 1, next_month, self.before(times) + DAY)

    def after(self, times: np.ndarray) -> np.ndarray:
        """So long after each time. Months end with a whole day, and a month's end at another's."""
        if not self.months:
            return times + self.length
        months, days = _calendar(times)
        is_last = _seconds(months + 1) - times <= DAY
        end = _seconds(months + self.months + 1)
        same_day = _seconds(months + self.months) + (days + 1) * DAY
        return np.where(is_last, end, np.minimum(same_day, end)) - 1


def just_after(times: np.ndarray) -> np.ndarray:
    return np.nextafter(times, np.inf)


def midnight(times: np.ndarray) -> np.ndarray:
    return np.floor(times / DAY) * DAY


def _calendar(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each time's month, and its day in that month counted from 0."""
    days = np.floor(times / DAY).astype(np.int64).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    return months, (days - months).astype(np.int64)


def _seconds(months: np.ndarray) -> np.ndarray:
    return months.astype("datetime64[s]").astype(np.int64).astype(np.float64)
