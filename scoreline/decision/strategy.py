"""What a policy does to some cases: its figures, the strategy table, and each rule's part.

metrics/decision.json holds these for the out-of-fold rows, and plots/evaluate for the test rows.
"""

from bisect import bisect
from collections import defaultdict
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from scoreline.core.schema import Decision
from scoreline.core.stored import Figure, Result
from scoreline.core.tasks import logit, sigmoid
from scoreline.decision.cutoffs import Sweep, cost_of_flagging
from scoreline.model.model import Points
from scoreline.model.policy import Interval, Policy, Rule, above, cut_at
from scoreline.splitting.rows import Rows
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
_MOST_BANDS = 10
# None where it does not apply, which a file leaves out. A null in the file is NaN.
_IfAny = Annotated[float | None, BeforeValidator(lambda value: np.nan if value is None else value)]


class Money(Result):
    """Totals over some cases, were they all booked. A total is NaN if too few people make it
    up, or make up its difference from another that is shown.

    An expected figure comes from the probabilities, and an observed one from the outcomes.
    """

    amount: Figure
    expected_loss: Figure
    observed_loss: Figure
    # What the cases without the event earn, less the loss. It needs `decision.cost_fp`.
    profit: _IfAny = None
    observed_profit: _IfAny = None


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


class Part(Result):
    """Some of the cases, with their mean probability."""

    rows: int
    share: Figure
    probability: Figure
    event_rate: Figure
    money: Money | None = None


class Grade(Part):
    grade: str
    up_to: float


class PolicyStep(Part):
    """The cases that one rule or band decided. `cost` is its part of the cost per case."""

    name: str
    action: str
    event_rate_low: Figure
    event_rate_high: Figure
    cost: Figure
    # The share of a rule's cases that the score alone would have put on the other side.
    overrules_score: Figure | None = None


class ScoreBand(Part):
    """A card's cases from `lowest` to `highest` points. The first and last bands are open."""

    lowest: int | None
    highest: int | None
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
    rule: str | None = None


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


def describe(
    policy: Policy, decision: Decision, cases: Cases, rows: Rows, points: Points | None = None
) -> DecisionFigures:
    """What the policy does to these rows, given as decided `cases`."""
    if policy.interval is not None:
        lift = lift_table(cases, rows.task.exposures(rows.frame))
        return RangeFigures(interval=coverage_table(cases, policy.interval), lift=lift)
    if policy.rule is None:
        return DecisionFigures(rule="likeliest_class")
    return _Portfolio(policy, decision, cases, rows, points).figures()


class _Disclosure:
    """Which totals may be shown. Whoever reads two of them can also take one from the other."""

    def __init__(self, groups: np.ndarray | None) -> None:
        self._groups, self._fewest = groups, fewest_people(groups)
        # By series, from the smallest up: the size and the packed mask of each total shown.
        self._shown: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)

    def are_enough(self, rows: np.ndarray) -> bool:
        people = rows if self._groups is None else np.bincount(self._groups[rows])
        return int(np.count_nonzero(people)) >= self._fewest

    def allows(self, rows: np.ndarray, series: str = "") -> bool:
        """Not a total of a few people, nor one that differs by a few from another of its `series`
        that was allowed before. Those nest, or nearly, so only the nearest in size are tried."""
        shown, size = self._shown[series] if series else [], int(np.count_nonzero(rows))
        place = bisect(shown, size, key=lambda one: one[0])
        near = (packed for _, packed in shown[max(place - 2, 0) : place + 2])
        gaps = [rows != np.unpackbits(packed, count=len(rows)).view(bool) for packed in near]
        if any(gap.any() and not self.are_enough(gap) for gap in [rows, *gaps]):
            return False
        shown.insert(place, (size, np.packbits(rows)))
        return True


class _Portfolio:
    """Some cases under a policy. A mask of them, such as `flagged`, has the shape (cases,)."""

    def __init__(
        self, policy: Policy, decision: Decision, cases: Cases, rows: Rows, points: Points | None
    ) -> None:
        """`cases` are those of the `rows`, as `Policy.decided` gives them."""
        self.policy, self.cases, self.points, frame = policy, cases, points, rows.frame
        # Each case's position in the rules, or -1; and in the ladder, by its score alone.
        verdicts = policy.verdicts(cases.prediction, frame)
        self._rule, self._band = verdicts.rule, verdicts.band
        # The cost per case of flagging no one, and what flagging each case adds to that.
        self._unflagged = cases.mean(cases.y * cases.cost_fn)
        self._added = cases.weight * cost_of_flagging(cases) / cases.weight.sum()
        self._at_half = cut_at(cases, 0.5).chosen == 1
        self._ledger = {} if decision.amount is None else _ledger(policy, decision, cases, frame)
        self._disclosure = _Disclosure(cases.groups)

    def figures(self) -> CutOffFigures:
        """Of two totals that may not both be shown, the one that is worked out first is."""
        policy = self.policy
        assert policy.rule is not None
        outcome, (rules, bands) = self._effect(), self._steps()
        # Every line's saving gives the cost at this cut-off away.
        self._disclosure.allows(self._at_half, "cost")
        one_cut_off = None if policy.rule == "per_case" else policy.threshold
        return CutOffFigures(
            rule=policy.rule,
            threshold=policy.threshold,
            flagged_below_points=points_cut_off(one_cut_off, self.points),
            outcome=outcome,
            rules=rules,
            bands=bands,
            score_bands=self._score_bands(),
            grades=self._grades(),
            strategy=self._strategy(),
            gains=gains_table(self.cases),
        )

    def _effect(self, threshold: float | None = None) -> DecisionEffect:
        """What the policy does, or what its rules and then this cut-off would do."""
        cases = self.cases if threshold is None else cut_at(self.cases, threshold)
        flagged = cases.chosen == 1
        referred, added = np.where(flagged, *self._referrable), self._added @ flagged
        booked = self._money(~flagged & ~referred, "booked")
        # Costs in SQL are amounts too, and beside the amount booked they tell the observed loss.
        if self.policy.costs.per_case.features:
            is_withheld = booked is not None and np.isnan(booked.observed_loss)
            if is_withheld or not self._disclosure.allows(flagged, "cost"):
                # The policy's own cost is always given.
                added = added if threshold is None else np.nan
        return DecisionEffect(
            threshold=threshold,
            flagged_below_points=points_cut_off(threshold, self.points),
            flagged=ratio(cases.confusion[:, 1].sum(), cases.confusion.sum()),
            **approvals(cases),
            precision=measure("precision", cases),
            recall=measure("recall", cases),
            cost=np.maximum(self._unflagged + added, 0),
            saving_against_approving_all=0 - added,
            saving_against_half=self._added @ self._at_half - added,
            booked=booked,
            referred=self._referrals(referred) if self._referring else None,
        )

    def _strategy(self) -> list[DecisionEffect]:
        """From the most lenient cut-off to the strictest, of those that part the cases."""
        lines, by_score = {}, self._rule < 0
        # Round cut-offs come first, so that it is those between them that go without totals.
        for cut in sorted(_CUT_OFFS, key=lambda cut: round(100 * cut, 6) % 5 != 0):
            high = above(self.cases.prediction, cut)
            if all(self._disclosure.are_enough(by_score & side) for side in (high, ~high)):
                lines[cut] = self._effect(cut)
        return [lines[cut] for cut in sorted(lines, reverse=True)]

    def _grades(self) -> list[Grade]:
        grades, table = self.policy.grades, []
        assert grades is not None
        places = grades.of(self.cases.prediction)
        for place, (name, edge) in enumerate(zip(grades.names, [*grades.edges, 1], strict=True)):
            table.append(Grade(grade=name, up_to=edge, **self._part(places == place)))
            # The grades so far add up to what a cut-off would book.
            self._money(places <= place, "booked")
        return table

    def _score_bands(self) -> list[ScoreBand]:
        """From the highest points down, in steps of half the points that double the odds."""
        if self.points is None:
            return []
        scores = self.points.of(logit(self.cases.prediction)[:, None])
        width = max(1, round(self.points.factor * np.log(2) / 2))
        cuts: list[int] = []
        for cut in np.unique(scores // width * width)[::-1].tolist():
            band = (scores >= cut) & (scores < (cuts[-1] if cuts else np.inf))
            sides = (band, scores < cut)
            if all(s.mean() >= _LEAST_BAND_SHARE and self._disclosure.are_enough(s) for s in sides):
                cuts.append(cut)
        thresholds = [*probability_cut_offs(cuts, self.points).tolist(), 1.0]
        places, highest = (scores[:, None] < cuts).sum(axis=1), [None, *(cut - 1 for cut in cuts)]
        return [
            ScoreBand(
                lowest=lowest,
                highest=highest[place],
                from_here_up=self._effect(thresholds[place]),
                **self._part(places == place),
            )
            for place, lowest in enumerate([*cuts, None])
        ]

    def _steps(self) -> tuple[list[PolicyStep], list[PolicyStep]]:
        """The rules' and the bands'. Each case is in one step, so shares and costs add up."""
        policy, cases, rules = self.policy, self.cases, []
        if not policy.actions:
            return [], []
        score_flags = np.array([policy.actions[name] for name in policy.ladder])[self._band]
        for place, rule in enumerate(policy.knock_outs.rules):
            rows = self._rule == place
            rules.append(step := self._step(rule.name, rule.action, rows))
            step.overrules_score = cases.take(rows).mean((cases.chosen != score_flags)[rows])
        return rules, [
            self._step(name, name, (self._rule < 0) & (self._band == place))
            for place, name in enumerate(policy.ladder)
        ]

    def _step(self, name: str, action: str, rows: np.ndarray) -> PolicyStep:
        own = self.cases.take(rows)
        events = share_estimate(own, own.y == 1)
        return PolicyStep(
            name=name,
            action=action,
            event_rate_low=events.low,
            event_rate_high=events.high,
            cost=ratio(np.sum(own.weight * row_costs(own)), self.cases.weight.sum()),
            **self._part(rows),
        )

    def _part(self, rows: np.ndarray) -> dict[str, Any]:
        """The fields of a `Part`."""
        own = self.cases.take(rows)
        return {
            "rows": len(own.y),
            "share": self.cases.mean(rows),
            "probability": own.mean(own.prediction),
            "event_rate": own.mean(own.y),
            "money": self._money(rows),
        }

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
        cases, money, share = self.cases, self._money(rows, "referred"), self.cases.mean(rows)
        rate = cases.mean(rows * cases.y) / share if self._disclosure.are_enough(rows) else np.nan
        return Referrals(share=share, event_rate=rate, amount=money and money.amount)

    def _money(self, rows: np.ndarray, series: str = "") -> Money | None:
        if not self._ledger:
            return None
        totals, share = dict.fromkeys(self._ledger, np.nan), rows.astype(float)
        if self._disclosure.allows(rows, series):
            # A lone event's loss would give its amount away.
            events = rows & (self.cases.y == 1)
            seen = self._disclosure.allows(events, series and f"{series} events")
            shown = (key for key in totals if seen or not key.startswith("observed_"))
            totals |= {key: self._ledger[key] @ share for key in shown}
        return Money(**totals)


def _ledger(
    policy: Policy, decision: Decision, cases: Cases, frame: pd.DataFrame
) -> dict[str, np.ndarray]:
    """By field of `Money`, what each case adds to it. A blank amount adds nothing."""
    loan = policy.lending.of(frame)
    loss = loan["amount"] * loan.get("loss_share", 1)
    if decision.loss_share is None and decision.cost_fn is not None:
        loss = np.broadcast_to(cases.cost_fn, loss.shape)
    ledger = {"expected_loss": cases.prediction * loss, "observed_loss": cases.y * loss}
    if decision.cost_fp is not None:
        ledger["profit"] = (1 - cases.prediction) * cases.cost_fp - ledger["expected_loss"]
        ledger["observed_profit"] = (1 - cases.y) * cases.cost_fp - ledger["observed_loss"]
    known = ~np.isnan(loan["amount"] + loss)
    ledger = {key: cases.weight * np.where(known, amounts, 0) for key, amounts in ledger.items()}
    return ledger | {"amount": cases.weight * np.nan_to_num(loan["amount"])}


def gains_table(cases: Cases) -> list[Gain]:
    """For each tenth of the cases, from the highest probability down."""
    sweep, shares = Sweep.of(cases), np.arange(1, 11) / 10
    gains = zip(shares, np.interp(shares, sweep.flagged, sweep.recall), strict=True)
    return [Gain(top_share=share, gain=gain, lift=gain / share) for share, gain in gains]


def prediction_bands(prediction: np.ndarray, rows_a_band: int) -> list[np.ndarray]:
    """Row masks for bands of about equal size. Equal predictions share a band."""
    count = int(np.clip(len(prediction) // rows_a_band, 1, _MOST_BANDS))
    edges = np.quantile(prediction, np.arange(1, count) / count)
    places = edges.searchsorted(prediction)
    return [places == place for place in np.unique(places)]


def coverage_table(cases: Cases, interval: Interval) -> RangeCoverage:
    """How often the interval held the outcome: in all, and by band of prediction."""

    def figures(rows: Cases) -> RangeCoverage:
        lower, upper = interval.of(rows.prediction)
        return RangeCoverage(
            start=rows.prediction.min(),
            end=rows.prediction.max(),
            rows=len(rows.y),
            coverage=rows.mean((lower <= rows.y) & (rows.y <= upper)),
            mean_width=rows.mean(upper - lower),
        )

    bands = [figures(cases.take(band)) for band in prediction_bands(cases.prediction, 100)]
    return figures(cases).model_copy(update={"aim": interval.coverage, "by_band": bands})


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
    for count in range(_MOST_BANDS, 0, -1):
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
