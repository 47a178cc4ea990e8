"""Excel and OpenDocument workbooks: the sheet that holds the table, as text like a CSV file's."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from itertools import product
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

import python_calamine as calamine

from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import category_key, column_key
from scoreline.core.schema import Source
from scoreline.reading.cells.spellings import spell
from scoreline.reading.cells.units import shifted
from scoreline.reading.doubts import Doubt
from scoreline.reading.files.compression import Content, check_size, damaged
from scoreline.reading.files.grid import Batch, Expected, Grid, check_width, numbered, text_table
from scoreline.reading.files.layout import HEAD_ROWS, Layout, find_layout
from scoreline.reading.files.stray_rows import RowFilter

# What calamine does not tell of an .xlsx cell: its stored digits, and if it shows as per cent.

_BUILT_IN_PERCENT = {"9", "10"}
_PLACE = re.compile(r"([A-Z]+)(\d+)")
_LITERAL = re.compile(r'"[^"]*"|\\.')


class NumberCell(NamedTuple):
    row: int  # counted from 0, as is the column
    column: int
    digits: str
    percent: bool


def number_cells(workbook: bytes, sheet: str, every: bool) -> Iterator[NumberCell]:
    """Those shown as per cent, or `every` one. None for the other workbook formats."""
    with (
        suppress(KeyError, zipfile.BadZipFile, ParseError),
        zipfile.ZipFile(io.BytesIO(workbook)) as archive,
    ):
        styled = "xl/styles.xml" in archive.namelist()
        styles = _percent_styles(archive.read("xl/styles.xml")) if styled else set()
        if styles or every:
            with archive.open(_part_of(archive, sheet)) as part:
                yield from _xml_cells(part, styles, every)


def _percent_styles(part: bytes) -> set[str]:
    styles = fromstring(part)
    formats = _BUILT_IN_PERCENT | {
        entry.attrib["numFmtId"]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", entry.attrib["formatCode"])
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in cell_styles if style.get("numFmtId") in formats}


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = {e.get("name"): e for e in book.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    target = {e.get("Id"): e.attrib["Target"] for e in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _xml_cells(part: IO[bytes], styles: set[str], every: bool) -> Iterator[NumberCell]:
    for _, element in iterparse(part):
        if element.tag.endswith("}row"):
            for cell in element:
                percent = cell.get("s") in styles
                if (percent or every) and (place := _PLACE.fullmatch(cell.get("r", ""))):
                    column = reduce(lambda total, char: 26 * total + ord(char) - 64, place[1], 0)
                    digits = cell.findtext("{*}v", "")
                    yield NumberCell(int(place[2]) - 1, column - 1, digits, percent)
            element.clear()


# What calamine does not tell of an .ods sheet: its merged cells, and how numbers are stored.

Corner = tuple[int, int]  # a row and a column, counted from 0
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CONTENT = "content.xml"
_EXACT_DIGITS = 15


def is_open_document(workbook: bytes) -> bool:
    if not workbook.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return _CONTENT in archive.namelist()


def open_document_cells(
    workbook: bytes, sheet: str
) -> tuple[list[NumberCell], list[tuple[Corner, Corner]]]:
    """The numbers that are long or shown as per cent, and the corners of each merged range."""
    numbers, merged = [], []
    for rows, columns, cell in _filled_cells(workbook, sheet):
        digits = cell.get(f"{_OFFICE}value", "")
        percent = cell.get(f"{_OFFICE}value-type") == "percentage"
        if percent or len(digits) > _EXACT_DIGITS:
            numbers += [NumberCell(*place, digits, percent) for place in product(rows, columns)]
        down, across = _count(cell, "rows-spanned") - 1, _count(cell, "columns-spanned") - 1
        if down or across:
            merged += [((r, c), (r + down, c + across)) for r, c in product(rows, columns)]
    return numbers, merged


def _filled_cells(workbook: bytes, sheet: str) -> Iterator[tuple[range, range, Element]]:
    """Each with the rows and columns that it stands for, since equal neighbours are stored once."""
    name, rows = None, range(0)
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive, archive.open(_CONTENT) as content:
        for event, element in iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                name = element.get(f"{_TABLE}name")
            elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
                if name == sheet:
                    rows, columns = _next(rows, _count(element, "rows-repeated")), range(0)
                    for cell in element:
                        columns = _next(columns, _count(cell, "columns-repeated"))
                        if cell.get(f"{_OFFICE}value-type"):
                            yield rows, columns, cell
                element.clear()


def _next(last: range, count: int) -> range:
    return range(last.stop, last.stop + count)


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


# The sheet that holds the table.

_EXACT = 2.0**53  # calamine gives floats, which hold every whole number up to here
_LONGEST_ID = 1e40


@dataclass
class _Sheet:
    name: str
    cells: Any
    layout: Layout

    @property
    def size(self) -> int:
        return (self.cells.end[0] + 1 - self.layout.start) * self.layout.width

    def holds(self, names: set[str]) -> int:
        return len(names & set(map(column_key, self.layout.headers)))

    def rivals(self, other: "_Sheet") -> bool:
        """Whether it is of like size or has like columns, as a list of codes or notes has not."""
        shared = self.holds(set(map(column_key, other.layout.headers)) - {""})
        return 2 * self.size > other.size or 2 * shared > other.layout.width


def open_workbook(content: Content, source: Source, expected: Expected) -> Grid:
    file = content.seekable()
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
            check_size(content.name, size, limits.UNPACKED_WORKBOOK_BYTES)
        # From its bytes, because a path would be judged by its extension.
        data = file.read_bytes() if isinstance(file, Path) else file.getvalue()
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            _Sheet(name, cells, _layout(content.name, cells, source, expected))
            for name in _candidates(content.name, book, source.sheet)
            if (cells := _cells(book, name)).height
        ]
    except calamine.PasswordError:
        raise UserError(f"{content.name} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise damaged(content.name, error) from None
    if not sheets:
        raise UserError(f"{content.name} is empty: no sheet that was read has any cells.")
    sheet, doubts = _choose(content.name, sheets, expected)
    layout = sheet.layout
    account = {"format": "workbook", "sheet": sheet.name, **layout.account()}
    try:
        rows = _rows_as_shown(data, sheet)
    except (ParseError, ValueError, zipfile.BadZipFile) as error:
        raise damaged(content.name, error) from None
    table = text_table(_spelt(rows[layout.start :], sheet.cells.start[1]), len(layout.headers))

    def batches(positions: list[int]) -> Iterator[Batch]:
        for batch in RowFilter(layout, account)(lambda: numbered([table], layout.start + 1)):
            yield batch.only(positions)

    has_header = layout.header_row is not None
    return Grid(content.name, list(layout.headers), batches, account, has_header, doubts=doubts)


def _candidates(name: str, book: Any, wanted: str | None) -> list[str]:
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        return [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible] or names
    if alike := [sheet for sheet in names if category_key(sheet) == category_key(wanted)]:
        return alike[:1]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise unknown(f"{name}: source.sheet", wanted, names, "sheet")


def _cells(book: Any, sheet: str) -> Any:
    try:
        return book.get_sheet_by_name(sheet, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(sheet, load_merged_cells=False)


def _layout(name: str, cells: Any, source: Source, expected: Expected) -> Layout:
    check_width(name, cells.width)
    count = cells.start[0] + HEAD_ROWS + int(source.header or 0)
    # From the sheet's first row, so that rows keep their numbers.
    head = cells.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    return find_layout(name, _spelt(head, cells.start[1]), source, expected.headers)


def _rows_as_shown(workbook: bytes, sheet: _Sheet) -> list[list[Any]]:
    rows = sheet.cells.to_python(skip_empty_area=False, preserve_errors=True)
    numbers: Iterable[NumberCell]
    if is_open_document(workbook):
        numbers, merged = open_document_cells(workbook, sheet.name)
    else:
        long = any(type(cell) is float and abs(cell) >= _EXACT for row in rows for cell in row)
        numbers, merged = number_cells(workbook, sheet.name, every=long), _merged(sheet.cells)
    _show_numbers(rows, numbers)
    _fill_merged(rows, merged, sheet.layout.start)
    return rows


def _merged(cells: Any) -> list[tuple[Corner, Corner]]:
    with suppress(calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported):
        return list(cells.merged_cell_ranges)
    return []


def _show_numbers(rows: list[list[Any]], numbers: Iterable[NumberCell]) -> None:
    """Per cent as it would be saved to CSV, and long whole numbers with the file's own digits."""
    for row, column, digits, percent in numbers:
        value: Any = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if type(value) not in (int, float):
            continue
        if percent:
            rows[row][column] = f"{spell(shifted(value, 2))}%"
        elif _EXACT <= abs(value) < _LONGEST_ID:
            rows[row][column] = int(Decimal(digits))


def _fill_merged(rows: list[list[Any]], merged: list[tuple[Corner, Corner]], start: int) -> None:
    """A merged cell's value is stored in its first corner. A caption on its own row stays there."""
    for (top, left), (bottom, right) in merged:
        if not (start <= top < len(rows) and left < len(rows[top])):
            continue
        value = rows[top][left]
        for row in rows[top : bottom + 1]:
            if sum(cell != "" for cell in row) > (row is rows[top]):
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _spelt(rows: list[list[Any]], first_column: int) -> list[list[str]]:
    """Every error, such as #REF!, becomes the one that is known to mean "unknown"."""
    return [
        [
            "#N/A" if type(cell) is calamine.CellError else spell(cell) or ""
            for cell in row[first_column:]
        ]
        for row in rows
    ]


def _choose(name: str, sheets: list[_Sheet], expected: Expected) -> tuple[_Sheet, list[Doubt]]:
    """The largest table that fits. A second that fits is a doubt."""
    names = {column_key(text) for text in (*expected.required, expected.target) if text}
    most = max(sheet.holds(names) for sheet in sheets)
    if most:
        fitting = [sheet for sheet in sheets if 2 * sheet.holds(names) > most]
    else:
        fitting = [sheet for sheet in sheets if sheet.layout.valued and sheet.layout.width > 1]
    best = max(fitting or sheets, key=lambda sheet: sheet.size)
    rivals = tuple(
        sheet.name for sheet in fitting or sheets if sheet.size and (most or sheet.rivals(best))
    )
    if len(rivals) < 2:
        return best, []
    problem = f"{name} has a table on each of these sheets: {listing(rivals)}."
    return best, [Doubt(None, "source.sheet", problem, "Set source.sheet to one of them.", rivals)]
