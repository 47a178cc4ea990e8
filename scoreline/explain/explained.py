"""What the explain stage hands to the report. `Explained` has a field for each of its files."""

from operator import attrgetter
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from scoreline.core.stored import Figure, Result
from scoreline.training.candidates import Dropped

# The class that a figure is of. Only a multiclass task has several.
ClassName = Annotated[str | None, Field(alias="class")]


class Named(Result):
    input: str
    label: str


class SampleSize(Result):
    rows: int
    of_rows: int


class Coefficient(Named):
    term: str
    class_name: ClassName
    type: str
    base: str | None
    sd: float | None
    unit: str | None
    coefficient: Figure
    low: Figure
    high: Figure
    p_value: Figure
    note: str | None
    ratio: Figure
    ratio_low: Figure
    ratio_high: Figure
    per_unit_ratio: Figure
    per_unit_ratio_low: Figure
    per_unit_ratio_high: Figure
    per_unit: Figure
    per_unit_low: Figure
    per_unit_high: Figure
    # The coefficient with no other input in the fit, and whether its sign is the other.
    alone: Figure
    flipped: bool


class Coefficients(SampleSize):
    ratio_name: str | None
    base_class: str | None
    method: str
    terms: list[Coefficient]
    # One for each class that has terms.
    intercepts: list[Figure]

    @property
    def flips(self) -> list[Coefficient]:
        return [term for term in self.terms if term.flipped]


class TreeRule(Result):
    conditions: list[str]
    rows: int
    share: Figure
    prediction: Figure
    class_name: ClassName
    observed: Figure
    test_rows: int
    test_observed: Figure


class TreeNode(Result):
    condition: str | None
    leaf: bool
    rows: int
    prediction: Figure
    class_name: ClassName
    # Empty for a leaf, and past the first few splits.
    children: list["TreeNode"]


class TreeRules(Result):
    leaves: int
    rules: list[TreeRule]
    root: TreeNode


class LookupRow(Named):
    """A row of a look-up table's CSV. The columns that no code reads pass through."""

    model_config = ConfigDict(extra="allow")

    class_name: ClassName
    # The base row's is 0.
    table: int
    bin: str
    value: float
    train_count: int
    train_rate: Figure | None = None
    train_mean: Figure | None = None


class PointsRow(LookupRow):
    points: int | None = None
    note: str
    woe: Figure
    input_iv: Figure
    train_share: Figure
    test_share: Figure
    test_count: int
    test_rate: Figure | None = None
    test_mean: Figure | None = None


class GlassboxCell(LookupRow):
    title: str
    importance: Figure
    second_bin: str | None


class LeftOut(Dropped):
    class_name: ClassName
    label: str


class CardTerm(Named):
    class_name: ClassName
    coefficient: Figure
    standard_error: Figure
    variance_inflation: Figure
    # From the training rows to the test rows, by the card's bins.
    psi: Figure
    chance_psi: Figure
    # What that move adds to the mean points, or to the mean value of a card without points.
    shift: Figure


class Scorecard(Result):
    points: list[PointsRow]
    # Empty for a bagged card, which has a regression in each bag.
    terms: list[CardTerm]
    dropped: list[LeftOut]


class LookupTables(Result):
    scorecards: dict[str, Scorecard]
    glassboxes: dict[str, list[GlassboxCell]]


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

    @property
    def standing(self) -> tuple[bool, float]:
        """A model also leans on an input that misleads it, so that a shuffle measurably helps."""
        return self.matters, -self.mean if self.high < 0 else self.mean


class InputLoss(Loss, Named):
    pass


class GroupLoss(InputLoss):
    """Of inputs that are shuffled as one. It goes by its first input, and the number of others."""

    inputs: list[str]
    labels: list[str]


class Importance(SampleSize):
    model: str
    metric: str
    not_measured: int
    inputs: list[InputLoss]
    groups: list[GroupLoss]
    # By tree model: each input's share of all splits' gain, the largest first.
    impurity: dict[str, dict[str, Figure]] = {}
    # By related table: the loss where all the inputs made from it are shuffled as one.
    tables: dict[str, Loss] = {}

    @property
    def ranking(self) -> list[InputLoss]:
        """Each input in the one order that every page uses, by the loss that ranks it.

        Inputs that stand in for each other all look weak alone, so a group's first takes its loss.
        """
        leads = {group.input: group for group in self.groups}
        standing = attrgetter("standing")
        best = [max(own, leads.get(own.input, own), key=standing) for own in self.inputs]
        return sorted(best, key=standing, reverse=True)


class EffectCurve(Axis):
    class_name: ClassName
    direction: Direction
    x: list[float]
    shown: list[str]
    y: list[Figure]
    highest: str
    lowest: str
    # The prediction for a blank and for each special code, which have no place on the curve.
    others: dict[str, Figure]
    by_class: dict[str, list[Figure]]
    matters: bool


class Effects(SampleSize):
    model: str
    curves: list[EffectCurve]


class Contribution(Named):
    shown: str
    contribution: Figure
    # Of a text: its weightiest terms, with the part of the contribution that each accounts for.
    words: dict[str, Figure] = {}


class Case(Result):
    key: str
    # Of a typical case.
    title: str
    outcome: str | float
    # 1 or -1 where the true outcome is too extreme to show, and lies above or below this one.
    beyond: int = 0
    prediction: Figure
    class_name: ClassName
    base: Figure
    base_prediction: Figure
    steps: list[Contribution]
    rest: Figure
    rest_count: int
    reasons: list[str]


class SingleCases(Result):
    scale: str
    waterfalls: list[Case]
    worst: list[Case]


class CasePlace(Result):
    test_row: int
    row: int


class FittedLine(Result):
    model: str
    class_name: ClassName
    y: list[Figure]


class Dots(Result):
    x: list[float]
    y: list[float]
    classes: list[int] = Field([], alias="class")


class Shape(SampleSize):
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


class Explained(Result):
    importance: Importance
    effects: Effects
    cases: SingleCases
    records: dict[str, CasePlace]
    shapes: Shapes = Shapes(curves=[], regions=[])
    words: list[TextTerm]
    # By candidate.
    coefficients: dict[str, Coefficients] = {}
    trees: dict[str, TreeRules] = {}
    lookup_tables: LookupTables = LookupTables(scorecards={}, glassboxes={})
