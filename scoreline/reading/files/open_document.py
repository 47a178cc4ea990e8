"""What calamine does not tell of an .ods sheet: its merged cells, and how numbers are stored."""

import io
import zipfile
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, iterparse

from scoreline.reading.files.sheet_xml import NumberCell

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
