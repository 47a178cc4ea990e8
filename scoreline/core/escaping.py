"""CSV and Markdown in which users' text stays text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scoreline.core.files import replacing

# CSV that is safe to open in a spreadsheet or a chart: users' text never runs as code.

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
# A signed number, or a lone sign, starts like a formula but cannot be one.
_HARMLESS = r"^[+-]?[0-9]*\.?[0-9]*$"
# `dvc plots` pastes a series into its page's script, which `</` could end and `<!` derail.
_MARKUP = "<(?=[/!])"
_BROKEN_MARKUP = "<\N{WORD JOINER}"


def append_csv(frame: pd.DataFrame, file: BinaryIO, header: bool) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    names = _as_text(pa.array(table.column_names, pa.string())).to_pylist()
    safe = pa.table([_as_text(column) for column in table.columns], names)
    pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=header))


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        append_csv(frame, file, header=True)


def write_series(path: Path, frame: pd.DataFrame) -> None:
    """A CSV for `dvc plots`. An unseen character keeps its labels from being markup."""
    write_csv(path, frame.replace(_MARKUP, _BROKEN_MARKUP, regex=True))


def series_label(label: str) -> str:
    """A label as `write_series` writes it."""
    return _as_text(pa.array([re.sub(_MARKUP, _BROKEN_MARKUP, label)]))[0].as_py()


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe marks a cell as text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.large_string())
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    # Few columns have such a cell, and to look is far quicker than to replace.
    if not pc.any(pc.match_substring_regex(column, _FORMULA)).as_py():
        return column
    escaped = pc.replace_substring_regex(column, _FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(column, _HARMLESS), column, escaped)


# Pieces of Markdown in which users' text stays text.


def code(value: object) -> str:
    """A code span on one line. Nothing in one becomes a tag, a link or a mention."""
    words = " ".join(str(value).split())
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in words)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], numbers: Sequence[int] = ()) -> str:
    """Padded, so that it also reads in a terminal. The columns in `numbers` align right."""
    lines = [[cell.replace("|", r"\|") for cell in row] for row in (header, *rows)]
    # One long cell, such as SQL, must not stretch every line.
    widths = [
        max([3, *(len(c) for c in column if len(c) <= 40)]) for column in zip(*lines, strict=True)
    ]
    rule = ["-" * (width - 1) + (":" if k in numbers else "-") for k, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            c.rjust(widths[k]) if k in numbers else c.ljust(widths[k]) for k, c in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [lines[0], rule, *lines[1:]]))
