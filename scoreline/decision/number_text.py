"""Figures and names as people read them. An undefined figure, None or NaN, is a dash."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from scoreline.core.schema import Report
from scoreline.core.tasks import Task
from scoreline.statistics.metrics import METRICS

DASH = "–"
Number = float | None


def defined(value: Number) -> bool:
    return value is not None and math.isfinite(value)


def fixed(value: Number, places: int = 3, sign: str = "") -> str:
    if value is None or not defined(value):
        return DASH
    # Where the sign is asked for it counts: an interval from −0.000 holds zero.
    return f"{value:{sign or 'z'},.{places}f}".replace("-", "−")


def count(value: Number) -> str:
    return fixed(value, 0)


def amount(value: Number, digits: int = 3, sign: str = "") -> str:
    """At least `digits` significant digits, and every digit before the point."""
    if not value or not defined(value):
        return count(value)
    size = math.floor(math.log10(abs(value)))
    if not -7 < size < 15:
        return f"{value:{sign}.{digits - 1}e}".replace("-", "−")
    return fixed(value, max(0, digits - 1 - size), sign)


def quantity(value: Number, digits: int = 3) -> str:
    """An amount without trailing zeros."""
    text = amount(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def among(value: float, values: Sequence[float]) -> str:
    """One of a column's `values`, with digits enough to tell them apart, and no comma in years."""
    low, high = min(values), max(values)
    if low >= 1800 and high <= 2100:
        return f"{value:.0f}"
    extra = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return quantity(value, 3 + min(max(int(extra), 0), 8))


def percent(value: Number, places: int = 1) -> str:
    """A share that is not nothing never shows as 0%."""
    if value is None or not defined(value):
        return DASH
    if 0 < value < 0.5 * 10 ** -(places + 2):
        return f"{amount(100 * value, 1)}%"
    return f"{fixed(100 * value, places)}%"


def rate(value: Number) -> str:
    """A probability or an event rate. Rare events get more places."""
    return f"{amount(100 * value, 2)}%" if value and 0 < value < 0.01 else percent(value)


def places_for(values: Iterable[Number], digits: int, least: int = 0, most: int = 6) -> int:
    """Decimal places for a whole column: enough to give its median size `digits` digits."""
    sizes = sorted(abs(value) for value in values if value and defined(value))
    size = math.floor(math.log10(sizes[(len(sizes) - 1) // 2])) if sizes else 0
    return min(max(digits - 1 - size, least), most)


def rates_like(values: Iterable[Number]) -> Callable[[Number], str]:
    """Shows each of a column's rates to the same number of places."""
    places = places_for((value and 100 * value for value in values), 2, least=1)
    return lambda value: percent(value, places)


def column_like(values: Iterable[Number], are_rates: bool) -> Callable[[Number], str]:
    """The same for a column of predictions, which may be amounts."""
    if are_rates:
        return rates_like(values)
    places = places_for(values, 3, most=9)
    return lambda value: fixed(value, places)


def chance(value: Number) -> str:
    """A chosen probability, such as a cut-off, to three digits and no trailing zeros."""
    return f"{quantity(100 * value)}%" if value is not None and defined(value) else DASH


def p_value(value: Number) -> str:
    return "< 0.001" if value is not None and value < 0.001 else fixed(value)


def figure(metric: str, value: Number, sign: str = "", finer: bool = False) -> str:
    """A metric's value. `finer` gives a place more, for small differences."""
    if metric in ("mape", "median_error", "within_10_percent"):
        return percent(value)
    # An error or a cost is in the user's own units, whose size cannot be known in advance.
    about = METRICS[metric]
    in_units = about.needs_costs or ("regression" in about.tasks and about.direction <= 0)
    return amount(value, 4, sign) if in_units else fixed(value, 3 + finer, sign)


def span(low: Number, high: Number, show: Callable[[Number], str] = amount) -> str:
    return f"{show(low)} to {show(high)}" if defined(low) and defined(high) and low != high else ""


def metric_label(metric: str) -> str:
    return METRICS[metric].label


def better(metric: str) -> str:
    return "higher is better" if METRICS[metric].direction > 0 else "lower is better"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def sampled(rows: int, of_rows: int, kind: str) -> str:
    """Such as "500 test rows", or "a sample of 200 of the 500 test rows"."""
    return f"a sample of {rows:,} of the " * (rows < of_rows) + counted(of_rows, f"{kind} row")


def joined(names: Iterable[str], most: int = 6) -> str:
    """Such as "a, b and c". Names that hold commas are parted by semicolons."""
    words = list(names)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    if any(", " in word for word in words):
        return "; ".join(words)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def shares_of(whole: int, shares: list[float]) -> list[int]:
    """Whole numbers in these shares that add up to `whole`, by largest remainder."""
    exact = [whole * share / (sum(shares) or 1) for share in shares]
    parts = [math.floor(part) for part in exact]
    for place in sorted(range(len(parts)), key=lambda k: parts[k] - exact[k])[: whole - sum(parts)]:
        parts[place] += 1
    return parts


@dataclass(frozen=True)
class Naming:
    task: Task
    labels: Mapping[str, str]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    @property
    def target(self) -> str:
        return self.label(self.task.target)


def _plural(noun: str) -> str:
    """By the regular English rules. Params can give any other."""
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if re.search("(s|x|z|ch|sh)$", noun) else "s")


@dataclass(frozen=True)
class Nouns:
    """What the study calls a row, the outcome that it looks for, and its money."""

    case: str = "case"
    cases: str = "cases"
    event: str = "event"
    events: str = "events"
    currency: str | None = None

    @classmethod
    def of(cls, report: Report) -> Self:
        def forms(given: list[str]) -> tuple[str, str]:
            return given[0], given[1] if given[1:] else _plural(given[0])

        case, event = forms(report.case or [cls.case]), forms(report.event or [cls.event])
        return cls(*case, *event, report.currency)

    @classmethod
    def stored(cls, nouns: Mapping[Any, str]) -> Self:
        """From those of a model file."""
        return cls(**{str(key): word for key, word in nouns.items()})

    def counted(self, number: int, kind: str = "") -> str:
        """Such as "1,200 test loans"."""
        return counted(number, f"{kind} {self.case}".strip(), f"{kind} {self.cases}".strip())

    def money(self, shown: str) -> str:
        """A sign goes before the number, and a code or a word after it."""
        if not self.currency or shown == DASH:
            return shown
        if unicodedata.category(self.currency[-1]) == "Sc":
            return "−" * shown.startswith("−") + self.currency + shown.removeprefix("−")
        return f"{shown} {self.currency}"
