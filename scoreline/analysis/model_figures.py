"""What metrics/models.json and metrics/summary.json hold."""

from typing import Any

from pydantic import ConfigDict, SerializerFunctionWrapHandler, model_serializer

from scoreline.core.typed_result import Figure, Result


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


class Summary(Result):
    """The champion's figures, by metric."""

    champion: str
    cv: dict[str, Figure]
    test: dict[str, Figure]
