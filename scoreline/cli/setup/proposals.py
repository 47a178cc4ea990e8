"""Features to propose, from the columns' names and values. No outcome is read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product

import pandas as pd
from sqlglot.dialects.duckdb import DuckDB

from scoreline.cli.setup import words
from scoreline.cli.setup.columns import quantities
from scoreline.cli.setup.survey import Survey, is_date, is_whole
from scoreline.core.names import column_key

_NUMBERED = re.compile(r"(.*[^\d_]_?)([0-9]{1,3})")
_FAMILIES, _RATIOS, _DIFFERENCES = 4, 6, 4
_ROWS = 50_000


@dataclass(frozen=True)
class Proposal:
    name: str
    sql: str
    sources: tuple[str, ...]


def propose_features(survey: Survey) -> list[Proposal]:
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
        *islice(_days(frame, survey.inputs(), survey.roles.time), _DIFFERENCES),
        *islice(_years(numbers), _DIFFERENCES),
    ]
    params = survey.params
    taken = set(map(column_key, [*frame.columns, *params.history, *params.features]))
    return [proposal for proposal in found if column_key(proposal.name) not in taken]


def _sql(name: str) -> str:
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
    members = [f"{names[0]}..{last}"] if in_a_run and _sql(names[0]) == names[0] else []
    members = members or [_sql(name) for name in names]
    stem, every = stem.rstrip("_"), ", ".join(members)
    yield Proposal(f"{stem}_mean", f"mean({every})", names)
    yield Proposal(f"{stem}_spread", f"stddev({every})", names)
    yield Proposal(f"{stem}_highest", f"greatest({every})", names)
    if 0.05 < (family > 0).to_numpy().mean() < 0.95:
        conditions = ", ".join(f"{member} > 0" for member in members)
        yield Proposal(f"{stem}_above_zero", f"sum({conditions})", names)


def _ratios(numbers: pd.DataFrame) -> Iterator[Proposal]:
    """What is owed, over the limit, income or value that it is measured against."""
    named = [name for name in numbers if not words.NOT_AN_AMOUNT.search(name)]
    named = [name for name in named if words.OWED.search(name) or words.MEANS.search(name)]
    amounts = [name for name in named if numbers[name].nunique() > 30]
    means = [n for n in amounts if words.MEANS.search(n) and (numbers[n] > 0).mean() > 0.7]
    owed = [name for name in amounts if not words.MEANS.search(name)]
    for below, above in product(means, owed):
        yield Proposal(f"{above}_to_{below}", f"{_sql(above)} / {_sql(below)}", (above, below))


def _days(frame: pd.DataFrame, inputs: list[str], time: str | None) -> Iterator[Proposal]:
    if time is None or not is_date(frame[time]):
        return
    for name in inputs:
        if is_date(frame[name]) and frame[name].median() < frame[time].median():
            sql = f"date_diff('day', {_sql(name)}, {_sql(time)})"
            yield Proposal(f"days_since_{name}", sql, (name, time))


def _years(numbers: pd.DataFrame) -> Iterator[Proposal]:
    years = [
        name
        for name, column in numbers.items()
        if words.YEAR.search(name) and is_whole(column) and 1800 < column.median() < 2100
    ]
    latest = max(years, key=lambda name: numbers[name].mean(), default="")
    for name in years:
        if name != latest:
            yield Proposal(f"since_{name}", f"{_sql(latest)} - {_sql(name)}", (latest, name))
