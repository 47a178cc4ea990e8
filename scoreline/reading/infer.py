"""Which type a column has when the user has not said."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.columns.vocabulary import ends_in, says, starts_with
from scoreline.reading.cells.dates import parse_date
from scoreline.reading.cells.numbers import POINT, Numbers, is_money, parse_number
from scoreline.reading.cells.spellings import (
    Cells,
    Column,
    Parsed,
    any_matches,
    is_text,
    unknown_keys,
)

_SAMPLE = 300
# With more values than this, labels would lose the order and nearness that a model needs.
FEW_LEVELS = 20
# A spreadsheet's days, 202401, 20240131, and seconds or milliseconds since 1970.
_DAY_COUNTS = ((1e4, 6e4), (190_001, 209_912), (19_000_101, 20_991_231), (1e9, 2e9), (1e12, 2e12))
# Without a name to go by: a spreadsheet's days from 1990 to 2035, and 20240131.
_LIKELY_DAY_COUNTS = ((32_874, 49_675), (19_000_101, 20_991_231))
_FEW_DAYS = 10
# Up to this many days since 1960 is before 2036. A spreadsheet's days would be before 1976.
_LAST_UNPLACED_DAY = 27_758
_BAND = re.compile(r"[<>≤≥]|\d ?\+|\d ?(-|–|to) ?\d")


def looks_like(cells: Cells, missing: tuple[str, ...]) -> str | None:
    """The type, "date" or "number", that a sample of the spellings makes worth trying on all."""
    sample = np.zeros(len(cells), bool)
    sample[:: len(cells) // _SAMPLE + 1] = True
    sample &= ~cells.among(unknown_keys(missing), sample)
    # A column of nothing but an accountant's dashes is zeros.
    texts = cells.where(sample) or list(filter(parse_number, cells.texts[:_SAMPLE].to_pylist()))
    dates = sum(any(parse_date(text)) for text in texts)
    # Any words may follow a number, as in an address. Only those that recur are a unit.
    found = Counter(number.unit for number in map(parse_number, texts) if number)
    numbers = found.pop("", 0) + max(found.values(), default=0)
    # Numbers among dates may be a spreadsheet's day counts.
    counted = sum(any(parse_date(text, sure=True)) for text in texts) if dates else 0
    if 2 * counted > len(texts) and not all(map(_is_season, texts)):
        return "date"
    return "number" if numbers and 10 * numbers >= len(texts) else None


def _is_season(text: str) -> bool:
    """2010-11 beside 2011-12 is a financial year, not November."""
    years = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def are_codes(column: Column, values: np.ndarray) -> bool:
    """Whole numbers that would lose leading zeros, or digits, as a float64."""
    if np.fmax.reduce(values, initial=0) > 2**53:
        if pa.types.is_integer(column.type) or (
            pa.types.is_decimal(column.type) and not (np.floor(values) < values).any()
        ):
            return True
        if is_text(column) and not any_matches(column, r"\d[.,eE]|(?i)inf"):
            return True
    if not is_text(column) or any_matches(column[:100], r"\d[.,]\d"):
        return False
    starts = pc.or_(pc.starts_with(column, "0"), pc.starts_with(column, " "))
    padded = column.filter(pc.and_(starts, pc.greater(pc.binary_length(column), 1)))
    if not any_matches(padded[:1000], r"^ *0\d+ *$") or any_matches(column, r"\d[.,]\d|^ *-\d"):
        return False
    # 01 beside 0 is only a padded count.
    return any_matches(padded, r"^ *0\d\d") or not any_matches(column, r"^ *\d *$")


def are_quantities(numbers: Numbers, unit: str, name: str) -> bool:
    """Whether a column of numbers, perhaps with words among them, is meant as numbers.

    If so its words are faults to report. If not, they and the numbers are all labels.
    """
    cells, read, bad = numbers.cells, numbers.read, numbers.bad
    if not read.any() or cells.matching(r'^(="|\')0\d').any():
        return False
    worded = bool(unit) and not _is_sign(unit)
    if not (worded or bad.any()):
        return True
    values = numbers.ways[POINT][read]
    whole = bool((values == np.round(values)).all())
    if whole and (_names_code(name) or (worded and _are_lettered_codes(numbers))):
        return False
    if worded:
        read, bad = read & ~numbers.bare, bad | numbers.bare
    if not bad.any():
        return True
    # Codes such as V45 and E885 recur among the numbers, which are then codes too.
    coded, good, faults = are_coded(numbers), cells.count(read), cells.count(bad)
    if coded.sum() > 1 and cells.count(coded) > max(4, faults / 2):
        return False
    share = faults / (good + faults)
    if whole and read.sum() <= FEW_LEVELS:
        # Such as 0, 1, 2 and 3+.
        bands = all(_BAND.search(x) or says(x, "under", "over") for x in cells.where(bad))
        recurring = faults >= 3 and share >= 0.05 and not numbers.with_unit(_is_sign)[bad].any()
        return not (bands or recurring or (worded and read.sum() == 1)) and share < 0.5
    if worded:  # the bare numbers may be a fault, but they do not make the column text
        bad = numbers.bad
        share = cells.count(bad) / (good + faults)
    few_words = bad.sum() <= 3 and read.sum() > FEW_LEVELS and (share < 0.5 or bad.sum() == 1)
    return few_words or share <= (0.2 if whole else 0.5)


def are_coded(numbers: Parsed) -> np.ndarray:
    """Which of the spellings that are no numbers are a letter or two and digits."""
    return numbers.bad & numbers.cells.matching(r"^\pL{1,2}\d[\w.]*$")


def _names_code(name: str) -> bool:
    """Among codes a word is no fault. `date_id` is a code, and may yet hold dates."""
    is_first = starts_with(name, "id_mark") and starts_with(name, "code")
    return is_first or ends_in(name, "id_mark", "postcode", "article_code", "contact")


def names_date(name: str) -> bool:
    """Not `days_since_born` or `paid_to_date`, which are quantities."""
    return says(name, "date") and not says(name, "counted", "to_date", "postcode")


def _is_sign(unit: str) -> bool:
    return unit in ("%", "‰") or is_money(unit)


def _are_lettered_codes(numbers: Numbers) -> bool:
    """007X, seats such as 12A and 12B, or references of one length that never recur."""
    cells, read = numbers.cells, numbers.read
    if cells.matching(r"^0\d+ ?\pL")[read].any():
        return True
    lettered = cells.matching(r"^\d+[A-Z]+$")
    if not lettered[read].all():
        return False
    if cells.count(lettered & ~read) > 0.05 * cells.count(read):
        return True
    lengths = set(map(len, cells.where(read)))
    is_long = cells.matching(r"^\d{5}")[read].all()
    return bool(is_long and len(lengths) == 1 and cells.count(read) == read.sum())


def are_thousands(values: np.ndarray) -> bool:
    """Whole numbers, of which some have four digits or more."""
    return bool(np.fmax.reduce(values, initial=0) >= 1000 and not (np.floor(values) < values).any())


def unplaced_day_count(values: np.ndarray) -> int | None:
    """The last of a date column's numbers, if it could count days from 1900, 1960 or 1970."""
    last = np.fmax.reduce(values, initial=0)
    return int(last) if _DAY_COUNTS[0][0] <= last <= _LAST_UNPLACED_DAY else None


def possible_day_count(values: np.ndarray, name: str) -> str | None:
    """One of its numbers, if the column's range is that of dates and seldom of amounts."""
    no_date = _names_code(name) or says(name, "counted", "postcode", "nominal", "amount")
    days = [] if no_date else day_counts(values, _LIKELY_DAY_COUNTS)
    return f"{days[0]:.15g}" if len(days) >= _FEW_DAYS else None


def day_counts(
    values: np.ndarray, spans: Sequence[tuple[float, float]] = _DAY_COUNTS
) -> list[float]:
    """A sample of the distinct values, if all lie in one of the spans and can be dates."""
    for part in (values[:100], values):
        if all(((part < low) | (part > high)).any() for low, high in spans):
            return []
    known = np.unique(values[np.isfinite(values)])
    sample = known[:: len(known) // _SAMPLE + 1].tolist()
    return sample if all(any(parse_date(str(day), sure=True)) for day in sample) else []


def is_free_text(cells: Cells) -> bool:
    """Names, references and remarks: nearly every cell differs, so none is a level to learn."""
    if len(cells) <= FEW_LEVELS:
        return False
    once = cells.counts == 1
    remarks = once & cells.matching(r"\S+(\s+\S+){4}|\S@\S")
    return len(cells) > 0.9 * cells.counts.sum() or remarks.sum() > max(FEW_LEVELS, len(cells) / 2)
