"""Batches of rows, whose types may differ from one to the next, as one Parquet file."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scoreline.reading.cells.spellings import decoded

_MISFITS = (pa.ArrowException, OverflowError, TypeError)


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python values in their own type. Mixed ones, as SQLite allows, and documents become text."""
    try:
        column = pa.array(cells)
        if not (pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType)):
            return column
    except _MISFITS:
        pass
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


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
    except _MISFITS:
        return pa.string()
    return pa.string() if pa.types.is_null(common) else common


def _cast(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    # Among fractions, a whole number too long for a float is a quantity, and may be rounded.
    return column.cast(wanted, safe=not pa.types.is_floating(wanted))
