"""What is done with a score: rules, bands, the cut-off, grades, and a regression's interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.column_arrays import Columns, array_of
from scoreline.core.inputs import Values
from scoreline.core.stored import Floats, Stored, require
from scoreline.features.features import Features
from scoreline.model.ensemble import Ensemble
from scoreline.model.lending import Lending
from scoreline.model.reasons import MOST_REASONS

if TYPE_CHECKING:
    from scoreline.statistics.metrics import Cases


# Rules that decide a case before its score does.


class KnockOut(Stored):
    name: str
    action: str
    code: str
    reason: str


class KnockOuts(Stored):
    """In order: the first that is true decides. One that is blank for a row is not true."""

    rules: list[KnockOut] = []
    # One a rule, from the featurized columns: 1 where it is true.
    conditions: Features = Features()

    @model_validator(mode="after")
    def _check(self) -> Self:
        types = [one.type for one in self.conditions.features]
        require(types == ["number"] * len(self.rules), "one condition a rule")
        return self

    @property
    def columns(self) -> list[str]:
        return sorted(self.conditions.sources(self.conditions.names))

    def fired(self, frame: Columns, size: int) -> np.ndarray:
        """Each row's rule by its position, or -1."""
        fired = np.full(size, -1)
        for place, value in enumerate(self.conditions.computed(frame, size).values()):
            fired[(fired < 0) & (value == 1)] = place
        return fired


# Reasons for a letter: a code and a sentence, for adverse decisions only.
#
# Each reason is ranked by one whole number, which holds its weight and, in its last bits, its
# sentence. Exported SQL builds the same numbers, so the two agree even on a tie.

# Contributions are counted in whole millionths, whose sums are exact in any order and engine.
UNITS = 10**6


class Sentence(Stored):
    code: str
    text: str


class InputReason(Stored):
    name: str
    usual: Sentence
    blank: Sentence
    # The least that it counted against a training case, in UNITS.
    least: float = 0


class ReasonCodes(Stored):
    """One entry for each of the champion's inputs, in order."""

    inputs: list[InputReason]

    def sentences(self, rules: Sequence[KnockOut] = ()) -> list[Sentence]:
        """Each input's usual sentence and then its blank's; and after them the rules'."""
        own = [one for item in self.inputs for one in (item.usual, item.blank)]
        return [*own, *(Sentence(code=rule.code, text=rule.reason) for rule in rules)]

    @property
    def groups(self) -> dict[str, list[int]]:
        """The positions in `sentences` of each code."""
        groups: dict[str, list[int]] = {}
        for place, sentence in enumerate(self.sentences()):
            groups.setdefault(sentence.code, []).append(place)
        return groups

    @property
    def span(self) -> int:
        """A power of two above every position, so that dividing by it is exact."""
        return 1 << (2 * len(self.inputs)).bit_length()

    def ranked(
        self, against: np.ndarray, blank: np.ndarray, fired: np.ndarray, rules: Sequence[KnockOut]
    ) -> np.ndarray:
        """Rows by MOST_REASONS: positions in `sentences`, then -1. The rows are all adverse.

        `against` and `blank` are rows by inputs. A case can be declined though it is nowhere worse
        than average, and is still owed reasons: they are where it is furthest from the best.
        """
        keys = self._keys(against, blank)
        unexplained = (fired < 0) & ~keys.any(axis=1)
        shortfall = against[unexplained] - [item.least for item in self.inputs]
        keys[unexplained] = self._keys(shortfall, blank[unexplained])
        for place, rule in enumerate(rules):
            keys[np.ix_(fired == place, [code == rule.code for code in self.groups])] = 0
        top = np.sort(np.pad(keys, ((0, 0), (0, MOST_REASONS))))[:, : -MOST_REASONS - 1 : -1]
        ranked = np.where(top > 0, self.span - 1 - top % self.span, -1).astype(int)
        after_rule = np.column_stack([2 * len(self.inputs) + fired, ranked[:, :-1]])
        return np.where(fired[:, None] < 0, ranked, after_rule)

    def _keys(self, against: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Rows by codes; 0 where a code does not count against the case. Inputs that share a code
        are summed, and the one that counts most gives the sentence."""
        keys, span = np.zeros((len(against), len(groups := self.groups))), self.span
        for column, group in enumerate(groups.values()):
            places = np.array(group)
            own = np.where(blank[:, places // 2] == places % 2, against[:, places // 2], 0)
            total, leader = own.sum(axis=1), places[own.argmax(axis=1)]
            keys[:, column] = np.where(total > 0, total * span + span - 1 - leader, 0)
        return keys


def counted_against(champion: Ensemble, values: Values, adverse: bool) -> np.ndarray:
    """Rows by inputs, in UNITS. One model's link keeps the order, so it is left out."""
    first, *others = champion.members.values()
    shares = (champion.contributions if others else first.raw_contributions)(values)[1]
    return np.floor((UNITS if adverse else -UNITS) * shares[:, :, 0] + 0.5)


def blank_inputs(champion: Ensemble, values: Values, frame: Columns) -> np.ndarray:
    """Rows by inputs. A new category is scored as a blank, but a letter may not call it one."""
    blank = np.empty((values.size, len(champion.inputs)), dtype=bool)
    for place, item in enumerate(champion.inputs):
        is_label = item.type == "category"
        blank[:, place] = pd.isna(array_of(frame[item.name]) if is_label else values[item.name])
    return blank


# What is done with a score: rules, bands, the cut-off, grades, and a regression's interval.

COST_FN, COST_FP = "_cost_fn", "_cost_fp"
# A leaf's probability can equal a cut-off exactly. It must be this far above to count as above,
# so that rounding in another engine cannot change a decision.
TIE = 1e-9

Rule = Literal["cost", "per_case", "fixed", "flagged", "precision", "recall", "points"]


def break_even(cost_fn: np.ndarray | float, cost_fp: np.ndarray | float) -> np.ndarray:
    """The probability above which flagging costs less than not; 1 where nothing is at stake."""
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

    def priced(self, cases: "Cases", frame: pd.DataFrame) -> "Cases":
        cost_fn, cost_fp = self.of(frame)
        return replace(cases, cost_fn=cost_fn, cost_fp=cost_fp)


class Grades(Stored):
    """From the lowest probability to the highest. A grade holds those up to its edge."""

    names: list[str] = Field(min_length=1)
    edges: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.edges.shape == (len(self.names) - 1,), "one edge between two grades")
        return self

    def of(self, probability: np.ndarray) -> np.ndarray:
        """Positions in `names`."""
        return (self.edges + TIE).searchsorted(probability)


class Bands(Grades):
    """Named by their actions."""

    # For people to read, where params gave the edges in points: the lowest of each but the last.
    lowest_points: list[int] = []


@dataclass(frozen=True)
class Verdicts:
    """For each row: its rule's position or -1, its position in `Policy.steps`, and its flag."""

    rule: np.ndarray
    step: np.ndarray
    flagged: np.ndarray


class Interval(Stored):
    """What to add to a prediction for its bounds: linear between the knots, flat past them."""

    coverage: float
    knots: Floats
    lower: Floats
    upper: Floats
    # No bound lies below this.
    floor: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = {self.knots.shape, self.lower.shape, self.upper.shape, (self.knots.size,)}
        require(len(shapes) == 1 and self.knots.size, "one pair of offsets a knot")
        return self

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
    grades: Grades | None = None
    knock_outs: KnockOuts = KnockOuts()
    # With bands, `threshold` is the edge at which they begin to flag.
    bands: Bands | None = None
    # With rules or bands: whether each action counts as flagged; and those that a score can take,
    # from the lowest probability up.
    actions: dict[str, bool] = {}
    ladder: list[str] = []
    codes: ReasonCodes | None = None
    # Regression.
    interval: Interval | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(set(self.steps) <= self.actions.keys(), "an action is not known")
        sound = self.ladder == self.bands.names if self.bands else len(self.ladder) in (0, 2)
        require(sound, "one action a band")
        return self

    @property
    def steps(self) -> list[str]:
        """The action of each rule, and then of each band."""
        return [*(rule.action for rule in self.knock_outs.rules), *self.ladder]

    @property
    def columns(self) -> list[str]:
        """The featurized columns that a decision needs beside the score."""
        costs = self.costs.per_case
        for_costs = sorted(costs.sources(costs.names)) if self.rule == "per_case" else []
        return [*for_costs, *self.knock_outs.columns]

    def band_of(self, probability: np.ndarray, frame: Columns) -> np.ndarray:
        """What the score alone says: positions in the bands, or 1 above the cut-off."""
        if self.bands:
            return self.bands.of(probability)
        cut = break_even(*self.costs.of(frame)) if self.rule == "per_case" else self.threshold
        return above(probability, cut).astype(int)

    def verdicts(self, probability: np.ndarray, frame: Columns) -> Verdicts:
        """`frame` holds the same rows, featurized."""
        rule = self.knock_outs.fired(frame, len(probability))
        by_score = len(self.knock_outs.rules) + self.band_of(probability, frame)
        step = np.where(rule < 0, by_score, rule)
        flags = [self.actions[action] for action in self.steps] or [False, True]
        return Verdicts(rule, step, np.array(flags)[step])

    def flagged(self, probability: np.ndarray, frame: Columns) -> np.ndarray:
        return self.verdicts(probability, frame).flagged

    def in_worst_band(self, cases: "Cases") -> np.ndarray:
        """The decided cases that their score puts past any referral."""
        worst = cases.chosen == self.adverse
        if self.bands:
            worst &= self.bands.of(cases.prediction) == (len(self.ladder) - 1) * self.adverse
        return worst if cases.ruled is None else worst & (cases.ruled < 0)

    def before_score(self, cases: "Cases", frame: pd.DataFrame) -> "Cases":
        """The cases with their costs and with what the rules decide, ready for any cut-off."""
        cases, rules = self.costs.priced(cases, frame), self.knock_outs.rules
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
