"""New rows against what training saw: each row's `warning`, and a whole batch's shift.

A shifted input or a broken related table stops `score`, and is an alert in `monitor`.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import listing
from scoreline.core.inputs import Columns, Values, array_of, repeated
from scoreline.model.file import ModelFile
from scoreline.model.reasons import word_columns
from scoreline.model.reference import (
    DISTINCT,
    ENOUGH,
    FRESH,
    NOT_TOO_MANY,
    PRESENT,
    ROWS_RATIO,
    is_joined,
    latest_quarter,
)

# Related tables that are far from those of training: empty, stale, cut or doubled.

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
        unit = "days" if history.time_type == "date" else "periods"
        fault = fault.format(
            fresh=usual.fresh, unit=unit, least=usual.rows / ROWS_RATIO, test=one.test
        )
        if table.kind == "lookup" and table.parent:
            fault = f"have rows of {table.parent} that are not found in it"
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


# Cells that are unlike any in training.

BETWEEN_PHRASES = "; "
# An input has shifted if more than this share of its values are far out.
SHIFTED_SHARE = 0.5
# A few odd cases are no shift, even in a small file or in a column that is nearly all blank.
_FEWEST_FAR, _LEAST_SHARE_OF_ROWS = 5, 0.1


class WarningCause(StrEnum):
    """Why a cell is named in `warning`."""

    UNSEEN = "unseen"
    BLANK = "blank"
    FAR = "out of range"
    NO_EXPOSURE = "blank or negative"
    # Of a scored column that looks past the longest time watched.
    EXTRAPOLATED = "extrapolated"

    def phrase(self, name: str) -> str:
        return f"{name}: {self}"


# By column and cause: the positions of the rows to warn of, of which there is at least one.
CellWarnings = dict[tuple[str, WarningCause], np.ndarray]


def warning_masks(
    file: ModelFile,
    values: Mapping[str, np.ndarray],
    unseen: Mapping[str, np.ndarray],
    exposure: np.ndarray | None,
    extrapolated: Mapping[str, np.ndarray],
) -> dict[tuple[str, WarningCause], np.ndarray]:
    """The rows to warn of by column and cause, as arrays or as SQL. A cell has one cause at most.

    `values` are the inputs', and `unseen` marks the new cells of each category and text.
    """
    masks, with_blanks = {}, set(file.reference.with_blanks)
    fences = {name: known.fences for name, known in file.reference.inputs.items() if known.fences}
    for item in file.champion.inputs:
        name, blank = item.name, np.isnan(values[item.name])
        if name in unseen:
            masks[name, WarningCause.UNSEEN], blank = unseen[name], blank & ~unseen[name]
        if name not in with_blanks:
            masks[name, WarningCause.BLANK] = blank
        if name in fences:
            masks[name, WarningCause.FAR] = fences[name].far(item, values[name])
    if exposure is not None:
        masks[str(file.task.exposure), WarningCause.NO_EXPOSURE] = np.isnan(exposure)
    return masks | {(name, WarningCause.EXTRAPOLATED): past for name, past in extrapolated.items()}


def cell_warnings(file: ModelFile, values: Values, featurized: Columns) -> CellWarnings:
    """Hold new cells against the levels, words, blanks and ranges that the model file remembers."""
    unseen = {
        item.name: np.isnan(values[item.name]) & ~array_of(featurized[item.name]).isna()
        for item in file.champion.inputs
        if item.type == "category"
    }
    for name, texts in values.texts.items():
        known = np.zeros(len(texts.terms))
        for column, _ in word_columns(file.champion, name):
            known += texts.places_in(column.vocabulary) >= 0
        # Not one word of it is known, as in another language.
        unseen[name] = ~np.isnan(values[name]) & (texts.frequencies @ known == 0)
    past = file.policy.forecast(featurized).extrapolated() if file.policy.timing else {}
    past = {name: np.broadcast_to(is_past, values.size) for name, is_past in past.items()}
    masks = warning_masks(file, values.columns, unseen, file.task.exposures(featurized), past)
    return {key: np.flatnonzero(mask) for key, mask in masks.items() if mask.any()}


def warning_column(cells: CellWarnings, size: int) -> pd.api.extensions.ExtensionArray:
    """Such as "income: out of range; region: unseen". Each distinct text is put together once.

    >>> cells = {("age", WarningCause.BLANK): [0, 1], ("town", WarningCause.UNSEEN): [1]}
    >>> list(warning_column(cells, 3))
    ['age: blank', 'age: blank; town: unseen', '']
    """
    if not cells:
        return repeated("", size)
    texts, chosen = [""], np.zeros(size, np.int64)
    for (name, cause), rows in cells.items():
        places, earlier = pd.factorize(chosen[rows])
        chosen[rows] = len(texts) + places
        texts += [f"{texts[one]}{BETWEEN_PHRASES}{cause.phrase(name)}" for one in earlier]
    trimmed = [text.removeprefix(BETWEEN_PHRASES) for text in texts]
    return pd.array(pa.array(trimmed, pa.large_string()).take(chosen), dtype="str")


@dataclass
class Shift:
    """Whether most of a numeric input lies far outside training's range, as after a change of unit.

    That stops `score`, and is an alert in `monitor`. The counts are by input, and add up over
    batches. New dates are bound to be later, so they are not counted.
    """

    rows: int = 0
    far: Counter[str] = field(default_factory=Counter)
    # Blanks, special codes and ordinary zeros are the same in any unit, so they are not counted.
    compared: Counter[str] = field(default_factory=Counter)
    examples: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, file: ModelFile, values: Values) -> "Shift":
        shift = cls(values.size)
        for item in file.champion.inputs:
            fences, own = file.reference.inputs[item.name].fences, values[item.name]
            if fences is None or item.type != "number":
                continue
            far = fences.far(item, own)
            shift.far[item.name] = int(np.count_nonzero(far))
            compared = far | item.quantities(own) & (own != 0)
            shift.compared[item.name] = int(np.count_nonzero(compared))
            if shift.far[item.name]:
                shift.examples[item.name] = float(own[far.argmax()])
        return shift

    def add(self, other: "Shift") -> None:
        self.rows += other.rows
        self.far.update(other.far)
        self.compared.update(other.compared)
        self.examples = other.examples | self.examples

    def shifted(self) -> list[str]:
        """The inputs that have shifted."""
        fewest = max(_FEWEST_FAR, _LEAST_SHARE_OF_ROWS * self.rows)
        return [
            name
            for name, far in self.far.items()
            if far >= fewest and far > SHIFTED_SHARE * self.compared[name]
        ]

    def sentence(self, file: ModelFile, name: str) -> str:
        item = next(item for item in file.champion.inputs if item.name == name)
        edges = item.show_all(file.reference.inputs[name].bins.edges)
        usual = f". Most training values lay from {edges[0]} to {edges[-1]}" if edges else ""
        return (
            f"{name} is far outside training's range in {self.far[name]:,} of {self.rows:,} rows, "
            f"with values such as {item.show(self.examples[name])}{usual}"
        )


def unchecked_ranges(file: ModelFile) -> list[str]:
    """An empty `warning` must not pass for a check that was never made."""
    numbers = [item.name for item in file.champion.inputs if item.type == "number"]
    if not numbers or any(file.reference.inputs[name].fences for name in numbers):
        return []
    return ["Ranges were not checked: this model file holds none. Train it again to add them."]


_TITLES = {
    WarningCause.UNSEEN: "Categories rare or not seen in training, scored as blanks",
    WarningCause.BLANK: "Blanks where training had none, scored as the typical value",
    WarningCause.FAR: "Values far outside training's range",
    WarningCause.NO_EXPOSURE: "Rows with no prediction, as their exposure is blank or negative",
    WarningCause.EXTRAPOLATED: "Figures that are extrapolated past the longest time watched",
}


@dataclass
class Tally:
    """What scoring met that training had not, counted over all batches."""

    rows: int = 0
    cells: Counter[tuple[str, WarningCause]] = field(default_factory=Counter)
    shift: Shift = field(default_factory=Shift)
    tables: TableChecks = field(default_factory=TableChecks)
    # The rows and files that held no cases, and what else the reader has to tell.
    skipped: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.cells.update(other.cells)
        self.shift.add(other.shift)
        self.tables.add(other.tables)
        self.skipped += other.skipped

    def lines(self) -> list[str]:
        scored = "Scored 1 row." if self.rows == 1 else f"Scored {self.rows:,} rows."
        return [scored, *warning_lines(self.cells), *self.skipped]


def warning_lines(counts: Mapping[tuple[str, WarningCause], int]) -> list[str]:
    """One for each cause, given the number of cells by column and cause."""
    lines = []
    for cause, title in _TITLES.items():
        if own := [f"{name} ({count:,})" for (name, one), count in counts.items() if one == cause]:
            lines.append(f"{title}: {listing(own)}.")
    return lines
