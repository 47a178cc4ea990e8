"""What a date's cell tells besides its value: its time zone, or that it names a whole month.

Where a table has a `timezone`, a cell that names a zone is put on that clock. Otherwise it is
put in UTC. A cell that names none is taken as it stands.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cache, singledispatch
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError
from scoreline.reading.cells.dates import stored_dates
from scoreline.reading.cells.spellings import Cells, Column, as_array
from scoreline.reading.doubts import Place
from scoreline.reading.rules import ColumnRule

# A cell names no zone, or UTC, or an offset from it.
PLAIN, UTC, OFFSET = "plain", "utc", "offset"
# Many cells seem to be the dates of a zone other than the table's, each written as its midnight.
FOREIGN_DATES = "foreign dates"

_CLOCK = r"(:\d\d|\dt\d+)[\d:.,]* ?([ap]\.? ?m\.?)? ?"
_ZONE = r"(z|utc|gmt|(utc|gmt)?[-+]\d\d:?(\d\d)?)\s*$"
# Seconds or milliseconds since 1970 are counted in UTC.
_ZONED = rf"(?i){_CLOCK}{_ZONE}|^\s*1\d{{9}}(\d{{3}})?\s*$"
_IN_UTC = r"(?i)(z|utc|gmt|[-+]00:?(00)?|\d{10})\s*$"
_ZONED_MIDNIGHT = rf"(?i)[ t]0?0:00[0:.,]* ?{_ZONE}"
_PERIODS = {
    "month": r"^\s*(\d{4} ?\D ?\d\d?\D?|\d\d?[-/]\d{4}|\pL{3,}\D{1,4}\d{2,4}|\d{6})\s*$",
    "quarter": r"(?i)q[1-4]",
    "year": r"^\s*\d{4}\s*$",
}
# Times to the minute fall on midnight far less often than this.
_BY_CHANCE = 0.01
_FEW_DAYS = 30
_DAY, _WEEK = 86_400, 7 * 86_400
_WEEKS_COVERED = 100 * 52


@dataclass(frozen=True)
class ClockChanges:
    """A zone's offsets from UTC, in seconds. Exported SQL holds these very numbers, since SQLite
    knows no zones and other databases may know them differently."""

    times: np.ndarray  # shape (changes,), in UTC
    offsets: np.ndarray  # shape (changes + 1,): before the first change, and after each

    @property
    def local_times(self) -> np.ndarray:
        """What the clock shows just after each change."""
        return self.times + self.offsets[1:]

    @property
    def high_marks(self) -> np.ndarray:
        """For each offset, the last second that the clock showed before it took effect."""
        return np.append(-1e12, self.times + self.offsets[:-1] - 1)

    def local(self, utc: np.ndarray) -> np.ndarray:
        return utc + step_function(utc, self.times, self.offsets)

    def utc(self, local: np.ndarray) -> np.ndarray:
        """Of a time that comes twice, the later."""
        return local - step_function(local, self.local_times, self.offsets)

    def reached(self, utc: np.ndarray) -> np.ndarray:
        """The latest time that the clock has shown so far. Unlike `local`, it never goes back."""
        return np.maximum(self.local(utc), step_function(utc, self.times, self.high_marks))


@singledispatch
def step_function(times: Any, edges: np.ndarray, results: np.ndarray) -> Any:
    """The result that holds at each time, where each edge begins the next."""
    return results[np.searchsorted(edges, times, "right")]


@cache
def clock_changes(zone: str | None) -> ClockChanges:
    """From 1970, for a hundred years. None is UTC.

    >>> clock_changes("Europe/Madrid").local(np.array([1_690_000_000])) - 1_690_000_000
    array([7200.])
    """
    info = ZoneInfo(zone) if zone else None

    def offset(time: int) -> float:
        found = datetime.fromtimestamp(time, info).utcoffset()
        return found.total_seconds() if found else 0.0

    times, offsets = [], [offset(0)]
    for end in range(_WEEK, _WEEKS_COVERED * _WEEK if zone else 0, _WEEK):
        if (new := offset(end)) != offsets[-1]:
            week = range(end - _WEEK, end + 1)
            times.append(week[bisect_left(week, True, key=lambda t: offset(t) == new)])
            offsets.append(new)
    return ClockChanges(np.array(times, float), np.array(offsets))


class Notations:
    """How each cell of a date column is written. Masks have shape (rows,)."""

    def __init__(self, column: Column, date_format: str | None = None) -> None:
        nowhere = np.zeros(len(column), bool)
        self._zoned = self._in_utc = self._own_midnight = nowhere
        self._periods: dict[str, np.ndarray] = {}
        if getattr(column.type, "tz", None):
            shown = as_array(pc.local_timestamp(column), pa.timestamp("s"))
            self._zoned, self._in_utc = ~nowhere, shown == as_array(column, pa.timestamp("s"))
            self._own_midnight = shown.astype(np.int64) % _DAY == 0
        elif stored_dates(column) is None:
            cells = Cells(column)
            self._zoned, self._in_utc, self._own_midnight, *periods = (
                cells.spread(cells.matching(pattern), False)
                for pattern in (_ZONED, _IN_UTC, _ZONED_MIDNIGHT, *_PERIODS.values())
            )
            self._periods = dict(zip(_PERIODS, periods, strict=True))
            if date_format:
                # Only the format says whether 2401 is a year, a month or a count of days.
                bare = cells.spread(cells.matching(r"^\s*\d+([.,]\d*)?\s*$"), False)
                for name, mask in self._periods.items():
                    mask[bare] = name == _period_of(date_format)

    def on_clock(self, values: np.ndarray, zone: str | None) -> np.ndarray:
        """`values` are as `dates` reads them, with those that name a zone in UTC."""
        if zone is None or not self._zoned.any():
            return values
        seconds = values.astype("datetime64[s]").astype(np.int64)
        offsets = np.where(
            self._zoned & ~np.isnat(values), clock_changes(zone).local(seconds) - seconds, 0
        )
        return values + offsets.astype("timedelta64[s]")

    def found(self, values: np.ndarray, zone: str | None) -> list[str]:
        """`ColumnRule.notations`, given the cells' values on the table's clock."""
        known, zoned = ~np.isnat(values), self._zoned & ~np.isnat(values)
        kinds = {PLAIN: ~zoned, UTC: zoned & self._in_utc, OFFSET: zoned & ~self._in_utc}
        if not known.any():
            return []
        found = [name for name, cells in (kinds | self._periods).items() if (cells & known).any()]
        seconds = values[known].astype("datetime64[s]").astype(np.int64)
        is_foreign = (self._own_midnight[known] & (seconds % _DAY > 0)).mean() > _BY_CHANCE
        if found == [PLAIN] or (found == [UTC] and zone is None):
            is_foreign = _are_converted_dates(seconds, is_utc=found == [UTC])
        return [*found, FOREIGN_DATES] if is_foreign else found


def _period_of(date_format: str) -> str | None:
    """The shortest part of a date that a format names, unless that is a day."""
    parts = set(re.findall(r"%-?(.)", date_format))
    return None if not parts or parts - {*"YymbB"} else "month" if parts - {*"Yy"} else "year"


def _are_converted_dates(seconds: np.ndarray, is_utc: bool) -> bool:
    """Dates that were converted to UTC lie at one hour in winter, and at the next in summer.

    Times that do not say UTC must show both hours, and never on the same day.
    """
    clock = seconds % _DAY
    if np.ptp(clock) not in ((0, 3600) if is_utc else (3600,)) or (clock % 900).any():
        return False
    distinct = np.unique(seconds)
    is_seasonal = len(distinct) > _FEW_DAYS and (np.diff(distinct % _DAY) != 0).mean() < 0.1
    return bool(clock.any()) and (is_utc or is_seasonal)


def replay_zones(rule: ColumnRule, column: Column, values: Any, place: Place) -> Any:
    """New cells on the clock of training. Without a `timezone`, nothing relates a local time to
    one with an offset, so the cells must be of training's kind."""
    if rule.timezone is None and not {PLAIN, OFFSET} & set(rule.notations):
        return values
    cells = Notations(column)
    if rule.timezone is None:
        new = set(cells.found(values, None)) - set(rule.notations)
        if new & {PLAIN, OFFSET}:
            now, then = ("no", "one") if PLAIN in new else ("a", "none")
            raise UserError(
                f"{place.column}: a time names {now} time zone, but in training its times named "
                f"{then}. Write them as in training, or train the model with source.timezone set."
            )
    return cells.on_clock(values, rule.timezone)
