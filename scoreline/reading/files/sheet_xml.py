"""What calamine does not tell of an .xlsx cell: its stored digits, and if it shows as per cent."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import IO, NamedTuple
from xml.etree import ElementTree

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
        suppress(KeyError, zipfile.BadZipFile, ElementTree.ParseError),
        zipfile.ZipFile(io.BytesIO(workbook)) as archive,
    ):
        styled = "xl/styles.xml" in archive.namelist()
        styles = _percent_styles(archive.read("xl/styles.xml")) if styled else set()
        if styles or every:
            with archive.open(_part_of(archive, sheet)) as part:
                yield from _cells(part, styles, every)


def _percent_styles(part: bytes) -> set[str]:
    styles = ElementTree.fromstring(part)
    formats = _BUILT_IN_PERCENT | {
        entry.attrib["numFmtId"]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", entry.attrib["formatCode"])
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in cell_styles if style.get("numFmtId") in formats}


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = {e.get("name"): e for e in book.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    target = {e.get("Id"): e.attrib["Target"] for e in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _cells(part: IO[bytes], styles: set[str], every: bool) -> Iterator[NumberCell]:
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith("}row"):
            for cell in element:
                percent = cell.get("s") in styles
                if (percent or every) and (place := _PLACE.fullmatch(cell.get("r", ""))):
                    column = reduce(lambda total, char: 26 * total + ord(char) - 64, place[1], 0)
                    digits = cell.findtext("{*}v", "")
                    yield NumberCell(int(place[2]) - 1, column - 1, digits, percent)
            element.clear()
