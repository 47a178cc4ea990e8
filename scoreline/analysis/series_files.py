"""The columns of each CSV under plots/evaluate, less the `model` that names a curve."""

from typing import ClassVar

from pydantic import Field

from scoreline.core.typed_result import Figure, Result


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
