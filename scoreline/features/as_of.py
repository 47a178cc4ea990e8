"""Rows in order of key and time, and the summaries of each case's window of them.

A moment is one key at one time. Nothing says which of its rows came first, so they enter and
leave a window together.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.column_arrays import Columns
from scoreline.core.errors import UserError, listing
from scoreline.features.history_entry import PICKING, Summary
from scoreline.features.spans import DAY, Span
from scoreline.features.sql.program import Output, Program, typed
from scoreline.features.window_aggregates import SortedValues, Stretches

# The first time in a window and the first one past it, given the cases' times and its length.
Edges = Callable[[np.ndarray, Span | None], tuple[np.ndarray | None, np.ndarray]]


@dataclass(frozen=True)
class AsOfCases:
    """What is asked of a timeline, in order of key and time."""

    keys: np.ndarray
    times: np.ndarray
    edges: Edges
    has_dates: bool
    # The cases are the timeline's own rows, and each is in its own window.
    are_rows: bool = False

    def take(self, places: np.ndarray) -> "AsOfCases":
        return replace(self, keys=self.keys[places], times=self.times[places])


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
    def __init__(self, stamps: np.ndarray, clock: np.ndarray, rows: np.ndarray) -> None:
        self._stamps, self._clock = stamps, clock
        # Where each row was among those that the timeline was made of.
        self.rows = rows

    @classmethod
    def of(cls, keys: np.ndarray, times: np.ndarray) -> "Timeline":
        """A stamp is one whole number that sorts as the key and then the time do."""
        ranks, clock = pd.factorize(times, sort=True)
        stamps = keys.astype(np.int64) * (len(clock) + 1) + ranks
        rows = np.argsort(stamps, kind="stable")
        return cls(stamps[rows], clock, rows)

    def where(self, kept: np.ndarray) -> "Timeline":
        """`kept` is in the order of the rows that the timeline was made of."""
        kept = kept[self.rows]
        return Timeline(self._stamps[kept], self._clock, self.rows[kept])

    def position(self, keys: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Of each key's first row at or after its time; with None, of its first row of all."""
        ranks = 0 if times is None else np.searchsorted(self._clock, times)
        return np.searchsorted(self._stamps, keys.astype(np.int64) * (len(self._clock) + 1) + ranks)

    def summarise(
        self, cases: AsOfCases, summaries: Sequence[Summary], arguments: Mapping[int, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each summary for each case, as `held` would give it."""
        found: dict[str, np.ndarray] = {}
        coded = {step: _coded(values) for step, values in arguments.items()}
        for filter_step, alike in _grouped(summaries, lambda one: one.filter).items():
            line = self if filter_step is None else self.where(arguments[filter_step] == 1)
            windows = _Windows(line, cases, self.rows)
            for step, of_value in _grouped(alike, lambda one: one.step).items():
                values, labels = coded[step]
                with np.errstate(over="ignore", invalid="ignore"):
                    numbers = windows.summarise(values, of_value)
                for one in of_value:
                    is_label = labels is not None and one.summary in PICKING
                    found[one.name] = (
                        _decoded(numbers[one.name], labels) if is_label else numbers[one.name]
                    )
        return found

    @cached_property
    def times(self) -> np.ndarray:
        return self._clock[self._stamps % (len(self._clock) + 1)]

    @cached_property
    def moments(self) -> np.ndarray:
        """The first row of each."""
        return np.flatnonzero(np.diff(self._stamps, prepend=-1))


class _Windows:
    """The cases' windows on one timeline. Each is found once, however many summaries use it."""

    def __init__(self, line: Timeline, cases: AsOfCases, all_rows: np.ndarray) -> None:
        self._line, self._cases, self._all_rows = line, cases, all_rows
        self._found: dict[tuple[int | None, str, bool], tuple[np.ndarray, np.ndarray]] = {}

    def summarise(self, values: np.ndarray, summaries: Sequence[Summary]) -> dict[str, np.ndarray]:
        line, cases = self._line, self._cases
        series = SortedValues(
            values[line.rows], line.times, line.moments, DAY if cases.has_dates else 1
        )
        own = own_row = None
        if cases.are_rows:
            places = np.full(len(values), -1)
            places[line.rows] = np.arange(len(line.rows))
            own_row = places[self._all_rows]
            own = np.where(own_row >= 0, values[self._all_rows], np.nan)
        found: dict[str, np.ndarray] = {}
        for function, alike in _grouped(summaries, lambda one: one.summary).items():
            start, stop = map(np.stack, zip(*map(self._window, alike), strict=True))
            if function == "lag":
                lines = series.first(Stretches(start, stop, cases.times))
            else:
                lines = getattr(series, function)(Stretches(start, stop, cases.times, own, own_row))
            found |= {one.name: numbers for one, numbers in zip(alike, lines, strict=True)}
        return found

    def _window(self, one: Summary) -> tuple[np.ndarray, np.ndarray]:
        key = (one.size, one.unit, one.summary == "lag")
        if key not in self._found:
            edges = self._cases.edges(self._cases.times, one.span)
            start, stop = (self._line.position(self._cases.keys, edge) for edge in edges)
            if one.size is not None and one.unit == "row":
                start = self._moments_back(start, stop, one.size, one.summary == "lag")
            self._found[key] = start, stop
        return self._found[key]

    def _moments_back(
        self, start: np.ndarray, stop: np.ndarray, size: int, is_lag: bool
    ) -> np.ndarray:
        """A lag that reaches past the first moment finds nothing. A window is only cut short."""
        moments = np.append(self._line.moments, len(self._line.rows))
        first = np.searchsorted(moments, start)
        back = np.searchsorted(moments, stop) - size + (self._cases.are_rows and not is_lag)
        return np.where(back >= first, moments[np.maximum(back, 0)], stop if is_lag else start)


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


# Summaries of the same id's rows in the study's own table, up to and including each row.


def own_summaries(
    summaries: Sequence[Summary],
    arguments: Arguments,
    frame: pd.DataFrame,
    *,
    ids: Sequence[str],
    times: np.ndarray,
    has_dates: bool,
    compared: Sequence[str],
) -> dict[str, Any]:
    """They are missing for a row without an id or a time."""
    keys = _id_codes(frame, ids)
    rows, places = _distinct(frame, keys, times, compared)
    line = Timeline.of(keys[rows], times[rows])
    cases = AsOfCases(keys[rows], times[rows], _edges, has_dates, are_rows=True).take(line.rows)
    values = {step: found[rows] for step, found in arguments(frame, len(frame)).items()}
    columns = blank_columns(summaries, len(rows) + 1)
    for name, found in line.summarise(cases, summaries, values).items():
        columns[name][line.rows] = found
    return typed_columns(summaries, {name: found[places] for name, found in columns.items()})


def _edges(times: np.ndarray, span: Span | None) -> tuple[np.ndarray | None, np.ndarray]:
    return span.just_after_start(times) if span else None, times


def _id_codes(frame: pd.DataFrame, ids: Sequence[str]) -> np.ndarray:
    """A number for each id, and -1 where it is blank."""
    if absent := [name for name in ids if name not in frame.columns]:
        raise UserError(f"history needs the id column {listing(absent)}, which the table lacks.")
    codes = frame[list(ids)].groupby(list(ids), sort=False).ngroup()
    return codes.fillna(-1).to_numpy(dtype=np.int64)


def _distinct(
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
