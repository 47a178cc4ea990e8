"""What the files of `evaluate` and of the refit hold."""

from typing import Any, ClassVar

from pydantic import ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from scoreline.assessment.evidence import Measured
from scoreline.core.stored import Figure, Result

# What metrics/models.json and metrics/summary.json hold.


class ClassFigures(Result):
    """One class against the rest."""

    rows: int
    roc_auc: Figure
    pr_auc: Figure
    precision: Figure
    recall: Figure
    f1: Figure


class AtCutOff(Result):
    """Counts are of rows; the rates honour weights. Costs by the case have no one threshold."""

    threshold: Figure
    tn: int
    fp: int
    fn: int
    tp: int
    false_positive_rate: Figure
    accuracy: Figure
    precision: Figure
    recall: Figure
    cost: Figure


class RowFigures(Result):
    """A model on some rows. `measured[name]` is any of the task's metrics."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Figure]

    classes: dict[str, ClassFigures] = {}
    recall_at_precision: Figure | None = None
    at_decision: AtCutOff | None = None
    at_half: AtCutOff | None = None
    at_least_cost: AtCutOff | None = None

    def __getitem__(self, metric: str) -> float:
        return self.__pydantic_extra__[metric]

    @model_serializer(mode="wrap")
    def _metrics_first(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return self.__pydantic_extra__ | write(self)


class ByRows(Result):
    train: RowFigures
    cv: RowFigures
    cv_std: dict[str, Figure]
    test: RowFigures


class About(Result):
    kind: str
    # A blend's members.
    weights: dict[str, float] = {}
    layers: list[int] | None = None
    weight_count: int | None = None
    log_target: bool = False
    loss: str | None = None
    winner: dict[str, Any] | None = None
    # The folds that measure a search's winner, alone or in a blend, also chose it.
    cv_is_optimistic: bool = False


class ModelFigures(ByRows, About):
    calibrated: ByRows | None = None


class ChampionFigures(Result):
    """The champion's figures, by metric."""

    champion: str
    cv: dict[str, Figure]
    test: dict[str, Figure]


# What models/refit/refit.json holds.


class Refit(Result):
    """What the report says of the two model files. Each is named by its short hash."""

    champion: str
    # The SHA-256 of the copy of the source that was fetched, and of each related table.
    source_sha256: str
    related_sha256: dict[str, str] = {}
    final: str | None = None
    # None where the champion came from a model file, and so has nothing to fit again.
    rows: int | None = None
    # The refit's lowest adverse-impact ratio on those rows, where groups are protected.
    impact_ratio: Measured | None = None


# The columns of each CSV under plots/evaluate, less the `model` that names a curve.


class SeriesFile(Result):
    file: ClassVar[str]


class Roc(SeriesFile):
    file = "roc"
    false_positive_rate: list[Figure]
    recall: list[Figure]


class PrecisionRecall(SeriesFile):
    file = "precision_recall"
    recall: list[Figure]
    precision: list[Figure]


class CalibrationBands(SeriesFile):
    file = "calibration"
    predicted: list[Figure]
    observed: list[Figure]
    rows: list[int]


class Confusion(SeriesFile):
    file = "confusion"
    actual: list[str]
    predicted: list[str]
    rows: list[int]


class Histogram(SeriesFile):
    start: list[float] = Field(alias="from")
    end: list[float] = Field(alias="to")

    @property
    def edges(self) -> list[float]:
        return [*self.start, self.end[-1]]


class Probabilities(Histogram):
    file = "probabilities"
    others: list[Figure]
    events: list[Figure]


class Thresholds(SeriesFile):
    file = "threshold"
    threshold: list[float]
    precision: list[Figure]
    recall: list[Figure]
    cost: list[Figure]


class WithoutModel(SeriesFile):
    file = "without_model"
    flagged: list[int]
    cost: list[Figure]


class Errors(SeriesFile):
    file = "errors"
    observed: list[Figure]
    predicted: list[Figure]
    error: list[Figure]


class ErrorHistogram(Histogram):
    file = "error_histogram"
    share: list[Figure]


class ErrorQuantiles(SeriesFile):
    file = "error_quantiles"
    normal: list[Figure]
    error: list[Figure]
