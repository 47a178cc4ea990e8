"""The as-of join: rows in order of key and time, and the summaries of each case's window of them.

Rows with the same key, time and `order` are peers, as in SQL. Nothing says which of them came
first, so they enter and leave a window together.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.features.spans import DAY, Span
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


@dataclass
class Timeline:
    """Rows sorted by key and time, in which windows are found by binary search.

    >>> line = Timeline.of(keys=np.array([1, 0, 0]), times=np.array([5.0, 7.0, 3.0]))
    >>> line.rows, line.position(keys=np.array([0]), times=np.array([4.0]))
    (array([2, 1, 0]), array([1]))
    """

    # For each sorted row: one whole number that sorts as its key and then its time do.
    stamps: np.ndarray
    clock: np.ndarray  # the distinct times
    rows: np.ndarray  # each sorted row's position among those given
    order: np.ndarray | None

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
        return Timeline(self.stamps[kept], self.clock, self.rows[kept], self.order)

    def position(self, keys: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Of each key's first row at or after its time; with None, of its first row of all."""
        ranks = 0 if times is None else np.searchsorted(self.clock, times)
        return np.searchsorted(self.stamps, keys.astype(np.int64) * (len(self.clock) + 1) + ranks)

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
        day = DAY if cases.has_dates else 1
        for test, filtered in _grouped(summaries, "filter").items():
            passes = True if test is None else arguments[test] == 1
            line = self if test is None else self.where(arguments[test] == 1)
            # Each window is found once, however many summaries use it.
            window, times = cache(partial(line._window, cases)), starts[line.rows]
            for step, alike in _grouped(filtered, "step").items():
                values, labels = coded[step]
                column = SortedValues(values[line.rows], times, line.peer_groups, day)
                own = np.where(passes, values, np.nan)[self.rows] if cases.are_rows else None
                for one, numbers, tied in _aggregated(column, own, cases, window, alike):
                    is_label = labels is not None and one.summary in PICKING
                    found[one.name] = _decoded(numbers, labels) if is_label else numbers
                    found[TIED] |= tied
        return found

    @cached_property
    def peer_groups(self) -> np.ndarray:
        """The first row of each."""
        is_new = np.diff(self.stamps, prepend=-1) != 0
        if self.order is not None:
            is_new[1:] |= np.diff(self.order[self.rows]) != 0
        return np.flatnonzero(is_new)

    def _window(
        self, cases: AsOfCases, span: Span | None, size: int | None, is_lag: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each case's first row and the one past its last, going back a `span` or `size` rows.

        A lag that reaches past the key's first row finds nothing. A window is only cut short.
        """
        first, past = cases.edges(cases.times, span)
        start = self.position(cases.keys, first)
        stop = self.position(cases.keys, past if cases.stops is None else cases.stops)
        if span is None and size is not None:
            groups = np.append(self.peer_groups, len(self.rows))
            back = np.searchsorted(groups, stop) - size + (cases.are_rows and not is_lag)
            reaches = back >= np.searchsorted(groups, start)
            start = np.where(reaches, groups[np.maximum(back, 0)], stop if is_lag else start)
        return np.minimum(start, stop), stop


def _aggregated(
    column: SortedValues,
    own: np.ndarray | None,
    cases: AsOfCases,
    window: Callable[..., tuple[np.ndarray, np.ndarray]],
    summaries: Sequence[Summary],
) -> Iterator[tuple[Summary, np.ndarray, np.ndarray]]:
    """Each summary of one column, with its figures and the cases in which it met a tie."""
    for function, alike in _grouped(summaries, "summary").items():
        is_lag = function == "lag"
        start, stop = np.stack([window(one.span, one.size, is_lag) for one in alike], axis=1)
        windows = Windows(start, stop, cases.times, None if is_lag else own)
        with np.errstate(over="ignore", invalid="ignore"):
            figures = getattr(column, "first" if is_lag else function)(windows)
        tied = np.zeros(start.shape, bool)
        if function in ("first", "last", "lag") and not cases.are_rows:
            tied = column.is_tied(windows, function == "last")
        yield from zip(alike, figures, tied, strict=True)


def _grouped(summaries: Sequence[Summary], field: str) -> dict[Any, list[Summary]]:
    groups = defaultdict(list)
    for one in summaries:
        groups[getattr(one, field)].append(one)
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
