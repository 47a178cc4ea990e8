"""The rows of related tables, from files or DataFrames, typed and in batches."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from scoreline.core.column_arrays import Columns, array_of
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.features.related.related_account import RowCounts
from scoreline.features.related.related_table import RelatedTable
from scoreline.reading.replay import replay_columns, replay_file

# Looking keys up starts with hashing all of the cases' keys, so a batch should be far longer.
_BATCH_ROWS = 2**21


@dataclass(frozen=True)
class TableFile:
    path: Path
    source: Source | None = None


@dataclass(frozen=True)
class RelatedRows:
    """The related tables at hand, by name. The last two fields fill up as they are read."""

    tables: Mapping[str, pd.DataFrame | TableFile] = field(default_factory=dict)
    # Where rows wait that do not fit in memory. None: the system's temporary folder.
    scratch: Path | None = None
    counts: dict[str, RowCounts] = field(default_factory=dict)
    # For the tables listed here: each batch's days, which show what time the rows cover.
    calendars: dict[str, list[pd.DataFrame]] = field(default_factory=dict)

    def batches(self, table: RelatedTable, columns: Collection[str]) -> Iterator[pa.Table]:
        """At least one batch, with these columns and those that place a row.

        Each reading starts the table's `counts`, for the caller to fill in.
        """
        if table.name not in self.tables:
            raise UserError(f'The related table "{table.name}" is needed, but was not given.')
        rows, names = self.tables[table.name], list(dict.fromkeys([*table.placing, *columns]))
        reading, notes = table.reading.only(names), list[str]()
        # Rows that are read again are counted afresh, but what was said of other columns holds.
        said = self.counts.get(table.name, RowCounts()).notes
        counts = self.counts[table.name] = RowCounts()
        try:
            if isinstance(rows, pd.DataFrame):
                whole = as_arrow(replay_columns(rows, reading, names, notes), names)
                starts = range(0, max(len(whole), 1), _BATCH_ROWS)
                yield from (whole.slice(start, _BATCH_ROWS) for start in starts)
            else:
                typed = replay_file(rows.path, reading, names, rows.source, notes)
                yield from _gathered(as_arrow(batch, names) for batch in typed)
        except UserError as error:
            raise UserError(f'In the related table "{table.name}": {error}') from None
        counts.notes = list(dict.fromkeys([*said, *notes]))


def as_arrow(columns: Columns, names: Collection[str]) -> pa.Table:
    """Typed columns, with categories as plain text so that batches can be put together."""
    return pa.table({name: _arrow_array(columns[name]) for name in names})


def _arrow_array(column: Any) -> Any:
    array = pa.array(array_of(column), from_pandas=True)
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("us"), safe=False)
    return array.cast(pa.float64() if column.dtype.kind in "fiub" else pa.large_string())


def as_typed(rows: pa.Table, names: Collection[str]) -> dict[str, Any]:
    return {name: rows[name].to_pandas().array for name in names}


def _gathered(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    waiting = [next(batches)]
    for batch in batches:
        if sum(map(len, waiting)) >= _BATCH_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
        waiting.append(batch)
    yield pa.concat_tables(waiting)
