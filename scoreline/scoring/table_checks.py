"""Whether a batch's related tables are far from those of training: empty, stale, cut or doubled.

That stops `score`, and is an alert in `monitor`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from scoreline.core.column_arrays import Columns, array_of
from scoreline.model.file import ModelFile
from scoreline.model.table_reference import (
    DISTINCT,
    ENOUGH,
    FRESH,
    NOT_TOO_MANY,
    PRESENT,
    ROWS_RATIO,
    is_joined,
    latest_quarter,
)

# A batch that is no worse than the limit stops by chance at most this often, in each test.
_FALSE_ALARMS = 1e-3
# For each test: what is true of the cases that fail it, and the likely cause.
_FAULTS = {
    PRESENT: ("have no row in it", "It may be empty or cut short, or its keys may have changed"),
    FRESH: ("have no row in it from their last {fresh:g} {unit}", "It may be out of date"),
    DISTINCT: ("have repeated rows in it", "Rows may have been loaded twice"),
    ENOUGH: ("have under {least:g} rows in it, half the usual", "Part of it may be missing"),
    NOT_TOO_MANY: ("have over twice the usual rows in it", "It may hold copies, or finer rows"),
}
_OF_A_COLUMN = (
    "have a {test} that is blank, 0 or of an unusual size",
    "A column of it may be blank, or have other units or labels",
)


class TableTest(NamedTuple):
    table: str
    test: str
    # Of the latest quarter of the cases alone, which shows a table that ends partway through them.
    of_latest: bool


@dataclass
class TableChecks:
    """Counts that add up over batches."""

    # For each test: the cases that passed, those that it applied to, and how many independent
    # cases these are worth.
    counts: dict[TableTest, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, file: ModelFile, cases: Columns, size: int, tables: Collection[str]) -> Self:
        """`cases` are featurized, and `tables` are those that were given to be joined to them."""
        history, counts = file.history, {}
        for name, usual in file.table_references.items():
            if name not in tables or not is_joined(table := history.tables[name], cases):
                continue
            latest = latest_quarter(history, cases, size)
            keys = pd.DataFrame({key: array_of(cases[key]) for key in history.case_key(table)})
            owners = keys.groupby(list(keys), sort=False).ngroup().to_numpy(float)
            for test, passes in usual.tests(history, table, cases).items():
                if test in usual.shares:
                    counts[TableTest(name, test, False)] = _counted(passes, owners)
                    counts[TableTest(name, test, True)] = _counted(passes[latest], owners[latest])
        return cls(counts)

    def add(self, other: "TableChecks") -> None:
        for test, counts in other.counts.items():
            self.counts[test] = self.counts.get(test, 0) + counts

    def faults(self, file: ModelFile) -> dict[str, str]:
        """For each table that is far off, sentences on the first test that shows it."""
        found: dict[str, str] = {}
        for one, (passed, cases, independent) in self.counts.items():
            usual = file.table_references[one.table].shares[one.test]
            if cases and is_far_below(passed / cases, independent, usual, one.test):
                found.setdefault(one.table, self._sentences(file, one))
        return found

    def judged(self, file: ModelFile) -> set[str]:
        """The tables whose cases were so many that an empty table would have shown."""
        usual = file.table_references
        return {
            table
            for (table, test, _), (_, _, independent) in self.counts.items()
            if test == PRESENT and is_far_below(0, independent, usual[table].shares[test], test)
        }

    def _sentences(self, file: ModelFile, one: TableTest) -> str:
        history, usual = file.history, file.table_references[one.table]
        (passed, cases, _), table = self.counts[one], history.tables[one.table]
        fault, cause = _FAULTS.get(one.test, _OF_A_COLUMN)
        if table.kind == "lookup" and table.parent:
            fault = "have rows of {parent} that are not found in it"
        unit = "days" if history.time_type == "date" else "periods"
        fault = fault.format(
            fresh=usual.fresh,
            unit=unit,
            least=usual.rows / ROWS_RATIO,
            test=one.test,
            parent=table.parent,
        )
        through = f", joined through {table.parent}," if table.parent else ""
        whose = f"the latest {cases:,.0f}" if one.of_latest else f"{cases:,.0f}"
        return (
            f'The related table "{one.table}"{through} is far from what training saw: '
            f"{1 - passed / cases:.0%} of {whose} cases {fault}, against "
            f"{1 - usual.shares[one.test]:.0%} in training. {cause}"
        )


def is_far_below(share: float, cases: float, usual: float, test: str) -> bool:
    """Whether the `share` of so many independent cases that pass a test is far below the usual.

    Far is a fifth of the usual odds, and a loss of at least a quarter. Customers fall dormant and
    amounts drift, so freshness and sizes must all but vanish. Either way, chance must be ruled
    out, by Chernoff's bound on the binomial tail.

    >>> [is_far_below(0, cases, 0.9, PRESENT) for cases in (1, 6, 7)]
    [False, False, True]
    >>> [is_far_below(share, 1000, 0.9, PRESENT) for share in (0.7, 0.5)]
    [False, True]
    """
    is_steady = test in _FAULTS and test != FRESH
    limit = min(usual / (5 - 4 * usual), 0.75 * usual) if is_steady else usual / 8
    if share >= limit:
        return False
    honest = max(limit, usual / 2)
    pairs = ((share, honest), (1 - share, 1 - honest))
    divergence = sum(found * math.log(found / expected) for found, expected in pairs if found)
    return cases * divergence > -math.log(_FALSE_ALARMS)


def _counted(passes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Cases with one key have the same rows, so they count by Kish's effective sample size. A case
    without a key, whose owner is NaN, stands alone."""
    applies = ~np.isnan(passes)
    sizes = np.unique(owners[applies], return_counts=True, equal_nan=False)[1].astype(float)
    independent = sizes.sum() ** 2 / max((sizes**2).sum(), 1)
    return np.array([passes[applies].sum(), applies.sum(), independent])


def checked_names(file: ModelFile, tables: Collection[str]) -> list[str]:
    """Those of `tables` that the model reads. Links are judged by the events that they lead to."""
    return [one.name for one in file.history.related if one.name in tables and one.kind != "links"]


def unchecked_tables(file: ModelFile, tables: Collection[str]) -> list[str]:
    """Silence must not pass for a check that was never made."""
    checked = {name for name, usual in file.table_references.items() if usual.shares}
    return [
        f"{name} was not checked: the model file is older, or too few training cases had rows."
        for name in checked_names(file, tables)
        if name not in checked
    ]
