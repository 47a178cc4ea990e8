"""Every key of params.yaml, with its type and default. docs/reference.md gives the meanings."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictStr, model_validator

from scoreline.core.addresses import shown
from scoreline.core.names import TimeZone

# The three tasks by name, which both params and a model file speak of.
TaskName = Literal["binary", "multiclass", "regression"]
DEFAULT_METRIC = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Listed = BeforeValidator(_as_list)
Mapped = BeforeValidator(lambda value: {} if value is None else value)
Label = bool | int | float | str
Names = Annotated[list[str], Listed]
Labels = Annotated[list[Label], Listed]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=1)]
Cost = Annotated[float, Field(gt=0, allow_inf_nan=False)] | StrictStr
Wording = Annotated[str, Field(pattern=r"\S")]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class Source(Section):
    path: Annotated[str, BeforeValidator(lambda path: "" if path is None else path)] = ""
    env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    query: str | None = None
    table: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    timezone: TimeZone = None
    header: bool | Count | None = None
    names: Names = []
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.path and self.env:
            raise ValueError("set only one of path and env")
        if self.query and self.table:
            raise ValueError("set only one of query and table")
        return self

    @property
    def label(self) -> str:
        """What messages and results call this source. It never holds a secret."""
        place = f"${self.env}" if self.env else shown(self.path)
        return f"{self.table} in {place}" if self.table else place


class Related(Source):
    """Without `path` or `env`, it lies in the same database as the study's source."""

    # The case's column: this table's.
    key: Annotated[dict[str, str], Field(min_length=1)]
    time: str | None = None
    precision: str | None = None
    order: str | None = None
    delay: str | None = None


Inference = Literal["fuzzy", "reweight"]


class Rejected(Section):
    where: str
    infer: Inference = "fuzzy"


class Target(Section):
    column: str
    task: TaskName = "binary"
    positive: Labels = []
    negative: Labels = []
    population_rate: Share | None = None
    derive: str | None = None
    within: str | None = None
    same_day: bool | None = None
    rejected: Rejected | None = None
    exposure: str | None = None
    duration: str | None = None
    exit: Labels = []
    horizons: Annotated[list[Annotated[float, Field(gt=0, allow_inf_nan=False)]], Listed] = []
    unit: Literal["days", "weeks", "months", "quarters", "years"] | None = None

    @model_validator(mode="after")
    def _sound_lifetime(self) -> Self:
        if self.duration is None:
            for key in filter(self.__getattribute__, ("exit", "horizons", "unit")):
                raise ValueError(f"{key} needs duration, the column of each case's time watched")
        elif self.task != "binary":
            raise ValueError("duration is for a binary task only")
        elif self.population_rate or self.rejected:
            raise ValueError("duration cannot be used with population_rate or rejected")
        if self.horizons != sorted(set(self.horizons)):
            raise ValueError("horizons must rise, as in [12, 24, 36]")
        return self


class BlankReason(Section):
    code: Wording
    text: Wording


class ColumnReason(Section):
    code: Wording
    text: Wording | None = None
    blank: Wording | BlankReason | None = None


class Columns(Section):
    id: Names = []
    time: str | None = None
    exclude: Names = []
    protected: Names = []
    segments: Names = []
    benchmark: Names = []
    allow: Names = []
    weight: str | None = None
    types: Annotated[dict[str, str], Mapped] = {}
    special: Annotated[dict[str, Annotated[list[float], Listed]], Mapped] = {}
    order: Annotated[dict[str, Annotated[Labels, Field(min_length=2)]], Mapped] = {}
    monotone: Annotated[dict[str, Literal["increasing", "decreasing"]], Mapped] = {}
    labels: Annotated[dict[str, str], Mapped] = {}
    reasons: Annotated[dict[str, ColumnReason], Mapped] = {}


class Clean(Section):
    rename: Annotated[dict[str, str], Mapped] = {}
    missing: Names = []
    unreadable: Annotated[dict[str, Literal["missing"]], Mapped] = {}


class Split(Section):
    where: str | None = None
    method: Literal["stratified", "random", "time", "group", "column"] = "stratified"
    column: str | None = None
    test_size: Share | Count = 0.2
    test_from: str | None = None
    gap: Annotated[int, Field(ge=0)] = 0
    folds: Annotated[int, Field(ge=2, le=100)] = 5


Scale = Literal["none", "standard", "minmax", "rank", "robust", "ramps"]
Loss = Literal["squared_error", "poisson", "tweedie", "gamma"]
Impute = Literal["median", "mean", "zero", "none"]


class Entry(Section):
    """One model. Where an option is None, the kind's own default holds."""

    kind: str
    params: Annotated[dict[str, Any], Mapped] = {}
    columns: Names = []
    scale: Scale | None = None
    impute: Impute | None = None
    drop_first: bool | None = None
    base: Annotated[dict[str, Label], Mapped] = {}
    bags: Annotated[int, Field(ge=1, le=500)] = 1
    seeds: Annotated[int, Field(ge=1, le=50)] = 1
    one_vs_rest: bool = False
    log_target: bool | None = None
    loss: Loss | None = None
    follow_trend: bool | None = None

    @property
    def listing_params(self) -> dict[str, Any]:
        """The params that are lists or mappings. Only those can name columns."""
        return {key: value for key, value in self.params.items() if isinstance(value, list | dict)}


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 where log is true")
        if isinstance(self.high - self.low, int) and self.high - self.low == 1:
            raise ValueError(
                "whole-number ends draw whole numbers. For fractions write 0.0 and 1.0"
            )
        return self


Space = dict[str, Annotated[list[Any], Field(min_length=1)] | Range]


class Search(Entry):
    search: Literal["grid", "random", "tpe"] = "grid"
    space: Annotated[list[Space], Listed, Field(min_length=1)]
    trials: Count = 20
    metric: str | None = None
    exhaustive: bool = False


class Require(Section):
    adverse_impact: Share | None = None


class Select(Section):
    metric: str | None = None
    prefer: Literal["accuracy", "simplicity"] = "accuracy"
    champion: str | None = None
    refit: bool = False
    require: Annotated[Require, Mapped] = Require()


Sense = Literal["favourable", "adverse"]
# A referred case is not approved, and needs its reasons if the underwriter then declines it.
USUAL_ACTIONS: dict[str, Sense] = {
    "approve": "favourable",
    "refer": "adverse",
    "decline": "adverse",
}


def are_points(bands: Mapping[str, float]) -> bool:
    return max(bands.values(), default=0) > 1


def _check_edges(bands: Mapping[str, float]) -> None:
    edges = list(bands.values())
    if are_points(bands):
        sound = edges[-1] == 0 and all(a > b and a % 1 == 0 for a, b in pairwise(edges))
    else:
        sound = edges[-1] == 1 and all(0 < a < b for a, b in pairwise(edges))
    if not sound or len(edges) < 2:
        raise ValueError(
            "bands must give each band's highest probability, rising to 1, as in {approve: 0.15, "
            "refer: 0.25, decline: 1}; or its lowest whole points, falling to 0, as in "
            "{approve: 600, refer: 560, decline: 0}"
        )


def flags_by_action(
    ladder: list[str], adverse: bool, stated: Mapping[str, Sense]
) -> dict[str, bool]:
    """Whether each known action counts as flagged. `ladder` holds the actions that a score can
    take, from the lowest probability up. Of those in other words, only the best is favourable."""
    best = ladder[0 if adverse else -1]
    by_place = {name: "favourable" if name == best else "adverse" for name in ladder}
    senses = {**by_place, **USUAL_ACTIONS, **stated}
    flags = {name: (sense == "adverse") == adverse for name, sense in senses.items()}
    steps = [flags[name] for name in ladder]
    if steps != sorted(steps) or steps[0] == steps[-1]:
        order = "favourable to adverse" if adverse else "adverse to favourable"
        found = ", ".join(f"{name} ({senses[name]})" for name in ladder)
        raise ValueError(
            f"with adverse: {str(adverse).lower()}, a rising probability must lead from {order}, "
            f"but it leads through {found}. Change bands, action or adverse, or say under actions "
            "which is favourable and which adverse"
        )
    return flags


class Aim(Section):
    flagged: Share | None = None
    precision: Share | None = None
    recall: Share | None = None
    points: int | None = None


class DecisionRule(Section):
    when: str
    action: Wording
    code: Wording | None = None
    reason: Wording | None = None


class Decision(Section):
    rules: Annotated[dict[Wording, DecisionRule], Mapped] = {}
    bands: Annotated[dict[Wording, Annotated[float, Field(allow_inf_nan=False)]], Mapped] = {}
    actions: Annotated[dict[str, Sense], Mapped] = {}
    cost_fn: Cost | None = None
    cost_fp: Cost | None = None
    amount: Cost | None = None
    loss_share: Annotated[float, Field(ge=0, le=1)] | StrictStr | None = None
    term: Cost | None = None
    rate: Annotated[float, Field(ge=0, le=1)] | StrictStr | None = None
    threshold: Share | None = None
    aim: Annotated[Aim, Mapped] = Aim()
    action: str = "flag"
    adverse: bool = True
    grades: Annotated[int, Field(ge=2, le=26)] | dict[str, Annotated[float, Field(gt=0, le=1)]] = 7
    coverage: Share = 0.9

    @property
    def has_costs(self) -> bool:
        return self.cost_fn is not None or self.cost_fp is not None

    @property
    def ladder(self) -> list[str]:
        """The actions that a score can take, from the lowest probability up."""
        return list(self.bands) or ["approve" if self.adverse else "decline", self.action]

    @property
    def flags(self) -> dict[str, bool]:
        """Whether each known action counts as flagged. Empty without rules or bands."""
        is_used = self.rules or self.bands
        return flags_by_action(self.ladder, self.adverse, self.actions) if is_used else {}

    @property
    def flag_words(self) -> str:
        """What happens to a flagged case."""
        used = dict.fromkeys([*self.ladder, *(rule.action for rule in self.rules.values())])
        return " or ".join(name for name in used if self.flags.get(name)) or self.action

    @model_validator(mode="after")
    def _sound_actions(self) -> Self:
        if self.bands:
            _check_edges(self.bands)
        known = self.flags
        for name, rule in self.rules.items():
            if rule.action not in known:
                raise ValueError(
                    f'the action "{rule.action}" of the rule {name} is none of {", ".join(known)}. '
                    "Correct it, or say under actions whether it is favourable or adverse"
                )
        return self

    @model_validator(mode="after")
    def _share_of_an_amount(self) -> Self:
        if self.loss_share is not None and self.amount is None:
            raise ValueError("loss_share is a share of the amount, so set amount too")
        if self.term is not None and self.loss_share is None:
            raise ValueError("term is for the lifetime loss, so set amount and loss_share too")
        if self.rate is not None and self.term is None:
            raise ValueError("rate pays the amount down over the term, so set term too")
        return self

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = [f"aim.{key}" for key, value in self.aim if value is not None]
        rules += ["threshold"] * (self.threshold is not None) + ["bands"] * bool(self.bands)
        if len(rules) > 1:
            raise ValueError(f"set only one of {' and '.join(rules)}")
        bounds = list(self.grades.values()) if isinstance(self.grades, dict) else [1]
        if bounds != sorted(set(bounds)) or bounds[-1:] != [1]:
            raise ValueError("grades must give each grade's highest probability, rising to 1")
        return self


class Evaluate(Section):
    precision: Share = 0.5


class Explain(Section):
    model: str | None = None
    repeats: Annotated[int, Field(ge=2, le=100)] = 5
    rows: Annotated[int, Field(ge=50)] = 2000


class Validate(Section):
    adverse_impact: Share = 0.8
    smallest_group: Count = 50


class Report(Section):
    title: str | None = None
    facets: Annotated[list[str], Listed, Field(max_length=2)] = []
    records: bool = False
    notes: Wording | None = None
    # A noun, or a noun and its plural.
    case: Annotated[list[Wording], Listed, Field(max_length=2)] = []
    event: Annotated[list[Wording], Listed, Field(max_length=2)] = []
    currency: Wording | None = None


class Params(Section):
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    source: Source
    target: Target
    related: Annotated[dict[str, Related], Mapped] = {}
    columns: Columns
    clean: Clean
    history: Annotated[dict[str, str], Mapped]
    features: Annotated[dict[str, str], Mapped]
    split: Split
    models: dict[str, Entry]
    tune: dict[str, Search]
    select: Select
    decision: Decision
    evaluate: Evaluate = Evaluate()
    explain: Explain = Explain()
    # `validate` is a method of every pydantic model, so the section has another name in code.
    validation: Validate = Field(Validate(), alias="validate")
    report: Report = Report()

    @model_validator(mode="after")
    def _term_of_a_lifetime(self) -> Self:
        if self.decision.term is not None and self.target.duration is None:
            raise ValueError("decision.term is for the lifetime loss, which needs target.duration")
        return self

    @property
    def related_sources(self) -> dict[str, Related]:
        """The related tables by name, each with its address and its time zone."""
        main = {"path": self.source.path, "env": self.source.env}
        return {
            name: one.model_copy(
                update=({} if one.path or one.env else main)
                | {"timezone": one.timezone or self.source.timezone}
            )
            for name, one in self.related.items()
        }

    @property
    def sources(self) -> dict[str, Source]:
        """Every table, by its key in params.yaml."""
        related = {f"related.{name}": one for name, one in self.related_sources.items()}
        return {"source": self.source} | related

    @property
    def candidates(self) -> dict[str, Entry]:
        """Models and searches by name, in the order written."""
        return {**self.models, **self.tune}
