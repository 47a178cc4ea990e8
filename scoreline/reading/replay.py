"""Read new rows, from a file or a DataFrame, the way the training file was read."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import finalize

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.core.schema import Source
from scoreline.reading.cells import dates, numbers
from scoreline.reading.cells.categories import Labeller, read_text
from scoreline.reading.cells.conventions import Ambiguity, only, shown_by
from scoreline.reading.cells.notations import replay_zones
from scoreline.reading.cells.numbers import Plain
from scoreline.reading.cells.spellings import (
    Cells,
    Column,
    Parsed,
    decoded,
    is_date,
    spell,
    written,
)
from scoreline.reading.doubts import CONVENTIONS, Place, expected_number, quoted
from scoreline.reading.rules import FIRST_YEAR, ColumnRule, Reading, match_columns, unreadable_note

if TYPE_CHECKING:
    from scoreline.reading.files.grid import Grid

_FRAME = "The table"
_FEW_ROWS = 50
# By column: each convention that it proves, with a cell that does.
Proofs = dict[str, dict[str, str]]
Located = list[tuple[ColumnRule, int]]  # each rule with the position of its column

_LABELLERS: dict[tuple[int, tuple[str, ...]], Labeller] = {}


def _labeller(rule: ColumnRule, missing: tuple[str, ...]) -> Labeller:
    """Built once for as long as the rule lives, since a service scores one row at a time."""
    key = (id(rule), missing)
    if key not in _LABELLERS:
        _LABELLERS[key] = Labeller(rule, missing)
        finalize(rule, _LABELLERS.pop, key, None)
    return _LABELLERS[key]


def _survey(grid: "Grid", found: Located, missing: tuple[str, ...], kind: str) -> Proofs:
    """What all the columns of a type prove, over the whole file.

    This second pass is made only for a cell such as 01/02/24: the proof may come much later.
    """
    alike = [(rule, at) for rule, at in found if rule.type == kind]
    proofs: Proofs = {rule.name: {} for rule, _ in alike}
    for cells, _ in grid.batches([at for _, at in alike]):
        for (rule, _), column in zip(alike, cells.columns, strict=True):
            read = _parse(rule, decoded(column), missing, numbers.POINT)
            proofs[rule.name] = {**read.proofs, **proofs[rule.name]}
    return proofs


class _Retyper:
    """A cell's value comes from the cell, its rule and the file's proofs, never its batch."""

    def __init__(
        self, reading: Reading, found: Located, grid: "Grid | None", decimal: str | None = None
    ) -> None:
        """A DataFrame has no `grid`, and so no say on its own spellings."""
        self._reading, self._decimal, self._missing = reading, decimal, tuple(reading.missing)
        self._facts = grid.layout if grid else {}
        self._survey = cache(partial(_survey, grid, found, self._missing)) if grid else None
        self._proven: dict[str, str] = {}
        self._blanked: Counter[str] = Counter()
        self._currencies: dict[str, str] = {}

    def notes(self) -> list[str]:
        """What the user must be told of the cells read so far."""
        return list(filter(None, [*self._proven.values(), unreadable_note(self._blanked)]))

    def values(self, rule: ColumnRule, column: Column, place: Place) -> Any:
        column, missing = decoded(column), self._missing
        if rule.type == "text":
            return read_text(column, missing)[0]
        if rule.type == "category":
            cells = Cells(column)
            return _labeller(rule, missing).categorical(cells.texts.to_pylist(), cells)
        read = _parse(rule, column, missing, self._decimal)
        values = self._settle(rule, read, place) if isinstance(read, Parsed) else read.values
        if rule.type == "date":
            return replay_zones(rule, column, values, place)
        values = numbers.known_only(values, missing)[0]
        if rule.unit == "%":
            signed = isinstance(read, numbers.Numbers) and read.cells.spread(read.units == "%", 0)
            numbers.refuse_fractions(np.where(signed, 0, values), rule, place)
        return values

    def _settle(self, rule: ColumnRule, parsed: Parsed, place: Place) -> Any:
        if isinstance(parsed, numbers.Numbers) and not rule.unit:
            self._refuse_two_currencies(rule, parsed, place)
        if rule.blank_unreadable and (order := dates.order_of(rule.date_format)):
            self._refuse_other_order(rule, parsed, order)
        way = self._way(rule, parsed, place) if parsed.ambiguous.any() else None
        if parsed.bad.any():
            if not rule.blank_unreadable:
                raise _unreadable(rule, parsed, place)
            self._blanked[rule.name] += parsed.cells.count(parsed.bad)
        return parsed.values(way)

    def _refuse_other_order(self, rule: ColumnRule, parsed: Parsed, order: str) -> None:
        """Such cells are odd, as in training, unless the whole file has that other order."""
        against = parsed.read & np.isnat(parsed.ways[order])
        if against.any() and (not self._survey or order in self._survey("date")[rule.name]):
            parsed.refuse(against)

    def _refuse_two_currencies(
        self, rule: ColumnRule, parsed: numbers.Numbers, place: Place
    ) -> None:
        """Training named no currency, so any will do, but not two."""
        if (priced := parsed.read & parsed.with_unit(bool)).any():
            first = self._currencies.setdefault(rule.name, parsed.units[priced.argmax()])
            if (others := priced & (parsed.units != first)).any():
                fault = place.unreadable(parsed, expected_number(first), others)
                raise UserError(f"{fault}\nGive the column in the currency of the training data.")

    def _way(self, rule: ColumnRule, parsed: Parsed, place: Place) -> str:
        """The decimal mark or date order of the cells that could have either."""
        survey, is_number = self._survey, rule.type == "number"
        if self._decimal and is_number:
            return self._decimal
        looks = Ambiguity(parsed, self._facts)
        stored = rule.convention or looks.in_scoring(rule.thousands)
        proofs = survey(rule.type) if survey else {rule.name: parsed.proofs}
        own = proofs[rule.name]
        if not own:
            way = self._shown_elsewhere(rule, proofs) or stored
            way = None if rule.thousands and looks.may_split_thousands(way) else way
        elif len(own) > 1 or not survey:
            forgiven = rule.blank_unreadable and rule.date_format
            way = stored if forgiven or set(own) == {stored} else None
        else:
            way = only(own)
        if way is None:
            plain = "without thousands marks" if is_number else "as in 2024-01-31"
            option = ", or name its decimal mark with --decimal" * bool(survey and is_number)
            raise UserError(f"{place.ambiguous(parsed, own)}\nWrite the column {plain}{option}.")
        if way != stored:
            proof = next(ways[way] for ways in (own, *proofs.values()) if way in ways)
            self._proven[rule.name] = (
                f"{place.column} is read with {CONVENTIONS[way]}, "
                f"since the file's {quoted(proof)} can be read no other way."
            )
        return way

    def _shown_elsewhere(self, rule: ColumnRule, proofs: Proofs) -> str | None:
        """What the file's other columns prove, unless columns differed in training too."""
        stored = {r.convention for r in self._reading.columns if r.type == rule.type} - {None}
        return only(shown_by(proofs.values(), self._facts)) if len(stored) <= 1 else None


def _unreadable(rule: ColumnRule, parsed: Parsed, place: Place) -> UserError:
    expected = "a date" if rule.type == "date" else expected_number(rule.unit)
    remedy = "Write the cells as in the training data"
    converted = isinstance(parsed, numbers.Numbers) and parsed.with_unit(bool)[parsed.bad].all()
    if converted:  # to blank a column that has changed its unit would only hide that
        remedy += f", in {rule.unit}." if rule.unit else ", which had numbers with no unit."
    else:
        remedy += (
            ", or leave them empty if their values are unknown. To have such cells blanked and "
            f"counted, train the model with clean.unreadable.{rule.name} set to missing."
        )
    return UserError(f"{place.unreadable(parsed, expected)}\n{remedy}")


def _parse(
    rule: ColumnRule, column: Column, missing: tuple[str, ...], decimal: str | None
) -> Parsed | Plain:
    if rule.type == "date":
        return _parse_dates(rule, column, missing)
    # The fast way takes 1.234 for a fraction, which is right only where that is the rule.
    usual = decimal or rule.convention or (None if rule.thousands else numbers.POINT)
    column = numbers.as_minutes(column) if rule.duration else column
    plain = numbers.plain_numbers(column)
    if plain and (usual == numbers.POINT or not numbers.may_be_grouped(column)):
        return plain
    parsed = numbers.parse_numbers(Cells(column), missing)
    parsed.take_flags()
    if rule.unit:
        parsed.keep_unit(rule.unit)
    else:
        parsed.refuse(parsed.with_unit(lambda unit: not numbers.is_money(unit)))
    return parsed


def _parse_dates(rule: ColumnRule, column: Column, missing: tuple[str, ...]) -> Parsed | Plain:
    order = dates.order_of(rule.date_format)
    usual = is_date(column) or not rule.date_format or order
    if usual and (plain := dates.plain_dates(column, missing)) is not None:
        return Plain(plain)
    parsed = dates.parse_dates(Cells(column), missing, rule.date_format)
    if rule.first_year != FIRST_YEAR:
        short = dates.short_years(parsed, rule.date_format)
        dates.move_years(parsed, short, rule.first_year)
    return parsed


def replay_file(
    path: Path,
    reading: Reading,
    required: Collection[str],
    source: Source | None = None,
    notes: list[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """Typed batches in file order, with those columns of `reading` that the file has.

    A file without rows gives one empty frame. The file is opened, and its columns are checked,
    before the first batch is asked for. After the last, `notes` gains what the file proved, which
    cells were blanked and which rows were skipped.
    """
    source = source or Source(path=str(path))
    grid = open_like_training(path, reading, source)
    batches = replay_grid(grid, reading, required, source, notes)
    return (batch.reset_index(drop=True) for batch in batches)


def open_like_training(path: Path, reading: Reading, source: Source) -> "Grid":
    # A program that scores only DataFrames is spared the readers of files.
    from scoreline.reading.files.content import Expected
    from scoreline.reading.files.formats import open_grid

    expected = Expected(
        headers=[text for pair in reading.known for text in pair],
        required=[text for rule in reading.columns for text in (rule.name, rule.header)],
        labels={column_key(rule.header): rule.spellings for rule in reading.columns},
    )
    grid = open_grid(path, source, expected)
    if grid.doubts:
        raise UserError(f"{grid.doubts[0].problem}\nName the one to read with --sheet.")
    return grid


def replay_grid(
    grid: "Grid",
    reading: Reading,
    required: Collection[str],
    source: Source,
    notes: list[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """As `replay_file`. Each batch's index holds its rows' numbers, as in `Batch.rows`."""
    headers = grid.headers if any(grid.headers) else _by_position(grid, reading)
    found = _locate(grid.name, reading, headers, required)
    retyper = _Retyper(reading, found, grid, source.decimal)

    def typed() -> Iterator[pd.DataFrame]:
        for cells, rows in grid.batches([at for _, at in found]):
            values = {}
            for (rule, at), column in zip(found, cells.columns, strict=True):
                place = Place(grid.name, grid.headers[at] or rule.name, rows)
                values[rule.name] = retyper.values(rule, column, place)
            yield pd.DataFrame(values, index=pd.Index(rows), copy=False)
        if notes is not None:
            notes.extend(filter(None, [*retyper.notes(), grid.skipped_note()]))

    return typed()


def replay_columns(
    frame: pd.DataFrame, reading: Reading, required: Collection[str], notes: list[str] | None = None
) -> dict[str, Any]:
    """The same for a caller's DataFrame, which is left unchanged. Only the stored rules count."""
    headers = [str(header) for header in frame.columns.tolist()]
    found = _locate(_FRAME, reading, headers, required)
    series = [column for _, column in frame.items()]
    missing, retyper = tuple(reading.missing), _Retyper(reading, found, None)
    values: dict[str, Any] = {}
    for rule, at in found:
        column = series[at]
        dtype = column.dtype
        native = isinstance(dtype, np.dtype) and (dtype.kind in "iub" or dtype == np.float64)
        if rule.type == "number" and native and rule.unit != "%":
            values[rule.name] = numbers.known_only(column.values.astype(np.float64), missing)[0]
        elif rule.type == "category" and len(frame) <= _FEW_ROWS and (native or dtype == "str"):
            texts = [spell(value) if value == value else None for value in column.tolist()]
            values[rule.name] = _labeller(rule, missing).categorical(texts)
        else:
            place = Place(_FRAME, headers[at], np.arange(1, len(frame) + 1))
            values[rule.name] = retyper.values(rule, arrow_column(column, rule.type), place)
    if notes is not None:
        notes += retyper.notes()
    return values


def arrow_column(column: pd.Series, read_as: str | None = None) -> Column:
    """A caller's column as a file could hold it. Python objects become text."""
    if column.dtype != object:
        try:
            return decoded(pa.array(column, from_pandas=True))
        except (pa.ArrowException, TypeError, OverflowError):
            pass  # sparse or complex values, or categories of mixed types
    write = written if read_as == "text" else spell
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pa.array([None if blank else write(value) for value, blank in cells], pa.large_string())


def _locate(
    name: str, reading: Reading, headers: Sequence[str], required: Collection[str]
) -> Located:
    matches = match_columns(reading.known, tuple(headers))
    if absent := [column for column in required if column not in matches]:
        trained = dict(reading.known)
        names = listing(quoted(trained.get(column) or column) for column in absent)
        raise UserError(
            f"{name} lacks the column{'s' * (len(absent) > 1)} {names}, which the model needs.\n"
            f"Its columns are: {listing(map(quoted, headers)) or 'none'}."
        )
    found = [(rule, matches[rule.name]) for rule in reading.columns if rule.name in matches]
    for rule, positions in found:
        if len(positions) > 1:
            raise UserError(
                f"{name} has {len(positions)} columns that could be {quoted(rule.header)}: columns "
                f"{listing(at + 1 for at in positions)}. Remove or rename all but one."
            )
    return [(rule, at) for rule, (at,) in found]


def _by_position(grid: "Grid", reading: Reading) -> list[str]:
    """Without a header, columns are those of a training file that had none, in the same order."""
    if reading.has_header:
        raise UserError(
            f"{grid.name} has no header, but the training file had one. Add a first row with the "
            f"column names: {listing(quoted(header) for _, header in reading.known)}."
        )
    names = [name for name, _ in reading.known]
    for choice in (names, [name for name in names if name != reading.target]):
        if grid.layout["columns"] <= len(choice) <= len(grid.headers):
            return choice
    raise UserError(
        f"{grid.name} has no header and {grid.layout['columns']} columns, but the training file "
        f"had {len(names)}. Give the same columns in the same order, "
        f"or add a header: {listing(names)}."
    )
