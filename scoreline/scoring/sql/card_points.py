"""A scorecard as its points table: one CASE an input, with one line a bin."""

import re
from collections.abc import Mapping, Sequence

from scoreline.core.inputs import Input
from scoreline.core.names import snake_case
from scoreline.features.sql.operations import Dialect, quote_name
from scoreline.scoring.points_table import Attribute, PointsTable, plain_decimal
from scoreline.scoring.sql.writer import Writer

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
        goals += [(output, _names_in(sql)) for output, sql in outputs.items()]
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


def _names_in(sql: str) -> set[str]:
    return set(_QUOTED_OR_NUMBERED.findall(sql)) - {""}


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
        cases[f"{name} points"] = "CASE\n    " + "\n    ".join(lines) + "\n  END"
    terms = [f"CAST({card.base} AS BIGINT) -- the base", *sql.step("_card", cases)]
    (total,) = sql.step("_total", {"total points": "\n  + ".join(terms) + ("" if cases else "\n ")})
    total = _within_limits(sql, card, total)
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


def _within_limits(sql: PlainWriter, card: PointsTable, total: str) -> str:
    """As `Model.limits`, which hardly any card can reach."""
    if card.limits is None:
        return total
    least, most = card.limits
    held = f"CASE WHEN {total} < {least} THEN {least} WHEN {total} > {most} THEN {most}"
    return sql.label(f"{held} ELSE {total} END", "limited points")
