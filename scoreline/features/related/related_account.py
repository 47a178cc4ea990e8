"""data/featurize/related.json: where the related tables' rows went, and how outcomes mature."""

from pydantic import Field

from scoreline.core.typed_result import Result
from scoreline.features.related.related_table import RelatedTable


class RowCounts(Result):
    """Where a related table's rows went. Each is counted under its first reason."""

    rows: int = 0
    without_key: int = 0
    undated: int = 0
    unmatched: int = 0
    # Of a lookup: those that say again what another row does.
    repeats: int = 0
    # Of the cases, or of the rows that a lookup is for.
    asking: int = 0
    without_rows: int = 0
    # The cases for which `first`, `last` or `lag` met different values at one time.
    tied: int = 0
    # For an outcome: the cases whose own span overlaps a row's.
    overlapping: int = 0
    # What reading blanked, skipped or proved. These may quote a cell, so no file holds them.
    notes: list[str] = Field(default=[], exclude=True)

    @property
    def matched(self) -> int:
        return self.rows - self.without_key - self.undated - self.unmatched - self.repeats

    def sentence(self, table: RelatedTable) -> str:
        whose = "case" if table.parent is None or table.time else f"row of {table.parent}"
        lost = {
            "without a key": self.without_key,
            "without a time": self.undated,
            f"that match no {whose}": self.unmatched,
            "that repeat another row": self.repeats,
        }
        left_out = ", ".join(f"{count:,} {why}" for why, count in lost.items() if count)
        text = f"{table.name}: {self.matched:,} of {self.rows:,} rows are joined."
        if left_out:
            text += f" Left out: {left_out}."
        if period := table.time_scale.period:
            text += f" A date stands for the {str(period).removeprefix('1 ')} that it begins."
        if table.time_scale.date_clock:
            text += " Its times all fall at one hour, so they are taken for dates."
        if self.without_rows:
            plural = "cases" if whose == "case" else f"rows of {table.parent}"
            text += f" {self.without_rows:,} of {self.asking:,} {plural} have no row in it."
        if self.tied:
            text += (
                f" For {self.tied:,} cases, first, last or lag took the largest of several rows "
                "with the same time."
            )
        if table.zeros_matter and (self.unmatched or self.without_rows):
            text += " Some keys differ only in leading zeros, so 007 does not match 7."
        return "\n".join([text, *(f"{table.name}: {note}" for note in self.notes)])


class Cohort(Result):
    name: str
    # Those with an outcome, at the oldest age that all of the cohort has reached.
    cases: int
    # The share that had the event by each of the first ages.
    rates: list[float]


class Vintages(Result):
    unit: str
    window: int
    ages: list[int]
    cohorts: list[Cohort]


class RelatedAccount(Result):
    tables: dict[str, RowCounts] = {}
    unused: list[str] = []
    # The last day that the rows behind a derived outcome cover.
    data_ends: str | None = None
    vintages: Vintages | None = None
