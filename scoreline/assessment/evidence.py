"""What `validate` writes beside its checks: the figures behind them, and the account of a refit.

A check's `parts` name the rows here: an input by `name`, a grade by `grade`, and a group or a
period by `label`.
"""

from scoreline.assessment.assessment import Stability
from scoreline.assessment.calibration import Calibration
from scoreline.assessment.fairness import Fairness
from scoreline.assessment.lifetime import Lifetimes
from scoreline.assessment.parts import PeriodEvidence
from scoreline.assessment.rivals import Benchmarks, Leaderboard
from scoreline.core.stored import Figure, Result
from scoreline.statistics.intervals import Estimate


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
    impact_ratio: Estimate | None = None
