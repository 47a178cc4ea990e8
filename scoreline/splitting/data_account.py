"""metrics/data.json: where every row went, and what became of every column."""

import textwrap
from typing import Any

import numpy as np
from pydantic import Field

from scoreline.columns.record import INPUT, ColumnRecord
from scoreline.core.stored import Result
from scoreline.reading.rules import Account, ColumnAccount
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import blurred, top_coded
from scoreline.studies import paths

_WIDTH = 100


class RowAccount(Result):
    """Rows read = rows used + rows set aside."""

    in_file: int = Field(alias="read")
    set_aside: dict[str, int]
    used: int
    train: int
    test: int
    # Used too, though they have not reached the first horizon.
    young: int = 0


class _Cases(Result):
    rows: RowAccount
    # The rows of each class, or a number's min, median, mean and max.
    training_outcomes: dict[str, int | float]


class ColumnFindings(Result):
    """The inputs, and the columns that are none or that deserve a look."""

    inputs: list[str]
    # Each with its reason.
    not_inputs: dict[str, str]
    constant: list[str]
    # Each with the share of its commonest value.
    nearly_constant: dict[str, float]
    # Each with the column that it repeats.
    copies: dict[str, str]
    near_copies: dict[str, str]
    records: list[ColumnRecord]

    def left_out(self) -> str:
        """Lines for a terminal, or "". Columns with one reason share a line, and none is cut."""
        names: dict[str, list[str]] = {}
        for record in self.records:
            if record.role not in (INPUT, "target"):
                names.setdefault(record.why, []).append(record.name)
        lines = [f"{', '.join(alike)}: {why}" for why, alike in names.items()]
        wrap = textwrap.TextWrapper(_WIDTH, "  ", "      ", break_long_words=False)
        return "\n".join(["Not inputs:", *map(wrap.fill, lines)]) if lines else ""


# pydantic puts the last base's fields first.
class DataAccount(ColumnFindings, _Cases):
    layout: dict[str, Any]
    columns: dict[str, ColumnAccount]

    def summary(self) -> str:
        """For a terminal."""
        rows = self.rows
        young = f"{rows.young:,} young, " if rows.young else ""
        counts = (
            f"Rows: {rows.train:,} to train, {rows.test:,} to test, {young}"
            f"{rows.in_file - rows.used:,} set aside. Inputs: {len(self.inputs):,}. "
            f"See {paths.DATA_METRICS}."
        )
        return "\n".join(filter(None, [counts, self.left_out()]))


def data_account(
    cleaning: Account, splitting: dict[str, Any], train: Rows, findings: ColumnFindings
) -> DataAccount:
    set_aside = cleaning.set_aside | splitting["set_aside"]
    rows = RowAccount(
        in_file=cleaning.rows_read,
        set_aside={reason: count for reason, count in set_aside.items() if count},
        used=splitting["train"] + splitting["test"] + splitting.get("young", 0),
        young=splitting.get("young", 0),
        train=splitting["train"],
        test=splitting["test"],
    )
    return DataAccount(
        rows=rows,
        training_outcomes=_outcomes(train),
        **dict(findings),
        layout=cleaning.layout,
        columns=cleaning.columns,
    )


def _outcomes(train: Rows) -> dict[str, int | float]:
    y = train.y
    if train.task.classifies:
        return {name: int((y == label).sum()) for label, name in enumerate(train.task.classes)}
    held = top_coded(y, train.groups)
    (median,) = blurred(np.quantile(y, [0.5], method="nearest"), y, train.groups)
    figures = {"min": held.min(), "median": median, "mean": y.mean(), "max": held.max()}
    return {name: float(value) for name, value in figures.items()}
