"""The as-of join: rows in order of key and time, and the summaries of each case's window of them.

Rows with the same key, time and `order` are peers, as in SQL. Nothing says which of them came
first, so they enter and leave a window together.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Columns
from scoreline.features.spans import DAY, Span
from scoreline.features.sql.program import Output, Program, typed
from scoreline.features.window_aggregates import PICKING, SortedValues, Summary, Windows

# The first time in a window and the first one past it, given the cases' times and its length.
Edges = Callable[[np.ndarray, Span | None], tuple[np.ndarray | None, np.ndarray]]
# Among the summaries: whether a case's `first`, `last` or `lag` had to choose among peers.
TIED = "_tied"

# A column that the cases may bring, to end each one's window of later rows at a time of its own.
WINDOW_STOP = "_window_stop"


@dataclass(frozen=True)
class AsOfCases:
    """The cases to summarise rows for, sorted by key and time. Arrays have shape (cases,)."""

    keys: np.ndarray
    times: np.ndarray
    edges: Edges
    has_dates: bool
    # The cases are the timeline's own rows, and each is in its own window.
    are_rows: bool = False
    # The first time past each case's window, where each has a length of its own.
    stops: np.ndarray | None = None

    def take(self, places: np.ndarray) -> "AsOfCases":
        stops = None if self.stops is None else self.stops[places]
        return replace(self, keys=self.keys[places], times=self.times[places], stops=stops)


class Arguments:
    """Computes the values and filters of some summaries."""

    def __init__(self, program: Program, summaries: Sequence[Summary]) -> None:
        from scoreline.features.sql.engine import Runner

        results: dict[int, Output] = {
            one.filter: Output(step=one.filter, type="number")
            for one in summaries
            if one.filter is not None
        }
        results |= {one.step: one for one in summaries}
        self.columns = sorted({name for name, _ in program.columns(results).values()})
        self._steps, self._runner = list(results), Runner(program, list(results.values()))

    def __call__(self, columns: Columns, rows: int) -> dict[int, np.ndarray]:
        return dict(zip(self._steps, self._runner(columns, rows), strict=True))


class Timeline:
    """Rows sorted by key and time, in which windows are found by binary search.

    >>> line = Timeline.of(keys=np.array([1, 0, 0]), times=np.array([5.0, 7.0, 3.0]))
    >>> line.rows, line.position(keys=np.array([0]), times=np.array([4.0]))
    (array([2, 1, 0]), array([1]))
    """

    def __init__(
        self, stamps: np.ndarray, clock: np.ndarray, rows: np.ndarray, order: np.ndarray | None
    ) -> None:
        """A stamp is one whole number that sorts as a row's key and then its time do. `clock` has
        the distinct times, and `rows` each sorted row's position among those given."""
        self._stamps, self._clock, self.rows, self._order = stamps, clock, rows, order

    @classmethod
    def of(cls, keys: np.ndarray, times: np.ndarray, order: np.ndarray | None = None) -> "Timeline":
        """`order` breaks ties in time. All have shape (rows,)."""
        ranks, clock = pd.factorize(times, sort=True)
        stamps = keys.astype(np.int64) * (len(clock) + 1) + ranks
        rows = np.argsort(stamps, kind="stable") if order is None else np.lexsort((order, stamps))
        return cls(stamps[rows], clock, rows, order)

    def where(self, kept: np.ndarray) -> "Timeline":
        """`kept` is in the order of the rows that the timeline was made of."""
        kept = kept[self.rows]
        return Timeline(self._stamps[kept], self._clock, self.rows[kept], self._order)

    def position(self, keys: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Of each key's first row at or after its time; with None, of its first row of all."""
        ranks = 0 if times is None else np.searchsorted(self._clock, times)
        return np.searchsorted(self._stamps, keys.astype(np.int64) * (len(self._clock) + 1) + ranks)

    def summarise(
        self,
        cases: AsOfCases,
        summaries: Sequence[Summary],
        arguments: Mapping[int, np.ndarray],
        starts: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Each summary by name, and `TIED`, with shape (cases,).

        `arguments` has the rows' values by step, and `starts` the times that days are counted from.
        """
        found = {TIED: np.zeros(len(cases.keys), bool)}
        coded = {step: _coded(values) for step, values in arguments.items()}
        for filter_step, alike in _grouped(summaries, lambda one: one.filter).items():
            line = self if filter_step is None else self.where(arguments[filter_step] == 1)
            windows = _CaseWindows(line, cases, self.rows, starts)
            for step, of_value in _grouped(alike, lambda one: one.step).items():
                values, labels = coded[step]
                with np.errstate(over="ignore", invalid="ignore"):
                    numbers = windows.summarise(values, of_value)
                found[TIED] |= numbers[TIED]
                for one in of_value:
                    is_label = labels is not None and one.summary in PICKING
                    found[one.name] = (
                        _decoded(numbers[one.name], labels) if is_label else numbers[one.name]
                    )
        return found

    @cached_property
    def peer_groups(self) -> np.ndarray:
        """The first row of each."""
        is_new = np.diff(self._stamps, prepend=-1) != 0
        if self._order is not None:
            is_new[1:] |= np.diff(self._order[self.rows]) != 0
        return np.flatnonzero(is_new)


class _CaseWindows:
    """The cases' windows on one timeline. Each is found once, however many summaries use it."""

    def __init__(
        self, line: Timeline, cases: AsOfCases, all_rows: np.ndarray, starts: np.ndarray
    ) -> None:
        self._line, self._cases, self._all_rows = line, cases, all_rows
        self._starts = starts[line.rows]
        self._found: dict[tuple[int | None, str, bool], tuple[np.ndarray, np.ndarray]] = {}

    def summarise(self, values: np.ndarray, summaries: Sequence[Summary]) -> dict[str, np.ndarray]:
        line, cases = self._line, self._cases
        day = DAY if cases.has_dates else 1
        column = SortedValues(values[line.rows], self._starts, line.peer_groups, day)
        own = None
        if cases.are_rows:
            own = np.full(len(values), np.nan)
            own[line.rows] = values[line.rows]  # a row that the filter leaves out stays blank
            own = own[self._all_rows]
        found = {TIED: np.zeros(len(cases.keys), bool)}
        for function, alike in _grouped(summaries, lambda one: one.summary).items():
            start, stop = map(np.stack, zip(*map(self._window, alike), strict=True))
            windows = Windows(start, stop, cases.times, None if function == "lag" else own)
            lines = getattr(column, "first" if function == "lag" else function)(windows)
            found |= {one.name: numbers for one, numbers in zip(alike, lines, strict=True)}
            if function in ("first", "last", "lag") and not cases.are_rows:
                found[TIED] |= column.is_tied(windows, function == "last").any(axis=0)
        return found

    def _window(self, one: Summary) -> tuple[np.ndarray, np.ndarray]:
        key = (one.size, one.unit, one.summary == "lag")
        if key not in self._found:
            edges = self._cases.edges(self._cases.times, one.span)
            if self._cases.stops is not None:
                edges = edges[0], self._cases.stops
            start, stop = (self._line.position(self._cases.keys, edge) for edge in edges)
            if one.size is not None and one.unit == "row":
                start = self._groups_back(start, stop, one.size, one.summary == "lag")
            self._found[key] = np.minimum(start, stop), stop
        return self._found[key]

    def _groups_back(
        self, start: np.ndarray, stop: np.ndarray, size: int, is_lag: bool
    ) -> np.ndarray:
        """A lag that reaches past the key's first row finds nothing. A window is only cut short."""
        groups = np.append(self._line.peer_groups, len(self._line.rows))
        first = np.searchsorted(groups, start)
        back = np.searchsorted(groups, stop) - size + (self._cases.are_rows and not is_lag)
        return np.where(back >= first, groups[np.maximum(back, 0)], stop if is_lag else start)


def blank_columns(summaries: Sequence[Summary], rows: int) -> dict[str, np.ndarray]:
    """For `summarise` to fill in."""
    return {
        one.name: np.full(rows, None if one.result.type == "category" else np.nan)
        for one in summaries
    }


def typed_columns(summaries: Sequence[Summary], found: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {one.name: typed(found[one.name], one.result) for one in summaries}


def _grouped(
    summaries: Sequence[Summary], key: Callable[[Summary], Any]
) -> dict[Any, list[Summary]]:
    groups = defaultdict(list)
    for one in summaries:
        groups[key(one)].append(one)
    return groups


def _coded(values: np.ndarray) -> tuple[np.ndarray, Any]:
    """Categories as their places in order, so that all summaries are of numbers."""
    if values.dtype != object:
        return values, None
    codes, labels = pd.factorize(values, sort=True)
    return np.where(codes >= 0, codes, np.nan), labels


def _decoded(codes: np.ndarray, labels: Any) -> np.ndarray:
    return np.array([*labels, None], dtype=object)[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def id_codes(frame: pd.DataFrame, ids: Sequence[str]) -> np.ndarray:
    """A number for each id, and -1 where it is blank."""
    if absent := [name for name in ids if name not in frame.columns]:
        raise UserError(f"history needs the id column {listing(absent)}, which the table lacks.")
    codes = frame[list(ids)].groupby(list(ids), sort=False).ngroup()
    return codes.fillna(-1).to_numpy(dtype=np.int64)


def distinct_rows(
    frame: pd.DataFrame, ids: np.ndarray, times: np.ndarray, compared: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count, and each row's place among them: its first copy's, or -1."""
    placed = (ids >= 0) & np.isfinite(times)
    tied = placed & pd.DataFrame({"id": ids, "time": times}).duplicated(keep=False).to_numpy()
    original = np.arange(len(frame))
    if tied.any():
        compared = [name for name in compared if name in frame.columns]
        copies = frame.loc[tied, compared].groupby(compared, dropna=False, sort=False).ngroup()
        original[tied] = pd.Series(original[tied]).groupby(copies.to_numpy()).transform("first")
    rows = np.unique(original[placed])
    return rows, np.where(placed, np.searchsorted(rows, original), -1)
