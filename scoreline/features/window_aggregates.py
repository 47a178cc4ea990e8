"""Summaries of many stretches of one sorted column, in time that hardly grows with their length.

Each result is made from the values inside its stretch alone, in an order that depends on nothing
else. So no other row can change it, even in its last digit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

# A value is cut into whole multiples of these. Doubles add 2**26 such pieces without rounding, so a
# sum is the same in any order, here and in a database.
PIECES = (2.0**33, 2.0**6, 2.0**-21, 2.0**-48)
# Adding this many of a unit, and taking them away again, rounds a number to that unit.
ROUNDER = 1.5 * 2**52
LARGEST_ADDED = 1e18
# A correlation below this is rounding error, where the true trend is flat.
FLAT = 1e-9


@dataclass(frozen=True)
class Stretches:
    """Rows `start` to `stop`, with a line for each window and a column for each case.

    Along a line, neither end ever falls.
    """

    start: np.ndarray
    stop: np.ndarray
    now: np.ndarray  # each case's time
    # The case's own value, which counts as one more row, at `now`. NaN if it has none.
    own: np.ndarray | None = None
    # Each case's own row, where `own` is given.
    own_row: np.ndarray | None = None


class SortedValues:
    """Values in order of key and time, with NaN for a blank. A moment is one key at one time."""

    def __init__(
        self, values: np.ndarray, times: np.ndarray, moments: np.ndarray, time_unit: float
    ) -> None:
        """`moments` holds the first row of each, and `time_unit` is the length of a day."""
        self._values, self._times, self._moments = values, times, moments
        self._time_unit = time_unit

    def count(self, of: Stretches) -> np.ndarray:
        found = (self._known_before[of.stop] - self._known_before[of.start]).astype(np.float64)
        return found if of.own is None else found + ~np.isnan(of.own)

    def sum(self, of: Stretches) -> np.ndarray:
        """Of the known values, and missing if all are blank. No rows at all add up to 0."""
        own = _pieces(np.zeros(1) if of.own is None else of.own)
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

    def mean(self, of: Stretches) -> np.ndarray:
        return _ratio(self.sum(of), self.count(of))

    def min(self, of: Stretches) -> np.ndarray:
        return self._extreme(of, np.fmin)

    def max(self, of: Stretches) -> np.ndarray:
        return self._extreme(of, np.fmax)

    def stddev(self, of: Stretches) -> np.ndarray:
        count, _, squares = self._moments_of(of, with_time=False)
        return _seven_digits(np.sqrt(_ratio(squares, count - 1)))

    def trend(self, of: Stretches) -> np.ndarray:
        """The slope of the least-squares line, per day."""
        _, _, squares, _, time_squares, products = self._moments_of(of, with_time=True)
        is_flat = np.abs(products) <= FLAT * np.sqrt(squares) * np.sqrt(time_squares)
        slope = _ratio(np.where(is_flat, 0, products), time_squares)
        return _seven_digits(slope * self._time_unit)

    def first(self, of: Stretches) -> np.ndarray:
        """The value at the first moment. Of several there, the greatest."""
        otherwise = np.nan if of.own is None else of.own
        return np.where(of.start < of.stop, self._greatest_of_moment[of.start], otherwise)

    def last(self, of: Stretches) -> np.ndarray:
        """The latest value that is known."""
        found = self._greatest_of_moment[self._known_row(of, latest=True)]
        return found if of.own is None else np.where(np.isnan(of.own), found, of.own)

    def days_since_first(self, of: Stretches) -> np.ndarray:
        found = self._days_since(of, self._known_row(of, latest=False))
        return found if of.own is None else np.where(np.isnan(found) & ~np.isnan(of.own), 0, found)

    def days_since_last(self, of: Stretches) -> np.ndarray:
        """The case's own row does not count, or this would always be 0."""
        return self._days_since(of, self._known_row(of, latest=True))

    def distinct(self, of: Stretches) -> np.ndarray:
        """A row counts for the run of cases whose stretches hold it, but not its value's last."""
        rows, previous = self._known, self._previous_alike
        found = np.empty(of.start.shape)
        for line, start, stop in zip(found, of.start, of.stop, strict=True):
            started, stopped = (_cases_up_to(ends, len(self._values)) for ends in (start, stop))
            begin, end = np.maximum(started[previous], stopped[rows]), started[rows]
            counts = begin < end
            steps = [np.bincount(at[counts], minlength=len(line) + 1) for at in (begin, end)]
            line[:] = np.cumsum(steps[0] - steps[1])[:-1]
        if of.own is None or of.own_row is None:
            return found
        return found + (~np.isnan(of.own) & (self._earlier_alike()[of.own_row] < of.start))

    @cached_property
    def _known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self._values))

    @cached_property
    def _known_before(self) -> np.ndarray:
        return _running(~np.isnan(self._values))

    @cached_property
    def _pieces_before(self) -> list[np.ndarray | None]:
        return [_running(piece) if piece.any() else None for piece in _pieces(self._values)]

    @cached_property
    def _moment_of_row(self) -> np.ndarray:
        sizes = np.diff(self._moments, append=len(self._values))
        return np.repeat(np.arange(len(self._moments)), sizes)

    @cached_property
    def _greatest_of_moment(self) -> np.ndarray:
        """For each row, and NaN for the place after the last."""
        greatest = np.fmax.reduceat(self._values, self._moments)
        return np.append(greatest[self._moment_of_row], np.nan)

    @cached_property
    def _previous_alike(self) -> np.ndarray:
        """For each known row, the last one before it with the same value, or -1."""
        codes, labels = pd.factorize(self._values[self._known])
        order = np.argsort(codes.astype(np.min_scalar_type(len(labels))), kind="stable")
        previous = np.full(len(codes), -1)
        is_repeat = np.diff(codes[order]) == 0
        previous[order[1:]] = np.where(is_repeat, self._known[order[:-1]], -1)
        return previous

    def _earlier_alike(self) -> np.ndarray:
        """For each row, the last of an earlier moment with the same value, or -1."""
        known = pd.DataFrame({"value": self._values, "moment": self._moment_of_row})
        known = known.iloc[self._known].assign(previous=self._previous_alike)
        earlier = np.full(len(self._values) + 1, -1)
        earlier[self._known] = known.groupby(["value", "moment"])["previous"].transform("min")
        return earlier

    def _known_row(self, of: Stretches, latest: bool) -> np.ndarray:
        """The first or last row with a value, or else the place after all rows."""
        first, after = self._known_before[of.start], self._known_before[of.stop]
        rows = np.append(self._known, len(self._values))
        return rows[np.where(first < after, after - 1 if latest else first, -1)]

    def _days_since(self, of: Stretches, rows: np.ndarray) -> np.ndarray:
        return (of.now - np.append(self._times, np.nan)[rows]) / self._time_unit

    def _extreme(self, of: Stretches, choose: np.ufunc) -> np.ndarray:
        own = np.full(of.now.shape, np.nan) if of.own is None else of.own
        return _folded([self._values], [own], of, lambda a, b: [choose(a[0], b[0])])[0]

    def _moments_of(self, of: Stretches, with_time: bool) -> list[np.ndarray]:
        def single(values: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
            known, zeros = ~np.isnan(values), np.zeros(len(values))
            state = [known.astype(np.float64), np.where(known, values, 0), zeros]
            return [*state, np.where(known, times, 0), zeros, zeros] if with_time else state

        own = np.full(of.now.shape, np.nan) if of.own is None else of.own
        return _folded(single(self._values, self._times), single(own, of.now), of, _pooled)


State = list[np.ndarray]


def _folded(
    level: State, own: State, of: Stretches, merge: Callable[[State, State], State]
) -> State:
    """Each stretch as blocks of 1, 2, 4... rows. `level` sums up the block that starts at a row."""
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


def _pieces(values: np.ndarray) -> list[np.ndarray]:
    """One array for each of `PIECES`, and one that marks the values that are too large to add."""
    sizes = np.abs(values)
    rest, pieces = np.where(sizes < LARGEST_ADDED, values, 0), []
    for unit in PIECES:
        pieces.append((rest + ROUNDER * unit) - ROUNDER * unit)
        rest -= pieces[-1]
    return [*pieces, sizes >= LARGEST_ADDED]


def _running(values: np.ndarray) -> np.ndarray:
    """The sum of the values before each row, and then of all."""
    sums = np.zeros(len(values) + 1, np.int64 if values.dtype == bool else np.float64)
    np.cumsum(values, out=sums[1:])
    return sums


def _cases_up_to(ends: np.ndarray, rows: int) -> np.ndarray:
    """For each row, how many of the sorted `ends` are at or before it. For row -1, none."""
    return np.append(np.cumsum(np.bincount(ends, minlength=rows + 1)), 0)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _seven_digits(values: np.ndarray) -> np.ndarray:
    """This hides the order in which a spread's parts were added, which a database picks itself."""
    cut = values.astype(np.float32).astype(np.float64)
    return np.where(np.isfinite(cut), cut, np.nan)
