"""Give a column of new cells the type that it had in training."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import finalize

import numpy as np

from scoreline.core.errors import UserError
from scoreline.reading.cells import dates, numbers, per_cent, units
from scoreline.reading.cells.categories import Labeller, read_text
from scoreline.reading.cells.conventions import (
    MANY,
    Facts,
    as_thousands,
    customary_again,
    is_continental,
    looks_grouped,
    only,
    shown_by,
)
from scoreline.reading.cells.spellings import Cells, Column, Parsed, decoded, is_date
from scoreline.reading.doubts import Place, expected_number
from scoreline.reading.rules import ColumnRule, Reading

# By column: each convention that it proves, with a cell that does.
Proofs = dict[str, dict[str, str]]

_LABELLERS: dict[tuple[int, tuple[str, ...]], Labeller] = {}


def labeller(rule: ColumnRule, missing: tuple[str, ...]) -> Labeller:
    """Built once for as long as the rule lives, since a service scores one row at a time."""
    key = (id(rule), missing)
    if key not in _LABELLERS:
        _LABELLERS[key] = Labeller(rule, missing)
        finalize(rule, _LABELLERS.pop, key, None)
    return _LABELLERS[key]


@dataclass(frozen=True)
class Retyper:
    reading: Reading
    proofs: Callable[[str], Proofs]  # of all the columns of a type, over the whole file
    facts: Facts
    decimal: str | None = None

    def values(self, rule: ColumnRule, column: Column, place: Place) -> Any:
        column, missing = decoded(column), tuple(self.reading.missing)
        if rule.type == "text":
            return read_text(column, missing)[0]
        if rule.type == "category":
            cells = Cells(column)
            return labeller(rule, missing).categorical(cells.texts.to_pylist(), cells)
        read = _parse(rule, column, missing)
        if rule.type == "date":
            return self._settle(rule, read, place) if isinstance(read, Parsed) else read
        values = self._settle(rule, read, place) if isinstance(read, Parsed) else read.values
        values = numbers.known_only(values, missing)[0]
        if rule.sizes is None:
            return values
        signed = np.zeros(len(values), bool)
        if isinstance(read, numbers.Numbers):
            signed = read.cells.spread(read.units == "%", False)
        return per_cent.as_in_training(values, signed, rule, place)

    def _settle(self, rule: ColumnRule, parsed: Parsed, place: Place) -> Any:
        if parsed.bad.any():
            expected = expected_number(rule.unit) if rule.type == "number" else "a date"
            raise UserError(
                f"{place.unreadable(parsed, expected)}\nWrite the cells as in the training data, "
                "or leave them empty if their values are unknown."
            )
        if not parsed.ambiguous.any():
            return parsed.values(None)
        if rule.type == "number" and self.decimal:
            return parsed.values(self.decimal)
        proofs = self.proofs(rule.type)
        own = proofs[rule.name]
        way = only(own) if own else self._unproven(rule, parsed, proofs)
        if way is None:
            plain = "without thousands marks" if rule.type == "number" else "as in 2024-01-31"
            raise UserError(f"{place.ambiguous(parsed, own)}\nWrite the column {plain}.")
        return parsed.values(way)

    def _unproven(self, rule: ColumnRule, parsed: Parsed, proofs: Proofs) -> str | None:
        """The stored convention, unless the rest of the file has plainly changed to the other."""
        stored = {r.convention for r in self.reading.columns if r.type == rule.type} - {None}
        shown = shown_by(proofs.values(), self.facts)
        way = only(shown) if len(stored) <= 1 else None
        way = way or rule.convention or customary_again(parsed, self.facts, rule.thousands)
        if not rule.thousands or way == as_thousands(parsed):
            return way
        # These would be fractions, where training had only whole numbers and some were large.
        return None if is_continental(parsed, self.facts) or looks_grouped(parsed) else way


def _parse(rule: ColumnRule, column: Column, missing: tuple[str, ...]) -> Any:
    if rule.type == "date":
        usual = is_date(column) or not rule.date_format or dates.order_of(rule.date_format)
        plain = dates.plain_dates(column, missing) if usual else None
        return (
            dates.parse_dates(Cells(column), missing, rule.date_format) if plain is None else plain
        )
    if found := numbers.plain_numbers(numbers.flags_as_digits(column)):
        return found
    parsed = numbers.parse_numbers(Cells(column), missing)
    unit = parsed.main_unit()
    allowed = units.is_optional(unit) or (unit == "%" and rule.sizes is not None)
    parsed.keep_unit(rule.unit or (unit if allowed else ""))
    return parsed


def survey(
    rules: Sequence[ColumnRule], batches: Iterable[Sequence[Column]], reading: Reading
) -> Proofs:
    proofs: Proofs = {rule.name: {} for rule in rules}
    likely: Proofs = {rule.name: {} for rule in rules}
    for columns in batches:
        for rule, column in zip(rules, columns, strict=True):
            read = _parse(rule, decoded(column), tuple(reading.missing))
            if isinstance(read, Parsed | numbers.Plain):
                proofs[rule.name] = read.proofs | proofs[rule.name]
            # Whole numbers in training, and now always three digits after the mark: thousands.
            if rule.thousands and isinstance(read, Parsed) and read.ambiguous.sum() >= MANY:
                likely[rule.name] = {as_thousands(read): read.cells.first(read.ambiguous)[1]}
    return {name: ways or likely[name] for name, ways in proofs.items()}
