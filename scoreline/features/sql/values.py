"""Typed values, and the builder that turns operations on them into steps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.names import category_key, find_column, match_column, snake_case
from scoreline.features.sql.operations import FLAG, MOST_OPERANDS, NUMBER, REACH, TEXT
from scoreline.features.sql.program import (
    CONSTANT,
    ColumnType,
    Output,
    Program,
    Step,
    column_type,
    result_type,
)

Type = Literal["number", "category", "date", "condition", "null"]
_TYPES: dict[str, Type] = {NUMBER: "number", TEXT: "category", FLAG: "condition"}
_NOTHING = {"category": "no text", "condition": "no flag"}
_SAFE_REACH = 290
_DIGITS = 17  # a difference of two doubles can be this many digits smaller than either
_FIXED_REACHES = {"tame": REACH, "exp": REACH + 5, "power": REACH + 5, "read number": 30}
_PASSING = ("negate", "abs", "floor", "sqrt", "greatest", "least", "case", "coalesce")


class Refused(Exception):
    """What is wrong with an expression. The caller knows its key in params."""


@dataclass(frozen=True)
class Value:
    """A step of a program, with what is known of its result before any row is read."""

    step: int
    type: Type
    reach: int = 0  # unless it is zero, its size lies between 10**-reach and 10**reach
    constant: float | str | bool | None = None  # as the user wrote it
    labels: Mapping[str, str] = field(default_factory=dict)  # known spellings, by key
    name: str = ""  # of the column that it is, for messages

    def __str__(self) -> str:
        if self.name or self.constant is None:
            return f'"{self.name}"' if self.name else "an operand"
        return repr(self.constant)


Operand = Value | float | str


class Builder:
    """Collects steps, each once. Calling it applies an operation."""

    def __init__(self, program: Program) -> None:
        self._steps = list(program.steps)
        self._types = program.types()
        self._places = {step: at for at, step in enumerate(self._steps)}

    def program(self) -> Program:
        return Program(steps=tuple(self._steps))

    def _add(self, step: Step) -> int:
        if step not in self._places:
            self._types.append(result_type(step, self._types))
            self._places[step] = len(self._steps)
            self._steps.append(step)
        return self._places[step]

    def column(self, name: str, kind: ColumnType) -> Value:
        value = Value(self._add(Step(operation=kind, value=name)), kind, reach=_DIGITS)
        return self("tame", value) if kind == "number" else value

    def null(self, kind: Type = "null") -> Value:
        return replace(self(_NOTHING.get(kind, "no number")), type=kind)

    def number(self, number: float) -> Value:
        reach = math.ceil(abs(math.log10(abs(number)))) if 0 < abs(number) < math.inf else 0
        if reach > REACH or not math.isfinite(number):
            raise Refused(f"a number must lie between 1e-{REACH} and 1e{REACH} in size.")
        step = self._add(Step(operation=CONSTANT, value=float(number)))
        return Value(step, "number", reach, float(number))

    def text(self, text: str) -> Value:
        """Exactly this text, for the steps' own use."""
        return Value(self._add(Step(operation=CONSTANT, value=text)), "category")

    def label(self, label: str) -> Value:
        """A category as the user wrote it."""
        key = category_key(label)
        return replace(self.text(key), constant=label, labels={key: " ".join(label.split())})

    def __call__(self, operation: str, *operands: Operand) -> Value:
        values = [self._value(operand) for operand in operands]
        if _reach(operation, values) > _SAFE_REACH or operation == "power":
            values = [self.tamed(value) for value in values]
        step = self._add(Step(operation=operation, operands=tuple(v.step for v in values)))
        kind = _TYPES[self._types[step]]
        value = Value(step, kind, _reach(operation, values) if kind == "number" else 0)
        return self.tamed(value) if operation in ("exp", "power") else value

    def fold(self, operation: str, operands: Sequence[Operand]) -> Value:
        """An operation on any number of operands, from the left."""
        values = [self._value(operand) for operand in operands]
        while len(values) > 1:
            values[:MOST_OPERANDS] = [self(operation, *values[:MOST_OPERANDS])]
        return values[0]

    def tamed(self, value: Value) -> Value:
        """Guarded against overflow and underflow: blank above 1e100, and zero below 1e-100."""
        return replace(self("tame", value), type=value.type) if value.reach > REACH else value

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        return self.text(operand) if isinstance(operand, str) else self.number(operand)


def _reach(operation: str, operands: Sequence[Value]) -> int:
    reaches = [operand.reach for operand in operands]
    if operation in ("multiply", "divide"):
        return sum(reaches)
    if operation == "add":
        return max(reaches) + _DIGITS
    if operation in _PASSING:
        return max(reaches)
    return _FIXED_REACHES.get(operation, _DIGITS)


@dataclass
class Scope:
    """The columns and earlier features that an expression can name."""

    build: Builder
    frame: pd.DataFrame
    special: Mapping[str, Sequence[float]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)  # name in the file -> column
    target: str | None = None
    defined: dict[str, Value] = field(default_factory=dict)  # features so far
    _read: dict[str, Value] = field(default_factory=dict)

    def find(self, written: str, where: str) -> str:
        names = dict.fromkeys([*self.frame.columns, *self.defined])
        visible = [name for name in names if not name.startswith("_") and name != self.target]
        try:
            return find_column(written, visible, where, self.headers.items())
        except UserError as error:
            if self.target and match_column(written, [self.target], self.headers.items()):
                raise Refused(
                    f'"{written}" is the target. An input made from it would give the outcome away.'
                ) from None
            if written == snake_case(written):
                raise
            raise UserError(f"{error}\nIf it is text, put it in single quotes.") from None

    def value(self, written: str, where: str) -> Value:
        name = self.find(written, where)
        value = self.defined.get(name) or self._column(name)
        if value.type == "number" and (codes := self.special.get(name)):
            is_code = self.build("in", value, *codes)
            value = self.build("case", is_code, self.build.null(), value)
        return replace(value, name=name, constant=None)

    def recall(self, name: str, result: Output) -> None:
        """See a feature that was compiled earlier."""
        value = Value(result.step, result.type, REACH, labels=self._labels(name))
        self.defined[name] = self.build("tame", value) if value.type == "number" else value

    def _column(self, name: str) -> Value:
        if name not in self._read:
            value = self.build.column(name, column_type(self.frame[name]))
            self._read[name] = replace(value, labels=self._labels(name))
        return self._read[name]

    def _labels(self, name: str) -> dict[str, str]:
        dtype = self.frame[name].dtype if name in self.frame.columns else None
        if not isinstance(dtype, pd.CategoricalDtype):
            return {}
        return {category_key(label): str(label) for label in dtype.categories}
