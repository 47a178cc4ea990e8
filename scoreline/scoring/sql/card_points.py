"""A scorecard as its points table: one CASE an input, with one line a bin."""

import json
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain, count

from scoreline.core.inputs import Input
from scoreline.core.names import snake_case
from scoreline.core.release import VERSION
from scoreline.features.sql.operations import Dialect, quote_name, quote_text
from scoreline.features.sql.query import names_in
from scoreline.model.file import ModelFile
from scoreline.scoring.points_table import (
    FINISHED_INPUTS,
    Characteristic,
    PointsTable,
    Steps,
    left_out_of_card,
    moment,
)
from scoreline.scoring.scorer import apart
from scoreline.scoring.sql.writer import Writer, case, name_parts

_QUOTED_OR_NUMBERED = re.compile(r"""'[^']*'|"[^"]*"|\b_(?:v|layer)\d+\b""")
# Leaves room for a number, within the 63 bytes that PostgreSQL keeps.
_LONGEST_BYTES = 56
# A decimal of this many digits is the ratio of two whole numbers that a double holds exactly.
_PLAIN_DIGITS = 15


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
        shown = {f"_layer{k}": f"_step{k}" for k in self._layer_of.values()} | shown
        return _QUOTED_OR_NUMBERED.sub(lambda found: shown.get(found[0], found[0]), query)

    def _shown(self, outputs: Mapping[str, str]) -> dict[str, str]:
        """What the query calls each value: its label, its output, or a step towards one."""
        labels = {sql: output for output, sql in outputs.items() if sql in self._needs}
        labels = self._labels | {name: labels[name] for name in labels if name not in self._labels}
        goals = {name: output for output, sql in outputs.items() for name in names_in(sql)}
        for name in reversed(self._needs):
            if goal := labels.get(name) or goals.get(name):
                goals |= dict.fromkeys(self._needs[name], goal)
        labels |= {n: f"{goals[n]} step" for n in self._needs if n in goals and n not in labels}
        return dict(zip(labels, map(quote_name, _distinct(list(labels.values()))), strict=True))


def _distinct(labels: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for label in labels:
        stem = snake_case(label).encode()[:_LONGEST_BYTES].decode(errors="ignore") or "value"
        names = chain([stem], (f"{stem}_{number}" for number in count(2)))
        taken[next(name for name in names if name not in taken)] = None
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

    def edge(item: Input, number: float) -> tuple[str, str]:
        written = _plainly(sql, number)
        if item.type == "date":
            return written, f" -- {item.show(number)}"
        return written, f" -- {number!r}" if "/" in written else ""

    cases = {}
    for one in card.characteristics:
        name = one.input.name
        levels = [sql.text(key) for key in keys.get(name, ())]
        sql.count(len(one.attributes))
        cases[f"{name} points"] = _points(one, sql.label(values[name], name), levels, edge)
    terms = [f"CAST({card.base} AS BIGINT) -- the base", *sql.step("_card", cases)]
    (total,) = sql.step("_total", {"total points": "\n  + ".join(terms) + ("" if cases else "\n ")})
    if card.limits:
        total = sql.label(_within(card.limits, total), "limited points")
    score = f"({sql.number(card.scale.offset)} - {total}) / {sql.exact(card.scale.factor)}"
    return total, sql.label(score, "log odds")


def _points(
    one: Characteristic,
    value: str,
    levels: Sequence[str],
    edge: Callable[[Input, float], tuple[str, str]],
) -> str:
    """One input's CASE. `levels` are as SQL, and `edge` writes a number and a remark on it."""
    *tested, other = one.attributes
    lines = []
    for line in tested:
        test, remark = "IS NULL", ""
        if line.test == "in":
            test = f"IN ({', '.join(levels[at] for at in line.levels)})"
        elif line.test != "blank":
            written, remark = edge(one.input, line.number)
            test = f"{line.test} {written}"
        lines.append(f"WHEN {value} {test} THEN {line.points}{remark}")
    remark = " -- a level that training lacked" if one.input.type == "category" else ""
    return _lines([*lines, f"ELSE {other.points}{remark}"])


def _plain_decimal(number: float) -> tuple[str, str] | None:
    """Its digits, and the same as an exact division. None where it has too many digits for that.

    >>> _plain_decimal(-0.35)
    ('-0.35', '-35 / 1e2')
    """
    digits = format(Decimal(repr(number)), "f").removesuffix(".0")
    whole, _, fraction = digits.partition(".")
    if len(whole.lstrip("-0") + fraction) > _PLAIN_DIGITS:
        return None
    return digits, f"{int(whole + fraction)} / 1e{len(fraction)}"


def _plainly(sql: PlainWriter, number: float) -> str:
    """As a person writes it, wherever the database reads that to the last bit.

    SQLite may read a decimal one bit off, but it divides whole numbers exactly.
    """
    if (plain := _plain_decimal(number)) is None:
        return sql.exact(number)
    digits, ratio = plain
    return ratio if sql.dialect == "sqlite" and "/" in sql.exact(number) else digits


def _within(limits: tuple[int, int], total: str) -> str:
    """As `Model.limits`, which hardly any card can reach."""
    least, most = map(str, limits)
    return case([(f"{total} < {least}", least), (f"{total} > {most}", most)], total)


# `--sql standard`: the card alone, in the SQL that every warehouse shares.

_QUOTING = (
    "Some names need double quotes. MySQL and MariaDB must first set sql_mode to ANSI_QUOTES."
)


def standard_sql(file: ModelFile, table: str, ids: list[str]) -> str:
    """One SELECT of the `ids`, the total, what follows from it, and each input's points."""
    card = PointsTable.required(file, "--sql standard")
    steps, parts = card.steps(file), [f"{item.name}_points" for item in card.inputs]
    results = ["points", "probability", *steps, *parts]
    ids_as = [_name(apart(name, results)) for name in ids]
    first = [f"cases.{_name(name)} AS {own}" for name, own in zip(ids, ids_as, strict=True)]
    for one, part in zip(card.characteristics, parts, strict=True):
        value, levels = f"cases.{_name(one.input.name)}", [*map(_literal, one.input.levels)]
        first.append(f"{_points(one, value, levels, _standard_edge)} AS {_name(part)}")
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
    names = [*table.split("."), *ids, *parts, *(item.name for item in card.inputs)]
    return _heading(file, card, table, ids, any(_name(name) != name for name in names)) + query


def _listed(columns: list[str]) -> str:
    return ",\n  ".join(columns)


def _heading(file: ModelFile, card: PointsTable, table: str, ids: list[str], quotes: bool) -> str:
    """Names are written as JSON, so that none can end its comment."""
    types = dict.fromkeys(ids, "id") | {item.name: item.type for item in card.inputs}
    lines = [
        f"scoreline {VERSION}: the model {file.short_hash}, in standard SQL.",
        FINISHED_INPUTS,
        f"These are the columns of {json.dumps(table)}:",
        *(f"  {json.dumps(name, ensure_ascii=False)}: {kind}" for name, kind in types.items()),
        left_out_of_card(file),
        _QUOTING if quotes else None,
    ]
    return "".join(f"-- {line}\n" for line in lines if line)


def _results(card: PointsTable, steps: Steps) -> dict[str, str]:
    total = _within(card.limits, "total.points") if card.limits else "total.points"
    offset, factor = (_double(number) for number in (card.scale.offset, card.scale.factor))
    results = {"points": total, "probability": f"1 / (1 + EXP(({total} - {offset}) / {factor}))"}
    for name, own in steps.items():
        *lower, (_, top) = ((highest, _literal(value)) for value, highest in own.items())
        lines = [f"WHEN {total} <= {highest} THEN {value}" for highest, value in lower]
        results[name] = _lines([*lines, f"ELSE {top}"]) if lines else top
    return results


def _lines(lines: list[str]) -> str:
    return "CASE\n    " + "\n    ".join(lines) + "\n  END"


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


def _standard_edge(item: Input, number: float) -> tuple[str, str]:
    """As a person writes it, wherever every database reads that to the last bit."""
    if item.type == "date":
        return f"'{moment(number).replace('T', ' ')}'", ""
    if (plain := _plain_decimal(number)) is None:
        return _double(number), ""
    digits, ratio = plain
    # SQLite reads a few decimals one bit off, but it divides exactly.
    return digits if _in_sqlite(digits) == number else ratio, ""
