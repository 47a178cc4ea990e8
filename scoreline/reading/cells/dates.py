"""Dates as people write them. One with a time zone becomes UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError
from scoreline.core.names import category_key
from scoreline.reading.cells.spellings import (
    FEW_SPELLINGS,
    Cells,
    Column,
    Parsed,
    as_array,
    has_footnote,
    is_date,
    is_text,
    keys_of,
    tidy,
    unknown_keys,
)
from scoreline.reading.rules import FIRST_YEAR

DAY, MONTH = "day", "month"
DAYS_SINCE = "days since "
DTYPE, _MOMENT = "datetime64[us]", pa.timestamp("us")
Pair = tuple[datetime | None, datetime | None]  # if the day is first, and if the month is

_NEITHER: Pair = (None, None)
_LONGEST = 80
_SERIAL_ZERO = datetime(1899, 12, 30)
_MONTH_NAMES = (
    "january enero janeiro janvier januar gennaio januari января январь",  # codespell:ignore
    "february febrero fevereiro fevrier februar "  # codespell:ignore
    "febbraio februari февраля февраль",
    "march marzo marco mars marz mrz maart mrt марта",  # codespell:ignore
    "april abril avril aprile апреля апрель",
    "may mayo maio mai maggio mei мая май",
    "june junio junho juin juni giugno июня июнь",  # codespell:ignore
    "july julio julho juillet juli luglio июля июль",  # codespell:ignore
    "august agosto aout augustus августа",
    "september septiembre setembro septembre settembre сентября сентябрь",
    "october octubre outubro octobre oktober ottobre октября октябрь",  # codespell:ignore
    "november noviembre novembro novembre ноября ноябрь",
    "december diciembre dezembro decembre dezember dicembre декабря декабрь",  # codespell:ignore
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_CLOCK = re.compile(
    r"(?:[ t:]|, | at )(\d\d?)(?::(\d\d)|(?<=\d{4}-\d\d-\d\d[ t]\d\d))"
    r"(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])([01]\d|2[0-3]):?([0-5]\d)?)?$"
)
_DAY_AND_CLOCK = r"^(?P<day>[^:]{1,40}[ T])(?P<clock>\d\d?:\d\d[ -~]{0,30})$"
_WEEKDAY = re.compile(
    r"^((mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,? |[^\W\d]{5,}, (?=\d\d?\b))"
)
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th|er)\b|\b(del?|of|г)\b")  # codespell:ignore
_YEAR_FIRST = re.compile(r"(\d{4})(?: ?([-/.年년]) ?)(\d\d?)(?:(?:\2|[月월]) ?(\d\d?)[.日일]?|月)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/]((?:19|20)\d\d)")
_QUARTER = re.compile(r"(?=.*\b(\d{4})(?!\d))(?:\d{4}[- ]?q([1-4])|q([1-4])[- ]\d{4})")


def parse_date(raw: str, sure: bool = False) -> Pair:
    """One cell. Where it is `sure` to be a date, 20240131 and a spreadsheet's 45322 count too."""
    if len(raw) > _LONGEST or has_footnote(raw):
        return _NEITHER
    text = _WEEKDAY.sub("", category_key(tidy(raw)))
    try:
        if sure and (counted := _from_count(text)):
            return counted, counted
        clock = _CLOCK.search(text)
        since_midnight = _time_of_day(clock) if clock else timedelta()
        one, other = _days(text[: clock.start()].rstrip(", ") if clock else text, sure)
        return one and one + since_midnight, other and other + since_midnight
    except (ValueError, OverflowError):
        return _NEITHER


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if hour > (12 if clock[5] else 24) or minute > 59 or second > 60 or (hour == 24 and minute):
        raise ValueError(clock[0])
    if clock[5]:
        hour = hour % 12 + 12 * (clock[5] == "p")
    zone = (60 * int(clock[7] or 0) + int(clock[8] or 0)) * (-1 if clock[6] == "-" else 1)
    micro = int((clock[4] or "").ljust(6, "0")[:6])
    return timedelta(hours=hour, minutes=minute - zone, seconds=second, microseconds=micro)


def _days(text: str, sure: bool) -> Pair:
    if parts := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = parts.groups()
        if mark == "." and len(text) < len("01.02.24") and not sure:
            return _NEITHER  # a version, such as 1.2.10
        return _day(year, second, first), _day(year, first, second)
    if parts := _YEAR_FIRST.fullmatch(text):
        # Without a day, 2018.5 is a number and 1234-5 a code.
        whole = parts[4] or (parts[2] != "." and text[:2] in ("19", "20"))
        day = _day(parts[1], parts[3], parts[4] or "1") if whole else None
    elif parts := _MONTH_YEAR.fullmatch(text):
        day = _day(parts[2], parts[1], "1")
    elif sure and (parts := _QUARTER.fullmatch(text)):
        day = _day(parts[1], 3 * int(parts[2] or parts[3]) - 2, "1")
    else:
        day = _with_month_name(text)
    return day, day


def _with_month_name(text: str) -> datetime | None:
    if re.search(r"[^\w ,./'-]", text):
        return None
    pieces = re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", text))
    words = [piece for piece in pieces if not piece.isdecimal()]
    numbers = [piece for piece in pieces if piece.isdecimal()]
    if len(words) != 1 or words[0] not in _MONTHS or len(numbers) not in (1, 2):
        return None
    month = _MONTHS[words[0]]
    if len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return _day(year, month, day)
    # Dec-11 is how a spreadsheet shows a month; 11-Dec and Dec 11 are days without a year.
    is_year = len(numbers[0]) == 4 or re.fullmatch(r"\D+[-']\d\d", text)
    return _day(numbers[0], month, "1") if is_year else None


def _day(year: str, month: int | str, day: str) -> datetime | None:
    if len(year) not in (2, 4):
        return None
    try:
        return datetime(
            _full_year(int(year)) if len(year) == 2 else int(year), int(month), int(day)
        )
    except ValueError:
        return None


def _full_year(year: int) -> int:
    return FIRST_YEAR + (year - FIRST_YEAR) % 100


def _from_count(text: str) -> datetime | None:
    if re.fullmatch(r"(19|20)\d\d(\d\d){0,2}", text):
        return _day(text[:4], text[4:6] or 1, text[6:] or "1")
    if re.fullmatch(r"(19|20)\d{6}t?\d{6}", text):
        return datetime.strptime(text.replace("t", ""), "%Y%m%d%H%M%S")
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if re.fullmatch(r"1\d{9}(\d{3})?", text):  # seconds or milliseconds since 1970
        return datetime(1970, 1, 1) + timedelta(milliseconds=int(text.ljust(13, "0")))
    return None


def order_of(date_format: str | None) -> str | None:
    """DAY or MONTH, if the format starts with one and goes on with the other."""
    start = re.match(r"%-?([dm])\W+%-?[dm]", date_format or "")
    return {"d": DAY, "m": MONTH}[start[1]] if start else None


def _with_format(raw: str, date_format: str) -> Pair:
    """Other plain spellings may stand beside the user's format, as ISO dates often do."""
    if date_format.startswith(DAYS_SINCE):
        return _since(raw, date_format.removeprefix(DAYS_SINCE))
    if order_of(date_format) and any(general := parse_date(raw, sure=True)):
        return general
    text = tidy(raw)
    with suppress(ValueError):
        return (day := _formatted(text, date_format)), day
    # A format for the day holds for 24/01/31 17:05 too, which else would be 24 January.
    if "%M" not in date_format and (clock := _CLOCK.search(text.lower())):
        with suppress(ValueError, OverflowError):
            day = _formatted(text[: clock.start()].rstrip(", "), date_format) + _time_of_day(clock)
            return day, day
    return parse_date(raw)


def _since(raw: str, epoch: str) -> Pair:
    if (start := parse_date(epoch)[0]) is None:
        raise UserError(
            f'params.yaml: columns.types: write "{DAYS_SINCE}" and a date, not {epoch}.'
        )
    try:
        day = start + timedelta(seconds=round(float(raw.replace(",", ".")) * 86_400))
    except (ValueError, OverflowError):
        return parse_date(raw)
    return day, day


def is_format(asked: str) -> bool:
    """Whether an entry of `columns.types` says how dates are written."""
    return "%" in asked or asked.startswith(DAYS_SINCE)


def _formatted(text: str, date_format: str) -> datetime:
    # Saved as a number, 050131 has lost its zero.
    if text.isdecimal() and date_format.replace("%", "").isalpha():
        text = text.zfill(len(_SERIAL_ZERO.strftime(date_format)))
    try:
        day = datetime.strptime(text, date_format.replace("%-", "%"))
    except (ValueError, re.error) as error:
        if isinstance(error, re.error) or re.search("bad directive|stray %", str(error)):
            raise UserError(
                f'params.yaml: columns.types: "{date_format}" is not a date format. '
                'Write one such as "%d/%m/%Y".'
            ) from None
        raise
    day = day.replace(year=_full_year(day.year)) if "%y" in date_format else day
    return day.astimezone(UTC).replace(tzinfo=None) if day.tzinfo else day


def parse_dates(
    cells: Cells, missing: tuple[str, ...] = (), date_format: str | None = None
) -> Parsed:
    """Every spelling in a column that is taken to hold dates."""
    ways = np.full((2, len(cells)), None, DTYPE)
    if len(cells) > FEW_SPELLINGS and (not date_format or order_of(date_format)):
        timed = cells.matching(_DAY_AND_CLOCK)
        ways[:, timed] = _by_parts(cells.texts.filter(timed))
    rest = np.isnat(ways).all(axis=0)
    ways[:, rest] = _one_by_one(cells.where(rest), date_format)
    dates = Parsed(cells, {DAY: ways[0], MONTH: ways[1]}, np.zeros(len(cells), bool))
    coded = np.zeros(len(cells), bool)
    if missing:
        # By value too, as `plain_dates` does: a cell's neighbours decide which of the two reads it.
        is_code = np.isin(ways, np.array(missing_dates(missing), DTYPE))
        coded = dates.read & (is_code | np.isnat(ways)).all(axis=0)
        dates.refuse(coded | cells.among(keys_of(missing), dates.read))
    dates.blank = coded | cells.among(unknown_keys(missing), ~dates.read)
    return dates


def _one_by_one(texts: list[str], date_format: str | None = None) -> np.ndarray:
    pairs = [_sure_date(text, date_format) if len(text) <= _LONGEST else _NEITHER for text in texts]
    moments = pa.array(chain.from_iterable(pairs), _MOMENT)
    return moments.to_numpy(zero_copy_only=False).reshape(-1, 2).T


@lru_cache(maxsize=2**14)  # the same days come again in every batch of a file
def _sure_date(text: str, date_format: str | None) -> Pair:
    return _with_format(text, date_format) if date_format else parse_date(text, sure=True)


def _by_parts(texts: pa.Array) -> np.ndarray:
    """Moments seldom recur, but their days and times of day do. NaT where this cannot tell."""
    days, clocks = map(Cells, pc.extract_regex(texts, _DAY_AND_CLOCK).flatten())
    midnights = _one_by_one([f"{day}00:00" for day in days.texts.to_pylist()])
    times = pa.array(map(_clock_alone, clocks.texts.to_pylist()), pa.duration("us"))
    ways = midnights[:, days.codes] + times.to_numpy(zero_copy_only=False)[clocks.codes]
    ways[:, _outside(ways).any(axis=0)] = None
    return ways


@lru_cache(maxsize=2**11)
def _clock_alone(text: str) -> timedelta | None:
    with suppress(ValueError):
        if clock := _CLOCK.fullmatch(f" {text.lower()}"):
            return _time_of_day(clock)
    return None


def missing_dates(missing: Iterable[str]) -> list[datetime]:
    """The user's codes for unknown that are dates, such as 9999-12-31."""
    return sorted({day for text in missing for day in parse_date(text) if day})


def plain_dates(column: Column, missing: tuple[str, ...] = ()) -> np.ndarray | None:
    """The fast way, for stored dates and ISO 8601 text. None for anything else."""
    if (stored := stored_dates(column)) is None and (stored := stored_dates(column, "UTC")) is None:
        return None
    values = as_array(stored, _MOMENT)
    if is_text(column) and _outside(values).any():
        return None
    values[np.isin(values, np.array(missing_dates(missing), DTYPE))] = None
    return values


def stored_dates(column: Column, zone: str | None = None) -> Column | None:
    """A column of dates as it is, or ISO 8601 text as dates: all with a `zone`, or all without."""
    if is_text(column):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.timestamp("us", zone))  # to fail fast on other text
            return column.cast(pa.timestamp("us", zone))
    return column if is_date(column) else None


def _outside(values: np.ndarray) -> np.ndarray:
    """Arrow and NumPy have a year 0, and Python does not."""
    return (values < np.datetime64(datetime.min)) | (values > np.datetime64(datetime.max))


# Which hundred years a column's two-digit years lie in. Training decides, and scoring replays.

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
