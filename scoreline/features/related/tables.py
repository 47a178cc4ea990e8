"""A related table as a model file holds it, its typed rows, and the account of where they went."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, model_validator

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns, array_of
from scoreline.core.schema import Source
from scoreline.core.stored import Result, Stored, require
from scoreline.features.spans import DAY, Span, TimeScale
from scoreline.reading.replay import replay_columns, replay_file
from scoreline.reading.rules import Reading


class RelatedTable(Stored):
    name: str
    # A lookup has one row a key, and events have a time. Links have neither: they only lead from
    # the cases to another table's events.
    kind: Literal["lookup", "events", "links"]
    reading: Reading
    # Its own columns that make the key, and those that they must equal.
    key: tuple[str, ...]
    other_key: tuple[str, ...]
    # The table that has `other_key`. None: the cases, with what lookups have added to them.
    parent: str | None = None
    zeros_matter: bool = False
    # The columns that a lookup adds to the cases.
    added: tuple[str, ...] = ()
    time: str | None = None
    delay: Span | None = None
    # The column that puts rows of the same time in order.
    order: str | None = None
    # What its times stand for. Files of format 2 have none: each time is an instant, and if the
    # table is `daily`, no row counts on its own day.
    scale: TimeScale | None = None
    daily: bool = False

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        ruled = {rule.name for rule in self.reading.columns}
        keys_pair_up = 0 < len(self.key) == len(self.other_key)
        require(keys_pair_up and ruled >= {*self.placing, *self.added}, "a table lacks a column")
        require((self.kind == "events") == (self.time is not None), "only events have a time")
        return self

    @property
    def placing(self) -> list[str]:
        """The columns that say whose a row is, and of when."""
        return [*self.key, *filter(None, [self.time, self.order])]

    @property
    def time_scale(self) -> TimeScale:
        return self.scale or TimeScale()

    @property
    def has_dates(self) -> bool:
        return any(rule.name == self.time and rule.type == "date" for rule in self.reading.columns)

    @property
    def joins_cases(self) -> bool:
        """Whether it is a lookup whose columns become the cases' own."""
        return self.kind == "lookup" and self.parent is None

    @property
    def added_names(self) -> dict[str, str]:
        """The cases' name for each column that it adds, with its own."""
        return {f"{self.name}_{column}": column for column in self.added}

    def qualified(self, column: str) -> str:
        """What summaries call one of its columns."""
        return f"{self.name}.{column}"

    def among(self, qualified: Iterable[str]) -> list[str]:
        """Its own names for those of these columns that are its."""
        pairs = (name.partition(".") for name in qualified)
        return [column for table, _, column in pairs if table == self.name]

    def lookups(self, tables: Iterable[Self], qualified: Collection[str]) -> list[Self]:
        """The lookups that hang on it and hold any of these columns."""
        hanging = (one for one in tables if one.parent == self.name and one.kind == "lookup")
        return [one for one in hanging if one.among(qualified)]

    def cutoffs(self, times: np.ndarray) -> np.ndarray:
        """For cases at these times: a row is known if its span's last second is before this."""
        known = self.delay.before(times) if self.delay else times
        return known // DAY * DAY if self.daily else known

    def known_window(
        self, times: np.ndarray, span: Span | None
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Each case's window of known rows: its first second, and the one after its last.

        It ends where the known rows do, so that a delay does not shorten it.
        """
        cutoffs = self.cutoffs(times)
        if span is None:
            return None, cutoffs
        return span.shift(cutoffs, -1) if self.scale else span.before(cutoffs), cutoffs


class RowCounts(Result):
    """Where a related table's rows went. Each is counted under its first reason."""

    rows: int = 0
    without_key: int = 0
    undated: int = 0
    unmatched: int = 0
    # Of a lookup: those that say again what another row does.
    repeats: int = 0
    # Of the cases, or of the rows that a lookup is for.
    asking: int = 0
    without_rows: int = 0
    # The cases for which `first`, `last` or `lag` met different values at one time.
    tied: int = 0
    # For an outcome: the cases whose own span overlaps a row's.
    overlapping: int = 0
    # What reading blanked, skipped or proved. These may quote a cell, so no file holds them.
    notes: list[str] = Field(default=[], exclude=True)

    @property
    def matched(self) -> int:
        return self.rows - self.without_key - self.undated - self.unmatched - self.repeats

    def sentence(self, table: RelatedTable) -> str:
        whose = "case" if table.parent is None or table.time else f"row of {table.parent}"
        lost = {
            "without a key": self.without_key,
            "without a time": self.undated,
            f"that match no {whose}": self.unmatched,
            "that repeat another row": self.repeats,
        }
        left_out = ", ".join(f"{count:,} {why}" for why, count in lost.items() if count)
        text = f"{table.name}: {self.matched:,} of {self.rows:,} rows are joined."
        if left_out:
            text += f" Left out: {left_out}."
        if period := table.time_scale.period:
            text += f" A date stands for the {str(period).removeprefix('1 ')} that it begins."
        if table.time_scale.date_clock:
            text += " Its times all fall at one hour, so they are taken for dates."
        if self.without_rows:
            plural = "cases" if whose == "case" else f"rows of {table.parent}"
            text += f" {self.without_rows:,} of {self.asking:,} {plural} have no row in it."
        if self.tied:
            text += (
                f" For {self.tied:,} cases, first, last or lag took the largest of several rows "
                "with the same time."
            )
        if table.zeros_matter and (self.unmatched or self.without_rows):
            text += " Some keys differ only in leading zeros, so 007 does not match 7."
        return "\n".join([text, *(f"{table.name}: {note}" for note in self.notes)])


class Cohort(Result):
    name: str
    # Those with an outcome, at the oldest age that all of the cohort has reached.
    cases: int
    # The share that had the event by each of the first ages.
    rates: list[float]


class Vintages(Result):
    unit: str
    window: int
    ages: list[int]
    cohorts: list[Cohort]


class RelatedAccount(Result):
    """data/featurize/related.json: where the tables' rows went, and how outcomes mature."""

    tables: dict[str, RowCounts] = {}
    unused: list[str] = []
    # The last day that the rows behind a derived outcome cover.
    data_ends: str | None = None
    vintages: Vintages | None = None


# Looking keys up starts with hashing all of the cases' keys, so a batch should be far longer.
_BATCH_ROWS = 2**21


@dataclass(frozen=True)
class TableFile:
    path: Path
    source: Source | None = None


@dataclass(frozen=True)
class RelatedRows:
    """The related tables at hand, by name. The last two fields fill up as they are read."""

    tables: Mapping[str, pd.DataFrame | TableFile] = field(default_factory=dict)
    # Where rows wait that do not fit in memory. None: the system's temporary folder.
    scratch: Path | None = None
    counts: dict[str, RowCounts] = field(default_factory=dict)
    # For the tables listed here: each batch's days, which show what time the rows cover.
    calendars: dict[str, list[pd.DataFrame]] = field(default_factory=dict)

    def afresh(self) -> "RelatedRows":
        """For one more reading, which leaves the counts of this one as they are."""
        return RelatedRows(self.tables, self.scratch)

    def batches(self, table: RelatedTable, columns: Collection[str]) -> Iterator[pa.Table]:
        """At least one batch, with these columns and those that place a row.

        Each reading starts the table's `counts`, for the caller to fill in.
        """
        if table.name not in self.tables:
            raise UserError(f'The related table "{table.name}" is needed, but was not given.')
        rows, names = self.tables[table.name], list(dict.fromkeys([*table.placing, *columns]))
        reading, notes = table.reading.only(names), list[str]()
        # Rows that are read again are counted afresh, but what was said of other columns holds.
        said = self.counts.get(table.name, RowCounts()).notes
        counts = self.counts[table.name] = RowCounts()
        with naming_table(table.name):
            if isinstance(rows, pd.DataFrame):
                whole = as_arrow(replay_columns(rows, reading, names, notes), names)
                starts = range(0, max(len(whole), 1), _BATCH_ROWS)
                yield from (whole.slice(start, _BATCH_ROWS) for start in starts)
            else:
                typed = replay_file(rows.path, reading, names, rows.source, notes)
                yield from _gathered(as_arrow(batch, names) for batch in typed)
        counts.notes = list(dict.fromkeys([*said, *notes]))


@contextmanager
def naming_table(name: str) -> Iterator[None]:
    """Say in which related table a cell could not be read."""
    try:
        yield
    except UserError as error:
        raise UserError(f'In the related table "{name}": {error}') from None


def as_arrow(columns: Columns, names: Collection[str]) -> pa.Table:
    """Typed columns, with categories as plain text so that batches can be put together."""
    return pa.table({name: _arrow_array(columns[name]) for name in names})


def _arrow_array(column: Any) -> Any:
    array = pa.array(array_of(column), from_pandas=True)
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("us"), safe=False)
    return array.cast(pa.float64() if column.dtype.kind in "fiub" else pa.large_string())


def as_typed(rows: pa.Table, names: Collection[str]) -> dict[str, Any]:
    return {name: rows[name].to_pandas().array for name in names}


def _gathered(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    waiting = [next(batches)]
    for batch in batches:
        if sum(map(len, waiting)) >= _BATCH_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
        waiting.append(batch)
    yield pa.concat_tables(waiting)
