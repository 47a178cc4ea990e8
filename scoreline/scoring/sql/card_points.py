"""A scorecard as its points table: one CASE an input, with one line a bin."""

import json
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import count

from scoreline.core.inputs import Input
from scoreline.core.names import snake_case
from scoreline.core.release import VERSION
from scoreline.features.sql.operations import Dialect, quote_name, quote_text
from scoreline.features.sql.query import names_in
from scoreline.model.file import ModelFile
from scoreline.scoring.points_table import (
    FINISHED_INPUTS,
    Attribute,
    PointsTable,
    left_out_of_card,
    moment,
    plain_decimal,
)
from scoreline.scoring.scorer import apart
from scoreline.scoring.sql.writer import Writer, name_parts

_QUOTED_OR_NUMBERED = re.compile(r"""'[^']*'|"[^"]*"|\b(_v\d+|_layer\d+)\b""")
# Leaves room for a number, within the 63 bytes that PostgreSQL keeps.
_LONGEST_BYTES = 56


class PlainWriter(Writer):
    """A value without a label is a numbered step towards the first labelled one that needs it."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._labels: dict[str, str] = {}
        self._titles: dict[int, str] = {}

    def name(self, sql: str) -> str:
        is_new = sql not in self._names and sql not in self._layer_of
        name = super().name(sql)
        if is_new and self._needs[name]:
            # A titled step holds nothing but its own values.
            self._layer_of[name] = max(self._layer_of[name], max(self._titles, default=0) + 1)
        return name

    def label(self, sql: str, label: str) -> str:
        name = self.name(sql)
        self._labels.setdefault(name, label)
        return name

    def step(self, title: str, values: Mapping[str, str]) -> list[str]:
        """Names for `values`, which are SQL by label, together in a step of their own."""
        layer = 1 + max(self._layer_of.values(), default=0)
        names = [self.label(sql, label) for label, sql in values.items()]
        self._layer_of |= dict.fromkeys(names, layer)
        self._titles[layer] = title
        return names

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        query = super().select(outputs, source)
        shown = self._shown(outputs) | {f"_layer{k}": title for k, title in self._titles.items()}

        def plain(match: re.Match[str]) -> str:
            return (
                shown.get(match[1], match[1].replace("_layer", "_step")) if match[1] else match[0]
            )

        return _QUOTED_OR_NUMBERED.sub(plain, query)

    def _shown(self, outputs: Mapping[str, str]) -> dict[str, str]:
        labels = {sql: output for output, sql in outputs.items() if sql in self._needs}
        labels = self._labels | {name: labels[name] for name in labels if name not in self._labels}
        goals = [(label, self._needs[name]) for name, label in labels.items()]
        goals += [(output, names_in(sql)) for output, sql in outputs.items()]
        for goal, needs in goals:
            steps = sorted(self._unlabelled(needs, labels), key=lambda name: int(name[2:]))
            labels |= {name: f"{goal} step {number}" for number, name in enumerate(steps, 1)}
        return dict(zip(labels, map(quote_name, _distinct(list(labels.values()))), strict=True))

    def _unlabelled(self, needs: set[str], labels: Mapping[str, str]) -> set[str]:
        """Those of `needs` that have no label, and in turn those that they need."""
        found: set[str] = set()
        while needs := needs - found - labels.keys():
            found |= needs
            needs = set().union(*(self._needs[name] for name in needs))
        return found


def _distinct(labels: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for label in labels:
        name = stem = snake_case(label).encode()[:_LONGEST_BYTES].decode(errors="ignore") or "value"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}_{number}"
        taken[name] = None
    return list(taken)


GUIDE = "The step _card is the points table, one CASE an input, and _total adds it to the base."


def card_points(
    sql: PlainWriter,
    card: PointsTable,
    values: Mapping[str, str],
    keys: Mapping[str, Sequence[str]],
) -> tuple[str, str]:
    """Names for the total points, and for the score that they stand for.

    `values` hold each input as a number, as days, or as a category's key. `keys` hold the key of
    each of a category's levels.
    """
    cases = {}
    for one in card.characteristics:
        name = one.input.name
        value = sql.label(values[name], name)
        lines = [_line(sql, one.input, line, value, keys.get(name, ())) for line in one.attributes]
        sql.count(len(lines))
        cases[f"{name} points"] = _lines(lines)
    terms = [f"CAST({card.base} AS BIGINT) -- the base", *sql.step("_card", cases)]
    (total,) = sql.step("_total", {"total points": "\n  + ".join(terms) + ("" if cases else "\n ")})
    if card.limits:
        total = sql.label(_within(card.limits, total), "limited points")
    score = f"({sql.number(card.scale.offset)} - {total}) / {sql.exact(card.scale.factor)}"
    return total, sql.label(score, "log odds")


def _line(sql: PlainWriter, item: Input, line: Attribute, value: str, keys: Sequence[str]) -> str:
    if line.test == "else":
        remark = " -- a level that training lacked" if item.type == "category" else ""
        return f"ELSE {line.points}{remark}"
    if line.test == "blank":
        return f"WHEN {value} IS NULL THEN {line.points}"
    if line.test == "in":
        listed = ", ".join(sql.text(keys[at]) for at in line.levels)
        return f"WHEN {value} IN ({listed}) THEN {line.points}"
    written = _plainly(sql, line.number)
    shown = item.show(line.number) if item.type == "date" else repr(line.number)
    remark = f" -- {shown}" if item.type == "date" or "/" in written else ""
    return f"WHEN {value} {line.test} {written} THEN {line.points}{remark}"


def _plainly(sql: PlainWriter, number: float) -> str:
    """As a person writes it, wherever the database reads that to the last bit.

    SQLite may read a decimal one bit off, but it divides whole numbers exactly.
    """
    if (plain := plain_decimal(number)) is None:
        return sql.exact(number)
    digits, ratio = plain
    return ratio if sql.dialect == "sqlite" and "/" in sql.exact(number) else digits


def _within(limits: tuple[int, int], total: str) -> str:
    """As `Model.limits`, which hardly any card can reach."""
    least, most = limits
    held = f"WHEN {total} < {least} THEN {least} WHEN {total} > {most} THEN {most}"
    return f"CASE {held} ELSE {total} END"


# `--sql standard`: the card alone, in the SQL that every warehouse shares.

_QUOTING = (
    "Some names need double quotes. MySQL and MariaDB must first set sql_mode to ANSI_QUOTES."
)


def standard_sql(file: ModelFile, table: str, ids: list[str]) -> str:
    """One SELECT of the `ids`, the total, what follows from it, and each input's points."""
    card = PointsTable.required(file, "--sql standard")
    steps, parts = card.steps(file), [f"{one.input.name}_points" for one in card.characteristics]
    results = ["points", "probability", *steps, *parts]
    ids_as = [_name(apart(name, results)) for name in ids]
    first = [f"cases.{_name(name)} AS {own}" for name, own in zip(ids, ids_as, strict=True)]
    for one, part in zip(card.characteristics, parts, strict=True):
        lines = [_standard_line(one.input, line) for line in one.attributes]
        first.append(f"{_lines(lines)} AS {_name(part)}")
    total = "\n    + ".join([str(card.base), *(f"card.{_name(part)}" for part in parts)])
    last = [
        *(f"total.{own}" for own in ids_as),
        *(f"{sql} AS {name}" for name, sql in _results(card, steps).items()),
        *(f"total.{_name(part)}" for part in parts),
    ]
    source = ".".join(map(_name, name_parts(table)))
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
    total = _within(card.limits, "total.points") if card.limits else "total.points"
    offset, factor = (_double(number) for number in (card.scale.offset, card.scale.factor))
    results = {"points": total, "probability": f"1 / (1 + EXP(({total} - {offset}) / {factor}))"}
    for name, own in steps.items():
        *lower, (_, top) = ((highest, _literal(value)) for highest, value in own)
        lines = [f"WHEN {total} <= {highest} THEN {value}" for highest, value in lower]
        results[name] = _lines([*lines, f"ELSE {top}"]) if lines else top
    return results


def _lines(lines: list[str]) -> str:
    return "CASE\n    " + "\n    ".join(lines) + "\n  END"


def _standard_line(item: Input, line: Attribute) -> str:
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
