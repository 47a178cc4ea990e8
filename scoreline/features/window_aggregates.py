"""Window aggregates over one sorted column, in time that hardly grows with the windows' length.

Each result is made from the values inside its window alone, in an order that depends on nothing
else. So no other row can change it, even in its last digit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from scoreline.core.stored import require
from scoreline.features.features import Feature
from scoreline.features.spans import Span, Unit
from scoreline.features.sql.program import Output

Function = Literal[
    "count",
    "distinct",
    "sum",
    "mean",
    "min",
    "max",
    "stddev",
    "trend",
    "first",
    "last",
    "lag",
    "days_since_first",
    "days_since_last",
]
OF_NUMBERS = ("sum", "mean", "stddev", "trend")
# These give one of the values, in its own type. The others give a number.
PICKING = ("min", "max", "first", "last", "lag")


class Summary(Feature):
    """One entry of `history`. Its step, type and labels are those of the value that it sums up."""

    summary: Function
    size: Annotated[int, Field(ge=1, lt=10**6)] | None  # None: all rows so far
    unit: Literal["row"] | Unit
    # The related table whose rows it is over. None: the study's own rows.
    table: str | None = None
    # The step that is 1 for the rows that count.
    filter: int | None = None

    @property
    def result(self) -> Output:
        return self if self.summary in PICKING else Output(step=self.step, type="number")

    @property
    def steps(self) -> list[int]:
        return [self.step] if self.filter is None else [self.step, self.filter]

    @property
    def span(self) -> Span | None:
        """Its window, if that is a length of time."""
        if self.size is None or self.unit == "row":
            return None
        return Span(size=self.size, unit=self.unit)

    def check(self, types: Sequence[str]) -> None:
        super().check(types)
        require(self.type == "number" or self.summary not in OF_NUMBERS, "a sum of no numbers")
        if self.filter is not None:
            Output(step=self.filter, type="number").check(types)


# A value is cut into whole multiples of these. Doubles add 2**26 such pieces without rounding, so a
# sum is the same in any order, here and in a database.
PIECES = (2.0**33, 2.0**6, 2.0**-21, 2.0**-48)
# Adding this many of a unit, and taking them away again, rounds a number to that unit.
ROUNDER = 1.5 * 2**52
LARGEST_ADDED = 1e18
# A correlation below this is rounding error, where the true trend is flat.
FLAT = 1e-9


@dataclass(frozen=True)
class Windows:
    """The rows from `start` up to, but not including, `stop`."""

    start: np.ndarray  # shape (windows, cases)
    stop: np.ndarray  # shape (windows, cases)
    now: np.ndarray  # shape (cases,): each case's time
    # Shape (cases,): the case's own value, which counts as one more row, at `now`. NaN for none.
    own: np.ndarray | None = None


@dataclass
class SortedValues:
    """A column in order of key and time. Each aggregate gives shape (windows, cases).

    >>> column = SortedValues(np.array([4.0, np.nan, 6.0]), np.arange(3.0), np.arange(3), 1)
    >>> windows = Windows(start=np.array([[0, 1]]), stop=np.array([[3, 2]]), now=np.array([3, 2]))
    >>> column.mean(windows), column.count(windows)
    (array([[ 5., nan]]), array([[2., 0.]]))
    """

    values: np.ndarray  # shape (rows,), with NaN for a blank
    times: np.ndarray  # shape (rows,)
    peer_groups: np.ndarray  # the first of each run of rows that tie in time
    day: float  # its length, in the unit of `times`

    def count(self, of: Windows) -> np.ndarray:
        found = (self._known_before[of.stop] - self._known_before[of.start]).astype(np.float64)
        return found if of.own is None else found + ~np.isnan(of.own)

    def sum(self, of: Windows) -> np.ndarray:
        """Of the known values, and missing if all are blank. No rows at all add up to 0."""
        own = pieces(np.zeros(1) if of.own is None else of.own)
        a, b, c, d, too_large = (
            part if before is None else before[of.stop] - before[of.start] + part
            for before, part in zip(self._pieces_before, own, strict=True)
        )
        is_known = self.count(of) > 0
        if of.own is None:
            is_known |= of.start == of.stop
        # With its whole part carried over, only the last addition rounds.
        carry = (c + ROUNDER) - ROUNDER
        total = (a + b + carry) + (c - carry + d)
        return np.where(is_known & (too_large == 0), total, np.nan)

    def mean(self, of: Windows) -> np.ndarray:
        return _ratio(self.sum(of), self.count(of))

    def min(self, of: Windows) -> np.ndarray:
        return _extreme(self.values, of.own, of, np.fmin)

    def max(self, of: Windows) -> np.ndarray:
        return _extreme(self.values, of.own, of, np.fmax)

    def stddev(self, of: Windows) -> np.ndarray:
        count, _, squares = self._moments_of(of, with_time=False)
        return _seven_digits(np.sqrt(_ratio(squares, count - 1)))

    def trend(self, of: Windows) -> np.ndarray:
        """The slope of the least-squares line, per day."""
        _, _, squares, _, time_squares, products = self._moments_of(of, with_time=True)
        is_flat = np.abs(products) <= FLAT * np.sqrt(squares) * np.sqrt(time_squares)
        slope = _ratio(np.where(is_flat, 0, products), time_squares)
        return _seven_digits(slope * self.day)

    def first(self, of: Windows) -> np.ndarray:
        """The first row's value, even if it is blank. Of peers, the greatest."""
        otherwise = np.nan if of.own is None else of.own
        return np.where(of.start < of.stop, self._of_peers(np.fmax, of, latest=False), otherwise)

    def last(self, of: Windows) -> np.ndarray:
        """The latest value that is known. Of peers, the greatest."""
        found = self._of_peers(np.fmax, of, latest=True)
        return found if of.own is None else np.where(np.isnan(of.own), found, of.own)

    def is_tied(self, of: Windows, latest: bool) -> np.ndarray:
        """Whether `first`, or `last`, chose among peers that differ."""
        return self._of_peers(np.fmin, of, latest) < self._of_peers(np.fmax, of, latest)

    def days_since_first(self, of: Windows) -> np.ndarray:
        found = self._days_since(of, np.fmin)
        return found if of.own is None else np.where(np.isnan(found) & ~np.isnan(of.own), 0, found)

    def days_since_last(self, of: Windows) -> np.ndarray:
        """The case's own row does not count, or this would always be 0."""
        return self._days_since(of, np.fmax)

    def distinct(self, of: Windows) -> np.ndarray:
        codes = pd.factorize(self.values if of.own is None else np.append(self.values, of.own))[0]
        # Each known row as one number, which sorts by its value and then by its position.
        size = len(self.values) + 1
        stamps = np.sort(codes[self._known] * size + self._known)
        rows = stamps % size
        previous = np.where(np.diff(stamps // size, prepend=-1) == 0, np.roll(rows, 1), -1)
        ends = zip(of.start, of.stop, strict=True)
        found = np.array([_count_distinct(rows, previous, *pair, size) for pair in ends])
        if of.own is None:
            return found
        # The case's own value is one more, unless some row of the window has it too.
        own = codes[size - 1 :] * size
        is_new = np.searchsorted(stamps, own + of.start) == np.searchsorted(stamps, own + of.stop)
        return found + (is_new & ~np.isnan(of.own))

    @cached_property
    def _known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def _known_before(self) -> np.ndarray:
        return _running(~np.isnan(self.values))

    @cached_property
    def _pieces_before(self) -> list[np.ndarray | None]:
        return [_running(piece) if piece.any() else None for piece in pieces(self.values)]

    def _of_peers(self, choose: np.ufunc, of: Windows, latest: bool) -> np.ndarray:
        """The least or greatest among the peers of each window's first row, or last known one."""
        rows, is_found = of.start, of.start < of.stop
        if latest:
            after = self._known_before[of.stop]
            rows, is_found = np.append(0, self._known)[after], self._known_before[of.start] < after
        chosen = np.append(np.nan, choose.reduceat(self.values, self.peer_groups))
        return chosen[np.where(is_found, np.searchsorted(self.peer_groups, rows, "right"), 0)]

    def _days_since(self, of: Windows, choose: np.ufunc) -> np.ndarray:
        times = np.where(np.isnan(self.values), np.nan, self.times)
        return (of.now - _extreme(times, None, of, choose)) / self.day

    def _moments_of(self, of: Windows, with_time: bool) -> list[np.ndarray]:
        def single(values: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
            known, zeros = ~np.isnan(values), np.zeros(len(values))
            state = [known.astype(np.float64), np.where(known, values, 0), zeros]
            return [*state, np.where(known, times, 0), zeros, zeros] if with_time else state

        own = np.full(of.now.shape, np.nan) if of.own is None else of.own
        return _folded(single(self.values, self.times), single(own, of.now), of, _pooled)


State = list[np.ndarray]


def _extreme(
    values: np.ndarray, own: np.ndarray | None, of: Windows, choose: np.ufunc
) -> np.ndarray:
    own = np.full(of.now.shape, np.nan) if own is None else own
    return _folded([values], [own], of, lambda a, b: [choose(a[0], b[0])])[0]


def _count_distinct(
    rows: np.ndarray, previous: np.ndarray, start: np.ndarray, stop: np.ndarray, size: int
) -> np.ndarray:
    """A row counts for the windows that hold it, but not the `previous` row with its value.

    Among windows whose ends never go back, those make one run. The few others, as at the end of a
    month, wait for another round.
    """
    found, waiting = np.empty(len(start)), np.arange(len(start))
    while len(waiting):
        ends = np.stack([start[waiting], stop[waiting]])
        rising = (ends == np.maximum.accumulate(ends, axis=1)).all(axis=0)
        # For each row, how many windows start, and stop, at or before it. For row -1, none.
        started, stopped = (
            np.append(np.bincount(one[rising], minlength=size).cumsum(), 0) for one in ends
        )
        begin, end = np.maximum(started[previous], stopped[rows]), started[rows]
        steps = [np.bincount(at[begin < end], minlength=rising.sum() + 1) for at in (begin, end)]
        found[waiting[rising]] = np.cumsum(steps[0] - steps[1])[:-1]
        waiting = waiting[~rising]
    return found


def _folded(level: State, own: State, of: Windows, merge: Callable[[State, State], State]) -> State:
    """Each window as blocks of 1, 2, 4... rows. `level` sums up the block that starts at a row."""
    lengths, at = (of.stop - of.start).ravel(), of.start.flatten()
    totals = [np.tile(part, len(of.start)) for part in own]
    longest, width = lengths.max(initial=0), 1
    while width <= longest:
        taking = np.flatnonzero(lengths & width)
        rows = at[taking]
        merged = merge([total[taking] for total in totals], [part[rows] for part in level])
        for total, part in zip(totals, merged, strict=True):
            total[taking] = part
        at[taking] = rows + width
        if 2 * width <= longest:
            level = merge([part[:-width] for part in level], [part[width:] for part in level])
        width *= 2
    return [total.reshape(of.start.shape) for total in totals]


def _pooled(a: State, b: State) -> State:
    """Count, mean and squared deviations of two groups together; then the same for their times,
    and the products of both deviations. From Chan, Golub and LeVeque (1979)."""
    count = a[0] + b[0]
    share = b[0] / np.maximum(count, 1)
    weight, gap = a[0] * share, b[1] - a[1]
    state = [count, a[1] + gap * share, a[2] + b[2] + weight * gap * gap]
    if len(a) == len(state):
        return state
    wait = b[3] - a[3]
    pull = weight * wait
    return [*state, a[3] + wait * share, a[4] + b[4] + pull * wait, a[5] + b[5] + pull * gap]


def pieces(values: np.ndarray) -> list[np.ndarray]:
    """One array for each of `PIECES`, and one that marks the values that are too large to add."""
    sizes = np.abs(values)
    rest, found = np.where(sizes < LARGEST_ADDED, values, 0), []
    for unit in PIECES:
        found.append((rest + ROUNDER * unit) - ROUNDER * unit)
        rest = rest - found[-1]
    return [*found, sizes >= LARGEST_ADDED]


def _running(values: np.ndarray) -> np.ndarray:
    """The sum of the values before each row, and then of all."""
    sums = np.zeros(len(values) + 1, np.int64 if values.dtype == bool else np.float64)
    np.cumsum(values, out=sums[1:])
    return sums


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _seven_digits(values: np.ndarray) -> np.ndarray:
    """This hides the order in which a spread's parts were added, which a database picks itself."""
    cut = values.astype(np.float32).astype(np.float64)
    return np.where(np.isfinite(cut), cut, np.nan)
