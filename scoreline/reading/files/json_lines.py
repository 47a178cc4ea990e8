"""JSON Lines: one object a line. A nested object's fields become columns such as `home.city`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.cells.spellings import spell
from scoreline.reading.files.compression import Content
from scoreline.reading.files.dialect import Dialect, text_encoding
from scoreline.reading.files.grid import Expected, Grid, Skipped, check_width, typed_grid


def open_json_lines(content: Content, source: Source, expected: Expected) -> Grid:
    # Arrow's reader rounds integers beyond 64 bits, and refuses a column of mixed types.
    dialect = Dialect(text_encoding(content, source.encoding))
    fields: dict[str, list[Any]] = defaultdict(list)
    rows: list[int] = []
    skipped = Skipped()
    for number, line in enumerate(dialect.lines(content), 1):
        if not line.strip() or line.startswith(("#", "//", "`")):
            skipped.add("note" if line.strip() else "empty", [number])
            continue
        record = _record(content.name, number, line, first=not rows)
        check_width(content.name, len(fields))
        for key, value in dict(_flat(record)).items():
            values = fields[key]
            if len(values) < len(rows):
                values += [None] * (len(rows) - len(values))
            values.append(value)
        rows.append(number)
    if len(rows) == 1 and _is_table(record):
        raise _not_lines(content.name)
    for parent in fields.keys() & {key.rpartition(".")[0] for key in fields}:
        if all(value is None for value in fields[parent]):  # an object that some rows lack
            del fields[parent]
    columns = [_column(values + [None] * (len(rows) - len(values))) for values in fields.values()]
    layout = {"format": "JSON Lines", "encoding": dialect.encoding, **skipped.account()}
    return typed_grid(content.name, list(fields), columns, layout, np.array(rows))


def _is_table(record: dict[str, Any]) -> bool:
    """Whether a file's only object holds many cases, as pandas and web services save them."""
    listed = (item for value in record.values() if isinstance(value, list) for item in value)
    nested = all(isinstance(value, dict | list) for value in record.values())
    return nested or any(isinstance(item, dict) for item in listed)


def _not_lines(name: str) -> UserError:
    return UserError(
        f"{name} is JSON, but not JSON Lines. Save it with one case a line, as pandas does with "
        'to_json(orient="records", lines=True), or as CSV or Parquet.'
    )


def _record(name: str, number: int, line: str, first: bool) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if isinstance(record, dict):
        return record
    if first:
        raise _not_lines(name)
    raise UserError(f"{name}, row {number}: this line is no whole JSON object. Export it again.")


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if type(value) is list else value


def _column(values: list[Any]) -> pa.Array:
    if set(map(type, values)) - {type(None)} == {float}:
        return pa.array(values, from_pandas=True)
    # Half of a surrogate pair is valid in JSON, but is no text.
    texts = (text.encode(errors="replace") if text else None for text in map(spell, values))
    return pa.array(texts, pa.string())
