"""The columns that an expression can see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.names import category_key, find_column, match_column, snake_case
from scoreline.features.sql.operations import REACH
from scoreline.features.sql.parsing import Refused
from scoreline.features.sql.program import Result
from scoreline.features.sql.typed_columns import column_type
from scoreline.features.sql.values import Builder, Value


@dataclass
class Scope:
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

    def recall(self, name: str, result: Result) -> None:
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
