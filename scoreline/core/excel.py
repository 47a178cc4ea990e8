"""Write tables as an Excel workbook. Numbers stay numbers, and text never becomes a formula."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import zip_longest
from textwrap import wrap
from typing import Any, BinaryIO

import pandas as pd
from xlsxwriter import Workbook

from scoreline.core.errors import UserError

# Excel's own limit on a cell, and the size past which it loses a whole number's last digits.
_CELL_CHARACTERS, _EXACT_BELOW = 32_767, 10**15
# A fixed date, so that the same tables give the same bytes.
_CREATED = datetime(2000, 1, 1)
# A column's width in characters: it follows the first rows, and longer text wraps.
_NARROWEST, _WIDEST, _MEASURED_ROWS = 11, 70, 200
_LINE_HEIGHT = 15
_HEADING = {
    "bold": True,
    "font_color": "white",
    "bg_color": "#1c2530",
    "valign": "bottom",
    "text_wrap": True,
}


@dataclass(frozen=True)
class SheetTable:
    """One table of a sheet. The frame's column names are its headings."""

    frame: pd.DataFrame
    title: str = ""
    note: str = ""
    # Excel's number formats, by column.
    formats: Mapping[str, str] = field(default_factory=dict)
    # A background colour, by the position of a row.
    shades: Mapping[int, str] = field(default_factory=dict)


def write_workbook(file: BinaryIO, sheets: Mapping[str, Sequence[SheetTable]]) -> None:
    """A sheet's tables lie one below the other."""
    # Each row goes to a temporary file as soon as the next begins.
    with Workbook(file, {"constant_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        for name, tables in sheets.items():
            _SheetWriter(book, name, tables).write()


class _SheetWriter:
    def __init__(self, book: Workbook, name: str, tables: Sequence[SheetTable]) -> None:
        self.sheet, self.tables, self.row = book.add_worksheet(name), tables, 0
        self.style = cache(lambda **style: book.add_format({"valign": "top"} | style))
        by_column = zip_longest(*map(_widths, tables), fillvalue=0)
        self.widths = [min(max(_NARROWEST, *widths), _WIDEST) for widths in by_column]

    def write(self) -> None:
        sheet = self.sheet
        for place, width in enumerate(self.widths):
            sheet.set_column(place, place, width + 3)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")
        for table in self.tables:
            if table.title:
                sheet.hide_gridlines(2)
                self._paragraph(table.title, bold=True, font_size=13)
            if table.note:
                self._paragraph(table.note, font_color="#556170")
            if len(self.tables) == 1:
                sheet.freeze_panes(self.row + 1, 0)
                sheet.repeat_rows(self.row)
                sheet.autofilter(self.row, 0, self.row + len(table.frame), table.frame.shape[1] - 1)
            self._table(table)
            self.row += 1

    def _paragraph(self, text: str, **style: Any) -> None:
        """Across the sheet. A merged cell does not grow with its text, so its height is set."""
        lines = math.ceil(len(text) / sum(self.widths))
        self.sheet.set_row(self.row, _LINE_HEIGHT * lines + 4)
        wrapped = self.style(text_wrap=True, **style)
        self.sheet.merge_range(self.row, 0, self.row, len(self.widths) - 1, "", wrapped)
        self._cell(0, text, wrapped)
        self.row += 1

    def _table(self, table: SheetTable) -> None:
        looks = [_look(table, name) for name in table.frame]
        self._make_room(table.frame.columns)
        for place, (name, look) in enumerate(zip(table.frame, looks, strict=True)):
            self._cell(place, name, self.style(**look | _HEADING))
        self.row += 1
        plain = [self.style(**look) for look in looks]
        for number, cells in enumerate(table.frame.itertuples(index=False, name=None)):
            shade = table.shades.get(number)
            styles = [self.style(**look, bg_color=shade) for look in looks] if shade else plain
            if table.title:
                self._make_room(cells)
            for place, cell in enumerate(cells):
                self._cell(place, cell, styles[place])
            self.row += 1

    def _make_room(self, cells: Iterable[Any]) -> None:
        """Set the next row's height, since not every program fits it to wrapped text."""
        texts = zip(cells, self.widths, strict=False)
        lines = [len(wrap(text, width + 1)) for text, width in texts if isinstance(text, str)]
        self.sheet.set_row(self.row, _LINE_HEIGHT * max([1, *lines]))

    def _cell(self, column: int, value: Any, style: Any) -> None:
        sheet, at = self.sheet, (self.row, column)
        if isinstance(value, bool):
            sheet.write_boolean(*at, value, style)
        elif (isinstance(value, int) and abs(value) < _EXACT_BELOW) or (
            isinstance(value, float) and math.isfinite(value)
        ):
            sheet.write_number(*at, value, style)
        elif pd.isna(value) or value == "":
            sheet.write_blank(*at, None, style)
        elif len(text := str(value)) <= _CELL_CHARACTERS:
            sheet.write_string(*at, text, style)
        else:
            raise UserError(
                f"An Excel cell holds {_CELL_CHARACTERS:,} characters, but one that starts "
                f"{text[:20]!r} has {len(text):,}."
            )


def _look(table: SheetTable, name: str) -> dict[str, Any]:
    if name in table.formats or table.frame[name].dtype.kind in "fiu":
        return {"align": "right", "num_format": table.formats.get(name, "General")}
    # The quote prefix keeps a cell as text even after someone edits it.
    return {"align": "left", "indent": 1, "quote_prefix": True, "text_wrap": bool(table.title)}


def _widths(table: SheetTable) -> list[int]:
    """By column: its longest cell, or its heading's longest word."""
    widths = []
    for name, column in table.frame.head(_MEASURED_ROWS).items():
        is_number = _look(table, str(name))["align"] == "right"
        cells = (
            f"{x:,.0f}" if is_number and not isinstance(x, str) else str(x) for x in column.dropna()
        )
        widths.append(max(map(len, [*str(name).split(), *cells]), default=0) + 2)
    return widths
