"""The study's `features`: SQL on one row, checked once and replayed on any table."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns
from scoreline.core.names import match_column, snake_case
from scoreline.core.stored import Stored
from scoreline.features.sql.engine import Runner
from scoreline.features.sql.program import ColumnType, Output, Program, typed, with_columns

if TYPE_CHECKING:
    from scoreline.features.sql.values import Scope

Setting = TypeVar("Setting")


class Feature(Output):
    name: str
    sql: str  # as the user wrote it, for people to read; only the steps are ever run


class Features(Stored):
    features: tuple[Feature, ...] = ()
    program: Program = Program()
    special: dict[str, list[float]] = Field(default_factory=dict)
    # The file's names, where snake_case does not find them.
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _results_match(self) -> Self:
        types = self.program.types()
        for feature in self.features:
            feature.check(types)
        return self

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def columns(self) -> list[str]:
        """The raw or history columns that they read."""
        return sorted(self.sources(self.names))

    def emptied(self) -> "Features":
        """No features yet, but columns are named and their codes read as in these."""
        return Features(special=self.special, headers=self.headers)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A new frame with the features added, or in the place of the columns they replace."""
        return with_columns(frame, self.computed(frame, len(frame)))

    def computed(self, columns: Columns, rows: int) -> dict[str, Any]:
        """Each feature by name, as a typed array of shape (rows,)."""
        found = self._runner(columns, rows) if self.features else {}
        return {one.name: typed(found[one.step], one) for one in self.features}

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.program, [one.step for one in self.features])

    def sources(self, names: Iterable[str]) -> set[str]:
        """The raw or history columns behind these. One that is no feature is its own source."""
        wanted, steps = set(names), {one.name: one.step for one in self.features}
        read = self.program.columns(steps[name] for name in wanted & steps.keys())
        return read.keys() | (wanted - steps.keys())

    def only(self, names: Iterable[str]) -> "Features":
        """Just what computes these final columns. Other features are no longer added."""
        wanted = set(names)
        return self._with([one for one in self.features if one.name in wanted], self.program)

    def adding(self, name: str, sql: str, frame: pd.DataFrame, where: str) -> "Features":
        """With one more number, computed after the others. `frame` is already featurized."""
        scope = self._scope(frame)
        feature = _define(scope, name, sql, where, "number")
        others = [one for one in self.features if one.name != name]
        return self._with([*others, feature], scope.build.program())

    def _with(self, features: Sequence[Feature], program: Program) -> "Features":
        program, places = program.pruned(feature.step for feature in features)
        moved = tuple(one.model_copy(update={"step": places[one.step]}) for one in features)
        return Features(features=moved, program=program, special=self.special, headers=self.headers)

    def _scope(self, frame: pd.DataFrame) -> "Scope":
        from scoreline.features.sql.values import Builder, Scope

        scope = Scope(Builder(self.program), frame, self.special, self.headers)
        for feature in self.features:
            scope.recall(feature.name, feature)
        return scope


def compile_features(
    expressions: Mapping[str, str],
    frame: pd.DataFrame,
    *,
    target: str | None = None,
    types: Mapping[str, str] | None = None,
    special: Mapping[str, list[float]] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Features:
    """Check and type `expressions` against the typed table.

    `target` is the column that they may not see, `types` and `special` are as in params, and
    `headers` gives each column's name by its header in the file.

    >>> loans = pd.DataFrame({"debt": [30.0, 5.0], "income": [60.0, 0.0]})
    >>> compile_features({"burden": "debt / income"}, loans).apply(loans).burden.tolist()
    [0.5, nan]
    """
    names = new_names(expressions, target, "features")
    columns, headers = [*frame.columns, *names], headers or {}
    start = Features(
        special=by_column(special or {}, columns, headers),
        headers={header: name for header, name in headers.items() if snake_case(header) != name},
    )
    if not expressions:
        return start
    scope = start._scope(frame)
    scope.target = target
    wanted = by_column(types or {}, columns, headers)
    features = []
    for name, (written, sql) in zip(names, expressions.items(), strict=True):
        kind: ColumnType | None = "category" if wanted.get(name) == "category" else None
        features.append(_define(scope, name, sql, f"features.{written}", kind))
    return start._with(features, scope.build.program())


def evaluate(sql: str, frame: pd.DataFrame, where: str) -> np.ndarray:
    """One expression on a featurized frame, as float64: true is 1, false 0 and missing NaN."""
    return Features().adding("_value", sql, frame, where).computed(frame, len(frame))["_value"]


def by_column(
    settings: Mapping[str, Setting], columns: Sequence[str], headers: Mapping[str, str]
) -> dict[str, Setting]:
    """Settings under the names of the columns they are for. Others are for other stages."""
    found = {written: match_column(written, columns, headers.items()) for written in settings}
    return {name: settings[written] for written, name in found.items() if name is not None}


def new_names(
    written_names: Iterable[str], target: str | None, section: str, taken: Iterable[str] = ()
) -> list[str]:
    """The snake_case names of the columns that a section of params adds."""
    faults = dict.fromkeys(taken, "is already a column")
    faults |= {target or "": "is the target's", "": "has no letter or digit"}
    names = []
    for written in written_names:
        name = snake_case(written)
        if name in faults:
            raise UserError(
                f'params.yaml: {section}: the name "{written}" {faults[name]}. Rename it.'
            )
        faults[name] = "is used twice"
        names.append(name)
    return names


def _define(scope: "Scope", name: str, sql: str, where: str, wanted: ColumnType | None) -> Feature:
    from scoreline.features.sql.translate import Translator, finished, parse, refusing

    with refusing(where):
        value, result = finished(scope.build, Translator(scope, where)(parse(sql)), wanted)
    scope.defined[name] = value
    return Feature(name=name, sql=sql, **result)
