"""Weka's and OpenML's ARFF. SciPy's reader is no use: it refuses text columns and sparse rows."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import Column, holds
from scoreline.reading.files.content import Content
from scoreline.reading.files.grid import Grid, text_table, typed_grid

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def open_arff(content: Content) -> Grid:
    stripped = enumerate(map(str.strip, content.lines()), 1)
    lines = ((number, line) for number, line in stripped if line and line[0] != "%")
    attributes = list(_attributes(content.name, lines))
    # What a sparse row leaves out is 0, or the first of the labels.
    zeros = [_text(_values(k.strip("{}"))[0]) if k[:1] == "{" else "0" for _, k in attributes]
    rows = [_row(f"{content.name}, line {number}", line, zeros) for number, line in lines]
    texts = zip(attributes, text_table(rows, len(zeros)).columns, strict=True)
    columns = [_typed(column, kind) for (_, kind), column in texts]
    layout = {"format": "ARFF", "encoding": content.encoding}
    return typed_grid(content.name, [name for name, _ in attributes], columns, layout)


def _attributes(name: str, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[str, str]]:
    """The name and the kind of each."""
    for _, line in lines:
        if line.lower().startswith("@data"):
            return
        if found := _ATTRIBUTE.match(line):
            if found[2].lower().startswith("relational"):
                raise UserError(f"{name} has a table in each row. Save it with one case a row.")
            yield _text(found[1]), found[2]
    raise UserError(f"{name} is an ARFF file without its @data line. Export it again.")


def _row(place: str, line: str, zeros: list[str]) -> list[str]:
    if line[0] == "{" and line[-1] == "}":
        row = list(zeros)
        with suppress(ValueError, IndexError):
            for at, value in (pair.split(None, 1) for pair in _values(line[1:-1]) if pair):
                row[int(at)] = _text(value)
            return row
    elif len(row := list(map(_text, _values(line)))) == len(zeros):
        return row
    raise UserError(f"{place}: expected one value for each of the {len(zeros)} attributes.")


def _values(line: str) -> list[str]:
    plain = "'" not in line and '"' not in line
    return [value.strip() for value in (line.split(",") if plain else _VALUE.findall(line))]


def _text(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return "" if value == "?" else value


def _typed(column: Column, kind: str) -> Column:
    """1.234 is no thousand here. Whole numbers stay text, and keep every digit."""
    if kind.lower().startswith(("numeric", "real", "integer")) and holds(column, b"."):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return column
