"""What the explain stage hands to the report. `Explained` has a field for each of its files."""

from typing import Literal

from pydantic import Field

from scoreline.analysis.explain.read_off import (
    ClassName,
    Coefficients,
    LookupTables,
    Named,
    Sampled,
    TreeRules,
)
from scoreline.core.typed_result import Figure, Result

Direction = Literal["rising", "falling", "mixed", "flat"]


class Axis(Named):
    type: str
    levels: list[str]


class Loss(Result):
    """How much a shuffle worsens the metric: over the repeats, and with a 95% interval."""

    mean: Figure
    spread: Figure
    low: Figure
    high: Figure
    matters: bool


class InputLoss(Loss, Named):
    pass


class GroupLoss(Loss):
    inputs: list[str]
    labels: list[str]
    label: str


class ImpurityShare(Named):
    share: Figure


class Importance(Sampled):
    model: str
    is_champion: bool
    metric: str
    metric_label: str
    baseline: Figure
    repeats: int
    not_measured: int
    inputs: list[InputLoss]
    groups: list[GroupLoss]
    impurity: dict[str, list[ImpurityShare]]


class OtherValue(Result):
    """A blank or a special code, which has no place on the curve."""

    shown: str
    y: Figure
    share: Figure


class EffectCurve(Axis):
    class_name: ClassName
    direction: Direction
    x: list[float]
    shown: list[str]
    y: list[Figure]
    share: list[Figure]
    highest: str
    lowest: str
    others: list[OtherValue]
    by_class: dict[str, list[Figure]]
    matters: bool


class Effects(Sampled):
    model: str
    curves: list[EffectCurve]


class Contribution(Named):
    shown: str
    contribution: Figure


class Case(Result):
    key: str
    title: str
    outcome: str | float
    prediction: Figure
    class_name: ClassName
    base: Figure
    base_prediction: Figure
    score: Figure
    steps: list[Contribution]
    rest: Figure
    rest_count: int
    reasons: list[str]


class SingleCases(Result):
    model: str
    scale: str
    waterfalls: list[Case]
    worst: list[Case]


class CasePlace(Result):
    test_row: int
    row: int


class Pair(Result):
    first: str
    second: str
    first_label: str
    second_label: str
    value: float
    measure: str


class Correlations(Sampled):
    limit: float
    count: int
    pairs: list[Pair]


class CountPoint(Result):
    """The metric with so many inputs, and what it loses against the best count."""

    inputs: int
    value: Figure
    low: Figure
    high: Figure
    loss: Figure
    loss_low: Figure
    loss_high: Figure
    measurably_worse: bool


class FewestInputs(Result):
    count: int
    inputs: list[str]
    labels: list[str]


class InputCount(Sampled):
    metric: str
    metric_label: str
    folds: int
    of_inputs: int
    points: list[CountPoint]
    smallest: FewestInputs | None


class FittedLine(Result):
    model: str
    class_name: ClassName
    y: list[Figure]


class Dots(Result):
    x: list[float]
    y: list[float]
    classes: list[int] = Field([], alias="class")


class Shape(Sampled):
    classes: list[str]
    x_axis: Axis
    x: list[float]
    points: Dots


class FittedCurves(Shape):
    models: list[FittedLine]


class Regions(Shape):
    model: str
    y_axis: Axis
    y: list[float]
    chosen: list[list[int]]
    probability: list[list[Figure]]


class Shapes(Result):
    curves: list[FittedCurves]
    regions: list[Regions]


class TextTerm(Named):
    class_name: ClassName
    term: str
    # What it adds to the word score of a text that holds it, in standard deviations of that score.
    pull: float
    # Of the training rows, those that hold it.
    share: float


class TextTerms(Result):
    terms: list[TextTerm]


class Explained(Result):
    importance: Importance
    effects: Effects
    cases: SingleCases
    records: dict[str, CasePlace]
    correlations: Correlations
    input_count: InputCount
    shapes: Shapes
    words: TextTerms
    # By candidate.
    coefficients: dict[str, Coefficients]
    trees: dict[str, TreeRules]
    lookup_tables: LookupTables
