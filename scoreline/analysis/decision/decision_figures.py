"""What a policy does to some cases: metrics/decision.json, and the same of the test rows."""

from pydantic import Field

from scoreline.core.typed_result import Figure, Result
from scoreline.model.policy import Rule


class Outcome(Result):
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


class Step(Result):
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
    outcome: Outcome
    rules: list[Step] = []
    bands: list[Step] = []
    grades: list[Grade]
    strategy: list[Outcome]
    gains: list[Gain]


class LikeliestFigures(DecisionFigures):
    rule: str


class RangeFigures(DecisionFigures):
    interval: RangeCoverage
