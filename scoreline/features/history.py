"""What a case gains from other rows: the columns of lookups, and the study's `history`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.inputs import Columns, array_of
from scoreline.core.stored import Stored, require
from scoreline.features.as_of import AsOfCases, Timeline, distinct_rows, id_codes
from scoreline.features.related.event_summaries import EventSummaries
from scoreline.features.related.joins import looked_up
from scoreline.features.related.tables import RelatedRows, RelatedTable
from scoreline.features.spans import LookAhead, Span, TimeScale
from scoreline.features.sql.engine import Runner
from scoreline.features.sql.program import Program, held, typed, with_columns
from scoreline.features.window_aggregates import Summary


def gauge_name(table: str, gauge: str) -> str:
    return f"_{table}_{gauge}"


class History(Stored):
    summaries: tuple[Summary, ...] = ()
    # Summaries of our own, which are no inputs: they tell whether a table is as training saw it.
    gauges: tuple[Summary, ...] = ()
    program: Program = Program()
    ids: tuple[str, ...] = ()
    time: str = ""
    time_type: Literal["date", "number"] = "date"
    scale: TimeScale = TimeScale()
    # Rows that agree in all of these that a table has are one row, written twice.
    compared: tuple[str, ...] = ()
    # Each after those that it joins through.
    related: tuple[RelatedTable, ...] = ()
    # The summaries are of the rows after each case, for an outcome, and not of those before it.
    ahead: bool = False
    same_day: bool | None = None
    # Columns that no input may be, or be made from, each with the reason.
    barred: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _results_match(self) -> Self:
        types = self.program.types()
        kinds: dict[str | None, str] = {None: "cases"}
        for table in self.related:
            require(table.parent in kinds, "a related table joins through one that is not there")
            kinds[table.name] = table.kind
        for one in (*self.summaries, *self.gauges):
            one.check(types)
            has_rows = self.ids if one.table is None else kinds.get(one.table) == "events"
            require(has_rows, "a summary has no id, or no table of events")
        return self

    @cached_property
    def tables(self) -> dict[str, RelatedTable]:
        return {table.name: table for table in self.related}

    @cached_property
    def looked_up(self) -> dict[str, RelatedTable]:
        """The columns that lookups add to the cases, each with its table."""
        return {name: table for table in self.related for name in table.added_names}

    @property
    def names(self) -> list[str]:
        return [*self.looked_up, *(one.name for one in self.summaries)]

    @property
    def own_names(self) -> list[str]:
        """The summaries of the study's own rows."""
        return [one.name for one in self.summaries if one.table is None]

    @property
    def row_counts(self) -> dict[str, Summary]:
        """For each table of events, the gauge behind the scored column `<table>_rows`."""
        counts = (one for one in self.gauges if one.name == gauge_name(str(one.table), "rows"))
        return {one.name.removeprefix("_"): one for one in counts}

    def case_key(self, table: RelatedTable) -> tuple[str, ...]:
        """The cases' columns by which a table's rows are found."""
        return self.case_key(self.tables[table.parent]) if table.parent else table.other_key

    @property
    def key_columns(self) -> dict[str, str]:
        """The cases' columns that are each a whole key, with a table that they lead to."""
        direct = (table for table in reversed(self.related) if table.parent is None)
        return {table.other_key[0]: table.name for table in direct if len(table.key) == 1}

    def sources(self, names: Iterable[str]) -> set[str]:
        """The cases' columns that these are made from, or by which their related rows are found.

        A lookup's column is its own source. The id and the time only place a row.
        """
        summaries, found = {one.name: one for one in self.summaries}, set()
        for name in names:
            if (one := summaries.get(name)) is None:
                keys = self.looked_up[name].other_key if name in self.looked_up else ()
                found |= {name, *self.sources(keys)}
            elif one.table is None:
                found |= self.sources(self.read_by([one]))
            else:
                found |= self.sources(self.case_key(self.tables[one.table]))
        return found

    def read_by(self, summaries: Iterable[Summary]) -> set[str]:
        """The columns in these summaries' text. Those of related tables are qualified."""
        return set(self.program.columns(step for one in summaries for step in one.steps))

    @property
    def required(self) -> set[str]:
        """The raw columns that `apply` cannot do without. Give it `compared` too, if they exist."""
        return self.sources([*self.names, *self._placing]) - set(self.looked_up)

    @property
    def _placing(self) -> list[str]:
        """The columns that say whose a case is, and of when, as far as the summaries need them."""
        return [*(self.ids if self.own_names else ()), *([self.time] if self.summaries else [])]

    def only(self, names: Iterable[str]) -> "History":
        """Just what computes those of these columns that it makes."""
        wanted = set(names)
        summaries = tuple(one for one in self.summaries if one.name in wanted)
        smaller = self.changed(summaries=summaries)
        columns = self.sources([*wanted, *smaller._placing])
        read = self.read_by(one for one in summaries if one.table)
        used = {one.table for one in summaries}
        related: list[RelatedTable] = []
        for table in reversed(self.related):
            added = tuple(own for name, own in table.added_names.items() if name in columns)
            if added or table.name in used or table.among(read):
                keys = [key for one in related if one.parent == table.name for key in one.other_key]
                reading = table.reading.only([*table.placing, *added, *table.among(read), *keys])
                related.append(table.model_copy(update={"added": added, "reading": reading}))
                used.add(table.parent)
        kept = {table.name for table in related}
        gauges = tuple(one for one in self.gauges if self._tables_of(one) <= kept)
        return smaller.changed(related=tuple(reversed(related)), gauges=gauges)

    def _tables_of(self, one: Summary) -> set[str | None]:
        return {one.table, *(name.partition(".")[0] for name in self.read_by([one]))}

    @property
    def look_ahead(self) -> LookAhead:
        return LookAhead(self.scale, self.same_day)

    def changed(self, **fields: Any) -> "History":
        """Unlike `model_copy`, this checks the result and keeps nothing that was cached."""
        return History(**{name: getattr(self, name) for name in History.model_fields} | fields)

    def apply(self, frame: pd.DataFrame, given: RelatedRows | None = None) -> pd.DataFrame:
        """A new frame with the lookups' columns and the summaries."""
        return with_columns(frame, self.computed(frame, given))

    def computed(self, cases: Columns, given: RelatedRows | None = None) -> dict[str, Any]:
        """The new columns alone. A lookup that the cases already have is not read again."""
        given, columns = given or RelatedRows(), {str(n): array_of(one) for n, one in cases.items()}
        for table in self.related:
            if not table.added_names.keys() <= columns.keys():
                columns |= looked_up(table, columns, given)
        if self.summaries:
            times = held(columns, self.time, self.time_type)
            for of_table in self._event_summaries:
                columns |= of_table(columns, times, given)
        if own := [one for one in self.summaries if one.table is None]:
            columns |= self._of_own_rows(own, pd.DataFrame(columns, copy=False))
        new = [name for name in self.names if name not in cases]
        return {name: columns[name] for name in [*new, *(one.name for one in self.gauges)]}

    @cached_property
    def _event_summaries(self) -> list[EventSummaries]:
        every = (*self.summaries, *self.gauges)
        groups = ([one for one in every if one.table == name] for name in self.tables)
        ahead = self.look_ahead if self.ahead else None
        return [EventSummaries(self.tables, self.program, of, ahead) for of in groups if of]

    def _of_own_rows(self, own: Sequence[Summary], frame: pd.DataFrame) -> dict[str, Any]:
        """For each row of the study's own table, summaries of it and of its id's earlier rows.

        They are blank for a row without an id or a time.
        """

        def edges(starts: np.ndarray, span: Span | None) -> tuple[np.ndarray | None, np.ndarray]:
            return span.just_after_start(self.scale.lasts(starts)) if span else None, starts

        keys, times = id_codes(frame, self.ids), held(frame, self.time, self.time_type)
        rows, places = distinct_rows(frame, keys, times, self.compared)
        line = Timeline.of(keys[rows], self.scale.lasts(times[rows]))
        cases = AsOfCases(keys[rows], times[rows], edges, self.time_type == "date", are_rows=True)
        runner = Runner(self.program, [step for one in own for step in one.steps])
        values = {step: found[rows] for step, found in runner(frame, len(frame)).items()}
        found = line.summarise(cases.take(line.rows), own, values, times[rows])
        places = np.append(np.argsort(line.rows), -1)[places]
        return {
            one.name: typed(np.append(found[one.name], np.nan)[places], one.result) for one in own
        }
