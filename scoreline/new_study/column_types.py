"""Guesses of what a column's values are: dates, durations, codes, ordered levels, special codes."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise

import pandas as pd

from scoreline.columns import identifiers, sensitive
from scoreline.columns.record import is_number, is_whole, type_of
from scoreline.columns.vocabulary import ends_in, says, says_only, scales, starts_with
from scoreline.core.names import category_key, snake_case
from scoreline.new_study.survey import Survey
from scoreline.reading.cells.dates import parse_date
from scoreline.reading.cells.units import minutes_of

_NEGATIVE_CODE = re.compile(r"-(1|[5-9]|9+[5-9]|9{2,}0+)")
_HIGH_CODE = re.compile(r"9+[6-9]")
_FEWEST_CODED = 5


def choose_notations(survey: Survey, in_doubt: Collection[str | None]) -> bool:
    """Dates and durations that reading took for something else. Returns whether there are any."""
    typed, before = survey.roles.mapped("types"), len(survey.choices)
    target = survey.roles.target
    for name, column in survey.frame.items():
        if name in typed or name in in_doubt:
            continue
        key, is_dated = f"columns.types.{name}", says(name, "date", "date_mark", "case_date")
        is_code = says(name, "id_mark", "postcode") and not says(name, "date")
        if forms := [] if is_code or name == target else identifiers.digit_formats(column):
            if len(forms) == 1:
                survey.choose(key, forms[0], "its digits are all dates")
            else:
                problem = f"The digits of {name} are all dates, but may be read in several ways."
                survey.ask(problem, *({key: form} for form in [*forms, "number"]))
        elif is_dated and identifiers.holds_dates(column) and column.between(1e9, 2e12).all():
            survey.choose(key, "date", "it counts the time since 1970")
        elif says(name, "date") and _are_all(column, lambda cell: parse_date(cell, sure=True)[0]):
            survey.choose(key, "date", "its labels are all dates")
        elif _are_all(column, minutes_of):
            survey.choose(key, "duration", "times of day and durations are read as minutes")
    return len(survey.choices) > before


def _are_all(column: pd.Series, read: Callable[[str], object]) -> bool:
    """Whether a column has several labels, and `read` makes something of each."""
    cells = column.dropna().unique() if type_of(column) in ("category", "text") else []
    return len(cells) > 2 and all(read(cell) is not None for cell in cells)


def choose_types(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    typed, protected = roles.mapped("types") | roles.mapped("monotone"), roles.listed("protected")
    for name in dict.fromkeys([*protected, *survey.inputs()]):
        if name in typed or name not in frame:
            continue
        if sensitive.is_postcode(frame[name]):
            survey.choose(f"columns.types.{name}", "category", "a postcode keeps its zeros")
        elif are_labels(frame[name], name in protected):
            survey.choose(f"columns.types.{name}", "category", "its numbers stand for labels")
    ordered = roles.mapped("order")
    for name in (name for name in survey.inputs() if name not in ordered):
        if type_of(frame[name]) == "category" and (levels := ordered_levels(frame[name])):
            survey.choose(f"columns.order.{name}", levels, "its labels have an order")


def are_labels(column: pd.Series, protected: bool) -> bool:
    """Whether whole numbers are codes, by a name that their values do not belie."""
    name, values = column.name, column.nunique()
    if not is_whole(column):
        return False
    if protected:
        return says(name, "protected") or values == 2
    # A flight's number is large, while a number of visits is small beside its count of values.
    is_numbered = (
        ends_in(name, "id_mark") and identifiers.MANY_VALUES <= values < column.median() / 2
    )
    if not is_numbered and (says(name, "counted", "amount") or _are_counts(column)):
        return False
    if is_numbered or ends_in(name, "code") or starts_with(name, "code"):
        return 2 < values <= len(column) / 2
    return ends_in(name, "nominal") and 2 < values <= sensitive.MOST_LEVELS


def _are_counts(column: pd.Series) -> bool:
    """Counts are commonest near zero, and thin out into a few large values that stand apart."""
    rows = column.value_counts()
    values = pd.Series(rows.index, rows.index)
    has_gaps = values.min() in (0, 1) and values.max() > 1.25 * len(values)
    return bool(has_gaps and len(values) > 5 and rows.corr(values, method="spearman") < -0.7)


def ordered_levels(column: pd.Series) -> list[str]:
    """A category's labels from the lowest to the highest, or none if they show no order.

    >>> ordered_levels(pd.Series(["10+ years", "< 1 year", "2 years", "unknown", "1 year"]))
    ['< 1 year', '1 year', '2 years', '10+ years']
    >>> ordered_levels(pd.Series(["High", "Low", "Medium"]))
    ['Low', 'Medium', 'High']
    """
    every = sorted(column.dropna().unique())
    if len(every) > sensitive.MOST_LEVELS:
        return []
    labels = [label for label in every if not says_only(label, "unknown", "negation")]
    found = [_bands(labels), _grades(labels, says(column.name, "grade"))]
    # A, B and C alone may be any three things.
    for scale in scales() if any(len(label.encode()) > 1 for label in labels) else ():
        steps = {label: scale[snake_case(label)] for label in every if snake_case(label) in scale}
        if steps.keys() >= set(labels) and len(set(steps.values())) == len(steps):
            found.append(sorted(steps, key=steps.__getitem__))
    return next((levels for levels in found if len(levels) > 2), [])


def _bands(labels: list[str]) -> list[str]:
    """Ranges of a number that do not overlap. One other label, such as "no account", stays out."""
    spans, is_banded = {}, False
    for label in labels:
        numbers = [float(x) for x in re.findall(r"\d+(?:\.\d+)?", _ungrouped(label))]
        if len(numbers) in (1, 2):
            side = _side(label) if len(numbers) == 1 else 0
            spans[label] = (numbers[0], side, numbers[-1])
            is_banded |= bool(side) or numbers[0] < numbers[-1]
    levels = sorted(spans, key=spans.__getitem__)
    ends = [end for label in levels for end in spans[label][::2]]
    rises = all(low <= high for low, high in pairwise(ends))
    is_whole_scale = len(set(spans.values())) == len(spans) >= len(labels) - 1
    is_signed = any(label.lstrip("([<>= ").startswith("-") for label in labels)
    return levels if is_banded and rises and is_whole_scale and not is_signed else []


def _ungrouped(label: str) -> str:
    """Without the commas of 10,000. That of an interval such as (10,200] stays."""
    return label if label.endswith(("]", ")")) and label.count(",") == 1 else label.replace(",", "")


def _side(label: str) -> int:
    """-1 for a band under its number, 1 for one over it, and 0 for the number itself."""
    if set(label) & set("<≤") or says(label, "under"):
        return -1
    return int(bool(set(label) & set(">≥+")) or says(label, "over"))


def _grades(labels: list[str], is_named: bool) -> list[str]:
    """Such as A to G under a name such as `grade`, or A1 to G5 under any."""
    if not all(re.fullmatch(r"[A-K][1-9]?[-+]?", label) for label in labels):
        return []
    letters, digits = ({label[at : at + 1] for label in labels} for at in (0, 1))
    is_grid = min(len(letters), len(digits)) > 2 and "".join(digits).isdecimal()
    # B+ comes before B, and B before B-.
    levels = sorted(labels, key=lambda label: f"{label},")
    return levels if is_named or (is_grid and "A" in letters) else []


def quantities(survey: Survey) -> list[str]:
    """The inputs that are numbers, and will still be with `columns.types`."""
    typed = survey.roles.mapped("types")
    inputs = [name for name in survey.inputs() if typed.get(name, "number") == "number"]
    return [name for name in inputs if is_number(survey.frame[name])]


def choose_special(survey: Survey) -> None:
    given = survey.roles.mapped("special")
    for name in quantities(survey):
        counts = survey.frame[name].value_counts().sort_index()
        codes = [*_low_codes(counts), *_high_codes(counts)]
        if codes and name not in given:
            why = f"apart from its other values, in {counts.loc[codes].sum():,} rows"
            survey.choose(f"columns.special.{name}", codes, why)


def _low_codes(counts: pd.Series) -> list[int]:
    """Such as -1 or -999, heaped up in a column that is otherwise never negative."""
    below, rest = counts[counts.index < 0], counts[counts.index >= 0]
    if not 0 < len(below) <= 4 or len(rest) < 5 or below.sum() < _FEWEST_CODED:
        return []
    if not all(_NEGATIVE_CODE.fullmatch(category_key(value)) for value in below.index):
        return []
    # The last step of a scale that runs down through 0 to -1 is no larger than the step before.
    if below.index.tolist() == [-1] and below.iloc[0] <= 2 * rest.iloc[:2].max():
        return []
    return [int(value) for value in below.index]


def _high_codes(counts: pd.Series) -> list[int]:
    """Such as 98 or 9999, far above every other value."""
    codes: list[int] = []
    for value in counts.index[:-5:-1]:
        if not _HIGH_CODE.fullmatch(category_key(value)):
            break
        codes.insert(0, int(value))
    rest = counts.index[: len(counts) - len(codes)]
    apart = [code for code in codes if len(rest) >= 3 and code > 2 * rest[-1]]
    return apart if counts.loc[apart].sum() >= _FEWEST_CODED else []
