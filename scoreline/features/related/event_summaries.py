"""Summaries of a related table's events, for each case as of its own time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from scoreline.core.inputs import Columns
from scoreline.core.parallel import in_threads
from scoreline.features.as_of import TIED, WINDOW_STOP, AsOfCases, Timeline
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
from scoreline.features.related.tables import RelatedRows, RelatedTable, as_typed
from scoreline.features.spans import LookAhead, just_after
from scoreline.features.sql.engine import Runner
from scoreline.features.sql.program import Program, typed
from scoreline.features.window_aggregates import Summary

_OVERLAPS = "_overlaps"
# Fifty million rows make parts of 200,000, whose columns stay in a processor's cache.
_MOST_PARTS = 256
_ROWS_A_PART = 2**17
_BYTES_IN_MEMORY = 2**28


@contextmanager
def _partitioned(
    tables: Iterator[pa.Table], scratch: Path | None
) -> Iterator[tuple[int, Callable[[int], pa.Table]]]:
    """Rows hash-partitioned by key, as the number of parts and a function that reads one.

    Part `n` has the rows whose key leaves `n` when divided by that number, in the order given.
    What does not fit in memory waits in a temporary file.
    """
    waiting, count = [], _MOST_PARTS
    for table in tables:
        waiting.append(table)
        if sum(one.nbytes for one in waiting) > _BYTES_IN_MEMORY:
            break
    else:
        count = int(np.clip(sum(map(len, waiting)) // _ROWS_A_PART, 1, _MOST_PARTS))
    schema, reading = table.schema, threading.Lock()
    places: list[list[tuple[int, int]]] = [[] for _ in range(count)]

    def part(number: int) -> pa.Table:
        batches = []
        for start, size in places[number]:
            with reading:
                file.seek(start)
                batches.append(pa.ipc.read_record_batch(pa.py_buffer(file.read(size)), schema))
        return pa.Table.from_batches(batches, schema)

    with SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(scratch) if scratch else None) as file:
        for table in chain((waiting.pop(0) for _ in range(len(waiting))), tables):
            parts = (table[KEY].to_numpy() % count).astype(np.uint8)
            table, sizes = table.take(np.argsort(parts, kind="stable")), np.bincount(parts)
            for number, (size, stop) in enumerate(zip(sizes, sizes.cumsum(), strict=True)):
                for batch in table[stop - size : stop].to_batches():
                    places[number].append((file.tell(), file.write(batch.serialize())))
        yield count, part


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
        self._arguments = Runner(program, [step for one in summaries for step in one.steps])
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
        has_rows = np.zeros(len(index) + 1, bool)
        found = {
            one.name: np.full(len(times), None if one.result.type == "category" else np.nan)
            for one in summaries
        }
        found |= {mark: np.zeros(len(times), bool) for mark in (TIED, _OVERLAPS)}
        batches = events(table, self._tables, self._arguments.columns, index, given)
        with _partitioned(batches, given.scratch) as (count, part):
            part_of_case = (index.codes[placed] % count).astype(np.uint8)

            def summarise(number: int) -> None:
                rows, places = part(number), placed[part_of_case == number]
                has_rows[rows[KEY].to_numpy()] = True
                for some, columns in self._summarised(rows, asked.take(places)):
                    for name, values in columns.items():
                        found[name][places[some]] = values

            in_threads(summarise, range(count))
        counts = given.counts[table.name]
        counts.asking, counts.without_rows = len(times), int((~has_rows[index.codes]).sum())
        counts.tied, counts.overlapping = int(found[TIED].sum()), int(found[_OVERLAPS].sum())
        return {one.name: typed(found[one.name], one.result) for one in summaries}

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
                view = line.where(seen)
                yield some, view.summarise(cases.take(some), summaries, arguments, starts)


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
