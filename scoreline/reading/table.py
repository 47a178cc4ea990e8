"""Read a whole file, deciding each column's type and accounting for what changed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.cells.conventions import shown_by
from scoreline.reading.cells.notations import Notations
from scoreline.reading.cells.spellings import decoded
from scoreline.reading.doubts import Doubt, Place, first_doubts, printable, quoted
from scoreline.reading.draft import Draft
from scoreline.reading.files.content import Expected
from scoreline.reading.files.formats import open_grid
from scoreline.reading.files.grid import Batch, Grid, skipped_note
from scoreline.reading.hints import Hints
from scoreline.reading.rules import (
    FIRST_YEAR,
    Account,
    ColumnAccount,
    ColumnRule,
    Reading,
    missing_share,
    unique_names,
)

__all__ = ["Hints", "TypedFile", "read_table"]


@dataclass(frozen=True)
class TypedFile:
    """A file's cells as values, with the rules that read them."""

    frame: pd.DataFrame
    reading: Reading
    account: Account
    doubts: list[Doubt]

    def require_rows(self, name: str) -> None:
        if self.frame.empty:
            raise UserError(f"{name} has a header but no rows. Export it again.")


def read_table(
    path: Path,
    source: Source | None = None,
    hints: Hints | None = None,
    *,
    name: str | None = None,
    taking: Callable[[Grid], Batch] = Grid.whole,
) -> TypedFile:
    """The typed table in a file. Check its `doubts`: a column in doubt is left as text.

    Only a file that is no table, or a hint that fits no column, raises a UserError.
    Messages call the file `name`, if one is given. `taking` may choose some of its rows.
    """
    source, hints = source or Source(path=str(path)), hints or Hints()
    grid = open_grid(path, source, Expected(target=hints.target), name)
    whole = taking(grid)
    cells, rows = dict(enumerate(whole.cells.columns)), whole.rows
    del whole  # so that each column's text is freed, and its memory used again, once it is typed
    by_place = 0 if grid.has_header else grid.layout["columns"]
    # A separator at the end of each line makes a column with neither a name nor a cell.
    kept = [
        position
        for position, header in enumerate(grid.headers)
        if header or position < by_place or cells[position].null_count < len(rows)
    ]
    every_name = unique_names(grid.headers)
    found = {every_name[position]: grid.headers[position] for position in kept}
    names = hints.renamed(found)
    # A column without a header can still be called by the name that it had before renaming.
    aliases = {name: found[old] or old for name, old in zip(names, found, strict=True)}
    asked, forgiven = hints.asked_types(aliases), hints.forgiven(aliases)

    notations: dict[str, Notations] = {}

    def draft(name: str, position: int) -> Draft:
        place = Place(grid.name, grid.headers[position] or name, rows)
        column, missing = cells.pop(position), tuple(hints.missing)
        made = Draft(name, column, place, asked.get(name), missing, name in forgiven)
        if made.type == "date" and (hints.as_of or source.timezone):
            notations[name] = Notations(decoded(column), made.rule.date_format)
        return made

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        drafts = list(pool.map(draft, names, kept))
        _settle_centuries(drafts, hints.in_file([hints.time], aliases, "columns.time"))
        # What a column leaves open, the file's other columns of its type may settle.
        shown = {
            kind: shown_by((one.proofs for one in drafts if one.type == kind), grid.layout)
            for kind in {one.type for one in drafts}
        }
        list(pool.map(lambda one: one.finish(shown[one.type], source.decimal, grid.layout), drafts))
    rules = [_on_clock(one, notations.get(one.name), source.timezone) for one in drafts]
    frame = pd.DataFrame({column.name: column.values for column in drafts}, copy=False)
    written = grid.replaced or grid.headers
    headers = {name: written[position] for name, position in zip(names, kept, strict=True)}
    reading = Reading(
        columns=rules,
        headers=headers if grid.has_header else aliases,
        has_header=grid.has_header,
        target=next(iter(hints.in_file([hints.target], aliases, "target.column")), None),
        sheet=grid.layout.get("sheet"),
        missing=list(hints.missing),
    )
    excluded = hints.in_file(hints.exclude, aliases, "columns.exclude")
    doubts = [column.doubt for column in drafts if column.doubt and column.name not in excluded]
    special = {
        name: codes
        for said, codes in hints.special.items()
        for name in hints.in_file([said], aliases, "columns.special")
    }
    columns = {c.name: _account(c, special.get(c.name)) for c in drafts}
    account = Account(rows_read=len(frame), layout=grid.layout, columns=columns)
    return TypedFile(frame, reading, account, [*grid.doubts, *doubts])


def _on_clock(draft: Draft, cells: Notations | None, zone: str | None) -> ColumnRule:
    """Put a date column's values on the table's clock, and give its rule."""
    if cells is None or draft.type != "date":
        return draft.rule
    draft.values = cells.on_clock(draft.values, zone)
    found = {"timezone": zone, "notations": cells.found(draft.values, zone)}
    return draft.rule.model_copy(update=found)


def _settle_centuries(drafts: list[Draft], time: list[str]) -> None:
    """The case's own date goes first, since nobody is born after it."""
    dated, latest = [draft for draft in drafts if draft.type == "date"], None
    for draft in sorted(dated, key=lambda draft: draft.name not in time):
        draft.settle_century(latest)
        if draft.name in time:
            latest = draft.latest_year()


def _account(draft: Draft, special: Sequence[float] | None) -> ColumnAccount:
    rule, values = draft.rule, draft.values
    is_number = rule.type == "number"
    return ColumnAccount(
        type=rule.type,
        missing_share=missing_share(values),
        changed={reason: count for reason, count in sorted(draft.changed.items()) if count},
        levels=len(rule.labels) if rule.type == "category" else None,
        unit=rule.unit or None,
        decimal="," if rule.convention == "," else None,
        first=rule.convention if rule.type == "date" else None,
        first_year=None if rule.first_year == FIRST_YEAR else rule.first_year,
        special=int(np.isin(values, special).sum()) if special and is_number else None,
    )


# The study's table: the source, typed, without exact repeats, and with an account of both.

ROW = "_row"


def clean_table(path: Path, source: Source, hints: Hints) -> TypedFile:
    """The frame gains `_row`, each row's position from 1 among the file's data rows."""
    table = read_table(path, source, hints, name=source.label)
    if table.doubts:
        raise UserError(first_doubts(table.doubts))
    table.require_rows(source.label)
    headers = {rule.name: rule.header for rule in table.reading.columns}
    repeats = _exact_repeats(table.frame, hints.in_file(hints.id, headers, "columns.id"))
    rows = pd.Series(np.arange(1, len(repeats) + 1), name=ROW)
    frame = pd.concat([table.frame, rows], axis=1)
    if repeats.any():
        frame = frame[~repeats].reset_index(drop=True)
    columns = {
        name: column.model_copy(update={"missing_share": missing_share(frame[name])})
        for name, column in table.account.columns.items()
    }
    changes = {"set_aside": {"exact_repeat": int(repeats.sum())}, "columns": columns}
    return replace(table, frame=frame, account=table.account.model_copy(update=changes))


def _exact_repeats(frame: pd.DataFrame, ids: list[str]) -> np.ndarray:
    """Without an id, two equal rows may well be two cases, so both stay."""
    repeats = np.zeros(len(frame), bool)
    if ids:
        shared = (frame.duplicated(ids, keep=False) & frame[ids].notna().all(axis=1)).to_numpy()
        repeats[shared] = frame[shared].duplicated().to_numpy()
    return repeats


# How a file was read, in lines for a terminal.

_LABELS_SHOWN = 4
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}


def describe(name: str, table: TypedFile) -> str:
    rows, columns = table.frame.shape
    in_doubt = {doubt.column for doubt in table.doubts}
    lines = [["column", "type", "missing", "values"]]
    for rule in table.reading.columns:
        account = table.account.columns[rule.name]
        notes = [_values(rule, table.frame[rule.name]), *_notes(rule, account)]
        kind = "in doubt" if rule.name in in_doubt else rule.type
        share = f"{account.missing_share:.1%}" if account.missing_share else ""
        lines.append([rule.name, kind, share, "; ".join(notes)])
    layout = _layout(table.account.layout)
    widest = max(len(line[0]) for line in lines)
    parts = [
        f"{printable(name)}: {rows:,} rows, {columns:,} columns\n{layout}",
        skipped_note(name, table.account.layout),
        "\n".join(f"{a:<{widest}}  {b:<8}  {c:>7}  {d}" for a, b, c, d in lines),
    ]
    if table.doubts:
        parts.append("A study stops at these doubts. Until then, such a column is kept as text.")
    return "\n\n".join([*filter(None, parts), *map(str, table.doubts)])


def _layout(layout: dict[str, Any]) -> str:
    facts = [layout.get(key) for key in ("format", "compression", "encoding")]
    if separator := layout.get("separator"):
        facts.append(f"separated by {_SEPARATORS.get(separator, quoted(separator))}")
    if "sheet" in layout:
        facts.append(f"sheet {quoted(layout['sheet'])}")
    if "header" in layout:
        facts.append(f"header in row {layout['header']}" if layout["header"] else "no header")
    if "short_rows" in layout:
        facts.append(f"short rows ended with blanks: {layout['short_rows']:,}")
    return f"Read as {', '.join(filter(None, facts))}."


def _values(rule: ColumnRule, column: pd.Series) -> str:
    known = column.dropna()
    if known.empty:
        return "all blank"
    if rule.type == "number":
        return f"{known.min():.10g} to {known.max():.10g} {rule.unit}".rstrip()
    if rule.type == "date":
        return f"{known.min()} to {known.max()}".replace(" 00:00:00", "")
    if rule.type == "text":
        return f"such as {quoted(known.iloc[0])}"
    counts = known.value_counts()
    shown = [f"{quoted(label)} {count:,}" for label, count in counts[:_LABELS_SHOWN].items()]
    more = len(counts) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _notes(rule: ColumnRule, account: ColumnAccount) -> list[str]:
    notes = [f"{count:,} {reason}" for reason, count in account.changed.items()]
    if "reformatted" in account.changed and rule.convention not in (None, "."):
        notes.append("decimal comma" if rule.type == "number" else f"{rule.convention} first")
    if account.first_year and "reformatted" in account.changed:
        notes.append(f"two-digit years from {account.first_year}")
    return notes
