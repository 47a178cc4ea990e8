"""What is done with a score: rules, bands, the cut-off, grades, and a regression's interval."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns
from scoreline.core.stored import Floats, Stored, require
from scoreline.features.features import Features
from scoreline.model.forecast import Forecast, Lending, Timing
from scoreline.model.reasons import ReasonCodes, Sentence

if TYPE_CHECKING:
    from scoreline.statistics.metrics import Cases

COST_FN, COST_FP = "_cost_fn", "_cost_fp"
# A leaf's probability can equal a cut-off exactly. It must be this far above to count as above,
# so that rounding in another engine cannot change a decision.
TIE = 1e-9

Rule = Literal["cost", "per_case", "fixed", "flagged", "precision", "recall", "points"]


class KnockOut(Stored):
    name: str
    action: str
    code: str
    reason: str


class KnockOuts(Stored):
    """Rules that decide a case before its score does. The first that is true decides, and one
    that is blank for a row is not true."""

    rules: list[KnockOut] = []
    # One a rule, from the featurized columns: 1 where it is true.
    conditions: Features = Features()

    def model_post_init(self, _: object) -> None:
        types = [one.type for one in self.conditions.features]
        require(types == ["number"] * len(self.rules), "one condition a rule")

    def fired(self, frame: Columns, size: int) -> np.ndarray:
        """(rows,): the position of each row's first true rule, or -1."""
        fired = np.full(size, -1)
        for place, value in enumerate(self.conditions.computed(frame, size).values()):
            fired[(fired < 0) & (value == 1)] = place
        return fired


def break_even(cost_fn: np.ndarray | float, cost_fp: np.ndarray | float) -> np.ndarray:
    """The probability above which flagging costs less than not; 1 where nothing is at stake.

    >>> break_even(np.array([3.0, 0.0]), np.array([1.0, 0.0])).tolist()
    [0.25, 1.0]
    """
    total = np.asarray(cost_fn + cost_fp, dtype=float)
    return np.divide(cost_fp, total, out=np.ones(total.shape), where=total > 0)


def above(probability: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    return probability > threshold + TIE


def cut_at(cases: "Cases", threshold: float | None) -> "Cases":
    """The cases, decided by their rules and then by this cut-off. None is each one's break-even."""
    cut = break_even(cases.cost_fn, cases.cost_fp) if threshold is None else threshold
    flagged = above(cases.prediction, cut)
    if cases.ruled is not None:
        flagged = np.where(cases.ruled < 0, flagged, cases.ruled == 1)
    return replace(cases, flagged=flagged)


class Costs(Stored):
    """Of a missed event and of a false alarm: the numbers, or the typical values of SQL costs."""

    fn: float = Field(1.0, ge=0)
    fp: float = Field(1.0, ge=0)
    # Computes COST_FN, COST_FP or both from the featurized columns.
    per_case: Features = Features()

    def of(self, frame: Columns) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Each row's two costs. A blank one is the typical one, and a negative one is zero."""
        if not self.per_case.features:
            return self.fn, self.fp
        computed = self.per_case.apply(pd.DataFrame(frame))
        fn, fp = (
            computed[name].fillna(typical).clip(lower=0).to_numpy() if name in computed else typical
            for name, typical in ((COST_FN, self.fn), (COST_FP, self.fp))
        )
        return fn, fp


class Grades(Stored):
    """From the lowest probability to the highest. A grade holds those up to its edge."""

    names: list[str] = Field(min_length=1)
    edges: Floats

    def model_post_init(self, _: object) -> None:
        require(self.edges.shape == (len(self.names) - 1,), "one edge between two grades")

    def of(self, probability: np.ndarray) -> np.ndarray:
        """Each probability's grade, as a position in `names`."""
        return (self.edges + TIE).searchsorted(probability)


class Bands(Grades):
    """Ranges of the probability that take the place of one cut-off, each named by its action."""

    # For people to read, where params gave the edges in points: the lowest of each but the last.
    lowest_points: list[int] = []


@dataclass(frozen=True)
class Verdicts:
    """How each row was decided. All arrays have the shape (rows,)."""

    # A position in the knock-out rules, or -1.
    rule: np.ndarray
    # What the score alone says: a position in the bands, or 1 above the cut-off.
    band: np.ndarray
    # A position in `Policy.steps`.
    step: np.ndarray
    flagged: np.ndarray
    # The probability above which the score flags the row.
    cut_off: np.ndarray
    # For an adverse decision that its inputs did not bring about, a position in
    # `Policy.overriding_reasons`; otherwise -1.
    override: np.ndarray


class Interval(Stored):
    """What to add to a prediction for its bounds: linear between the knots, flat past them."""

    coverage: float
    knots: Floats
    lower: Floats
    upper: Floats
    # No bound lies below this.
    floor: float | None = None

    def model_post_init(self, _: object) -> None:
        shapes = {self.knots.shape, self.lower.shape, self.upper.shape, (self.knots.size,)}
        require(len(shapes) == 1 and self.knots.size, "one pair of offsets a knot")

    def of(self, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower = prediction + np.interp(prediction, self.knots, self.lower)
        upper = prediction + np.interp(prediction, self.knots, self.upper)
        return lower if self.floor is None else np.maximum(lower, self.floor), upper


class Policy(Stored):
    action: str
    adverse: bool
    # Binary tasks. With the rule `per_case`, `threshold` is only that of the typical costs.
    rule: Rule | None = None
    threshold: float = 0.5
    costs: Costs = Costs()
    lending: Lending = Lending()
    # With `target.duration`.
    timing: Timing | None = None
    # The column of each case's age. Only `ModelFile.for_live_cases` sets it, in memory.
    elapsed: str | None = None
    grades: Grades | None = None
    knock_outs: KnockOuts = KnockOuts()
    # With bands, `threshold` is the edge at which they begin to flag.
    bands: Bands | None = None
    # With rules or bands: whether each action counts as flagged; and those that a score can take,
    # from the lowest probability up.
    actions: dict[str, bool] = {}
    ladder: list[str] = []
    codes: ReasonCodes | None = None
    # For each of the champion's inputs, the least that it counts against training cases, in
    # `reasons.UNITS`. Files of formats 1 and 2 have it only beside codes.
    least_against: list[float] | None = None
    # With the rule `per_case`: the reason for a case that typical costs would have favoured.
    cut_off_reason: Sentence | None = None
    # Regression.
    interval: Interval | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, fields: Any) -> Any:
        """It kept `least_against` beside each input's code."""
        match fields:
            case {"codes": {"inputs": [*inputs]}} if "least_against" not in fields:
                least = [one.pop("least", 0) for one in inputs if isinstance(one, dict)]
                return fields | {"least_against": least}
        return fields

    def model_post_init(self, _: object) -> None:
        require(set(self.steps) <= self.actions.keys(), "an action is not known")
        sound = self.ladder == self.bands.names if self.bands else len(self.ladder) in (0, 2)
        require(sound, "one action a band")

    @property
    def steps(self) -> list[str]:
        """The action of each rule, and then of each band."""
        return [*(rule.action for rule in self.knock_outs.rules), *self.ladder]

    @property
    def columns(self) -> list[str]:
        """The featurized columns that a decision needs beside the score."""
        for_costs = self.costs.per_case.columns if self.rule == "per_case" else []
        for_forecast = [*self.lending.for_losses.columns, *filter(None, [self.elapsed])]
        return [*for_costs, *self.knock_outs.conditions.columns, *for_forecast]

    def forecast(self, frame: Columns) -> Forecast:
        """For these featurized rows."""
        loan = self.lending.of(frame) if self.lending.for_losses.features else {}
        ages = np.asarray(frame[self.elapsed], dtype=float) if self.elapsed else None
        if ages is not None and not (ages >= 0).all():
            found = ages[~(ages >= 0)][0]
            raise UserError(
                f'The elapsed time "{self.elapsed}" must be 0 or more in every row, but found '
                f"{'a blank' if np.isnan(found) else f'{found:g}'}. A new case has 0."
            )
        return Forecast(self.timing, loan, ages)

    def with_bounds(self, prediction: np.ndarray, exposure: np.ndarray | None) -> dict[str, Any]:
        """A regression's scored columns."""
        bounds = self.interval.of(prediction) if self.interval else ()
        # Nothing happens in no time.
        ends = (end if exposure is None else np.where(exposure == 0, 0.0, end) for end in bounds)
        return {"prediction": prediction, **dict(zip(("lower", "upper"), ends, strict=False))}

    @property
    def overriding_reasons(self) -> list[Sentence]:
        """Those that come before any input's: each rule's, and then the case's own cut-off's."""
        of_rules = [Sentence(code=rule.code, text=rule.reason) for rule in self.knock_outs.rules]
        return [*of_rules, self.cut_off_reason] if self.cut_off_reason else of_rules

    def verdicts(self, probability: np.ndarray, frame: Columns) -> Verdicts:
        """Decide rows by the rules, and then by their probability. `frame` holds them, featurized.

        >>> policy = Policy(action="decline", adverse=True, rule="fixed", threshold=0.2)
        >>> policy.verdicts(np.array([0.1, 0.2, 0.3]), {}).flagged.tolist()
        [False, False, True]
        """
        rule = self.knock_outs.fired(frame, len(probability))
        rule_count = len(self.knock_outs.rules)
        cut_off = break_even(*self.costs.of(frame)) if self.rule == "per_case" else self.threshold
        band = self.bands.of(probability) if self.bands else above(probability, cut_off).astype(int)
        step = np.where(rule < 0, rule_count + band, rule)
        flagged = np.array([self.actions[action] for action in self.steps] or [False, True])[step]
        override = rule
        if self.cut_off_reason:
            usually_favoured = above(probability, self.threshold) != self.adverse
            override = np.where((rule < 0) & usually_favoured, rule_count, rule)
        override = np.where(flagged == self.adverse, override, -1)
        return Verdicts(rule, band, step, flagged, np.full(len(rule), cut_off), override)

    def in_worst_band(self, cases: "Cases") -> np.ndarray:
        """The decided cases that their score puts past any referral."""
        worst = cases.chosen == self.adverse
        if self.bands:
            worst &= self.bands.of(cases.prediction) == (len(self.ladder) - 1) * self.adverse
        return worst if cases.ruled is None else worst & (cases.ruled < 0)

    def before_score(self, cases: "Cases", frame: pd.DataFrame) -> "Cases":
        """The cases with their costs and with what the rules decide, ready for any cut-off."""
        (cost_fn, cost_fp), rules = self.costs.of(frame), self.knock_outs.rules
        cases = replace(cases, cost_fn=cost_fn, cost_fp=cost_fp)
        if not rules:
            return cases
        flags = np.array([*(self.actions[rule.action] for rule in rules), -1], dtype=np.int8)
        return replace(cases, ruled=flags[self.knock_outs.fired(frame, len(frame))])

    def decided(self, cases: "Cases", frame: pd.DataFrame) -> "Cases":
        """The cases with their costs and decisions. Other tasks have none, and come back as is."""
        if self.rule is None:
            return cases
        threshold = None if self.rule == "per_case" else self.threshold
        return cut_at(self.before_score(cases, frame), threshold)
