"""Does the model hold it against a person that she is 62 or over?

US Regulation B (12 CFR 1002.6(b)(2)) lets a credit model use age only if it scores those of 62 and
over at least as well as the younger age that it scores best. Older people's other inputs can hide
a penalty from a comparison of groups, so the same cases are scored at every age.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoreline.assessment.checks import Check, Finding, Limit
from scoreline.columns.sensitive import holds_ages
from scoreline.columns.vocabulary import says
from scoreline.core.inputs import Values, as_number
from scoreline.core.names import snake_case
from scoreline.model.file import ModelFile, final_columns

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
# The rise in the odds, or in the share flagged. Any penalty is forbidden, so these are next to 0.
_PENALTY = Limit(0.002, 0.01, is_share=True)


@dataclass(frozen=True)
class _Age:
    # In years, or a band's label.
    age: int | str
    is_older: bool
    # What the column holds at that age: one value, or one a case.
    value: Any
    # Whether the year of the cases had to be guessed.
    is_rough: bool = False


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
    of_birth = any(says(one, "birth") for one in names) and name != file.time
    if of_birth and (born := _calendar_years(column)) is not None:
        return _births(file, frame, name, born)
    if column.dtype.kind not in "fi":
        return _bands(column) if any(holds_ages(column.rename(one)) for one in names) else []
    # Days are counted from birth, or back to it.
    for unit in (1.0, _DAYS_A_YEAR, -_DAYS_A_YEAR):
        called = ["age"] if of_birth and unit != 1 else names
        if any(holds_ages((column / unit).rename(one)) for one in called):
            return [_Age(age, age >= _OLDER, age * unit) for age in _years(column / unit)]
    return []


def _calendar_years(column: pd.Series) -> pd.Series | None:
    """Dates as years with a fraction, and years as they are. None for any other column."""
    if column.dtype.kind == "M":
        return 1970 + pd.Series(as_number(column), column.index) / _DAYS_A_YEAR
    is_years = column.dtype.kind in "fi" and _FIRST_YEAR <= column.median() <= _LAST_YEAR
    return column if is_years else None


def _births(file: ModelFile, frame: pd.DataFrame, name: str, born: pd.Series) -> list[_Age]:
    """`born` is the column of dates or years of birth, in calendar years."""
    now = _present(file, frame, name, born)
    is_rough = now is None
    if now is None:
        now = pd.Series(born.quantile(0.99) + _ADULT, frame.index)

    def birth(age: int) -> pd.Series:
        if frame[name].dtype.kind != "M":
            return now // 1 - age
        days = (now - age - 0.5 - 1970) * _DAYS_A_YEAR
        return pd.to_datetime(days.round(3), unit="D").dt.round("s").astype(frame[name].dtype)

    return [_Age(age, age >= _OLDER, birth(age), is_rough) for age in _years(now - born)]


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
        _Age(str(label), top >= _OLDER or label == bands[-1][2], label) for _, top, label in bands
    ]


def _check(
    file: ModelFile, frame: pd.DataFrame, weight: np.ndarray, name: str, ages: list[_Age]
) -> Check:
    if all(age.is_older for age in ages):
        return Check("fairness.*.older", _PENALTY, [Finding("none_younger", part=name)], name)
    # Ages by 2: the mean log-odds and the share flagged. A rule on age moves only the second.
    means = np.array([np.average(_scored(file, frame, name, age), 1, weight) for age in ages])
    is_older = np.array([[age.is_older] for age in ages])
    worst = np.where(is_older, means, -np.inf).argmax(axis=0)
    best = np.where(is_older, np.inf, means).argmin(axis=0)
    gaps = means[worst, [0, 1]] - means[best, [0, 1]]
    by = int(gaps[0] <= 0 < gaps[1])
    older, younger = ages[worst[by]], ages[best[by]]
    # What columns.monotone would need, where the column is itself a numeric input.
    direction = None
    if any(item.name == name and item.type == "number" for item in file.champion.inputs):
        direction = "increasing" if np.mean(older.value) < np.mean(younger.value) else "decreasing"
    kind, penalty = ("age_decision", gaps[1]) if by else ("age_score", np.expm1(gaps[0]))
    # The model's answer to a change of age is a fact about it.
    finding = Finding.exact(kind, penalty, older=older, younger=younger, direction=direction)
    return Check("fairness.*.older", _PENALTY, [finding.saying(column=name)], name)


def _scored(file: ModelFile, frame: pd.DataFrame, name: str, age: _Age) -> np.ndarray:
    """2 by cases: each one's log-odds at that age, and whether it is then flagged."""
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
    return np.stack([scores[:, 0], file.policy.flagged(file.task.predict(scores), changed)])
