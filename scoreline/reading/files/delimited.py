"""CSV and its kin: Arrow reads regular files, and Python's csv module those with uneven rows."""

import mmap
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.cells.spellings import has_longer, holds
from scoreline.reading.files.compression import Content
from scoreline.reading.files.dialect import Dialect, find_dialect, long_cell
from scoreline.reading.files.grid import Batch, Expected, Grid, check_width, numbered, text_table
from scoreline.reading.files.layout import HEAD_ROWS, Layout, find_layout
from scoreline.reading.files.stray_rows import RowFilter

_BLOCK_BYTES = 2**22
_BATCH_CELLS = 500_000


def open_delimited(content: Content, source: Source, expected: Expected) -> Grid:
    dialect = find_dialect(content, source)
    head = list(islice(dialect.records(content), HEAD_ROWS + int(source.header or 0)))
    check_width(content.name, max(map(len, head), default=0))
    if dialect.declared:
        head[0] = []
    layout = find_layout(content.name, head, source, expected.headers)
    layout = _fit_header(content, layout, head)
    account = {"format": "delimited", **dialect.account(), **layout.account()}

    keep = RowFilter(layout, account)

    def batches(positions: list[int] | None) -> Iterator[Batch]:
        body = _Body(content, dialect, layout, account, at_once=positions is None)
        tables = list(body.tables()) if body.at_once else None
        for cells, rows in keep(lambda: numbered(tables or body.tables(), layout.start + 1)):
            if len(rows) and rows[-1] == body.cut_row:
                raise UserError(
                    f"{content.name}, row {rows[-1]}: the file stops in the middle of this row. "
                    "Export it again or, if the row is whole, end it with a line break."
                )
            yield Batch(cells, rows).only(positions)

    return Grid(content.name, list(layout.headers), batches, account, layout.header_row is not None)


def _fit_header(content: Content, layout: Layout, head: list[list[str]]) -> Layout:
    """The table is as wide as its header, or without one as most of its rows."""
    body = [row for row in head[layout.start :] if any(row)]
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    named = usual if layout.header_row is None else len(head[layout.header_row])
    headers = layout.headers[:named]
    one_more = all(len(row) == named + 1 and row[-1] for row in body[:5])
    if body and one_more and content.start(1) == b'"':  # R writes no header above its row names
        return replace(layout, headers=["", *headers])
    width = min(layout.width, named)
    return replace(
        layout,
        headers=headers,
        width=width,
        valued=frozenset(at for at in layout.valued if at < width),
        worded=frozenset(at for at in layout.worded if at < width),
    )


@dataclass
class _Body:
    content: Content
    dialect: Dialect
    layout: Layout
    account: dict[str, Any]
    at_once: bool  # all cores share the parsing, which takes memory for the whole file
    cut_row: int | None = None  # the last row, if it alone is short and has no line break

    @property
    def width(self) -> int:
        return len(self.layout.headers)

    @cached_property
    def _may_quote(self) -> bool:
        """Without a quote below the header no cell holds a line break, which saves two passes."""
        if not self.at_once or self.content.compression or self.dialect.encoding != "utf-8":
            return True
        with (
            self.content.open() as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            header_end = re.search(rb"[\r\n]|$", data) if self.layout.start else None
            return data.find(b'"', header_end.start() if header_end else 0) >= 0

    def tables(self) -> Iterator[pa.Table]:
        """Every row below the header, empty ones too, so that rows keep their numbers."""
        row = self.layout.start
        for table in self._all_tables():
            self._check_cells(table, row + 1)
            row += len(table)
            yield table
        if row == self.layout.start:
            yield text_table([], self.width)

    def _all_tables(self) -> Iterator[pa.Table]:
        done = self.layout.start
        if not self.dialect.padded:
            try:
                for table in self._regular():
                    done += len(table)
                    yield table
                return
            except (pa.ArrowInvalid, UnicodeError):
                pass  # the careful reader goes on from here, and can name the row at fault
        rows = self._evened(islice(self.dialect.records(self.content), done, None), done + 1)
        while chunk := list(islice(rows, _BATCH_CELLS // self.width + 1)):
            yield text_table(chunk, self.width)

    def _regular(self) -> Iterator[pa.Table]:
        names = [str(position) for position in range(self.width)]
        reading = arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=self.dialect.lines_in(self.content, self.layout.start),
            encoding=self.dialect.encoding,
            block_size=_BLOCK_BYTES,
            use_threads=self.at_once,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.dialect.separator,
            newlines_in_values=self._may_quote,
            ignore_empty_lines=False,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["", " "],
            strings_can_be_null=True,
        )
        packed, path = self.content.compression, str(self.content.path)
        if self.at_once and not packed:
            with suppress(pa.ArrowInvalid):  # batches still get as far as the uneven row
                yield arrow_csv.read_csv(pa.OSFile(path), reading, parsing, converting)
                return
        with self.content.open() if packed else pa.OSFile(path) as stream:
            for batch in arrow_csv.open_csv(stream, reading, parsing, converting):
                yield pa.Table.from_batches([batch])

    def _evened(self, records: Iterable[list[str]], first: int) -> Iterator[list[str]]:
        """Short rows end in blanks, as typed files do. A long row has lost its alignment."""
        short, is_cut, number = 0, False, first
        for number, row in enumerate(records, first):
            if any(cell.strip() for cell in row[self.width :]):
                raise UserError(
                    f"{self.content.name}, row {number}: found {len(row)} cells where the table "
                    f"has {self.width} columns. Put quotes around any cell that holds the "
                    f"separator {self.dialect.separator!r}, "
                    "or set source.separator or source.header."
                )
            is_cut = 1 < len(row) < self.layout.width
            short += is_cut
            yield row[: self.width] + [""] * (self.width - len(row))
        if is_cut and short == 1 and not self.dialect.ends_whole(self.content):
            self.cut_row = number
        if short:
            self.account["short_rows"] = short

    def _check_cells(self, table: pa.Table, first: int) -> None:
        for column in table.columns:
            if has_longer(column, limits.CELL_CHARACTERS):
                at = pc.index(pc.greater(pc.utf8_length(column), limits.CELL_CHARACTERS), True)
                if at.as_py() >= 0:
                    raise long_cell(self.content.name, first + at.as_py())
            if self.width > 1 and self._may_quote and holds(column, b"\n"):
                self._check_quotes(column, first)

    def _check_quotes(self, column: pa.ChunkedArray, first: int) -> None:
        """A quote that is never closed makes one cell of the rows below it."""
        separator = self.dialect.separator
        enough = pc.greater_equal(pc.count_substring(column, separator), self.width - 1)
        for at in np.flatnonzero(enough.fill_null(False)):
            lines = column[at].as_py().splitlines()[1:]
            whole = [line for line in lines if line.count(separator) == self.width - 1]
            is_prose = any(f"{separator} " in line for line in whole)
            if whole and len(whole) >= len(lines) - 1 and not is_prose:
                raise UserError(
                    f"{self.content.name}, row {first + at}: a quote opens here and is not closed, "
                    "so the rows below would be lost in one cell. Close or remove it."
                )
