"""An opened file of any format: its headers, and its cells before they have a type."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.reading.doubts import Doubt, printable

_RUNS_KEPT = 1000  # for each reason: some files have an empty row after every case
_RUNS_SHOWN = 12
_WHY = {
    "empty": "empty",
    "header": "the header again",
    "note": "a note",
    "title": "above the table",
    "total": "a total",
    "units": "part of the header",
}


def skipped_account(skipped: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """For each reason why rows hold no case: their count, and the first and last of each run."""
    counts = {reason: len(rows) for reason, rows in sorted(skipped.items()) if rows}
    runs = {}
    for reason in counts:
        rows = np.asarray(skipped[reason])
        ends = np.diff(rows) > 1
        pairs = np.c_[rows[np.r_[True, ends]], rows[np.r_[ends, True]]]
        runs[reason] = pairs[:_RUNS_KEPT].tolist()
    return {"skipped": counts, "skipped_rows": runs}


def skipped_note(name: str, layout: Mapping[str, Any]) -> str:
    """Lines that name the rows skipped in a file that has been read to its end, or nothing."""
    counts, above = layout.get("skipped", {}), layout.get("first_row", 1) - 1
    lines = []
    for reason, found in layout.get("skipped_rows", {}).items():
        runs = found[:_RUNS_SHOWN]
        more = counts[reason] - sum(last + 1 - first for first, last in runs)
        rows = _named(runs) + (f" and {more:,} more" if more else "")
        if above and not more and runs[0][0] > above:
            rows += f" (data {_named([[first - above, last - above] for first, last in runs])})"
        lines.append(f"  {rows}: {_WHY[reason]}")
    total = sum(counts.values())
    rows = "1 row that holds" if total == 1 else f"{total:,} rows that hold"
    return "\n".join([f"{printable(name)}: skipped {rows} no case.", *lines]) if lines else ""


def _named(runs: list[list[int]]) -> str:
    spans = [str(first) if first == last else f"{first} to {last}" for first, last in runs]
    return f"row{'s' * (runs[0][0] < runs[-1][1])} {', '.join(spans)}"


class Batch(NamedTuple):
    cells: pa.Table
    rows: np.ndarray  # each row's number, as a spreadsheet shows it

    def part(self, start: int, stop: int | None = None) -> "Batch":
        return Batch(self.cells[start:stop], self.rows[start:stop])

    def leads(self) -> pa.ChunkedArray:
        """Each row's first filled cell."""
        return pc.coalesce(*self.cells.columns) if self.cells[0].null_count else self.cells[0]

    def where(self, keep: np.ndarray) -> "Batch":
        return self if keep.all() else Batch(self.cells.filter(keep), self.rows[keep])

    def only(self, positions: list[int]) -> "Batch":
        return Batch(self.cells.select(positions), self.rows)


@dataclass
class Grid:
    name: str
    headers: list[str]
    # Reads the file from its start, in at least one batch: the columns at these positions.
    batches: Callable[[list[int]], Iterator[Batch]]
    layout: dict[str, Any]
    replaced: list[str] = field(default_factory=list)  # its own headers, under source.names
    doubts: list[Doubt] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_width(self.name, len(self.headers))

    @property
    def has_header(self) -> bool:
        """Formats that always name their columns have no row for a header."""
        return self.layout.get("header", True) is not None

    def data_rows(self, rows: np.ndarray) -> np.ndarray:
        """A batch's `rows`, counted from 1 at the first below the header. Skipped rows count."""
        return rows - (self.layout.get("first_row", 1) - 1)

    def skipped_note(self) -> str:
        return skipped_note(self.name, self.layout)

    def whole(self) -> Batch:
        return joined(list(self.batches(list(range(len(self.headers))))))


def typed_grid(
    name: str,
    headers: list[str],
    columns: list[Any],
    layout: dict[str, Any],
    rows: np.ndarray | None = None,
) -> Grid:
    """For a format that names its columns, holds nothing but cases, and is read whole."""
    cells = pa.table(columns, names=[str(position) for position in range(len(columns))])
    whole = Batch(cells, np.arange(1, len(cells) + 1) if rows is None else rows)
    return Grid(name, headers, lambda positions: iter([whole.only(positions)]), layout)


def joined(batches: list[Batch]) -> Batch:
    cells = pa.concat_tables([batch.cells for batch in batches], promote_options="permissive")
    return Batch(cells, np.concatenate([batch.rows for batch in batches]))


def numbered(tables: Iterable[pa.Table], first: int = 1) -> Iterator[Batch]:
    for table in tables:
        yield Batch(table, np.arange(first, first + len(table)))
        first += len(table)


def text_table(rows: list[list[str]], width: int) -> pa.Table:
    """Rows of equal length as columns, with null for a cell that shows nothing."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    arrays = [pa.array([c if c.strip() else None for c in cells], pa.string()) for cells in columns]
    return pa.table(arrays, names=[str(position) for position in range(width)])


def check_width(name: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise UserError(
            f"{name} has {width:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Save it with only the columns that the study needs."
        )
