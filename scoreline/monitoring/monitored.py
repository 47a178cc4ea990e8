"""What `monitor` found, as monitor.json holds it."""

from scoreline.analysis.naming import Nouns
from scoreline.analysis.validation.evidence import Calibration, Measured, OverTime, Stability
from scoreline.analysis.validation.verdicts import CheckResult, Counts, Status
from scoreline.core.typed_result import Figure, Result


class QualityNow(Result):
    metric: str
    metric_label: str
    # In cross-validation, on the approved rows if `approved_only`.
    before: float | None
    now: Measured


class WatchedPeriod(Result):
    label: str
    rows: int
    share: Figure
    rows_with_outcome: int
    score_psi: Figure
    approval: float | None
    predicted: Figure
    observed: Measured | None
    quality: Measured | None


class WatchedTime(OverTime):
    # Oldest first.
    periods: list[WatchedPeriod]


class Monitored(Result):
    # The model file's name, the hash that its scored rows carry, and the name of the new file.
    model: str
    model_hash: str
    file: str
    champion: str
    task: str
    target: str
    # What the study calls its rows, its event and its money. The checks' sentences use them.
    nouns: Nouns = Nouns()
    status: Status
    alert: bool
    counts: Counts
    rows: int
    rows_used: int
    # Those that were back-tested, and whether declined cases were left out of them.
    rows_with_outcome: int
    approved_only: bool
    notes: list[str]
    checks: dict[str, CheckResult]
    stability: Stability
    # Both are None where no row has an outcome.
    quality: QualityNow | None
    calibration: Calibration | None
    time: WatchedTime
