"""One column of a training file: its type first, then its values once the file has been seen."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.columns.vocabulary import says
from scoreline.core import limits
from scoreline.reading import infer
from scoreline.reading.cells import dates, numbers
from scoreline.reading.cells.categories import Labeller, learn_spellings, read_text
from scoreline.reading.cells.conventions import Ambiguity, Facts, only, year_first
from scoreline.reading.cells.notations import Notations
from scoreline.reading.cells.numbers import COMMA, POINT
from scoreline.reading.cells.spellings import Cells, Column, Parsed, as_text, decoded
from scoreline.reading.doubts import Doubt, Place, expected_number, quoted
from scoreline.reading.rules import ColumnRule, ColumnType

TIME = "time"  # asked of columns.time: a date where it is one, or else a number
AMOUNT = "amount"  # asked of a weight or a target: a number, though the user did not say so
DURATION = "duration"
_EPOCHS = {"1960-01-01": "SAS and Stata", "1970-01-01": "R and Unix", "1899-12-30": "a spreadsheet"}


def _formats(text: str, *orders: str) -> tuple[str, ...]:
    mark = re.findall("[-/.]", text)[0]
    return tuple(order.replace(" ", mark) for order in orders)


class Draft:
    """A column being read. `proofs` may settle other columns, before `finish` settles this one."""

    def __init__(
        self,
        name: str,
        column: Column,
        place: Place,
        asked: str | None,
        missing: tuple[str, ...],
        forgiving: bool,
    ) -> None:
        self.name = name
        self.type: ColumnType = "text"
        self.values: Any = None
        self.proofs: Mapping[str, str] = {}
        self.changed: Counter[str] = Counter()
        self.doubt: Doubt | None = None
        self._column, self._place, self._missing = decoded(column), place, missing
        self._asked, self._forgiving = asked, forgiving
        self._type_key = f"columns.types.{name}"
        self._format = asked if asked and dates.is_format(asked) else None
        self._parsed: Parsed | None = None
        self._details: dict[str, Any] = {}
        if asked == "text":
            self._as_text()
        elif asked == "category":
            self._as_category(Cells(self._column))
        elif asked == "date" or self._format:
            self._as_dates()
        elif asked == DURATION or pa.types.is_duration(self._column.type):
            self._column = numbers.as_minutes(self._column)
            self._as_found("number")
            self._details |= {"duration": True, "unit": numbers.MINUTES}
        else:
            self._as_found(asked)
        if self._parsed is None and self.type != "date":
            self._column = None  # its memory is better used for the next column

    def _as_found(self, asked: str | None) -> None:
        sure = asked in ("number", AMOUNT)
        if plain := numbers.plain_numbers(self._column):
            if not sure and self._as_day_counts(plain.values, asked):
                return
            if not asked and infer.are_codes(self._column, plain.values):
                self._as_labels(Cells(self._column))
            else:
                self.type, self.values, self.proofs = "number", plain.values, plain.proofs
                self.changed["unknown"] = plain.unknown
            return
        if not sure and self._as_plain_dates():
            return
        cells = Cells(self._column)
        kind = "number" if sure else infer.looks_like(cells, self._missing)
        if kind == "date" or (asked == TIME and not kind):
            self._as_dates(cells)
        elif not (kind and self._as_numbers(cells, asked)):
            self._as_labels(cells)

    def _as_day_counts(self, values: np.ndarray, asked: str | None) -> bool:
        """Whether these numbers are dates, or are in doubt because they may be."""
        is_dated = asked == TIME or infer.names_date(self.name)
        if is_dated and (day := infer.unplaced_day_count(values)):
            days = (f"{np.datetime64(start) + day} in {users}" for start, users in _EPOCHS.items())
            problem = f"which day do these numbers count from? {day} is {', '.join(days)}."
            choices = (*(f"{dates.DAYS_SINCE}{start}" for start in _EPOCHS), "number")
            self._in_doubt(self._choice(f"{self._place.column}: {problem}", choices))
        elif is_dated and infer.day_counts(values):
            self._as_dates()
            return True
        elif not asked and (example := infer.possible_day_count(values, self.name)):
            problem = (
                f"{self._place.column}: every number here could be a date as programs save it. "
                f"{example} would be {dates.parse_date(example, sure=True)[0]:%Y-%m-%d}."
            )
            self._in_doubt(self._choice(problem, ("date", "number")))
        return self.doubt is not None

    def _as_numbers(self, cells: Cells, asked: str | None) -> bool:
        parsed = numbers.parse_numbers(cells, self._missing)
        if asked in ("number", AMOUNT):
            parsed.take_flags()
        unit = parsed.settle_unit()
        if not (asked or self._forgiving or infer.are_quantities(parsed, unit, self.name)):
            return False
        # Programs save a date with neither a unit nor a thousands mark.
        bare = asked in (None, TIME) and cells.matching(r"^ *\d{5,}[\d.,]* *$")[parsed.read].all()
        if bare and self._as_day_counts(np.fmax(*parsed.ways.values()), asked):
            return True
        if not asked and infer.are_codes(cells.texts, parsed.ways[POINT]):
            return False
        self.type, self._parsed, self.proofs = "number", parsed, parsed.proofs
        self._details["unit"] = unit
        return True

    def _as_plain_dates(self) -> bool:
        self.values = dates.plain_dates(self._column, self._missing)
        if self.values is None:
            return False
        self.type = "date"
        self.changed["unknown"] = int(np.isnat(self.values).sum()) - self._column.null_count
        return True

    def _as_dates(self, cells: Cells | None = None) -> None:
        self._details["date_format"] = self._format
        if cells is None and not self._format and self._as_plain_dates():
            return
        parsed = dates.parse_dates(cells or Cells(self._column), self._missing, self._format)
        if order := dates.order_of(self._format):
            parsed.refuse(np.isnan(parsed.ways[order]))
        self.type, self._parsed, self.proofs = "date", parsed, parsed.proofs

    def _as_labels(self, cells: Cells) -> None:
        if infer.is_free_text(cells):
            self._as_text()
            return
        self._as_category(cells)
        if self.type == "category" and not self.rule.spellings:  # as for a column that is empty
            self.type, self.values, self._details = "number", np.full(len(cells.codes), np.nan), {}

    def _as_category(self, cells: Cells) -> None:
        if len(cells) > limits.CATEGORIES:
            self._as_text()
            return
        spellings, unknown = learn_spellings(cells, self._missing)
        self.type, self._details = "category", {"spellings": spellings, "blanks": unknown}
        texts = cells.texts.to_pylist()
        self.values = Labeller(self.rule, self._missing).categorical(texts, cells)
        for text, count in zip(texts, cells.counts.tolist(), strict=True):
            if spellings.get(text) != text:
                self.changed["respelt" if text in spellings else "unknown"] += count

    def _as_text(self) -> None:
        self.type, self._details = "text", {}
        self.values, changed = read_text(self._column, self._missing)
        self.changed = Counter(changed)

    @property
    def rule(self) -> ColumnRule:
        return ColumnRule(
            name=self.name, header=self._place.header, type=self.type, **self._details
        )

    def settle_century(self, latest_case: int | None) -> None:
        """Choose the hundred years that a date column's two-digit years lie in."""
        parsed = self._parsed
        if parsed and (short := dates.short_years(parsed, self._format)).any():
            years = np.unique(dates.years_of(np.fmax(*parsed.ways.values())[short]))
            first = dates.choose_first_year(years, says(self.name, "birth"), latest_case)
            dates.move_years(parsed, short, first)
            self._details["first_year"] = first
        elif says(self.name, "birth") and (youngest := self.latest_year()):
            # A file to score may have short years where this one has none.
            self._details["first_year"] = dates.first_birth_year(youngest, latest_case)

    def latest_year(self) -> int | None:
        """Of a date column, apart from codes for unknown such as 9999-12-31."""
        moments = np.fmax(*self._parsed.ways.values()) if self._parsed else self.values
        moments = moments[(moments > np.datetime64("1900")) & (moments < np.datetime64("2100"))]
        return int(dates.years_of(moments.max())) if len(moments) else None

    def finish(self, shown: Collection[str], decimal: str | None, facts: Facts) -> None:
        """`shown` are the conventions that the columns of this type prove, taken together."""
        if self.type not in ("number", "date"):
            return
        self._details["blank_unreadable"] = self._forgiving
        given = decimal if self.type == "number" else dates.order_of(self._format)
        way = given or only(self.proofs or shown)
        if parsed := self._parsed:
            if not (given or self.proofs):
                way = Ambiguity(parsed, facts).in_training(way)
            if doubt := self._doubt(parsed, way):
                self._in_doubt(doubt)
                return
            self._take(parsed, way)
        # `decimal` is for the ambiguous cells, and a column may well have proven the other mark.
        settled = self.type == "number" and not (parsed and parsed.ambiguous.any())
        self._details["convention"] = (settled and only(self.proofs)) or way
        if self.type == "number":
            self.values, blanked = numbers.known_only(self.values, self._missing)
            self.changed.update(blanked)
            self._details["thousands"] = infer.are_thousands(self.values)
            if self.rule.unit == "%":
                self._details["sizes"] = numbers.share_sizes(self.values)

    def put_on_clock(self, zone: str | None) -> None:
        """Put a finished date column on the table's clock, and note how its times are written."""
        cells = Notations(self._column, self._format)
        self.values = cells.on_clock(self.values, zone)
        self._details |= {"timezone": zone, "notations": cells.found(self.values, zone)}

    def _in_doubt(self, doubt: Doubt) -> None:
        self.doubt, self.type, self._details = doubt, "text", {}
        self.values = pd.array(as_text(self._column), dtype="str")

    def _take(self, parsed: Parsed, way: str | None) -> None:
        plain = r"^-?\d*\.?\d+([eE][-+]?\d+)?$" if self.type == "number" else r"^\d{4}-\d\d-\d\d"
        usual = parsed.cells.matching(plain) & ~(parsed.ambiguous & (way == COMMA))
        self.values = parsed.values(way)
        self.changed["unknown"] += parsed.cells.count(parsed.blank)
        self.changed["unreadable"] += parsed.cells.count(parsed.bad)
        self.changed["reformatted"] += parsed.cells.count(parsed.read & ~usual)

    def _doubt(self, parsed: Parsed, way: str | None) -> Doubt | None:
        """What the column's cells leave open, with a setting that settles it."""
        unit = self._details.get("unit", "")
        if parsed.bad.any() and not (self._forgiving and parsed.read.any()):
            return self._unreadable(parsed, unit)
        needs_unit = unit and not numbers.is_money(unit) and self._asked != "number"
        if needs_unit and isinstance(parsed, numbers.Numbers) and parsed.bare.any():
            problem = self._place.unreadable(parsed, expected_number(unit), parsed.bare)
            remedy = (
                f"Correct the cells or, if the bare numbers are in {unit} too, "
                f"set {self._type_key} to number in params.yaml."
            )
            return Doubt(self.name, self._type_key, problem, remedy)
        if self.type == "date" and not self._format and (text := year_first(parsed.cells)):
            problem = f"{self._place.column}: {quoted(text)} may have the year first or last."
            return self._choice(problem, _formats(text, "%y %m %d", "%d %m %y"))
        return self._ambiguous(parsed) if way is None and parsed.ambiguous.any() else None

    def _unreadable(self, parsed: Parsed, unit: str) -> Doubt:
        is_date = self.type == "date"
        expected = f"a date like {self._format}" if self._format else "a date"
        problem = self._place.unreadable(parsed, expected if is_date else expected_number(unit))
        if not parsed.read.any():
            advice = f"Set {self._type_key} to its format" if is_date else "Check its role and type"
            remedy = f"No cell of this column can be read so. {advice} in params.yaml."
            return Doubt(self.name, self._type_key, problem, remedy)
        key, text = f"clean.unreadable.{self.name}", parsed.cells.first(parsed.bad)[1]
        remedy = (
            f"Correct the cells, or set {key} to missing in params.yaml to blank and count them."
        )
        # clean.missing holds for every column, where a cell with digits may well be a value.
        if parsed.bad.sum() == 1 and not re.search(r"\d", text):
            remedy += f" If {quoted(text)} means unknown in every column, add it to clean.missing."
        # To blank odd cells that hold digits may be to lose the codes that matter most.
        is_few = len(parsed.cells) <= infer.FEW_LEVELS or bool(infer.are_coded(parsed).any())
        if may_be_labels := not self._asked and not is_date and is_few:
            remedy += f" If the cells are all labels, set {self._type_key} to category."
        return Doubt(self.name, key, problem, remedy, ("missing",), may_be_labels)

    def _ambiguous(self, parsed: Parsed) -> Doubt:
        problem = self._place.ambiguous(parsed, self.proofs)
        if self.type == "number":
            return self._choice(problem, (POINT, COMMA), "source.decimal")
        text = parsed.cells.first(parsed.ambiguous)[1]
        year = "%Y" if re.search(r"\d{4}", text) else "%y"
        return self._choice(problem, _formats(text, f"%d %m {year}", f"%m %d {year}"))

    def _choice(self, problem: str, choices: tuple[str, ...], key: str | None = None) -> Doubt:
        """Among the values of `key`, or else of the column's type."""
        key = key or self._type_key
        remedy = f"In params.yaml, set {key} to {' or '.join(map(quoted, choices))}."
        return Doubt(self.name, key, problem, remedy, choices)
