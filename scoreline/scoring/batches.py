"""Read the cases of a file, or of a folder's part, in batches that bound the memory."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.core.schema import Source
from scoreline.features.history import History
from scoreline.features.outcome import Outcome
from scoreline.features.related.tables import RelatedRows, TableFile
from scoreline.reading.files.grid import Batch, Grid
from scoreline.reading.replay import open_like_training, replay_grid
from scoreline.scoring.scorer import RELATED_OPTION, HistoryPlan, Scorer

# The columns that a part has from its path, such as region=North/part-0.parquet.
Partition = Mapping[str, str | None]


def _with_partition(grid: Grid, partition: Partition) -> Grid:
    """The grid with one more column for each key that it does not hold itself."""
    own, width = set(map(column_key, grid.headers)), len(grid.headers)
    added = {key: value for key, value in partition.items() if column_key(key) not in own}
    if not added:
        return grid
    constants = [pa.scalar(value, pa.string()) for value in added.values()]

    def batches(wanted: list[int]) -> Iterator[Batch]:
        # Without a column of its own, the file would not tell how many rows it has.
        stored = [at for at in wanted if at < width] or [0]
        for cells, rows in grid.batches(stored):
            columns = dict(zip(stored, cells.columns, strict=True))
            columns |= {at: pa.repeat(one, len(rows)) for at, one in enumerate(constants, width)}
            yield Batch(pa.table({str(at): columns[at] for at in wanted}), rows)

    return replace(grid, headers=[*grid.headers, *added], batches=batches)


def featurized_batches(
    scorer: Scorer,
    source: Source,
    earlier: Path | None = None,
    also: Collection[str] = (),
    *,
    partition: Partition | None = None,
    skipped: list[str] | None = None,
    related: Mapping[str, TableFile] | None = None,
) -> Generator[pd.DataFrame, None, None]:
    """The file's rows, typed and featurized, with any of the columns `also` that it has.

    The index counts rows from 1, below the header. Rows that hold no case leave gaps in it, and
    are named in `skipped` after the last batch. With `earlier`, history is computed from that
    file's rows and this one's. With that or `related`, the file is held in memory whole.
    """
    file, tables, notes = scorer.file, related or {}, [] if skipped is None else skipped
    outcome = file.outcome if file.task.target in also else None
    if tables and not (file.history.related or (file.outcome and file.outcome.later.related)):
        raise UserError("--related was given, but this model reads no related table.")
    wanted = [*also, *(outcome.required if outcome else ())]
    plan = HistoryPlan.of(file, tables, earlier is not None, wanted)

    def read(source: Source, required: Collection[str]) -> Iterator[pd.DataFrame]:
        grid = open_like_training(Path(source.path), plan.reading, source)
        grid = _with_partition(grid, partition or {})
        for batch in replay_grid(grid, plan.reading, required, source, notes):
            yield batch.set_axis(grid.data_rows(batch.index.to_numpy()))

    batches: Iterable[pd.DataFrame] = read(source, plan.needed)
    if tables or earlier is not None:
        parts = list(batches)
        batches = [joined(parts).set_axis(np.concatenate([part.index for part in parts]))]
    before = earlier and joined(read(Source(path=str(earlier)), plan.history.required))

    def completed(rows: pd.DataFrame) -> pd.DataFrame:
        if plan.history.names:
            rows = _with_history(rows, before, plan.history, tables, notes)
        scorer.require_history(rows, tables, source.path, RELATED_OPTION)
        return rows if outcome is None else _with_outcome(rows, outcome, tables, notes)

    return _prefetched(file.features.apply(completed(batch)) for batch in batches)


def _with_history(
    rows: pd.DataFrame,
    before: pd.DataFrame | None,
    history: History,
    tables: Mapping[str, TableFile],
    notes: list[str],
) -> pd.DataFrame:
    given, together = RelatedRows(tables), rows
    if before is not None:
        shared = [name for name in rows if name in before]
        together = joined([before[shared], rows[shared]])
    made = pd.DataFrame(history.computed(together, given))
    notes += [counts.sentence(history.tables[name]) for name, counts in given.counts.items()]
    return rows.join(made.iloc[len(together) - len(rows) :].set_axis(rows.index))


def _with_outcome(
    rows: pd.DataFrame, outcome: Outcome, tables: Mapping[str, TableFile], notes: list[str]
) -> pd.DataFrame:
    """Derive the outcome as in training. Without its columns or tables, the file may bring it."""
    lacking = [f"the column {name}" for name in sorted(outcome.required) if name not in rows]
    lacking += [RELATED_OPTION.format(name) for name in outcome.later.tables if name not in tables]
    if lacking:
        note = f"To work {outcome.name} out, add {listing(lacking)}."
        if outcome.name not in rows and note not in notes:
            notes.append(note)
        return rows
    derived = outcome.derive(rows, RelatedRows(tables))
    notes += outcome.notes(derived, in_use=True)
    return rows.assign(**outcome.columns(derived))


def _prefetched(batches: Iterator[pd.DataFrame]) -> Generator[pd.DataFrame, None, None]:
    """Reading keeps one core busy, so the next batch is read while this one is scored."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
    finally:
        reader.shutdown(wait=False)


def joined(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Batches have their own sets of categories, which `concat` alone would turn into text."""
    frames = list(batches)
    categories = frames[0].select_dtypes("category").columns
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(categories, "category"))
