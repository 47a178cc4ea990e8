"""A Parquet file, or a folder of them as Spark and pyarrow write it."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import decoded
from scoreline.reading.files.content import Content, damaged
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

    def tables(positions: list[int]) -> Iterator[pa.Table]:
        chosen = [stored[position] for position in positions]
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


# Batches of rows, whose types may differ from one to the next, as one Parquet file.


def write_extract(batches: Iterable[pa.RecordBatch], path: Path) -> None:
    """A column's type is known only once its last cell is seen, so batches wait on disk."""
    with TemporaryFile(dir=path.parent) as waiting:
        schemas, sizes = [], []
        for batch in batches:
            batch = pa.record_batch(list(map(_storable, batch.columns)), names=batch.schema.names)
            schemas.append(batch.schema)
            sizes.append(waiting.write(batch.serialize()))
        types = zip(*(schema.types for schema in schemas), strict=True)
        common = pa.schema(zip(schemas[0].names, map(_common_type, types), strict=True))
        waiting.seek(0)
        with pq.ParquetWriter(path, common) as writer:
            for schema, size in zip(schemas, sizes, strict=True):
                batch = pa.ipc.read_record_batch(pa.py_buffer(waiting.read(size)), schema)
                columns = map(_cast, batch.columns, common.types)
                writer.write_batch(pa.record_batch(list(columns), schema=common))


def _storable(column: pa.Array) -> pa.Array:
    """A serialized batch leaves its dictionaries behind, and Parquet has no intervals."""
    if not pa.types.is_interval(column.type):
        return decoded(column)
    lengths = [None if one is None else _length(*one) for one in column.to_pylist()]
    return pa.array(lengths, pa.duration("us"))


def _length(months: int, days: int, nanoseconds: int) -> timedelta:
    """With years of 365 days and months of 30, as PostgreSQL's driver has them."""
    years = int(months / 12)
    days += 365 * years + 30 * (months - 12 * years)
    return timedelta(days, microseconds=nanoseconds // 1000)


def _common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema([("column", one)]) for one in set(types)]
    try:
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
    return pa.string() if pa.types.is_null(common) else common


def _cast(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    # Among fractions, a whole number too long for a float is a quantity, and may be rounded.
    return column.cast(wanted, safe=not pa.types.is_floating(wanted))
