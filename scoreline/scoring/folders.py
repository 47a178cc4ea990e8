"""A folder of Parquet files as Spark and pyarrow read it: hidden names and Hive's partitions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.names import column_key
from scoreline.reading.files.grid import Batch, Grid
from scoreline.reading.files.parquet import is_hidden

# The columns that a part has from its path, such as region=North/part-0.parquet.
Partition = Mapping[str, str | None]
_BLANK = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Folder:
    """Paths inside it, in order."""

    parts: list[Path] = field(default_factory=list)
    # What could be mistaken for data: files of other kinds, and hidden Parquet files.
    skipped: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, root: Path) -> "Folder":
        if (root / "_delta_log").is_dir():
            raise UserError(
                f"{root} is a Delta table, whose files also hold rows that were deleted. "
                "Write its current rows as Parquet, and score those."
            )
        folder = cls()
        for path in sorted(_files(root)):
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

    def batches(positions: list[int] | None) -> Iterator[Batch]:
        wanted = range(width + len(added)) if positions is None else positions
        # Without a column of its own, the file would not tell how many rows it has.
        stored = [at for at in wanted if at < width] or [0]
        for cells, rows in grid.batches(stored):
            columns = dict(zip(stored, cells.columns, strict=True))
            columns |= {at: pa.repeat(one, len(rows)) for at, one in enumerate(constants, width)}
            yield Batch(pa.table({str(at): columns[at] for at in wanted}), rows)

    return replace(grid, headers=[*grid.headers, *added], batches=batches)
