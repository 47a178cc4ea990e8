"""The doubts that a training column can raise, each with a setting that settles it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scoreline.reading.cells.dates import DAY
from scoreline.reading.cells.numbers import COMMA, POINT
from scoreline.reading.cells.spellings import Parsed
from scoreline.reading.doubts import Doubt, Place, expected_number, quoted

# With more values than this, labels would lose the order and nearness that a model needs.
_FEW_LABELS = 20


@dataclass(frozen=True)
class Questions:
    name: str
    place: Place
    parsed: Parsed

    def unreadable(self, unit: str, date_format: str | None, may_be_labels: bool) -> Doubt:
        parsed, is_date = self.parsed, DAY in self.parsed.ways
        expected = f"a date like {date_format}" if date_format else "a date"
        problem = self.place.unreadable(parsed, expected if is_date else expected_number(unit))
        if not parsed.read.any():
            advice = f"Set {self._types} to its format" if is_date else "Check its role and type"
            remedy = f"No cell of this column can be read so. {advice} in params.yaml."
            return Doubt(self.name, self._types, problem, remedy)
        key, text = f"clean.unreadable.{self.name}", parsed.cells.first(parsed.bad)[1]
        remedy = (
            f"Correct the cells, or set {key} to missing in params.yaml to blank and count them."
        )
        # clean.missing holds for every column, where a cell with digits may well be a value.
        if parsed.bad.sum() == 1 and not re.search(r"\d", text):
            remedy += f" If {quoted(text)} means unknown in every column, add it to clean.missing."
        if may_be_labels and not is_date and len(parsed.cells) <= _FEW_LABELS:
            remedy += f" If the cells are all labels, set {self._types} to category."
        return Doubt(self.name, key, problem, remedy, ("missing",))

    def without_unit(self, bare: np.ndarray, unit: str) -> Doubt:
        problem = self.place.unreadable(self.parsed, expected_number(unit), bare)
        remedy = (
            f"Correct the cells or, if the bare numbers are in {unit} too, "
            f"set {self._types} to number in params.yaml."
        )
        return Doubt(self.name, self._types, problem, remedy)

    def year_first(self, text: str) -> Doubt:
        problem = f"{self.place.column}: {quoted(text)} may have the year first or last."
        return _choice(self.name, self._types, problem, _formats(text, "%y %m %d", "%d %m %y"))

    def ambiguous(self, proofs: Mapping[str, str]) -> Doubt:
        problem = self.place.ambiguous(self.parsed, proofs)
        if POINT in self.parsed.ways:
            return _choice(self.name, "source.decimal", problem, (POINT, COMMA))
        text = self.parsed.cells.first(self.parsed.ambiguous)[1]
        year = "%Y" if re.search(r"\d{4}", text) else "%y"
        choices = _formats(text, f"%d %m {year}", f"%m %d {year}")
        return _choice(self.name, self._types, problem, choices)

    @property
    def _types(self) -> str:
        return f"columns.types.{self.name}"


def number_or_date(name: str, place: Place, text: str, day: str) -> Doubt:
    problem = (
        f"{place.column}: every number here could be a date as programs save it. "
        f"{text} would be {day}."
    )
    return _choice(name, f"columns.types.{name}", problem, ("date", "number"))


def _choice(column: str, key: str, problem: str, choices: tuple[str, ...]) -> Doubt:
    remedy = f"In params.yaml, set {key} to {' or '.join(map(quoted, choices))}."
    return Doubt(column, key, problem, remedy, choices)


def _formats(text: str, *orders: str) -> tuple[str, ...]:
    mark = re.findall("[-/.]", text)[0]
    return tuple(order.replace(" ", mark) for order in orders)
