"""Numbers and their units, as people write them.

Each goes through its decimal digits, so none is rounded twice.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import (
    DOUBTFUL_MARKS,
    FEW_SPELLINGS,
    MARKS,
    Cells,
    Column,
    Parsed,
    any_matches,
    as_array,
    has_footnote,
    holds,
    is_number,
    is_text,
    keys_of,
    tidy,
    unknown_keys,
)
from scoreline.reading.doubts import Place
from scoreline.reading.rules import ColumnRule

POINT, COMMA = ".", ","
_LONGEST = 400  # the largest float64, written out, has 309 digits
_SIGNS = str.maketrans("−–—‐‑’٫٬", "-----'.'")
_PARTS = re.compile(
    r"(?P<before>\D*?)(?P<digits>(?:(?<![^\W\d])[.,])?\d(?:[\d.,' ]*\d)?"
    r"(?:[.,](?![^\W\d])|[.,](?=[eE][-+]?\d))?)(?P<power>[eE][-+]?\d+)?(?P<after>\D*[23]?)"
)
_ZERO_DASH = re.compile(r"\s*-\s{2,}")  # an accounting format pads its zero to line up
_SIMPLE = r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$"
_THOUSAND = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# Up to 15 digits, which a float64 holds exactly, with no letter among them.
_HAS_SHAPE = r"^\PN*\d([^\pL\pN]?\d){0,14}\PN*$"
_POWERS_OF_TEN = [float(10**power) for power in range(16)]
_PLAIN_BLANKS = pa.array([*MARKS, *DOUBTFUL_MARKS, "None"])


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of three, or of two and then three as in India.
    grouped = rf"[1-9]\d{{0,2}}([{thousands}' ])(?:(?:\d{{3}}\2)*|(?:\d\d\2)+)\d{{3}}"
    return re.compile(rf"({grouped}|\d*)(?:[{decimal}](\d*))?")


_GRAMMARS = (_grammar(POINT, COMMA), _grammar(COMMA, POINT))


class ParsedNumber(NamedTuple):
    point: float  # its value if the decimal mark is a point; NaN if it cannot be
    comma: float
    unit: str = ""


@dataclass
class Numbers(Parsed):
    units: np.ndarray

    @cached_property
    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        """Each spelling's place among the distinct units, and those units."""
        return pd.factorize(self.units)

    def with_unit(self, test: Callable[[str], bool]) -> np.ndarray:
        """Which spellings have a unit that passes `test`."""
        codes, distinct = self._units
        return np.array([bool(unit) and test(unit) for unit in distinct], bool)[codes]

    @property
    def bare(self) -> np.ndarray:
        """Numbers without a unit. Zero needs none."""
        return self.read & ~self.with_unit(bool) & (self.ways[POINT] != 0)

    def take_flags(self) -> None:
        """Where numbers are wanted, true and false are 1 and 0."""
        if not self.bad.any():
            return
        for value, word in enumerate(("false", "true")):
            flags = self.bad & self.cells.matching(f"(?i)^{word}$")
            self.ways[POINT][flags] = self.ways[COMMA][flags] = value

    def keep_unit(self, unit: str) -> None:
        """Kilograms among pounds, or euros among dollars, are not numbers of this column."""
        self.refuse(self.with_unit(lambda other: not are_same(other, unit)))

    def settle_unit(self) -> str:
        """Keep the unit that most cells share. Among bare numbers, `5k` or `5%` is the odd one."""
        codes, distinct = self._units
        counts = np.bincount(codes, self.cells.counts * self.read, len(distinct))
        found = [(-n, unit) for unit, n in zip(distinct, counts, strict=True) if unit and n]
        unit = min(found, default=(0, ""))[1]
        if unit and not is_money(unit):
            sharing = self.with_unit(lambda other: are_same(other, unit))
            unit = "" if self.cells.count(self.bare) > self.cells.count(sharing) else unit
        self.keep_unit(unit)
        return unit


def parse_number(raw: str) -> ParsedNumber | None:
    """One cell, or None if it is no number.

    >>> parse_number("(US$4,533.75)").point
    -4533.75
    """
    if len(raw) > _LONGEST or has_footnote(raw):
        return None
    text = unicodedata.normalize("NFKC", tidy(raw)).translate(_SIGNS).removeprefix("'")
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return ParsedNumber(math.inf, math.inf)
    parts = _PARTS.fullmatch(text)
    if not parts:
        return _zero_dash(raw, text)
    # 12,- is twelve and no cents.
    after = parts["after"].removeprefix("-") if parts["digits"][-1] in ".," else parts["after"]
    around = _sign_and_unit(parts["before"], after)
    if not around:
        return None
    sign, unit = around
    point, comma = (_value(g, sign, parts["digits"], parts["power"] or "") for g in _GRAMMARS)
    return None if math.isnan(point) and math.isnan(comma) else ParsedNumber(point, comma, unit)


def _zero_dash(raw: str, text: str) -> ParsedNumber | None:
    if _ZERO_DASH.fullmatch(raw):
        return ParsedNumber(0.0, 0.0)
    unit = currency(text.replace("-", "").strip()) if text.count("-") == 1 else None
    return ParsedNumber(0.0, 0.0, unit) if unit else None


def _sign_and_unit(before: str, after: str) -> tuple[str, str] | None:
    after = re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", after)  # as in man-hours
    marks = "".join(re.findall(r"[-+()]", f"{before}{after.replace('+', '++')}"))
    if marks not in ("", "+", "-", "()") or ")" in before or "(" in after:
        return None
    # A dash between a word and digits, as in EUR-12 or 12-month, is a hyphen.
    if re.search(r"[^\W\d]-$", before) or re.match(r"-[^\W\d]", after):
        return None
    unit = unit_of(before.strip("-+() "), after.strip("-() "), spaced=after[:1] == " ")
    return None if unit is None else ("-" if marks in ("-", "()") else "", unit)


def _value(grammar: re.Pattern[str], sign: str, digits: str, power: str) -> float:
    parts = grammar.fullmatch(digits)
    if not parts or (power and parts[2]):
        return math.nan
    whole = parts[1].replace(parts[2], "") if parts[2] else parts[1]
    value = float(f"{sign}{whole or 0}.{parts[3] or 0}{power}")
    return value if math.isfinite(value) else math.nan  # 12E345 is a code, not infinity


def parse_numbers(cells: Cells, missing: tuple[str, ...] = ()) -> Numbers:
    """Every spelling in a column: simple ones at once, others by shape, the rest one by one."""
    point, comma = np.full((2, len(cells)), np.nan)
    found = np.full(len(cells), "", object)
    simple = cells.matching(_SIMPLE) & ~cells.matching(_THOUSAND)
    texts = cells.texts.filter(simple)
    values = pc.replace_substring(texts, COMMA, POINT).cast(pa.float64()).to_numpy()
    values = np.where(np.isinf(values), np.nan, values)
    point[simple] = np.where(pc.match_substring(texts, COMMA), np.nan, values)
    comma[simple] = np.where(pc.match_substring(texts, POINT), np.nan, values)
    rest = ~simple
    if rest.sum() > FEW_SPELLINGS and (alike := rest & cells.matching(_HAS_SHAPE)).any():
        point[alike], comma[alike], found[alike] = _by_shape(cells.texts.filter(alike))
        rest &= np.isnan(point) & np.isnan(comma)
    for position, text in zip(np.flatnonzero(rest), cells.where(rest), strict=True):
        if number := parse_number(text):
            point[position], comma[position], found[position] = number
    numbers = Numbers(cells, {POINT: point, COMMA: comma}, np.zeros(len(cells), bool), found)
    numbers.blank = cells.among(unknown_keys(missing), ~numbers.read)
    if missing:
        own = cells.among(keys_of(missing), ~simple)
        numbers.refuse(own)
        numbers.blank |= own
    return numbers


def _by_shape(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values under each mark, and units. $2,950.75 and $4,630.28 are parsed once, as $1,110.11."""
    # Zeros stay, since 0,123 is no thousand.
    shapes = Cells(reduce(partial(pc.replace_substring, replacement="1"), "23456789", texts))
    parsed = [parse_number(text) or (np.nan, np.nan, "") for text in shapes.texts.to_pylist()]
    ways, figures = np.array([one[:2] for one in parsed]).T, _figures(shapes.texts)
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = np.round(figures / ways)
        exact = np.isin(np.abs(scales), _POWERS_OF_TEN) & (figures / scales == ways)
    # The digits and the signed power of ten are both exact, so this is the only rounding.
    point, comma = _figures(texts) / np.where(exact, scales, np.nan)[:, shapes.codes]
    return point, comma, np.array([one[2] for one in parsed], object)[shapes.codes]


def _figures(texts: pa.Array) -> np.ndarray:
    """The whole number that each text's digits make."""
    return pc.replace_substring_regex(texts, r"\D+", "").cast(pa.float64()).to_numpy()


class Plain(NamedTuple):
    values: np.ndarray
    unknown: int = 0  # cells that said "unknown" in words
    proofs: Mapping[str, str] = {}  # as in `Parsed`


def plain_numbers(column: Column) -> Plain | None:
    """The fast way, for stored numbers and for text as programs write it. None if it is neither."""
    if is_number(column) or pa.types.is_null(column.type):
        # A float32 or a decimal stands for the digits that it prints as.
        by_digits = column.type == pa.float32() or pa.types.is_decimal(column.type)
        return Plain(as_array(column.cast(pa.string()) if by_digits else column, pa.float64()))
    start = (_cast(column[:100]) or _cast_known(column[:100])) if is_text(column) else None
    if start is None:
        return None
    plain = (None if start.unknown else _cast(column)) or _cast_known(column)
    if plain is None or not holds(column, b"."):
        return plain
    for part in (column[:100], column):
        pointed = part.filter(pc.match_substring_regex(part, r"\d\.|\.\d"))
        proofs = pointed.filter(pc.invert(pc.match_substring_regex(pointed, _THOUSAND)))
        if len(proofs):
            return plain._replace(proofs={POINT: proofs[0].as_py()})
    return None if len(pointed) else plain


def may_be_grouped(column: Column) -> bool:
    """Whether a cell is text such as 1.234, which `plain_numbers` takes for a fraction."""
    return is_text(column) and holds(column, b".") and any_matches(column, _THOUSAND)


def _cast(column: Column, unknown: int = 0) -> Plain | None:
    try:
        values = as_array(column, pa.float64())
    except pa.ArrowInvalid:
        return None
    # Arrow also takes nan(1), and makes infinity of 1e999.
    finite = np.isfinite(values)
    if np.count_nonzero(finite) + column.null_count < len(column):
        said = pc.match_substring(column.filter(~finite), "inf", ignore_case=True)
        if not pc.all(said).as_py():
            return None
    return Plain(values, unknown)


def _cast_known(column: Column) -> Plain | None:
    unknown = pc.is_in(column, _PLAIN_BLANKS)
    count = pc.sum(unknown).as_py()
    return _cast(pc.if_else(unknown, None, column), count) if count else None


def missing_codes(missing: Iterable[str]) -> list[float]:
    """The numbers listed in `clean.missing`, with either decimal mark."""
    found = filter(None, map(parse_number, missing))
    return [number.comma if math.isnan(number.point) else number.point for number in found]


def known_only(values: np.ndarray, missing: tuple[str, ...]) -> tuple[np.ndarray, dict[str, int]]:
    """Blank out infinity and the numbers listed in `clean.missing`, and count both."""
    masks = {"infinite": np.isinf(values)}
    if codes := missing_codes(missing):
        masks["unknown"] = np.isin(values, codes)
    counts = {reason: int(mask.sum()) for reason, mask in masks.items() if mask.any()}
    for reason in counts:
        values = np.where(masks[reason], np.nan, values)
    return values, counts


# Units: currencies, words, per cent and lengths of time.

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
