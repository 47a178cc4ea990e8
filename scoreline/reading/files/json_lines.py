"""JSON: one object a case, each on its line or all in a list. A nested object's fields become
columns such as `home.city`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import spell
from scoreline.reading.files.content import Content
from scoreline.reading.files.grid import Grid, check_width, skipped_account, typed_grid


def open_json_lines(content: Content) -> Grid:
    # Arrow's reader rounds integers beyond 64 bits, and refuses a column of mixed types.
    fields: dict[str, list[Any]] = defaultdict(list)
    rows: list[int] = []
    skipped: dict[str, list[int]] = defaultdict(list)
    listed = _listed(content.lines())
    for number, record in listed or _lined(content, skipped):
        check_width(content.name, len(fields))
        for key, value in dict(_flat(record)).items():
            values = fields[key]
            values += [None] * (len(rows) - len(values)) + [value]
        rows.append(number)
    if not listed and len(rows) == 1 and _is_table(record):
        raise _not_cases(content.name)
    for parent in fields.keys() & {key.rpartition(".")[0] for key in fields}:
        if all(value is None for value in fields[parent]):  # an object that some rows lack
            del fields[parent]
    columns = [_column(values + [None] * (len(rows) - len(values))) for values in fields.values()]
    kind = "JSON" if listed else "JSON Lines"
    layout = {"format": kind, "encoding": content.encoding, **skipped_account(skipped)}
    return typed_grid(content.name, list(fields), columns, layout, np.array(rows))


def _listed(lines: Iterator[str]) -> list[tuple[int, dict[str, Any]]]:
    """Numbered cases, if the file is one list of objects, or an object with one such list in it."""
    start = list(islice(filter(str.strip, lines), 2))
    if len(start) > 1 and isinstance(_loaded(start[0]), dict):
        return []
    whole = _loaded("\n".join([*start, *lines]))
    parts = whole.values() if isinstance(whole, dict) else [whole]
    lists = [x for x in parts if x and type(x) is list and all(type(one) is dict for one in x)]
    return list(enumerate(lists[0], 1)) if len(lists) == 1 else []


def _lined(content: Content, skipped: dict[str, list[int]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(content.lines(), 1):
        if not line.strip() or line.startswith(("#", "//", "`")):
            skipped["note" if line.strip() else "empty"].append(number)
        elif isinstance(record := _loaded(line), dict):
            yield number, record
        elif number == 1 + sum(map(len, skipped.values())):
            raise _not_cases(content.name)
        else:
            raise UserError(
                f"{content.name}, row {number}: this line is no whole JSON object. Export it again."
            )


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_table(record: dict[str, Any]) -> bool:
    """Whether a file's only object holds many cases, as pandas and web services save them."""
    listed = (item for value in record.values() if isinstance(value, list) for item in value)
    nested = all(isinstance(value, dict | list) for value in record.values())
    return nested or any(isinstance(item, dict) for item in listed)


def _not_cases(name: str) -> UserError:
    return UserError(
        f"{name} is JSON, but no whole list of cases. Save it with one object a case, as pandas "
        'does with to_json(orient="records"), or as CSV or Parquet.'
    )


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
