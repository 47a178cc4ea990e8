"""What is known of a trained candidate besides its model: its details.json."""

from typing import Any

from pydantic import ConfigDict

from scoreline.core.typed_result import Figure, Result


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


class Existing(Result):
    """The model file that a candidate came from."""

    file: str
    hash: str
    # Of its members.
    kinds: list[str]
    recalibrated: bool
    period: str | None
    # The held-out and test rows, and how many of them lie in that period. None: unknown.
    measured: int
    overlap: int | None
    same_source: bool

    @property
    def may_be_flattered(self) -> bool:
        return self.overlap != 0

    def sentence(self) -> str:
        how = "recalibrated" if self.recalibrated else "as it is"
        start, named = f"{self.file} ({self.hash}), {how}.", "It can win only if it is named."
        if self.overlap == 0:
            return f"{start} No row that measures it lies in its training period, {self.period}."
        if self.overlap is not None:
            return (
                f"{start} Of the {self.measured:,} rows that measure it, {self.overlap:,} overlap "
                f"its training period, {self.period}, so its figures are flattered. {named}"
            )
        if self.same_source:
            return (
                f"{start} It was trained on this very table, so its figures are flattered. {named}"
            )
        return (
            f"{start} Whether these rows overlap its training period is unknown, so its figures "
            f"may be flattered. {named}"
        )


class Details(FitDetails):
    kind: str
    inputs: list[str]
    honours_monotone: bool
    has_points: bool
    log_target: bool
    # Whether it learned how the outcome drifts, and predicts as of the latest training rows.
    follows_trend: bool = False
    # The deviance that it was fitted by, if any.
    loss: str | None = None
    search: Tuning | None = None
    existing: Existing | None = None
    # Where `select.require` trained a candidate again without some inputs: that one's name.
    origin: str | None = None
    # Why it can be neither the champion nor in the blend.
    barred: str | None = None
