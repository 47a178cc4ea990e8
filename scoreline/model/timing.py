"""When the event comes: from a case's score to its chance of the event by any age.

Each formula is written once, over an `Arithmetic` that is numpy's or writes SQL.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from scoreline.core.stored import Floats, Stored, require

# An array with one number a case, SQL for such a column, or one number for all cases.
Quantity = Any
# Log-odds are held inside these, so that a product over all intervals cannot underflow.
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -30, 10
MOST_INTERVALS = 50
# Each interval needs a few arrays of its own, so rows are taken this many at a time.
ROWS_A_BATCH = 20_000


@dataclass(frozen=True)
class Arithmetic:
    """What the formulas need besides operators. These defaults are for arrays."""

    exp: Callable[[Quantity], Quantity] = np.exp
    log: Callable[[Quantity], Quantity] = np.log
    floor: Callable[[Quantity], Quantity] = np.floor
    # A value, and its lowest and highest. A blank stays blank.
    clip: Callable[[Quantity, Quantity, Quantity], Quantity] = np.clip
    where: Callable[[Quantity, Quantity, Quantity], Quantity] = np.where
    total: Callable[[Sequence[Quantity]], Quantity] = sum
    # Marks a value that is used again, so that a query computes it once.
    keep: Callable[[Quantity], Quantity] = lambda value: value


ARRAYS = Arithmetic()


class Timing(Stored):
    """A discrete-time hazard model with competing exits, whose one input is the champion's score.

    In each interval of age, a case that is still open has the event, exits or goes on.
    """

    # Where each interval ends. The first begins at 0.
    edges: Floats
    # Intervals by (event, exit): the log-odds against going on are intercept + slope * score.
    intercepts: Floats
    slopes: Floats
    # The first is an edge, by which the score itself is the log-odds of the event.
    horizons: list[float] = Field(min_length=1)
    # The edge up to which cases were watched. Later intervals carry the last hazards on.
    watched: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.edges.ndim == 1 and self.edges.size <= MOST_INTERVALS, "bad intervals")
        require((self.widths > 0).all(), "intervals must rise")
        shape = (len(self.edges), 2)
        require(self.intercepts.shape == self.slopes.shape == shape, "two hazards an interval")
        require({self.horizons[0], self.watched} <= set(self.edges[:-1]), "a time is not an edge")
        return self

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges, prepend=0)

    def shares(self, score: Quantity, math: Arithmetic = ARRAYS) -> tuple[list, list, Quantity]:
        """Each case's chance of the event, and of an exit, in each interval; and of neither."""
        events, exits, still_open = [], [], 1.0
        for edge, intercepts, slopes in zip(
            self.edges, self.intercepts.tolist(), self.slopes.tolist(), strict=True
        ):
            event, leaving = (
                math.keep(math.exp(math.clip(a + b * score, _LEAST_LOG_ODDS, _MOST_LOG_ODDS)))
                for a, b in zip(intercepts, slopes, strict=True)
            )
            still_open = math.keep(still_open / (1 + event + leaving))
            events.append(math.keep(still_open * event))
            exits.append(math.keep(still_open * leaving))
            if edge == self.horizons[0]:
                # Up to here the hazards only say when. How many is what the score says.
                odds = math.keep(math.exp(math.clip(score, _LEAST_LOG_ODDS, -_LEAST_LOG_ODDS)))
                with_event = math.keep(odds / (1 + odds) / math.total(events))
                without = math.keep(1 / (1 + odds) / math.total([*exits, still_open]))
                events = [math.keep(share * with_event) for share in events]
                exits = [math.keep(share * without) for share in exits]
                still_open = math.keep(still_open * without)
        return events, exits, still_open

    def chances(self, scores: np.ndarray, ages: Sequence[float]) -> np.ndarray:
        """(cases, ages): the chance of the event by each age, for new cases with these scores."""
        batches = np.array_split(scores, len(scores) // ROWS_A_BATCH + 1)
        outlooks = map(self.outlook, batches)
        return np.vstack([np.column_stack([one.within(age) for age in ages]) for one in outlooks])

    def outlook(
        self, score: Quantity, elapsed: Quantity = None, math: Arithmetic = ARRAYS
    ) -> "Outlook":
        """The future of cases with these scores that are still open at the age `elapsed`."""
        events, exits, neither = self.shares(score, math)
        ahead, widths, still_open = [0.0, *self.edges.tolist()], self.widths.tolist(), 1.0
        if elapsed is not None:
            # Past the ages watched the hazards stay as they are, so every age looks alike.
            age = math.keep(math.clip(elapsed, 0, self.watched))
            ahead = [math.keep(math.clip(edge - age, 0, np.inf)) for edge in ahead]
            to_come = [
                (event + leaving) * math.clip(end / width, 0, 1)
                for event, leaving, end, width in zip(events, exits, ahead[1:], widths, strict=True)
            ]
            still_open = math.keep(math.total([*to_come, neither]))
        rates = [math.keep(e / width / still_open) for e, width in zip(events, widths, strict=True)]
        return Outlook(ahead, rates, math)


@dataclass(frozen=True)
class Outlook:
    """Within an interval, the event is as likely at one moment as at another."""

    # The time from now to the start of each interval, and to the end of the last. Never below 0.
    ahead: list[Quantity]
    # By interval: the chance of the event in one unit of time.
    rates: list[Quantity]
    math: Arithmetic

    def within(self, horizon: float) -> Quantity:
        """The chance of the event in the next `horizon` units of time."""
        # An interval that surely begins later would only lengthen a query.
        count = sum(not isinstance(time, float) or time < horizon for time in self.ahead)
        near = Outlook(self.ahead[: count + 1], self.rates, self.math)
        return self.math.clip(near.expected(horizon, lambda time: time), 0, 1)

    def expected(self, horizon: Quantity, integral: Callable[[Quantity], Quantity]) -> Quantity:
        """The mean of what an event within the horizon costs, given that cost's integral over the
        time from now. The work grows with the intervals, and not with the periods."""
        sums = [integral(self.math.clip(time, 0, horizon)) for time in self.ahead]
        parts = zip(self.rates, sums, sums[1:], strict=False)
        return self.math.total([rate * (end - start) for rate, start, end in parts])
