"""From a case's score to its chance of the event by any age, and to the loss that it would bring.

Each formula is written once: exported SQL runs it on `scoring/sql/symbols.py`'s terms.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns
from scoreline.core.parallel import slices
from scoreline.core.schema import Decision
from scoreline.core.stored import Floats, Stored, require
from scoreline.features.features import Features

# An array with one number a case, SQL for such a column, or one number for all cases.
Quantity = Any
# Log-odds are held inside these, so that a product over all intervals cannot underflow.
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -30, 10
MOST_INTERVALS = 50
# Each interval needs a few arrays of its own, so rows are taken this many at a time.
_ROWS_A_BATCH = 20_000
# The keys of `decision` that describe a loan, each with its least and its greatest value.
LENDING_KEYS = {
    "amount": (0.0, np.inf),
    "loss_share": (0.0, 1.0),
    "term": (0.0, np.inf),
    "rate": (0.0, 1.0),
}
EXPECTED_LOSS, LIFETIME_LOSS = "expected_loss", "lifetime_loss"
# A lower rate counts as none, since the annuity's formula would lose its digits.
_LEAST_RATE = 1e-6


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

    def model_post_init(self, _: object) -> None:
        require(self.edges.ndim == 1 and self.edges.size <= MOST_INTERVALS, "bad intervals")
        require((self.widths > 0).all(), "intervals must rise")
        shape = (len(self.edges), 2)
        require(self.intercepts.shape == self.slopes.shape == shape, "two hazards an interval")
        require({self.horizons[0], self.watched} <= set(self.edges[:-1]), "a time is not an edge")

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges, prepend=0)

    def shares(self, score: Quantity) -> tuple[list, list, Quantity]:
        """Each case's chance of the event, and of an exit, in each interval; and of neither."""
        events, exits, still_open = [], [], 1.0
        intervals = zip(self.edges, self.intercepts.tolist(), self.slopes.tolist(), strict=True)
        for edge, intercepts, slopes in intervals:
            event, leaving = (
                np.exp(np.clip(a + b * score, _LEAST_LOG_ODDS, _MOST_LOG_ODDS))
                for a, b in zip(intercepts, slopes, strict=True)
            )
            still_open = still_open / (1 + event + leaving)
            events.append(still_open * event)
            exits.append(still_open * leaving)
            if edge == self.horizons[0]:
                # Up to here the hazards only say when. How many is what the score says.
                odds = np.exp(np.clip(score, _LEAST_LOG_ODDS, -_LEAST_LOG_ODDS))
                with_event = odds / (1 + odds) / sum(events)
                without = 1 / (1 + odds) / sum([*exits, still_open])
                events = [share * with_event for share in events]
                exits = [share * without for share in exits]
                still_open = still_open * without
        return events, exits, still_open

    def chances(self, scores: np.ndarray, ages: Sequence[float]) -> np.ndarray:
        """(cases, ages): the chance of the event by each age, for new cases with these scores."""
        batches = np.array_split(scores, len(scores) // _ROWS_A_BATCH + 1)
        outlooks = map(self.outlook, batches)
        return np.vstack([np.column_stack([one.within(age) for age in ages]) for one in outlooks])

    def outlook(self, score: Quantity, elapsed: Quantity = None) -> "Outlook":
        """The future of cases with these scores that are still open at the age `elapsed`."""
        events, exits, neither = self.shares(score)
        ahead, widths, still_open = [0.0, *self.edges.tolist()], self.widths.tolist(), 1.0
        if elapsed is not None:
            # Past the ages watched the hazards stay as they are, so every age looks alike.
            age = np.clip(elapsed, 0, self.watched)
            ahead = [np.clip(edge - age, 0, np.inf) for edge in ahead]
            to_come = [
                (event + leaving) * np.clip(end / width, 0, 1)
                for event, leaving, end, width in zip(events, exits, ahead[1:], widths, strict=True)
            ]
            still_open = sum([*to_come, neither])
        rates = [e / width / still_open for e, width in zip(events, widths, strict=True)]
        return Outlook(ahead, rates)


@dataclass(frozen=True)
class Outlook:
    """Within an interval, the event is as likely at one moment as at another."""

    # The time from now to the start of each interval, and to the end of the last. Never below 0.
    ahead: list[Quantity]
    # By interval: the chance of the event in one unit of time.
    rates: list[Quantity]

    def within(self, horizon: float) -> Quantity:
        """The chance of the event in the next `horizon` units of time."""
        # An interval that surely begins later would only lengthen a query.
        count = sum(not isinstance(time, float) or time < horizon for time in self.ahead)
        near = Outlook(self.ahead[: count + 1], self.rates)
        return np.clip(near.expected(horizon, lambda time: time), 0, 1)

    def expected(self, horizon: Quantity, integral: Callable[[Quantity], Quantity]) -> Quantity:
        """The mean of what an event within the horizon costs, given that cost's integral over the
        time from now. The work grows with the intervals, and not with the periods."""
        sums = [integral(np.clip(time, 0, horizon)) for time in self.ahead]
        parts = zip(self.rates, sums, sums[1:], strict=False)
        return sum(rate * (end - start) for rate, start, end in parts)


class Lending(Stored):
    # Computes `_<key>` from the featurized columns, for each key that params set.
    per_case: Features = Features()

    @classmethod
    def stated(cls, decision: Decision, frame: pd.DataFrame, features: Features) -> "Lending":
        """As params give it. `frame` holds the featurized training rows."""
        per_case = features.emptied()
        for key, (least, most) in LENDING_KEYS.items():
            if (sql := getattr(decision, key)) is None:
                continue
            per_case = per_case.adding(f"_{key}", str(sql), frame, f"decision.{key}")
            values = per_case.apply(frame)[f"_{key}"].dropna()
            if values.empty:
                raise UserError(f"params.yaml: decision.{key} is blank for every training row.")
            if outside := int((~values.between(least, most)).sum()):
                allowed = f"from {least:g} to {most:g}" if most < np.inf else f"at least {least:g}"
                raise UserError(
                    f"params.yaml: decision.{key} must be {allowed}, but it is not for "
                    f"{outside:,} of the training rows. Rescale it, or bound it with greatest() "
                    "and least()."
                )
        return cls(per_case=per_case) if per_case.features else cls()

    @property
    def for_losses(self) -> Features:
        """What scoring computes: nothing, unless an event's loss is known."""
        return self.per_case if "_loss_share" in self.per_case.names else Features()

    def of(self, frame: Columns) -> dict[str, np.ndarray]:
        """By each key that params set, its value for every row: (rows,), within its bounds.

        A blank is NaN.
        """
        computed = self.per_case.apply(pd.DataFrame(frame))
        return within_bounds({name: computed[name].to_numpy() for name in self.per_case.names})


def within_bounds(computed: Mapping[str, Quantity]) -> dict[str, Quantity]:
    """What `Lending.per_case` computed, under its keys in params."""
    return {name[1:]: np.clip(one, *LENDING_KEYS[name[1:]]) for name, one in computed.items()}


def within_name(horizon: float) -> str:
    return f"probability_within_{horizon:.15g}"


@dataclass(frozen=True)
class Forecast:
    """The scored columns that look ahead, as arrays or as SQL."""

    timing: Timing | None
    # As `Lending.of` gives it. It describes each case as it began.
    loan: Mapping[str, Quantity]
    # The age of each case, where they are not new.
    elapsed: Quantity = None

    def columns(self, score: Quantity, probability: Quantity) -> dict[str, Quantity]:
        """From the champion's score, and the probability that it stands for in a new case."""
        found = {"probability": probability}
        if self.timing:
            outlook = self.timing.outlook(score, self.elapsed)
            first, *later = self.timing.horizons
            if self.elapsed is not None:
                probability = found["probability"] = outlook.within(first)
            chance = found[within_name(first)] = probability
            for horizon in later:
                # Not even rounding may make it fall.
                chance = found[within_name(horizon)] = np.clip(outlook.within(horizon), chance, 1)
        if "loss_share" not in self.loan:
            return found
        at_stake = self.loan["amount"] * self.loan["loss_share"]
        if self.timing is None or "term" not in self.loan:
            return found | {EXPECTED_LOSS: probability * at_stake}
        left = self._left_to_run
        owed = 1 if self.elapsed is None else self._still_owed(left)
        return found | {
            EXPECTED_LOSS: probability * at_stake * owed,
            LIFETIME_LOSS: outlook.expected(left, self._discounted_balances) * at_stake,
        }

    def in_batches(self, score: np.ndarray, probability: np.ndarray) -> dict[str, np.ndarray]:
        """As `columns`, for arrays of any length."""
        found = []
        for rows in slices(max(len(score), 1), _ROWS_A_BATCH):
            loan = {key: values[rows] for key, values in self.loan.items()}
            ages = None if self.elapsed is None else self.elapsed[rows]
            found.append(Forecast(self.timing, loan, ages).columns(score[rows], probability[rows]))
        return {name: np.concatenate([one[name] for one in found]) for name in found[0]}

    def loss_at(self, duration: np.ndarray) -> np.ndarray:
        """What each new case loses by an event at this time, discounted to its start."""
        period = np.maximum(np.ceil(duration), 1)
        owed = self._still_owed(np.maximum(self.loan["term"] - period + 1, 0))
        return self.loan["amount"] * self.loan["loss_share"] * owed * self.discount(period)

    def extrapolated(self) -> dict[str, Quantity]:
        """By column: whether each case's figure reaches past the ages that were watched."""
        if self.timing is None:
            return {}
        age = 0 if self.elapsed is None else self.elapsed
        reach = {within_name(horizon): age + horizon for horizon in self.timing.horizons}
        reach |= {LIFETIME_LOSS: self.loan["term"]} if "term" in self.loan else {}
        return {name: time > self.timing.watched for name, time in reach.items()}

    @cached_property
    def _left_to_run(self) -> Quantity:
        term = self.loan["term"]
        return term if self.elapsed is None else np.clip(term - self.elapsed, 0, np.inf)

    @cached_property
    def _rate(self) -> Quantity:
        return np.clip(self.loan.get("rate", 0), _LEAST_RATE, 1)

    def discount(self, periods: Quantity) -> Quantity:
        return np.exp(-1 * periods * np.log(1 + self._rate))

    def _by_rate(self, with_interest: Quantity, without: Quantity) -> Quantity:
        """Each is a share of the amount lent, still to be divided by its value over the term."""
        term = self.loan["term"]
        annuity = np.clip(1 - self.discount(term), 1e-12, 1)
        is_free = self.loan.get("rate", 0) < _LEAST_RATE
        straight = without / np.clip(term, 1e-12, np.inf)
        return np.where(is_free, straight, with_interest / annuity)

    def _still_owed(self, left: Quantity) -> Quantity:
        """The share of the amount that is owed with `left` equal instalments to go."""
        return self._by_rate(1 - self.discount(left), left)

    def _discounted_balances(self, time: Quantity) -> Quantity:
        """The sum, over the periods from now up to `time`, of the share owed at each one's start,
        discounted from its end. A part of a period counts for that part."""
        left = self._left_to_run
        whole = np.floor(time)
        discount, part = self.discount(whole), time - whole
        # With v = 1 / (1 + rate), period m adds v^m - v^(left + 1): a geometric series.
        series = (1 - discount) / self._rate + part * discount / (1 + self._rate)
        straight = whole * (left - (whole - 1) / 2) + part * (left - whole)
        return self._by_rate(series - time * self.discount(left + 1), straight)
