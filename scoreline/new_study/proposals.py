"""Features to propose, from the columns' names and values. No outcome is read.

Ratios of other amounts, and differences of years, are left out: they gain nothing out of fold.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlglot.dialects.duckdb import DuckDB

from scoreline.columns.record import is_date
from scoreline.columns.vocabulary import says
from scoreline.core.names import category_key, column_key
from scoreline.new_study.case_time import is_joined
from scoreline.new_study.column_guesses import quantities
from scoreline.new_study.survey import Survey
from scoreline.splitting.choose_inputs import date_advice
from scoreline.splitting.split_methods import days_of, start_of_test

# A weekday is learned from several of each. Among monthly dates it would only name the month.
_FEWEST_DAYS, _USUAL_GAP = 21, 3
# Midnight lies at two hours of UTC, in summer and in winter.
_FEWEST_HOURS = 3
# A fifth of a year, as the test leaves of one year's rows. With more unseen, later rows suffer.
_UNSEEN_DAYS = 76
_NUMBERED = re.compile(r"(.*[^\d_]_?)([0-9]{1,3})")
_FAMILIES, _RATIOS = 4, 3
_ROWS = 50_000


class Proposal(NamedTuple):
    """An entry of `features`. None is made from another, so any may be deleted."""

    name: str
    sql: str
    # The columns of the cases that it is made from.
    sources: tuple[str, ...] = ()
    # For a summary, which goes under `history`: its plain words. Where there are too many
    # summaries, those of the lowest ranks stay.
    label: str | None = None
    rank: int = 0


def propose_features(survey: Survey, dates: list[str]) -> list[Proposal]:
    """`dates` are those that are known when a case is decided."""
    frame = survey.frame.iloc[:: len(survey.frame) // _ROWS + 1]
    special = survey.roles.mapped("special")
    numbers = frame[quantities(survey)]
    numbers = numbers.mask(numbers.isin(special)) if special else numbers
    families = list(islice(_families(numbers), _FAMILIES))
    # A family takes part in ratios by its first member.
    later = [name for family in families for name in family[1:]]
    found = [
        *(summary for family in families for summary in _summaries(numbers[family])),
        *islice(_ratios(numbers.drop(columns=later)), _RATIOS),
        *_days(survey, dates),
        *_calendar(survey),
    ]
    return [] if survey.is_set("features") else newly_named(survey, found)


def newly_named(survey: Survey, proposals: list[Proposal]) -> list[Proposal]:
    """One for each name that no column has yet."""
    params = survey.params
    taken = set(map(column_key, [*survey.frame, *params.history, *params.features]))
    named = {column_key(one.name): one for one in proposals}
    return [one for key, one in named.items() if key not in taken]


def sql_name(name: str) -> str:
    plain = re.fullmatch(r"[a-z][a-z0-9_]*", name) and name.upper() not in DuckDB.Tokenizer.KEYWORDS
    return name if plain else f'"{name}"'


def _families(numbers: pd.DataFrame) -> Iterator[list[str]]:
    """Three or more columns such as bill_1, bill_2 and bill_3, that measure the same thing."""
    stems = defaultdict(list)
    for name in numbers:
        if (found := _NUMBERED.fullmatch(name)) and found[1] != "column_":
            stems[found[1]].append((int(found[2]), name))
    for members in stems.values():
        names = [name for _, name in sorted(members)]
        if not 3 <= len(names) <= 60:
            continue
        # x1 to x20 may be unrelated. Repeated measures have like sizes, and move together.
        sizes = numbers[names].abs().mean()
        together = numbers[names].rank().corr().to_numpy().diagonal(1).mean()
        if sizes.max() < 10 * sizes.min() and together > 0.3:
            yield names


def _summaries(family: pd.DataFrame) -> Iterator[Proposal]:
    names = tuple(family.columns)
    stem = names[0].rstrip("0123456789")
    first, last = (int(name.removeprefix(stem)) for name in (names[0], names[-1]))
    in_a_run = names == tuple(f"{stem}{number}" for number in range(first, last + 1))
    members = [f"{names[0]}..{last}"] if in_a_run and sql_name(names[0]) == names[0] else []
    members = members or [sql_name(name) for name in names]
    stem, every = stem.rstrip("_"), ", ".join(members)
    yield Proposal(f"{stem}_mean", f"mean({every})", names)
    yield Proposal(f"{stem}_spread", f"stddev({every})", names)
    yield Proposal(f"{stem}_highest", f"greatest({every})", names)
    if 0.05 < (family > 0).to_numpy().mean() < 0.95:
        conditions = ", ".join(f"{member} > 0" for member in members)
        yield Proposal(f"{stem}_above_zero", f"sum({conditions})", names)


def _ratios(numbers: pd.DataFrame) -> Iterator[Proposal]:
    """The share of a credit limit that a balance uses."""
    named = [n for n in numbers if says(n, "balance", "limit") and not says(n, "ratio", "counted")]
    amounts = [name for name in named if numbers[name].nunique() > 30]
    limits = [name for name in amounts if says(name, "limit")]
    # Among several limits, the names do not say which one is a balance's own.
    if len(limits) == 1:
        (limit,) = limits
        for balance in (name for name in amounts if name != limit):
            sql = f"{sql_name(balance)} / {sql_name(limit)}"
            yield Proposal(f"{balance}_to_{limit}", sql, (balance, limit))


def _calendar(survey: Survey) -> Iterator[Proposal]:
    """The parts of the case's date that come round again: the hour, the weekday and the season."""
    time = survey.roles.time
    if time is None or not is_date(survey.frame[time]):
        return
    times, date = _training_times(survey, survey.frame[time]).dropna(), sql_name(time)
    days = pd.Series(times.dt.floor("D").unique()).sort_values()
    if times.dt.hour.nunique() >= _FEWEST_HOURS and len(days) > 1:
        yield Proposal("hour_of_day", f"hour({date})", (time,))
    if len(days) >= _FEWEST_DAYS and days.diff().dt.days.median() <= _USUAL_GAP:
        yield Proposal("day_of_week", f"isodow({date})", (time,))
    seen = np.unique(days.dt.day_of_year)
    if len(seen) and np.diff(seen, append=seen[0] + 365).max() <= _UNSEEN_DAYS:
        # Trees do best with the day itself. A line needs a measure that makes no jump at New Year;
        # unlike a cosine this one is a whole number, and so the same in every database.
        yield Proposal("day_of_year", f"dayofyear({date})", (time,))
        yield Proposal("days_from_midyear", f"abs(dayofyear({date}) - 183)", (time,))


def _training_times(survey: Survey, times: pd.Series) -> pd.Series:
    """Near enough those that `split` will train on, which runs only once the features are known."""
    split = survey.params.split
    if split.method == "column" and survey.roles.split_column in survey.frame:
        return times[survey.frame[survey.roles.split_column].map(category_key) != "test"]
    if split.method != "time":
        return times
    return times[days_of(times) < start_of_test(times.dropna(), split) - split.gap]


def _days(survey: Survey, dates: list[str]) -> Iterator[Proposal]:
    """The days since each earlier date. Where cases have no date of their own, tenure is counted
    to the table's last day."""
    frame, time = survey.frame, survey.roles.time
    for name in dates:
        if time is not None and is_date(frame[time]):
            sql = f"date_diff('day', {sql_name(name)}, {sql_name(time)})"
            yield Proposal(f"days_since_{name}", sql, (name, time))
        elif is_joined(name) and frame[name].nunique() > 1:
            day = f"{frame[name].max():%Y-%m-%d}"
            sql = f"date_diff('day', {sql_name(name)}, DATE '{day}')"
            yield Proposal(f"days_since_{name}", sql, (name,))
            survey.notes.append(
                f"days_since_{name} is tenure on {day}, the last day in {name}. To score cases "
                "on later days, add a column with the date of each decision, and count to that."
            )
        elif name == dates[0]:
            survey.notes.append(date_advice(name, None))
