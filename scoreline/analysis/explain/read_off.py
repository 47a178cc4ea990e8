"""What is read straight off a model's stored form: coefficients, rules and look-up tables."""

from typing import Annotated

from pydantic import ConfigDict, Field

from scoreline.core.typed_result import Figure, Result
from scoreline.training.details import Dropped

# The class that a figure is of. Only a multiclass task has several.
ClassName = Annotated[str | None, Field(alias="class")]


class Named(Result):
    input: str
    label: str


class Sampled(Result):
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


class Intercept(Result):
    class_name: ClassName
    coefficient: Figure
    low: Figure
    high: Figure


class Coefficients(Sampled):
    ratio_name: str | None
    base_class: str | None
    method: str
    terms: list[Coefficient]
    intercepts: list[Intercept]
    flips: list[Coefficient]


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
    id: int
    parent: int | None
    depth: int
    condition: str | None
    split: str | None
    leaf: bool
    # Whether it has children that are not listed.
    cut: bool
    rows: int
    share: Figure
    prediction: Figure
    class_name: ClassName


class TreeRules(Result):
    rows: int
    leaves: int
    depth: int
    rules: list[TreeRule]
    nodes: list[TreeNode]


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
