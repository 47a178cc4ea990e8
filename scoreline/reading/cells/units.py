"""The units of numbers: currencies, words, per cent and lengths of time."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import Cells, Column, is_text
from scoreline.reading.doubts import Place
from scoreline.reading.rules import ColumnRule

_SAME = {"us$": "$", "usd": "$", "eur": "€", "euro": "€", "euros": "€", "gbp": "£", "inr": "₹"}
_CODES = re.compile(
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|"
    r"NGN|NOK|NZD|PEN|PHP|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|"
    r"ZAR|Rs\.?|Rp|S/\.?"  # codespell:ignore
)
_CURRENCY_WORDS = re.compile(r"(kr|zł|kč|ft|руб|р|грн|元|円|원|euros?|usd|eur|gbp)\.?")
# Their users all write a decimal point, so $1,706 is no fraction.
WITH_A_POINT = ("$", "£", "¥", "₹")
_ORDINAL = re.compile(r"(st|nd|rd|th)(?![a-z])|(ST|ND|RD|TH)\b")  # codespell:ignore


def currency(text: str) -> str | None:
    """One spelling for the currency that `text` names, if it names one."""
    signed = re.fullmatch(r"[A-Za-z]{0,3}(\W)", text)
    if (
        (signed and unicodedata.category(signed[1]) == "Sc")
        or _CODES.fullmatch(text)
        or _CURRENCY_WORDS.fullmatch(text.lower())
    ):
        word = text.lower().rstrip(".")
        return _SAME.get(word, word)
    return None


def unit_of(before: str, after: str, spaced: bool) -> str | None:
    """The unit of a number between these two texts: "" for none, None if they are no unit.

    Any words after a number may be its unit. Whether they are depends on the column sharing them.
    """
    if not before:
        return after if after in ("", "%", "‰") else currency(after) or _words(after, spaced)
    # Letters before digits make a code, such as A11 or Zone 3, unless they are a currency.
    unit = "%" if before == "%" else currency(before)
    if not (unit and after) or currency(after):
        return unit
    words = _words(after, spaced)
    return words and f"{unit} {words}"


def _words(text: str, spaced: bool) -> str | None:
    """Letters of any script, as in "sq. ft", "kg/m2", "°C" or "元/平米"."""
    letters = re.sub(r"[ ./°·]|(?<=[^\W\d])[23]$", "", text)
    if not letters and text != "°":
        return None
    if text[0] == "." or (not spaced and _ORDINAL.match(text)):
        return None
    kinds = {unicodedata.category(char) for char in letters}
    return text.lower().rstrip(".") if all(k[0] in "LM" or k == "Sc" for k in kinds) else None


def unit_key(unit: str) -> str:
    """Equal for "sq. ft" and "sqft", and for "month" and "months"."""
    return re.sub(r"(?<=..)[es]+$", "", re.sub(r"[ .]", "", unit))


def are_same(one: str, other: str) -> bool:
    return one == other or unit_key(one) == unit_key(other)


def is_money(unit: str) -> bool:
    """A number means the same without its currency. Not so without %, "k" or "万"."""
    return bool(unit and (currency(unit) or currency(unit.upper())))


# A share is 8.9% in one file and 0.089 in the next: a workbook shows one and stores the other.

# New cases fall a little outside any sample's range, so only beyond this factor is a cell odd.
_MARGIN = 2


def shifted(value: float, places: int) -> float:
    """By its digits, since 0.07 * 100 is not 7."""
    return float(Decimal(str(value)).scaleb(places))


def share_sizes(values: np.ndarray) -> tuple[float, float] | None:
    """The least and greatest size apart from 0."""
    sizes = np.abs(values)
    greatest = float(np.fmax.reduce(sizes, initial=0))
    return (float(sizes.min(initial=greatest, where=sizes > 0)), greatest) if greatest else None


def fraction_limit(rule: ColumnRule) -> float:
    """A bare number of a size between 0 and this fits training only if it is a fraction."""
    if rule.unit != "%" or rule.sizes is None:
        return 0.0
    least, greatest = rule.sizes
    return min(least / _MARGIN, greatest * _MARGIN / 100)


def refuse_fractions(bare: np.ndarray, rule: ColumnRule, place: Place) -> None:
    """`bare` holds the values of the cells that have no % sign, and 0 for the others."""
    odd = (np.abs(bare) < fraction_limit(rule)) & (bare != 0)
    if rule.sizes and odd.any():
        at = int(odd.argmax())
        raise UserError(
            f"{place.at(at)}: {bare[at]:g} has no % sign, and looks like a fraction: in training "
            f"this column was in per cent, from {rule.sizes[0]:g}% to {rule.sizes[1]:g}%.\n"
            f"Write each cell with its sign, as {shifted(float(bare[at]), 2):g}% or {bare[at]:g}%, "
            "or multiply a column of fractions by 100."
        )


# Times of day and lengths of time, as minutes.

MINUTES = "minutes"
_NUMBER = r"(\d+(?:\.\d+)?)"
_DAYS = rf"(?:{_NUMBER} ?d(?:ays?)?,? ?)?"
_CLOCK = re.compile(rf"{_DAYS}(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?")
_LETTERED = re.compile(
    rf"{_DAYS}(?:{_NUMBER} ?h(?:(?:ou)?rs?)?,? ?)?(?:{_NUMBER} ?m(?:in(?:ute)?s?)?,? ?)?"
    rf"(?:{_NUMBER} ?s(?:ecs?|econds?)?)?()"
)


def minutes_of(text: str) -> float | None:
    """One cell, or None if it is no time. A time of day counts from midnight.

    >>> minutes_of("17h 35m"), minutes_of("05:25"), minutes_of("5:25 PM"), minutes_of("0:01:30")
    (1055.0, 325.0, 1045.0, 1.5)
    """
    text = text.strip().lower()
    if not text or not (parts := _CLOCK.fullmatch(text) or _LETTERED.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[:4])
    if parts[5]:
        hours = hours % 12 + 12 * (parts[5] == "p")
    return 1440 * days + 60 * hours + minutes + seconds / 60


def as_minutes(column: Column) -> Column:
    """With each time written as its minutes. Other cells stay, to be read as numbers are."""
    if pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        # In whole millionths, as text is below.
        return pc.divide(pc.round(pc.divide(microseconds.cast(pa.float64(), safe=False), 60)), 1e6)
    if not is_text(column):
        return column
    cells = Cells(column)
    found = ((text, minutes_of(text)) for text in cells.texts.to_pylist())
    # Six decimals never look like a group of thousands.
    texts = pa.array([text if x is None else f"{x:.6f}" for text, x in found], pa.large_string())
    return texts.take(pa.array(cells.codes, mask=cells.codes == len(cells)))
