"""From the `related` section of params to tables that can be replayed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError, listing
from scoreline.core.names import match_column, snake_case
from scoreline.core.schema import Params, Related, Source
from scoreline.features.as_of import id_codes
from scoreline.features.compiling import Sampled, StudyTables
from scoreline.features.features import by_column
from scoreline.features.related.joins import (
    KEY,
    keyed,
    looked_up,
    one_for_each_key,
    repeated,
    shown_key,
    tells_zeros_apart,
    without_copies,
)
from scoreline.features.related.tables import (
    RelatedRows,
    RelatedTable,
    RowCounts,
    TableFile,
    as_arrow,
    naming_table,
)
from scoreline.features.spans import DAY, Span, TimeScale, find_date_clock, find_precisions
from scoreline.features.sql.program import column_type, held, with_columns
from scoreline.reading.cells.notations import FOREIGN_DATES, OFFSET, PLAIN, UTC
from scoreline.reading.doubts import Doubt, first_doubts
from scoreline.reading.files.grid import Batch, Grid, joined
from scoreline.reading.rules import Reading
from scoreline.reading.table import Hints, TypedFile, read_table

_KEYS_SHOWN = 3
# A time that so many rows share, and so long before any other, stands for unknown.
_PLACEHOLDER_ROWS, _PLACEHOLDER_GAP = 3, 15 * 365 * DAY
# About a second's typing. The rules then hold for all rows, as they do for a file to be scored.
_MOST_CELLS = 2**22


def _sample(grid: Grid) -> tuple[Batch, float]:
    """A Bernoulli sample and its rate, which is halved whenever the sample grows too large."""
    most = max(_MOST_CELLS // len(grid.headers), 1000)
    random, share = np.random.default_rng(0), 1.0
    kept: list[Batch] = []

    def thinned(batches: Iterable[Batch], by: float) -> list[Batch]:
        return [batch.where(random.random(len(batch.rows)) < by) for batch in batches]

    for batch in grid.batches(list(range(len(grid.headers)))):
        kept += [batch] if share == 1 else thinned([batch], share)
        while sum(len(one.rows) for one in kept) > most:
            kept, share = thinned(kept, 0.5), share / 2
    return joined(kept), share


class Joiner(StudyTables):
    """Types a study's related tables, and adds the columns of its lookups to `cases`."""

    def __init__(
        self, params: Params, cases: pd.DataFrame, reading: Reading, files: Mapping[str, Path]
    ) -> None:
        super().__init__(cases, params.columns, reading)
        self._params, self._entries = params, params.related_sources
        self._files = {name: TableFile(files[name], one) for name, one in self._entries.items()}
        self._aliases = reading.names_by_header.items()

    def join(self, scratch: Path | None = None) -> RelatedRows:
        given = RelatedRows(self._files, scratch)
        for name in self._in_order():
            table = (sampled := self._define(name)).table
            self.tables[name] = sampled
            if table.joins_cases:
                self.cases = with_columns(self.cases, looked_up(table, self.cases, given))
        for sampled in self.tables.values():
            if sampled.table.time is not None:
                self.tables[sampled.table.name] = self._timed(sampled)
        self._require_zones()
        return given

    def sample(self, name: str, key_types: Sequence[str] = ()) -> tuple[TypedFile, float]:
        """The table, or a sample from all along it, and its share of the rows. `key_types` are
        those of the columns that its key must equal, if they are known."""
        file, entry, share = self._files[name], self._entries[name], 1.0

        def taking(grid: Grid) -> Batch:
            nonlocal share
            rows, share = _sample(grid)
            return rows

        hints = self._hints(name, key_types)
        with naming_table(name):
            table = read_table(file.path, entry, hints, name=entry.label, taking=taking)
        table.require_rows(entry.label)
        return table, share

    def is_own(self, name: str) -> bool:
        """Whether a related table is the study's own, or some columns of it."""
        theirs, ours = set(self.tables[name].rows), set(self.reading.headers)
        return self.has_same_source(name) or theirs <= ours or ours <= theirs

    def named_in(self, table: str, names: Iterable[str]) -> dict[str, str]:
        """Of names in params, those that are this table's: as written, with the table cut off."""
        taken = [*self.reading.headers, *self._params.history, *self._params.features]
        found = {}
        for written in names:
            owners = [one for one in self._entries if snake_case(written).startswith(f"{one}_")]
            is_ours = max(owners, key=len, default=None) == table
            qualifier, dot, column = written.partition(".")
            if dot and snake_case(qualifier) == table:
                found[written] = column
            elif not dot and is_ours and not match_column(written, taken, self._aliases):
                found[written] = snake_case(written).removeprefix(f"{table}_")
        return found

    def refuse_unmatched(self, given: RelatedRows) -> None:
        """A table of which nothing is joined has the wrong key, or keys of another form."""
        for name, counts in given.counts.items():
            if counts.matched:
                continue
            table, rows = self.tables[name].table, self.tables[name].rows
            others = self.tables[table.parent].rows if table.parent else self.cases
            raise UserError(
                f'params.yaml: related.{name}.key: no row of "{name}" can be joined. '
                f"{counts.sentence(table)}\nIts {listing(table.key)} begins "
                f"{_examples(rows, table.key)}, while {listing(table.other_key)} of "
                f"{table.parent or 'the cases'} begins {_examples(others, table.other_key)}."
            )

    def _in_order(self) -> list[str]:
        needs = {name: self._through(name) for name in self._entries}
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise UserError(
                f"params.yaml: related: {' and '.join(dict.fromkeys(error.args[1]))} would each "
                "have to be joined first. On the left of a key, name a column of the case."
            ) from None

    def _through(self, name: str) -> list[str]:
        """The other tables that its key names."""
        return [other for other in self._entries if self.named_in(other, self._entries[name].key)]

    def _define(self, name: str) -> Sampled:
        entry, where = self._entries[name], f"related.{name}.key"
        parent, others, other_key = self._other_side(name, where)
        types = [column_type(others[column]) for column in other_key]
        typed = self.sample(name, types)[0]
        _refuse_doubts(name, typed)
        rows, reading = typed.frame, typed.reading
        key = [reading.find(column, where) for column in entry.key.values()]
        sides = [*as_arrow(rows, key).columns, *as_arrow(others, other_key).columns]
        table = RelatedTable(
            name=name,
            kind="events" if entry.time else "lookup",
            reading=reading,
            key=tuple(key),
            other_key=tuple(other_key),
            parent=parent,
            zeros_matter=any(map(tells_zeros_apart, sides)),
            time=entry.time and reading.find(entry.time, f"related.{name}.time"),
            order=entry.order and reading.find(entry.order, f"related.{name}.order"),
        )
        if not entry.time:
            table = self._undated(table, keyed(table, as_arrow(rows, list(rows)))[1])
        special = self._settings(name, self.columns.special)
        return Sampled(table, rows, by_column(special, list(rows), reading.names_by_header))

    def _other_side(self, name: str, where: str) -> tuple[str | None, pd.DataFrame, list[str]]:
        """The table that this one joins, if that is not the cases; its rows; and its key."""
        written = list(self._entries[name].key)
        parents = [one for one in self._through(name) if not self.tables[one].table.joins_cases]
        if not parents:
            return None, self.cases, [self.column(column, where) for column in written]
        parent, columns = self.tables[parents[0]], self.named_in(parents[0], written)
        if len(columns) < len(written):
            raise UserError(f"params.yaml: {where}: its left sides must all be of {parents[0]}.")
        is_event = self._entries[name].time is not None
        if parent.table.parent if is_event else parent.table.kind != "events":
            raise UserError(
                f"params.yaml: {where}: this chain is too long. Events may join the cases through "
                "one other table, and a lookup may join the cases or any events."
            )
        key = [parent.table.reading.find(column, where) for column in columns.values()]
        return parents[0], parent.rows, key

    def _hints(self, name: str, key_types: Sequence[str]) -> Hints:
        """A key is read as text, which loses no digit, unless it has to equal a date."""
        entry, params = self._entries[name], self._params
        keys = dict(zip_longest(entry.key.values(), key_types))
        theirs = (self.named_in(name, other.key) for other in self._entries.values())
        links = [column for key in theirs for column in key.values()]
        dates = {column: "date" for column, kind in keys.items() if kind == "date"}
        is_same = self.has_same_source(name)
        return Hints(
            id=[*keys, *links],
            time=entry.time,
            as_of=True,
            exclude=list(self._settings(name, dict.fromkeys(params.columns.exclude))),
            types=dates | self._settings(name, params.columns.types),
            rename=params.clean.rename if is_same else {},
            missing=params.clean.missing,
            unreadable=list(self._settings(name, params.clean.unreadable)),
        )

    def _settings(self, name: str, said: Mapping[str, Any]) -> dict[str, Any]:
        """What params say of this table's columns, or of the cases' if it is their own file."""
        found = {column: said[written] for written, column in self.named_in(name, said).items()}
        if not self.has_same_source(name):
            return found
        ours = list(self.reading.headers)
        shared = [one for one in said if match_column(one, ours, self._aliases)]
        return {written: said[written] for written in shared} | found

    def has_same_source(self, name: str) -> bool:
        theirs, ours = self._entries[name], self._params.source
        place = ("path", "env", "query", "table", "sheet")
        return all(getattr(theirs, key) == getattr(ours, key) for key in place)

    def _undated(self, table: RelatedTable, rows: pa.Table) -> RelatedTable:
        for key in ("delay", "order", "precision"):
            if getattr(self._entries[table.name], key) is not None:
                raise UserError(f"params.yaml: related.{table.name}.{key} needs its time.")
        rows = without_copies(table, rows)
        timed = (name for name, other in self._entries.items() if other.time)
        leads_on = any(table.name in self._through(name) for name in timed)
        if leads_on and table.parent is None and len(repeated(rows[KEY].to_numpy())):
            return table.model_copy(update={"kind": "links"})
        one_for_each_key(table, rows, RowCounts())
        if table.parent is not None:
            return table
        added = tuple(rule.name for rule in table.reading.columns if rule.name not in table.key)
        table = table.model_copy(update={"added": added})
        for name, column in table.added_names.items():
            if name in self.cases:
                raise UserError(
                    f'params.yaml: related.{table.name}: its "{column}" would be called {name}, '
                    "which is already a column. Give the table another name."
                )
        return table

    def _timed(self, sampled: Sampled) -> Sampled:
        """With its delay and scale. Call it after the lookups, which may give the cases' time."""
        table, where = sampled.table, f"related.{sampled.table.name}"
        time = self.time(where)
        kind, found = column_type(self.cases[time]), column_type(sampled.rows[table.time])
        if found != kind:
            raise UserError(
                f'params.yaml: {where}.time: "{table.time}" holds {found}s, but columns.time holds '
                f'{kind}s. Set "{table.name}.{table.time}" under columns.types to {kind}.'
            )
        if table.order and column_type(sampled.rows[table.order]) == "category":
            raise UserError(
                f'params.yaml: {where}.order: "{table.order}" is text, but an order needs numbers '
                f'or dates. If it holds numbers, set "{table.name}.{table.order}" under '
                "columns.types to number."
            )
        delay = self._entries[table.name].delay
        changes = {
            "scale": self._scale(sampled) if kind == "date" else TimeScale(),
            "delay": delay and Span.parse(delay, f"{where}.delay", kind == "date"),
        }
        return replace(sampled, table=table.model_copy(update=changes))

    def _scale(self, sampled: Sampled) -> TimeScale:
        table, said = sampled.table, self._entries[sampled.table.name].precision
        where, rule = f"related.{table.name}.precision", table.reading.rule(str(table.time))
        given = Span.parse(said, where, has_dates=True) if said else None
        if given and not given.size:
            raise UserError(f"params.yaml: {where} must be at least 1 second.")
        times, keys = held(sampled.rows, rule.name, "date"), id_codes(sampled.rows, table.key)
        _refuse_placeholder(table, times)
        scale = TimeScale(
            date_clock=0 if given and given.length < DAY else find_date_clock(times),
            zone=rule.timezone,
            case_zone=self.time_rule and self.time_rule.timezone,
        )
        found = find_precisions(scale.dated(times), keys, rule.notations, given)
        return scale.model_copy(update={"precisions": found})

    def _require_zones(self) -> None:
        """Ask for `timezone` where times cannot be put on one clock without it."""
        timed = [one.table for one in self.tables.values() if one.table.time]
        rules = {f"related.{table.name}": table.reading.rule(str(table.time)) for table in timed}
        if self.time_rule is None or not (timed or self._params.history):
            return
        rules = {"source": self.time_rule, **rules}
        zoned = [r.name for r in rules.values() if r.timezone or {UTC, OFFSET} & set(r.notations)]
        for section, rule in rules.items():
            entry = self._params.sources[section]
            key = f"{section if rule.timezone else 'source'}.timezone"
            if zoned and PLAIN in rule.notations and rule.timezone is None:
                who = "others" if zoned[0] == rule.name else f'those of "{zoned[0]}"'
                problem = f'Times in "{rule.name}" name no time zone, but {who} have one'
            elif FOREIGN_DATES in rule.notations and _spans_matter(entry, self._params):
                problem = (
                    f'Times in "{rule.name}" seem to be dates, each written as the midnight of '
                    f"a zone other than {rule.timezone or 'UTC'}"
                )
            else:
                continue
            raise UserError(
                f"params.yaml: {key}: {problem}, so nothing shows which rows came before a case.\n"
                f"Set {key} to their zone, such as Europe/Madrid or UTC. For init, add "
                f"--set {key}=ZONE. If the cells name no zone or several, write them as dates."
            )


def _refuse_doubts(name: str, table: TypedFile) -> None:
    def worded(doubt: Doubt) -> str:
        """With the key that does for a related table what the doubt's does for the study's own."""
        section, _, last = doubt.key.rpartition(".")
        in_section = f'"{name}.{last}" under {section}'
        key = f"related.{name}.{last}" if section == "source" else in_section
        return f"{doubt.problem}\n{doubt.remedy.replace(doubt.key, key)}"

    if table.doubts:
        raise UserError(
            f"{first_doubts(table.doubts, worded)}\n\n"
            f"If the study does not need a column, add {name}.COLUMN to columns.exclude."
        )


def _refuse_placeholder(table: RelatedTable, times: np.ndarray) -> None:
    """Rows dated 1900-01-01 would count as earlier than every case, whenever they truly came."""
    found, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    if len(found) > 1 and counts[0] >= _PLACEHOLDER_ROWS and found[1] - found[0] > _PLACEHOLDER_GAP:
        day = str(np.datetime64(int(found[0]), "s")).removesuffix("T00:00:00")
        raise UserError(
            f'params.yaml: clean.missing: "{table.time}" of {table.name} is {day} in several rows, '
            "long before any other. That looks like a code for unknown, and those rows would count "
            f'as earlier than every case.\nAdd "{day}" to clean.missing. For init, add '
            f"--set 'clean.missing=[\"{day}\"]'."
        )


def _spans_matter(entry: Source, params: Params) -> bool:
    """A case's span matters only to an outcome. A `precision` says all about a related row's."""
    return entry.precision is None if isinstance(entry, Related) else bool(params.target.within)


def _examples(rows: pd.DataFrame, key: tuple[str, ...]) -> str:
    first = as_arrow(rows[list(key)].dropna().drop_duplicates()[:_KEYS_SHOWN], key)
    return "; ".join(shown_key(first, key, row) for row in range(len(first))) or "with blanks"
