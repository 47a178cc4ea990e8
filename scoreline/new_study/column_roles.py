"""Guesses of each column's role: ids, weights, protected columns, scores and what to exclude."""

import numpy as np
import pandas as pd

from scoreline.columns import identifiers, sensitive
from scoreline.columns.record import is_date, is_number, is_whole, type_of
from scoreline.columns.vocabulary import matching, says, says_only, without
from scoreline.core.names import YES, category_key
from scoreline.new_study.survey import Survey
from scoreline.splitting.choose_inputs import suspects
from scoreline.splitting.people import person_keys
from scoreline.splitting.rows import Rows
from scoreline.statistics.metrics import Cases, measure

# The report's words for an event. Each is a concept of the vocabulary.
_EVENTS = "charge-off default fraud departure claim purchase conversion cancellation failure"
# A score that tells the outcome this well on its own was most likely fitted to it.
_FITTED_AUC = 0.9


def choose_ids(survey: Survey) -> None:
    frame, typed = survey.frame, survey.roles.mapped("types")
    names = [name for name in survey.inputs() if name not in typed and not is_date(frame[name])]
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
    if is_named and is_number(column) == is_whole(column):
        return column.nunique() > column.count() / 2 > 0 or identifiers.is_named_id(column)
    return False


def _numbers_rows(column: pd.Series) -> bool:
    if len(column) < identifiers.MANY_VALUES or not is_whole(column):
        return False
    if column.hasnans or not column.is_unique:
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


def exclude_looked_up_ids(survey: Survey) -> None:
    # A lookup's own ids repeat among the cases, so each is judged by its distinct values.
    distinct = (survey.frame[n].drop_duplicates() for n in survey.inputs() if n in survey.looked_up)
    many = (one for one in distinct if len(one) >= identifiers.MANY_VALUES and not is_date(one))
    ids = [str(one.name) for one in many if _is_id(one)]
    survey.extend("columns.exclude", ids, "it is an id in a lookup")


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
    outcome = set(without(train.task.target, "filler"))
    for name in survey.inputs():
        column = train.frame[name]
        if not says(name, "score") or says(train.task.target, "score"):
            continue
        rest = set(without(name, "score", "filler"))
        if (rest and rest <= outcome) or set(column.dropna().unique()) == set(train.task.classes):
            survey.extend("columns.benchmark", [name], "it is named as a score of the outcome")
        elif train.task.name == "binary" and is_number(column) and column.nunique() > 2:
            known = column.notna().to_numpy()
            cases = Cases(train.y[known], column[known].to_numpy(), train.weight[known])
            if (auc := 0.5 + abs(measure("roc_auc", cases) - 0.5)) >= _FITTED_AUC:
                why = (
                    f"it is a score with an AUC of {auc:.2f} alone, so perhaps fitted to these rows"
                )
                survey.extend("columns.benchmark", [name], why)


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
