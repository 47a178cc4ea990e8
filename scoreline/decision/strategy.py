"""What a policy does to some cases: its figures, the strategy table, and each rule's part.

metrics/decision.json holds these for the out-of-fold rows, and plots/evaluate for the test rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from scoreline.core.schema import Decision
from scoreline.core.stored import Figure, Result
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.cutoffs import Sweep, cost_of_flagging
from scoreline.model.model import Points
from scoreline.model.policy import Policy, Rule, above, cut_at
from scoreline.statistics.disclosure import fewest_people, too_few
from scoreline.statistics.intervals import share_estimate
from scoreline.statistics.metrics import Cases, measure, ratio, row_costs

# Every whole per cent, and finer steps at the ends, which rare outcomes need.
_FINE = [digit / 10**places for places in (4, 3) for digit in (1, 2, 5)]
_CUT_OFFS = sorted(
    {*_FINE, *(round(1 - one, 4) for one in _FINE), *(k / 100 for k in range(1, 100))}
)
# A score band that holds less than this share of the cases joins its neighbour.
_LEAST_BAND_SHARE = 0.01


class Money(Result):
    """Totals over some cases, were they all booked. Those that too few people make up are NaN.

    An expected figure comes from the probabilities, and an observed one from the outcomes.
    """

    amount: Figure
    expected_loss: Figure
    observed_loss: Figure
    # What the cases without the event earn, less the loss. It needs `decision.cost_fp`.
    profit: Figure | None = None
    observed_profit: Figure | None = None


class Referrals(Result):
    """The cases that a person is still to decide. None of them counts as booked."""

    share: Figure
    event_rate: Figure
    amount: Figure | None = None


class DecisionEffect(Result):
    """What some decisions did. The approved are those not flagged, and costs are per case."""

    threshold: float | None = None
    flagged_below_points: int | None = None
    flagged: Figure
    approval_rate: Figure
    event_rate_approved: Figure
    precision: Figure
    recall: Figure
    cost: Figure
    saving_against_approving_all: Figure
    saving_against_half: Figure
    booked: Money | None = None
    referred: Referrals | None = None

    def flat(self) -> dict[str, Any]:
        """As one row of a table."""
        row = self.content()
        booked, referred = row.pop("booked", {}), row.pop("referred", {})
        row |= {"amount_booked" if key == "amount" else key: one for key, one in booked.items()}
        return row | {_REFERRED[key]: one for key, one in referred.items()}


_REFERRED = {"share": "referred", "event_rate": "event_rate_referred", "amount": "amount_referred"}


class Grade(Result):
    grade: str
    up_to: float
    rows: int
    share: Figure
    probability: Figure
    event_rate: Figure
    money: Money | None = None


class PolicyStep(Result):
    """The cases that one rule or band decided. `cost` is its part of the cost per case."""

    name: str
    action: str
    rows: int
    share: Figure
    probability: Figure
    event_rate: Figure
    event_rate_low: Figure
    event_rate_high: Figure
    cost: Figure
    # The share of a rule's cases that the score alone would have put on the other side.
    overrules_score: Figure | None = None
    money: Money | None = None


class ScoreBand(Result):
    """A card's cases from `lowest` to `highest` points. The first and last bands are open."""

    lowest: int | None
    highest: int | None
    rows: int
    share: Figure
    probability: Figure
    event_rate: Figure
    money: Money | None = None
    # Of a cut-off that passes this band and all higher ones.
    from_here_up: DecisionEffect

    def flat(self) -> dict[str, Any]:
        """As one row of a table: the band's own figures, and then the cut-off's."""
        row = self.content()
        del row["from_here_up"]
        row |= row.pop("money", {})
        ends = {f"{key}_points": row.pop(key) for key in ("lowest", "highest")}
        return ends | {f"band_{key}": one for key, one in row.items()} | self.from_here_up.flat()


class Gain(Result):
    """The share of events among the top cases by score, and its multiple of chance."""

    top_share: float
    gain: Figure
    lift: Figure


class LiftBand(Result):
    """Cases with like predictions for one unit of exposure. Without one, each case is a unit."""

    rows: int
    # Of all exposure, and of all the outcome.
    share: Figure
    outcome_share: Figure
    # For one unit of exposure.
    predicted: Figure
    observed: Figure


class RangeCoverage(Result):
    """How often the interval held the outcome, for the predictions from `start` to `end`."""

    aim: float | None = None
    start: float = Field(alias="from")
    end: float = Field(alias="to")
    rows: int
    coverage: Figure
    mean_width: Figure
    by_band: list["RangeCoverage"] = []


class DecisionFigures(Result):
    champion: str | None = None


class CutOffFigures(DecisionFigures):
    rule: Rule
    threshold: float
    flagged_below_points: int | None = None
    outcome: DecisionEffect
    rules: list[PolicyStep] = []
    bands: list[PolicyStep] = []
    grades: list[Grade]
    strategy: list[DecisionEffect]
    score_bands: list[ScoreBand] = []
    gains: list[Gain]


class LikeliestFigures(DecisionFigures):
    rule: str


class RangeFigures(DecisionFigures):
    interval: RangeCoverage
    lift: list[LiftBand] = []


def points_cut_off(threshold: float | None, points: Points | None) -> int | None:
    """The points below which a case's probability is above `threshold`."""
    if points is None or threshold is None or not 0 < threshold < 1:
        return None
    return int(np.ceil(points.offset - points.factor * logit(np.array(threshold)) - 1e-6))


def probability_cut_offs(cuts: list[int], points: Points) -> np.ndarray:
    """The inverse: halfway to the next whole point, where no rounding can change the side."""
    return sigmoid((points.offset - np.array(cuts) + 0.5) / points.factor)


def approvals(cases: Cases) -> dict[str, Any]:
    """The share of these decided cases that is not flagged, and the event rate among those."""
    passed, missed = cases.confusion[:, 0]
    return {
        "approval_rate": ratio(passed + missed, cases.confusion.sum()),
        "event_rate_approved": ratio(missed, passed + missed),
    }


@dataclass(frozen=True)
class Portfolio:
    """Some cases under a policy. A mask of them, such as `flagged`, has the shape (cases,)."""

    policy: Policy
    decision: Decision
    # As `Policy.decided` gives them, and their featurized rows.
    cases: Cases
    frame: pd.DataFrame
    points: Points | None = None

    def effect(self, threshold: float | None = None) -> DecisionEffect:
        """What the policy does, or what its rules and then this cut-off would do."""
        cases = self.cases if threshold is None else cut_at(self.cases, threshold)
        flagged = cases.chosen == 1
        referred = np.where(flagged, *self._referrable)
        added = self._costs[1] @ flagged
        return DecisionEffect(
            threshold=threshold,
            flagged_below_points=points_cut_off(threshold, self.points),
            flagged=ratio(cases.confusion[:, 1].sum(), cases.confusion.sum()),
            **approvals(cases),
            precision=measure("precision", cases),
            recall=measure("recall", cases),
            cost=max(self._costs[0] + added, 0),
            saving_against_approving_all=0 - added,
            saving_against_half=self._added_at_half - added,
            booked=self.money(~flagged & ~referred),
            referred=self._referrals(referred) if self._referring else None,
        )

    def strategy(self) -> list[DecisionEffect]:
        """From the most lenient cut-off to the strictest, of those that part the cases."""
        cases = self.cases
        by_score = np.ones(len(cases.y), bool) if cases.ruled is None else cases.ruled < 0
        sides = ((cut, above(cases.prediction, cut)) for cut in reversed(_CUT_OFFS))
        return [
            self.effect(cut)
            for cut, high in sides
            if self._are_enough(by_score & high) and self._are_enough(by_score & ~high)
        ]

    def score_bands(self) -> list[ScoreBand]:
        """From the highest points down, in steps of half the points that double the odds."""
        if self.points is None:
            return []
        scores = self.points.of(logit(self.cases.prediction)[:, None])
        width = max(1, round(self.points.factor * np.log(2) / 2))
        cuts: list[int] = []
        for cut in np.unique(scores // width * width)[::-1].tolist():
            band = (scores >= cut) & (scores < (cuts[-1] if cuts else np.inf))
            sides = (band, scores < cut)
            if all(s.mean() >= _LEAST_BAND_SHARE and self._are_enough(s) for s in sides):
                cuts.append(cut)
        thresholds = [*probability_cut_offs(cuts, self.points).tolist(), 1.0]
        bands, places = [], (scores[:, None] < cuts).sum(axis=1)
        for place, (lowest, above_it) in enumerate(zip([*cuts, None], [None, *cuts], strict=True)):
            band = ScoreBand(
                lowest=lowest,
                highest=None if above_it is None else above_it - 1,
                from_here_up=self.effect(thresholds[place]),
                **self._figures(places == place),
            )
            bands.append(band)
        return bands

    def steps(self) -> tuple[list[PolicyStep], list[PolicyStep]]:
        """The rules' and the bands'. Each case is in one step, so shares and costs add up."""
        policy, cases = self.policy, self.cases
        if not policy.actions:
            return [], []
        score_flags = np.array([policy.actions[name] for name in policy.ladder])[self._band]
        rules = []
        for place, rule in enumerate(policy.knock_outs.rules):
            rows = self._rule == place
            rules.append(step := self._step(rule.name, rule.action, rows))
            step.overrules_score = cases.take(rows).mean((cases.chosen != score_flags)[rows])
        bands = [
            self._step(name, name, (self._rule < 0) & (self._band == place))
            for place, name in enumerate(policy.ladder)
        ]
        return rules, bands

    def _step(self, name: str, action: str, rows: np.ndarray) -> PolicyStep:
        own = self.cases.take(rows)
        events = share_estimate(own, own.y == 1)
        return PolicyStep(
            name=name,
            action=action,
            event_rate_low=events.low,
            event_rate_high=events.high,
            cost=ratio(np.sum(own.weight * row_costs(own)), self.cases.weight.sum()),
            **self._figures(rows),
        )

    def _figures(self, rows: np.ndarray) -> dict[str, Any]:
        own = self.cases.take(rows)
        return {
            "rows": len(own.y),
            "share": self.cases.mean(rows),
            "probability": own.mean(own.prediction),
            "event_rate": own.mean(own.y),
            "money": self.money(rows),
        }

    @cached_property
    def _rule(self) -> np.ndarray:
        """Each case's position in the rules, or -1."""
        return self.policy.knock_outs.fired(self.frame, len(self.frame))

    @cached_property
    def _band(self) -> np.ndarray:
        """Each case's position in the ladder, by its score alone."""
        return self.policy.band_of(self.cases.prediction, self.frame)

    @cached_property
    def _costs(self) -> tuple[float, np.ndarray]:
        """The cost per case of flagging no one, and what flagging each case adds to that."""
        cases = self.cases
        added = cases.weight * cost_of_flagging(cases) / cases.weight.sum()
        return cases.mean(cases.y * cases.cost_fn), added

    @cached_property
    def _added_at_half(self) -> float:
        return self._costs[1] @ cut_at(self.cases, 0.5).chosen

    @cached_property
    def _referring(self) -> list[str]:
        """The actions that hand a case to a person: `refer`, and any adverse middle band."""
        policy = self.policy
        middle = [name for name in policy.ladder[1:-1] if policy.actions[name] == policy.adverse]
        return [name for name in policy.actions if name == "refer" or name in middle]

    @cached_property
    def _referrable(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each case is referred if it is flagged, and if it is not.

        Another cut-off moves one edge of the referring bands, and leaves their far edge.
        """
        policy = self.policy
        refers = [rule.action in self._referring for rule in policy.knock_outs.rules]
        by_rule = np.array([*refers, False])[self._rule]
        if_flagged, if_passed = by_rule.copy(), by_rule.copy()
        for place, name in enumerate(policy.ladder):
            if name in self._referring and policy.actions[name]:
                if_flagged |= (self._rule < 0) & (self._band <= place)
            elif name in self._referring:
                if_passed |= (self._rule < 0) & (self._band >= place)
        return if_flagged, if_passed

    def _referrals(self, rows: np.ndarray) -> Referrals:
        cases, money = self.cases, self.money(rows)
        share = cases.mean(rows)
        rate = cases.mean(rows * cases.y) / share if self._are_enough(rows) else np.nan
        return Referrals(share=share, event_rate=rate, amount=money and money.amount)

    @cached_property
    def _ledger(self) -> dict[str, np.ndarray]:
        """By field of `Money`, what each case adds to it. A blank amount adds nothing."""
        cases, decision, loan = self.cases, self.decision, self.policy.lending.of(self.frame)
        loss = loan["amount"] * loan.get("loss_share", 1)
        if decision.loss_share is None and decision.cost_fn is not None:
            loss = np.broadcast_to(cases.cost_fn, loss.shape)
        ledger = {}
        for chance, lost, made in (
            (cases.prediction, "expected_loss", "profit"),
            (cases.y, "observed_loss", "observed_profit"),
        ):
            ledger[lost] = chance * loss
            if decision.cost_fp is not None:
                ledger[made] = (1 - chance) * cases.cost_fp - chance * loss
        known = ~np.isnan(loan["amount"] + loss)
        ledger = {key: np.where(known, amounts, 0) for key, amounts in ledger.items()}
        ledger["amount"] = np.nan_to_num(loan["amount"])
        return {key: cases.weight * amounts for key, amounts in ledger.items()}

    def money(self, rows: np.ndarray) -> Money | None:
        if self.decision.amount is None:
            return None
        share = rows.astype(float)
        totals = {key: amounts @ share for key, amounts in self._ledger.items()}
        # A lone event's loss would give its amount away.
        for prefix, own in (("", rows), ("observed_", rows & (self.cases.y == 1))):
            if own.any() and not self._are_enough(own):
                totals |= {key: np.nan for key in totals if key.startswith(prefix)}
        return Money(**totals)

    def _are_enough(self, rows: np.ndarray) -> bool:
        """Whether these cases are of enough people for their figures to be shown."""
        groups = self.cases.groups
        people = np.count_nonzero(rows if groups is None else np.bincount(groups[rows]))
        return int(people) >= self._fewest_people

    @cached_property
    def _fewest_people(self) -> int:
        return fewest_people(self.cases.groups)


def gains_table(cases: Cases) -> list[Gain]:
    """For each tenth of the cases, from the highest probability down."""
    sweep, shares = Sweep.of(cases), np.arange(1, 11) / 10
    gains = np.interp(shares, sweep.flagged, sweep.recall)
    return [
        Gain(top_share=share, gain=gain, lift=gain / share)
        for share, gain in zip(shares, gains, strict=True)
    ]


def lift_table(cases: Cases, exposure: np.ndarray | None) -> list[LiftBand]:
    """Up to ten bands of about equal exposure, from the lowest predicted rate up.

    Their shares, summed in that order, are the Lorenz curve. Only a count or an amount has them.
    """
    if cases.y.min() < 0 or not cases.y.any():
        return []
    exposure = np.ones(len(cases.y)) if exposure is None else exposure
    # Rounded, so that cases with the same rate stay together whatever their exposures.
    places = np.unique((cases.prediction / exposure).astype(np.float32), return_inverse=True)[1]
    shares = np.bincount(places, cases.weight * exposure) / (cases.weight @ exposure)
    for count in range(10, 0, -1):
        by_place = np.floor((shares.cumsum() - shares / 2) * count)
        bands = np.unique(by_place, return_inverse=True)[1][places]
        if not too_few(bands, cases.groups).any():
            break
    units, predicted, observed = (
        np.bincount(bands, cases.weight * amounts)
        for amounts in (exposure, cases.prediction, cases.y)
    )
    return [
        LiftBand(
            rows=rows,
            share=units[band] / units.sum(),
            outcome_share=observed[band] / observed.sum(),
            predicted=predicted[band] / units[band],
            observed=observed[band] / units[band],
        )
        for band, rows in enumerate(np.bincount(bands))
    ]
