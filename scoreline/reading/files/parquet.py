"""A Parquet file, or a folder of them as Spark and pyarrow write it."""

from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import decoded
from scoreline.reading.files.compression import Content, damaged
from scoreline.reading.files.grid import Grid, numbered

_BATCH_CELLS = 2_000_000
# Counted in nanoseconds, Spark's 9999-12-31 overflows into the year 1816.
_INT96: dict[str, Any] = {"coerce_int96_timestamp_unit": "us"}
_VERSIONED = {
    "_delta_log/*": "a Delta Lake",
    ".hoodie/*": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
}

Reader = Callable[[list[str] | None, int], Iterator[pa.RecordBatch]]  # given columns and a size


def open_parquet(content: Content) -> Grid:
    try:
        file = pq.ParquetFile(content.seekable(), buffer_size=2**18, pre_buffer=False, **_INT96)
    except (pa.ArrowException, OSError) as error:
        raise damaged(content.name, error) from None
    return _grid(
        content.name, file.schema_arrow, lambda names, size: file.iter_batches(size, columns=names)
    )


def open_folder(folder: Path, name: str) -> Grid:
    parts = folder_dataset(folder.resolve().as_posix(), name)

    def read(names: list[str] | None, size: int) -> Iterator[pa.RecordBatch]:
        return parts.to_batches(names, batch_size=size, batch_readahead=1, fragment_readahead=1)

    return _grid(name, parts.schema, read)


def folder_dataset(folder: str, name: str, system: Any = None) -> Any:
    """Its files in the order of their paths. A folder such as `year=2024` gives a column."""
    import pyarrow.dataset as ds

    kind = ds.ParquetFileFormat(read_options=_INT96)
    dataset = partial(ds.dataset, format=kind, filesystem=system)
    try:
        found = dataset(folder, schema=pa.schema([]), ignore_prefixes=[]).files
        inner = {file: file.removeprefix(folder).strip("/").split("/") for file in found}
        refuse_versioned(name, map("/".join, inner.values()))
        # An object store has no folders, so writers leave empty objects such as `year=2024/`.
        files = [
            file
            for file, steps in inner.items()
            if not (file.endswith("/") or any(map(is_hidden, steps)))
        ]
        if not files:
            raise UserError(f"{name} is a folder without Parquet files. Give the path of a table.")
        stored = [_plain(part.physical_schema) for part in dataset(files).get_fragments()]
        schema = pa.unify_schemas(stored, promote_options="permissive")
        named = (step.split("=")[0] for file in files for step in inner[file][:-1] if "=" in step)
        # As text, so that `branch=007` keeps its zeros.
        keys = pa.schema({key: pa.string() for key in named if key not in schema.names})
        return dataset(
            files,
            schema=pa.schema([*schema, *keys]),
            partitioning=ds.partitioning(keys, flavor="hive"),
            partition_base_dir=folder,
        )
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{name} is a folder, so it should hold only Parquet files of one table: {error}"
        ) from None


def _plain(schema: pa.Schema) -> pa.Schema:
    """Files of one table may differ in which columns pandas held as categories."""
    return pa.schema(
        zip(schema.names, (decoded(one).type for one in schema.empty_table()), strict=True)
    )


def refuse_versioned(name: str, files: Iterable[str]) -> None:
    """`files` are paths inside the folder. Only a table's log says which of them still count."""
    for file in files:
        for pattern, kind in _VERSIONED.items():
            if fnmatchcase(file, pattern):
                raise UserError(
                    f"{name} is {kind} table, whose files also hold rows that were changed or "
                    "deleted. Write its current rows as plain Parquet."
                )


def is_hidden(name: str) -> bool:
    """Whether Spark passes over a file or folder. A partition's column may start with `_`."""
    marked = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return marked or name.endswith(("._COPYING_", "_$folder$"))


def _grid(name: str, schema: pa.Schema, read: Reader) -> Grid:
    # pandas saves an unnamed index as a column. Whole numbers there are only the row numbers left
    # after a filter, while dates or text are data.
    named = ["" if text.startswith("__index_level_") else text for text in schema.names]
    stored = [
        at
        for at, field in enumerate(schema)
        if named[at] == field.name or not pa.types.is_integer(field.type)
    ]
    distinct = len(set(schema.names)) == len(schema.names)

    def tables(positions: list[int] | None) -> Iterator[pa.Table]:
        chosen = stored if positions is None else [stored[position] for position in positions]
        names = [schema.names[at] for at in chosen]
        table = None
        try:
            for batch in read(names if distinct else None, _BATCH_CELLS // max(len(names), 8)):
                table = pa.Table.from_batches([batch]).select(names if distinct else chosen)
                table.validate(full=True)
                yield table.rename_columns([str(at) for at in chosen])
        except (pa.ArrowException, OSError) as error:
            raise damaged(name, error) from None
        if table is None:
            yield schema.empty_table().select(chosen)

    headers = [named[at] for at in stored]
    return Grid(name, headers, lambda at: numbered(tables(at)), {"format": "parquet"})
