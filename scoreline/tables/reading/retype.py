"""Give a column of new cells the type that it had in training."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import finalize

import numpy as np

from scoreline.core.errors import UserError
from scoreline.tables.reading import dates, numbers, units
from scoreline.tables.reading.categories import Labeller, read_text
from scoreline.tables.reading.cells import Cells, Column, Parsed, decoded, is_date
from scoreline.tables.reading.customs import Facts, as_thousands, customary_again, shown_by
from scoreline.tables.reading.doubts import Place, expected_number, quoted
from scoreline.tables.reading.rules import ColumnRule, Reading

# By column: each convention that it proves, with a cell that does.
Proofs = dict[str, dict[str, str]]

_MANY = 10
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
        if isinstance(read, Parsed):
            read = self._settle(rule, read, place)
        elif isinstance(read, numbers.Plain):
            read = read.values
            if rule.above_one:
                _refuse_fractions(read, place)
        return numbers.known_only(read, missing)[0] if rule.type == "number" else read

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
        way = _only(own) if own else self._unproven(rule, parsed, proofs)
        if way is None:
            plain = "without thousands marks" if rule.type == "number" else "as in 2024-01-31"
            raise UserError(f"{place.ambiguous(parsed, own)}\nWrite the column {plain}.")
        return parsed.values(way)

    def _unproven(self, rule: ColumnRule, parsed: Parsed, proofs: Proofs) -> str | None:
        """The stored convention, unless the rest of the file has plainly changed to the other."""
        stored = {r.convention for r in self.reading.columns if r.type == rule.type} - {None}
        shown = shown_by(proofs.values(), self.facts)
        if len(shown) == 1 and len(stored) <= 1:
            return shown.pop()
        return rule.convention or customary_again(parsed, self.facts, rule.thousands)


def _refuse_fractions(values: np.ndarray, place: Place) -> None:
    """Programs that read a workbook give 0.089 for a cell that shows 8.9%."""
    sizes = np.abs(values[np.abs(values) > 0])
    if len(sizes) >= _MANY and sizes.max() <= 1:
        raise UserError(
            f"{place.file}, column {quoted(place.header)}: in training this was in per cent, such "
            f"as 8.9, but here no value is above {sizes.max():g}. Multiply fractions by 100 or, if "
            "they are per cent already, write them with a % sign."
        )


def _only(ways: Collection[str]) -> str | None:
    return next(iter(ways)) if len(ways) == 1 else None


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
    parsed.keep_unit(rule.unit or (unit if units.is_optional(unit) else ""))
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
            if rule.thousands and isinstance(read, Parsed) and read.ambiguous.sum() >= _MANY:
                likely[rule.name] = {as_thousands(read): read.cells.first(read.ambiguous)[1]}
    return {name: ways or likely[name] for name, ways in proofs.items()}
