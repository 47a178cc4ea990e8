"""What a policy does to some cases: its figures, the strategy table, and each rule's part."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field

from scoreline.core.typed_result import Figure, Result
from scoreline.decision.cutoffs import Sweep
from scoreline.model.policy import Policy, Rule, above, cut_at
from scoreline.statistics.estimates import share_estimate
from scoreline.statistics.metrics import Cases, measure, ratio, row_costs

# What a policy does to some cases: metrics/decision.json, and the same of the test rows.


class DecisionEffect(Result):
    """What some decisions did. The approved are those not flagged, and costs are per case."""

    threshold: float | None = None
    flagged: Figure
    approval_rate: Figure
    event_rate_approved: Figure
    precision: Figure
    recall: Figure
    cost: Figure
    saving_against_approving_all: Figure
    saving_against_half: Figure
    flagged_below_points: int | None = None


class Grade(Result):
    grade: str
    up_to: float
    rows: int
    share: Figure
    probability: Figure
    event_rate: Figure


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


class Gain(Result):
    """The share of events among the top cases by score, and its multiple of chance."""

    top_share: float
    gain: Figure
    lift: Figure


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
    gains: list[Gain]


class LikeliestFigures(DecisionFigures):
    rule: str


class RangeFigures(DecisionFigures):
    interval: RangeCoverage


# What a cut-off does for the business: the strategy table, gains and lift.

# Cut-offs that a manager would name, closer together where rare events need them.
_RARE = [digit / 10**places for places in (4, 3, 2) for digit in (1, 2, 5)]
_ROUND = {*_RARE, *(round(1 - one, 4) for one in _RARE), *(k / 20 for k in range(2, 11))}
_ROUND |= {0.6, 0.7, 0.8, 0.9}
# With fewer lines than this the probabilities lie close together, and each whole percent is tried.
_FEWEST_LINES = 6


def outcome_of(cases: Cases, threshold: float | None = None) -> DecisionEffect:
    """What the cases' own decisions did, or what a cut-off at `threshold` would do."""
    if threshold is not None:
        cases = cut_at(cases, threshold)
    (passed, false_alarms), (missed, caught) = cases.confusion
    cost, nobody = measure("cost", cases), np.zeros(len(cases.y), dtype=bool)
    at_half = cut_at(cases, 0.5)
    return DecisionEffect(
        threshold=threshold,
        flagged=ratio(caught + false_alarms, cases.confusion.sum()),
        approval_rate=ratio(passed + missed, cases.confusion.sum()),
        event_rate_approved=ratio(missed, passed + missed),
        precision=measure("precision", cases),
        recall=measure("recall", cases),
        cost=cost,
        saving_against_approving_all=measure("cost", replace(cases, flagged=nobody)) - cost,
        saving_against_half=measure("cost", at_half) - cost,
    )


def strategy_table(cases: Cases) -> list[DecisionEffect]:
    """Round cut-offs, from the most lenient to the strictest."""
    cut_offs = _telling(cases, _ROUND)
    if len(cut_offs) < _FEWEST_LINES:
        cut_offs = sorted({*cut_offs, *_telling(cases, {k / 100 for k in range(1, 100)})})
    return [outcome_of(cases, threshold) for threshold in reversed(cut_offs)]


def _telling(cases: Cases, cut_offs: set[float]) -> list[float]:
    """In rising order, those that part the cases, each in a way of its own."""
    scores = cases.prediction if cases.ruled is None else cases.prediction[cases.ruled < 0]
    by_count = {int(above(scores, cut).sum()): cut for cut in sorted(cut_offs)}
    return [cut for flagged, cut in by_count.items() if 0 < flagged < len(scores)]


def gains_table(cases: Cases) -> list[Gain]:
    sweep, shares = Sweep.of(cases), np.arange(1, 11) / 10
    gains = np.interp(shares, sweep.flagged, sweep.recall)
    return [
        Gain(top_share=share, gain=gain, lift=gain / share)
        for share, gain in zip(shares, gains, strict=True)
    ]


# What each rule and each band does to some cases.


def step_tables(
    policy: Policy, cases: Cases, frame: pd.DataFrame
) -> tuple[list[PolicyStep], list[PolicyStep]]:
    """The rules' and the bands'. Each decided case is in one row, so shares and costs add up."""
    if not policy.actions:
        return [], []
    fired = policy.knock_outs.fired(frame, len(frame))
    by_score = policy.band_of(cases.prediction, frame)
    score_flags = np.array([policy.actions[name] for name in policy.ladder])[by_score]
    rules = []
    for place, rule in enumerate(policy.knock_outs.rules):
        rules.append(step := _step(rule.name, rule.action, cases, fired == place))
        own = cases.take(fired == place)
        step.overrules_score = own.mean(own.chosen != score_flags[fired == place])
    bands = [
        _step(name, name, cases, (fired < 0) & (by_score == place))
        for place, name in enumerate(policy.ladder)
    ]
    return rules, bands


def _step(name: str, action: str, cases: Cases, rows: np.ndarray) -> PolicyStep:
    own = cases.take(rows)
    events = share_estimate(own, own.y == 1)
    return PolicyStep(
        name=name,
        action=action,
        rows=len(own.y),
        share=cases.mean(rows),
        probability=own.mean(own.prediction),
        event_rate=events.value,
        event_rate_low=events.low,
        event_rate_high=events.high,
        cost=ratio(np.sum(own.weight * row_costs(own)), cases.weight.sum()),
    )
