"""Does the model hold it against a person that she is 62 or over?

US Regulation B (12 CFR 1002.6(b)(2)) lets a credit model use age only if it treats those of 62 and
over at least as well as the younger age that it treats best. Older people's other inputs can hide
a penalty from a comparison of groups, so the same cases are scored at every age.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.core.inputs import Values, as_number
from scoreline.core.names import snake_case
from scoreline.model.file import ModelFile, final_columns
from scoreline.reading.cells.centuries import is_birth
from scoreline.splitting.ages import holds_ages

_OLDER = 62
# People of this age apply, even if none did in training.
_OLDEST_TRIED = 80
# Anything over this is no age in years.
_OLDEST = 120
# Bands that end under this are of the age of something else, such as an account.
_YOUNGEST = 15
# Without the cases' dates, the youngest people are taken to have just come of age.
_ADULT = 18
# Numbers outside these are no calendar years.
_FIRST_YEAR, _LAST_YEAR = 1880, 2100
_DAYS_A_YEAR = 365.25
# In shares of the cases decided. Any penalty is forbidden, so these only allow for a stray case.
_PENALTY = Limit(0.002, 0.01, measure="the difference", is_share=True)


@dataclass(frozen=True)
class _Age:
    words: str
    is_older: bool
    # What the column holds at that age: one value, or one a case.
    value: Any


def age_checks(file: ModelFile, frame: pd.DataFrame, weight: np.ndarray) -> list[Check]:
    """One for each column of ages that reaches an adverse decision. `frame` is featurized."""
    if file.task.name != "binary" or not file.policy.adverse:
        return []
    final = final_columns(file.task, file.champion, file.policy)
    named = sorted({*file.required, *final} & {*frame})
    found = {name: ages for name in named if (ages := _ages(file, frame, name))}
    return [
        _check(file, frame, weight, name, ages)
        for name, ages in found.items()
        # An age worked out from a date of birth moves with it.
        if not (file.features.sources([name]) - {name}) & found.keys()
    ]


def _ages(file: ModelFile, frame: pd.DataFrame, name: str) -> list[_Age]:
    column, names = frame[name], [name, snake_case(file.labels.get(name, name))]
    column = column[~column.isin(file.features.special.get(name, []))]
    of_birth = any(map(is_birth, names)) and name != file.time
    if of_birth and (born := _calendar_years(column)) is not None:
        return _births(file, frame, name, born)
    if column.dtype.kind not in "fi":
        return _bands(column) if any(holds_ages(column.rename(one)) for one in names) else []
    # Days are counted from birth, or back to it.
    for unit in (1.0, _DAYS_A_YEAR, -_DAYS_A_YEAR):
        called = ["age"] if of_birth and unit != 1 else names
        if any(holds_ages((column / unit).rename(one)) for one in called):
            return [_Age(str(age), age >= _OLDER, age * unit) for age in _years(column / unit)]
    return []


def _calendar_years(column: pd.Series) -> pd.Series | None:
    """Dates as years with a fraction, and years as they are. None for any other column."""
    if column.dtype.kind == "M":
        return 1970 + pd.Series(as_number(column), column.index) / _DAYS_A_YEAR
    is_years = column.dtype.kind in "fi" and _FIRST_YEAR <= column.median() <= _LAST_YEAR
    return column if is_years else None


def _births(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> list[_Age]:
    """`born` is the column of dates or years of birth, in calendar years."""
    now, about = _present(file, frame, name, born), ""
    if now is None:
        now, about = pd.Series(born.quantile(0.99) + _ADULT, frame.index), "about "

    def birth(age: int) -> pd.Series:
        if frame[name].dtype.kind != "M":
            return now // 1 - age
        days = (now - age - 0.5 - 1970) * _DAYS_A_YEAR
        return pd.to_datetime(days.round(3), unit="D").dt.round("s").astype(frame[name].dtype)

    return [_Age(f"{about}{age}", age >= _OLDER, birth(age)) for age in _years(now - born)]


def _present(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> pd.Series | None:
    """Each case's calendar year: by its time, or by an age that is worked out from `name`."""
    if file.time and (now := _calendar_years(frame[file.time])) is not None:
        return now
    for made in file.features.names:
        is_number = made in frame and frame[made].dtype.kind in "fi"
        if is_number and name in file.features.sources([made]) and holds_ages(frame[made]):
            return pd.Series((born + frame[made]).median(), frame.index)
    return None


def _years(ages: pd.Series) -> range:
    low, high = ages.quantile([0.01, 0.99])
    if not 0 <= low <= high <= _OLDEST:
        return range(0)
    return range(int(low), max(int(high), _OLDEST_TRIED) + 1)


def _bands(column: pd.Series) -> list[_Age]:
    """Labels such as "25-34" and "65+". The last band holds the older ages, wherever it starts."""
    numbers = {label: re.findall(r"\d+", str(label)) for label in column.dropna().unique()}
    bands = sorted((np.mean([*map(int, n)]), int(n[-1]), k) for k, n in numbers.items() if n)
    if len(bands) < 2 or bands[0][1] < _YOUNGEST:
        return []
    return [
        _Age(f'"{label}"', top >= _OLDER or label == bands[-1][2], label) for _, top, label in bands
    ]


def _check(
    file: ModelFile, frame: pd.DataFrame, weight: np.ndarray, name: str, ages: list[_Age]
) -> Check:
    label = file.labels.get(name, name)
    key, title = f"fairness.{name}.older", f"Ages of {_OLDER} and over, by {label}"
    if all(age.is_older for age in ages):
        return Check(key, title, _PENALTY, [Finding.unmeasured(f"No {label} is under {_OLDER}")])
    flagged = [(np.average(_flagged(file, frame, name, a), weights=weight), a) for a in ages]
    worst, older = max((one for one in flagged if one[1].is_older), key=lambda one: one[0])
    best, younger = min((one for one in flagged if not one[1].is_older), key=lambda one: one[0])
    is_number = any(item.name == name and item.type == "number" for item in file.champion.inputs)
    remedy = "decreasing for an age in years"
    if is_number:
        falls_with_age = np.mean(older.value) < np.mean(younger.value)
        remedy = f"{{{name}: {'increasing' if falls_with_age else 'decreasing'}}}"
    finding = Finding(
        worst - best,
        # The model's answer to a change of age is a fact about it, and no matter of chance.
        0,
        f"With their other inputs held, {percent(worst)} of cases get the decision "
        f'"{file.policy.action}" if aged {older.words}, and {percent(best)} if aged '
        f"{younger.words}",
        f", so being {_OLDER} or over counts against a person. Set columns.monotone to {remedy}, "
        f"or add {name} to columns.protected",
        error=0,
    )
    return Check(key, title, _PENALTY, [finding])


def _flagged(file: ModelFile, frame: pd.DataFrame, name: str, age: _Age) -> np.ndarray:
    features, changed = file.features, frame.assign(**{name: age.value})
    if isinstance(age.value, str):
        changed[name] = changed[name].astype("category")
    # A feature that took a column's place has left nothing to compute it from again.
    following = [
        one
        for one in features.names
        if name in (read := features.sources([one])) and not read & {*features.names}
    ]
    changed = features.only(following).apply(changed)
    scores = file.champion.scores(Values.of(changed, file.champion.inputs))
    return file.policy.flagged(file.task.predict(scores), changed)
