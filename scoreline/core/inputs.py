"""The columns that models may use, and their values as plain numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.names import find_column
from scoreline.core.stored import Stored
from scoreline.core.texts import Texts

_MICROSECONDS_A_DAY = 86_400e6
_BLANK = "blank"
# The words of `columns.monotone`, as `Input.monotone` holds them.
DIRECTIONS = {"increasing": 1, "decreasing": -1}
# A typed table, or its bare arrays by name. Building a DataFrame and taking its columns out again
# would be a third of the time for one row.
Columns: TypeAlias = pd.DataFrame | Mapping[str, Any]


def array_of(column: Any) -> Any:
    """A column's values, without any index."""
    return column.array if isinstance(column, pd.Series) else column


def repeated(text: str, rows: int) -> pd.api.extensions.ExtensionArray:
    """A column of one text."""
    return pd.array(pa.repeat(pa.scalar(text, pa.large_string()), rows), dtype="str")


def as_number(column: pd.Series) -> np.ndarray:
    """A number column as it is, and a date column as days since 1970. Blanks are NaN."""
    values = np.asarray(array_of(column))
    if values.dtype.kind != "M":
        return values.astype(float, copy=False)
    days = values.astype("datetime64[us]").astype(np.int64) / _MICROSECONDS_A_DAY
    return np.where(np.isnat(values), np.nan, days)


class Input(Stored):
    name: str
    type: Literal["number", "category", "date", "text"]
    # Those of `columns.order`, in that order. Then the other labels that enough people share in
    # the training rows, in alphabetical order.
    levels: list[str] = []
    # How many of the levels are in order.
    ordered: int = 0
    # Numbers that are codes, not quantities.
    special: list[float] = []
    # 1 where the score may only rise with this input, -1 where it may only fall.
    monotone: Literal[-1, 0, 1] = 0
    # Words of a text that no model may learn.
    unread: list[str] = []

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def values(self, column: pd.Series) -> np.ndarray:
        """Numbers, days, positions in `levels`, or a text's count of words.

        Blanks and unseen categories are NaN.
        """
        if self.type == "text":
            return Texts.of(column).lengths
        if self.type != "category" and not self.ordered:
            return as_number(column)
        labels = array_of(column)
        if not isinstance(labels, pd.Categorical):
            labels = pd.Categorical(labels)
        found = [self._positions.get(label, np.nan) for label in labels.categories.tolist()]
        return np.array([*found, np.nan])[labels.codes]

    def quantities(self, values: np.ndarray) -> np.ndarray:
        """Where `values` are neither blank nor a special code."""
        return ~(np.isnan(values) | np.isin(values, self.special))

    def as_rank(self) -> "Input":
        """An ordered category as kinds fit it: the number that is a level's position, in which
        each level outside the order is a special code. Any other input is returned as it is."""
        if not self.ordered:
            return self
        apart = [float(place) for place in range(self.ordered, len(self.levels))]
        return self.model_copy(update={"type": "number", "special": apart})

    def show(self, value: float, digits: int = 4) -> str:
        """One of `values`, in the user's terms."""
        return self.show_all([value], digits)[0]

    def show_all(self, values: Iterable[float], digits: int = 4) -> list[str]:
        if self.type == "category" or self.ordered:
            return [_BLANK if math.isnan(x) else self.levels[int(x)] for x in values]
        if self.type == "date":
            return [
                _BLANK if math.isnan(x) else str(np.datetime64(math.floor(x), "D")) for x in values
            ]
        if self.type == "text":
            counts = (f"{x:,.0f} words" for x in values)
            return [{"nan words": _BLANK, "1 words": "1 word"}.get(one, one) for one in counts]
        large, short = 10**digits - 0.5, f"z.{digits}g"
        return [
            f"{x:{short}}" if -large < x < large else _BLANK if math.isnan(x) else f"{x:,.0f}"
            for x in values
        ]

    def show_apart(self, values: Sequence[float]) -> list[str]:
        """Each of `values`, with as many digits as it takes to tell them apart."""
        shown = (self.show_all(values, digits) for digits in range(4, 18))
        return max(shown, key=lambda texts: len(set(texts)))


@dataclass(frozen=True)
class Values:
    """Rows as models see them: one array of `Input.values` an input."""

    columns: dict[str, np.ndarray]
    size: int
    # The terms of each text input.
    texts: dict[str, Texts] = field(default_factory=dict)
    # What stands for each text in a reason, once a model has picked its words.
    shown: dict[str, pa.Array] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Columns, inputs: Iterable[Input], size: int | None = None) -> "Values":
        """Bare arrays need their `size`."""
        columns, texts = {}, {}
        for item in inputs:
            if item.type == "text":
                texts[item.name] = Texts.of(frame[item.name])
                columns[item.name] = texts[item.name].lengths
            else:
                columns[item.name] = item.values(frame[item.name])
        return cls(columns, len(frame) if size is None else size, texts)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def whole(self, name: str) -> np.ndarray | Texts:
        """All that is known of an input: its numbers, or a text's terms."""
        return self.texts[name] if name in self.texts else self.columns[name]

    def take(self, rows: np.ndarray | slice) -> "Values":
        """Rows by position, mask or slice."""
        if isinstance(rows, slice):
            size = len(range(self.size)[rows])
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            size = len(rows)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Values(columns, size, {name: texts[rows] for name, texts in self.texts.items()})

    def replacing(self, columns: dict[str, np.ndarray]) -> "Values":
        return Values(self.columns | columns, self.size, self.texts)


class Inputs(Stored):
    """What `check` found on the training rows."""

    usable: list[Input]
    # Left out unless a model names them, such as a copy of another column.
    spare: list[Input] = []
    # Never inputs, each with its reason.
    barred: dict[str, str] = {}
    # By a column that dates the events: the share of the latest cases' events still to come.
    unseen_events: dict[str, float] = {}

    def chosen(self, names: list[str], where: str) -> list[Input]:
        """The inputs that a model names at the params key `where`, in order; by default, all."""
        known = {item.name: item for item in [*self.usable, *self.spare]}
        found = [find_column(name, [*known, *self.barred], where) for name in names]
        for name in found:
            if name in self.barred:
                reason = self.barred[name]
                raise UserError(f"params.yaml: {where}: {name} cannot be an input: {reason}.")
        return [known[name] for name in dict.fromkeys(found)] or self.usable
