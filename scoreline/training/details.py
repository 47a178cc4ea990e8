"""What is known of a trained candidate besides its model: its details.json."""

from typing import Any

from pydantic import ConfigDict

from scoreline.core.results import Figure, Result


class _Annotated(Result):
    """A kind may add any key for people to read. What code reads is a field."""

    model_config = ConfigDict(extra="allow")


class LearningCurve(_Annotated):
    loss: list[Figure]
    holdout_loss: list[Figure] | None = None
    best_epoch: int | None = None


class CardInput(_Annotated):
    coefficient: Figure
    standard_error: Figure
    variance_inflation: Figure
    # By bin: why the evidence did not decide its points, or nothing.
    notes: list[str]


class Dropped(_Annotated):
    """An input that a scorecard left out. `other` is the one that it repeats."""

    input: str
    cause: str
    reason: str
    other: str | None


class FitDetails(_Annotated):
    degree: int | None = None
    layers: list[int] | None = None
    weight_count: int | None = None
    learning_curve: LearningCurve | None = None
    impurity_importance: dict[str, Figure] = {}
    card: dict[str, CardInput] | None = None
    dropped: list[Dropped] | None = None
    # A model of each class against the rest has all its details here.
    by_class: dict[str, "FitDetails"] = {}

    @property
    def fits(self) -> list[tuple[str | None, "FitDetails"]]:
        """Each fit with its class, if it is of one class."""
        return [*self.by_class.items()] or [(None, self)]


class Trial(Result):
    params: dict[str, Any]
    cut_short: bool
    # By metric, over the folds.
    mean: dict[str, Figure] = {}
    std: dict[str, Figure] = {}


class Tuning(Result):
    method: str
    metric: str
    winner: dict[str, Any]
    trials: list[Trial]


class Details(FitDetails):
    kind: str
    inputs: list[str]
    honours_monotone: bool
    has_points: bool
    log_target: bool
    # The deviance that it was fitted by, if any.
    loss: str | None = None
    search: Tuning | None = None
