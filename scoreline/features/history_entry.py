"""One entry of `history`, as a model file holds it."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from scoreline.features.features import Feature
from scoreline.features.spans import Span, Unit
from scoreline.features.sql.operations import NUMBER
from scoreline.features.sql.program import Output

Function = Literal[
    "count",
    "distinct",
    "sum",
    "mean",
    "min",
    "max",
    "stddev",
    "trend",
    "first",
    "last",
    "lag",
    "days_since_first",
    "days_since_last",
]
OF_NUMBERS = ("sum", "mean", "stddev", "trend")
# These give one of the values, in its own type. The others give a number.
PICKING = ("min", "max", "first", "last", "lag")


class Summary(Feature):
    """Its step, type and labels are those of the value that it summarises."""

    summary: Function
    size: Annotated[int, Field(ge=1, lt=10**6)] | None  # None: all rows so far
    unit: Literal["row"] | Unit
    # The related table whose rows it is over. None: the study's own rows.
    table: str | None = None
    # The step that is 1 for the rows that count.
    filter: int | None = None

    @property
    def result(self) -> Output:
        return self if self.summary in PICKING else Output(step=self.step, type="number")

    @property
    def steps(self) -> list[int]:
        return [self.step] if self.filter is None else [self.step, self.filter]

    @property
    def span(self) -> Span | None:
        """Its window, if that is a length of time."""
        if self.size is None or self.unit == "row":
            return None
        return Span(size=self.size, unit=self.unit)

    def check(self, types: Sequence[str]) -> None:
        super().check(types)
        if self.summary in OF_NUMBERS and self.type != "number":
            raise ValueError("a summary is not of numbers")
        if self.filter is not None and dict(enumerate(types)).get(self.filter) != NUMBER:
            raise ValueError("a filter does not match its step")
