"""CSV and its kin: a text file's encoding, its separator and its rows."""

import codecs
import csv
import io
import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.cells.spellings import holds
from scoreline.reading.doubts import quoted
from scoreline.reading.files.compression import Content
from scoreline.reading.files.grid import Batch, Expected, Grid, check_width, numbered, text_table
from scoreline.reading.files.layout import HEAD_ROWS, Layout, find_layout
from scoreline.reading.files.stray_rows import RowFilter

_SAMPLE_BYTES = 2**22
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251"),
    *("cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5hkscs"),
]
# Western files are much the commonest, and a word or two, such as "Città", leaves a near tie.
_ODDS: dict[str | None, float] = {"cp1252": 1.3}
# No character of these encodings, bar UTF-16 and UTF-32, has a byte below "@" in common use.
_WORDS_APART = bytes.maketrans(bytes(range(64)), b" " * 64)


def known_encoding(given: str) -> str:
    try:
        "".encode(given), b" ".decode(given, "ignore")
    except LookupError:
        raise UserError(
            f'source.encoding: "{given}" is not a known encoding. Try utf-8 or cp1252.'
        ) from None
    return codecs.lookup(given).name


def text_encoding(content: Content, given: str | None) -> str:
    """The one that the user names, or else chardet's guess."""
    if given:
        return known_encoding(given)
    import chardet

    # Among a table's digits and English names, chardet takes a £ for Polish and Russian for
    # Western text. So it is shown only the words that differ between encodings.
    sample = content.start(_SAMPLE_BYTES)
    words = [] if sample.isascii() else sample.translate(_WORDS_APART).split()
    words = [word for word in dict.fromkeys(words) if not word.isascii()]
    fits = chardet.detect_all(
        sample if b"\0" in sample else b" ".join(words),
        ignore_threshold=True,
        include_encodings=_ENCODINGS,
        empty_input_encoding="utf-8",
        compat_names=False,
    )
    found = max(fits, key=lambda fit: fit["confidence"] * _ODDS.get(fit["encoding"], 1))["encoding"]
    if found is None:
        raise UserError(
            f"{content.name} is not text in an encoding that can be recognised. Save it as CSV in "
            "UTF-8, Excel or Parquet, or set source.encoding."
        )
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if not encoding.startswith("utf"):
        examples = (quoted(word.decode(encoding, "replace")) for word in words[:4])
        _tell_guess(content.name, encoding, ", ".join(examples))
    return encoding


@cache  # a command may open the file several times
def _tell_guess(name: str, encoding: str, examples: str) -> None:
    print(
        f"{name} is not UTF-8 and does not say what it is. It is read as {encoding}, which gives "
        f"{examples}. If that looks wrong, save it as UTF-8 or name its encoding "
        "(source.encoding, --encoding), such as cp1252 for Western text.",
        file=sys.stderr,
    )


# Its separator, and its rows as Python's csv module sees them.

_SAMPLE_LINES = 200
_LONGEST_LINE = 16 * limits.CELL_CHARACTERS
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NUMBER = re.compile(r" *-?\d+([.,]\d{3})*([.,]\d+)? *")


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str = _NO_SEPARATOR
    padded: bool = False  # spaces stand before cells, and so before their quotes
    declared: bool = False  # the first line is "sep=;"

    def account(self) -> dict[str, Any]:
        separator = None if self.separator == _NO_SEPARATOR else self.separator
        return {"encoding": self.encoding, "separator": separator}

    def lines(self, content: Content) -> Iterator[str]:
        with io.TextIOWrapper(content.open(), self.encoding, newline="") as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                    if len(line) == _LONGEST_LINE:
                        raise long_cell(content.name, number)
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                raise UserError(
                    f"{content.name} is not all {self.encoding} text. Save it as UTF-8, or set "
                    "source.encoding to its encoding, such as cp1252."
                ) from None

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded)
        return iter(partial(_next_row, rows), None)

    def records(self, content: Content) -> Iterator[list[str]]:
        done = 0
        try:
            for record in self.reader(self.lines(content)):
                done += 1
                yield record
        except csv.Error:
            raise long_cell(content.name, done + 1) from None

    def lines_in(self, content: Content, records: int) -> int:
        """How many lines the first records take, since a cell may hold line breaks."""
        taken = count()
        lines = (line for line, _ in zip(self.lines(content), taken, strict=False))
        deque(islice(self.reader(lines), records), 0)
        return next(taken)

    def ends_whole(self, content: Content) -> bool:
        return deque(self.lines(content), 1)[0].endswith(("\n", "\r"))


def _next_row(rows: Iterator[list[str]]) -> list[str] | None:
    """The limit on a cell's size belongs to the whole process, so it is put back at once."""
    usual = csv.field_size_limit(limits.CELL_CHARACTERS)
    try:
        return next(rows, None)
    finally:
        csv.field_size_limit(usual)


def long_cell(name: str, row: int) -> UserError:
    return UserError(
        f"{name}, row {row}: a cell is longer than the limit of {limits.CELL_CHARACTERS:,} "
        "characters. Shorten it, or look for a quote that is never closed."
    )


def find_dialect(content: Content, source: Source) -> Dialect:
    encoding = text_encoding(content, source.encoding)
    lines, size = [], 0
    for line in islice(Dialect(encoding).lines(content), _SAMPLE_LINES):
        lines.append(line[: limits.CELL_CHARACTERS // _SAMPLE_LINES * 20])
        if (size := size + len(lines[-1])) > limits.CELL_CHARACTERS * 0.8:
            break
    declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0]) if lines else None
    given = source.separator and _NAMED.get(source.separator.lower(), source.separator)
    separator = given or (declared[1] if declared else _separator(lines))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise UserError(f'source.separator must be one character or "tab", not {separator!r}.')
    return Dialect(encoding, separator, _is_padded(lines, separator), bool(declared))


def _is_padded(lines: list[str], separator: str) -> bool:
    if separator == " ":
        return True
    if not any(f'{separator} "' in line for line in lines):
        return False
    # Inside a quoted cell, such as reported speech, the same characters are no padding.
    rows = Dialect("", separator).reader(lines)
    return any(cell.startswith(' "') for row in rows for cell in row)


def _separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip()]
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    numbers = len(lines) > 1 and all(_NUMBER.fullmatch(line.strip()) for line in lines[1:])
    if numbers and best not in lines[0]:
        return _NO_SEPARATOR  # one column, with decimal commas
    if scores[best] > 1:
        return best
    return " " if _is_spaced(lines) else best if scores[best] else _NO_SEPARATOR


def _score(lines: list[str], separator: str) -> float:
    """Up to 1 for rows of equal length, plus up to 1 for cells free of other separators."""
    rows = list(Dialect("", separator, padded=True).reader(lines))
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
    rows = list(Dialect("", " ", padded=True).reader(lines))
    if not rows:
        return False
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[-1])
    return width > 1 and alike >= 0.8 * len(rows) and numeric >= (1 if width > 2 else 2)


# Arrow reads regular files, and Python's csv module those with uneven rows.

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

    def batches(positions: list[int]) -> Iterator[Batch]:
        body = _Body(content, dialect, layout, account)
        for cells, rows in keep(lambda: numbered(body.tables(), layout.start + 1)):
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
    cut_row: int | None = None  # the last row, if it alone is short and has no line break

    @property
    def width(self) -> int:
        return len(self.layout.headers)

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
            if (pc.max(pc.binary_length(column)).as_py() or 0) > limits.CELL_CHARACTERS:
                at = pc.index(pc.greater(pc.utf8_length(column), limits.CELL_CHARACTERS), True)
                if at.as_py() >= 0:
                    raise long_cell(self.content.name, first + at.as_py())
            if self.width > 1 and holds(column, b"\n"):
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
