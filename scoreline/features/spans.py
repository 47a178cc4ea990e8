"""One notion of time. A time is a span as long as its precision, such as a second, a day or a
quarter, in its own zone. A row is known to a case only if its span ended before the case's began.

Times are whole seconds since 1970 on a local clock, or the plain numbers of a time column that
holds no dates. Exported SQL runs this very arithmetic, on `scoring/sql/symbols.py`'s terms.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import singledispatch
from itertools import islice
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from scoreline.core.errors import UserError
from scoreline.core.names import TimeZone
from scoreline.core.stored import Stored
from scoreline.reading.cells.notations import clock_changes

# No unit: so much of a time column that holds numbers.
Unit = Literal["second", "minute", "hour", "day", "week", "month", "quarter", "year", ""]
UNITS = "|".join(filter(None, get_args(Unit)))
DAY = 86_400
SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_LAST_COMMON_DAY = 28
_SPAN = re.compile(rf"([0-9]{{1,6}})\s*(?:({UNITS})s?)?")
# Fewer rows may keep to first days of months, or to Mondays, by chance or because they were typed.
_FEWEST_ROWS = 30
# A few rows off the beat, such as corrections, do not change what the others stand for.
_NEARLY_ALL = 0.9
# The keys of about so many rows show a table's beat as well as all of them.
_ROWS_TO_SORT = 100_000


class Span(Stored):
    """A length of time."""

    size: Annotated[int, Field(ge=0, lt=10**6)]
    unit: Unit

    @classmethod
    def parse(cls, written: str, where: str, has_dates: bool) -> "Span":
        found = _SPAN.fullmatch(written.strip().lower())
        if found is None or (bool(found[2]) != has_dates and int(found[1])):
            form = (
                "a whole number of a unit from seconds to years, such as 90 days"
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
            return self.size * SECONDS.get(self.unit, 1)
        starts = month_start(np.zeros(1), np.arange(48))
        return int((month_start(starts, self.months) - starts).max())

    def shift(self, times: np.ndarray, direction: np.ndarray | int = 1) -> np.ndarray:
        """Each time moved by this span: forward, or back with a direction of -1.

        Months keep the time of day, and a month's last day moves to another's, so that the
        windows of successive cases meet.

        >>> april_30 = np.array(["2023-04-30T09:00"], "datetime64[s]").astype(float)
        >>> print(Span(size=1, unit="month").shift(april_30).astype("datetime64[s]"))
        ['2023-05-31T09:00:00']
        """
        if not self.months:
            return times + direction * self.length
        later = direction * self.months
        same_day = month_start(times, later) + _days_into_month(times) * DAY
        last_day = month_start(times, later + 1) - DAY
        is_last = month_start(times, 1) - times <= DAY
        return np.where(is_last, last_day, np.minimum(same_day, last_day)) + times % DAY

    def before(self, times: np.ndarray) -> np.ndarray:
        """At least this long before each time. Unlike `shift`, it keeps the times in order: months
        go back to the start of a day, and the 28th to the 31st count as one day."""
        if not self.months:
            return times - self.length
        days = np.minimum(_days_into_month(times), _LAST_COMMON_DAY - 1)
        return month_start(times, -self.months) + days * DAY

    def just_after_start(self, times: np.ndarray) -> np.ndarray:
        """The first time that is less than this long before each. Six months then hold six monthly
        snapshots, at whatever hour and on whichever of a month's last days they were taken."""
        if not self.months:
            return just_after(self.before(times))
        is_late = _days_into_month(times) >= _LAST_COMMON_DAY - 1
        return np.where(is_late, month_start(times, 1 - self.months), self.before(times) + DAY)

    def can_start_at(self, times: np.ndarray) -> np.ndarray:
        """Months start on their first day, weeks and days at midnight, and hours on the hour."""
        if self.months:
            return times == month_start(times)
        step = min(self.length, DAY)
        return np.floor(times / step) * step == times


A_DAY = Span(size=1, unit="day")
_LONGER = (Span(size=1, unit="year"), Span(size=6, unit="month"), Span(size=1, unit="quarter"))
# What times of day are often rounded down to, longest first.
_ROUNDINGS = (Span(size=1, unit="hour"), *(Span(size=n, unit="minute") for n in (30, 15, 5, 1)))


class TimeScale(Stored):
    """What the times of one column stand for, on the clock of the study's cases.

    A cell's span depends on its value alone, and not on its spelling or on other cells. So it is
    the same in a file, a DataFrame and a database, in which a date may come as a midnight.

    >>> times = np.array([0.0, 9.5 * 3600])  # a date, and half past nine on that day
    >>> scale = TimeScale(precisions=(A_DAY, Span(size=1, unit="minute")))
    >>> (scale.lasts(times) - times + 1).tolist()
    [86400.0, 60.0]
    """

    # Longest first. A cell spans the first of these that can start at it, or else one second.
    precisions: tuple[Span, ...] = ()
    # The second of the day at which dates are written, if that is not midnight but, say, noon.
    date_clock: Annotated[int, Field(ge=0, lt=DAY)] = 0
    # Of this column's clock, and of the cases'. None is UTC, or no zone at all.
    zone: TimeZone = None
    case_zone: TimeZone = None

    @property
    def period(self) -> Span | None:
        """The week, month, quarter or year that a date stands for, if it is more than its day."""
        return next((one for one in self.precisions if one.length > DAY), None)

    def dated(self, times: np.ndarray) -> np.ndarray:
        """With each date at its midnight."""
        clock = self.date_clock
        return np.where(times % DAY == clock, times - clock, times) if clock else times

    def starts(self, times: np.ndarray) -> np.ndarray:
        """The first second of each time's span."""
        times = self.dated(times)
        if self.zone == self.case_zone:
            return times
        return clock_changes(self.case_zone).local(clock_changes(self.zone).utc(times))

    def lasts(self, times: np.ndarray) -> np.ndarray:
        """The last second of each time's span.

        When clocks go back, an hour comes twice. A row from it counts only once both are over.
        """
        lasts = times = self.dated(times)
        for span in reversed(self.precisions):
            ends = month_start(times, span.months) if span.months else times + span.length
            lasts = np.where(span.can_start_at(times), ends - 1, lasts)
        if self.zone is None and self.case_zone is None:
            return lasts
        return clock_changes(self.case_zone).reached(clock_changes(self.zone).utc(lasts))


@dataclass(frozen=True)
class LookAhead:
    """Which rows come after a case, for its outcome."""

    scale: TimeScale  # of the cases
    # Whether rows that overlap the case's own span count. None: nobody has said, and they do not.
    same_day: bool | None

    def window(
        self, times: np.ndarray, span: Span | None, count: np.ndarray | int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each case, the first time of its window of `count` spans, and the first one past it.

        With `same_day` the window begins with the case's own span, and holds the rows that end in
        it. Otherwise it begins when that span is over, and holds the rows that start in it.
        """
        edge = times if self.same_day else self.scale.lasts(times)
        far_edge = span.shift(edge, count) if span else edge + np.inf
        return (edge, far_edge) if self.same_day else (just_after(edge), just_after(far_edge))


def find_precisions(
    times: np.ndarray,
    keys: np.ndarray | None = None,
    notations: Collection[str] = (),
    given: Span | None = None,
) -> tuple[Span, ...]:
    """`TimeScale.precisions` for a column of dates, from its training rows.

    `times` and `keys` have shape (rows,), and `notations` are as in the column's reading rule.
    `given` is the user's own word on what a time stands for.

    >>> quarters = np.array(["2020-01", "2020-04", "2020-07"] * 10, "datetime64[s]")
    >>> [str(span) for span in find_precisions(quarters.astype(float))]
    ['1 quarter', '1 day']
    """
    known = np.isfinite(times)
    times, keys = times[known], None if keys is None else keys[known]
    dates, clocked = times[times % DAY == 0], times[times % DAY > 0]
    usual = given or _period(dates, notations) or _beat(times, keys) or A_DAY
    if usual.length < DAY:
        return (usual,)
    rounded = (
        span
        for span in _ROUNDINGS
        if len(clocked) >= _FEWEST_ROWS and span.can_start_at(clocked).mean() > _NEARLY_ALL
    )
    return tuple(dict.fromkeys([usual, A_DAY, *islice(rounded, 1)]))


def find_date_clock(times: np.ndarray) -> int:
    """`TimeScale.date_clock`. A time of day that never varies tells nothing beyond the date."""
    times = times[np.isfinite(times)]
    if len(np.unique(times // DAY)) < _FEWEST_ROWS:
        return 0
    clock = np.median(times % DAY)
    return int(clock) if (times % DAY == clock).mean() > _NEARLY_ALL else 0


def _period(dates: np.ndarray, notations: Collection[str]) -> Span | None:
    """Statements are often dated by the first day of the month or week that they tell of."""
    month = Span(size=1, unit="month")
    found = [Span(size=1, unit=unit) for unit in get_args(Unit) if unit in notations]
    firsts = dates[month.can_start_at(dates)]
    if len(firsts) >= max(_FEWEST_ROWS, len(dates) / 2) and np.ptp(firsts):
        months = _months(firsts).astype(np.int64)
        found += [month, *(span for span in _LONGER if _keep_to_one(months, span.months))]
    elif len(dates) >= _FEWEST_ROWS and _keep_to_one((dates // DAY).astype(np.int64), 7):
        found.append(Span(size=1, unit="week"))
    return max(found, key=lambda span: span.length, default=None)


def _keep_to_one(numbers: np.ndarray, cycle: int) -> bool:
    """Whether nearly all fall on one place of a cycle, and not merely because they are equal."""
    usual = numbers[numbers % cycle == np.bincount(numbers % cycle).argmax()]
    return len(usual) > _NEARLY_ALL * len(numbers) and np.ptp(usual) > 0


def _beat(times: np.ndarray, keys: np.ndarray | None) -> Span | None:
    """The steady step, shorter than a day, of readings such as the weather by the hour.

    Their midnight is one more reading, and no date.
    """
    if keys is None or len(times) < _FEWEST_ROWS:
        return None
    some = np.flatnonzero(keys % (1 + len(times) // _ROWS_TO_SORT) == 0)
    order = some[np.lexsort((times[some], keys[some]))]
    steps = np.diff(times[order])[np.diff(keys[order]) == 0]
    step = int(np.median(steps[steps > 0])) if steps.any() else DAY
    if not 0 < step < DAY or DAY % step or (steps == step).sum() < len(some) / 2:
        return None
    unit = next(unit for unit, seconds in SECONDS.items() if step % seconds == 0)
    span = Span.model_validate({"size": step // SECONDS[unit], "unit": unit})
    return span if span.can_start_at(times).mean() > _NEARLY_ALL else None


def time_text(time: float, has_dates: bool) -> str:
    """Its day, or its number."""
    if not np.isfinite(time):
        return "no time"
    return str(np.datetime64(int(time // DAY), "D")) if has_dates else f"{time:.15g}"


def just_after(times: np.ndarray) -> np.ndarray:
    return np.nextafter(times, np.inf)


@singledispatch
def month_start(times: Any, later: np.ndarray | int = 0) -> Any:
    """The first second of each time's month, or of the month that is so many `later`."""
    return (_months(times) + later).astype("datetime64[s]").astype(np.float64)


def _months(times: np.ndarray) -> np.ndarray:
    """A blank counts as 1970."""
    days = (np.nan_to_num(times) // DAY).astype(np.int64).astype("datetime64[D]")
    return days.astype("datetime64[M]")


def _days_into_month(times: np.ndarray) -> np.ndarray:
    return (times - month_start(times)) // DAY
