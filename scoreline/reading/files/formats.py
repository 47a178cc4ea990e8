"""Open a file in whichever format it has. Its first bytes tell, never its name."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.files.arff import open_arff
from scoreline.reading.files.content import Content, Expected
from scoreline.reading.files.delimited import open_delimited
from scoreline.reading.files.grid import Grid
from scoreline.reading.files.json_lines import open_json_lines
from scoreline.reading.files.parquet import open_folder, open_parquet
from scoreline.reading.files.statistical import open_statistical
from scoreline.reading.files.workbook import open_workbook

_START_BYTES = 2**16  # an ARFF file may open with pages of comments
# No pattern below may fit the start of a table in text, whatever words that holds.
_READERS: dict[bytes, Callable[[Content], Grid]] = {
    rb"PAR1\x15": open_parquet,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": open_workbook,
    rb"\0{12}\xc2\xea\x81\x60": partial(open_statistical, "sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": partial(open_statistical, "xport"),
    rb"<stata_dta>|[f-s][\0-\x02]\x01": partial(open_statistical, "dta"),
    rb"\$FL[23]@": partial(open_statistical, "sav"),
    rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*@relation\b": open_arff,
    rb'(?:\s*+(?:#|//|`)[^\r\n]*+)*+\s*(\[\s*[{[]|\{\s*")': open_json_lines,
}
_OTHERS = {
    "a PDF document": rb"%PDF-",
    "an RTF document": rb"\{\\rtf",
    "a web page or XML": rb"(?i)\s*<(!doctype|html|\?xml|table|head|meta)[\s>]",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE)",
    "a dBase table": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0",
    "a tar archive": rb".{257}ustar( {2})?\0",
    "a 7z, RAR or LZ4 archive": rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,9}\0",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0|\xff{4}..\0\0",
    "an ORC file": rb"ORC.{0,40}\0",
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an R data file": rb"RD[ABX][23]\n[ABX]\n|X\n\0\0\0[\x02\x03]",
    "a SAS catalogue": rb"\0{12}\xc2\xea\x81\x63",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\* ",
    "an SPSS portable file": rb".{40}ASCII SPSS PORT FILE",
    "a Git LFS pointer, not the file itself": rb"version https://git-lfs",
}


def open_grid(path: Path, source: Source, expected: Expected, name: str | None = None) -> Grid:
    """The table in a file, or in a folder of Parquet files."""
    name = name or str(path)
    if path.is_dir():
        grid = open_folder(path, name)
    else:
        content = Content(path, name, source, expected)
        grid = _reader(content)(content)
        if content.compression:
            grid.layout["compression"] = content.compression
    if not grid.headers:
        raise UserError(f"{name} has no columns. Export it again.")
    if source.names:
        _name_columns(grid, source.names)
    return grid


def _reader(content: Content) -> Callable[[Content], Grid]:
    start = content.start(_START_BYTES).removeprefix(codecs.BOM_UTF8)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        start = start.decode("utf-16", "ignore").encode()
    for what, pattern in _OTHERS.items():
        if re.match(pattern, start, re.DOTALL):
            raise UserError(f"{content.name} is {what}. Save the table as CSV, Excel or Parquet.")
    fitting = (read for pattern, read in _READERS.items() if re.match(pattern, start))
    return next(fitting, open_delimited)


def _name_columns(grid: Grid, names: list[str]) -> None:
    width = grid.layout.get("columns", len(grid.headers))
    if not width <= len(names) <= len(grid.headers):
        raise UserError(
            f"{grid.name} has {width} columns, but source.names lists {len(names)}. "
            "Give one name for each column, in order."
        )
    grid.replaced = list(grid.headers)
    grid.headers[: len(names)] = names
