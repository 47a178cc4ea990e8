"""Open a file in whichever format it has. Parquet and SAS files bring their own types."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.files.compression import Content, damaged, open_content
from scoreline.reading.files.delimited import open_delimited
from scoreline.reading.files.grid import Batch, Expected, Grid, numbered

_BATCH_CELLS = 2_000_000
_SAS = b"\x00" * 12 + b"\xc2\xea\x81\x60"
_SAS_TRANSPORT = b"HEADER RECORD*******LIB"
_OTHERS = {
    "a PDF document": rb"%PDF",
    "a web page or XML": rb"(?i)\s*<(!doctype|html|\?xml|table|head|meta)",
    "JSON": rb'\s*(\[\s*[{[]|\{\s*")',
    "a database": rb"SQLite format|.{8}DUCK",
    "an archive other than zip": rb".{257}ustar|7z\xbc\xaf|Rar!",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "in another program's own format": rb"ARROW1|\$FL[23]|<stata_dta>|RDX[23]|\x80[\x02-\x05]",
    "a Git LFS pointer, not the file itself": rb"version https://git-lfs",
}


def open_grid(path: Path, source: Source, expected: Expected, name: str | None = None) -> Grid:
    content = open_content(path, name or str(path))
    start = content.start(512).removeprefix(b"\xef\xbb\xbf")
    for what, pattern in _OTHERS.items():
        if re.match(pattern, start, re.DOTALL):
            raise UserError(f"{content.name} is {what}. Save the table as CSV, Excel or Parquet.")
    if start.startswith(b"PAR1\x15"):
        grid = _open_parquet(content)
    elif start.startswith((_SAS, _SAS_TRANSPORT)):
        grid = _open_sas(content, source, "sas7bdat" if start.startswith(_SAS) else "xport")
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from scoreline.reading.files.workbook import open_workbook

        grid = open_workbook(content, source, expected)
    else:
        grid = open_delimited(content, source, expected)
    if not grid.headers:
        raise UserError(f"{content.name} has no columns. Export it again.")
    if content.compression:
        grid.layout["compression"] = content.compression
    if source.names:
        _name_columns(grid, source.names)
    return grid


def _name_columns(grid: Grid, names: list[str]) -> None:
    width = grid.layout.get("columns", len(grid.headers))
    if not width <= len(names) <= len(grid.headers):
        raise UserError(
            f"{grid.name} has {width} columns, but source.names lists {len(names)}. "
            "Give one name for each column, in order."
        )
    grid.replaced = list(grid.headers)
    grid.headers[: len(names)] = names


def _open_parquet(content: Content) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(content.seekable(), buffer_size=2**18, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise damaged(content.name, error) from None
    schema = file.schema_arrow
    # pandas saves an unnamed index, such as the row numbers left after a filter, as a column.
    stored = [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]

    def tables(positions: list[int] | None) -> Iterator[pa.Table]:
        chosen = stored if positions is None else [stored[position] for position in positions]
        names = [schema.names[at] for at in chosen]
        distinct = len(set(schema.names)) == len(schema.names)
        size = _BATCH_CELLS // max(len(names), 8)
        if not file.metadata.num_rows:
            yield schema.empty_table().select(chosen)
            return
        try:
            for batch in file.iter_batches(size, columns=names if distinct else None):
                table = pa.Table.from_batches([batch]).select(names if distinct else chosen)
                table.validate(full=True)
                yield table.rename_columns([str(at) for at in chosen])
        except (pa.ArrowException, OSError) as error:
            raise damaged(content.name, error) from None

    headers = [schema.names[at] for at in stored]
    return Grid(content.name, headers, lambda at: numbered(tables(at)), {"format": "parquet"})


def _open_sas(content: Content, source: Source, kind: str) -> Grid:
    encoding = source.encoding or ("infer" if kind == "sas7bdat" else "latin-1")
    try:
        frame = pd.read_sas(content.seekable(), format=kind, encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{content.name}: {error}. Set source.encoding.") from None
    except (ValueError, struct.error, AttributeError, StopIteration) as error:
        raise damaged(content.name, error) from None
    table = pa.Table.from_pandas(frame, preserve_index=False)

    def batches(positions: list[int] | None) -> Iterator[Batch]:
        return (batch.only(positions) for batch in numbered(iter([table])))

    return Grid(content.name, table.column_names, batches, {"format": "sas"})
