"""Read new rows, from a file or a DataFrame, the way the training file was read."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key
from scoreline.reading.cells import numbers
from scoreline.reading.cells.spellings import Column, decoded, spell, written
from scoreline.reading.doubts import Place, quoted
from scoreline.reading.headers import match_columns
from scoreline.reading.retype import FileEvidence, Proofs, Retyper, labeller, survey
from scoreline.reading.rules import ColumnRule, Reading

if TYPE_CHECKING:
    from scoreline.core.schema import Source
    from scoreline.reading.files.grid import Grid

_FRAME = "The table"
_FEW_ROWS = 50


def replay_file(
    path: Path,
    reading: Reading,
    required: Collection[str],
    source: "Source | None" = None,
    notes: list[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """Typed batches in file order, with those columns of `reading` that the file has.

    A file without rows gives one empty frame. The file is opened, and its columns are checked,
    before the first batch is asked for. After the last, `notes` gains what the file proved, which
    cells were blanked and which rows were skipped.
    """
    from scoreline.core.schema import Source

    source = source or Source(path=str(path))
    grid = open_like_training(path, reading, source)
    batches = replay_grid(grid, reading, required, source, notes)

    def renumbered() -> Iterator[pd.DataFrame]:
        yield from (batch.reset_index(drop=True) for batch in batches)
        if notes is not None and (skipped := grid.skipped_note()):
            notes.append(skipped)

    return renumbered()


def open_like_training(path: Path, reading: Reading, source: "Source") -> "Grid":
    # A program that scores only DataFrames is spared the readers of files.
    from scoreline.reading.files.formats import open_grid
    from scoreline.reading.files.grid import Expected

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
    source: "Source",
    notes: list[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """As `replay_file`. Each batch's index holds its rows' numbers, as in `Batch.rows`.

    After the last batch, `notes` gains what the file proved and which cells were blanked.
    """
    headers = grid.headers if any(grid.headers) else _by_position(grid, reading)
    found = _locate(grid.name, reading, headers, required)
    return _typed_batches(grid, found, reading, source, [] if notes is None else notes)


def _typed_batches(
    grid: "Grid",
    found: list[tuple[ColumnRule, int]],
    reading: Reading,
    source: "Source",
    notes: list[str],
) -> Iterator[pd.DataFrame]:
    @cache
    def proofs(kind: str) -> Proofs:
        """A second pass, made only for a cell such as 01/02/24: the proof may come much later."""
        alike = [(rule, at) for rule, at in found if rule.type == kind]
        batches = grid.batches([at for _, at in alike])
        return survey([rule for rule, _ in alike], (b.cells.columns for b in batches), reading)

    retyper = Retyper(reading, FileEvidence(proofs, grid.layout, source.decimal))
    for cells, rows in grid.batches([at for _, at in found]):
        values = {
            rule.name: retyper.values(
                rule, column, Place(grid.name, grid.headers[at] or rule.name, rows)
            )
            for (rule, at), column in zip(found, cells.columns, strict=True)
        }
        yield pd.DataFrame(values, index=pd.Index(rows), copy=False)
    notes += retyper.notes()


def replay_columns(
    frame: pd.DataFrame, reading: Reading, required: Collection[str], notes: list[str] | None = None
) -> dict[str, Any]:
    """The same for a caller's DataFrame, which is left unchanged. Only the stored rules count."""
    headers = [str(header) for header in frame.columns.tolist()]
    found = _locate(_FRAME, reading, headers, required)
    series = [column for _, column in frame.items()]
    missing, retyper = tuple(reading.missing), Retyper(reading)
    values: dict[str, Any] = {}
    for rule, at in found:
        column = series[at]
        dtype = column.dtype
        native = isinstance(dtype, np.dtype) and (dtype.kind in "iub" or dtype == np.float64)
        if rule.type == "number" and native and rule.unit != "%":
            values[rule.name] = numbers.known_only(column.values.astype(np.float64), missing)[0]
        elif rule.type == "category" and len(frame) <= _FEW_ROWS and (native or dtype == "str"):
            texts = [spell(value) if value == value else None for value in column.tolist()]
            values[rule.name] = labeller(rule, missing).categorical(texts)
        else:
            place = Place(_FRAME, headers[at], np.arange(1, len(frame) + 1))
            values[rule.name] = retyper.values(rule, _arrow(column, rule), place)
    if notes is not None:
        notes += retyper.notes()
    return values


def _arrow(column: pd.Series, rule: ColumnRule) -> Column:
    if column.dtype != object:
        try:
            return decoded(pa.array(column, from_pandas=True))
        except (pa.ArrowException, TypeError, OverflowError):
            pass  # sparse or complex values, or categories of mixed types
    write = written if rule.type == "text" else spell
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pa.array([None if blank else write(value) for value, blank in cells], pa.large_string())


def _locate(
    name: str, reading: Reading, headers: Sequence[str], required: Collection[str]
) -> list[tuple[ColumnRule, int]]:
    matches = match_columns(reading.known, tuple(headers))
    if absent := [column for column in required if column not in matches]:
        trained = dict(reading.known)
        names = listing(quoted(trained.get(column) or column) for column in absent)
        raise UserError(
            f"{name} lacks the column{'s' * (len(absent) > 1)} {names}, which the model needs.\n"
            f"Its columns are: {listing(map(quoted, headers)) or 'none'}."
        )
    found = []
    for rule in reading.columns:
        positions = matches.get(rule.name, [])
        if len(positions) > 1:
            raise UserError(
                f"{name} has {len(positions)} columns that could be {quoted(rule.header)}: columns "
                f"{listing(at + 1 for at in positions)}. Remove or rename all but one."
            )
        found += [(rule, at) for at in positions]
    return found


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
