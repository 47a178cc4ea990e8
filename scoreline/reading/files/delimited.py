"""CSV and its kin: a text file's separator and its rows."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import holds
from scoreline.reading.files.content import Content, long_cell
from scoreline.reading.files.grid import Batch, Grid, text_table
from scoreline.reading.files.layout import Layout, find_layout, head_rows
from scoreline.reading.files.stray_rows import RowFilter

# Fewer bytes than a cell may hold, so that no wrong separator makes a cell that is too long.
_SAMPLE_BYTES, _SAMPLE_LINES = 800_000, 200
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NUMBER = re.compile(r" *-?\d+([.,]\d{3})*([.,]\d+)? *")
_BLOCK_BYTES = 2**22
_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool = False  # spaces stand before cells, and so before their quotes
    declared: bool = False  # the first line is "sep=;"

    def records(self, lines: Iterable[str], name: str = "") -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded)
        for number in count(1):
            # The limit on a cell's size belongs to the whole process, so it is put back at once.
            usual = csv.field_size_limit(limits.CELL_CHARACTERS)
            try:
                row = next(rows, None)
            except csv.Error:
                raise long_cell(name, number) from None
            finally:
                csv.field_size_limit(usual)
            if row is None:
                return
            yield row


def find_dialect(content: Content) -> Dialect:
    sample = content.start(_SAMPLE_BYTES).decode(content.encoding, "ignore").removeprefix("\ufeff")
    lines = list(islice(io.StringIO(sample, newline=""), _SAMPLE_LINES))
    declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0]) if lines else None
    given = content.source.separator or ""
    separator = _NAMED.get(given.lower(), given) or (declared[1] if declared else _separator(lines))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise UserError(f'source.separator must be one character or "tab", not {separator!r}.')
    # Inside a quoted cell, such as reported speech, a space before a quote is no padding.
    cells = (cell for row in Dialect(separator).records(lines) for cell in row)
    padded = separator == " " or any(cell.startswith(' "') for cell in cells)
    return Dialect(separator, padded, bool(declared))


def _separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip()]
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    numbers = len(lines) > 1 and all(_NUMBER.fullmatch(line.strip()) for line in lines[1:])
    if numbers and best not in lines[0]:
        return _NO_SEPARATOR  # one column, with decimal commas
    if scores[best] > 1:
        return best
    return " " if lines and _is_spaced(lines) else best if scores[best] else _NO_SEPARATOR


def _score(lines: list[str], separator: str) -> float:
    """Up to 1 for rows of equal length, plus up to 1 for cells free of other separators."""
    rows = list(Dialect(separator, padded=True).records(lines))
    split = [row for row in rows if len(row) > 1]
    if not split or (5 * len(split) < len(rows) and len(rows[-1]) == len(rows[0]) == 1):
        return 0
    even = Counter(map(len, split)).most_common(1)[0][1] / len(rows)
    cells = [cell for row in split[:30] for cell in row[:100]]
    others = re.compile(r"[\t;|]|,(?! )")
    clean = sum(bool(_NUMBER.fullmatch(cell) or not others.search(cell)) for cell in cells)
    return even + clean / len(cells)


def _is_spaced(lines: list[str]) -> bool:
    """Columns set apart by spaces, and not one column of names or sentences."""
    rows = list(Dialect(" ", padded=True).records(lines))
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[-1])
    return width > 1 and alike >= 0.8 * len(rows) and numeric >= (1 if width > 2 else 2)


def open_delimited(content: Content) -> Grid:
    dialect = find_dialect(content)
    head = list(islice(dialect.records(content.lines(), content.name), head_rows(content)))
    if dialect.declared:
        head[0] = []
    layout = find_layout(content, head)
    if layout.header_row is not None and content.start(1) == b'"':
        names, body = head[layout.header_row], list(filter(any, head[layout.start :]))[:5]
        if body and all(len(row) == len(names) + 1 and row[-1] for row in body):
            names.insert(0, "")  # R writes no header above its row names
            layout = find_layout(content, head)
    return _Body(content, dialect, layout).grid


class _Body:
    """The rows below the header. Arrow reads regular ones, and Python's csv module uneven ones."""

    def __init__(self, content: Content, dialect: Dialect, layout: Layout) -> None:
        self.content, self.dialect, self.layout = content, dialect, layout
        self.width = len(layout.headers)
        self._cut_row: int | None = None  # the last row, if it alone is short and has no line break
        separator = None if dialect.separator == _NO_SEPARATOR else dialect.separator
        facts = {"format": "delimited", "encoding": content.encoding, "separator": separator}
        self._cases = RowFilter(layout, self._tables, **facts)
        self.grid = Grid(content.name, list(layout.headers), self.batches, self._cases.account)

    def batches(self, positions: list[int]) -> Iterator[Batch]:
        for batch in self._cases.batches(positions):
            if self._cut_row in batch.rows[-1:]:
                raise self._fault(
                    batch.rows[-1],
                    "the file stops in the middle of this row. "
                    "Export it again or, if the row is whole, end it with a line break.",
                )
            yield batch

    def _tables(self) -> Iterator[pa.Table]:
        """Every row, empty ones too, so that rows keep their numbers."""
        done = self.layout.start
        # After a fault, the careful reader goes on, and can name the row.
        with suppress(pa.ArrowInvalid, UnicodeError):
            if not self.dialect.padded:
                for table in self._regular():
                    yield self._checked(table, done + 1)
                    done += len(table)
                return
        records = self.dialect.records(self.content.lines(), self.content.name)
        rows = self._evened(islice(records, done, None), done + 1)
        while chunk := list(islice(rows, _BATCH_CELLS // self.width + 1)):
            yield self._checked(text_table(chunk, self.width), done + 1)
            done += len(chunk)

    def _regular(self) -> Iterator[pa.Table]:
        names = [str(position) for position in range(self.width)]
        reading = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=self.layout.start,
            encoding=self.content.encoding,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.dialect.separator, newlines_in_values=True, ignore_empty_lines=False
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["", " "],
            strings_can_be_null=True,
        )
        packed, path = self.content.compression, str(self.content.path)
        with self.content.open() if packed else pa.OSFile(path) as stream:
            for batch in arrow_csv.open_csv(stream, reading, parsing, converting):
                yield pa.Table.from_batches([batch])

    def _evened(self, records: Iterable[list[str]], first: int) -> Iterator[list[str]]:
        """Short rows end in blanks, as typed files do. A long row has lost its alignment."""
        short, is_cut, number = 0, False, first
        for number, row in enumerate(records, first):
            if any(cell.strip() for cell in row[self.width :]):
                raise self._fault(
                    number,
                    f"found {len(row)} cells where the table has {self.width} columns. Put quotes "
                    f"around any cell that holds the separator {self.dialect.separator!r}, "
                    "or set source.separator or source.header.",
                )
            is_cut = 1 < len(row) < self.layout.width
            short += is_cut
            yield row[: self.width] + [""] * (self.width - len(row))
        if is_cut and short == 1 and not deque(self.content.lines(), 1)[0].endswith(("\n", "\r")):
            self._cut_row = number
        if short:
            self._cases.account["short_rows"] = short

    def _checked(self, table: pa.Table, first: int) -> pa.Table:
        for column in table.columns:
            if column.nbytes > limits.CELL_CHARACTERS:
                too_long = pc.greater(pc.utf8_length(column), limits.CELL_CHARACTERS)
                if (at := pc.index(too_long, True).as_py()) >= 0:
                    raise long_cell(self.content.name, first + at)
            if self.width > 1 and holds(column, b"\n"):
                self._check_quotes(column, first)
        return table

    def _check_quotes(self, column: pa.ChunkedArray, first: int) -> None:
        """A quote that is never closed makes one cell of the rows below it."""
        separator = self.dialect.separator
        enough = pc.greater_equal(pc.count_substring(column, separator), self.width - 1)
        for at in np.flatnonzero(enough.fill_null(False)).tolist():
            lines = column[at].as_py().splitlines()[1:]
            whole = [line for line in lines if line.count(separator) == self.width - 1]
            is_prose = any(f"{separator} " in line for line in whole)
            if whole and len(whole) >= len(lines) - 1 and not is_prose:
                raise self._fault(
                    first + at,
                    "a quote opens here and is not closed, so the rows below would be lost in one "
                    "cell. Close or remove it.",
                )

    def _fault(self, row: int, problem: str) -> UserError:
        return UserError(f"{self.content.name}, row {row}: {problem}")
