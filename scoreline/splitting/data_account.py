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

    @classmethod
    def of(cls, cleaning: Account, splitting: dict[str, Any]) -> "RowAccount":
        """From the accounts of `clean` and of `split`."""
        counts = {part: splitting.get(part, 0) for part in ("train", "test", "young")}
        set_aside = {
            why: n for why, n in (cleaning.set_aside | splitting["set_aside"]).items() if n
        }
        used = sum(counts.values())
        return cls(in_file=cleaning.rows_read, set_aside=set_aside, used=used, **counts)


class DataAccount(Result):
    rows: RowAccount
    # The rows of each class, or a number's min, median, mean and max.
    training_outcomes: dict[str, int | float]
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
    layout: dict[str, Any]
    columns: dict[str, ColumnAccount]

    def summary(self) -> str:
        """For a terminal. Columns that are no inputs for one reason share a line; none is cut."""
        rows = self.rows
        young = f"{rows.young:,} young, " if rows.young else ""
        counts = (
            f"Rows: {rows.train:,} to train, {rows.test:,} to test, {young}"
            f"{rows.in_file - rows.used:,} set aside. Inputs: {len(self.inputs):,}. "
            f"See {paths.DATA_METRICS}."
        )
        names: dict[str, list[str]] = {}
        for record in self.records:
            if record.role not in (INPUT, "target"):
                names.setdefault(record.why, []).append(record.name)
        wrap = textwrap.TextWrapper(_WIDTH, "  ", "      ", break_long_words=False)
        lines = [wrap.fill(f"{', '.join(alike)}: {why}") for why, alike in names.items()]
        return "\n".join([counts, "Not inputs:", *lines]) if lines else counts


def outcome_figures(train: Rows) -> dict[str, int | float]:
    y = train.y
    if train.task.classifies:
        return {name: int((y == label).sum()) for label, name in enumerate(train.task.classes)}
    held = top_coded(y, train.groups)
    (median,) = blurred(np.quantile(y, [0.5], method="nearest"), y, train.groups)
    figures = {"min": held.min(), "median": median, "mean": y.mean(), "max": held.max()}
    return {name: float(value) for name, value in figures.items()}
