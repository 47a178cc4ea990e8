"""What is at stake in each case, and its forecast: probabilities by horizon, and losses."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns
from scoreline.core.schema import Decision
from scoreline.core.stored import Stored
from scoreline.features.features import Features
from scoreline.model.timing import ARRAYS, ROWS_A_BATCH, Arithmetic, Quantity, Timing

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
        return {
            name[1:]: computed[name].to_numpy().clip(*LENDING_KEYS[name[1:]])
            for name in self.per_case.names
        }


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
    math: Arithmetic = ARRAYS

    def columns(self, score: Quantity, probability: Quantity) -> dict[str, Quantity]:
        """From the champion's score, and the probability that it stands for in a new case."""
        found, math = {"probability": probability}, self.math
        if self.timing:
            outlook = self.timing.outlook(score, self.elapsed, math)
            first, *later = self.timing.horizons
            if self.elapsed is not None:
                probability = found["probability"] = outlook.within(first)
            chance = found[within_name(first)] = probability
            for horizon in later:
                # Not even rounding may make it fall.
                chance = found[within_name(horizon)] = math.clip(outlook.within(horizon), chance, 1)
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
        for start in range(0, max(len(score), 1), ROWS_A_BATCH):
            rows = slice(start, start + ROWS_A_BATCH)
            loan = {key: values[rows] for key, values in self.loan.items()}
            batch = Forecast(
                self.timing, loan, None if self.elapsed is None else self.elapsed[rows]
            )
            found.append(batch.columns(score[rows], probability[rows]))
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
        return term if self.elapsed is None else self.math.clip(term - self.elapsed, 0, np.inf)

    @cached_property
    def _rate(self) -> Quantity:
        return self.math.clip(self.loan.get("rate", 0), _LEAST_RATE, 1)

    def discount(self, periods: Quantity) -> Quantity:
        math = self.math
        return math.keep(math.exp(-1 * periods * math.keep(math.log(1 + self._rate))))

    def _by_rate(self, with_interest: Quantity, without: Quantity) -> Quantity:
        """Each is a share of the amount lent, still to be divided by its value over the term."""
        math, term = self.math, self.loan["term"]
        annuity = math.clip(1 - self.discount(term), 1e-12, 1)
        is_free = self.loan.get("rate", 0) < _LEAST_RATE
        return math.where(
            is_free, without / math.clip(term, 1e-12, np.inf), with_interest / annuity
        )

    def _still_owed(self, left: Quantity) -> Quantity:
        """The share of the amount that is owed with `left` equal instalments to go."""
        return self._by_rate(1 - self.discount(left), left)

    def _discounted_balances(self, time: Quantity) -> Quantity:
        """The sum, over the periods from now up to `time`, of the share owed at each one's start,
        discounted from its end. A part of a period counts for that part."""
        math, left = self.math, self._left_to_run
        whole = math.keep(math.floor(time))
        discount, part = self.discount(whole), time - whole
        # With v = 1 / (1 + rate), period m adds v^m - v^(left + 1): a geometric series.
        series = (1 - discount) / self._rate + part * discount / (1 + self._rate)
        straight = whole * (left - (whole - 1) / 2) + part * (left - whole)
        return self._by_rate(series - time * self.discount(left + 1), straight)
