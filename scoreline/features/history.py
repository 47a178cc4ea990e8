"""The study's `history`: summaries of the same id's rows, up to and including this one."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.errors import UserError, listing
from scoreline.core.schema import Columns
from scoreline.core.stored import Stored
from scoreline.features.features import Feature, by_column, new_names, sources_of
from scoreline.features.sql.program import Program, Result
from scoreline.features.sql.typed_columns import column_type, held, typed, with_columns


class Summary(Feature):
    """Its step, type and labels are those of the value that it summarises."""

    summary: Literal["count", "sum", "mean", "min", "max", "stddev", "first", "lag"]
    size: Annotated[int, Field(ge=1, lt=10**6)] | None  # None: all rows so far
    unit: Literal["row", "hour", "day", "week", "month", "year"]

    @property
    def result(self) -> Result:
        return Result(step=self.step, type="number") if self.summary == "count" else self


class History(Stored):
    summaries: tuple[Summary, ...] = ()
    program: Program = Program()
    ids: tuple[str, ...] = ()
    time: str = ""
    time_type: Literal["date", "number"] = "date"
    # Rows that agree in all of these that a table has are one row, written twice.
    compared: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _results_match(self) -> Self:
        types = self.program.types()
        for one in self.summaries:
            one.check(types)
            if not self.ids or (one.summary in ("sum", "mean", "stddev") and one.type != "number"):
                raise ValueError("a summary has no id, or is not of numbers")
        return self

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.summaries]

    def sources(self, names: Iterable[str]) -> set[str]:
        """The raw columns whose values these are made from. The id and time only place a row."""
        return sources_of(names, self.summaries, self.program)

    @property
    def required(self) -> set[str]:
        """The raw columns that `apply` cannot do without. Give it `compared` too, if they exist."""
        return {*self.ids, self.time, *self.sources(self.names)} if self.summaries else set()

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A new frame with the summaries. They are missing for a row without an id or a time."""
        if not self.summaries:
            return frame.copy(deep=False)
        from scoreline.features.sql.engine import Runner
        from scoreline.features.sql.windows import Timeline

        ids, times = _id_codes(frame, self.ids), held(frame, self.time, self.time_type)
        rows, places = self._distinct(frame, ids, times)
        timeline = Timeline(ids[rows], times[rows])
        arguments = Runner(self.program, self.summaries)(frame, len(frame))
        columns = {}
        for one, argument in zip(self.summaries, arguments, strict=True):
            values = timeline.summarise(one.summary, argument[rows], one.size, one.unit)
            blank = np.array([None], dtype=values.dtype)
            columns[one.name] = typed(np.append(values, blank)[places], one.result)
        return with_columns(frame, columns)

    def _distinct(
        self, frame: pd.DataFrame, ids: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that count, and each row's place among them: its first copy's, or -1."""
        placed = (ids >= 0) & np.isfinite(times)
        tied = placed & pd.DataFrame({"id": ids, "time": times}).duplicated(keep=False).to_numpy()
        original = np.arange(len(frame))
        if tied.any():
            compared = [name for name in self.compared if name in frame.columns]
            copies = frame.loc[tied, compared].groupby(compared, dropna=False, sort=False).ngroup()
            original[tied] = pd.Series(original[tied]).groupby(copies.to_numpy()).transform("first")
        rows = np.unique(original[placed])
        return rows, np.where(placed, np.searchsorted(rows, original), -1)


def _id_codes(frame: pd.DataFrame, ids: Iterable[str]) -> np.ndarray:
    """A number for each id, and -1 where it is blank."""
    if absent := [name for name in ids if name not in frame.columns]:
        raise UserError(f"history needs the id column {listing(absent)}, which the table lacks.")
    codes = frame[list(ids)].groupby(list(ids), sort=False).ngroup()
    return codes.fillna(-1).to_numpy(dtype=np.int64)


def compile_history(
    entries: Mapping[str, str],
    frame: pd.DataFrame,
    columns: Columns,
    *,
    target: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> History:
    """Check and type `entries` against the typed table, as `compile_features` does."""
    if not entries:
        return History()
    from scoreline.features.sql.scope import Scope
    from scoreline.features.sql.summaries import read_summary
    from scoreline.features.sql.translate import refusing
    from scoreline.features.sql.values import Builder

    if not columns.id or columns.time is None:
        raise UserError(
            "params.yaml: history needs columns.id, which says whose row it is, "
            "and columns.time, which puts the rows in order."
        )
    special = by_column(columns.special, list(frame.columns), headers)
    scope = Scope(Builder(Program()), frame, special, headers or {}, target)
    with refusing("columns"):
        ids = [scope.find(name, "columns.id") for name in columns.id]
        time = scope.find(columns.time, "columns.time")
    time_type = column_type(frame[time])
    if time_type == "category":
        raise UserError(
            f'params.yaml: columns.time: history needs dates or numbers, but "{time}" is text. '
            "Give its date format under columns.types."
        )
    if not frame.duplicated(ids).any():
        raise UserError(
            f"params.yaml: history: no two rows have the same {listing(ids)}, so no row has a "
            "history. Keep the customer's id alone in columns.id, and exclude the row's own."
        )
    names = new_names(entries, target, "history", taken=frame.columns)
    summaries = [
        Summary(name=name, **read_summary(scope, sql, f"history.{written}", time_type == "date"))
        for name, (written, sql) in zip(names, entries.items(), strict=True)
    ]
    return History(
        summaries=tuple(summaries),
        program=scope.build.program(),
        ids=tuple(ids),
        time=time,
        time_type=time_type,
        compared=tuple(name for name in frame if name != target and not name.startswith("_")),
    )
