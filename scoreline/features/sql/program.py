"""Expressions as a list of steps: what a model file holds in place of SQL text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.errors import UserError
from scoreline.core.inputs import Columns, array_of
from scoreline.core.names import category_key
from scoreline.core.stored import Stored, require
from scoreline.features.sql.operations import MOST_WILDCARDS, NUMBER, OPERATIONS, TEXT

ColumnType = Literal["number", "category", "date"]
# A date is a number of seconds since 1970, and a category is its `category_key`.
HELD_AS: dict[str, str] = {"number": NUMBER, "category": TEXT, "date": NUMBER}
CONSTANT = "constant"


class Step(Stored):
    """A constant, a column (its type as the operation), or an operation on earlier steps."""

    operation: str
    operands: tuple[int, ...] = ()
    value: float | str | None = None


class Program(Stored):
    """Steps that are checked whenever they are made or read, so only known SQL is ever run."""

    steps: tuple[Step, ...] = ()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        self.types()
        for pattern in (self.steps[s.operands[1]] for s in self.steps if s.operation == "like"):
            is_simple = str(pattern.value).count("%") <= MOST_WILDCARDS
            require(pattern.operation == CONSTANT and is_simple, "a pattern could take too long")
        return self

    def types(self) -> list[str]:
        types: list[str] = []
        for step in self.steps:
            types.append(result_type(step, types))
        return types

    def needed(self, results: Iterable[int]) -> list[int]:
        """The steps that lead to `results`, in order."""
        wanted = set(results)
        for at in reversed(range(len(self.steps))):
            if at in wanted:
                wanted.update(self.steps[at].operands)
        return sorted(wanted)

    def columns(self, results: Iterable[int]) -> dict[str, str]:
        """The type of each column that `results` are made from, by its name."""
        steps = (self.steps[at] for at in self.needed(results))
        return {str(step.value): step.operation for step in steps if step.operation in HELD_AS}

    def pruned(self, results: Iterable[int]) -> tuple["Program", dict[int, int]]:
        """Only what leads to `results`, and each kept step's new place."""
        places = {old: new for new, old in enumerate(self.needed(results))}
        steps = [
            step.model_copy(update={"operands": tuple(places[at] for at in step.operands)})
            for step in (self.steps[old] for old in places)
        ]
        return Program(steps=tuple(steps)), places


def result_type(step: Step, earlier: Sequence[str]) -> str:
    """The type that `step` gives. ValueError if it is not a step that we could have made."""
    if step.operation in OPERATIONS and all(0 <= at < len(earlier) for at in step.operands):
        return OPERATIONS[step.operation].result([earlier[at] for at in step.operands])
    if not step.operands and step.value is not None:
        if step.operation == CONSTANT:
            return TEXT if isinstance(step.value, str) else NUMBER
        if step.operation in HELD_AS and isinstance(step.value, str):
            return HELD_AS[step.operation]
    raise ValueError(f"{step.operation!r} is not a known step")


class Output(Stored):
    """A column that a program gives."""

    step: int
    type: ColumnType
    # How a category's keys are spelt, where they differ.
    labels: dict[str, str] = Field(default_factory=dict)

    def check(self, types: Sequence[str]) -> None:
        found = dict(enumerate(types)).get(self.step)
        require(found == HELD_AS[self.type], "a result does not match its step")


def column_type(column: pd.Series) -> ColumnType:
    if column.dtype.kind == "M":
        return "date"
    return "number" if column.dtype.kind in "fiub" else "category"


def held(frame: Columns, name: str, wanted: str) -> np.ndarray:
    """A typed column as programs take it, with shape (rows,).

    Numbers, and dates as whole seconds since 1970, are float64 with NaN for a blank. Categories
    are their keys, with None for a blank.

    >>> held({"city": pd.Series(["Bogotá", None])}, "city", "category")
    array(['bogota', None], dtype=object)
    """
    if name not in frame:
        raise UserError(f'The column "{name}" is needed, but it is not in the table.')
    column = array_of(frame[name])
    if (found := column_type(column)) != wanted:
        raise UserError(f'The column "{name}" must be a {wanted}, but it is a {found}.')
    if wanted == "number":
        return np.asarray(column, dtype=np.float64)
    if wanted == "date":
        moments = np.asarray(column).astype("datetime64[s]")
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
    codes, labels = pd.factorize(column)
    return np.array([*map(category_key, labels), None], dtype=object)[codes]


def typed(values: np.ndarray, result: Output) -> Any:
    """The inverse of `held`: a program's result as a typed column. It may overwrite `values`."""
    if result.type == "number":
        return np.add(values, 0.0, out=values)  # makes -0.0 into 0.0
    if result.type == "date":
        seconds = np.where(np.abs(values) < 1e12, values, np.nan)
        return seconds.astype("datetime64[s]").astype("datetime64[us]")
    codes, keys = pd.factorize(values)
    labels = [result.labels.get(key, key) for key in keys]
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    codes = np.array([*(places[label] for label in labels), -1])[codes]
    dtype = pd.CategoricalDtype(pd.Index(list(places), dtype="str"))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A new frame. A replaced column keeps its place, and the others follow in order."""
    known = set(frame.columns.tolist())
    new = {name: values for name, values in columns.items() if name not in known}
    joined = pd.concat([frame, pd.DataFrame(new, index=frame.index)], axis=1)
    for name in columns:
        if name in known:
            joined[name] = columns[name]
    return joined
