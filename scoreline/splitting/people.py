"""Find the rows of one person where no id says so: by a contact detail, or by unusual values."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from scoreline.core.inputs import as_number
from scoreline.splitting.group_folds import codes_of
from scoreline.splitting.rows import sample_rows

_CONTACT_NAME = re.compile(
    r"(.*_)?(e_?mail|correo|(tele|cell_?)?phone|telefon[eo]?|mobile|celular|msisdn|iban|passport"
    r"|ssn|account|card|(full|customer|client|applicant|borrower|patient|user)_?name)"
    r"(_?(address|number|num|no|nr|hash|\d))?"
)
_CONTACT_VALUE = (
    r"[^@\s]+@[^@\s]+\.\w+|\+\d[\d ()./-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
    r"|[A-Z]{2}\d\d[A-Z\d ]{11,32}"
)
# With fewer values a column is a kind of account or of phone, not anybody's own.
_FEWEST_PEOPLE = 20
_ROWS, _PAIRS, _PEOPLE, _COLUMNS, _ANCHORS = 50_000, 20_000, 2000, 60, 8
# A column belongs to the person if this share of pairs of her rows agree on it.
_STEADY = 0.9
# A number that others explain this well, as two floors do an area, is no further fact.
_EXPLAINED = 0.6
# The strangers who may be expected to match one row by chance.
_STRANGERS = 0.01


def identifies_people(column: pd.Series) -> bool:
    """An email, a phone or an account, by its name or by the shape of its values."""
    if column.dtype.kind == "M":
        return False
    is_named = bool(_CONTACT_NAME.fullmatch(str(column.name)))
    values = pd.Series(column.iloc[:: len(column) // _ROWS + 1].dropna().unique())
    if len(values) < _FEWEST_PEOPLE:
        return False
    if column.dtype.kind in "fi":
        # Long whole numbers of one length, where an amount or a count would have many lengths.
        return is_named and (values % 1 == 0).all() and values.quantile(0.1) >= 10**6
    return is_named or values.head(1000).astype("str").str.fullmatch(_CONTACT_VALUE).mean() > 0.8


def personal_columns(records: pd.DataFrame) -> list[str]:
    """The columns, if any, on which many pairs of rows agree and two strangers hardly ever would.

    A person's rows repeat her income, limit and age, while her spending differs. Each search starts
    from the pairs that share one fine column, and narrows them until the rest is beyond chance.
    """
    sample = records.iloc[sample_rows(len(records), _ROWS)]
    codes = {name: pd.factorize(sample[name], use_na_sentinel=False)[0] for name in sample}
    chances = pd.Series({name: _chance_of_agreeing(one) for name, one in codes.items()})
    chances = chances[(chances > 0) & (chances < _STEADY)].sort_values(kind="stable")[:_COLUMNS]
    found: list[str] = []
    most = 0
    for anchor in chances.index[:_ANCHORS]:
        if anchor in found:
            continue
        first, second = _pairs(codes[anchor], sample[anchor].notna().to_numpy())
        agree = pd.DataFrame({n: codes[n][first] == codes[n][second] for n in chances.index})
        for pairs, steady in _narrowed(agree, chances):
            # One row for each supposed person, so these are strangers to each other.
            people = sample[steady].iloc[first[pairs]].drop_duplicates(steady[0])
            facts = _separate_facts(people.iloc[:_PEOPLE])
            strangers = len(records) * _chance_of_match(people[facts], chances)
            if len(people) >= _FEWEST_PEOPLE and strangers < _STRANGERS:
                # A table has one kind of person: several sets would only chain strangers together.
                if (linked := int(sample.duplicated(facts).sum())) > most:
                    found, most = facts, linked
                break
    return found


def _chance_of_match(people: pd.DataFrame, chances: pd.Series) -> float:
    """That two strangers agree on all of these facts, of which the finest comes first."""
    finest, *rest = people.columns
    # Two labels that go together are only two names for one thing, such as a town.
    if len(rest) < 2 and sum(dtype.kind in "fiM" for dtype in people.dtypes) < 2:
        return 1.0
    # Facts that go together, such as a row of zeros, agree more often than their product says.
    seen = _chance_of_agreeing(codes_of(people[rest]))
    return float(chances[finest] * max(seen, chances[rest].prod()))


def _chance_of_agreeing(codes: np.ndarray) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1)) / max(1, len(codes) * (len(codes) - 1))


def _pairs(codes: np.ndarray, filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs of rows with the same code, drawn evenly over the rows."""
    rows = np.flatnonzero(filled)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    ends = np.searchsorted(codes[rows], codes[rows], side="right")
    later = ends - np.arange(len(rows)) - 1
    if not len(starts := np.flatnonzero(later)):
        return starts, starts
    random = np.random.default_rng(0)
    first = random.choice(starts, _PAIRS)
    second = first + 1 + random.integers(later[first])
    first, second = np.divmod(np.unique(first * len(rows) + second), len(rows))
    return rows[first], rows[second]


def _narrowed(agree: pd.DataFrame, chances: pd.Series) -> Iterator[tuple[pd.Index, list[str]]]:
    """These pairs and their steady columns; then those that also share the next most telling."""
    while len(agree) >= _FEWEST_PEOPLE:
        shares = agree.mean()
        yield agree.index, list(shares.index[shares >= _STEADY])
        expected = len(agree) * chances
        excess = ((agree.sum() - expected) / np.sqrt(expected + 1))[shares < _STEADY]
        if excess.empty or excess.max() < 5:
            return
        agree = agree[agree[excess.idxmax()]]


def _separate_facts(people: pd.DataFrame) -> list[str]:
    """The columns, without each number that follows from those before it."""
    facts: list[str] = []
    known = np.ones((len(people), 1))
    for name, column in people.items():
        if column.dtype.kind in "fiM":
            ranks = pd.Series(as_number(column)).rank(na_option="top").to_numpy()
            left = ranks - known @ np.linalg.lstsq(known, ranks)[0]
            if facts and left.var() <= (1 - _EXPLAINED) * ranks.var():
                continue
            known = np.column_stack([known, ranks])
        facts.append(str(name))
    return facts
