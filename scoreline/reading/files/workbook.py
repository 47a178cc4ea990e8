"""Excel and OpenDocument workbooks: the sheet that holds the table, as text like a CSV file's."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import category_key, column_key
from scoreline.core.schema import Source
from scoreline.reading.cells.per_cent import shifted
from scoreline.reading.cells.spellings import spell
from scoreline.reading.doubts import Doubt
from scoreline.reading.files.compression import Content, check_size, damaged
from scoreline.reading.files.grid import Batch, Expected, Grid, check_width, numbered, text_table
from scoreline.reading.files.layout import HEAD_ROWS, Layout, find_layout
from scoreline.reading.files.sheet_xml import percent_cells
from scoreline.reading.files.stray_rows import RowFilter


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


def open_workbook(content: Content, source: Source, expected: Expected) -> Grid:
    import python_calamine as calamine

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
            if (cells := book.get_sheet_by_name(name, load_merged_cells=False)).height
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
    rows = _rows(sheet.cells, None, percent_cells(data, sheet.name))[layout.start :]
    table = text_table(rows, len(layout.headers))

    def batches(positions: list[int] | None) -> Iterator[Batch]:
        for batch in RowFilter(layout, account)(lambda: numbered([table], layout.start + 1)):
            yield batch.only(positions)

    has_header = layout.header_row is not None
    return Grid(content.name, list(layout.headers), batches, account, has_header, doubts=doubts)


def _candidates(name: str, book: Any, wanted: str | None) -> list[str]:
    import python_calamine as calamine

    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        return [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible] or names
    if alike := [sheet for sheet in names if category_key(sheet) == category_key(wanted)]:
        return alike[:1]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise unknown(f"{name}: source.sheet", wanted, names, "sheet")


def _layout(name: str, cells: Any, source: Source, expected: Expected) -> Layout:
    check_width(name, cells.width)
    head = _rows(cells, cells.start[0] + HEAD_ROWS + int(source.header or 0), set())
    return find_layout(name, head, source, expected.headers)


def _rows(cells: Any, count: int | None, percent: set[tuple[int, int]]) -> list[list[str]]:
    """From the sheet's first row, so that rows keep their numbers, and its first used column."""
    import python_calamine as calamine

    rows = cells.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    for row, column in percent:
        if row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            # As the sheet shows it, and as it would be saved to CSV.
            rows[row][column] = f"{spell(shifted(rows[row][column], 2))}%"
    return [
        [
            cell.value if isinstance(cell, calamine.CellError) else spell(cell) or ""
            for cell in row[cells.start[1] :]
        ]
        for row in rows
    ]


def _choose(name: str, sheets: list[_Sheet], expected: Expected) -> tuple[_Sheet, list[Doubt]]:
    """The largest table with the expected columns. A rival of like size or shape is a doubt."""
    names = {column_key(text) for text in (*expected.headers, expected.target) if text}
    most = max(sheet.holds(names) for sheet in sheets)
    fitting = [sheet for sheet in sheets if sheet.holds(names) == most]
    for sheet in fitting:
        if sheet.name == expected.sheet:
            return sheet, []
    tables = [sheet for sheet in fitting if sheet.layout.valued and sheet.layout.width > 1]
    best = max(tables or fitting, key=lambda sheet: sheet.size)
    rivals = tuple(
        sheet.name
        for sheet in tables or fitting
        if 2 * sheet.size > best.size
        or (sheet.size and sheet.layout.headers == best.layout.headers)
    )
    if len(rivals) < 2:
        return best, []
    problem = f"{name} has a table on each of these sheets: {listing(rivals)}."
    return best, [Doubt(None, "source.sheet", problem, "Set source.sheet to one of them.", rivals)]
