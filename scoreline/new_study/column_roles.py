"""Which columns are protected, which numbers are really labels, and which values are codes."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from scoreline.core.names import category_key, snake_case
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole
from scoreline.splitting.ages import holds_ages

# A column with more values than this is not a sex, a region or a kind of job.
_LEVELS = 60
_NEGATIVE_CODE = re.compile(r"-(1|[5-9]|9+[5-9]|9{2,}0+)")
_HIGH_CODE = re.compile(r"9+[6-9]")
_FEWEST_CODED = 5


def choose_protected(survey: Survey) -> None:
    frame = survey.frame
    plain = {name for name in frame if _is_protected(frame[name])}
    of_people = any(not vocabulary.POSTCODE.search(name) for name in plain)
    sensitive = plain | _protected_flags(frame, of_people)
    found = [name for name in _open_to_use(survey) if name in sensitive]
    survey.extend("columns.protected", found, "sensitive, so for the fairness audit only")


def _open_to_use(survey: Survey) -> list[str]:
    """An excluded column may still feed a feature, so it needs protecting too."""
    names = {*survey.inputs(), *survey.roles.listed("exclude")}
    return [name for name in survey.frame if name in names]


def _protected_flags(frame: pd.DataFrame, of_people: bool) -> set[str]:
    """A category may come as one yes-or-no column a label, as `black` or as `group_black`."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in frame:
        stem, _, label = name.removeprefix("is_").rpartition("_")
        families[stem][label] = name
    bare = families.pop("", {})
    colours = vocabulary.COLOUR_LABELS if of_people or _tell_of_people(bare) else set()
    named = [bare[label] for label in bare.keys() & (vocabulary.PROTECTED_LABELS | colours)]
    named += [name for one in families.values() if _tell_of_people(one) for name in one.values()]
    return {name for name in named if frame[name].nunique() == 2}


def choose_age(survey: Survey) -> None:
    """Lending law in many countries, such as US Regulation B, limits the use of a person's age."""
    frame = survey.frame
    names = _open_to_use(survey)
    ages = [name for name in names if holds_ages(frame[name])]
    if is_credit_default(survey):
        births = [name for name in names if vocabulary.BIRTH.search(name) and name not in ages]
        survey.extend("columns.protected", ages + births, "age, in a credit decision")
    if ages := [name for name in ages if name in survey.inputs()]:
        survey.choose("columns.segments", ages[:1], "an input, but figures are also given by it")


def is_credit_default(survey: Survey) -> bool:
    params = survey.params
    words = [survey.roles.target, *params.target.positive, params.target.derive or ""]
    outcome = snake_case(" ".join(map(str, words)))
    if params.target.task == "regression" or vocabulary.NOT_DEFAULT.search(outcome):
        return False
    named = vocabulary.DEFAULT.search(outcome)
    lends = any(vocabulary.LENDING.search(name) for name in [*survey.frame, *params.related])
    return bool(named or (lends and (params.decision.adverse or "approv" in outcome)))


def is_sensitive(column: pd.Series, in_credit: bool) -> bool:
    tells_age = holds_ages(column) or bool(vocabulary.BIRTH.search(str(column.name)))
    return _is_protected(column) or (in_credit and tells_age)


def _is_protected(column: pd.Series) -> bool:
    name = str(column.name)
    if is_date(column) or (is_number(column) and not is_whole(column)):
        return False
    if vocabulary.POSTCODE.search(name):
        return True
    if vocabulary.PROTECTED.search(name):
        return not is_number(column) or column.nunique() <= _LEVELS
    if not isinstance(column.dtype, pd.CategoricalDtype) or len(column.cat.categories) > 12:
        return False
    return _tell_of_people(map(category_key, column.cat.categories))


def _tell_of_people(words: Iterable[str]) -> bool:
    labels = set(words)
    signs = len(labels & vocabulary.PROTECTED_LABELS) + bool(labels & vocabulary.COLOUR_LABELS)
    return signs >= 2 or labels in ({"m", "f"}, {"м", "ж"})


def choose_types(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    typed, protected = roles.mapped("types") | roles.mapped("monotone"), roles.listed("protected")
    for name in dict.fromkeys([*protected, *survey.inputs()]):
        if name in typed or name not in frame:
            continue
        if vocabulary.POSTCODE.search(name) and name in protected:
            survey.choose(f"columns.types.{name}", "category", "a postcode keeps its zeros")
        elif are_labels(frame[name], name in protected):
            survey.choose(f"columns.types.{name}", "category", "its numbers stand for labels")


def are_labels(column: pd.Series, protected: bool) -> bool:
    name = str(column.name)
    if protected:
        return is_whole(column) and bool(vocabulary.PROTECTED.search(name) or column.nunique() == 2)
    coded, nominal = vocabulary.CODE.fullmatch(name), vocabulary.NOMINAL.fullmatch(name)
    if not (coded or nominal) or vocabulary.COUNTED.search(name) or not is_whole(column):
        return False
    return 2 < column.nunique() <= (len(column) / 2 if coded else _LEVELS)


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


# What the report should call a row and an event, where the table's own names say.


def choose_nouns(survey: Survey) -> None:
    for name in survey.roles.listed("id"):
        # Where a customer has several rows, a row is not a customer.
        is_row = name in survey.frame and survey.frame[name].is_unique
        if is_row and (case := _noun(name, vocabulary.CASE_NOUNS)):
            survey.choose("report.case", case, f"each row has its own {name}")
            break
    target = survey.params.target
    if target.task == "binary":
        labels = [str(one) for one in target.positive if category_key(one) not in vocabulary.YES]
        named = {_noun(text, vocabulary.EVENT_NOUNS) for text in labels or [target.column]}
        if len(named) == 1 and (event := named.pop()):
            survey.choose("report.event", event, "the report's word for the outcome")


def _noun(name: str, nouns: dict[str, str]) -> str | None:
    words = snake_case(name)
    if vocabulary.NEGATION.search(words):
        return None
    return next(
        (one for one, forms in nouns.items() if re.search(rf"(^|_){forms}(_|$)", words)), None
    )
