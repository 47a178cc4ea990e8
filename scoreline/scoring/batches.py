"""Read the cases of a file, or of a folder's part, in batches that bound the memory."""

from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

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
from scoreline.reading.files.parquet import is_hidden, refuse_versioned
from scoreline.reading.replay import open_like_training, replay_grid
from scoreline.reading.rules import Reading
from scoreline.scoring.scorer import RELATED_OPTION, HistoryPlan, Scorer, require_history_columns

# The columns that a part has from its path, such as region=North/part-0.parquet.
Partition = Mapping[str, str | None]
_BLANK = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Folder:
    """A folder of Parquet files as Spark and pyarrow read it. Paths are inside it, in order."""

    parts: list[Path] = field(default_factory=list)
    # What could be mistaken for data: files of other kinds, and hidden Parquet files.
    skipped: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, root: Path) -> "Folder":
        folder, paths = cls(), sorted(_files(root))
        refuse_versioned(str(root), (path.relative_to(root).as_posix() for path in paths))
        for path in paths:
            name = path.relative_to(root)
            visible, is_parquet = not any(map(is_hidden, name.parts)), _is_parquet(path)
            if visible and is_parquet:
                folder.parts.append(name)
            elif visible or path.suffix == ".parquet":
                folder.skipped.append(name)
        return folder


def _files(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this follows links to folders."""
    for path in folder.iterdir() if folder.is_dir() else ():
        yield from _files(path) if path.is_dir() else [path]


def _is_parquet(path: Path) -> bool:
    """Hive and Athena give their parts no ending."""
    if path.suffix.lower() == ".parquet" or not path.is_file():
        return path.suffix.lower() == ".parquet"
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def partition_of(part: Path) -> Partition:
    pairs = (name.split("=", 1) for name in part.parent.parts if "=" in name)
    return {unquote(key): None if value == _BLANK else unquote(value) for key, value in pairs}


def with_partition(grid: Grid, partition: Partition) -> Grid:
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
    plan = HistoryPlan.of(
        file, tables, earlier is not None, [*also, *(outcome.required if outcome else ())]
    )
    read = partial(_typed, partition=partition or {}, skipped=notes)
    batches = read(source, plan.reading, plan.needed)
    if tables or earlier is not None:
        parts = list(batches)
        batches = iter([joined(iter(parts)).set_axis(np.concatenate([p.index for p in parts]))])
    before = None
    if earlier is not None:
        before = joined(read(Source(path=str(earlier)), plan.reading, plan.history.required))

    def completed(rows: pd.DataFrame) -> pd.DataFrame:
        if plan.history.names:
            rows = _with_history(rows, before, plan.history, tables, notes)
        require_history_columns(
            file.history, scorer.required, rows, tables, source.path, RELATED_OPTION
        )
        return rows if outcome is None else _with_outcome(rows, outcome, tables, notes)

    return _prefetched(scorer.featurized(completed(batch)) for batch in batches)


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
        together = joined(iter([before[shared], rows[shared]]))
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


def _typed(
    source: Source,
    reading: Reading,
    required: Collection[str],
    partition: Partition,
    skipped: list[str],
) -> Iterator[pd.DataFrame]:
    grid = with_partition(open_like_training(Path(source.path), reading, source), partition)
    for batch in replay_grid(grid, reading, required, source, skipped):
        yield batch.set_axis(grid.data_rows(batch.index.to_numpy()))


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


def joined(batches: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Batches have their own sets of categories, which `concat` alone would turn into text."""
    frames = list(batches)
    categories = frames[0].select_dtypes("category").columns
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(categories, "category"))
