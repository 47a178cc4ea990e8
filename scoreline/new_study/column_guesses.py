"""Guesses of each column's role and type: ids, protected columns, scores, codes, orders, dates."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from scoreline.columns import identifiers, sensitive
from scoreline.columns.record import is_date, is_number, is_whole, type_of
from scoreline.columns.vocabulary import (
    ends_in,
    matching,
    says,
    says_only,
    scales,
    starts_with,
    without,
)
from scoreline.core.names import YES, category_key, snake_case
from scoreline.new_study.survey import Survey
from scoreline.reading.cells.dates import parse_date
from scoreline.reading.cells.numbers import minutes_of
from scoreline.splitting.choose_inputs import suspects
from scoreline.splitting.people import person_keys
from scoreline.splitting.rows import Rows
from scoreline.statistics.metrics import Cases, measure

# The report's words for an event. Each is a concept of the vocabulary.
_EVENTS = "charge-off default fraud departure claim purchase conversion cancellation failure"
# A score that tells the outcome this well on its own was most likely fitted to it.
_FITTED_AUC = 0.9
_CODE = re.compile(r"-(1|[5-9]|9+[5-9]|9{2,}0+)|9+[6-9]")
_FEWEST_CODED = 5


def choose_ids(survey: Survey) -> None:
    frame, typed = survey.frame, survey.roles.mapped("types")
    names = [name for name in survey.undecided() if name not in typed and not is_date(frame[name])]
    ids, why = [name for name in names if _is_id(frame[name])], "it is named like an id"
    # A table's only input is no row number, even if it runs 1, 2, 3.
    counting = [n for n in names if n not in ids and len(names) > 1 and _numbers_rows(frame[n])]
    if not ids and not survey.is_set("columns.id"):
        ids, why = [name for name in names if _is_code(frame[name])][:1], "it has one code a row"
        if not ids:
            ids, counting, why = counting[:1], counting[1:], "it numbers the rows"
    # The id that repeats most comes first, since the split keeps the first id's rows together.
    ids.sort(key=lambda name: frame[name].nunique())
    survey.extend("columns.exclude" if survey.is_set("columns.id") else "columns.id", ids, why)
    survey.extend("columns.exclude", counting, "it numbers the rows")
    for name in names:
        if says_only(name, "sample_weight") and is_number(frame[name]):
            survey.choose("columns.weight", name, "it is named like a sample weight")


def _is_id(column: pd.Series) -> bool:
    # A bare `loan` is an id if it holds codes, and an amount if it holds numbers.
    is_record = says_only(column.name, "record") and not is_number(column)
    is_named = is_record or identifiers.names_id(column.name)
    if not is_named or is_number(column) != is_whole(column):
        return False
    return column.nunique() > column.count() / 2 > 0 or identifiers.is_named_id(column)


def _numbers_rows(column: pd.Series) -> bool:
    if not (is_whole(column) and column.nunique() == len(column) >= identifiers.MANY_VALUES):
        return False
    if column.name == "column_1" or says_only(column.name, "row_number", "id_mark"):
        # Without a header, a first column of amounts is `column_1` too.
        return column.is_monotonic_increasing or np.ptp(column) < 20 * len(column)
    return column.min() in (0, 1) and np.ptp(column) == len(column) - 1


def _is_code(column: pd.Series) -> bool:
    """Such as LP001002. Names and addresses also differ in every row, but are no ids to pass on."""
    if type_of(column) != "text" or column.hasnans or identifiers.is_contact(column):
        return False
    start = column.head(1000).str
    # Plain numbers are text only while it is in doubt how to read them.
    is_plain = start.fullmatch(r"[1-9]\d{0,14}").all()
    return bool(start.fullmatch(r"[\w-]*\d[\w-]*").all() and not is_plain and column.is_unique)


def exclude_identifiers(survey: Survey) -> None:
    """What a run would stop at. A key that says whose row it is has its role from `related`."""
    keys = person_keys(survey.frame, survey.roles)
    names = [name for name in survey.inputs() if name not in keys]
    survey.exclude(suspects(survey.frame, names, survey.roles))


def choose_protected(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    # An excluded column may still feed a feature, so it needs protecting too.
    open_to_use = {*survey.inputs(), *roles.listed("exclude")}
    names = [name for name in frame if name in open_to_use]
    plain = {name for name in frame if sensitive.is_protected(frame[name])}
    plain.update(sensitive.protected_flags(frame, of_people=bool(plain)))
    # A postcode stands in for a person's race. For the price of a house, it is the location.
    if survey.params.target.task != "regression" or plain:
        plain.update(name for name in names if sensitive.is_postcode(frame[name]))
    why = "it is sensitive, so it serves only the fairness audit"
    survey.extend("columns.protected", [name for name in names if name in plain], why)
    ages = [name for name in names if sensitive.tells_age(frame[name]) and name not in plain]
    if any(says(name, "postcode") for name in survey.roles.listed("protected")):
        places = [name for name in survey.inputs() if sensitive.is_coordinate(frame[name])]
        survey.extend("columns.exclude", places, "it would give the protected postcode away")
    if is_credit_default(survey):
        # Lending law in many countries, such as US Regulation B, limits the use of age.
        survey.extend("columns.protected", ages, "it tells age, in a credit decision")
    if ages := [n for n in ages if n in survey.inputs() and sensitive.holds_ages(frame[n])]:
        survey.choose("columns.segments", ages[:1], "an input, but figures are also given by it")


def is_credit_default(survey: Survey) -> bool:
    """By the outcome's own words, or by those of the table around it."""
    params = survey.params
    words = [survey.roles.target, *params.target.positive, params.target.derive or ""]
    outcome = " ".join(map(str, words))
    if params.target.task == "regression" or says(outcome, "fraud", "departure", "claim"):
        return False
    lends = any(says(name, "lending") for name in [*survey.frame, *params.related])
    is_decision = params.decision.adverse or not says(outcome, "uptake")
    return says(outcome, "default", "plain_bad", "lending") or (lends and is_decision)


def is_sensitive(column: pd.Series, in_credit: bool) -> bool:
    is_place = sensitive.is_postcode(column)
    return is_place or sensitive.is_protected(column) or (in_credit and sensitive.tells_age(column))


def choose_benchmarks(survey: Survey, train: Rows) -> None:
    """Another model's score of this very outcome is one to beat. It may well have seen the rows."""
    task, outcome = train.task, set(without(train.task.target, "filler"))
    for name in (n for n in survey.inputs() if says(n, "score") and not says(task.target, "score")):
        column, rest = train.frame[name], set(without(name, "score", "filler"))
        if (rest and rest <= outcome) or set(column.dropna().unique()) == set(task.classes):
            survey.extend("columns.benchmark", [name], "it is named as a score of the outcome")
        elif task.name == "binary" and is_number(column) and column.nunique() > 2:
            cases = Cases(train.y, column.to_numpy(), train.weight).take(column.notna().to_numpy())
            if (auc := 0.5 + abs(measure("roc_auc", cases) - 0.5)) >= _FITTED_AUC:
                why = f"it is a score with an AUC of {auc:.2f} alone"
                survey.extend(
                    "columns.benchmark", [name], f"{why}, so perhaps fitted to these rows"
                )


def choose_nouns(survey: Survey) -> None:
    """What the report should call a row and an event, where the table's own names say."""
    frame, target = survey.frame, survey.params.target
    # Where a customer has several rows, a row is not a customer.
    ids = [name for name in survey.roles.listed("id") if name in frame and frame[name].is_unique]
    if name := next((name for name in ids if says(name, "case_noun")), None):
        survey.choose("report.case", matching(name, "case_noun")[0], f"each row has its own {name}")
    if target.task == "binary":
        labels = [str(one) for one in target.positive if category_key(one) not in YES]
        nouns = {_event_noun(text) for text in labels or [target.column]}
        if len(nouns) == 1 and (event := nouns.pop()):
            survey.choose("report.event", event, "the report's word for the outcome")


def _event_noun(text: str) -> str | None:
    nouns = (noun for noun in _EVENTS.split() if says(text, noun))
    return None if says(text, "negation") else next(nouns, None)


def choose_notations(survey: Survey, in_doubt: Collection[str | None]) -> bool:
    """Dates and durations that reading took for something else. Returns whether there are any."""
    typed, before = survey.roles.mapped("types"), len(survey.choices)
    # The digits of these are taken as they stand.
    plain = [survey.roles.target, *survey.roles.listed("allow")]
    for name, column in survey.frame.items():
        if name in typed or name in in_doubt:
            continue
        key = f"columns.types.{name}"
        is_dated = says(name, "date", "date_mark", "case_date") and name not in plain
        is_code = says(name, "id_mark", "postcode") and not says(name, "date")
        forms = [] if is_code or name in plain else identifiers.digit_formats(column)
        if len(forms) > 1:
            problem = f"The digits of {name} are all dates, but may be read in several ways."
            survey.ask(problem, *({key: form} for form in [*forms, "number"]))
        elif forms:
            survey.choose(key, forms[0], "its digits are all dates")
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
    is_large = identifiers.MANY_VALUES <= values < column.median() / 2
    is_numbered = is_large and ends_in(name, "id_mark")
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
        if name not in given and (codes := _special_codes(counts)):
            why = f"apart from its other values, in {counts.loc[codes].sum():,} rows"
            survey.choose(f"columns.special.{name}", codes, why)


def _special_codes(counts: pd.Series) -> list[int]:
    """Such as -1 or -999 in a column that is otherwise never negative, and 98 or 9999 far above
    every other value. `counts` has the rows of each value, in order."""
    ends = counts.index[:4].union(counts.index[-4:])
    coded = counts.loc[[value for value in ends if _CODE.fullmatch(category_key(value))]]
    if len(rest := counts.drop(coded.index)) < 3:
        return []
    low, high = coded[coded.index < 0], coded[coded.index > max(2 * rest.index[-1], 0)]
    # The last step of a scale that runs down through 0 to -1 is no larger than the step before.
    is_step = low.index.tolist() == [-1] and low.iloc[0] <= 2 * rest.iloc[:2].max()
    sides = [high] if is_step or rest.index[0] < 0 or len(rest) < 5 else [low, high]
    return [int(value) for side in sides if side.sum() >= _FEWEST_CODED for value in side.index]
