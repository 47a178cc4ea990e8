"""Write scored batches as CSV or Parquet, to a file or standard output, whole or not at all."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.files import replacing
from scoreline.core.spreadsheet import append_csv

STANDARD_OUTPUT = Path("-")
_BYTES_IN_MEMORY = 2**24


def write_scores(batches: Iterator[pd.DataFrame], out: Path) -> None:
    if out == STANDARD_OUTPUT:
        _pour(_write_csv, batches, sys.stdout.buffer)
        return
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(out.suffix.lower())
    if write is None:
        raise UserError(f"{out}: the output's name must end in .csv or .parquet, or be - to print.")
    with replacing(out) as scratch, scratch.open("wb") as file:
        if scratch == out:
            _pour(write, batches, file)
        else:
            write(batches, file)


def _pour(write: Callable[..., None], batches: Iterator[pd.DataFrame], pipe: BinaryIO) -> None:
    """A pipe cannot take rows back, so it gets none until all are scored."""
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as held:
        write(batches, held)
        held.seek(0)
        copyfileobj(held, pipe)


def _write_csv(batches: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    for number, batch in enumerate(batches):
        append_csv(batch, file, header=number == 0)


def _write_parquet(batches: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    # Each batch has its own set of categories, and a file has one schema.
    as_text = (one.astype(dict.fromkeys(one.select_dtypes("category"), "str")) for one in batches)
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in as_text)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
