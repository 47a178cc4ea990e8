"""Summaries of a related table's events, for each case as of its own time."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
import pyarrow as pa

from scoreline.core.column_arrays import Columns
from scoreline.core.threads import in_threads
from scoreline.features.as_of import (
    TIED,
    WINDOW_STOP,
    Arguments,
    AsOfCases,
    Timeline,
    blank_columns,
    typed_columns,
)
from scoreline.features.history_entry import Summary
from scoreline.features.related.joins import (
    KEY,
    LAST,
    ORDER,
    PARENT_LAST,
    START,
    Tables,
    case_index,
    events,
)
from scoreline.features.related.related_rows import RelatedRows, as_typed
from scoreline.features.related.related_table import RelatedTable
from scoreline.features.spans import LookAhead, just_after
from scoreline.features.sql.program import Program

_OVERLAPS = "_overlaps"
# Fifty million rows make parts of 200,000, whose columns stay in a processor's cache.
_MOST_PARTS = 256
_ROWS_A_PART = 2**17
_BYTES_IN_MEMORY = 2**28


class Partitions:
    """Rows hash-partitioned by key, so that one part at a time needs to be in memory.

    Part `n` has the rows whose key leaves `n` when divided by `count`, in the order given. What
    does not fit in memory waits in a temporary file.
    """

    def __init__(self, scratch: Path | None) -> None:
        self.count = 1
        self._scratch, self._stack, self._reading = scratch, ExitStack(), threading.Lock()
        self._places: dict[int, list[int]] = defaultdict(list)
        self._batches: list[pa.RecordBatch] = []
        self._stored = 0
        self._reader: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def fill(self, tables: Iterable[pa.Table]) -> None:
        waiting, writer, file = [], None, None
        for table in tables:
            self._schema = table.schema
            waiting.append(table)
            if writer is None and sum(one.nbytes for one in waiting) > _BYTES_IN_MEMORY:
                self.count = _MOST_PARTS
                file = self._stack.enter_context(TemporaryFile(dir=self._scratch))  # noqa: SIM115
                writer = pa.ipc.new_file(file, table.schema)
            while writer is not None and waiting:
                self._deal(waiting.pop(0), writer.write_batch)
        if writer is not None:
            writer.close()
            self._reader = pa.ipc.open_file(file)
            return
        self.count = int(np.clip(sum(map(len, waiting)) // _ROWS_A_PART, 1, _MOST_PARTS))
        while waiting:
            self._deal(waiting.pop(0), self._batches.append)

    def part(self, number: int) -> pa.Table:
        get = self._batches.__getitem__ if self._reader is None else self._reader.get_batch
        with self._reading:
            return pa.Table.from_batches(map(get, self._places[number]), self._schema)

    def _deal(self, table: pa.Table, store: Any) -> None:
        parts = (table[KEY].to_numpy() % self.count).astype(np.uint8)
        if self.count > 1:
            table = table.take(np.argsort(parts, kind="stable"))
        start = 0
        for number, size in enumerate(np.bincount(parts).tolist()):
            for batch in table.slice(start, size).to_batches():
                store(batch)
                self._places[number].append(self._stored)
                self._stored += 1
            start += size


class EventSummaries:
    """Those of one table. They are blank for a case without a key or a time."""

    def __init__(
        self,
        tables: Tables,
        program: Program,
        summaries: Sequence[Summary],
        ahead: LookAhead | None,
    ) -> None:
        """Over the rows that are known at each case's time or, with `ahead`, those after it."""
        self._tables, self._summaries, self._ahead = tables, summaries, ahead
        self.table = tables[str(summaries[0].table)]
        self._arguments = Arguments(program, summaries)
        self._parent = tables[self.table.parent] if self.table.parent else None

    def __call__(self, cases: Columns, times: np.ndarray, given: RelatedRows) -> dict[str, Any]:
        """Each summary as a typed column, for cases at `times`, of shape (cases,)."""
        ahead, table, summaries = self._ahead, self.table, self._summaries
        index = case_index(self._parent or table, cases)
        placed = np.flatnonzero((index.codes >= 0) & np.isfinite(times))
        placed = placed[np.lexsort((times[placed], index.codes[placed]))]
        edges = ahead.window if ahead else table.known_window
        asked = AsOfCases(index.codes, times, edges, table.has_dates, stops=cases.get(WINDOW_STOP))
        if ahead:
            given.calendars[table.name] = []
        found, has_rows = blank_columns(summaries, len(times)), np.zeros(len(index) + 1, bool)
        found |= {mark: np.zeros(len(times), bool) for mark in (TIED, _OVERLAPS)}
        with Partitions(given.scratch) as partitions:
            partitions.fill(events(table, self._tables, self._arguments.columns, index, given))
            part_of_case = (index.codes[placed] % partitions.count).astype(np.uint8)

            def summarise(number: int) -> None:
                rows, places = partitions.part(number), placed[part_of_case == number]
                has_rows[rows[KEY].to_numpy()] = True
                for some, columns in self._summarised(rows, asked.take(places)):
                    for name, values in columns.items():
                        found[name][places[some]] = values

            in_threads(summarise, range(partitions.count))
        counts = given.counts[table.name]
        counts.asking, counts.without_rows = len(times), int((~has_rows[index.codes]).sum())
        counts.tied, counts.overlapping = int(found[TIED].sum()), int(found[_OVERLAPS].sum())
        return typed_columns(summaries, found)

    def _summarised(
        self, rows: pa.Table, cases: AsOfCases
    ) -> Iterator[tuple[Any, dict[str, np.ndarray]]]:
        """Results for some of the cases. A later result takes the place of an earlier one."""
        ahead, summaries = self._ahead, self._summaries
        keys, starts, lasts = (rows[name].to_numpy() for name in (KEY, START, LAST))
        # A row is wholly before a case if its last second is, and wholly after if its first is.
        times = starts if ahead and not ahead.same_day else lasts
        line = Timeline.of(keys, times, rows[ORDER].to_numpy() if self.table.order else None)
        arguments = self._arguments(as_typed(rows, self._arguments.columns), len(rows))
        yield slice(None), line.summarise(cases, summaries, arguments, starts)
        if ahead and ahead.same_day is None:
            not_after = line.position(cases.keys, ahead.window(cases.times, None)[0])
            before = Timeline.of(keys, lasts).position(cases.keys, cases.times)
            yield slice(None), {_OVERLAPS: not_after > before}
        elif not ahead and self._parent is not None and self._parent.time is not None:
            dated = _first_case(cases, self.table, keys, lasts)
            linked = _first_case(cases, self._parent, keys, rows[PARENT_LAST].to_numpy())
            for some, seen in _early_views(cases.keys, keys, dated, linked):
                yield (
                    some,
                    line.where(seen).summarise(cases.take(some), summaries, arguments, starts),
                )


def _first_case(
    cases: AsOfCases, table: RelatedTable, keys: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """For rows of `table`, the place of the first case with their key that knows them."""
    cutoffs = Timeline.of(cases.keys, table.cutoffs(cases.times))
    return cutoffs.position(keys, just_after(times))


def _early_views(
    case_keys: np.ndarray, keys: np.ndarray, dated: np.ndarray, linked: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The cases that come after a payment but before its account was known, with the rows that
    they may see. `dated` and `linked` are the first case to know each row, and its parent.

    A key's cases see the same rows until its next such account is known. Each round takes the
    next run of such cases from every key.
    """
    early, size = linked > dated, len(case_keys) + 1
    begun, ended = (np.bincount(at[early], minlength=size).cumsum()[:-1] for at in (dated, linked))
    waiting = np.flatnonzero(begun > ended)
    while len(waiting):
        own_keys, first, key_of = np.unique(
            case_keys[waiting], return_index=True, return_inverse=True
        )
        leaders = waiting[first]
        in_run = ended[waiting] == ended[leaders][key_of]
        place = np.minimum(np.searchsorted(own_keys, keys), len(own_keys) - 1)
        yield waiting[in_run], (own_keys[place] == keys) & (~early | (linked <= leaders[place]))
        waiting = waiting[~in_run]
