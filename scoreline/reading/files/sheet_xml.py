"""Which cells an .xlsx sheet shows as per cent: the one thing that calamine does not tell."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import IO
from xml.etree import ElementTree

_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|\\.')


def percent_cells(workbook: bytes, sheet: str) -> set[tuple[int, int]]:
    """Rows and columns, from 0. Empty for the other workbook formats."""
    try:
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            styles = _percent_styles(ElementTree.fromstring(archive.read("xl/styles.xml")))
            if not styles:
                return set()
            with archive.open(_part_of(archive, sheet)) as part:
                return set(_styled(part, styles))
    except (KeyError, zipfile.BadZipFile, ElementTree.ParseError):
        return set()


def _percent_styles(styles: ElementTree.Element) -> set[str]:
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


def _styled(part: IO[bytes], styles: set[str]) -> Iterator[tuple[int, int]]:
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith("}row"):
            for cell in element:
                place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
                if place and cell.get("s") in styles:
                    column = reduce(
                        lambda total, letter: 26 * total + ord(letter) - 64, place[1], 0
                    )
                    yield int(place[2]) - 1, column - 1
            element.clear()
