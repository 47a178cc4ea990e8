"""The figures behind the checks, as plots/validate/ and monitor.json hold them.

A check's `parts` name the rows here: an input by `name`, a grade by `grade`, and a group or a
period by `label`.
"""

from typing import Literal, Self

from pydantic import Field

from scoreline.assessment.checks import Status
from scoreline.core.stored import Figure, Result
from scoreline.statistics.intervals import Estimate, Verdict


class Measured(Result):
    """A figure with its 95% interval."""

    value: Figure
    low: Figure
    high: Figure

    @classmethod
    def of(cls, found: Estimate) -> Self:
        return cls(**{name: getattr(found, name) for name in cls.model_fields})


class Gap(Measured):
    """A paired difference between two models. The verdict is on the first."""

    p_value: Figure
    verdict: Verdict


class Level(Result):
    """The mean prediction in some rows, and their mean outcome."""

    rows: int
    predicted: Figure
    observed: Measured


class AgainstChampion(Result):
    cv: Gap
    test: Gap


class Contender(Result):
    name: str
    kind: str
    is_champion: bool
    cv_is_optimistic: bool
    train: Figure
    cv: Measured
    test: Measured
    against_champion: AgainstChampion | None


class Leaderboard(Result):
    metric: str
    # Best first.
    models: list[Contender]
    # The champion on the test rows, by metric.
    headline: dict[str, Measured]


class SwapCell(Result):
    share: Figure
    event_rate: Figure


class ApprovedRates(Result):
    champion: Figure
    benchmark: Figure


class Swap(Result):
    approval_rate: Figure
    both_approve: SwapCell
    swapped_in: SwapCell
    swapped_out: SwapCell
    both_refuse: SwapCell
    event_rate_approved: ApprovedRates


class Benchmark(Result):
    name: str
    label: str
    reading: str
    rows: int
    metric: str
    champion: Measured
    benchmark: Measured
    difference: Gap
    swap: Swap | None


class Benchmarks(Result):
    benchmarks: list[Benchmark]


class ClassLevel(Level):
    name: str = Field(alias="class")


class GradeTest(Level):
    grade: str
    p_too_low: Figure
    status: Status


class Calibration(Level):
    of: Literal["event", "confidence", "number"]
    slope: Measured
    curve: list[Level]
    classes: list[ClassLevel]
    grades: list[GradeTest]


class Move(Result):
    """A share of the rows, in training and now."""

    expected: Figure
    actual: Figure


class BinMove(Move):
    label: str


class DriftFigures(Result):
    """How the score or an input moved since training."""

    name: str
    label: str
    psi: Figure
    chance_psi: Figure
    p_value: Figure
    bins: list[BinMove]
    status: Status

    @property
    def grown(self) -> BinMove:
        """The bin whose share grew most."""
        return max(self.bins, key=lambda one: one.actual - one.expected)


class InputShift(DriftFigures):
    unseen: Move | None
    blank: Move


class Stability(Result):
    score: DriftFigures
    # The least stable first.
    inputs: list[InputShift]
    approval: Move | None


class GroupFigures(Level):
    """A group or a period."""

    label: str
    quality: Measured


class Group(GroupFigures):
    too_small: bool
    # The rest are for binary tasks.
    approval: Measured | None = None
    adverse_impact: Measured | None = None
    false_positive_rate: Measured | None = None
    false_negative_rate: Measured | None = None


class Proxy(Result):
    name: str
    label: str
    strength: Figure


class Audited(Result):
    name: str
    label: str
    role: Literal["protected", "segment"]
    groups: list[Group]
    proxies: list[Proxy]


class Fairness(Result):
    adverse_impact_limit: float
    smallest_group: int
    metric: str
    columns: list[Audited]


class PeriodFigures(GroupFigures):
    test_share: Figure


class OverTime(Result):
    column: str | None
    label: str | None
    unit: str | None
    # The earliest and the latest value of the column, where it holds dates or numbers.
    first: str | None
    last: str | None
    metric: str


class PeriodOutcome(Result):
    label: str
    mean: Figure
    test_share: Figure


class Season(Result):
    """The calendar months of test rows that span less than a year, and the mean outcome in them."""

    first_month: int
    last_month: int
    test: Figure
    # In the training rows: those of the same months, if there are any, and those of the others.
    same_months: Figure
    other_months: Figure


class PeriodEvidence(OverTime):
    # Oldest first.
    periods: list[PeriodFigures]
    # Of every row, the earliest too, which no model scored without having learned from them.
    outcomes: list[PeriodOutcome] = []
    season: Season | None = None


class Miss(Result):
    """A regression's mean absolute error in some test rows: all, or one band of an input."""

    input: str | None = None
    band: str = ""
    rows: int
    error: Figure
    # Of the mean outcome there. Undefined where outcomes can be negative.
    error_share: Figure


class Misses(Result):
    # All the rows, and then each input's worst band, the worst first.
    misses: list[Miss]


class HorizonFigures(Result):
    """The measures are weighted for censoring, and absent where too few cases are that old."""

    horizon: float
    # Such as "12 months".
    label: str
    predicted: Figure
    # The cases whose outcome is known by then.
    rows: int = 0
    observed: Measured | None = None
    roc_auc: Measured | None = None
    brier: Measured | None = None


class GradeCurve(Result):
    grade: str
    ages: list[float]
    predicted: list[Figure]
    # By Aalen-Johansen, for as many of the ages as enough cases reached.
    observed: list[Measured]


class GradeLoss(Result):
    """Totals, each discounted to its case's start. Without a grade, they are of all cases."""

    grade: str | None
    rows: int
    amount: Figure
    lifetime_loss: Figure
    # These two add up to what the lifetime loss has turned out to be, as far as is known.
    seen_loss: Figure
    loss_to_come: Figure


class Lifetimes(Result):
    """Empty, unless the study has a duration."""

    rows: int = 0
    still_open: float = 0
    # The longest time that the model learned from.
    watched: float = 0
    concordance: Measured | None = None
    horizons: list[HorizonFigures] = []
    curves: list[GradeCurve] = []
    losses: list[GradeLoss] = []
    # For a scorecard: by points, the probability at each of the study's horizons.
    by_points: dict[int, list[float]] = {}

    def measures(self) -> dict[str, dict[str, float]]:
        """By a name such as `brier_within_12`: the value and its interval."""
        found = {"concordance": self.concordance} | {
            f"{key}_within_{one.horizon:g}": getattr(one, key)
            for one in self.horizons
            for key in ("observed", "roc_auc", "brier")
        }
        return {name: dict(one) for name, one in found.items() if one}


class Evidence(Result):
    """The folder plots/validate/, which has a file for each field."""

    leaderboard: Leaderboard
    benchmarks: Benchmarks
    calibration: Calibration
    stability: Stability
    fairness: Fairness
    time: PeriodEvidence
    lifetime: Lifetimes
    misses: Misses


class Refit(Result):
    """models/refit/refit.json, on the two model files. Each is named by its short hash."""

    champion: str
    # The SHA-256 of the copy of the source that was fetched, and of each related table.
    source_sha256: str
    related_sha256: dict[str, str] = {}
    final: str | None = None
    # None where the champion came from a model file, and so has nothing to fit again.
    rows: int | None = None
    # The refit's lowest adverse-impact ratio on those rows, where groups are protected.
    impact_ratio: Measured | None = None
