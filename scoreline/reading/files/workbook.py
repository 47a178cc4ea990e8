"""Excel and OpenDocument workbooks: the sheet that holds the table, as text like a CSV file's."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol

from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import category_key, column_key
from scoreline.reading.cells.numbers import shifted
from scoreline.reading.cells.spellings import spell
from scoreline.reading.doubts import Doubt
from scoreline.reading.files.content import Content, check_size, damaged
from scoreline.reading.files.grid import Grid, check_width, text_table
from scoreline.reading.files.layout import Layout, find_layout, head_rows
from scoreline.reading.files.stray_rows import RowFilter

Corner = tuple[int, int]  # a row and a column, counted from 0
Number = tuple[Corner, str, bool]  # a cell, its stored digits, and whether it shows as per cent
Merged = list[tuple[Corner, Corner]]

_EXACT = 2.0**53  # calamine gives floats, which hold every whole number up to here
_LONGEST_ID = 1e40
_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|\\.')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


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


def open_workbook(content: Content) -> Grid:
    # From its bytes, because a path would be judged by its extension.
    data = content.whole()
    try:
        archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        size = sum(member.file_size for member in archive.infolist()) if archive else 0
        check_size(content.name, size, limits.UNPACKED_WORKBOOK_BYTES)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, doubts = _choose(content, list(_sheets(content, book)))
        rows = _rows_as_shown(sheet, archive)
    except calamine.PasswordError:
        raise UserError(f"{content.name} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, BadZipFile, ParseError, ValueError) as error:
        raise damaged(content.name, error) from None
    layout = sheet.layout
    table = text_table(_spelt(rows[layout.start :], sheet.cells.start[1]), len(layout.headers))
    cases = RowFilter(layout, lambda: [table], format="workbook", sheet=sheet.name)
    return Grid(content.name, list(layout.headers), cases.batches, cases.account, doubts=doubts)


def _sheets(content: Content, book: Any) -> Iterator[_Sheet]:
    for name in _candidates(content.name, book, content.source.sheet):
        try:
            cells = book.get_sheet_by_name(name, load_merged_cells=True)
        except calamine.MergedCellsNotSupported:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
        if cells.height:
            check_width(content.name, cells.width)
            count = cells.start[0] + head_rows(content)
            # From the sheet's first row, so that rows keep their numbers.
            head = cells.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
            yield _Sheet(name, cells, find_layout(content, _spelt(head, cells.start[1])))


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


def _choose(content: Content, sheets: list[_Sheet]) -> tuple[_Sheet, list[Doubt]]:
    """The largest table that fits. A second that fits is a doubt."""
    name = content.name
    if not sheets:
        raise UserError(f"{name} is empty: no sheet that was read has any cells.")
    names = {column_key(text) for text in content.expected.required if text}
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


def _rows_as_shown(sheet: _Sheet, archive: ZipFile | None) -> list[list[Any]]:
    rows = sheet.cells.to_python(skip_empty_area=False, preserve_errors=True)
    merged: Merged = []
    with suppress(calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported):
        merged = list(sheet.cells.merged_cell_ranges)
    if archive and "content.xml" in archive.namelist():
        numbers, merged = _ods_cells(archive, sheet.name)
        _show_numbers(rows, numbers)
    elif archive:
        long = any(type(cell) is float and abs(cell) >= _EXACT for row in rows for cell in row)
        with suppress(KeyError, ParseError):  # an .xlsb file has other parts
            _show_numbers(rows, _xlsx_numbers(archive, sheet.name, every=long))
    _fill_merged(rows, merged, sheet.layout.start)
    return rows


def _show_numbers(rows: list[list[Any]], numbers: Iterable[Number]) -> None:
    """Per cent as it would be saved to CSV, and long whole numbers with the file's own digits."""
    for (row, column), digits, percent in numbers:
        value: Any = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if type(value) not in (int, float):
            continue
        if percent:
            rows[row][column] = f"{spell(shifted(value, 2))}%"
        elif _EXACT <= abs(value) < _LONGEST_ID:
            rows[row][column] = int(Decimal(digits))


def _fill_merged(rows: list[list[Any]], merged: Merged, start: int) -> None:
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


# What calamine does not tell: how numbers are stored and shown, and an .ods sheet's merged cells.


def _xlsx_numbers(archive: ZipFile, sheet: str, every: bool) -> Iterator[Number]:
    """Those shown as per cent, or `every` one."""
    styled = "xl/styles.xml" in archive.namelist()
    styles = _percent_styles(archive.read("xl/styles.xml")) if styled else set()
    for _, element in iterparse(archive.open(_part_of(archive, sheet))) if styles or every else ():
        if element.tag.endswith("}row"):
            for cell in element:
                percent = cell.get("s") in styles
                if (percent or every) and (place := cell.get("r")):
                    yield xl_cell_to_rowcol(place), cell.findtext("{*}v", ""), percent
            element.clear()


def _percent_styles(part: bytes) -> set[str]:
    styles = fromstring(part)
    formats = _BUILT_IN_PERCENT | {
        entry.attrib["numFmtId"]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", entry.attrib["formatCode"])
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in cell_styles if style.get("numFmtId") in formats}


def _part_of(archive: ZipFile, sheet: str) -> str:
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = {e.get("name"): e for e in book.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    target = {e.get("Id"): e.attrib["Target"] for e in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _ods_cells(archive: ZipFile, sheet: str) -> tuple[list[Number], Merged]:
    """The numbers that are long or shown as per cent, and the corners of each merged range."""
    numbers, merged = [], []
    for corners, cell in _filled_cells(archive, sheet):
        digits = cell.get(f"{_OFFICE}value", "")
        percent = cell.get(f"{_OFFICE}value-type") == "percentage"
        down, across = _count(cell, "rows-spanned") - 1, _count(cell, "columns-spanned") - 1
        for row, column in corners:
            if percent or abs(float(digits or 0)) >= _EXACT:
                numbers.append(((row, column), digits, percent))
            if down or across:
                merged.append(((row, column), (row + down, column + across)))
    return numbers, merged


def _filled_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[Iterable[Corner], Element]]:
    """Each with the places that it stands for, since equal neighbours are stored once."""
    name, rows = None, range(0)
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            name, rows = element.get(f"{_TABLE}name"), range(0)
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            rows, columns = range(rows.stop, rows.stop + _count(element, "rows-repeated")), range(0)
            for cell in element if name == sheet else ():
                columns = range(columns.stop, columns.stop + _count(cell, "columns-repeated"))
                if cell.get(f"{_OFFICE}value-type"):
                    yield product(rows, columns), cell
            element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
