"""A scorecard as its points table: one CASE an input, with one line a bin."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.names import snake_case
from scoreline.features.sql.operations import Dialect, quote_name
from scoreline.model.columns import Bins, Lookup
from scoreline.model.ensemble import Ensemble
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model, Points
from scoreline.scoring.sql.writer import Writer

# A query for people to read: its values and steps have names, where others have numbers.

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


# A scorecard as its points table: one CASE an input, with one line a bin.

GUIDE = "The step _card is the points table, one CASE an input, and _total adds it to the base."
# A decimal of this many digits is the ratio of two whole numbers that a double holds exactly.
_PLAIN_DIGITS = 15


@dataclass(frozen=True)
class CardQuery:
    model: Model
    scale: Points
    base: int
    # Each input's bins, and the points of each bin.
    tables: list[tuple[Bins | Lookup, list[int]]]

    @classmethod
    def of(cls, champion: Ensemble) -> Self | None:
        """None unless the champion is a sum of whole points, from one table an input."""
        model, scale = next(iter(champion.members.values())), champion.points
        part, *others = model.parts
        form = part.form
        if not scale or others or not isinstance(form, Additive) or form.products:
            return None
        points = [scale.offset - scale.factor * form.intercept]
        points += [-scale.factor * table.values.ravel() for table in form.tables]
        columns = [part.columns[position] for table in form.tables for position in table.columns]
        binned = [column for column in columns if isinstance(column, Bins | Lookup)]
        one_each = len(form.tables) == len(columns) == len({column.input for column in binned})
        whole = all(np.abs(each - each.round()).max() < 1e-5 for each in points)
        if not (one_each and whole and part.weight == 1 and model.link == "identity"):
            return None
        (base,), *by_input = (each.round().astype(int).tolist() for each in points)
        return cls(model, scale, base, list(zip(binned, by_input, strict=True)))


def card_points(
    sql: PlainWriter, card: CardQuery, values: Mapping[str, str], keys: Mapping[str, Sequence[str]]
) -> tuple[str, str]:
    """Names for the total points, and for the score that they stand for.

    `values` hold each input as a number, as days, or as a category's key. `keys` hold the key of
    each of a category's levels.
    """
    inputs, cases = {item.name: item for item in card.model.inputs}, {}
    for column, points in card.tables:
        item, value = inputs[column.input], sql.label(values[column.input], column.input)
        if isinstance(column, Lookup):
            lines = _level_lines(sql, column, points, value, keys[item.name])
        else:
            lines = _range_lines(sql, item, column, points, value)
        sql.count(len(lines))
        cases[f"{item.name} points"] = "CASE\n    " + "\n    ".join(lines) + "\n  END"
    terms = [f"CAST({card.base} AS BIGINT) -- the base", *sql.step("_card", cases)]
    (total,) = sql.step("_total", {"total points": "\n  + ".join(terms) + "\n " * (not cases)})
    total = _within_limits(sql, card, total)
    score = f"({sql.number(card.scale.offset)} - {total}) / {sql.exact(card.scale.factor)}"
    return total, sql.label(score, "log odds")


def _level_lines(
    sql: PlainWriter, column: Lookup, points: list[int], value: str, keys: Sequence[str]
) -> list[str]:
    levels: dict[int, list[str]] = {}
    for key, number in zip(keys, column.values.tolist(), strict=True):
        levels.setdefault(int(number), []).append(sql.text(key))
    blank = points[int(column.blank)]
    return [
        f"WHEN {value} IS NULL THEN {blank}",
        *(f"WHEN {value} IN ({', '.join(levels[n])}) THEN {points[n]}" for n in sorted(levels)),
        f"ELSE {blank} -- a level that training lacked",
    ]


def _range_lines(
    sql: PlainWriter, item: Input, column: Bins, points: list[int], value: str
) -> list[str]:
    def line(sign: str, number: float, bin_number: int) -> str:
        written = _plainly(sql, number)
        shown = item.show(number) if item.type == "date" else repr(number)
        remark = f" -- {shown}" * (item.type == "date" or "/" in written)
        return f"WHEN {value} {sign} {written} THEN {points[bin_number]}{remark}"

    return [
        f"WHEN {value} IS NULL THEN {points[column.blank]}",
        *(line("=", code, number) for code, number in column.special),
        *(line("<=", edge, number) for number, edge in enumerate(column.edges.tolist())),
        f"ELSE {points[len(column.edges)]}",
    ]


def _plainly(sql: PlainWriter, number: float) -> str:
    """As a person writes it, wherever the database reads that to the last bit.

    SQLite may read a decimal one bit off, but it divides whole numbers exactly.
    """
    digits = format(Decimal(repr(number)), "f").removesuffix(".0")
    whole, _, fraction = digits.partition(".")
    if len(whole.lstrip("-0") + fraction) > _PLAIN_DIGITS:
        return sql.exact(number)
    if sql.dialect == "sqlite" and "/" in sql.exact(number):
        return f"{int(whole + fraction)} / {10 ** len(fraction)}.0"
    return digits


def _within_limits(sql: PlainWriter, card: CardQuery, total: str) -> str:
    """As `Model.limits`, which hardly any card can reach."""
    if card.model.limits is None:
        return total
    most, least = card.scale.of(np.array(card.model.limits)[:, None]).tolist()
    lowest, highest = (card.base + sum(end(p) for _, p in card.tables) for end in (min, max))
    if least <= lowest and highest <= most:
        return total
    held = f"CASE WHEN {total} < {least} THEN {least} WHEN {total} > {most} THEN {most}"
    return sql.label(f"{held} ELSE {total} END", "limited points")
