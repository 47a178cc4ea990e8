"""Columns that seem to say only who, which row or when: contacts, ids and dates.

A model would learn them by heart. These are guesses: `init` writes them into params, and a run
stops to ask about a column that params leave open.
"""

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says, says_only, starts_with
from scoreline.core.inputs import as_number
from scoreline.statistics.disclosure import FEWEST_PEOPLE

CONTACT = "it looks like a name, an address or a contact detail"
DATE = "it is a date, and every later case lies beyond the dates of training"
DIGITS = "it looks like a date that is written as a number"
# An email address, a phone number or an IBAN.
CONTACT_SHAPE = (
    r"[^@\s]+@[^@\s]+\.\w+|\+\d[\d ()./-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
    r"|[A-Z]{2}\d\d[A-Z\d ]{11,32}"
)
# With fewer values than this, a column is a set of kinds, and any shape may be chance.
MANY_VALUES = 20
# A share that leaves room for stand-ins and slips, such as 99991231 among dates.
MOST = 0.9
# No name or address runs to this many words. A column called `email` that does holds the letters.
PROSE = 15
# Seconds since 1970, from 1995 to 2039.
_FIRST_SECOND, _LAST_SECOND = 8e8, 2.2e9
_DIGIT_FORMATS = ("%Y%m%d", "%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y")
# Shapes show in this many rows, or distinct values.
_ROWS, _SAMPLE = 20_000, 300


def suspicion(column: pd.Series, time: pd.Series | None = None) -> str | None:
    """Why a column seems to be no input, if it does. Its rows are in the file's order, without
    special codes. `time` holds the same cases' dates.

    >>> suspicion(pd.Series(range(7000, 7300), name="ticket"))
    'it looks like a running number'
    >>> suspicion(pd.Series([1200.0, 350.0, 980.0] * 100, name="account_balance"))
    """
    some = column.iloc[:: len(column) // _ROWS + 1]
    if is_date(column):
        return DATE if some.nunique() > 1 else None
    if is_contact(some):
        return CONTACT
    if holds_dates(some):
        return DIGITS
    if time is not None and _mirrors_time(some, time[some.index]):
        return f"it seems only to count the time to or from {time.name}"
    is_numbered = ends_in(column.name, "id_mark") and is_whole(column) and _is_own(column)
    if is_numbered or is_named_id(column) or (names_id(column.name) and _is_mostly_rare(column)):
        return "it looks like an id"
    if is_number(column):
        return why_serial(column)
    return "nearly every row has its own value" if _is_own(column) else None


def names_id(name: object) -> bool:
    """Such as item_id or customer_no."""
    return (says(name, "id") and not says(name, "counted")) or names_case(name)


def names_case(name: object) -> bool:
    """Whether a name is that of a person's or a record's id, such as `id`, `client` or `loan_no`.

    >>> names_case("NumeroDeContrato"), names_case("store_id"), names_case("loan")
    (True, False, False)
    """
    if says_only(name, "id") or says_only(name, "person", "personal_number"):
        return True
    if ends_in(name, "id_mark"):
        return ends_in(name, "person", "record", ignoring=("id_mark",))
    return starts_with(name, "id_mark") and says_only(name, "id_mark", "person", "record")


def is_named_id(column: pd.Series) -> bool:
    """Whether it has the name of a person's or a record's id, and values that could be such."""
    if not names_case(name := column.name):
        return False
    if (values := column.nunique()) < min(MANY_VALUES, column.count() / 2 + 1):
        return False
    if not is_number(column):
        return not (is_date(column) or says_only(name, "thing"))
    # A count, such as num_account, has small values with rare large ones.
    return is_whole(column) and (says(name, "id") or column.median() >= values / 4)


def _is_mostly_rare(column: pd.Series) -> bool:
    """Whether most rows have a value that too few share to learn from."""
    if is_number(column) != is_whole(column) or column.nunique() < MANY_VALUES:
        return False
    rows = column.value_counts()
    return bool(rows[rows < FEWEST_PEOPLE].sum() > rows.sum() / 2)


def _is_own(column: pd.Series) -> bool:
    return column.nunique() > max(MANY_VALUES, MOST * column.count())


def names_contact(name: object) -> bool:
    """Such as work_phone, address_line_1 or nombre_cliente; but not phone_type or product_name."""
    people, parts = ("person", "other_person"), ("id_mark", "contact_part")
    if ends_in(name, "contact", ignoring=parts):
        return True
    is_own = says(name, "contact") or (says(name, "name") and says(name, *people))
    is_last = ends_in(name, "name") and not says(name, "thing")
    return is_own and (is_last or says_only(name, "contact", "name", *people, *parts))


def is_contact(column: pd.Series) -> bool:
    """A person's name, address, email or phone, by the column's name or the shape of its values."""
    if is_date(column) or (is_number(column) and not names_contact(column.name)):
        return False
    if len(values := pd.Series(column.dropna().unique())) < MANY_VALUES / 2:
        return False
    if is_number(column):
        return _is_reference(np.sort(values), digits=6)
    cells = values.head(_SAMPLE).astype("str")
    if cells.str.count(" ").median() >= PROSE:
        return False
    if names_contact(column.name) or cells.str.fullmatch(CONTACT_SHAPE).mean() > MOST:
        return True
    # A house's number, and a word such as "street".
    numbered = cells[cells.str.contains(" ") & cells.str.contains(r"\d")]
    return sum(says(cell, "street") for cell in numbered) > len(cells) / 2


def holds_dates(column: pd.Series) -> bool:
    """Whether its numbers are dates, such as 20240131, 202401 or Unix time. A year is none."""
    values = np.setdiff1d(column.dropna().unique(), [0]) if is_whole(column) else np.empty(0)
    if len(values) < 5:
        return False
    # A month comes first, and then perhaps a day, minutes and seconds.
    months = (values // scale for scale in (1, 10**2, 10**6, 10**8))
    forms = [(m > 1900_00) & (m < 2100_00) & np.isin(m % 100, range(1, 13)) for m in months]
    if len(values) >= MANY_VALUES and not _are_amounts(values, column.name):
        seconds = (values / scale for scale in (1, 1e3, 1e6, 1e9))
        forms += [(one >= _FIRST_SECOND) & (one <= _LAST_SECOND) for one in seconds]
    return any(form.mean() >= MOST for form in forms) or bool(digit_formats(column))


def digit_formats(column: pd.Series) -> list[str]:
    """Each format, such as %y%m%d, in which all of a column's digits are dates.

    >>> days = pd.Series(pd.date_range("1993-01-01", periods=400).strftime("%y%m%d"))
    >>> digit_formats(days.astype(float))
    ['%y%m%d']
    """
    if not (is_whole(column) or isinstance(column.dtype, pd.CategoricalDtype)):
        return []
    values = np.unique(pd.to_numeric(np.asarray(column.dropna().unique()), errors="coerce"))
    if len(values) < MANY_VALUES or not (values[0] > 100 and 10**4 < values[-1] < 10**8):
        return []
    # Each of the formats has a month in its middle or at its start.
    if not any(np.isin(values // 10**at % 100, range(1, 13)).all() for at in (2, 4, 6)):
        return []
    digits = pd.Series(values[:: len(values) // _SAMPLE + 1]).map("{:.0f}".format)
    found = []
    for form in _DIGIT_FORMATS:
        cells = digits.str.zfill(8 if "%Y" in form else 6)
        days = pd.to_datetime(cells, format=form, errors="coerce")
        # A short run of codes, such as one town's postcodes, may all be days of one month.
        is_spread = days.dt.month.nunique() > 2 and days.dt.day.nunique() > 12
        if is_spread and (days.dt.strftime(form) == cells).all() and days.dt.year.min() > 1900:
            found.append(form)
    return found


def _mirrors_time(column: pd.Series, time: pd.Series) -> bool:
    """Such as months on book, which is always 0 for a new case, or the date as 2016.5."""
    if not is_number(column) or time.dtype.kind not in "fiM":
        return False
    both = pd.DataFrame({"own": as_number(column), "time": as_number(time)}).dropna()
    if both.nunique().min() < 5 or abs(correlation := both.rank().corr().iloc[0, 1]) < 0.99:
        return False
    # Last year's sales may rise nearly as steadily, but they sometimes fall.
    return correlation < 0 or both.sort_values(["time", "own"])["own"].is_monotonic_increasing


def why_serial(column: pd.Series) -> str | None:
    """Whether these numbers were handed out, not measured. None for a quantity, sorted or not."""
    values = column.iloc[:_ROWS].dropna().to_numpy(float)
    hundredths = np.round(values * 100)
    distinct = np.unique(hundredths)
    if len(distinct) < max(MANY_VALUES, len(values) / 5):
        return None
    if not np.allclose(values * 100, hundredths, rtol=1e-14, atol=1e-6):
        return None
    if _avoids_repeats(distinct, len(values)) or _counts_rows(values, distinct):
        return "it looks like a running number"
    is_reference = _is_reference(distinct / 100, digits=8) and not says(column.name, "amount")
    return "it looks like a phone or reference number" if is_reference else None


def _avoids_repeats(distinct: np.ndarray, size: int) -> bool:
    """So close together that measurements would often coincide, yet they hardly ever do. This
    holds in any order of the rows, and across jumps such as a new year's prefix."""
    if np.abs(distinct).max() >= 2**62:
        return False
    gaps = np.diff(distinct)
    gaps /= np.gcd.reduce(gaps.astype(np.int64))
    # Around each value, the share of the possible values that are taken.
    taken = 8 / np.convolve(gaps, np.ones(8), "valid")
    # Where nearly every value is taken, chance would have repeated twice as many.
    by_chance = taken.sum() / (1 if np.median(taken) > 0.6 else 2)
    # Where ten repeats are expected, none is a 1 in 20,000 event.
    return bool(by_chance >= 10 and size - len(distinct) <= by_chance / 20)


def _counts_rows(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Rises or falls with the rows at a steady pace, as a sorted quantity seldom does."""
    steps = np.sign(np.diff(values))
    if min((steps > 0).mean(), (steps < 0).mean()) > 0.02:
        return False
    gaps, span = np.diff(distinct), np.ptp(distinct)
    usual = gaps[gaps <= 20 * np.median(gaps)]
    # Between sorted measurements, the gaps vary by at least their mean.
    regular = usual.std() / usual.mean() < 1 - max(0.15, 3 / np.sqrt(len(usual)))
    if regular and len(distinct) >= 0.98 * len(values):
        return True
    # With ragged steps or repeats, it must also be a short stretch of a count that began long ago.
    line = np.linspace(distinct[0], distinct[-1], len(distinct))
    even = np.abs(distinct - line).max() < span / 20
    return bool(even and len(distinct) >= 100 and distinct[0] > span and not (distinct % 100).any())


def _is_reference(distinct: np.ndarray, digits: int) -> bool:
    """Whether these sorted numbers are whole, long, of one length and unlike amounts."""
    if (distinct % 1).any():
        return False
    lengths = np.bincount(np.log10(distinct.clip(1)).astype(int) + 1)
    is_even = lengths.argmax() >= digits and lengths.max() >= MOST * len(distinct)
    return bool(is_even) and not _are_amounts(distinct)


def _are_amounts(distinct: np.ndarray, name: object = "") -> bool:
    """Amounts are round, or they thin out smoothly toward the top. Numbers that are handed out,
    and moments, lie evenly or in clumps, and stop short."""
    if says(name, "date", "date_mark"):
        return False
    *deciles, top = np.quantile(distinct, [*np.arange(1, 10) / 10, 0.995])
    steps = np.diff(deciles)
    tapers = top - deciles[-1] > 2 * steps.mean() and steps.max() < 5 * np.median(steps)
    is_round = (distinct % 100 == 0).mean() > 0.5 and distinct[-1] < 1e12
    return bool(tapers or is_round or says(name, "amount", "balance"))
