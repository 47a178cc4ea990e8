"""A scorecard as plain CASE expressions, in the SQL that every warehouse shares."""

import json
import sqlite3
from contextlib import closing
from itertools import count

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.core.release import VERSION
from scoreline.features.sql.operations import quote_name, quote_text
from scoreline.model.file import ModelFile
from scoreline.scoring.points_table import (
    FINISHED_INPUTS,
    Attribute,
    Characteristic,
    PointsTable,
    left_out_of_card,
    moment,
    plain_decimal,
)
from scoreline.scoring.scorer import apart

_QUOTING = (
    "Some names need double quotes. MySQL and MariaDB must first set sql_mode to ANSI_QUOTES."
)


def standard_sql(file: ModelFile, table: str, ids: list[str]) -> str:
    """One SELECT of the `ids`, the total, what follows from it, and each input's points."""
    card = PointsTable.required(file, "--sql standard")
    if not all(table.split(".")):
        raise UserError(f'--table "{table}" is not a name, nor a schema and a name.')
    steps, parts = card.steps(file), [f"{one.input.name}_points" for one in card.characteristics]
    results = ["points", "probability", *steps, *parts]
    ids_as = [_name(apart(name, results)) for name in ids]
    first = [f"cases.{_name(name)} AS {own}" for name, own in zip(ids, ids_as, strict=True)]
    first += [
        f"{_case(one)} AS {_name(part)}"
        for one, part in zip(card.characteristics, parts, strict=True)
    ]
    total = "\n    + ".join([str(card.base), *(f"card.{_name(part)}" for part in parts)])
    last = [
        *(f"total.{own}" for own in ids_as),
        *(f"{sql} AS {name}" for name, sql in _results(card, steps).items()),
        *(f"total.{_name(part)}" for part in parts),
    ]
    source = ".".join(map(_name, table.split(".")))
    query = (
        f"SELECT\n  {_listed(last)}\nFROM (\n  SELECT\n    card.*,\n    {total} AS points\n"
        f"FROM (\nSELECT\n  {_listed(first or ['0 AS nothing_read'])}\nFROM {source} cases\n"
        ") card\n) total\n"
    )
    names = [*table.split("."), *ids, *parts, *(one.input.name for one in card.characteristics)]
    return _heading(file, card, table, ids, any(_name(name) != name for name in names)) + query


def _listed(columns: list[str]) -> str:
    return ",\n  ".join(columns)


def _heading(file: ModelFile, card: PointsTable, table: str, ids: list[str], quotes: bool) -> str:
    """Names are written as JSON, so that none can end its comment."""
    types = dict.fromkeys(ids, "id") | {
        one.input.name: one.input.type for one in card.characteristics
    }
    lines = [
        f"scoreline {VERSION}: the model {file.short_hash}, in standard SQL.",
        FINISHED_INPUTS,
        f"These are the columns of {json.dumps(table)}:",
        *(f"  {json.dumps(name, ensure_ascii=False)}: {kind}" for name, kind in types.items()),
        left_out_of_card(file),
        _QUOTING if quotes else None,
    ]
    return "".join(f"-- {line}\n" for line in lines if line)


def _results(
    card: PointsTable, steps: dict[str, list[tuple[int, str | int | bool]]]
) -> dict[str, str]:
    total = "total.points"
    if card.limits:
        least, most = card.limits
        held = f"WHEN {total} < {least} THEN {least} WHEN {total} > {most} THEN {most}"
        total = f"CASE {held} ELSE {total} END"
    offset, factor = (_double(number) for number in (card.scale.offset, card.scale.factor))
    results = {"points": total, "probability": f"1 / (1 + EXP(({total} - {offset}) / {factor}))"}
    for name, own in steps.items():
        *lower, (_, top) = ((highest, _literal(value)) for highest, value in own)
        lines = [f"WHEN {total} <= {highest} THEN {value}" for highest, value in lower]
        results[name] = _lines([*lines, f"ELSE {top}"]) if lines else top
    return results


def _case(one: Characteristic) -> str:
    return _lines([_line(one.input, line) for line in one.attributes])


def _lines(lines: list[str]) -> str:
    return "CASE\n    " + "\n    ".join(lines) + "\n  END"


def _line(item: Input, line: Attribute) -> str:
    if line.test == "else":
        return f"ELSE {line.points}"
    if line.test == "blank":
        test = "IS NULL"
    elif line.test == "in":
        test = f"IN ({', '.join(_literal(item.levels[at]) for at in line.levels)})"
    elif item.type == "date":
        test = f"{line.test} '{moment(line.number).replace('T', ' ')}'"
    else:
        test = f"{line.test} {_edge(line.number)}"
    return f"WHEN cases.{_name(item.name)} {test} THEN {line.points}"


def _name(name: str) -> str:
    """Without quotes wherever it can be, since databases differ in what quotes mean.

    After a table's name and a dot, only SQLite still refuses some keywords, so it is asked.
    """
    quoted = quote_name(name)
    is_plain = name.isidentifier() and _in_sqlite(f"t.{name} FROM (SELECT 1 AS {quoted}) t") == 1
    return name if is_plain else quoted


def _in_sqlite(selected: str) -> object:
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            return connection.execute(f"SELECT {selected}").fetchone()[0]
        except sqlite3.OperationalError:
            return None


def _literal(value: str | int | bool) -> str:
    if not isinstance(value, str):
        return str(value).upper()
    if "\\" not in value:
        return quote_text(value, "sqlite")
    # In some databases a backslash escapes the closing quote. The first of two is one in all.
    mark = next(mark for number in count() if (mark := f"<{number}>") not in value)
    marked = quote_text(value.replace("\\", mark), "sqlite")
    return f"REPLACE({marked}, '{mark}', SUBSTRING('\\\\', 1, 1))"


def _double(number: float) -> str:
    """With an exponent, without which it would be a decimal, whose arithmetic is rounded."""
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


def _edge(number: float) -> str:
    """As a person writes it, wherever every database reads that to the last bit."""
    if (plain := plain_decimal(number)) is None:
        return _double(number)
    digits, ratio = plain
    # SQLite reads a few decimals one bit off, but it divides exactly.
    return digits if _in_sqlite(digits) == number else ratio
